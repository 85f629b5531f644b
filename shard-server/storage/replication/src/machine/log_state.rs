//! The state machine's in-memory view of its write-ahead log: the entries' terms, the durable index
//! and the commit index.

use std::time::Duration;

use crate::{Effect, Entry, LogIndex, LogOp, LogSummary, Position, SyncBarrier, Time};

#[derive(Debug)]
pub(super) struct LogState {
    summary: LogSummary,
    durable: LogIndex,
    committed: LogIndex,
    epoch: u64,
    /// While an fsync is outstanding: when it was requested, or when the previous one completed.
    sync_pending_since: Option<Time>,
}

impl LogState {
    pub fn new(summary: LogSummary, committed: LogIndex) -> Self {
        Self {
            durable: summary.last().index,
            summary,
            committed,
            epoch: 0,
            sync_pending_since: None,
        }
    }

    pub fn summary(&self) -> &LogSummary {
        &self.summary
    }

    pub fn last(&self) -> Position {
        self.summary.last()
    }

    pub fn durable(&self) -> LogIndex {
        self.durable
    }

    pub fn committed(&self) -> LogIndex {
        self.committed
    }

    pub fn is_synced(&self) -> bool {
        self.sync_pending_since.is_none()
    }

    pub fn is_sync_overdue(&self, now: Time, limit: Duration) -> bool {
        self.sync_pending_since.is_some_and(|since| now >= since + limit)
    }

    pub fn commit(&mut self, through: LogIndex) {
        self.committed = self.committed.max(through);
    }

    pub fn append(&mut self, entry: Entry, effects: &mut Vec<Effect>) {
        self.summary.extend_to(entry.position);
        effects.push(Effect::Log(LogOp::Append(entry)));
    }

    pub fn sync(&mut self, now: Time, effects: &mut Vec<Effect>) {
        self.sync_pending_since.get_or_insert(now);
        let barrier = SyncBarrier { epoch: self.epoch, through: self.last().index };
        effects.push(Effect::Log(LogOp::Sync(barrier)));
    }

    pub fn synced(&mut self, now: Time, barrier: SyncBarrier) {
        if barrier.epoch == self.epoch {
            self.durable = self.durable.max(barrier.through);
        }
        self.sync_pending_since = (self.durable < self.last().index).then_some(now);
    }

    pub fn truncate_after(&mut self, index: LogIndex, effects: &mut Vec<Effect>) {
        self.summary.truncate_after(index);
        self.durable = self.durable.min(index);
        self.epoch += 1;
        effects.push(Effect::Log(LogOp::TruncateAfter(index)));
    }

    pub fn trim_through(&mut self, index: LogIndex, effects: &mut Vec<Effect>) {
        if index > self.summary.base().index && index <= self.last().index {
            self.summary.trim_through(index);
            effects.push(Effect::Log(LogOp::TrimThrough(index)));
        }
    }

    /// Empties the log, to continue after `base`, which a flushed list covers.
    pub fn reset(&mut self, base: Position, effects: &mut Vec<Effect>) {
        *self = Self { epoch: self.epoch + 1, ..Self::new(LogSummary::after(base), base.index) };
        effects.push(Effect::Log(LogOp::Reset(base)));
    }
}
