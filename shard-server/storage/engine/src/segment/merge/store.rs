//! Merges stored documents: copies the blocks that can stay as they are, and compresses the other
//! records anew.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use sakuin_plan::{DocId, PRIMARY_TERM_FIELD, SEQ_NO_FIELD, VERSION_FIELD};

use super::Merger;
use crate::segment::doc_store::references::{ColumnValues, Encoder, MAX_FIELDS};
use crate::segment::doc_store::{DocStoreWriter, Effort};
use crate::segment::sections::SectionWriter;
use crate::segment::{Form, LiveSegment, StoredDoc, StoredReader};

/// Smaller segments' stored documents are recompressed, not copied by block, or short blocks would
/// accumulate.
const KEEP_BLOCKS_FROM_BYTES: u64 = 128 << 10;
/// A merge that recompresses segments of this size trains a dictionary for them.
const TRAIN_FROM_BYTES: u64 = 4 << 20;

/// Makes the output's records from the inputs'.
struct Records<'a> {
    merger: &'a Merger<'a>,
    referenced: Vec<String>,
    readers: Vec<Option<(StoredReader<'a>, ColumnValues<'a>)>>,
    encoder: Encoder,
}

impl Records<'_> {
    fn append(&mut self, input: usize, doc: DocId, out: &mut Vec<u8>) -> io::Result<()> {
        let Merger { inputs, options, .. } = self.merger;
        options.check_cancelled()?;
        let segment = &inputs[input].segment;
        let (reader, values) = match &mut self.readers[input] {
            Some(open) => open,
            closed => closed.insert((
                StoredReader::new(segment),
                ColumnValues::new(segment, &self.referenced)?,
            )),
        };
        let record = reader.get(doc)?;
        // A nested object has an empty record.
        if record.0.is_empty() {
            return Ok(());
        }
        let whole = record.doc()?;
        let reduce = options.reduce.filter(|_| segment.has_whole_sources());
        let reduced = reduce.map(|reduce| reduce(whole.source));
        let source = reduced.as_deref().unwrap_or(whole.source);
        if options.form == Form::Fast {
            return StoredDoc { source, ..whole }.encode(out);
        }
        StoredDoc { id: "", source: &[], ..whole }.encode(out)?;
        values.doc = doc;
        self.encoder.encode(source, self.referenced.len(), values, out)
    }
}

impl Merger<'_> {
    pub(super) fn write_store(&self, file: &mut SectionWriter) -> io::Result<()> {
        let (effort, referenced) = match self.options.form {
            Form::Dense => (Effort::Dense, self.fields_to_reference()?),
            Form::Fast if self.options.is_final => (Effort::Thorough, Vec::new()),
            Form::Fast => (Effort::Quick, Vec::new()),
        };
        let is_copied = |input: &LiveSegment| effort == Effort::Quick && self.keeps_blocks(input);
        let readers = self.inputs.iter().map(|_| None).collect();
        let mut records =
            Records { merger: self, referenced, readers, encoder: Encoder::default() };
        let mut writer = DocStoreWriter::new(file, effort);

        // The rows to recompress are sampled as one sequence, in which each input ends here.
        let (mut ends, mut rows, mut bytes) = (Vec::new(), 0, 0);
        for input in self.inputs {
            if !is_copied(input) {
                (rows, bytes) =
                    (rows + input.segment.max_doc(), bytes + input.segment.size_bytes());
            }
            ends.push(rows);
        }
        let is_small = effort == Effort::Quick && bytes < TRAIN_FROM_BYTES;
        let earlier = if is_small { self.options.shard } else { &[] };
        writer.choose_dictionary(rows, earlier, |row, out| {
            let input = ends.partition_point(|end| *end <= row);
            let doc = self.inputs[input].segment.max_doc() - (ends[input] - row);
            // A dictionary holds pieces of its sample, and a deleted document must not live on there.
            match self.inputs[input].live.contains(doc) {
                true => records.append(input, doc, out),
                false => Ok(()),
            }
        })?;

        let mut record = Vec::new();
        let mut add = |writer: &mut DocStoreWriter, input: usize, doc| {
            record.clear();
            records.append(input, doc, &mut record).and_then(|()| writer.add(&record))
        };
        if let Some(rows) = &self.map.reordered {
            rows.iter().try_for_each(|&(input, doc)| add(&mut writer, input as usize, doc))?;
        } else {
            for (at, input) in self.inputs.iter().enumerate() {
                self.options.check_cancelled()?;
                match is_copied(input) {
                    true => writer.append(input.segment.store()?)?,
                    false => input.live.iter().try_for_each(|doc| add(&mut writer, at, doc))?,
                }
            }
        }
        writer.close(records.referenced)
    }

    fn keeps_blocks(&self, LiveSegment { segment, live }: &LiveSegment) -> bool {
        self.map.reordered.is_none()
            && live.deleted_count() == 0
            && !(self.options.reduce.is_some() && segment.has_whole_sources())
            && segment.size_bytes() >= KEEP_BLOCKS_FROM_BYTES
            && segment.form() == Form::Fast
            && !segment.is_version_1()
    }

    /// The columns with the most values.
    fn fields_to_reference(&self) -> io::Result<Vec<String>> {
        let mut counts = BTreeMap::<_, u64>::new();
        for LiveSegment { segment, .. } in self.inputs {
            for name in segment.field_infos().map(|info| info.name.as_str()) {
                let is_in_source =
                    ![VERSION_FIELD, SEQ_NO_FIELD, PRIMARY_TERM_FIELD].contains(&name);
                if let Some(column) = segment.any_column(name)?.filter(|_| is_in_source) {
                    *counts.entry(name).or_default() += u64::from(column.value_count());
                }
            }
        }
        let mut fields = Vec::from_iter(counts);
        fields.sort_by_key(|(_, count)| Reverse(*count));
        Ok(fields.into_iter().take(MAX_FIELDS).map(|(name, _)| name.to_owned()).collect())
    }
}
