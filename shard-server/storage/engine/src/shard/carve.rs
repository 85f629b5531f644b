//! Cuts a new shard's documents out of an old one's segments, without indexing them again.

use super::files::Written;
use super::list::{FileId, FileKind, ListedSegment};
use super::{Shard, Snapshot};
use crate::Result;
use crate::segment::{self, LiveSegment, StoredDoc};

/// Neighbouring segments are carved into one until they come to this size.
const STEP_BYTES: u64 = 64 << 20;

/// A segment for another shard to copy. Its file stays for as long as this lives.
pub struct Carving {
    /// `None` if none of the documents were wanted.
    pub segment: Option<ListedSegment>,
    /// The first of the snapshot's segments that is still to be carved.
    pub next: usize,
    _file: Option<Written>,
}

impl Snapshot {
    /// The segments that are carved together, starting at `from`.
    pub fn carving_step(&self, from: usize) -> &[ListedSegment] {
        let (rest, mut bytes) = (self.list().segments.get(from..).unwrap_or_default(), 0);
        let last = rest.iter().position(|segment| {
            bytes += segment.file.size;
            bytes >= STEP_BYTES
        });
        last.map_or(rest, |last| &rest[..=last])
    }
}

impl Shard {
    /// Makes one segment of the wanted documents in the next few of `snapshot`'s, starting at `from`.
    pub fn carve(
        &self,
        snapshot: &Snapshot,
        from: usize,
        is_wanted: impl Fn(&StoredDoc) -> bool,
    ) -> Result<Carving> {
        let mut inputs = Vec::new();
        for (listed, open) in snapshot.segments().skip(from).take(snapshot.carving_step(from).len())
        {
            // Or a decayed input would be passed on under a fresh checksum.
            self.files.verify(&listed.file)?;
            inputs.push(open.retaining(&is_wanted)?);
        }
        let next = from + inputs.len();
        inputs.retain(|input| input.live.live_count() > 0);
        if inputs.is_empty() {
            return Ok(Carving { segment: None, next, _file: None });
        }
        let id = FileId::new(snapshot.list().id.term, FileKind::Segment);
        let scratch = self.files.dir.scratch();
        let (file, _) = self.files.write(id, |out| Ok(segment::merge(&inputs, &scratch, out)?))?;
        let max_doc = inputs.iter().map(|input: &LiveSegment| input.live.live_count()).sum();
        let segment = ListedSegment { file: file.info, deletes: Vec::new(), max_doc, deleted: 0 };
        Ok(Carving { segment: Some(segment), next, _file: Some(file) })
    }
}
