//! Group commit: performs the replication state machine's operations on the write-ahead log in
//! order, with one fsync for all that are queued.

use std::sync::Arc;

use sakuin_cluster::Term;
use sakuin_engine::Result;
use sakuin_engine::log::{self, Log};
use sakuin_pools::spawn_blocking;
use sakuin_replication::{Entry, LogIndex, LogOp, LogSummary, Position};

use super::{Inner, LocalCopy};

/// How much of the log goes into one message to a copy that is catching up.
pub(super) const READ_BYTES: u64 = 2 << 20;

impl LocalCopy {
    pub(super) fn enqueue(self: &Arc<Self>, inner: &mut Inner, op: LogOp) {
        let queue = inner.log_queue.get_or_insert_with(|| {
            let copy = self.clone();
            spawn_blocking(&self.host.runtime, move || copy.drain_log_queue());
            Vec::new()
        });
        queue.push(op);
    }

    fn drain_log_queue(self: Arc<Self>) {
        while let Some(ops) = self.next_ops() {
            // After a failure the queue is never resumed, since that would leave a gap in the log.
            if let Err(error) = self.shard().and_then(|shard| self.perform(shard.log(), ops)) {
                return self.fail(&error);
            }
        }
    }

    fn next_ops(&self) -> Option<Vec<LogOp>> {
        let mut inner = self.inner.lock();
        let ops = inner.log_queue.take().filter(|ops| !ops.is_empty())?;
        inner.log_queue = Some(Vec::new());
        Some(ops)
    }

    fn perform(self: &Arc<Self>, log: &Log, ops: Vec<LogOp>) -> Result<()> {
        let (mut entries, mut barrier) = (Vec::new(), None);
        for op in ops {
            if !matches!(op, LogOp::Append(_) | LogOp::Sync(_)) {
                append(log, &mut entries)?;
            }
            match op {
                LogOp::Append(Entry { position, payload }) => {
                    entries.push(log::Entry { position: to_engine(position), payload });
                }
                LogOp::Sync(latest) => barrier = Some(latest),
                LogOp::TruncateAfter(index) => log.truncate_after(index.0)?,
                LogOp::TrimThrough(index) => log.trim_through(index.0)?,
                LogOp::Reset(base) => log.reset(to_engine(base))?,
                LogOp::Read(read) => {
                    let found = log.read(read.after.index.next().0, READ_BYTES)?.into_iter();
                    let found = found.map(|it| Entry {
                        position: from_engine(it.position),
                        payload: it.payload,
                    });
                    self.drive(|inner, now| {
                        inner.machine.entries_read(now, &read, found.collect())
                    });
                }
            }
        }
        append(log, &mut entries)?;
        if let Some(barrier) = barrier {
            log.sync()?;
            self.drive(|inner, now| inner.machine.synced(now, barrier));
        }
        Ok(())
    }
}

fn append(log: &Log, entries: &mut Vec<log::Entry>) -> Result<()> {
    if entries.is_empty() { Ok(()) } else { log.append(&std::mem::take(entries)) }
}

pub(super) fn to_engine(Position { index, term }: Position) -> log::Position {
    log::Position { term: term.0, index: index.0 }
}

pub(super) fn from_engine(log::Position { term, index }: log::Position) -> Position {
    Position { index: LogIndex(index), term: Term(term) }
}

pub(super) fn summary_of(log: &Log) -> LogSummary {
    let mut summary = LogSummary::after(from_engine(log.start()));
    let firsts = log.terms();
    let ends = firsts.iter().skip(1).map(|next| next.index - 1).chain([log.last().index]);
    for (first, index) in firsts.iter().zip(ends) {
        summary.extend_to(from_engine(log::Position { term: first.term, index }));
    }
    summary
}
