//! The scorers of a set of documents that has been worked out already.

use std::ops::Range;

use sakuin_plan::DocId;

use super::{BoxScorer, ScoredDocs, Scorer};
use crate::segment::{Bits, DocIdSet, NO_MORE_DOCS};

/// `None` if the set is empty.
pub(in crate::search) fn set_scorer(set: &DocIdSet) -> Option<BoxScorer<'_>> {
    Some(match set {
        DocIdSet::List(docs) if docs.is_empty() => return None,
        DocIdSet::List(docs) => Box::new(ListScorer(docs)),
        DocIdSet::Bits { bits, .. } => {
            Box::new(BitsScorer { bits, count: set.count(), next: bits.next(0)? })
        }
    })
}

/// The documents that have not been passed yet.
struct ListScorer<'a>(&'a [DocId]);

impl Scorer for ListScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        if self.0.first().is_some_and(|first| *first < target) {
            self.0 = &self.0[self.0.partition_point(|doc| *doc < target)..];
        }
        self.0.first().copied().unwrap_or(NO_MORE_DOCS)
    }

    fn cost(&self) -> u64 {
        self.0.len() as u64
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        self.probe(range.start);
        docs.extend(self.0.iter().take_while(|doc| **doc < range.end));
    }
}

struct BitsScorer<'a> {
    bits: &'a Bits,
    count: u32,
    /// Kept so that a long gap is crossed only once.
    next: DocId,
}

impl Scorer for BitsScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        if self.next < target {
            self.next = self.bits.next(target).unwrap_or(NO_MORE_DOCS);
        }
        self.next
    }

    fn cost(&self) -> u64 {
        self.count.into()
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        self.bits.push_members(range, docs);
    }

    fn add_scores(&mut self, scored: &mut ScoredDocs, required: bool) {
        scored.filter_by(self, required);
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        self.bits.retain(docs);
    }
}
