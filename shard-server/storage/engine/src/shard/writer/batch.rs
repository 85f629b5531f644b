//! Applies one write batch under the writer's lock: the caller first reads current versions through
//! a guard, and then applies the batch's log entry.

use std::collections::hash_map::Entry;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use parking_lot::MutexGuard;
use sakuin_plan::IndexedDoc;

use super::lookup::{BufferedWrite, Change, Document, LatestWrite};
use super::{IndexingState, Writer};
use crate::log::Position;
use crate::segment::{SegmentBuilder, StoredDoc, Versioning};
use crate::shard::idempotency::MAX_INLINE_BYTES;
use crate::shard::{CatchUpOffset, CatchUpOffsets, IdempotencyKey, SavedDefinition, StoredOutcome};
use crate::{Error, Result};

/// Exclusive access to the writer. What it reads stays true until it is dropped or applies an
/// entry.
pub struct WriterGuard<'a> {
    writer: &'a Writer,
    indexing: MutexGuard<'a, IndexingState>,
}

impl<'a> WriterGuard<'a> {
    pub(super) fn new(writer: &'a Writer) -> Result<Self> {
        let indexing = writer.indexing.lock();
        if indexing.failed {
            return Err(Error::Failed("writer"));
        }
        Ok(Self { writer, indexing })
    }

    /// The term that new entries are stamped with.
    pub fn term(&self) -> u64 {
        self.writer.term
    }

    pub fn next_seq_no(&self) -> i64 {
        self.indexing.progress.next_seq_no
    }

    /// The definition that the last batch was indexed with.
    pub fn definition(&self) -> Option<&SavedDefinition> {
        self.indexing.progress.definition.as_ref()
    }

    pub fn stored_outcome(&self, key: IdempotencyKey) -> Result<StoredOutcome> {
        Ok(match self.indexing.progress.outcome_table.get(key) {
            StoredOutcome::Applied(outcome) if outcome.is_empty() => self
                .writer
                .moved_outcome(key)?
                .map_or(StoredOutcome::Abandoned, StoredOutcome::Applied),
            stored_outcome => stored_outcome,
        })
    }

    /// `None` unless this is a reshard's target shard that is catching up with `source`.
    pub fn catch_up_offset(&self, source: u32) -> Option<CatchUpOffset> {
        self.indexing.progress.catch_up_offsets.get(source)
    }

    /// The last write to `id`, unless that is a delete which has been forgotten by `now_ms`.
    pub fn latest(&self, id: &str, now_ms: u64) -> Result<Option<LatestWrite>> {
        self.writer.lookup.read().latest(id, now_ms)
    }

    pub fn document(&self, id: &str) -> Result<Option<Document>> {
        Ok(self.writer.get(id)?.1)
    }

    /// Starts to apply the next entry of the log, which was made at `time_ms`.
    pub fn apply(mut self, position: Position, time_ms: u64, payload: &Bytes) -> Result<Batch<'a>> {
        let indexing = &mut *self.indexing;
        indexing.failed = true;
        let expected = indexing.progress.applied.index + 1;
        if position.index != expected {
            return Err(Error::OutOfOrder { expected, found: position.index });
        }
        indexing.progress.applied = position;
        indexing.progress.now_ms = indexing.progress.now_ms.max(time_ms);
        indexing.buffer.payload_bytes += payload.len();
        Ok(Batch {
            writer: self.writer,
            indexing: self.indexing,
            payload: payload.clone(),
            is_catch_up: false,
        })
    }
}

/// An entry that is being applied. Unless it is finished, the writer fails for good.
///
/// Ids, routing values and sources that lie within the entry's payload are not copied.
pub struct Batch<'a> {
    writer: &'a Writer,
    indexing: MutexGuard<'a, IndexingState>,
    payload: Bytes,
    is_catch_up: bool,
}

impl Batch<'_> {
    /// Adds a document. `replaces` says whether its id had a live one.
    pub fn index(
        &mut self,
        stored: &StoredDoc,
        versioning: Versioning,
        doc: &IndexedDoc,
        replaces: bool,
    ) -> Result<()> {
        let builder = self.indexing.buffer.builder.get_or_insert_default();
        let doc = builder.add(stored, versioning, doc)?;
        let routing = stored.routing.map(|routing| self.share(routing.as_bytes()));
        let change = Change::Indexed { doc, routing, source: self.share(stored.source) };
        self.record(stored.id, versioning, replaces, change);
        Ok(())
    }

    /// Deletes an id, and remembers its version until `until_ms`.
    pub fn delete(&mut self, id: &str, versioning: Versioning, replaces: bool, until_ms: u64) {
        self.indexing.buffer.dead_bytes += (id.len() + size_of::<BufferedWrite>()) as u64;
        self.record(id, versioning, replaces, Change::Deleted { until_ms });
    }

    /// Keeps the definition that this and later entries are indexed with, for replay.
    pub fn set_definition(&mut self, definition: SavedDefinition) {
        self.indexing.progress.definition = Some(definition);
    }

    /// Stores the batch's outcome, which must not be empty, for retries. One that is large, or that
    /// `contains_source`, is kept only for as long as its sender may retry.
    pub fn store_outcome(
        &mut self,
        key: IdempotencyKey,
        outcome: &[u8],
        contains_source: impl FnOnce() -> bool,
    ) {
        // A slice would keep the whole payload, for as long as the outcome stays in the lists.
        let is_large = outcome.len() > MAX_INLINE_BYTES;
        let outcome = if is_large { self.share(outcome) } else { Bytes::copy_from_slice(outcome) };
        let IndexingState { buffer, progress, .. } = &mut *self.indexing;
        buffer.outcomes_contain_source |= !is_large && contains_source();
        progress.outcome_table.record(key, outcome, progress.now_ms);
    }

    /// Removes exactly this version of a document, wherever it is.
    pub fn delete_version(&mut self, id: &str, versioning: Versioning) {
        self.indexing.buffer.deleted_versions.push((id.into(), versioning));
    }

    /// Records that this entry replays a source shard's entry `through`. Two source shards can each
    /// have a document with the same id, so its writes replace nothing: the caller must call
    /// [`Self::delete_version`] for what they replaced in the source shard.
    pub fn set_catch_up_offset(&mut self, source: u32, through: u64) {
        self.is_catch_up = true;
        let progress = &mut self.indexing.progress;
        let definition = progress.definition.clone();
        progress.catch_up_offsets.set(source, CatchUpOffset { through, definition });
    }

    /// Records that the shard takes writes of its own, and so has finished catching up.
    pub fn clear_catch_up_offsets(&mut self) {
        self.indexing.progress.catch_up_offsets = CatchUpOffsets::default();
    }

    pub fn finish(mut self) {
        let buffer = &self.indexing.buffer;
        let buffered =
            self.writer.lookup.read().active.capacity() * size_of::<(Bytes, BufferedWrite)>();
        let builder = buffer.builder.as_ref().map_or(0, SegmentBuilder::memory_used);
        self.writer.memory_used.store(buffer.payload_bytes + buffered + builder, Relaxed);
        self.writer.changed.store(true, Relaxed);
        self.indexing.failed = false;
    }

    fn share(&self, bytes: &[u8]) -> Bytes {
        let (whole, part) = (self.payload.as_ptr_range(), bytes.as_ptr_range());
        if whole.start <= part.start && part.end <= whole.end {
            self.payload.slice_ref(bytes)
        } else {
            Bytes::copy_from_slice(bytes)
        }
    }

    fn record(&mut self, id: &str, versioning: Versioning, replaces: bool, change: Change) {
        let id = self.share(id.as_bytes());
        let IndexingState { buffer, progress, .. } = &mut *self.indexing;
        progress.next_seq_no = progress.next_seq_no.max(versioning.seq_no + 1);
        let log_index = progress.applied.index;
        let buffered = BufferedWrite { versioning, log_index, supersedes: replaces, change };
        match self.writer.lookup.write().active.entry(id) {
            Entry::Vacant(slot) => buffer.superseded += u64::from(slot.insert(buffered).supersedes),
            Entry::Occupied(mut slot) => {
                let supersedes = slot.get().supersedes;
                if let Change::Indexed { doc, source, .. } =
                    slot.insert(BufferedWrite { supersedes, ..buffered }).change
                    && !self.is_catch_up
                {
                    buffer.dead.push(doc);
                    buffer.dead_bytes += source.len() as u64;
                }
            }
        }
    }
}
