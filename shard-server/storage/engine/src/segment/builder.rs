//! The indexing buffer: builds a new segment in memory, one document at a time, and serializes it.

use std::io::{self, Write};
use std::iter::once;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use sakuin_plan::number::encode_i64;
use sakuin_plan::{
    DocId, Entry, ID_FIELD, IndexedDoc, PRIMARY_TERM_FIELD, PostingsOptions, SEQ_NO_FIELD,
    VERSION_FIELD, Value,
};

use super::column_buffer::ColumnBuffer;
use super::doc_store::{DocStoreWriter, Effort, RecordBuffer};
use super::format::{Contents, FieldInfo, REDUCED_SOURCE_FIELD};
use super::inverter::Inverter;
use super::postings_writer::FieldOutput;
use super::sections::SectionWriter;
use super::stored::{StoredDoc, Versioning};
use super::term_table::TermTable;
use super::{Form, LiveSegment, value_index};

#[derive(Default)]
struct FieldBuilder {
    terms: TermTable,
    inverter: Option<Inverter>,
    column: ColumnBuffer,
}

impl FieldBuilder {
    fn add(&mut self, doc: DocId, value: Value, indexed: &IndexedDoc) {
        match value {
            Value::Term(term) => {
                let inverter = self
                    .inverter
                    .get_or_insert_with(|| Inverter::new(PostingsOptions::Docs, false));
                inverter.add(doc, once((self.terms.number_of_value(term), 0)), 0);
            }
            Value::Text { options, tokens, positions, counts_overlaps } => {
                let tokens = tokens
                    .iter()
                    .map(|token| (self.terms.number_of(indexed.token_text(token)), token.position));
                let inverter = self.inverter.get_or_insert_with(|| {
                    let has_source =
                        options.positions_from_source && indexed.reduced_source().is_none();
                    let postings =
                        if has_source { PostingsOptions::Docs } else { options.postings };
                    Inverter::new(postings, options.norms)
                });
                inverter.add(doc, tokens, positions.saturating_add(options.position_gap));
                if counts_overlaps {
                    inverter.count_overlaps();
                }
            }
            Value::Number(number) => self.column.push(doc, number),
            Value::Bytes(bytes) => {
                self.column.has_strings = true;
                self.column.push(doc, self.terms.number_of_value(bytes).into());
            }
        }
    }

    fn memory_used(&self) -> usize {
        let inverter = self.inverter.as_ref().map_or(0, Inverter::memory_used);
        self.terms.memory_used() + inverter + self.column.memory_used()
    }

    fn write(self, name: String, out: &mut FieldOutput) -> io::Result<FieldInfo> {
        let (terms, has_column) = (self.terms.sort(), self.column.len() > 0);
        let written = self.inverter.map(|inverter| inverter.write(&terms, out)).transpose()?;
        let (indexed, has_postings) = written.unzip();
        if has_column {
            let indexes_values = indexed.is_none() && value_index::is_wanted(&name);
            self.column.write(&terms, has_postings.as_deref(), indexes_values, out)?;
        }
        Ok(FieldInfo { name, indexed, has_column })
    }
}

#[derive(Default)]
pub struct SegmentBuilder {
    fields: IndexMap<String, FieldBuilder, RandomState>,
    records: RecordBuffer,
    max_doc: DocId,
}

impl SegmentBuilder {
    /// Returns the document's number. Its nested objects take the numbers just before it.
    pub fn add(
        &mut self,
        stored: &StoredDoc<'_>,
        versioning: Versioning,
        indexed: &IndexedDoc,
    ) -> io::Result<DocId> {
        for row in indexed.nested_rows() {
            self.records.add(None)?;
            self.add_row(indexed, row, versioning);
        }
        let doc = self.max_doc;
        let reduced = indexed.reduced_source();
        if reduced.is_some() {
            self.field(REDUCED_SOURCE_FIELD);
        }
        self.records
            .add(Some(StoredDoc { source: reduced.unwrap_or(stored.source), ..*stored }))?;
        self.field(ID_FIELD).add(doc, Value::Term(stored.id.as_bytes()), indexed);
        self.add_row(indexed, indexed.root_row(), versioning);
        Ok(doc)
    }

    fn add_row(&mut self, indexed: &IndexedDoc, row: &[Entry], versioning: Versioning) {
        let doc = self.max_doc;
        for (name, value) in [
            (VERSION_FIELD, versioning.version),
            (SEQ_NO_FIELD, versioning.seq_no),
            (PRIMARY_TERM_FIELD, versioning.primary_term),
        ] {
            self.field(name).column.push(doc, encode_i64(value));
        }
        for (name, value) in row.iter().map(|entry| indexed.read(entry)) {
            self.field(name).add(doc, value, indexed);
        }
        self.max_doc += 1;
    }

    fn field(&mut self, name: &str) -> &mut FieldBuilder {
        let known = self.fields.get_index_of(name);
        let at =
            known.unwrap_or_else(|| self.fields.insert_full(name.into(), Default::default()).0);
        &mut self.fields[at]
    }

    /// Documents and nested objects added so far.
    pub fn max_doc(&self) -> DocId {
        self.max_doc
    }

    /// Takes time proportional to the number of fields, so call it once a batch and not once a
    /// document.
    pub fn memory_used(&self) -> usize {
        self.fields.values().map(FieldBuilder::memory_used).sum::<usize>()
            + self.records.memory_used()
    }

    pub fn finish(self, out: &mut dyn Write) -> io::Result<()> {
        self.finish_after(&[], out)
    }

    /// Compresses the documents with a dictionary of the shard's `earlier` segments, if they have a
    /// recent one.
    pub fn finish_after(mut self, earlier: &[LiveSegment], out: &mut dyn Write) -> io::Result<()> {
        let (max_doc, form, mut file) = (self.max_doc, Form::Fast, SectionWriter::new(out));
        let mut store = DocStoreWriter::new(&mut file, Effort::Quick);
        store.choose_dictionary(max_doc, earlier, |doc, out| {
            out.extend_from_slice(self.records.get(doc));
            Ok(())
        })?;
        (0..max_doc).try_for_each(|doc| store.add(self.records.get(doc)))?;
        store.close(Vec::new())?;
        drop(self.records);

        self.fields.sort_unstable_keys();
        let write = |(number, (name, field)): (u32, (_, FieldBuilder))| {
            let (file, number) = (&mut file, Some(number));
            field.write(name, &mut FieldOutput { file, number, max_doc, form, scratch: None })
        };
        let fields = (0..).zip(self.fields).map(write).collect::<io::Result<_>>()?;
        file.finish(Contents { max_doc, form, sort: Vec::new(), fields })
    }
}
