//! The completion index of one field in a segment: its terms' keys in order, and a segment tree that
//! finds the heaviest in any range. It is built in memory from the term dictionary on first use.

use std::ops::Range;

use sakuin_limits::Tracker;
use sakuin_plan::completion::CompletionTerm;

use super::{InvertedIndex, invalid};
use crate::search::Result;

/// A term's position in the dictionary.
pub(crate) type TermOrdinal = u32;

pub(crate) struct CompletionIndex {
    keys: Vec<u8>,
    /// Where each key starts in `keys`, and where the last one ends.
    starts: Vec<u32>,
    weights: Vec<u32>,
    /// The inner nodes of the tree: the heaviest term below each. Node `n` has the children `2n` and
    /// `2n + 1`, and the terms are the nodes that follow these.
    heaviest: Vec<TermOrdinal>,
}

impl CompletionIndex {
    pub(super) fn build(field: &InvertedIndex, tracker: &Tracker) -> Result<Self> {
        let count = field.terms.count() as usize;
        let table_bytes = 3 * (count + 1) * size_of::<u32>();
        tracker.take(table_bytes)?;
        let (starts, weights) = (Vec::with_capacity(count + 1), Vec::with_capacity(count));
        let mut index = Self { keys: Vec::new(), starts, weights, heaviest: vec![0; count] };
        index.starts.push(0);
        let mut terms = field.terms.stream()?;
        while let Some((term, _)) = terms.next()? {
            let CompletionTerm { key, weight, .. } = CompletionTerm::decode(term)
                .ok_or_else(|| invalid("a completion has no weight"))?;
            // The buffer grows by doubling.
            tracker.take(2 * key.len())?;
            tracker.step(term.len())?;
            index.keys.extend_from_slice(key);
            index.starts.push(u32::try_from(index.keys.len()).map_err(invalid)?);
            index.weights.push(weight);
        }
        index.heaviest.truncate(index.weights.len());
        for node in (1..index.heaviest.len()).rev() {
            index.heaviest[node] = index.heavier(index.below(2 * node), index.below(2 * node + 1));
        }
        index.keys.shrink_to_fit();
        tracker.release_to(table_bytes + index.keys.len());
        Ok(index)
    }

    pub fn all(&self) -> Range<TermOrdinal> {
        0..self.weights.len() as TermOrdinal
    }

    #[inline]
    pub fn key(&self, term: TermOrdinal) -> &[u8] {
        &self.keys[self.starts[term as usize] as usize..self.starts[term as usize + 1] as usize]
    }

    #[inline]
    pub fn weight(&self, term: TermOrdinal) -> u32 {
        self.weights[term as usize]
    }

    /// The heaviest term of a range, and the first if several are as heavy.
    pub fn heaviest_in(&self, terms: Range<TermOrdinal>) -> Option<TermOrdinal> {
        let mut best = terms.clone().next()?;
        let leaves = self.weights.len();
        let (mut left, mut right) = (terms.start as usize + leaves, terms.end as usize + leaves);
        while left < right {
            if left % 2 == 1 {
                best = self.heavier(best, self.below(left));
            }
            if right % 2 == 1 {
                best = self.heavier(best, self.below(right - 1));
            }
            (left, right) = (left.div_ceil(2), right / 2);
        }
        Some(best)
    }

    /// Those of `terms`, whose keys share their first `depth` bytes, that continue with `bytes`. If
    /// none does, the range is empty, and lies where they would.
    pub fn narrow(
        &self,
        terms: Range<TermOrdinal>,
        depth: usize,
        bytes: &[u8],
    ) -> Range<TermOrdinal> {
        let rest = |term| self.key(term).get(depth..).unwrap_or_default();
        let start = partition_point(terms.clone(), |term| rest(term) < bytes);
        start..partition_point(start..terms.end, |term| rest(term).starts_with(bytes))
    }

    /// Among `terms`, whose keys share their first `depth` bytes, the first whose next byte is at
    /// least `byte`.
    #[inline]
    pub fn seek(&self, terms: Range<TermOrdinal>, depth: usize, byte: u16) -> TermOrdinal {
        partition_point(terms, |term| {
            self.key(term).get(depth).is_none_or(|next| u16::from(*next) < byte)
        })
    }

    #[inline]
    fn below(&self, node: usize) -> TermOrdinal {
        match node.checked_sub(self.weights.len()) {
            Some(term) => term as TermOrdinal,
            None => self.heaviest[node],
        }
    }

    #[inline]
    fn heavier(&self, left: TermOrdinal, right: TermOrdinal) -> TermOrdinal {
        if (self.weight(left), right) > (self.weight(right), left) { left } else { right }
    }
}

#[inline]
fn partition_point(
    Range { mut start, mut end }: Range<TermOrdinal>,
    is_before: impl Fn(TermOrdinal) -> bool,
) -> TermOrdinal {
    while start < end {
        let middle = start + (end - start) / 2;
        if is_before(middle) { start = middle + 1 } else { end = middle }
    }
    start
}
