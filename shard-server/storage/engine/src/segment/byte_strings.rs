//! A column of byte strings, such as keywords and addresses: a sorted dictionary of the segment's
//! values, and each document's ordinals in it.

use std::io;
use std::sync::Arc;

use sakuin_limits::cache::Cached;
use tantivy::columnar::{BytesColumn, TermOrdHit};

use super::dictionary::{Cursor, Dictionary};
use super::terms::Stream;
use super::{NumericColumn, TermStream, invalid};

pub struct ByteStrings {
    pub(super) terms: ColumnTerms,
    /// Whether `terms` is the dictionary of the field's postings, so that they share their ordinals.
    pub(super) is_shared: bool,
    ordinals: NumericColumn,
    /// A hash of each term, for counting distinct values.
    pub(crate) hashes: Cached<Vec<u64>>,
}

pub(super) enum ColumnTerms {
    Blocks(Arc<Dictionary>),
    Version1(Box<BytesColumn>),
}

impl ByteStrings {
    pub(super) fn new(terms: ColumnTerms, ordinals: NumericColumn) -> Self {
        Self { terms, is_shared: false, ordinals, hashes: Cached::default() }
    }

    pub fn ordinals(&self) -> &NumericColumn {
        &self.ordinals
    }

    pub fn term_count(&self) -> u64 {
        match &self.terms {
            ColumnTerms::Blocks(terms) => terms.len(),
            ColumnTerms::Version1(terms) => terms.num_terms() as u64,
        }
    }

    /// The ordinal of `term`, or else the one that it would take.
    pub fn locate(&self, term: &[u8]) -> io::Result<Result<u64, u64>> {
        match &self.terms {
            ColumnTerms::Blocks(terms) => terms.locate(term),
            ColumnTerms::Version1(terms) => {
                Ok(match terms.dictionary().term_ord_or_next(term)? {
                    TermOrdHit::Exact(ordinal) => Ok(ordinal),
                    TermOrdHit::Next(ordinal) => Err(ordinal.min(self.term_count())),
                })
            }
        }
    }

    /// Calls `each` with the term of each ordinal. They must ascend.
    pub fn terms(&self, ordinals: &[u64], mut each: impl FnMut(&[u8])) -> io::Result<()> {
        match &self.terms {
            ColumnTerms::Blocks(terms) => {
                let mut cursor = Cursor::new(terms);
                ordinals.iter().try_for_each(|ordinal| cursor.term_at(*ordinal).map(&mut each))
            }
            ColumnTerms::Version1(terms) => {
                match terms.dictionary().sorted_ords_to_term_cb(ordinals, each)? {
                    true => Ok(()),
                    false => Err(invalid("an ordinal lies outside its dictionary")),
                }
            }
        }
    }

    /// Calls `each` with every ordinal and term, in order.
    pub fn all_terms<E: From<io::Error>>(
        &self,
        mut each: impl FnMut(u64, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut stream, mut ordinal) = (self.stream()?, 0);
        while stream.advance()? {
            each(ordinal, stream.term())?;
            ordinal += 1;
        }
        Ok(())
    }

    pub(crate) fn stream(&self) -> io::Result<TermStream<'_>> {
        Ok(TermStream(match &self.terms {
            ColumnTerms::Blocks(terms) => Stream::All(Cursor::new(terms)),
            ColumnTerms::Version1(terms) => {
                Stream::Version1Column(Box::new(terms.dictionary().stream()?))
            }
        }))
    }
}
