//! Merges one field: its inverted index, and its column.

use std::io;

use sakuin_plan::{DocId, ID_FIELD};

use super::Merger;
use super::term_merger::{ColumnTermMerger, OrdinalMap, TermMerger};
use crate::segment::column_writer::{ColumnWriter, write_terms};
use crate::segment::format::{FieldInfo, IndexedInfo};
use crate::segment::numbers::NumbersWriter;
use crate::segment::postings_writer::{FieldOutput, FieldWriter};
use crate::segment::sections::Kind;
use crate::segment::{Form, InvertedIndex, NO_MORE_DOCS, NumericColumn, TermInfo, value_index};

/// One term's documents and frequencies, and its positions that have not been written yet.
#[derive(Default)]
struct Gathered {
    list: Vec<(DocId, u32)>,
    deltas: Vec<u32>,
}

impl Gathered {
    fn sort_into(&mut self, field: &mut FieldWriter) {
        if field.has_positions() {
            let mut rest = &self.deltas[..];
            let of_doc = |&(doc, count): &(_, u32)| (doc, rest.split_off(..count as usize));
            let mut by_doc: Vec<_> = self.list.iter().map(of_doc).collect();
            by_doc.sort_by_key(|(doc, _)| *doc);
            by_doc.into_iter().for_each(|(_, deltas)| field.positions(deltas.unwrap_or_default()));
            self.deltas.clear();
        }
        self.list.sort_by_key(|(doc, _)| *doc);
    }
}

impl Merger<'_> {
    pub(super) fn write_field(&self, name: &str, out: &mut FieldOutput) -> io::Result<FieldInfo> {
        let mut column_terms = ColumnTermMerger::new(self.inputs, name)?;
        let keeps_ids = name == ID_FIELD && out.form == Form::Dense;
        let mut id_ordinals = vec![u32::MAX; if keeps_ids { out.max_doc as usize } else { 0 }];
        // The column shares the postings' dictionary if it has the very same terms.
        let (mut is_shared, mut ordinal) = (true, 0);
        let indexed = self.write_postings(name, out, |term, list| {
            if let Some(column_terms) = column_terms.as_mut().filter(|_| is_shared) {
                is_shared = column_terms.next()? == Some(term);
            }
            if keeps_ids {
                list.iter().for_each(|(doc, _)| id_ordinals[*doc as usize] = ordinal);
                ordinal += 1;
            }
            Ok(())
        })?;
        if keeps_ids {
            write_id_ordinals(&id_ordinals, out)?;
        }
        if let Some(terms) = &mut column_terms
            && !(is_shared && indexed.is_some() && terms.next()?.is_none())
            && let Some(again) = ColumnTermMerger::new(self.inputs, name)?
        {
            *terms = again;
            write_terms(out, |add| {
                while let Some(term) = terms.next()? {
                    self.options.check_cancelled().and_then(|()| add(term))?;
                }
                Ok(())
            })?;
        }
        let ordinals = column_terms.map(ColumnTermMerger::finish).transpose()?;
        let indexes_values = indexed.is_none() && value_index::is_wanted(name);
        let has_column = self.write_column(name, ordinals, indexes_values, out)?;
        Ok(FieldInfo { name: name.into(), indexed, has_column })
    }

    /// Tells `written` of each term and its postings.
    fn write_postings(
        &self,
        name: &str,
        out: &mut FieldOutput,
        mut written: impl FnMut(&[u8], &[(DocId, u32)]) -> io::Result<()>,
    ) -> io::Result<Option<IndexedInfo>> {
        let mut sources = Vec::new();
        for (input, live) in self.inputs.iter().enumerate() {
            sources.extend(live.segment.inverted(name)?.map(|field| (input, field)));
        }
        let Some(postings) = sources.iter().map(|(_, field)| field.index_options()).min() else {
            return Ok(None);
        };
        let mut field = FieldWriter::new(out, postings, self.merge_norms(&sources)?)?;
        let streams = sources.iter().enumerate().map(|(at, (_, it))| Ok((at, it.terms.stream()?)));
        let mut terms = TermMerger::new(streams.collect::<io::Result<_>>()?);
        let mut gathered = Gathered::default();
        while terms.advance()? {
            self.options.check_cancelled()?;
            gathered.list.clear();
            for head in &mut terms.current {
                let (input, source) = sources[head.input];
                self.gather(input, source, &head.stream.info(), &mut gathered, &mut field)?;
            }
            if self.map.reordered.is_some() {
                gathered.sort_into(&mut field);
            }
            if !gathered.list.is_empty() {
                field.term(terms.term(), &gathered.list)?;
                written(terms.term(), &gathered.list)?;
            }
        }
        field.close().map(Some)
    }

    fn gather(
        &self,
        input: usize,
        source: &InvertedIndex,
        term: &TermInfo,
        Gathered { list, deltas }: &mut Gathered,
        field: &mut FieldWriter,
    ) -> io::Result<()> {
        if let Some(doc) = term.only_doc.filter(|_| !field.has_positions()) {
            list.extend(self.map.get(input, doc).map(|doc| (doc, 1)));
            return Ok(());
        }
        let has_positions = field.has_positions();
        let mut cursor = source.cursor_with_positions(term)?;
        let mut doc = cursor.seek(0);
        while doc != NO_MORE_DOCS {
            if let Some(renumbered) = self.map.get(input, doc) {
                list.push((renumbered, cursor.frequency()));
                if has_positions {
                    cursor.position_deltas(deltas);
                }
                if has_positions && self.map.reordered.is_none() {
                    field.positions(deltas);
                    deltas.clear();
                }
            }
            doc = cursor.seek(doc + 1);
        }
        Ok(())
    }

    /// A field that has stopped keeping norms loses them all.
    fn merge_norms(&self, sources: &[(usize, &InvertedIndex)]) -> io::Result<Option<Vec<u8>>> {
        let mut merged = vec![0; self.map.max_doc as usize];
        for (input, source) in sources {
            let Some(norms) = source.norms()? else { return Ok(None) };
            for old in norms.docs() {
                if let Some(new) = self.map.get(*input, old) {
                    merged[new as usize] = norms.get(old);
                }
            }
        }
        Ok(Some(merged))
    }

    /// Returns whether the field has a column.
    fn write_column(
        &self,
        name: &str,
        ordinals: Option<OrdinalMap>,
        indexes_values: bool,
        out: &mut FieldOutput,
    ) -> io::Result<bool> {
        let columns = self.inputs.iter().map(|input| input.segment.any_column(name));
        let columns = columns.collect::<io::Result<Vec<_>>>()?;
        if columns.iter().all(Option::is_none) {
            return Ok(false);
        }
        let mut writer = ColumnWriter::new(out, indexes_values);
        let mut add = |input: usize, column: &NumericColumn, old: DocId, new: DocId| {
            let renumber = |value| ordinals.as_ref().map_or(value, |it| it.get(input, value));
            self.options.check_cancelled()?;
            writer.add(new, column.values(old).map(renumber))
        };
        if let Some(rows) = &self.map.reordered {
            for (new, &(input, old)) in (0..).zip(rows) {
                columns[input as usize].map_or(Ok(()), |it| add(input as usize, it, old, new))?;
            }
        } else {
            for (input, column) in columns.iter().enumerate() {
                let Some(column) = column else { continue };
                column.docs().try_for_each(|old| {
                    self.map.get(input, old).map_or(Ok(()), |new| add(input, column, old, new))
                })?;
            }
        }
        writer.finish(ordinals.is_some()).map(|()| true)
    }
}

/// A nested object has no id, and repeats the ordinal before it, which costs least.
fn write_id_ordinals(ordinals: &[u32], out: &mut FieldOutput) -> io::Result<()> {
    let (mut writer, mut last) = (NumbersWriter::new(out.form), 0);
    for &ordinal in ordinals {
        last = if ordinal == u32::MAX { last } else { ordinal };
        writer.push(last.into(), out.file)?;
    }
    let index = writer.finish(out.file)?;
    out.file.end_section(Kind::StoreIds, None, &index)
}
