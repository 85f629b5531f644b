//! Turns the writes applied so far into a new segment list, while more writes arrive.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sakuin_plan::DocId;

use super::lookup::{Change, RecentById, Sealed};
use super::{Progress, Writer};
use crate::segment::{LiveDocs, LiveSegment, Segment, Versioning};
use crate::shard::files::Written;
use crate::shard::list::{FileId, FileKind, ListId, ListedSegment, SegmentList};
use crate::shard::tombstones::{ById, Tombstone};
use crate::shard::{Snapshot, deletes};
use crate::{Error, Result};

/// The writes up to one position, with their segment built but not yet on the disk.
pub(super) struct Frozen {
    segment: Option<Vec<u8>>,
    dead: Vec<DocId>,
    evicted: Vec<(Box<str>, Versioning)>,
    recent: Arc<RecentById>,
    progress: Progress,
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
        drop(lookup);
        let now_ms = building.progress.now_ms;
        building.progress.receipts.expire(now_ms);
        let (buffer, progress) = (mem::take(&mut building.buffer), building.progress.clone());
        self.memory_used.store(0, Relaxed);
        drop(building);

        let segment = buffer.builder.map(|builder| {
            let mut bytes = Vec::new();
            builder.finish(&mut bytes).map(|_| bytes)
        });
        Ok(Some(Frozen {
            segment: segment.transpose()?,
            dead: buffer.dead,
            evicted: buffer.evicted,
            recent,
            progress,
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
            draft.keep(listed, &live)?;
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
        let mut tombstones = previous.tombstones.clone();
        let fresh = tombstones_of(&frozen.recent);
        draft.written.extend(tombstones.update(fresh, now_ms, &self.shard.files, self.term)?);
        let snapshot = draft.open(SegmentList {
            id: previous.snapshot.list().id,
            covers: applied,
            segments: Vec::new(),
            next_seq_no,
            tombstones: tombstones.files(),
            definition,
            receipts,
            lineage,
        })?;
        let mut lookup = self.lookup.write();
        (lookup.sealed, lookup.frozen) = (Arc::new(Sealed { snapshot, tombstones }), None);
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

fn tombstones_of(recent: &RecentById) -> ById {
    let deletes = recent.iter().filter_map(|(id, recent)| {
        let Change::Deleted { until_ms } = recent.change else { return None };
        Some((id[..].into(), Tombstone { versioning: recent.versioning, until_ms }))
    });
    deletes.collect()
}

impl<'a> Draft<'a> {
    pub fn new(writer: &'a Writer) -> Self {
        Self { writer, segments: Vec::new(), written: Vec::new() }
    }

    /// Lists a segment with the documents in `live`, unless there are none.
    pub fn keep(&mut self, listed: &ListedSegment, live: &LiveDocs) -> Result<()> {
        let deleted = live.deleted_count();
        if deleted == listed.max_doc {
            return Ok(());
        }
        let mut listed = listed.clone();
        if deleted != listed.deleted {
            let id = FileId::new(self.writer.term, FileKind::Deletes);
            let written = self.writer.shard.files.write_bytes(id, &deletes::encode(live)?)?;
            (listed.deletes, listed.deleted) = (Some(written.info), deleted);
            self.written.push(written);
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
        self.keep(&ListedSegment { file: file.info, deletes: None, max_doc, deleted: 0 }, &live)
    }

    /// Opens the successor of `list`, with these segments.
    pub fn open(self, list: SegmentList) -> Result<Arc<Snapshot>> {
        let id = ListId { term: self.writer.term, generation: list.id.generation + 1 };
        self.writer.shard.open_list(SegmentList { id, segments: self.segments, ..list })
    }
}
