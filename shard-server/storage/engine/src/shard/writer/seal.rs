//! Sealing, which Lucene calls a flush: writes the indexing buffer as a segment and makes a new
//! segment list, with no fsync, while more writes arrive.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sakuin_limits::memory::Reservation;
use sakuin_plan::DocId;

use super::lookup::{BufferedWrites, Change, Sealed, WriterState};
use super::{Progress, Writer};
use crate::segment::{
    self, LiveDocs, LiveSegment, MergeOptions, OwnedBytes, Segment, SegmentBuilder, Versioning,
};
use crate::shard::files::WrittenFile;
use crate::shard::idempotency::MAX_INLINE_BYTES;
use crate::shard::list::{FileId, FileKind, ListId, ListedSegment, SegmentList};
use crate::shard::outcome_files::Outcome;
use crate::shard::tombstones::{Entry, Tombstone};
use crate::shard::{ShardReader, deletes};
use crate::{Error, Result};

/// The writes up to one position, with their segment built but not yet on the disk.
pub(super) struct Frozen {
    segment: Option<Vec<u8>>,
    dead: Vec<DocId>,
    deleted_versions: Vec<(Box<str>, Versioning)>,
    buffered: Arc<BufferedWrites>,
    outcomes: Arc<[Outcome]>,
    progress: Progress,
    _memory: Reservation,
}

/// The segments of a list that is being built, and the new files that they need.
pub(super) struct DraftList<'a> {
    writer: &'a Writer,
    segments: Vec<ListedSegment>,
    written: Vec<WrittenFile>,
}

impl Writer {
    /// Makes a list that covers every entry applied before the call. Nothing is synced.
    /// If the disk fails, no write is lost and the call can be repeated.
    pub fn seal(&self) -> Result<Arc<ShardReader>> {
        let mut unwritten = self.sealing.lock();
        self.install_pending(&mut unwritten)?;
        *unwritten = self.freeze()?;
        self.install_pending(&mut unwritten)?;
        Ok(self.sealed())
    }

    fn install_pending(&self, unwritten: &mut Option<Frozen>) -> Result<()> {
        if let Some(frozen) = unwritten {
            self.install(frozen).inspect_err(|_| self.changed.store(true, Relaxed))?;
        }
        *unwritten = None;
        Ok(())
    }

    fn freeze(&self) -> Result<Option<Frozen>> {
        let mut indexing = self.indexing.lock();
        let mut lookup = self.lookup.write();
        if indexing.failed || lookup.frozen.is_some() {
            return Err(Error::Failed("writer"));
        }
        self.changed.store(false, Relaxed);
        if indexing.progress.applied == lookup.sealed.reader.list().covers {
            return Ok(None);
        }
        let buffered = Arc::new(mem::take(&mut lookup.active));
        lookup.frozen = Some(buffered.clone());
        let buffer = mem::take(&mut indexing.buffer);
        let Progress { outcome_table, now_ms, .. } = &mut indexing.progress;
        outcome_table.expire(*now_ms);
        if buffer.outcomes_contain_source || outcome_table.inline_bytes() > MAX_INLINE_BYTES {
            lookup.frozen_outcomes = outcome_table.take_outcomes().into();
        }
        let (outcomes, progress) = (lookup.frozen_outcomes.clone(), indexing.progress.clone());
        let mut memory = Reservation::default();
        memory.set(self.memory_used.swap(0, Relaxed));
        drop((lookup, indexing));

        let mut dead = buffer.dead;
        let segment = buffer.builder.map(|builder| self.build_segment(builder, &mut dead));
        Ok(Some(Frozen {
            segment: segment.transpose()?,
            dead,
            deleted_versions: buffer.deleted_versions,
            buffered,
            outcomes,
            progress,
            _memory: memory,
        }))
    }

    /// If it sorts the documents, it renumbers the `dead` ones.
    fn build_segment(&self, builder: SegmentBuilder, dead: &mut [DocId]) -> Result<Vec<u8>> {
        let (sealed, sort, mut bytes) =
            (self.sealed(), self.settings.lock().sort.clone(), Vec::new());
        builder.finish_after(sealed.view().segments(), &mut bytes)?;
        if sort.is_empty() {
            return Ok(bytes);
        }
        let unsorted = Segment::open(OwnedBytes::new(mem::take(&mut bytes)))?;
        let inputs = &[LiveSegment::new(Arc::new(unsorted))];
        let options = MergeOptions { sort: &sort, shard: inputs, ..MergeOptions::default() };
        let docs = segment::merge(inputs, options, &mut bytes)?;
        dead.iter_mut().for_each(|doc| *doc = docs.get(0, *doc).unwrap_or(*doc));
        Ok(bytes)
    }

    fn install(&self, frozen: &Frozen) -> Result<()> {
        let previous = self.lookup.read().sealed.clone();
        let mut draft = DraftList::new(self);
        let superseding = frozen.buffered.iter().filter(|(_, buffered)| buffered.supersedes);
        let mut superseded: Vec<_> = superseding.flat_map(|(id, _)| str::from_utf8(id)).collect();
        // In order, the lookups read each term dictionary from start to end.
        superseded.sort_unstable();
        // The newest first, as a lookup goes, since a reshard can leave two documents with one id.
        let newest_first = previous.reader.view().segments().iter().rev();
        let lives =
            newest_first.map(|open| without(open, &mut superseded)).collect::<Result<Vec<_>>>()?;
        for ((listed, open), mut live) in previous.reader.segments().zip(lives.into_iter().rev()) {
            frozen
                .deleted_versions_in(&open.segment)?
                .into_iter()
                .for_each(|doc| live.delete(open.segment.block(doc)));
            draft.keep(listed, &open.live, &live)?;
        }
        if let Some(bytes) = &frozen.segment {
            let id = FileId::new(self.term, FileKind::Segment);
            let written = self.shard.files.write_bytes(id, bytes)?;
            let deleted_versions = frozen.deleted_versions_in(&*self.shard.files.segment(id)?)?;
            draft.add(&written, frozen.dead.iter().copied().chain(deleted_versions))?;
            draft.written.push(written);
        }

        let Progress { applied, next_seq_no, now_ms, definition, outcome_table, catch_up_offsets } =
            frozen.progress.clone();
        let (mut state, files, term) = (previous.state.clone(), &self.shard.files, self.term);
        state.tombstones.expire(now_ms);
        draft.written.extend(state.tombstones.add(
            tombstones_of(&frozen.buffered),
            now_ms,
            files,
            term,
        )?);
        state.outcomes.drop_unneeded(&outcome_table);
        draft.written.extend(state.outcomes.add(&frozen.outcomes, files, term)?);
        draft.written.extend(state.definition.set(definition, files, term)?);
        let (id, rest) = (previous.reader.list().id, SegmentList::default());
        let list = SegmentList {
            id,
            covers: applied,
            next_seq_no,
            outcome_table,
            catch_up_offsets,
            ..rest
        };
        let sealed = draft.open(list, state)?;
        let mut lookup = self.lookup.write();
        (lookup.sealed, lookup.frozen, lookup.frozen_outcomes) = (sealed, None, Arc::default());
        Ok(())
    }
}

impl Frozen {
    fn deleted_versions_in(&self, segment: &Segment) -> Result<Vec<DocId>> {
        let mut found = Vec::new();
        for (id, versioning) in &self.deleted_versions {
            for doc in segment.docs_with_id(id)? {
                found.extend((segment.versioning(doc)? == *versioning).then_some(doc));
            }
        }
        Ok(found)
    }
}

/// Deletes from a segment whichever of `ids` it holds, and leaves the others in `ids`.
fn without(open: &LiveSegment, ids: &mut Vec<&str>) -> Result<LiveDocs> {
    let mut live = open.live.clone();
    for id in mem::take(ids) {
        match open.segment.find(id, &open.live)? {
            Some(doc) => live.delete(open.segment.block(doc)),
            None => ids.push(id),
        }
    }
    Ok(live)
}

fn tombstones_of(buffered: &BufferedWrites) -> Vec<Entry<'_>> {
    let deletes = buffered.iter().filter_map(|(id, buffered)| {
        let Change::Deleted { until_ms } = buffered.change else { return None };
        Some((&id[..], Tombstone { versioning: buffered.versioning, until_ms }))
    });
    deletes.collect()
}

impl<'a> DraftList<'a> {
    pub fn new(writer: &'a Writer) -> Self {
        Self { writer, segments: Vec::new(), written: Vec::new() }
    }

    /// Adds an existing segment, whose live docs have changed from `before` to `live`. A segment
    /// with none left is dropped.
    pub fn keep(
        &mut self,
        listed: &ListedSegment,
        before: &LiveDocs,
        live: &LiveDocs,
    ) -> Result<()> {
        let deleted = live.deleted_count();
        if deleted == listed.max_doc {
            return Ok(());
        }
        let mut listed = listed.clone();
        if deleted != listed.deleted {
            let Writer { shard, term, .. } = self.writer;
            self.written.push(deletes::add(&mut listed, before, live, &shard.files, *term)?);
        }
        self.segments.push(listed);
        Ok(())
    }

    /// Adds a new segment, without the `dead` documents and their nested objects.
    pub fn add(&mut self, file: &WrittenFile, dead: impl Iterator<Item = DocId>) -> Result<()> {
        let segment = self.writer.shard.files.segment(file.info.id)?;
        let max_doc = segment.max_doc();
        let mut live = LiveDocs::all(max_doc);
        dead.for_each(|doc| live.delete(segment.block(doc)));
        let listed = ListedSegment { file: file.info, deletes: Vec::new(), max_doc, deleted: 0 };
        self.keep(&listed, &LiveDocs::all(max_doc), &live)
    }

    /// Opens the successor of `list`, with these segments and this state.
    pub fn open(self, list: SegmentList, state: WriterState) -> Result<Arc<Sealed>> {
        let reader = self.writer.shard.open_list(SegmentList {
            id: ListId { term: self.writer.term, generation: list.id.generation + 1 },
            segments: self.segments,
            writer_files: state.files(),
            definition: state.definition.inline(),
            ..list
        })?;
        Ok(Arc::new(Sealed { reader, state }))
    }
}
