//! Plans and runs segment merges for the writer. A merge holds no lock while it runs, and the
//! deletes that arrived meanwhile are applied when it finishes.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashSet;
use parking_lot::Mutex;
use sakuin_limits::memory::Reservation;
use sakuin_plan::DocId;

use super::Writer;
use super::seal::DraftList;
use crate::segment::{
    self, Bits, DocMap, Form, LiveSegment, MergeOptions, ReduceSource, SegmentSettings,
};
use crate::shard::files::WrittenFile;
use crate::shard::list::{FileId, FileInfo, FileKind, ListedSegment};
use crate::shard::merge_policy::{self, MergeGoal};
use crate::shard::{Shard, ShardReader};
use crate::{Error, Result};

/// Deleted documents must take at least this much to trigger a merge by their size alone.
const MIN_RECLAIMED_BYTES: u64 = 256 << 10;
/// A smaller background merge writes the fast form, since its output will soon be merged again,
/// unless much of its input is dense already.
const DENSE_FROM_BYTES: u64 = 4 << 20;
/// How much must be in the fast form for a dense index to rewrite it, once writes have stopped and
/// while they go on.
const COMPRESS_WHEN_IDLE_BYTES: u64 = 64 << 10;
const COMPRESS_WHEN_BUSY_BYTES: u64 = 16 << 20;

/// Segments that are reserved for one merge, until it is finished or dropped.
pub struct Merge {
    shard: Arc<Shard>,
    term: u64,
    base: Arc<ShardReader>,
    inputs: Range<usize>,
    merging: Arc<Mutex<HashSet<FileId>>>,
    reduce: Option<Box<ReduceSource>>,
    settings: SegmentSettings,
    /// Whether the output is unlikely to be merged again.
    is_final: bool,
}

/// A merged segment that is on the disk but in no list.
pub struct Merged {
    merge: Merge,
    output: WrittenFile,
    docs: DocMap,
}

impl Merge {
    /// The size of the inputs.
    pub fn input_bytes(&self) -> u64 {
        self.listed().iter().map(|input| input.file.size).sum()
    }

    /// About the size of the output, on the safe side: the documents that are left may be the
    /// largest.
    pub fn output_bytes(&self) -> u64 {
        self.listed()
            .iter()
            .map(|input| input.file.size.min(merge_policy::live_bytes(input) * 2))
            .sum()
    }

    /// Whether it compresses with more effort than a refresh can wait for.
    pub fn is_slow(&self) -> bool {
        self.form() == Form::Dense || self.is_final
    }

    fn form(&self) -> Form {
        let dense = self.segments().iter().filter(|input| input.segment.form() == Form::Dense);
        let dense_bytes: u64 = dense.map(|input| input.segment.size_bytes()).sum();
        let is_lasting = self.is_final
            || self.input_bytes() >= DENSE_FROM_BYTES
            || dense_bytes >= self.input_bytes() / 4;
        if is_lasting { self.settings.form } else { Form::Fast }
    }

    pub fn has_whole_sources(&self) -> bool {
        self.segments().iter().any(|input| input.segment.has_whole_sources())
    }

    /// Makes the output keep only what `reduce` leaves of each whole source.
    pub fn reduce_sources(&mut self, reduce: Option<Box<ReduceSource>>) {
        self.reduce = reduce;
    }

    /// Writes the merged segment, unless it finds `cancel` set on the way.
    pub fn run(self, cancel: &AtomicBool) -> Result<Merged> {
        let files = &self.shard.files;
        let check_cancelled = || if cancel.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) };
        // Otherwise a corrupt input would be copied under a new, valid checksum.
        self.listed().iter().try_for_each(|input| files.verify(&input.file))?;
        let mut memory = Reservation::default();
        let needs = |input| merge_policy::merge_memory(input, self.settings.sort.len());
        memory.set(self.listed().iter().map(needs).sum::<u64>() as usize);
        let options = MergeOptions {
            cancel: Some(cancel),
            reduce: self.reduce.as_deref(),
            form: self.form(),
            sort: &self.settings.sort,
            is_final: self.is_final,
            shard: self.base.view().segments(),
            scratch: Some(&files.dir.scratch()),
        };
        let written = files.write(FileId::new(self.term, FileKind::Segment), |out| {
            Ok(segment::merge(self.segments(), options, out)?)
        });
        let (output, docs) = check_cancelled().and(written)?;
        Ok(Merged { merge: self, output, docs })
    }

    fn segments(&self) -> &[LiveSegment] {
        &self.base.view().segments()[self.inputs.clone()]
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
    fn deleted_since(&self, current: &ShardReader) -> Vec<DocId> {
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
        let inputs = merge_policy::choose(
            segments,
            &|it| merging.contains(&it.file.id),
            goal,
            self.sort_keys(),
        )?;
        Some(self.reserve(&mut merging, base, inputs, goal != MergeGoal::Background))
    }

    /// For a force merge: reserves a segment that a final merge would write differently. It is of an
    /// earlier format, is not in the index's form or order, or is the only one and shares a dictionary.
    pub fn plan_upgrade(&self) -> Option<Merge> {
        let SegmentSettings { form, sort } = self.settings.lock().clone();
        let mut merging = self.merging.lock();
        let base = self.sealed();
        let is_alone = base.list().segments.len() == 1;
        let at = base.segments().position(|(listed, LiveSegment { segment, .. })| {
            let is_due = segment.is_version_1()
                || segment.form() != form
                || segment.sort() != sort
                || is_alone && segment.shares_dictionary().unwrap_or(true);
            is_due && !merging.contains(&listed.file.id)
        })?;
        Some(self.reserve(&mut merging, base, at..at + 1, true))
    }

    /// Whether the index asks for the dense form, and some segment is not in it.
    pub fn has_segments_to_compress(&self) -> bool {
        let is_fast = |open: &LiveSegment| open.segment.form() == Form::Fast;
        self.settings.lock().form == Form::Dense
            && self.sealed().view().segments().iter().any(is_fast)
    }

    /// Reserves neighbouring segments that are to be rewritten in the dense form.
    pub fn plan_compression(&self, is_idle: bool) -> Option<Merge> {
        let mut merging = self.merging.lock();
        let base = Some(self.sealed()).filter(|_| self.has_segments_to_compress())?;
        let is_due = |at: usize| {
            base.view().segment(at).form() == Form::Fast
                && !merging.contains(&base.list().segments[at].file.id)
        };
        let min_bytes = if is_idle { COMPRESS_WHEN_IDLE_BYTES } else { COMPRESS_WHEN_BUSY_BYTES };
        let inputs =
            merge_policy::first_run(&base.list().segments, is_due, min_bytes, self.sort_keys())?;
        Some(self.reserve(&mut merging, base, inputs, true))
    }

    /// Reserves a segment that wastes space although few of its documents are deleted: either those
    /// few are large, or it has whole sources and `sources_are_unwanted`. It reads the segments, so
    /// it blocks.
    pub fn plan_reclaim(&self, sources_are_unwanted: bool) -> Result<Option<Merge>> {
        let mut wasteful = HashSet::default();
        for (listed, open) in self.sealed().segments() {
            let (deleted, stored) = open.deleted_stored_bytes()?;
            let tolerated = (stored as f64 * merge_policy::MAX_DELETED_SHARE) as u64;
            if deleted > tolerated.max(MIN_RECLAIMED_BYTES)
                || (sources_are_unwanted && open.segment.has_whole_sources())
            {
                wasteful.insert(listed.file.id);
            }
        }
        let mut merging = self.merging.lock();
        let base = self.sealed();
        let is_due =
            |it: &ListedSegment| wasteful.contains(&it.file.id) && !merging.contains(&it.file.id);
        let at = base.list().segments.iter().position(is_due);
        Ok(at.map(|at| self.reserve(&mut merging, base, at..at + 1, false)))
    }

    fn sort_keys(&self) -> usize {
        self.settings.lock().sort.len()
    }

    fn reserve(
        &self,
        merging: &mut HashSet<FileId>,
        base: Arc<ShardReader>,
        inputs: Range<usize>,
        is_final: bool,
    ) -> Merge {
        merging.extend(base.list().segments[inputs.clone()].iter().map(|input| input.file.id));
        let (shard, merging) = (self.shard.clone(), self.merging.clone());
        let (term, settings) = (self.term, self.settings.lock().clone());
        Merge { shard, term, base, inputs, merging, reduce: None, settings, is_final }
    }

    /// Makes a list with the same documents as the latest one, and the merged segment in place of
    /// its inputs.
    pub fn finish_merge(&self, merged: Merged) -> Result<Arc<ShardReader>> {
        let _sealing = self.sealing.lock();
        let previous = self.lookup.read().sealed.clone();
        let mut dead = Some(merged.deleted_since(&previous.reader));
        let mut draft = DraftList::new(self);
        for (listed, open) in previous.reader.segments() {
            if merged.merge.listed().iter().all(|input| input.file != listed.file) {
                draft.keep(listed, &open.live, &open.live)?;
            } else if let Some(dead) = dead.take() {
                draft.add(&merged.output, dead.into_iter())?;
            }
        }
        let sealed = draft.open(previous.reader.list().clone(), previous.state.clone())?;
        self.lookup.write().sealed = sealed.clone();
        Ok(sealed.reader.clone())
    }
}
