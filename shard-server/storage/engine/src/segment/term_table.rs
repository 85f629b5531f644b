//! Numbers the distinct terms of one field while its segment is buffered, and sorts them once.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::dictionary::{common_prefix_len, key_of};

#[derive(Clone, Copy, Default)]
pub(super) struct Term {
    start: u32,
    len: u32,
    pub number: u32,
}

impl Term {
    fn text(self, texts: &[u8]) -> &[u8] {
        &texts[self.start as usize..][..self.len as usize]
    }
}

#[derive(Default)]
pub(super) struct TermTable {
    hasher: RandomState,
    terms: HashTable<Term>,
    texts: Vec<u8>,
    last_value: Option<Term>,
}

impl TermTable {
    #[inline]
    pub fn number_of(&mut self, text: &[u8]) -> u32 {
        self.term_of(text).number
    }

    /// For a whole value. A keyword comes twice in a row, for its postings and for its column.
    #[inline]
    pub fn number_of_value(&mut self, text: &[u8]) -> u32 {
        let last = self.last_value.filter(|last| last.text(&self.texts) == text);
        let term = last.unwrap_or_else(|| self.term_of(text));
        self.last_value.insert(term).number
    }

    #[inline]
    fn term_of(&mut self, text: &[u8]) -> Term {
        let hash = self.hasher.hash_one(text);
        if let Some(term) = self.terms.find(hash, |term| term.text(&self.texts) == text) {
            return *term;
        }
        let number = self.terms.len() as u32;
        let term = Term { start: self.texts.len() as u32, len: text.len() as u32, number };
        self.texts.extend_from_slice(text);
        self.terms.insert_unique(hash, term, |term| self.hasher.hash_one(term.text(&self.texts)));
        term
    }

    pub fn memory_used(&self) -> usize {
        self.terms.capacity() * size_of::<Term>() + self.texts.capacity()
    }

    pub fn sort(self) -> SortedTerms {
        // Most comparisons are settled by eight bytes, kept beside each term: the first that differ
        // among the terms.
        let texts = self.terms.iter().map(|term| term.text(&self.texts));
        let shared = texts.reduce(|shared, text| &shared[..common_prefix_len(shared, text)]);
        let start = shared.map_or(0, <[_]>::len);
        let with_key =
            |term: &Term| (u64::from_be_bytes(key_of(&term.text(&self.texts)[start..])), *term);
        let mut terms: Vec<_> = self.terms.iter().map(with_key).collect();
        terms.sort_unstable_by(|left, right| {
            let by_text = || left.1.text(&self.texts).cmp(right.1.text(&self.texts));
            left.0.cmp(&right.0).then_with(by_text)
        });
        SortedTerms { terms, texts: self.texts }
    }
}

pub(super) struct SortedTerms {
    terms: Vec<(u64, Term)>,
    texts: Vec<u8>,
}

impl SortedTerms {
    pub fn count(&self) -> usize {
        self.terms.len()
    }

    /// Each term's number and text.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.terms.iter().map(|(_, term)| (term.number as usize, term.text(&self.texts)))
    }
}
