//! Columns (Lucene's doc values, tantivy's fast fields): each document's values of one field, for
//! sorts, ranges and aggregations.

use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use sakuin_limits::cache::Cached;
use sakuin_plan::DocId;
use tantivy::columnar::column_index::MultiValueIndex;
use tantivy::columnar::{BytesColumn, ColumnIndex, TermOrdHit};

use super::checksums::CheckedBytes;
use super::column_writer::read_doc_set;
use super::dictionary::{Cursor, Dictionary};
use super::numbers::Numbers;
use super::sections::{FieldNumber, Kind, Sections};
use super::terms::Stream;
use super::{TermStream, invalid};

/// A column's zone map has the minimum and maximum value of each zone of this many documents.
pub const ZONE_DOCS: DocId = 1024;

pub(super) enum Column {
    Numbers(NumericColumn),
    ByteStrings(ByteStrings),
}

impl Column {
    /// `shared` opens the dictionary of the field's postings.
    pub fn open(
        sections: &Sections,
        field: FieldNumber,
        max_doc: DocId,
        shared: impl FnOnce() -> io::Result<Arc<Dictionary>>,
    ) -> io::Result<Self> {
        let with = |values| {
            let doc_set = sections.find(Kind::ColumnDocs, field)?.map(|section| section.body);
            let docs = doc_set.as_ref().map_or(Ok(ColumnIndex::Full), read_doc_set)?;
            let starts =
                sections.find(Kind::ColumnStarts, field)?.map(Numbers::open).transpose()?;
            let column = NumericColumn::new(max_doc, docs, Numbers::open(values)?);
            io::Result::Ok(NumericColumn { doc_set, starts, ..column })
        };
        let Some(ordinals) = sections.find(Kind::ColumnOrdinals, field)? else {
            return with(sections.get(Kind::ColumnNumbers, field)?).map(Self::Numbers);
        };
        let own = sections.find(Kind::ColumnTerms, field)?;
        let terms = own.map_or_else(shared, |own| Dictionary::open(own).map(Arc::new))?;
        Ok(Self::ByteStrings(ByteStrings::new(ColumnTerms::Blocks(terms), with(ordinals)?)))
    }

    /// The numbers or the ordinals.
    pub fn values(&self) -> &NumericColumn {
        match self {
            Self::Numbers(numbers) => numbers,
            Self::ByteStrings(strings) => &strings.ordinals,
        }
    }
}

/// Numbers as `plan::number` encodes them, or the ordinals of byte strings.
///
/// Reads cannot fail, since scorers make them. One that meets a damaged block gives wrong values and
/// marks the segment, so a result may be used only after [`super::View::check_intact`].
pub struct NumericColumn {
    max_doc: DocId,
    /// Gives a document's rank among those that have values, or in format 1 its rows.
    docs: ColumnIndex,
    /// What `docs` reads from.
    doc_set: Option<CheckedBytes>,
    /// The first row of each rank, if a document can have several.
    starts: Option<Numbers>,
    values: Numbers,
    bounds: (u64, u64),
    zones: OnceLock<Vec<Option<(u64, u64)>>>,
    max_values: OnceLock<usize>,
    sum: OnceLock<u64>,
}

impl NumericColumn {
    pub(super) fn new(max_doc: DocId, docs: ColumnIndex, values: Numbers) -> Self {
        let bounds = values.bounds(0..values.len()).unwrap_or_default();
        let (doc_set, starts, zones, max_values, sum) = Default::default();
        Self { max_doc, docs, doc_set, starts, values, bounds, zones, max_values, sum }
    }

    /// Verifies the part that tantivy reads directly.
    #[inline]
    pub(super) fn verify_doc_set(&self) -> io::Result<()> {
        self.doc_set.as_ref().map_or(Ok(()), |bytes| bytes.read_all().map(drop))
    }

    /// A lower bound on the values, deleted documents' included.
    pub fn min(&self) -> u64 {
        self.bounds.0
    }

    /// An upper bound on the values, deleted documents' included.
    pub fn max(&self) -> u64 {
        self.bounds.1
    }

    /// Whether every document has exactly one value.
    pub fn is_dense(&self) -> bool {
        matches!(self.docs, ColumnIndex::Full) && self.starts.is_none()
    }

    pub fn is_multivalued(&self) -> bool {
        matches!(self.docs, ColumnIndex::Multivalued(_)) || self.starts.is_some()
    }

    pub fn value_count(&self) -> u32 {
        self.values.len()
    }

    /// The documents that may have values.
    pub(super) fn docs(&self) -> impl Iterator<Item = DocId> {
        docs_of(&self.docs, self.max_doc)
    }

    /// The most values that any document has. Computed on first use.
    #[inline]
    pub fn max_values(&self) -> usize {
        if !self.is_multivalued() {
            return 1;
        }
        let counts = || self.docs().map(|doc| self.values(doc).len());
        *self.max_values.get_or_init(|| counts().max().unwrap_or(1))
    }

    #[inline]
    fn rows(&self, ranks: Range<u32>) -> Range<u32> {
        let Some(starts) = self.starts.as_ref().filter(|_| !ranks.is_empty()) else { return ranks };
        let mut ends = [0; 2];
        starts.read(&[ranks.start, ranks.end], &mut ends);
        ends[0] as u32..ends[1] as u32
    }

    /// How many values a run of documents has.
    pub fn values_in(&self, docs: Range<DocId>) -> usize {
        self.rows(self.docs.docid_range_to_rowids(docs)).len()
    }

    /// In ascending order.
    #[inline]
    pub fn values(
        &self,
        doc: DocId,
    ) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + '_ {
        self.rows(self.docs.value_row_ids(doc)).map(|row| self.values.get(row))
    }

    /// Replaces `values` with one for each of `docs`, which strictly ascend. The column is dense.
    pub fn read_dense(&self, docs: &[DocId], values: &mut Vec<u64>) {
        read_ascending(&self.values, docs, values);
    }

    /// Replaces `values` with all those of `docs`, and `owners` with the index in `docs` of each.
    pub fn read_all(&self, docs: &[DocId], owners: &mut Vec<u32>, values: &mut Vec<u64>) {
        let mut rows = Vec::with_capacity(docs.len());
        owners.clear();
        for (index, &doc) in (0..).zip(docs) {
            rows.extend(self.docs.value_row_ids(doc));
            owners.resize(rows.len(), index);
        }
        if let Some(starts) = &self.starts {
            let (indexes, mut ends) = (owners.split_off(0), Vec::new());
            read_rows(starts, &rows, values);
            rows.iter_mut().for_each(|rank| *rank += 1);
            read_rows(starts, &rows, &mut ends);
            rows.clear();
            for (index, (start, end)) in indexes.into_iter().zip(values.iter().zip(ends)) {
                rows.extend(*start as u32..end as u32);
                owners.resize(rows.len(), index);
            }
        }
        read_rows(&self.values, &rows, values);
    }

    /// The sum of all the values, as they are encoded. Computed on first use.
    pub fn wrapping_sum(&self) -> u64 {
        let values = (0..self.value_count()).map(|row| self.values.get(row));
        *self.sum.get_or_init(|| values.fold(0, u64::wrapping_add))
    }

    /// The zone map: bounds on the values of each zone that has any.
    pub fn zones(&self) -> &[Option<(u64, u64)>] {
        self.zones.get_or_init(|| {
            let bounds = |start: DocId| {
                let docs = start..self.max_doc.min(start + ZONE_DOCS);
                self.values.tight_bounds(self.rows(self.docs.docid_range_to_rowids(docs)))
            };
            (0..self.max_doc).step_by(ZONE_DOCS as usize).map(bounds).collect()
        })
    }

    /// Appends the documents in `docs` with a value in `min..=max`.
    pub(crate) fn find(&self, min: u64, max: u64, docs: Range<DocId>, found: &mut Vec<DocId>) {
        if !self.is_dense() {
            found.extend(docs.filter(|doc| self.values(*doc).any(|v| (min..=max).contains(&v))));
            return;
        }
        let mut values = [0; 256];
        for start in docs.clone().step_by(values.len()) {
            let values = &mut values[..(docs.end - start).min(256) as usize];
            self.values.read_range(start, values);
            let mut kept = found.len();
            found.resize(kept + values.len(), 0);
            for (doc, value) in (start..).zip(values) {
                found[kept] = doc;
                kept += usize::from(value.wrapping_sub(min) <= max - min);
            }
            found.truncate(kept);
        }
    }
}

/// Replaces `values` with those at `rows`, in whatever order they are.
fn read_rows(numbers: &Numbers, rows: &[u32], values: &mut Vec<u64>) {
    if rows.is_sorted_by(u32::lt) {
        return read_ascending(numbers, rows, values);
    }
    values.clear();
    values.extend(rows.iter().map(|row| numbers.get(*row)));
}

fn read_ascending(numbers: &Numbers, rows: &[u32], values: &mut Vec<u64>) {
    debug_assert!(rows.is_sorted_by(u32::lt));
    values.resize(rows.len(), 0);
    match rows {
        [first, .., last] if (last - first) as usize + 1 == rows.len() => {
            numbers.read_range(*first, values);
        }
        _ => numbers.read(rows, values),
    }
}

/// The members of a set of documents, or all documents if it does not list them.
pub(super) fn docs_of(docs: &ColumnIndex, max_doc: DocId) -> impl Iterator<Item = DocId> {
    let listed = match docs {
        ColumnIndex::Optional(docs) => Some(docs),
        ColumnIndex::Multivalued(MultiValueIndex::MultiValueIndexV2(it)) => {
            Some(&it.optional_index)
        }
        _ => None,
    };
    let unlisted = if listed.is_some() { 0..0 } else { 0..max_doc };
    unlisted.chain(listed.into_iter().flat_map(|docs| docs.iter_non_null_docs()))
}

/// A sorted dictionary of the segment's values, and each document's ordinals in it.
pub struct ByteStrings {
    pub(super) terms: ColumnTerms,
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
        Self { terms, ordinals, hashes: Cached::default() }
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
