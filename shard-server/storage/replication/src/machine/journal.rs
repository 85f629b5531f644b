//! The machine's picture of its own log: what is in it, what is durable and what is committed.

use std::time::Duration;

use crate::{Barrier, Effect, Entry, LogIndex, LogOp, LogShape, Position, Time};

#[derive(Debug)]
pub(super) struct Journal {
    shape: LogShape,
    durable: LogIndex,
    committed: LogIndex,
    epoch: u64,
    /// When the disk last showed a sign of life, while an fsync is outstanding.
    waiting_since: Option<Time>,
}

impl Journal {
    pub fn new(shape: LogShape, committed: LogIndex) -> Self {
        Self { durable: shape.last().index, shape, committed, epoch: 0, waiting_since: None }
    }

    pub fn shape(&self) -> &LogShape {
        &self.shape
    }

    pub fn last(&self) -> Position {
        self.shape.last()
    }

    pub fn durable(&self) -> LogIndex {
        self.durable
    }

    pub fn committed(&self) -> LogIndex {
        self.committed
    }

    pub fn is_synced(&self) -> bool {
        self.waiting_since.is_none()
    }

    pub fn has_waited(&self, now: Time, limit: Duration) -> bool {
        self.waiting_since.is_some_and(|since| now >= since + limit)
    }

    pub fn commit(&mut self, through: LogIndex) {
        self.committed = self.committed.max(through);
    }

    pub fn append(&mut self, entry: Entry, effects: &mut Vec<Effect>) {
        self.shape.extend_to(entry.position);
        effects.push(Effect::Log(LogOp::Append(entry)));
    }

    pub fn sync(&mut self, now: Time, effects: &mut Vec<Effect>) {
        self.waiting_since.get_or_insert(now);
        let barrier = Barrier { epoch: self.epoch, through: self.last().index };
        effects.push(Effect::Log(LogOp::Sync(barrier)));
    }

    pub fn synced(&mut self, now: Time, barrier: Barrier) {
        if barrier.epoch == self.epoch {
            self.durable = self.durable.max(barrier.through);
        }
        self.waiting_since = (self.durable < self.last().index).then_some(now);
    }

    pub fn truncate_after(&mut self, index: LogIndex, effects: &mut Vec<Effect>) {
        self.shape.truncate_after(index);
        self.durable = self.durable.min(index);
        self.epoch += 1;
        effects.push(Effect::Log(LogOp::TruncateAfter(index)));
    }

    pub fn trim_through(&mut self, index: LogIndex, effects: &mut Vec<Effect>) {
        if index > self.shape.base().index && index <= self.last().index {
            self.shape.trim_through(index);
            effects.push(Effect::Log(LogOp::TrimThrough(index)));
        }
    }

    /// Starts again after `base`, which a list on disk covers.
    pub fn reset(&mut self, base: Position, effects: &mut Vec<Effect>) {
        *self = Self { epoch: self.epoch + 1, ..Self::new(LogShape::after(base), base.index) };
        effects.push(Effect::Log(LogOp::Reset(base)));
    }
}
