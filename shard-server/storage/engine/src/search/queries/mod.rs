//! Weights, as in Lucene: query plans prepared for one view, with their terms looked up and their
//! boosts pushed down. A weight makes a scorer for each segment.

mod boolean;
mod cached;
mod column;
mod combined_fields;
mod constant;
mod covering;
mod expansion;
mod function;
mod function_bounds;
mod function_score;
mod fuzzy;
mod intervals;
mod more_like_this;
mod nested;
mod nested_id;
mod phrase;
mod positional;
mod rank_feature;
mod script;
mod term;
pub(super) mod term_set;

use sakuin_plan::{DocId, Explanation, Plan};

use super::scorers::BoxScorer;
use super::{Result, Searcher};

/// The boost to score with, or `None` if only matches count.
pub(super) type Scoring = Option<f32>;
pub(super) type BoxWeight<'a> = Box<dyn Weight + 'a>;

/// The work that making a scorer may take. In a conjunction, the scorers that need least are made first,
/// so that the others know how few candidates they will get.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Setup {
    None,
    Index,
    Dictionary,
}

pub(super) trait Weight {
    /// `None` if nothing in the segment matches. A search may ask more than once.
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>>;

    /// A scorer that will be asked about only some `candidates` documents, like Lucene's
    /// `ScorerSupplier::get(leadCost)`. It may then test each of them, and not look for all its matches.
    fn scorer_for(&self, ord: usize, _candidates: u64) -> Result<Option<BoxScorer<'_>>> {
        self.scorer(ord)
    }

    fn setup(&self) -> Setup {
        Setup::None
    }

    /// A lower bound on how many rows of the segment match, deleted ones included.
    fn min_matches(&self, _ord: usize) -> u32 {
        0
    }

    /// Whether exactly [`Self::min_matches`] rows match.
    fn knows_matches(&self) -> bool {
        false
    }

    /// For explanations: a description of the score, and the weights that it is computed from.
    fn describe(&self) -> (String, Vec<&dyn Weight>);

    fn explain(&self, ord: usize, doc: DocId) -> Result<Option<Explanation>> {
        let Some(mut scorer) = self.scorer_for(ord, 1)? else { return Ok(None) };
        if scorer.probe(doc) != doc {
            return Ok(None);
        }
        let (description, parts) = self.describe();
        let details = parts.iter().filter_map(|part| part.explain(ord, doc).transpose());
        Ok(Some(Explanation::new(scorer.score(doc), description, details.collect::<Result<_>>()?)))
    }
}

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    plan: &'a Plan,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let weight = weight(searcher, plan, scoring)?;
    Ok(if nested_id::reads_ids(plan) {
        nested_id::with_objects(searcher.view(), weight)
    } else {
        weight
    })
}

fn weight<'a>(
    searcher: &'a Searcher<'_>,
    plan: &'a Plan,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let view = searcher.view();
    let cached = |filter| match searcher.caches_filters() && cached::is_worth_caching(plan) {
        true => cached::wrap(searcher, plan, filter),
        false => filter,
    };
    let filter = match plan {
        Plan::Phrase(phrase) if scoring.is_none() => phrase::prepare(searcher, phrase, None)?,
        Plan::Nested(nested) if scoring.is_none() => nested::prepare(searcher, nested, None)?,
        Plan::Term { field, term } => return term::prepare(searcher, field, term, scoring),
        Plan::Blended { terms, tie_breaker } => {
            return term::blend(searcher, terms, *tie_breaker, scoring);
        }
        Plan::Synonyms { field, terms } => {
            return phrase::synonyms(searcher, field, terms, scoring);
        }
        Plan::Phrase(phrase) => return phrase::prepare(searcher, phrase, scoring),
        Plan::AnyPhrase(phrases) => return phrase::any::prepare(searcher, phrases, scoring),
        Plan::Fuzzy(fuzzy) => return fuzzy::prepare(searcher, fuzzy, scoring),
        Plan::Expansion { field, matcher, limit, scoring: kind } => {
            let terms = expansion::first_terms(searcher, field, matcher, *limit)?;
            return expansion::prepare(searcher, field, &terms, *kind, scoring);
        }
        Plan::Bool(clauses) => return boolean::prepare(searcher, clauses, scoring),
        Plan::DisMax { plans, tie_breaker } => {
            let clauses = plans.iter().map(|plan| prepare(searcher, plan, scoring));
            return Ok(boolean::any(clauses.collect::<Result<_>>()?, 1, *tie_breaker));
        }
        Plan::Boost { plan, boost } => return prepare(searcher, plan, scoring.map(|b| b * boost)),
        Plan::Boosting { positive, negative, factor } => {
            return function::boosting(searcher, positive, negative, *factor, scoring);
        }
        Plan::FunctionScore(functions) => {
            return function_score::prepare(searcher, functions, scoring);
        }
        Plan::DistanceFeature { distance, pivot } => {
            return Ok(function::distance_feature(searcher, distance, *pivot, scoring));
        }
        Plan::Nested(nested) => return nested::prepare(searcher, nested, scoring),
        Plan::CombinedFields(plan) => return combined_fields::prepare(searcher, plan, scoring),
        Plan::Covering(plan) => return covering::prepare(searcher, plan, scoring),
        Plan::Intervals(plan) => return intervals::prepare(searcher, plan, scoring),
        Plan::MoreLikeThis(plan) => return more_like_this::prepare(searcher, plan, scoring),
        Plan::RankFeature(plan) => return rank_feature::prepare(searcher, plan, scoring),

        Plan::MatchNone => boolean::any(Vec::new(), 1, 1.0),
        Plan::MatchAll => constant::match_all(view),
        Plan::Slice { id, count } => constant::slice(searcher, *id, *count),
        Plan::ConstantScore(plan) => prepare(searcher, plan, None)?,
        Plan::Terms { field, matcher } => term_set::prepare(searcher, field, matcher),
        Plan::ByteValues { field, matcher } => column::byte_values(searcher, field, matcher),
        Plan::Interval(interval) => column::interval(searcher, interval),
        Plan::NumberRange { field, min, max } => column::range(searcher, field, *min, *max),
        Plan::NumberSet { field, values } => column::set(searcher, field, values),
        Plan::FieldExists { field } => column::range(searcher, field, 0, u64::MAX),
        Plan::GeoPolygon { field, corners } => column::within_polygon(searcher, field, corners),
        Plan::Script(filter) => script::prepare(searcher, filter),
        Plan::GeoWithin { field, area } => column::within(searcher, field, area),
    };
    Ok(constant::scored(cached(filter), scoring))
}
