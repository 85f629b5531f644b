//! Opens a segment of format 1, whose terms, postings, norms and columns are tantivy's own files.
//! Only its stored documents have page checksums, so its file must have been verified as a whole.

mod numbers;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use sakuin_plan::{DocId, PostingsOptions};
use tantivy::columnar::{ColumnarReader, DynamicColumn, DynamicColumnHandle};
use tantivy::directory::{CompositeFile, FileSlice, OwnedBytes};
use tantivy::schema::Field;
use tantivy::termdict::TermDictionary;

use super::byte_strings::ColumnTerms;
use super::checksums::CheckedBytes;
use super::column::Column;
use super::doc_store::DocStore;
use super::format::{Contents, FieldInfo, IndexedInfo};
use super::norms::StoredNorms;
use super::sections::split_file;
use super::terms::TermsFormat;
use super::{
    ByteStrings, FieldUsage, InvertedIndex, NumericColumn, TermInfo, Terms, cut_off, invalid,
};

const STORE_PAGE_BYTES: usize = 2 << 10;

pub(super) struct Components {
    terms: CompositeFile,
    postings: CompositeFile,
    positions: CompositeFile,
    norms: CompositeFile,
    columns: ColumnarReader,
    pub store: CheckedBytes,
}

impl Components {
    /// The footer is the rows, the fields, and the byte ranges of seven parts.
    pub fn read(file: &OwnedBytes) -> io::Result<(Self, Contents)> {
        let (max_doc, fields, ranges): (DocId, Vec<FieldInfo>, [Range<usize>; 7]) =
            postcard::from_bytes(split_file(file)?.2).map_err(invalid)?;
        if ranges.iter().any(|range| file.get(range.clone()).is_none()) {
            return Err(cut_off());
        }
        let [terms, postings, positions, norms, columns, store, checksums] =
            ranges.map(|range| file.slice(range));
        let slice = |bytes| FileSlice::new(Arc::new(bytes));
        let components = Self {
            terms: CompositeFile::open(&slice(terms))?,
            postings: CompositeFile::open(&slice(postings))?,
            positions: CompositeFile::open(&slice(positions))?,
            norms: CompositeFile::open(&slice(norms))?,
            columns: ColumnarReader::open(slice(columns))?,
            store: CheckedBytes::new(store, checksums, STORE_PAGE_BYTES),
        };
        Ok((components, Contents { max_doc, fields, ..Contents::default() }))
    }

    pub fn inverted(&self, number: u32, info: IndexedInfo) -> io::Result<InvertedIndex> {
        let field = Field::from_field_id(number);
        let part = |file: &CompositeFile| {
            file.open_read(field).ok_or_else(|| invalid("a field's postings are missing"))
        };
        let bytes = |part: FileSlice| part.read_bytes().map(CheckedBytes::trusted);
        let has_positions = info.postings == PostingsOptions::Positions;
        Ok(InvertedIndex {
            info,
            terms: Terms(TermsFormat::Version1(TermDictionary::open(part(&self.terms)?)?.into())),
            postings: bytes(part(&self.postings)?.slice_from(size_of::<u64>()))?,
            positions: has_positions.then(|| bytes(part(&self.positions)?)).transpose()?,
            norms: self.norms.open_read(field).map(bytes).transpose()?.map(StoredNorms::dense),
        })
    }

    fn column_handle(&self, field: &str) -> io::Result<Option<DynamicColumnHandle>> {
        // tantivy ends a column's name at a zero byte, which a field's name may hold.
        Ok(self.columns.read_columns(&field.replace('\\', r"\\").replace('\0', r"\0"))?.pop())
    }

    pub fn column(&self, field: &str, max_doc: DocId) -> io::Result<Column> {
        let missing = || invalid(format!("the column of [{field}] is missing"));
        let handle = self.column_handle(field)?.ok_or_else(missing)?;
        let bytes = handle.file_slice().read_bytes()?;
        match handle.open()? {
            DynamicColumn::U64(column) => Ok(Column::Numbers(NumericColumn::new(
                max_doc,
                column.index,
                numbers::open(bytes)?,
            ))),
            DynamicColumn::Bytes(column) => {
                let values = numbers::open(numbers::after_first_part(bytes)?)?;
                let ordinals = NumericColumn::new(max_doc, column.ords().index.clone(), values);
                let terms = ColumnTerms::Version1(Box::new(column));
                Ok(Column::ByteStrings(ByteStrings::new(terms, ordinals)))
            }
            _ => Err(missing()),
        }
    }

    /// The blocks are followed by each one's records and bytes, and by the length of that list.
    pub fn doc_store(&self) -> io::Result<DocStore> {
        let store = &self.store;
        let end = store.len().checked_sub(size_of::<u32>()).ok_or_else(cut_off)?;
        let length = store.read(end..store.len())?.try_into().map_err(invalid)?;
        let start = end.checked_sub(u32::from_le_bytes(length) as usize).ok_or_else(cut_off)?;
        let sizes: Vec<(u32, u32)> =
            postcard::from_bytes(store.read(start..end)?).map_err(invalid)?;
        DocStore::of_blocks(store.clone(), &sizes)
    }

    pub fn usage(&self, number: u32, field: &str) -> io::Result<FieldUsage> {
        let size = |file: &CompositeFile| {
            file.open_read(Field::from_field_id(number)).map_or(0, |it| it.num_bytes().get_bytes())
        };
        Ok(FieldUsage {
            points: 0,
            inverted_index: size(&self.terms) + size(&self.postings) + size(&self.positions),
            stored: 0,
            column: self.column_handle(field)?.map_or(0, |it| it.num_bytes().get_bytes()),
            norms: size(&self.norms),
        })
    }
}

pub(super) fn term_info(info: &tantivy::postings::TermInfo) -> TermInfo {
    TermInfo {
        doc_freq: info.doc_freq,
        ordinal: 0,
        only_doc: None,
        postings: (info.postings_range.start, info.postings_range.end),
        positions: (info.positions_range.start, info.positions_range.end),
    }
}
