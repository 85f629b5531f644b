//! A copy while it is primary: its writer, and what writes and reads wait for.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::join;
use sakuin_cluster::Term;
use sakuin_engine::shard::{Shard, Writer};
use sakuin_replication::{LogIndex, Position};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::log::{READ_BYTES, to_engine};
use super::refresh::Schedule;
use super::{Inner, LocalCopy, Progress};
use crate::{HostError, Propose};

/// How long a request is held for a copy that is about to take writes.
const PROMOTION_WAIT: Duration = Duration::from_secs(1);
/// Longer than it takes to drop a copy that has stopped answering.
const COMMIT_WAIT: Duration = Duration::from_secs(30);
/// A replay turns its buffer into a segment at this size.
const REPLAY_BUFFER_BYTES: usize = 32 << 20;

pub(crate) struct Primary {
    pub(super) copy: Arc<LocalCopy>,
    pub(super) term: Term,
    pub writer: Writer,
    pub(super) schedule: Schedule,
    /// Held from making a list until it is published, which keeps lists in order.
    pub(super) publishing: tokio::sync::Mutex<()>,
    pub(super) published: Notify,
    /// Something has happened that may have left space to free.
    pub(super) needs_review: Notify,
    /// How many merges are running.
    pub(super) merges: watch::Sender<usize>,
    /// Its share of the node's write buffers.
    buffered: AtomicUsize,
    pub(super) deposed: CancellationToken,
    /// The same, in the form that the engine takes.
    pub(super) cancelled: AtomicBool,
}

impl LocalCopy {
    pub fn primary(&self) -> Option<Arc<Primary>> {
        self.inner.lock().primary.clone()
    }

    pub async fn await_promotion(&self) -> Option<Arc<Primary>> {
        let mut progress = self.progress.subscribe();
        let is_expected = {
            let machine = &self.inner.lock().machine;
            machine.state().primary.as_ref() == Some(machine.copy()) && !machine.has_failed()
        };
        if is_expected {
            let _ = timeout(PROMOTION_WAIT, progress.wait_for(|it| it.takes_writes)).await;
        }
        self.primary()
    }

    pub(super) fn lead(self: &Arc<Self>, inner: &mut Inner, term: Term) {
        tracing::info!(shard = %self.key, index = %inner.index.name, %term, "now primary");
        let deposed = self.closed.child_token();
        inner.reign = Some(deposed.clone().drop_guard());
        let (copy, opening) = (self.clone(), inner.machine.log().last());
        self.spawn(async move {
            let stop = deposed.clone();
            let replayed =
                copy.on_disk(move |copy, shard| copy.replay(shard, opening, &stop)).await;
            match replayed {
                _ if deposed.is_cancelled() => {}
                Ok(writer) => copy.crown(term, writer, deposed).await,
                Err(error) => copy.fail(&error),
            }
        });
    }

    /// Rebuilds the writer's state up to the entry that opens the term.
    fn replay(
        &self,
        shard: &Arc<Shard>,
        opening: Position,
        stop: &CancellationToken,
    ) -> sakuin_engine::Result<Writer> {
        let snapshot = self.current()?;
        let writer = Writer::open(shard.clone(), &snapshot, opening.term.0)?;
        let (mut apply, mut next) =
            ((self.host.documents.new_replay)(), snapshot.list().covers.index + 1);
        while next < opening.index.0 && !stop.is_cancelled() {
            if !self.has_written(shard, opening) {
                std::thread::sleep(Duration::from_millis(1));
                continue;
            }
            for entry in shard.log().read(next, READ_BYTES)? {
                if entry.position.index < opening.index.0 {
                    apply(&writer, &entry)?;
                    self.inner.lock().tally.recovery.log_entries += 1;
                }
                next += 1;
            }
            if writer.memory_used() >= REPLAY_BUFFER_BYTES {
                writer.seal()?;
            }
        }
        writer.advance(to_engine(opening))?;
        Ok(writer)
    }

    /// Until the queued operations have reached the opening entry, the file may hold an old tail.
    fn has_written(&self, shard: &Shard, opening: Position) -> bool {
        shard.log().term_at(opening.index.0) == Some(opening.term.0)
    }

    async fn crown(self: Arc<Self>, term: Term, writer: Writer, deposed: CancellationToken) {
        let primary = Arc::new(Primary {
            schedule: Schedule::new(&self.inner.lock().index),
            copy: self.clone(),
            term,
            writer,
            publishing: tokio::sync::Mutex::new(()),
            published: Notify::new(),
            needs_review: Notify::new(),
            merges: watch::Sender::new(0),
            buffered: AtomicUsize::new(0),
            deposed,
            cancelled: AtomicBool::new(false),
        });
        self.drive(|inner, _| {
            if !primary.deposed.is_cancelled() {
                primary.reconfigure(&inner.index);
                inner.primary = Some(primary.clone());
            }
        });
        let _cancels_merges = CancelOnDrop(&primary.cancelled);
        let tasks = join(primary.refresh_on_schedule(), primary.reclaim_on_schedule());
        primary.deposed.run_until_cancelled(tasks.boxed()).await;
    }
}

struct CancelOnDrop<'a>(&'a AtomicBool);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Primary {
    /// Refuses a write that could not be acknowledged, before anything is logged.
    pub fn admit(&self) -> Result<(), HostError> {
        if self.copy.progress.borrow().is_short_of_copies {
            return Err(HostError::TooFewCopies);
        }
        self.check_not_paused()?;
        if self.copy.host.volume.room() == 0 || self.room_on_replicas() == 0 {
            return Err(HostError::DiskFull);
        }
        Ok(())
    }

    /// A new shard also waits until its disk says that it serves, or else a cluster that was rebuilt
    /// from its disks would go back to the old shards, without these writes.
    pub fn check_not_paused(&self) -> Result<(), HostError> {
        let cluster = self.copy.host.cluster();
        let epoch = cluster.index_by_uuid(&self.copy.key.index).map(|it| it.table.routing.epoch);
        let inner = self.copy.inner.lock();
        if inner.machine.paused_for().is_some() || epoch > Some(inner.recorded_epoch) {
            return Err(HostError::Paused);
        }
        Ok(())
    }

    /// The least room that the pod of any in-sync replica has reported.
    pub(super) fn room_on_replicas(&self) -> u64 {
        let inner = self.copy.inner.lock();
        let pods = inner.machine.state().in_sync.iter().map(|copy| &copy.pod);
        pods.filter_map(|pod| self.copy.host.liveness.room_on(pod)).min().unwrap_or(u64::MAX)
    }

    /// Runs a write's `work`, and says which entry it logged.
    pub fn run<T>(
        &self,
        work: impl FnOnce(&Writer, Propose) -> Result<T, HostError>,
    ) -> Result<(Option<LogIndex>, T), HostError> {
        let mut logged = None;
        let output = work(&self.writer, &mut |payload| {
            let index = *logged.insert(self.append(payload)?);
            Ok(to_engine(Position { index, term: self.term }))
        });
        match &output {
            Err(HostError::Engine(error)) => self.fail(error),
            _ if logged.is_some() => self.note_write(),
            _ => {}
        }
        match output {
            Err(error) if logged.is_some() => Err(error.after_logging()),
            output => Ok((logged, output?)),
        }
    }

    fn append(&self, payload: Bytes) -> Result<LogIndex, HostError> {
        let index = self.copy.drive(|inner, now| {
            let is_primary = !self.deposed.is_cancelled();
            is_primary.then(|| inner.machine.append(now, payload)).flatten()
        });
        index.ok_or(HostError::NotPrimary)
    }

    /// Brings the node's total up to date, and returns the size of this buffer.
    pub(super) fn account(&self) -> usize {
        let bytes = self.writer.memory_used();
        self.copy.host.buffers.account(&self.buffered, bytes);
        bytes
    }

    /// A deposed primary's writer may trip over files that have moved on, which is no failure.
    pub(super) fn fail(&self, error: &sakuin_engine::Error) {
        if !self.deposed.is_cancelled() && !self.cancelled.load(Relaxed) {
            self.copy.fail_unless_full(error);
        }
    }

    pub async fn committed(&self, index: LogIndex) -> Result<(), HostError> {
        self.wait(COMMIT_WAIT, &|progress| progress.committed >= index).await
    }

    /// Confirms something that has just been read from the writer.
    pub async fn confirm_read(&self, rests_on: LogIndex) -> Result<(), HostError> {
        let read_at = self.copy.drive(|inner, now| {
            inner.machine.renew_lease(now);
            now
        });

        self.wait(COMMIT_WAIT, &|it| it.committed >= rests_on && read_at < it.lease_until).await
    }

    pub(super) async fn wait(
        &self,
        limit: Duration,
        is_met: &(dyn Fn(&Progress) -> bool + Sync),
    ) -> Result<(), HostError> {
        let verdict = |progress: &Progress| match progress {
            _ if progress.leading != Some(self.term) => Some(Err(HostError::NotPrimary)),
            _ if is_met(progress) => Some(Ok(())),
            _ => progress.is_short_of_copies.then_some(Err(HostError::TooFewCopies)),
        };
        if let Some(verdict) = verdict(&self.copy.progress.borrow()) {
            return verdict;
        }
        let mut progress = self.copy.progress.subscribe();
        let seen = timeout(limit, progress.wait_for(|it| verdict(it).is_some())).await;
        seen.ok().and_then(|seen| verdict(&*seen.ok()?)).unwrap_or(Err(HostError::TimedOut))
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        self.copy.host.buffers.account(&self.buffered, 0);
    }
}
