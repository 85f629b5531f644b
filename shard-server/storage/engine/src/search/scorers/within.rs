//! Confines a scorer to a set of rows, such as the live documents, so that it spends nothing on the
//! others.

use std::ops::Range;

use sakuin_plan::DocId;

use super::{BoxScorer, ScoredDocs, Scorer};
use crate::segment::Bits;

pub(in crate::search) struct Within<'a> {
    inner: BoxScorer<'a>,
    rows: &'a Bits,
}

impl<'a> Within<'a> {
    /// Only a scorer that tests every row of the segment is confined. Any other may still give rows
    /// outside the set.
    pub fn if_costly(inner: BoxScorer<'a>, rows: &'a Bits, max_doc: DocId) -> BoxScorer<'a> {
        if inner.cost() >= max_doc.into() { Box::new(Self { inner, rows }) } else { inner }
    }
}

impl Scorer for Within<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        if self.rows.contains(target) { self.inner.probe(target) } else { target + 1 }
    }

    fn next_candidate(&mut self, target: DocId) -> DocId {
        self.inner.next_candidate(target)
    }

    fn score(&mut self, doc: DocId) -> f32 {
        self.inner.score(doc)
    }

    fn cost(&self) -> u64 {
        self.inner.cost()
    }

    fn max_score(&mut self, range: Range<DocId>) -> f32 {
        self.inner.max_score(range)
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        self.rows.push_members(range, docs);
        self.inner.retain(docs);
    }

    fn fill_scored(&mut self, range: Range<DocId>, threshold: f32, scored: &mut ScoredDocs) {
        if threshold > 0.0 && self.inner.max_score(range.clone()).is_finite() {
            return self.inner.fill_scored(range, threshold, scored);
        }
        self.rows.push_members(range, &mut scored.docs);
        scored.scores.resize(scored.docs.len(), 0.0);
        self.inner.add_scores(scored, true);
    }
}
