//! Merges segments without holding any lock, then carries over the deletes that came meanwhile.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashSet;
use parking_lot::Mutex;
use sakuin_plan::DocId;

use super::Writer;
use super::lookup::Sealed;
use super::seal::Draft;
use crate::segment::{self, Bits, DocMap};
use crate::shard::files::Written;
use crate::shard::list::{FileId, FileInfo, FileKind, ListedSegment};
use crate::shard::policy::{self, MergeGoal};
use crate::shard::{Shard, Snapshot};
use crate::{Error, Result};

/// Segments that are reserved for one merge, until it is finished or dropped.
pub struct Merge {
    shard: Arc<Shard>,
    term: u64,
    base: Arc<Snapshot>,
    inputs: Range<usize>,
    merging: Arc<Mutex<HashSet<FileId>>>,
}

/// A merged segment that is on the disk but in no list.
pub struct Merged {
    merge: Merge,
    output: Written,
    docs: DocMap,
}

impl Merge {
    /// The size of the inputs, which the output needs room for.
    pub fn input_bytes(&self) -> u64 {
        self.listed().iter().map(|input| input.file.size).sum()
    }

    /// Writes the merged segment, unless it finds `cancel` set between two stages.
    pub fn run(self, cancel: &AtomicBool) -> Result<Merged> {
        let files = &self.shard.files;
        let go_on = || if cancel.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) };
        // Or a decayed input would be passed on under a fresh checksum.
        self.listed().iter().try_for_each(|input| files.verify(&input.file))?;
        let inputs = &self.base.view().segments()[self.inputs.clone()];
        let id = FileId::new(self.term, FileKind::Segment);
        let (output, docs) = files.write(id, |out| {
            go_on()?;
            Ok(segment::merge(inputs, &files.dir.scratch(), out)?)
        })?;
        go_on()?;
        Ok(Merged { merge: self, output, docs })
    }

    fn listed(&self) -> &[ListedSegment] {
        &self.base.list().segments[self.inputs.clone()]
    }
}

impl Drop for Merge {
    fn drop(&mut self) {
        self.merging.lock().retain(|id| self.listed().iter().all(|input| input.file.id != *id));
    }
}

impl Merged {
    /// The new file, which replicas may fetch before it is listed.
    pub fn file(&self) -> FileInfo {
        self.output.info
    }

    /// The merged documents that `current` no longer has.
    fn deleted_since(&self, current: &Snapshot) -> Vec<DocId> {
        let Merge { base, inputs, .. } = &self.merge;
        let mut dead = Vec::new();
        for (input, (then, _)) in base.segments().skip(inputs.start).take(inputs.len()).enumerate()
        {
            let moved = |doc| self.docs.get(input, doc);
            match current.segments().find(|(now, _)| now.file == then.file) {
                Some((now, _)) if now.deleted == then.deleted => {}
                Some((_, open)) => {
                    let deleted = open.live.deleted().into_iter().flat_map(Bits::iter);
                    dead.extend(deleted.filter_map(moved));
                }
                None => dead.extend((0..then.max_doc).filter_map(moved)),
            }
        }
        dead
    }
}

impl Writer {
    /// Reserves the next segments to merge, if `goal` calls for any that are not being merged.
    pub fn plan_merge(&self, goal: MergeGoal) -> Option<Merge> {
        let mut merging = self.merging.lock();
        let base = self.sealed();
        let segments = &base.list().segments;
        let inputs = policy::choose(segments, &|it| merging.contains(&it.file.id), goal)?;
        merging.extend(segments[inputs.clone()].iter().map(|input| input.file.id));
        let (shard, merging) = (self.shard.clone(), self.merging.clone());
        Some(Merge { shard, term: self.term, base, inputs, merging })
    }

    /// Makes a list with the same documents as the latest one, and the merged segment in place of
    /// its inputs.
    pub fn finish_merge(&self, merged: Merged) -> Result<Arc<Snapshot>> {
        let _sealing = self.sealing.lock();
        let previous = self.lookup.read().sealed.clone();
        let mut dead = Some(merged.deleted_since(&previous.snapshot));
        let mut draft = Draft::new(self);
        for (listed, open) in previous.snapshot.segments() {
            if merged.merge.listed().iter().all(|input| input.file != listed.file) {
                draft.keep(listed, &open.live)?;
            } else if let Some(dead) = dead.take() {
                draft.add(&merged.output, dead.into_iter())?;
            }
        }
        let snapshot = draft.open(previous.snapshot.list().clone())?;
        let sealed = Sealed { snapshot: snapshot.clone(), tombstones: previous.tombstones.clone() };
        self.lookup.write().sealed = Arc::new(sealed);
        Ok(snapshot)
    }
}
