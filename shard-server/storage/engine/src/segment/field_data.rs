//! Field data: builds a column in memory by uninverting a field's postings, to sort or aggregate on
//! `_id` or on text.

use std::io;
use std::ops::{Deref, Range};
use std::sync::Arc;

use sakuin_limits::Tracker;
use sakuin_limits::cache::Entry;
use sakuin_plan::DocId;

use super::column::Column;
use super::column_buffer::ColumnBuffer;
use super::format::Contents;
use super::postings_writer::FieldOutput;
use super::sections::{SectionWriter, Sections};
use super::term_table::TermTable;
use super::{ByteStrings, InvertedIndex, NO_MORE_DOCS, NumericColumn, OwnedBytes, invalid};
use crate::search::{Result, SearchError};

/// A segment's own column of byte strings, or field data, which this keeps from being evicted.
#[derive(Clone)]
pub enum StringColumn<'a> {
    Stored(&'a ByteStrings),
    Built(Arc<Entry<ByteStrings>>),
}

impl Deref for StringColumn<'_> {
    type Target = ByteStrings;

    #[inline]
    fn deref(&self) -> &ByteStrings {
        match self {
            Self::Stored(strings) => strings,
            Self::Built(strings) => strings,
        }
    }
}

/// Like [`StringColumn`], for numbers or ordinals.
pub enum AnyColumn<'a> {
    Stored(&'a NumericColumn),
    Built(Arc<Entry<ByteStrings>>),
}

impl Deref for AnyColumn<'_> {
    type Target = NumericColumn;

    #[inline]
    fn deref(&self) -> &NumericColumn {
        match self {
            Self::Stored(numbers) => numbers,
            Self::Built(strings) => strings.ordinals(),
        }
    }
}

impl<'a> From<StringColumn<'a>> for AnyColumn<'a> {
    fn from(strings: StringColumn<'a>) -> Self {
        match strings {
            StringColumn::Stored(strings) => Self::Stored(strings.ordinals()),
            StringColumn::Built(strings) => Self::Built(strings),
        }
    }
}

/// Serializing the column cannot be cancelled, so its size is limited.
const MAX_VALUES: usize = 8 << 20;
/// The memory that building needs for each value, and for each term besides three copies of its
/// text.
const VALUE_BYTES: usize = 32;
const TERM_BYTES: usize = 64;

/// `rows` maps a row in the postings to all the rows that get its terms.
pub(super) fn build(
    name: &str,
    field: &InvertedIndex,
    max_doc: DocId,
    rows: impl Fn(DocId) -> Range<DocId>,
    tracker: &Tracker,
) -> Result<ByteStrings> {
    let (mut builder, mut pairs) = (StringsBuilder::new(name), Vec::new());
    let mut terms = field.terms.stream()?;
    while let Some((text, term)) = terms.next()? {
        if pairs.len() + term.doc_freq as usize > MAX_VALUES {
            let reason = format!(
                "the field data of [{name}] has over {MAX_VALUES} values in one segment; \
                 use a keyword field instead"
            );
            return Err(io::Error::new(io::ErrorKind::OutOfMemory, reason).into());
        }
        tracker.take(TERM_BYTES + 3 * text.len())?;
        let (mut cursor, mut from) = (field.cursor(&term)?, 0);
        let number = builder.terms.number_of(text);
        while let run @ [.., last] = cursor.run(from..NO_MORE_DOCS) {
            let known = pairs.len();
            pairs.extend(run.iter().flat_map(|doc| rows(*doc)).map(|row| (row, number)));
            tracker.take((pairs.len() - known) * VALUE_BYTES)?;
            from = last + 1;
        }
    }
    pairs.sort_unstable();
    for (doc, number) in pairs {
        tracker.step(1)?;
        builder.column.push(doc, number.into());
    }
    builder.finish(max_doc, tracker)
}

/// Builds a column of byte strings in memory.
pub(crate) struct StringsBuilder<'a> {
    /// Whose values they are, for errors.
    name: &'a str,
    terms: TermTable,
    column: ColumnBuffer,
}

impl<'a> StringsBuilder<'a> {
    pub fn new(name: &'a str) -> Self {
        let mut column = ColumnBuffer::default();
        column.has_strings = true;
        Self { name, terms: TermTable::default(), column }
    }

    /// Rows must not go backwards.
    pub fn add(&mut self, doc: DocId, value: &[u8], tracker: &Tracker) -> Result<()> {
        if self.column.len() == MAX_VALUES {
            return Err(SearchError::Invalid(format!(
                "{} gives over [{MAX_VALUES}] strings in one segment; narrow the query, or index them",
                self.name
            )));
        }
        self.column.push(doc, self.terms.number_of(value).into());
        Ok(tracker.set(3 * self.terms.memory_used() + self.column.len() * VALUE_BYTES)?)
    }

    pub fn finish(self, max_doc: DocId, tracker: &Tracker) -> Result<ByteStrings> {
        let mut bytes = Vec::new();
        let mut file = SectionWriter::new(&mut bytes);
        let (number, form, scratch) = Default::default();
        let out = &mut FieldOutput { file: &mut file, number, max_doc, form, scratch };
        self.column.write(&self.terms.sort(), None, false, out)?;
        file.finish(Contents::default())?;
        bytes.shrink_to_fit();
        tracker.release_to(bytes.len());
        let missing = || invalid(format!("the field data of [{}] is missing", self.name));
        let (sections, _) = Sections::read(&OwnedBytes::new(bytes))?;
        match Column::open(&sections, number, max_doc, || Err(missing()))? {
            Column::ByteStrings(strings) => Ok(strings),
            Column::Numbers(_) => Err(missing().into()),
        }
    }
}
