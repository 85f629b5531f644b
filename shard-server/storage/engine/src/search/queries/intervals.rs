//! The weight for `intervals`: expands the query's patterns to terms, and opens their positions in
//! each segment.

use sakuin_plan::{IntervalTerms, Intervals};

use super::positional::PositionalPostings;
use super::term::TermStates;
use super::{BoxWeight, Scoring, Weight, expansion, fuzzy, phrase};
use crate::search::scorers::{BoxScorer, IntervalScorer};
use crate::search::{Result, Searcher};

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    plan: &'a Intervals,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let terms = plan.terms.iter().map(|terms| locate(searcher, terms)).collect::<Result<_>>()?;
    Ok(Box::new(IntervalWeight { plan, terms, boost: scoring.unwrap_or(0.0), searcher }))
}

fn locate<'a>(searcher: &'a Searcher<'_>, terms: &'a IntervalTerms) -> Result<Vec<TermStates<'a>>> {
    let (field, texts): (_, Vec<_>) = match terms {
        IntervalTerms::Term { field, term } => (field, vec![term.clone()]),
        IntervalTerms::Matching { field, matcher } => {
            let found = expansion::first_terms(searcher, field, matcher, u32::MAX)?;
            (field, found.into_iter().map(|(text, _)| text).collect())
        }
        IntervalTerms::IndexedPrefix { field, prefix } => {
            (field, phrase::expand(searcher, field, std::slice::from_ref(prefix), usize::MAX)?)
        }
        IntervalTerms::Fuzzy(wanted) => {
            let found = searcher.tracker().scoped(|| fuzzy::closest_terms(searcher, wanted))?;
            (&wanted.field, found.into_iter().map(|(_, text)| text).collect())
        }
    };
    texts.iter().map(|text| TermStates::new(searcher, field, text)).collect()
}

struct IntervalWeight<'a> {
    plan: &'a Intervals,
    /// What each of the plan's terms expands to.
    terms: Vec<Vec<TermStates<'a>>>,
    boost: f32,
    searcher: &'a Searcher<'a>,
}

impl Weight for IntervalWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        let mut positional = PositionalPostings::new(self.searcher, ord);
        let postings = self.terms.iter().map(|terms| positional.open(terms));
        let (postings, breaker) = (postings.collect::<Result<Vec<_>>>()?, self.searcher.breaker());
        let scorer =
            IntervalScorer::new(&self.plan.source, postings.into_iter(), self.boost, breaker);
        Ok(scorer.map(|scorer| Box::new(scorer) as BoxScorer<'_>))
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        let formula = "f / (f + 1), where f adds up 1 / (1 + extra positions) for each interval";
        (format!("{} * {formula}", self.boost), Vec::new())
    }
}
