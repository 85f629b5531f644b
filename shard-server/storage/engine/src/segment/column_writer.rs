//! Writes one column: its values, which documents have any, and where each document's values start.
//! The last two are left out where each document has exactly one. It also writes the column's index.

use std::io::{self, Write};

use sakuin_plan::DocId;

use super::dictionary::DictionaryWriter;
use super::numbers::NumbersWriter;
use super::postings_writer::FieldOutput;
use super::sections::Kind;
use super::value_index::ValueIndexWriter;
use super::{TermInfo, doc_ranks};

pub(super) struct ColumnWriter<'a, 'b, 'file> {
    out: &'a mut FieldOutput<'b, 'file>,
    values: NumbersWriter,
    value_count: u64,
    doc_count: DocId,
    /// Empty until a document is skipped.
    docs: Vec<DocId>,
    /// `None` until a document has several values.
    starts: Option<(NumbersWriter, Vec<u8>)>,
    index: Option<ValueIndexWriter>,
}

impl<'a, 'b, 'file> ColumnWriter<'a, 'b, 'file> {
    pub fn new(out: &'a mut FieldOutput<'b, 'file>, indexes_values: bool) -> Self {
        let values = NumbersWriter::new(out.form);
        let index = indexes_values.then(|| ValueIndexWriter::new(out)).flatten();
        Self { out, values, value_count: 0, doc_count: 0, docs: Vec::new(), starts: None, index }
    }

    /// Documents must ascend, and so must each one's values.
    #[inline]
    pub fn add(&mut self, doc: DocId, values: impl Iterator<Item = u64>) -> io::Result<()> {
        let start = self.value_count;
        for value in values {
            self.values.push(value, self.out.file)?;
            self.index.as_mut().map_or(Ok(()), |index| index.push(doc, value))?;
            self.value_count += 1;
        }
        if self.value_count == start {
            return Ok(());
        }
        if doc > self.doc_count {
            self.list_docs_so_far();
            self.docs.push(doc);
        }
        self.doc_count += 1;
        if self.starts.is_none() && self.value_count > start + 1 {
            let (starts, body) =
                self.starts.insert((NumbersWriter::new(self.out.form), Vec::new()));
            (0..=start).try_for_each(|start| starts.push(start, body))?;
        }
        self.starts.as_mut().map_or(Ok(()), |(starts, body)| starts.push(self.value_count, body))
    }

    fn list_docs_so_far(&mut self) {
        self.docs.extend(self.docs.len() as DocId..self.doc_count);
    }

    /// The values `are_ordinals` in a column of byte strings.
    pub fn finish(mut self, are_ordinals: bool) -> io::Result<()> {
        let is_sparse = self.doc_count < self.out.max_doc;
        if is_sparse {
            self.list_docs_so_far();
        }
        let FieldOutput { file, number, max_doc, .. } = self.out;
        let index = self.values.finish(*file)?;
        let kind = if are_ordinals { Kind::ColumnOrdinals } else { Kind::ColumnNumbers };
        file.end_section(kind, *number, &index)?;
        if is_sparse {
            doc_ranks::write(&self.docs, *max_doc, *file)?;
            file.end_section(Kind::ColumnDocs, *number, &[])?;
        }
        if let Some((starts, body)) = self.starts {
            file.write_all(&body)?;
            let index = starts.finish(*file)?;
            file.end_section(Kind::ColumnStarts, *number, &index)?;
        }
        self.index.map_or(Ok(()), |index| index.finish(self.out))
    }
}

/// Writes the dictionary of a column that cannot share its field's. `each` adds the terms, in order.
pub(super) fn write_terms(
    out: &mut FieldOutput,
    each: impl FnOnce(&mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()>,
) -> io::Result<()> {
    let mut terms = DictionaryWriter::new(out.form, None);
    each(&mut |term| terms.add(term, &TermInfo::default(), out.file))?;
    let index = terms.finish(out.file)?;
    out.file.end_section(Kind::ColumnTerms, out.number, &index)
}
