//! Constant-score scorers: a wrapper that gives a filter its score, and match-all.

use std::ops::Range;

use sakuin_plan::DocId;

use super::{BoxScorer, ScoredDocs, Scorer};
use crate::simd::select::push_range;

/// Gives every match of another scorer the same score.
pub(in crate::search) struct ConstScorer<'a> {
    inner: BoxScorer<'a>,
    score: f32,
    matching: Vec<DocId>,
}

impl<'a> ConstScorer<'a> {
    pub fn boxed(inner: BoxScorer<'a>, score: f32) -> BoxScorer<'a> {
        Box::new(Self { inner, score, matching: Vec::new() })
    }
}

impl Scorer for ConstScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        self.inner.probe(target)
    }

    fn next_candidate(&mut self, target: DocId) -> DocId {
        self.inner.next_candidate(target)
    }

    fn matches_all(&self, range: Range<DocId>) -> bool {
        self.inner.matches_all(range)
    }

    fn score(&mut self, _: DocId) -> f32 {
        self.score
    }

    fn cost(&self) -> u64 {
        self.inner.cost()
    }

    fn max_score(&mut self, _: Range<DocId>) -> f32 {
        self.score
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        self.inner.fill(range, docs);
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        self.inner.retain(docs);
    }

    fn fill_scored(&mut self, range: Range<DocId>, _: f32, scored: &mut ScoredDocs) {
        self.inner.fill(range, &mut scored.docs);
        scored.scores.resize(scored.docs.len(), self.score.into());
    }

    fn add_scores(&mut self, scored: &mut ScoredDocs, required: bool) {
        self.matching.clone_from(&scored.docs);
        self.inner.retain(&mut self.matching);
        if required {
            scored.keep_only(&self.matching);
            return scored.scores.iter_mut().for_each(|score| *score += f64::from(self.score));
        }
        let mut at = 0;
        scored.retain(|doc, score| {
            let matches = self.matching.get(at) == Some(&doc);
            at += usize::from(matches);
            *score += if matches { self.score.into() } else { 0.0 };
            true
        });
    }
}

pub(in crate::search) struct AllRows(pub DocId);

impl Scorer for AllRows {
    fn probe(&mut self, target: DocId) -> DocId {
        target
    }

    fn matches_all(&self, _: Range<DocId>) -> bool {
        true
    }

    fn cost(&self) -> u64 {
        self.0.into()
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        push_range(range, docs);
    }

    fn retain(&mut self, _: &mut Vec<DocId>) {}

    fn add_scores(&mut self, _: &mut ScoredDocs, _: bool) {}
}
