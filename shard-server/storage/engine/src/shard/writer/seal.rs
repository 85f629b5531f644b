//! Turns the writes applied so far into a new segment list, while more writes arrive.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sakuin_limits::memory::Reservation;
use sakuin_plan::DocId;

use super::lookup::{Change, RecentById, Sealed, WriterState};
use super::{Progress, Writer};
use crate::segment::{LiveDocs, LiveSegment, Segment, Versioning};
use crate::shard::files::Written;
use crate::shard::list::{FileId, FileKind, ListId, ListedSegment, SegmentList};
use crate::shard::outcomes::Outcome;
use crate::shard::receipts::MAX_INLINE_BYTES;
use crate::shard::tombstones::{Entry, Tombstone};
use crate::shard::{Snapshot, deletes};
use crate::{Error, Result};

/// The writes up to one position, with their segment built but not yet on the disk.
pub(super) struct Frozen {
    segment: Option<Vec<u8>>,
    dead: Vec<DocId>,
    evicted: Vec<(Box<str>, Versioning)>,
    recent: Arc<RecentById>,
    outcomes: Arc<[Outcome]>,
    progress: Progress,
    _memory: Reservation,
}

/// The segments of a list in the making, and the new files that they need.
pub(super) struct Draft<'a> {
    writer: &'a Writer,
    segments: Vec<ListedSegment>,
    written: Vec<Written>,
}

impl Writer {
    /// Makes a list that covers every entry applied before the call. Nothing is synced.
    /// If the disk fails, no write is lost and the call can be repeated.
    pub fn seal(&self) -> Result<Arc<Snapshot>> {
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
        let mut building = self.building.lock();
        let mut lookup = self.lookup.write();
        if building.failed || lookup.frozen.is_some() {
            return Err(Error::Failed("writer"));
        }
        self.changed.store(false, Relaxed);
        if building.progress.applied == lookup.sealed.snapshot.list().covers {
            return Ok(None);
        }
        let recent = Arc::new(mem::take(&mut lookup.active));
        lookup.frozen = Some(recent.clone());
        let buffer = mem::take(&mut building.buffer);
        let Progress { receipts, now_ms, .. } = &mut building.progress;
        receipts.expire(*now_ms);
        if buffer.quotes_documents || receipts.inline_bytes() > MAX_INLINE_BYTES {
            lookup.frozen_outcomes = receipts.take_outcomes().into();
        }
        let (outcomes, progress) = (lookup.frozen_outcomes.clone(), building.progress.clone());
        let mut memory = Reservation::default();
        memory.set(self.memory_used.swap(0, Relaxed));
        drop((lookup, building));

        let segment = buffer.builder.map(|builder| {
            let mut bytes = Vec::new();
            builder.finish(&mut bytes).map(|_| bytes)
        });
        Ok(Some(Frozen {
            segment: segment.transpose()?,
            dead: buffer.dead,
            evicted: buffer.evicted,
            recent,
            outcomes,
            progress,
            _memory: memory,
        }))
    }

    fn install(&self, frozen: &Frozen) -> Result<()> {
        let previous = self.lookup.read().sealed.clone();
        let mut draft = Draft::new(self);
        let shadowing = frozen.recent.iter().filter(|(_, recent)| recent.shadows);
        let mut superseded = shadowing.flat_map(|(id, _)| str::from_utf8(id)).collect();
        // The newest first, as a lookup goes, since a reshard can leave two documents with one id.
        let newest_first = previous.snapshot.view().segments().iter().rev();
        let lives =
            newest_first.map(|open| without(open, &mut superseded)).collect::<Result<Vec<_>>>()?;
        for ((listed, open), mut live) in previous.snapshot.segments().zip(lives.into_iter().rev())
        {
            frozen
                .evicted_from(&open.segment)?
                .into_iter()
                .for_each(|doc| live.delete(open.segment.block(doc)));
            draft.keep(listed, &open.live, &live)?;
        }
        if let Some(bytes) = &frozen.segment {
            let id = FileId::new(self.term, FileKind::Segment);
            let written = self.shard.files.write_bytes(id, bytes)?;
            let evicted = frozen.evicted_from(&*self.shard.files.segment(id)?)?;
            draft.add(&written, frozen.dead.iter().copied().chain(evicted))?;
            draft.written.push(written);
        }

        let Progress { applied, next_seq_no, now_ms, definition, receipts, lineage } =
            frozen.progress.clone();
        let (mut state, files, term) = (previous.state.clone(), &self.shard.files, self.term);
        state.tombstones.expire(now_ms);
        draft.written.extend(state.tombstones.add(
            tombstones_of(&frozen.recent),
            now_ms,
            files,
            term,
        )?);
        state.outcomes.drop_settled(&receipts);
        draft.written.extend(state.outcomes.add(&frozen.outcomes, files, term)?);
        draft.written.extend(state.definition.set(definition, files, term)?);
        let (id, rest) = (previous.snapshot.list().id, SegmentList::default());
        let list = SegmentList { id, covers: applied, next_seq_no, receipts, lineage, ..rest };
        let sealed = draft.open(list, state)?;
        let mut lookup = self.lookup.write();
        (lookup.sealed, lookup.frozen, lookup.frozen_outcomes) = (sealed, None, Arc::default());
        Ok(())
    }
}

impl Frozen {
    fn evicted_from(&self, segment: &Segment) -> Result<Vec<DocId>> {
        let mut found = Vec::new();
        for (id, versioning) in &self.evicted {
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

fn tombstones_of(recent: &RecentById) -> Vec<Entry<'_>> {
    let deletes = recent.iter().filter_map(|(id, recent)| {
        let Change::Deleted { until_ms } = recent.change else { return None };
        Some((&id[..], Tombstone { versioning: recent.versioning, until_ms }))
    });
    deletes.collect()
}

impl<'a> Draft<'a> {
    pub fn new(writer: &'a Writer) -> Self {
        Self { writer, segments: Vec::new(), written: Vec::new() }
    }

    /// Lists a segment that had the documents in `before` with those in `live`, unless there are none.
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

    /// Lists a new segment, less the `dead` documents and their nested objects.
    pub fn add(&mut self, file: &Written, dead: impl Iterator<Item = DocId>) -> Result<()> {
        let segment = self.writer.shard.files.segment(file.info.id)?;
        let max_doc = segment.max_doc();
        let mut live = LiveDocs::all(max_doc);
        dead.for_each(|doc| live.delete(segment.block(doc)));
        let listed = ListedSegment { file: file.info, deletes: Vec::new(), max_doc, deleted: 0 };
        self.keep(&listed, &LiveDocs::all(max_doc), &live)
    }

    /// Opens the successor of `list`, with these segments and this state.
    pub fn open(self, list: SegmentList, state: WriterState) -> Result<Arc<Sealed>> {
        let snapshot = self.writer.shard.open_list(SegmentList {
            id: ListId { term: self.writer.term, generation: list.id.generation + 1 },
            segments: self.segments,
            writer_files: state.files(),
            definition: state.definition.inline(),
            ..list
        })?;
        Ok(Arc::new(Sealed { snapshot, state }))
    }
}
