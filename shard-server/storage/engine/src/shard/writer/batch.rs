//! One batch's turn at the writer: first reading what is there, then applying its log entry.

use std::collections::hash_map::Entry;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use parking_lot::MutexGuard;
use sakuin_plan::IndexedDoc;

use super::lookup::{Change, Document, Latest, Recent};
use super::{Building, Writer};
use crate::log::Position;
use crate::segment::{SegmentBuilder, StoredDoc, Versioning};
use crate::shard::receipts::MAX_INLINE_BYTES;
use crate::shard::{Inherited, Lineage, Receipt, SavedDefinition, Ticket};
use crate::{Error, Result};

/// Sole use of the writer. What it reads stays true until it is dropped or applies an entry.
pub struct Turn<'a> {
    writer: &'a Writer,
    building: MutexGuard<'a, Building>,
}

impl<'a> Turn<'a> {
    pub(super) fn new(writer: &'a Writer) -> Result<Self> {
        let building = writer.building.lock();
        if building.failed {
            return Err(Error::Failed("writer"));
        }
        Ok(Self { writer, building })
    }

    /// The term that new entries are stamped with.
    pub fn term(&self) -> u64 {
        self.writer.term
    }

    pub fn next_seq_no(&self) -> i64 {
        self.building.progress.next_seq_no
    }

    /// The definition that the last batch was indexed with.
    pub fn definition(&self) -> Option<&SavedDefinition> {
        self.building.progress.definition.as_ref()
    }

    pub fn receipt(&self, ticket: Ticket) -> Result<Receipt> {
        Ok(match self.building.progress.receipts.get(ticket) {
            Receipt::Applied(outcome) if outcome.is_empty() => {
                self.writer.moved_outcome(ticket)?.map_or(Receipt::Abandoned, Receipt::Applied)
            }
            receipt => receipt,
        })
    }

    /// `None` unless the shard is being built, and from this source.
    pub fn inherited(&self, source: u32) -> Option<Inherited> {
        self.building.progress.lineage.get(source)
    }

    /// The last write to `id`, unless that is a delete which has been forgotten by `now_ms`.
    pub fn latest(&self, id: &str, now_ms: u64) -> Result<Option<Latest>> {
        self.writer.lookup.read().latest(id, now_ms)
    }

    pub fn document(&self, id: &str) -> Result<Option<Document>> {
        Ok(self.writer.get(id)?.1)
    }

    /// Starts to apply the next entry of the log, which was made at `time_ms`.
    pub fn apply(mut self, position: Position, time_ms: u64, payload: &Bytes) -> Result<Batch<'a>> {
        let building = &mut *self.building;
        building.failed = true;
        let expected = building.progress.applied.index + 1;
        if position.index != expected {
            return Err(Error::OutOfOrder { expected, found: position.index });
        }
        building.progress.applied = position;
        building.progress.now_ms = building.progress.now_ms.max(time_ms);
        building.buffer.payload_bytes += payload.len();
        Ok(Batch {
            writer: self.writer,
            building: self.building,
            payload: payload.clone(),
            is_inherited: false,
        })
    }
}

/// An entry that is being applied. Unless it is finished, the writer fails for good.
///
/// Ids, routing values and sources that lie within the entry's payload are not copied.
pub struct Batch<'a> {
    writer: &'a Writer,
    building: MutexGuard<'a, Building>,
    payload: Bytes,
    is_inherited: bool,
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
        let builder = self.building.buffer.builder.get_or_insert_default();
        let doc = builder.add(stored, versioning, doc)?;
        let routing = stored.routing.map(|routing| self.share(routing.as_bytes()));
        let change = Change::Indexed { doc, routing, source: self.share(stored.source) };
        self.record(stored.id, versioning, replaces, change);
        Ok(())
    }

    /// Deletes an id, and remembers its version until `until_ms`.
    pub fn delete(&mut self, id: &str, versioning: Versioning, replaces: bool, until_ms: u64) {
        self.building.buffer.dead_bytes += (id.len() + size_of::<Recent>()) as u64;
        self.record(id, versioning, replaces, Change::Deleted { until_ms });
    }

    /// Keeps the definition that this and later entries are indexed with, for replay.
    pub fn define(&mut self, definition: SavedDefinition) {
        self.building.progress.definition = Some(definition);
    }

    /// Keeps the batch's outcome, which is not empty, for when it is sent again. One that is large,
    /// or that `quotes` a document, is kept only for as long as its sender may ask.
    pub fn remember(&mut self, ticket: Ticket, outcome: &[u8], quotes: impl FnOnce() -> bool) {
        // A slice would keep the whole payload, for as long as the outcome stays in the lists.
        let is_large = outcome.len() > MAX_INLINE_BYTES;
        let outcome = if is_large { self.share(outcome) } else { Bytes::copy_from_slice(outcome) };
        let Building { buffer, progress, .. } = &mut *self.building;
        buffer.quotes_documents |= !is_large && quotes();
        progress.receipts.record(ticket, outcome, progress.now_ms);
    }

    /// Removes exactly this version of a document, wherever it is.
    pub fn evict(&mut self, id: &str, versioning: Versioning) {
        self.building.buffer.evicted.push((id.into(), versioning));
    }

    /// Notes that this entry stands for one of a source's. Two sources can each have a document
    /// with the same id, so its writes replace nothing: it must [`Self::evict`] what they did.
    pub fn inherit(&mut self, source: u32, through: u64) {
        self.is_inherited = true;
        let progress = &mut self.building.progress;
        let definition = progress.definition.clone();
        progress.lineage.set(source, Inherited { through, definition });
    }

    /// Notes that the shard takes writes of its own, and so has no more to inherit.
    pub fn forget_sources(&mut self) {
        self.building.progress.lineage = Lineage::default();
    }

    pub fn finish(mut self) {
        let buffer = &self.building.buffer;
        let recent = self.writer.lookup.read().active.capacity() * size_of::<(Bytes, Recent)>();
        let builder = buffer.builder.as_ref().map_or(0, SegmentBuilder::memory_used);
        self.writer.memory_used.store(buffer.payload_bytes + recent + builder, Relaxed);
        self.writer.changed.store(true, Relaxed);
        self.building.failed = false;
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
        let Building { buffer, progress, .. } = &mut *self.building;
        progress.next_seq_no = progress.next_seq_no.max(versioning.seq_no + 1);
        let log_index = progress.applied.index;
        let recent = Recent { versioning, log_index, shadows: replaces, change };
        match self.writer.lookup.write().active.entry(id) {
            Entry::Vacant(slot) => buffer.shadowed += u64::from(slot.insert(recent).shadows),
            Entry::Occupied(mut slot) => {
                let shadows = slot.get().shadows;
                if let Change::Indexed { doc, source, .. } =
                    slot.insert(Recent { shadows, ..recent }).change
                    && !self.is_inherited
                {
                    buffer.dead.push(doc);
                    buffer.dead_bytes += source.len() as u64;
                }
            }
        }
    }
}
