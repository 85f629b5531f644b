//! Segment reader: opens one segment file, and gives its postings, columns, stored documents and
//! nested structure. Each field is opened on first use.

use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use sakuin_limits::cache::{Cached, Entry};
use sakuin_limits::{Cancellation, Tracker};
use sakuin_plan::number::decode_i64;
use sakuin_plan::{
    DocId, ID_FIELD, IndexSortKey, NESTED_PATH_FIELD, PRIMARY_TERM_FIELD, SEQ_NO_FIELD,
    VERSION_FIELD,
};
use tantivy::directory::OwnedBytes;

use super::column::Column;
use super::doc_store::DocStore;
use super::filter_cache::FilterCache;
use super::format::{Contents, FieldInfo, REDUCED_SOURCE_FIELD};
use super::id_range::{IdPrefix, IdRange};
use super::sections::{FORMAT_VERSION, split_file};
use super::storage::Storage;
use super::{
    Bits, ByteStrings, CompletionIndex, FieldUsage, Form, InvertedIndex, LiveDocs, NO_MORE_DOCS,
    Norms, NumericColumn, StoredReader, StoredRecord, StringColumn, Versioning, checksums, invalid,
};
use crate::search;

struct OpenField {
    number: u32,
    info: FieldInfo,
    inverted: OnceLock<Box<InvertedIndex>>,
    column: OnceLock<Box<Column>>,
    field_data: Cached<ByteStrings>,
    completions: Cached<CompletionIndex>,
}

/// Rows are documents and their nested objects; each object comes before its parent.
pub struct Segment {
    max_doc: DocId,
    size_bytes: u64,
    fields: HashMap<String, OpenField>,
    form: Form,
    sort: Vec<IndexSortKey>,
    storage: Storage,
    store: OnceLock<Box<DocStore>>,
    nesting: Option<Nesting>,
    id_hashes: Cached<Vec<u16>>,
    id_range: OnceLock<IdRange>,
    filter_cache: FilterCache,
}

struct Nesting {
    roots: Bits,
    paths: HashMap<Vec<u8>, Bits>,
}

impl Segment {
    /// Whether every read of this file is checked. If not, the whole file must be verified before it
    /// is opened.
    pub fn checks_its_reads(file: &[u8]) -> bool {
        split_file(file).is_ok_and(|(version, ..)| version == FORMAT_VERSION)
    }

    /// Reads the footer, and which rows are nested objects.
    pub fn open(file: OwnedBytes) -> io::Result<Self> {
        let (storage, Contents { max_doc, form, sort, fields }) = Storage::open(&file)?;
        let open_field = |(number, info): (u32, FieldInfo)| {
            let (inverted, column, field_data, completions) = Default::default();
            (
                info.name.clone(),
                OpenField { number, info, inverted, column, field_data, completions },
            )
        };
        let mut segment = Self {
            max_doc,
            size_bytes: file.len() as u64,
            fields: (0..).zip(fields).map(open_field).collect(),
            form,
            sort,
            storage,
            store: OnceLock::new(),
            nesting: None,
            id_hashes: Cached::default(),
            id_range: OnceLock::new(),
            filter_cache: FilterCache::default(),
        };
        segment.nesting = segment.read_nesting()?;
        Ok(segment)
    }

    fn read_nesting(&self) -> io::Result<Option<Nesting>> {
        let Some(field) = self.inverted(NESTED_PATH_FIELD)? else { return Ok(None) };
        let mut nesting = Nesting { roots: Bits::full(self.max_doc), paths: HashMap::default() };
        let mut paths = field.terms.stream()?;
        while let Some((path, term)) = paths.next()? {
            let mut rows = Bits::new(self.max_doc);
            field.add_docs(&term, &mut rows)?;
            nesting.roots.subtract(&rows);
            nesting.paths.insert(path.to_vec(), rows);
        }
        Ok(Some(nesting))
    }

    /// The number of rows.
    pub fn max_doc(&self) -> DocId {
        self.max_doc
    }

    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    /// False if each source was reduced to the part that its mapping keeps.
    pub fn has_whole_sources(&self) -> bool {
        !self.fields.contains_key(REDUCED_SOURCE_FIELD)
    }

    pub fn form(&self) -> Form {
        self.form
    }

    /// The order of the documents. Empty if they are in the order of their writes.
    pub fn sort(&self) -> &[IndexSortKey] {
        &self.sort
    }

    /// Whether its documents may be compressed with a dictionary that was trained on other ones, and
    /// holds pieces of those.
    pub fn shares_dictionary(&self) -> io::Result<bool> {
        Ok(self.store()?.shares_dictionary())
    }

    pub fn is_version_1(&self) -> bool {
        matches!(self.storage, Storage::Version1(_))
    }

    /// Whether any read has found a checksum mismatch.
    #[inline]
    pub fn is_damaged(&self) -> bool {
        self.storage.checked().is_damaged()
    }

    #[inline]
    pub fn check_intact(&self) -> io::Result<()> {
        if self.is_damaged() { Err(checksums::damage()) } else { Ok(()) }
    }

    /// Makes each page be verified again when it is next read. The system may have dropped it from
    /// memory since, and may read it from the disk anew.
    pub fn expire_checks(&self) {
        self.storage.checked().expire_checks();
    }

    /// The bytes of each field. Stored documents count as `_source`.
    pub fn usage(&self) -> io::Result<Vec<(&str, FieldUsage)>> {
        let fields = self.fields.iter().map(|(name, field)| (&name[..], Some(field.number)));
        let usage = |(name, number): (_, Option<u32>)| {
            Ok((name, self.storage.usage(number.map(|number| (number, name)))?))
        };
        fields.chain([("_source", None)]).map(usage).collect()
    }

    /// False only if no id in the segment has this prefix. It is far quicker than a lookup.
    #[inline]
    pub(super) fn may_hold(&self, id: IdPrefix) -> io::Result<bool> {
        if let Some(range) = self.id_range.get() {
            return Ok(range.contains(id));
        }
        let range = IdRange::read(self.inverted(ID_FIELD)?.map(|ids| &ids.terms))?;
        Ok(self.id_range.get_or_init(|| range).contains(id))
    }

    /// The live document with this id.
    pub fn find(&self, id: &str, live: &LiveDocs) -> io::Result<Option<DocId>> {
        Ok(self.docs_with_id(id)?.find(|doc| live.contains(*doc)))
    }

    /// Every document with this id, deleted ones included.
    pub fn docs_with_id(&self, id: &str) -> io::Result<impl Iterator<Item = DocId>> {
        let ids = self.inverted(ID_FIELD)?;
        let term = ids.map(|ids| ids.terms.get(id.as_bytes())).transpose()?.flatten();
        let mut only_doc = term.and_then(|term| term.only_doc);
        let several = ids.zip(term).filter(|_| only_doc.is_none());
        let cursor = several.map(|(ids, term)| ids.cursor(&term).map(Box::new));
        let (mut cursor, mut from) = (cursor.transpose()?, 0);
        Ok(std::iter::from_fn(move || {
            let Some(cursor) = &mut cursor else { return only_doc.take() };
            let doc = Some(cursor.seek(from)).filter(|doc| *doc != NO_MORE_DOCS)?;
            from = doc + 1;
            Some(doc)
        }))
    }

    /// A hash of each row's id, which is the same in any segment. Made when first asked for.
    pub fn id_hashes(&self, cancellation: &Cancellation) -> search::Result<Arc<Entry<Vec<u16>>>> {
        self.id_hashes.get_or_build(cancellation, |tracker| self.hash_ids(tracker))
    }

    fn hash_ids(&self, tracker: &Tracker) -> search::Result<Vec<u16>> {
        tracker.take(self.max_doc as usize * size_of::<u16>())?;
        let mut hashes = vec![0; self.max_doc as usize];
        if let Some(ids) = self.inverted(ID_FIELD)? {
            let mut terms = ids.terms.stream()?;
            while let Some((id, term)) = terms.next()? {
                tracker.step(id.len())?;
                // A checksum alone leaves patterns in the low bits of ids that count up.
                let hash = (crc32fast::hash(id).wrapping_mul(0x9e37_79b1) >> 16) as u16;
                let mut cursor = ids.cursor(&term)?;
                let mut doc = cursor.seek(0);
                while let Some(slot) = hashes.get_mut(doc as usize) {
                    *slot = hash;
                    doc = cursor.seek(doc + 1);
                }
            }
        }
        Ok(hashes)
    }

    /// A document's rows: its nested objects and then itself.
    pub fn block(&self, doc: DocId) -> Range<DocId> {
        self.rows_at(None).map_or(doc, |roots| roots.gap_before(doc).start)..doc + 1
    }

    /// The nested objects at a path, or with no path the documents. `None` if the segment has no
    /// such path, or with no path if every row is a document.
    pub fn rows_at(&self, path: Option<&str>) -> Option<&Bits> {
        let nesting = self.nesting.as_ref()?;
        path.map_or(Some(&nesting.roots), |path| nesting.paths.get(path.as_bytes()))
    }

    /// The nested objects at `path` that lie below a document or another object.
    pub fn objects(&self, parent: DocId, path: &str) -> impl Iterator<Item = DocId> + '_ {
        let mut levels = self.nesting.iter().flat_map(|n| n.paths.values().chain([&n.roots]));
        let level = levels.find(|level| level.contains(parent));
        let objects = self.rows_at(Some(path)).zip(level);
        objects.into_iter().flat_map(move |(rows, level)| rows.iter_in(level.gap_before(parent)))
    }

    pub fn versioning(&self, doc: DocId) -> io::Result<Versioning> {
        let read = |field| {
            let value = self.numbers(field)?.and_then(|column| column.values(doc).next());
            value.map(decode_i64).ok_or_else(|| invalid(format!("a document has no {field}")))
        };
        let versioning = Versioning {
            version: read(VERSION_FIELD)?,
            seq_no: read(SEQ_NO_FIELD)?,
            primary_term: read(PRIMARY_TERM_FIELD)?,
        };
        self.check_intact().map(|()| versioning)
    }

    pub fn stored(&self, doc: DocId) -> io::Result<StoredRecord> {
        StoredReader::new(self).get(doc)
    }

    pub fn numbers(&self, field: &str) -> io::Result<Option<&NumericColumn>> {
        Ok(match self.column(field)? {
            Some(Column::Numbers(numbers)) => Some(numbers),
            _ => None,
        })
    }

    pub fn byte_strings(&self, field: &str) -> io::Result<Option<&ByteStrings>> {
        Ok(match self.column(field)? {
            Some(Column::ByteStrings(strings)) => Some(strings),
            _ => None,
        })
    }

    /// The field's column, if it holds just what the postings do, under the same ordinals.
    pub(crate) fn column_of_postings(&self, field: &str) -> io::Result<Option<&ByteStrings>> {
        let Some((strings, inverted)) = self.byte_strings(field)?.zip(self.inverted(field)?) else {
            return Ok(None);
        };
        Ok((strings.is_shared && inverted.totals().0 == u64::from(strings.ordinals().doc_count()))
            .then_some(strings))
    }

    pub(crate) fn filter_cache(&self) -> &FilterCache {
        &self.filter_cache
    }

    /// The numbers or the ordinals, whichever the field's column holds.
    pub fn any_column(&self, field: &str) -> io::Result<Option<&NumericColumn>> {
        Ok(self.column(field)?.map(Column::values))
    }

    /// A column of byte strings. It is built from the postings if there is none.
    pub fn strings(
        &self,
        field: &str,
        cancellation: &Cancellation,
    ) -> search::Result<Option<StringColumn<'_>>> {
        Ok(match self.byte_strings(field)? {
            Some(stored) => Some(StringColumn::Stored(stored)),
            None => self.field_data(field, cancellation)?.map(StringColumn::Built),
        })
    }

    /// A column made from the postings of a field that has none of its own.
    pub fn field_data(
        &self,
        name: &str,
        cancellation: &Cancellation,
    ) -> search::Result<Option<Arc<Entry<ByteStrings>>>> {
        let field = self.fields.get(name).filter(|field| !field.info.has_column);
        let Some((field, inverted)) = field.zip(self.inverted(name)?) else { return Ok(None) };
        // A nested object has its document's id.
        let rows = |doc| if name == ID_FIELD { self.block(doc) } else { doc..doc + 1 };
        let build = |tracker: &Tracker| {
            super::field_data::build(name, inverted, self.max_doc, rows, tracker)
        };
        field.field_data.get_or_build(cancellation, build).map(Some)
    }

    /// The index of a field whose terms are completions. It is built only if `admit` succeeds.
    pub(crate) fn completions(
        &self,
        name: &str,
        cancellation: &Cancellation,
        admit: impl FnOnce() -> search::Result<()>,
    ) -> search::Result<Option<Arc<Entry<CompletionIndex>>>> {
        let Some((field, terms)) = self.fields.get(name).zip(self.inverted(name)?) else {
            return Ok(None);
        };
        let build =
            |tracker: &Tracker| admit().and_then(|()| CompletionIndex::build(terms, tracker));
        field.completions.get_or_build(cancellation, build).map(Some)
    }

    /// Each field that has field data, and its memory.
    pub(super) fn field_data_bytes(&self) -> impl Iterator<Item = (&str, usize)> {
        let sizes = self.fields.iter().map(|(name, field)| (&name[..], field.field_data.bytes()));
        sizes.filter(|(_, bytes)| *bytes > 0)
    }

    #[inline]
    pub(super) fn column(&self, name: &str) -> io::Result<Option<&Column>> {
        let field = self.fields.get(name).filter(|field| field.info.has_column);
        let Some(field) = field else { return Ok(None) };
        let column =
            open_once(&field.column, || self.storage.column(field.number, name, self.max_doc))?;
        column.values().verify_doc_set().map(|()| Some(column))
    }

    pub(crate) fn inverted(&self, name: &str) -> io::Result<Option<&InvertedIndex>> {
        let Some(field) = self.fields.get(name) else { return Ok(None) };
        let Some(info) = field.info.indexed else { return Ok(None) };
        open_once(&field.inverted, || self.storage.inverted(field.number, info)).map(Some)
    }

    pub(crate) fn norms(&self, name: &str) -> io::Result<Option<Norms<'_>>> {
        self.inverted(name)?.map_or(Ok(None), InvertedIndex::norms)
    }

    pub(super) fn store(&self) -> io::Result<&DocStore> {
        open_once(&self.store, || self.storage.doc_store())
    }

    pub(super) fn field_infos(&self) -> impl Iterator<Item = &FieldInfo> {
        self.fields.values().map(|field| &field.info)
    }
}

fn open_once<T>(cell: &OnceLock<Box<T>>, open: impl FnOnce() -> io::Result<T>) -> io::Result<&T> {
    if let Some(opened) = cell.get() {
        return Ok(opened);
    }
    let opened = open()?;
    Ok(cell.get_or_init(|| Box::new(opened)))
}
