//! Buffers one column's values until their segment is written.

use std::io;

use sakuin_plan::DocId;

use super::column_writer::{ColumnWriter, write_terms};
use super::postings_writer::FieldOutput;
use super::term_table::SortedTerms;

#[derive(Default)]
pub(super) struct ColumnBuffer {
    docs: Vec<DocId>,
    /// Numbers, or the numbers that the field's term table gave to byte strings.
    values: Vec<u64>,
    pub has_strings: bool,
}

impl ColumnBuffer {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn memory_used(&self) -> usize {
        size_of_val(&self.docs[..]) + size_of_val(&self.values[..])
    }

    /// Documents must not go backwards.
    #[inline]
    pub fn push(&mut self, doc: DocId, value: u64) {
        self.docs.push(doc);
        self.values.push(value);
    }

    /// `indexed` says which of `terms` the field's own dictionary has, if it has one.
    pub fn write(
        mut self,
        terms: &SortedTerms,
        indexed: Option<&[bool]>,
        indexes_values: bool,
        out: &mut FieldOutput,
    ) -> io::Result<()> {
        if self.has_strings {
            let mut used = vec![false; terms.count()];
            self.values.iter().for_each(|number| used[*number as usize] = true);
            let used_terms = || terms.iter().filter(|(number, _)| used[*number]);
            if indexed != Some(&used) {
                write_terms(out, |add| used_terms().try_for_each(|(_, text)| add(text)))?;
            }
            let mut ordinals = vec![0u32; terms.count()];
            (0..).zip(used_terms()).for_each(|(ordinal, (number, _))| ordinals[number] = ordinal);
            self.values.iter_mut().for_each(|value| *value = ordinals[*value as usize].into());
        }
        let (mut writer, mut rest) = (ColumnWriter::new(out, indexes_values), &mut self.values[..]);
        for docs in self.docs.chunk_by(DocId::eq) {
            let values = rest.split_off_mut(..docs.len()).unwrap_or_default();
            values.sort_unstable();
            // Numbers keep their repeats, for sums.
            let runs = values.chunk_by(|left, right| self.has_strings && left == right);
            writer.add(docs[0], runs.map(|run| run[0]))?;
        }
        writer.finish(self.has_strings)
    }
}
