//! Splits a source shard's segments for a reshard: copies the documents that belong to a target
//! shard into a new segment, without reindexing them.

use super::files::WrittenFile;
use super::list::{FileId, FileKind, ListedSegment};
use super::{Shard, ShardReader};
use crate::Result;
use crate::segment::{self, Form, LiveSegment, MergeOptions, StoredDoc};

/// Adjacent segments are split together, into one output, until their sizes add up to this.
const STEP_BYTES: u64 = 64 << 20;

/// A segment for a target shard to download. Its file stays on disk until this is dropped.
pub struct SplitOutput {
    /// `None` if none of the documents were wanted.
    pub segment: Option<ListedSegment>,
    /// The index of the reader's first segment that has not been split yet.
    pub next: usize,
    _file: Option<WrittenFile>,
}

impl ShardReader {
    /// The segments that are split together, starting at `from`.
    pub fn split_inputs(&self, from: usize) -> &[ListedSegment] {
        let (rest, mut bytes) = (self.list().segments.get(from..).unwrap_or_default(), 0);
        let last = rest.iter().position(|segment| {
            bytes += segment.file.size;
            bytes >= STEP_BYTES
        });
        last.map_or(rest, |last| &rest[..=last])
    }
}

impl Shard {
    /// Makes one segment of the wanted documents in the next few of `reader`'s segments, starting
    /// at `from`.
    pub fn split(
        &self,
        reader: &ShardReader,
        from: usize,
        is_wanted: impl Fn(&StoredDoc) -> bool,
    ) -> Result<SplitOutput> {
        let mut inputs = Vec::<LiveSegment>::new();
        for (listed, open) in reader.segments().skip(from).take(reader.split_inputs(from).len()) {
            // Otherwise a corrupt input would be copied under a new, valid checksum.
            self.files.verify(&listed.file)?;
            inputs.push(open.retaining(&is_wanted)?);
        }
        let next = from + inputs.len();
        inputs.retain(|input| input.live.live_count() > 0);
        if inputs.is_empty() {
            return Ok(SplitOutput { segment: None, next, _file: None });
        }
        let id = FileId::new(reader.list().id.term, FileKind::Segment);
        let scratch = self.files.dir.scratch();
        let is_dense = inputs.iter().all(|input| input.segment.form() == Form::Dense);
        let options = MergeOptions {
            form: if is_dense { Form::Dense } else { Form::Fast },
            sort: inputs[inputs.len() - 1].segment.sort(),
            scratch: Some(&scratch),
            ..MergeOptions::default()
        };
        let (file, _) = self.files.write(id, |out| Ok(segment::merge(&inputs, options, out)?))?;
        let max_doc = inputs.iter().map(|input| input.live.live_count()).sum();
        let segment = ListedSegment { file: file.info, deletes: Vec::new(), max_doc, deleted: 0 };
        Ok(SplitOutput { segment: Some(segment), next, _file: Some(file) })
    }
}
