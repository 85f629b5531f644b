//! A bit set of a segment's document numbers, like Lucene's `FixedBitSet`.

use std::ops::Range;

use sakuin_plan::DocId;
use serde::{Deserialize, Serialize};

use crate::simd::select::{as_range, compact, push_bits};
use crate::simd::vectorized;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bits {
    words: Vec<u64>,
}

impl Bits {
    /// An empty set with room for documents below `max_doc`.
    pub fn new(max_doc: DocId) -> Self {
        Self { words: vec![0; max_doc.div_ceil(64) as usize] }
    }

    pub(super) fn from_words(words: Vec<u64>) -> Self {
        Self { words }
    }

    pub fn full(max_doc: DocId) -> Self {
        let mut words = vec![u64::MAX; max_doc.div_ceil(64) as usize];
        if let Some(last) = words.last_mut() {
            *last >>= max_doc.wrapping_neg() % 64;
        }
        Self { words }
    }

    #[inline]
    pub fn insert(&mut self, doc: DocId) {
        self.words[doc as usize / 64] |= 1 << (doc % 64);
    }

    #[inline]
    pub fn contains(&self, doc: DocId) -> bool {
        self.words.get(doc as usize / 64).is_some_and(|word| word >> (doc % 64) & 1 == 1)
    }

    pub fn count(&self) -> u32 {
        count(&self.words)
    }

    pub fn count_in(&self, range: Range<DocId>) -> u32 {
        words_in(&self.words, &range).map(|(_, word)| word.count_ones()).sum()
    }

    /// Appends the members in a range.
    pub fn push_members(&self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        push_members(&self.words, range, docs);
    }

    /// Drops the non-members from `docs`, which strictly ascend.
    pub fn retain(&self, docs: &mut Vec<DocId>) {
        match as_range(docs) {
            Some(range) => {
                docs.clear();
                self.push_members(range, docs);
            }
            None => compact(docs, |_, doc| self.contains(doc)),
        }
    }

    pub fn intersect(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(ours, theirs)| *ours &= theirs);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(ours, theirs)| *ours &= !theirs);
    }

    /// The first member at or after `doc`.
    #[inline]
    pub fn next(&self, doc: DocId) -> Option<DocId> {
        let mut at = doc as usize / 64;
        let mut word = self.words.get(at)? & u64::MAX << (doc % 64);
        while word == 0 {
            at += 1;
            word = *self.words.get(at)?;
        }
        Some(at as DocId * 64 + word.trailing_zeros())
    }

    /// The documents between `doc` and the member before it. If members are parents, these are
    /// the nested objects of `doc`.
    pub fn gap_before(&self, doc: DocId) -> Range<DocId> {
        let mut at = doc as usize / 64;
        let mut word = self.words.get(at).map_or(0, |word| word & !(u64::MAX << (doc % 64)));
        while word == 0 && at > 0 {
            at = (at - 1).min(self.words.len().saturating_sub(1));
            word = self.words.get(at).copied().unwrap_or(0);
        }
        at as DocId * 64 + (64 - word.leading_zeros())..doc
    }

    pub fn iter_in(&self, range: Range<DocId>) -> impl Iterator<Item = DocId> + '_ {
        let last_word = (range.end.div_ceil(64) as usize).min(self.words.len());
        let mut at = range.start as usize / 64;
        let mut word = self.words.get(at).map_or(0, |word| word & u64::MAX << (range.start % 64));
        std::iter::from_fn(move || {
            while word == 0 {
                at += 1;
                word = *self.words[..last_word].get(at)?;
            }
            let doc = at as DocId * 64 + word.trailing_zeros();
            word &= word - 1;
            (doc < range.end).then_some(doc)
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = DocId> + '_ {
        self.iter_in(0..DocId::MAX)
    }

    pub(super) fn has_room_for(&self, max_doc: DocId) -> bool {
        self.words.len() == max_doc.div_ceil(64) as usize && self.next(max_doc).is_none()
    }

    pub(crate) fn clear(&mut self) {
        self.words.fill(0);
    }
}

/// Which of the 64 documents from `first` on are in a range that overlaps them.
#[inline(always)]
pub(super) fn mask(first: DocId, range: &Range<DocId>) -> u64 {
    let before_end = !u64::MAX.checked_shl(range.end - first).unwrap_or(0);
    before_end & u64::MAX << range.start.saturating_sub(first)
}

/// Each word's first document, and its members within the range.
#[inline(always)]
fn words_in(words: &[u64], range: &Range<DocId>) -> impl Iterator<Item = (DocId, u64)> {
    let firsts = (range.start / 64 * 64..range.end).step_by(64);
    let words = words.get(range.start as usize / 64..).unwrap_or_default();
    firsts.zip(words).map(|(first, word)| (first, word & mask(first, range)))
}

vectorized! {
    fn count(words: &[u64]) -> u32 {
        words.iter().map(|word| word.count_ones()).sum()
    }
}

vectorized! {
    fn push_members(words: &[u64], range: Range<DocId>, docs: &mut Vec<DocId>) {
        for (first, word) in words_in(words, &range) {
            push_bits(word, first, docs);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_are_found_across_word_boundaries() {
        let mut bits = Bits::new(200);
        [0, 63, 64, 199].into_iter().for_each(|doc| bits.insert(doc));
        assert_eq!(bits.iter_in(1..199).collect::<Vec<_>>(), [63, 64]);
        assert_eq!([1, 65, 200].map(|doc| bits.next(doc)), [Some(63), Some(199), None]);
        let mut docs = Vec::from_iter(1..199);
        bits.retain(&mut docs);
        assert_eq!((docs, bits.count_in(0..64), bits.count_in(64..999)), (vec![63, 64], 2, 2));
        let gaps = [0, 63, 64, 199, 500].map(|doc| bits.gap_before(doc));
        assert_eq!(gaps, [0..0, 1..63, 64..64, 65..199, 200..500]);
        assert_eq!([0, 64, 65].map(|docs| Bits::full(docs).count()), [0, 64, 65]);
    }
}
