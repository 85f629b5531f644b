//! One field's inverted index in a segment: its term dictionary, postings, positions and norms.

use sakuin_plan::PostingsOptions;
use tantivy::directory::OwnedBytes;
use tantivy::postings::TermInfo;
use tantivy::termdict::TermDictionary;

use super::format::IndexedInfo;
use super::{Bits, NO_MORE_DOCS, PostingsCursor};

pub(crate) struct InvertedIndex {
    pub(super) info: IndexedInfo,
    pub terms: TermDictionary,
    pub(super) postings: OwnedBytes,
    pub(super) positions: OwnedBytes,
    pub(super) norms: Option<OwnedBytes>,
}

impl InvertedIndex {
    pub fn index_options(&self) -> PostingsOptions {
        self.info.postings
    }

    /// How many documents have the field, and how many tokens they hold.
    pub fn totals(&self) -> (u64, u64) {
        (self.info.docs.into(), self.info.tokens)
    }

    /// The average length that block maxima were chosen for, if there are norms.
    pub fn block_average(&self) -> Option<f32> {
        self.info.block_average
    }

    pub fn norms(&self) -> Option<&[u8]> {
        self.norms.as_deref()
    }

    pub fn cursor(&self, term: &TermInfo) -> PostingsCursor<'_> {
        let data = &self.postings[term.postings_range.clone()];
        PostingsCursor::new(data, term.doc_freq, self.info.postings)
    }

    /// Reads positions too, if the field has them.
    pub fn cursor_with_positions(&self, term: &TermInfo) -> PostingsCursor<'_> {
        let mut cursor = self.cursor(term);
        if self.info.postings == PostingsOptions::Positions {
            cursor.read_positions_from(&self.positions[term.positions_range.clone()]);
        }
        cursor
    }

    pub fn add_docs(&self, term: &TermInfo, docs: &mut Bits) {
        let (mut cursor, mut from) = (self.cursor(term), 0);
        while let run @ [.., last] = cursor.run(from..NO_MORE_DOCS) {
            run.iter().for_each(|doc| docs.insert(*doc));
            from = last + 1;
        }
    }
}
