//! Scoring rewrites of multi-term queries: expands a prefix, pattern or fuzzy query into a
//! disjunction of terms that each have their own score.

use std::collections::BTreeSet;

use sakuin_limits::CLAUSES;
use sakuin_plan::{TermMatcher, TermScoring};

use super::term::TermStates;
use super::term_set::Matcher;
use super::{BoxWeight, Scoring, boolean, constant};
use crate::search::{Result, SearchError, Searcher};

/// The first `limit` terms that match, each with a weight of 1.
pub(super) fn first_terms(
    searcher: &Searcher<'_>,
    field: &str,
    matcher: &TermMatcher,
    limit: u32,
) -> Result<Vec<(Vec<u8>, f32)>> {
    let (mut first, matcher) = (BTreeSet::new(), Matcher::new(matcher));
    for live in searcher.view().segments() {
        let Some(field) = live.segment.inverted(field)? else { continue };
        matcher.each_term(field, searcher.breaker(), |text, _| {
            first.insert(text.to_vec());
            if first.len() > limit as usize {
                first.pop_last();
            }
            check_count(first.len())?;
            searcher.check()
        })?;
    }
    Ok(first.into_iter().map(|text| (text, 1.0)).collect())
}

/// Each term that a query expands to is a clause.
pub(super) fn check_count(terms: usize) -> Result<()> {
    if terms > CLAUSES.get() {
        let reason = format!("a query expands to more terms than maxClauseCount, {CLAUSES}");
        return Err(SearchError::Invalid(reason));
    }
    Ok(())
}

/// Adds up the scores of weighted terms.
pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    field: &'a str,
    terms: &[(Vec<u8>, f32)],
    kind: TermScoring,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let located = terms.iter().map(|(text, _)| TermStates::new(searcher, field, text));
    let located = located.collect::<Result<Vec<_>>>()?;
    let doc_count = located.iter().map(|term| term.doc_count).max().unwrap_or(0);
    let clauses = located.into_iter().zip(terms).map(|(term, (_, weight))| {
        let scoring = scoring.map(|boost| boost * weight.max(0.0));
        match kind {
            TermScoring::Constant => {
                Ok(constant::scored(term.into_weight(searcher, None)?, scoring))
            }
            TermScoring::Own => term.into_weight(searcher, scoring),
            TermScoring::Blended => TermStates { doc_count, ..term }.into_weight(searcher, scoring),
        }
    });
    Ok(boolean::any(clauses.collect::<Result<_>>()?, 1, 1.0))
}
