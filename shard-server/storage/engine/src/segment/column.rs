//! Columns (Lucene's doc values, tantivy's fast fields): each document's values of one field, for
//! sorts, ranges and aggregations.

use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use sakuin_plan::DocId;
use tantivy::columnar::ColumnIndex;
use tantivy::columnar::column_index::MultiValueIndex;

use super::byte_strings::ColumnTerms;
use super::dictionary::Dictionary;
use super::doc_ranks::DocRanks;
use super::numbers::Numbers;
use super::sections::{FieldNumber, Kind, Sections};
use super::value_index::ValueIndex;
use super::{Bits, ByteStrings};
use crate::simd::select::{as_range, ascends, push_range};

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
            let find = |kind| sections.find(kind, field);
            let ranks = find(Kind::ColumnDocs)?.map(|it| DocRanks::open(it.body)).transpose()?;
            io::Result::Ok(NumericColumn {
                docs: ranks.map_or(Docs::All, Docs::Ranked),
                starts: find(Kind::ColumnStarts)?.map(Numbers::open).transpose()?,
                index: find(Kind::ValueIndex)?.map(ValueIndex::open).transpose()?,
                ..NumericColumn::new(max_doc, ColumnIndex::Full, Numbers::open(values)?)
            })
        };
        let Some(ordinals) = sections.find(Kind::ColumnOrdinals, field)? else {
            return with(sections.get(Kind::ColumnNumbers, field)?).map(Self::Numbers);
        };
        let own = sections.find(Kind::ColumnTerms, field)?;
        let is_shared = own.is_none();
        let terms = own.map_or_else(shared, |own| Dictionary::open(own).map(Arc::new))?;
        let mut strings = ByteStrings::new(ColumnTerms::Blocks(terms), with(ordinals)?);
        strings.is_shared = is_shared;
        Ok(Self::ByteStrings(strings))
    }

    /// The numbers or the ordinals.
    pub fn values(&self) -> &NumericColumn {
        match self {
            Self::Numbers(numbers) => numbers,
            Self::ByteStrings(strings) => strings.ordinals(),
        }
    }
}

/// Numbers as `plan::number` encodes them, or the ordinals of byte strings.
///
/// Reads cannot fail, since scorers make them. One that meets a damaged block gives wrong values and
/// marks the segment, so a result may be used only after [`super::View::check_intact`].
pub struct NumericColumn {
    max_doc: DocId,
    docs: Docs,
    /// The first row of each rank, if a document can have several.
    starts: Option<Numbers>,
    values: Numbers,
    index: Option<ValueIndex>,
    bounds: (u64, u64),
    zones: OnceLock<Vec<Option<(u64, u64)>>>,
    max_values: OnceLock<usize>,
    sum: OnceLock<u64>,
}

/// Gives a document's rank among those that have values, or in format 1 its rows.
enum Docs {
    All,
    Ranked(DocRanks),
    Version1(ColumnIndex),
}

impl Docs {
    #[inline]
    fn ranks_of(&self, doc: DocId) -> Range<u32> {
        match self {
            Self::All => doc..doc + 1,
            Self::Ranked(ranks) => {
                let (rank, is_member) = ranks.locate(doc);
                rank..rank.saturating_add(is_member.into())
            }
            Self::Version1(index) => index.value_row_ids(doc),
        }
    }

    fn ranks_in(&self, docs: Range<DocId>) -> Range<u32> {
        match self {
            Self::All => docs,
            Self::Ranked(ranks) => ranks.locate(docs.start).0..ranks.locate(docs.end).0,
            Self::Version1(index) => index.docid_range_to_rowids(docs),
        }
    }
}

impl NumericColumn {
    pub(super) fn new(max_doc: DocId, docs: ColumnIndex, values: Numbers) -> Self {
        let bounds = values.bounds(0..values.len()).unwrap_or_default();
        let docs = if matches!(docs, ColumnIndex::Full) { Docs::All } else { Docs::Version1(docs) };
        let (starts, index, zones, max_values, sum) = Default::default();
        Self { max_doc, docs, starts, values, index, bounds, zones, max_values, sum }
    }

    /// Verifies the part that is not checked at each read.
    #[inline]
    pub(super) fn verify_doc_set(&self) -> io::Result<()> {
        if let Docs::Ranked(ranks) = &self.docs { ranks.verify() } else { Ok(()) }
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
        matches!(self.docs, Docs::All) && self.starts.is_none()
    }

    pub fn is_multivalued(&self) -> bool {
        matches!(self.docs, Docs::Version1(ColumnIndex::Multivalued(_))) || self.starts.is_some()
    }

    /// How many documents have values. For a column of format 1 with several each, it counts the values.
    pub(super) fn doc_count(&self) -> u32 {
        self.starts.as_ref().map_or(self.values.len(), |starts| starts.len().saturating_sub(1))
    }

    pub fn value_count(&self) -> u32 {
        self.values.len()
    }

    /// The documents that may have values.
    pub(super) fn docs(&self) -> Box<dyn Iterator<Item = DocId> + '_> {
        match &self.docs {
            Docs::Ranked(ranks) => Box::new(ranks.iter()),
            Docs::Version1(ColumnIndex::Optional(docs)) => Box::new(docs.iter_non_null_docs()),
            Docs::Version1(ColumnIndex::Multivalued(MultiValueIndex::MultiValueIndexV2(it))) => {
                Box::new(it.optional_index.iter_non_null_docs())
            }
            _ => Box::new(0..self.max_doc),
        }
    }

    /// Appends the documents in a range that have values.
    pub(crate) fn push_docs(&self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        match &self.docs {
            Docs::All => push_range(range, docs),
            Docs::Ranked(ranks) => ranks.push_members(range, docs),
            Docs::Version1(_) => docs.extend(range.filter(|doc| self.values(*doc).len() > 0)),
        }
    }

    /// The most values that any document has. Computed on first use.
    #[inline]
    pub fn max_values(&self) -> usize {
        if !self.is_multivalued() {
            return 1;
        }
        let most_from = |start: DocId| {
            let mut docs = Vec::new();
            self.push_docs(start..self.max_doc.min(start + ZONE_DOCS), &mut docs);
            self.rows_of(&docs).1.iter().map(Range::len).max()
        };
        let zones = || (0..self.max_doc).step_by(ZONE_DOCS as usize);
        *self.max_values.get_or_init(|| zones().filter_map(most_from).max().unwrap_or(1))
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
        self.rows(self.docs.ranks_in(docs)).len()
    }

    /// In ascending order.
    #[inline]
    pub fn values(
        &self,
        doc: DocId,
    ) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + '_ {
        self.rows(self.docs.ranks_of(doc)).map(|row| self.values.get(row))
    }

    /// Replaces `values` with one for each of `docs`, which strictly ascend. The column is dense.
    pub fn read_dense(&self, docs: &[DocId], values: &mut Vec<u64>) {
        read_ascending(&self.values, docs, values);
    }

    /// Replaces `values` with all those of `docs`, and `owners` with the index in `docs` of each.
    pub fn read_all(&self, docs: &[DocId], owners: &mut Vec<u32>, values: &mut Vec<u64>) {
        let mut rows = Vec::with_capacity(docs.len());
        owners.clear();
        match &self.docs {
            Docs::All if self.starts.is_none() => {
                owners.extend(0..docs.len() as u32);
                return read_rows(&self.values, docs, values);
            }
            Docs::Ranked(ranks) if self.starts.is_none() => ranks.find(docs, owners, &mut rows),
            _ => {
                let (indexes, runs) = self.rows_of(docs);
                indexes
                    .into_iter()
                    .zip(runs)
                    .for_each(|(at, run)| push_run(&mut rows, owners, run, at));
            }
        }
        read_rows(&self.values, &rows, values);
    }

    /// The indexes in `docs` of the documents that have values, and the rows of each one's values.
    pub(crate) fn rows_of(&self, docs: &[DocId]) -> (Vec<u32>, Vec<Range<u32>>) {
        let (mut indexes, mut ranks) = (Vec::new(), Vec::new());
        match &self.docs {
            Docs::All => (indexes, ranks) = ((0..docs.len() as u32).collect(), docs.to_vec()),
            Docs::Ranked(set) => set.find(docs, &mut indexes, &mut ranks),
            Docs::Version1(index) => {
                let runs = (0..).zip(docs.iter().map(|doc| index.value_row_ids(*doc)));
                return runs.filter(|(_, rows)| !rows.is_empty()).unzip();
            }
        }
        let Some(starts) = &self.starts else {
            return (indexes, ranks.iter().map(|rank| *rank..rank.wrapping_add(1)).collect());
        };
        let (mut firsts, mut ends) = (Vec::new(), Vec::new());
        read_rows(starts, &ranks, &mut firsts);
        ranks.iter_mut().for_each(|rank| *rank = rank.wrapping_add(1));
        read_rows(starts, &ranks, &mut ends);
        (indexes, firsts.iter().zip(ends).map(|(first, end)| *first as u32..end as u32).collect())
    }

    /// Calls `each` with the index in `docs` of every document that has values, and its least or, if
    /// `is_greatest`, its greatest.
    #[inline]
    pub(crate) fn each_end(
        &self,
        docs: &[DocId],
        is_greatest: bool,
        mut each: impl FnMut(usize, u64),
    ) {
        let (mut indexes, mut values) = (Vec::new(), Vec::new());
        if self.is_multivalued() {
            let runs;
            (indexes, runs) = self.rows_of(docs);
            let end =
                |run: &Range<u32>| if is_greatest { run.end.wrapping_sub(1) } else { run.start };
            read_rows(&self.values, &Vec::from_iter(runs.iter().map(end)), &mut values);
        } else {
            self.read_all(docs, &mut indexes, &mut values);
        }
        indexes.iter().zip(values).for_each(|(at, value)| each(*at as usize, value));
    }

    /// Like [`Self::each_end`], for the documents' `nth` values, from 0.
    pub(crate) fn each_nth(&self, docs: &[DocId], nth: usize, mut each: impl FnMut(usize, u64)) {
        let ((indexes, runs), mut values) = (self.rows_of(docs), Vec::new());
        let row = |(at, mut run): (u32, Range<u32>)| Some((at, run.nth(nth)?));
        let (indexes, rows): (Vec<_>, Vec<_>) =
            indexes.into_iter().zip(runs).filter_map(row).unzip();
        read_rows(&self.values, &rows, &mut values);
        indexes.iter().zip(values).for_each(|(at, value)| each(*at as usize, value));
    }

    /// The groups of [`super::GROUP_DOCS`] that may have a value in one of the inclusive `ranges`.
    /// `None` if the column has no index, or if that would read over `max_pairs` of it.
    pub(crate) fn groups(&self, ranges: &[(u64, u64)], max_pairs: u64) -> io::Result<Option<Bits>> {
        self.index.as_ref().map_or(Ok(None), |index| index.groups(ranges, self.max_doc, max_pairs))
    }

    /// Fills `values` from the document `first` on. The column is dense.
    pub(crate) fn read_run(&self, first: DocId, values: &mut [u64]) {
        self.values.read_range(first, values);
    }

    /// Bounds on the values of these documents, from the zone map. `None` if they have none.
    #[inline]
    pub(crate) fn bounds_in(&self, docs: Range<DocId>) -> Option<(u64, u64)> {
        if docs == (0..self.max_doc) && self.max_doc > ZONE_DOCS {
            return (self.value_count() > 0).then_some(self.bounds);
        }
        let zones = (docs.start / ZONE_DOCS) as usize..docs.end.div_ceil(ZONE_DOCS) as usize;
        let bounds = self.zones().get(zones)?.iter().flatten().copied();
        bounds.reduce(|left, right| (left.0.min(right.0), left.1.max(right.1)))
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
                self.values.tight_bounds(self.rows(self.docs.ranks_in(docs)))
            };
            (0..self.max_doc).step_by(ZONE_DOCS as usize).map(bounds).collect()
        })
    }
}

/// Appends a document's rows, and its index for each. Most runs are short, and writing a fixed number
/// avoids a mispredicted branch on the length.
#[inline]
fn push_run(rows: &mut Vec<u32>, owners: &mut Vec<u32>, run: Range<u32>, index: u32) {
    const SHORT: usize = 8;
    let end = rows.len() + run.len();
    if run.len() <= SHORT {
        rows.extend_from_slice(&std::array::from_fn::<_, SHORT, _>(|at| {
            run.start.wrapping_add(at as u32)
        }));
        owners.extend_from_slice(&[index; SHORT]);
        rows.truncate(end);
        owners.truncate(end);
    } else {
        rows.extend(run);
        owners.resize(end, index);
    }
}

/// Replaces `values` with those at `rows`, in whatever order they are.
fn read_rows(numbers: &Numbers, rows: &[u32], values: &mut Vec<u64>) {
    if ascends(rows) {
        return read_ascending(numbers, rows, values);
    }
    values.clear();
    values.extend(rows.iter().map(|row| numbers.get(*row)));
}

fn read_ascending(numbers: &Numbers, rows: &[u32], values: &mut Vec<u64>) {
    debug_assert!(rows.is_sorted_by(u32::lt));
    values.resize(rows.len(), 0);
    match as_range(rows).filter(|range| range.len() > 1) {
        Some(range) => numbers.read_range(range.start, values),
        None => numbers.read(rows, values),
    }
}
