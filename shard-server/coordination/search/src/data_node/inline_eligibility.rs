//! Inline eligibility: decides whether a search may start on the tokio worker that received it, and
//! skip the hand-off to a thread pool. It must be interruptible within about a millisecond, and must
//! not need a pool thread's larger stack, as scripts do.

use sakuin_plan::aggs::{AggKind, AggPlan};
use sakuin_plan::{Bool, Plan, SortKey, SortSource, TermMatcher};

use crate::messages::IndexSearch;

const MAX_INLINE_TERMS: usize = 64;
const MAX_INLINE_AGGREGATIONS: usize = 16;
/// A longer word's Levenshtein automaton takes too long to build.
const MAX_FUZZY_BYTES: usize = 32;
/// The most hits that an inline search may render.
pub(super) const MAX_INLINE_HITS: usize = 256;

/// Whether all that the search does between two checks of the clock is bounded and small.
pub(super) fn can_run_inline(IndexSearch { query, aggs, fetch, .. }: &IndexSearch) -> bool {
    let rescored = query.rescore.iter().map(|rescore| &rescore.plan);
    let mut plans = query.post_filter.iter().chain([&query.plan]).chain(rescored);
    let is_stored = |key: &SortKey| {
        key.nested.is_none()
            && key.script.is_none()
            && !matches!(key.source, SortSource::Distance { .. })
    };
    let has_light_aggs = aggs.as_ref().is_none_or(|aggs| {
        !aggs.has_scripts
            && aggregations(&aggs.plan.aggs).is_some_and(|it| it <= MAX_INLINE_AGGREGATIONS)
    });
    has_light_aggs
        && fetch.is_light()
        && query.rescore.iter().all(|rescore| rescore.window <= MAX_INLINE_HITS)
        && query.sort.iter().chain(&query.collapse).all(is_stored)
        && plans.all(|plan| terms(plan).is_some_and(|terms| terms <= MAX_INLINE_TERMS))
}

/// Counts the plan's terms. `None` if it runs a script, or has a kind of query that is rarely quick.
fn terms(plan: &Plan) -> Option<usize> {
    match plan {
        Plan::MatchNone | Plan::MatchAll => Some(0),
        Plan::Term { .. } | Plan::NumberRange { .. } | Plan::FieldExists { .. } => Some(1),
        Plan::GeoWithin { .. } | Plan::DistanceFeature { .. } => Some(1),
        Plan::Synonyms { terms, .. } => Some(terms.len()),
        Plan::NumberSet { values, .. } => Some(values.len()),
        Plan::Terms { matcher, .. } | Plan::ByteValues { matcher, .. } => {
            Some(if let TermMatcher::AnyOf(terms) = matcher { terms.len() } else { 1 })
        }
        Plan::Fuzzy(fuzzy) => (fuzzy.term.len() <= MAX_FUZZY_BYTES).then_some(1),
        Plan::CombinedFields(combined) => Some(combined.fields.len()),
        Plan::Blended { terms, .. } => Some(terms.len()),
        Plan::Phrase(phrase) => Some(phrase.slots.iter().map(|slot| slot.terms.len()).sum()),
        Plan::Bool(Bool { must, filter, should, must_not, .. }) => {
            [must, filter, should, must_not].into_iter().flatten().map(terms).sum()
        }
        Plan::DisMax { plans, .. } => plans.iter().map(terms).sum(),
        Plan::Boosting { positive, negative, .. } => Some(terms(positive)? + terms(negative)?),
        Plan::FunctionScore(scored) if scored.functions.iter().all(|it| it.script.is_none()) => {
            let filters =
                scored.functions.iter().map(|it| it.filter.as_ref().map_or(Some(1), terms));
            filters.chain([terms(&scored.plan)]).sum()
        }
        Plan::Nested(nested) => terms(&nested.plan),
        Plan::ConstantScore(plan) | Plan::Boost { plan, .. } => terms(plan),
        _ => None,
    }
}

/// Counts the aggregations and their filters' terms. `None` if one reads documents or ignores the query.
fn aggregations(plans: &[AggPlan]) -> Option<usize> {
    let own = |plan: &AggPlan| match &plan.kind {
        AggKind::Nothing | AggKind::Stats(..) | AggKind::WeightedAverage { .. } => Some(1),
        AggKind::Cardinality { .. } | AggKind::TDigest { .. } | AggKind::Missing(_) => Some(1),
        AggKind::GroupBy { .. } | AggKind::Composite(_) | AggKind::AutoDateHistogram { .. } => {
            Some(1)
        }
        AggKind::Ranges { .. } | AggKind::Nested { .. } | AggKind::ReverseNested(_) => Some(1),
        AggKind::Filters { filters, .. } => filters.iter().map(terms).chain([Some(1)]).sum(),
        _ => None,
    };
    plans.iter().map(|plan| Some(own(plan)? + aggregations(&plan.children)?)).sum()
}
