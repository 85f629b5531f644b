//! Constant-score scorers: a wrapper that gives a filter its score, match-all, and a bit set.

use std::ops::Range;

use sakuin_plan::DocId;

use super::{BoxScorer, ScoredDocs, Scorer};
use crate::segment::{Bits, NO_MORE_DOCS};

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
        let mut at = 0;
        scored.retain(|doc, score| {
            let matches = self.matching.get(at) == Some(&doc);
            at += usize::from(matches);
            *score += if matches { self.score.into() } else { 0.0 };
            matches || !required
        });
    }
}

pub(in crate::search) struct AllRows(pub DocId);

impl Scorer for AllRows {
    fn probe(&mut self, target: DocId) -> DocId {
        target
    }

    fn cost(&self) -> u64 {
        self.0.into()
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        docs.extend(range);
    }

    fn retain(&mut self, _: &mut Vec<DocId>) {}
}

pub(in crate::search) struct BitsScorer<'a> {
    bits: &'a Bits,
    /// Kept so that a long gap is crossed only once.
    next: DocId,
}

impl<'a> BitsScorer<'a> {
    pub fn new(bits: &'a Bits) -> Self {
        Self { bits, next: bits.next(0).unwrap_or(NO_MORE_DOCS) }
    }
}

impl Scorer for BitsScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        if self.next < target {
            self.next = self.bits.next(target).unwrap_or(NO_MORE_DOCS);
        }
        self.next
    }

    fn cost(&self) -> u64 {
        self.bits.count().into()
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        docs.extend(self.bits.iter_in(range));
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        docs.retain(|doc| self.bits.contains(*doc));
    }
}
