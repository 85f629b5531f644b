//! One field's inverted index in a segment: its term dictionary, postings, positions and norms.

use std::io;

use sakuin_plan::{DocId, PostingsOptions};

use super::checksums::CheckedBytes;
use super::format::IndexedInfo;
use super::norms::StoredNorms;
use super::terms::TermsFormat;
use super::{Bits, NO_MORE_DOCS, Norms, PostingsCursor, TermInfo, Terms};

pub(crate) struct InvertedIndex {
    pub(super) info: IndexedInfo,
    pub terms: Terms,
    pub(super) postings: CheckedBytes,
    pub(super) positions: Option<CheckedBytes>,
    pub(super) norms: Option<StoredNorms>,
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

    pub fn norms(&self) -> io::Result<Option<Norms<'_>>> {
        self.norms.as_ref().map(StoredNorms::read).transpose()
    }

    #[inline]
    pub fn cursor(&self, term: &TermInfo) -> io::Result<PostingsCursor<'_>> {
        let data = self.postings.read(term.postings.0..term.postings.1)?;
        let is_version_1 = matches!(self.terms.0, TermsFormat::Version1(_));
        PostingsCursor::new(data, term, self.info.postings, is_version_1)
    }

    /// Reads positions too, if the field has them.
    pub fn cursor_with_positions(&self, term: &TermInfo) -> io::Result<PostingsCursor<'_>> {
        let mut cursor = self.cursor(term)?;
        if let Some(positions) = &self.positions {
            cursor.read_positions_from(positions.read(term.positions.0..term.positions.1)?);
        }
        Ok(cursor)
    }

    pub fn add_docs(&self, term: &TermInfo, docs: &mut Bits) -> io::Result<()> {
        self.each_run(term, |run| {
            run.iter().for_each(|doc| docs.insert(*doc));
            Ok(())
        })
    }

    /// Calls `each` with a term's documents, a block at a time.
    pub fn each_run<E: From<io::Error>>(
        &self,
        term: &TermInfo,
        mut each: impl FnMut(&[DocId]) -> Result<(), E>,
    ) -> Result<(), E> {
        if let Some(doc) = term.only_doc {
            return each(&[doc]);
        }
        let (mut cursor, mut from) = (self.cursor(term)?, 0);
        while let run @ [.., last] = cursor.run(from..NO_MORE_DOCS) {
            each(run)?;
            from = last + 1;
        }
        Ok(())
    }
}
