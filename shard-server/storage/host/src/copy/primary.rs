//! A shard copy while it is primary: replays the log on promotion, owns the index writer, and makes
//! writes wait for their commit and reads for the lease.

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
use super::refresh::RefreshSchedule;
use super::{Inner, LocalCopy, Progress};
use crate::{AppendToLog, HostError};

/// How long a request is held for a copy that is about to take writes.
const PROMOTION_WAIT: Duration = Duration::from_secs(1);
/// How long a request waits for a commit. It is longer than it takes to remove an unresponsive
/// replica from the in-sync set.
const COMMIT_WAIT: Duration = Duration::from_secs(30);
/// A replay turns its buffer into a segment at this size.
const REPLAY_BUFFER_BYTES: usize = 32 << 20;

pub(crate) struct Primary {
    pub(super) copy: Arc<LocalCopy>,
    pub(super) term: Term,
    pub writer: Writer,
    pub(super) schedule: RefreshSchedule,
    /// Held from making a list until it is published, which keeps lists in order.
    pub(super) publishing: tokio::sync::Mutex<()>,
    pub(super) published: Notify,
    /// Signalled when there may be disk space to reclaim.
    pub(super) needs_reclaim: Notify,
    /// How many merges are running.
    pub(super) merges: watch::Sender<usize>,
    /// Its share of the node's indexing buffers.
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

    pub(super) fn start_promotion(self: &Arc<Self>, inner: &mut Inner, term: Term) {
        tracing::info!(shard = %self.key, index = %inner.index.name, %term, "now primary");
        let deposed = self.closed.child_token();
        inner.term_guard = Some(deposed.clone().drop_guard());
        let (copy, term_start) = (self.clone(), inner.machine.log().last());
        self.spawn(async move {
            let stop = deposed.clone();
            let replayed =
                copy.on_disk(move |copy, shard| copy.replay(shard, term_start, &stop)).await;
            match replayed {
                _ if deposed.is_cancelled() => {}
                Ok(writer) => copy.become_primary(term, writer, deposed).await,
                Err(error) => copy.fail(&error),
            }
        });
    }

    /// Rebuilds the writer's state up to the entry that opens the term.
    fn replay(
        &self,
        shard: &Arc<Shard>,
        term_start: Position,
        stop: &CancellationToken,
    ) -> sakuin_engine::Result<Writer> {
        let reader = self.current()?;
        let writer = Writer::open(shard.clone(), &reader, term_start.term.0)?;
        let index = self.inner.lock().index.clone();
        writer.configure((self.host.documents.segment_settings)(&index.definition));
        let (mut apply, mut next) =
            ((self.host.documents.new_replay)(), reader.list().covers.index + 1);
        while next < term_start.index.0 && !stop.is_cancelled() {
            if !self.has_written(shard, term_start) {
                std::thread::sleep(Duration::from_millis(1));
                continue;
            }
            for entry in shard.log().read(next, READ_BYTES)? {
                if entry.position.index < term_start.index.0 {
                    apply(&writer, &entry)?;
                    self.inner.lock().counters.recovery.log_entries += 1;
                }
                next += 1;
            }
            if writer.memory_used() >= REPLAY_BUFFER_BYTES {
                writer.seal()?;
            }
        }
        writer.advance(to_engine(term_start))?;
        Ok(writer)
    }

    /// Until the queued operations have reached the opening entry, the file may hold an old tail.
    fn has_written(&self, shard: &Shard, term_start: Position) -> bool {
        shard.log().term_at(term_start.index.0) == Some(term_start.term.0)
    }

    async fn become_primary(
        self: Arc<Self>,
        term: Term,
        writer: Writer,
        deposed: CancellationToken,
    ) {
        let primary = Arc::new(Primary {
            schedule: RefreshSchedule::new(&self.inner.lock().index),
            copy: self.clone(),
            term,
            writer,
            publishing: tokio::sync::Mutex::new(()),
            published: Notify::new(),
            needs_reclaim: Notify::new(),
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
        if self.copy.progress.borrow().is_below_min_in_sync {
            return Err(HostError::TooFewCopies);
        }
        self.check_not_paused()?;
        if self.copy.host.volume.free_bytes() == 0 || self.free_bytes_on_replicas() == 0 {
            return Err(HostError::DiskFull);
        }
        Ok(())
    }

    /// A reshard's target shard also counts as paused until it has persisted the switch. Otherwise
    /// a cluster that was rebuilt from its disks would go back to the source shards, without these
    /// writes.
    pub fn check_not_paused(&self) -> Result<(), HostError> {
        let cluster = self.copy.host.cluster();
        let epoch = cluster.index_by_uuid(&self.copy.key.index).map(|it| it.table.routing.epoch);
        let inner = self.copy.inner.lock();
        if inner.machine.paused_for().is_some() || epoch > Some(inner.recorded_epoch) {
            return Err(HostError::Paused);
        }
        Ok(())
    }

    /// The least free space that the pod of any in-sync replica has reported.
    pub(super) fn free_bytes_on_replicas(&self) -> u64 {
        let inner = self.copy.inner.lock();
        let pods = inner.machine.state().in_sync.iter().map(|copy| &copy.pod);
        pods.filter_map(|pod| self.copy.host.failure_detector.free_bytes_on(pod))
            .min()
            .unwrap_or(u64::MAX)
    }

    /// Runs a write's `work`, and says which entry it logged.
    pub fn run<T>(
        &self,
        work: impl FnOnce(&Writer, AppendToLog) -> Result<T, HostError>,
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

    /// A deposed primary's writer may fail on files that have since been replaced, which does not
    /// fail the copy.
    pub(super) fn fail(&self, error: &sakuin_engine::Error) {
        if !self.deposed.is_cancelled() && !self.cancelled.load(Relaxed) {
            self.copy.fail_unless_full(error);
        }
    }

    pub async fn committed(&self, index: LogIndex) -> Result<(), HostError> {
        self.wait(COMMIT_WAIT, &|progress| progress.committed >= index).await
    }

    /// Waits until a read from the writer is safe to return: `depends_on` is committed, and the
    /// lease covers the time of the read.
    pub async fn confirm_read(&self, depends_on: LogIndex) -> Result<(), HostError> {
        let read_at = self.copy.drive(|inner, now| {
            inner.machine.renew_lease(now);
            now
        });

        self.wait(COMMIT_WAIT, &|it| it.committed >= depends_on && read_at < it.lease_until).await
    }

    pub(super) async fn wait(
        &self,
        limit: Duration,
        is_met: &(dyn Fn(&Progress) -> bool + Sync),
    ) -> Result<(), HostError> {
        let outcome = |progress: &Progress| match progress {
            _ if progress.primary_term != Some(self.term) => Some(Err(HostError::NotPrimary)),
            _ if is_met(progress) => Some(Ok(())),
            _ => progress.is_below_min_in_sync.then_some(Err(HostError::TooFewCopies)),
        };
        if let Some(outcome) = outcome(&self.copy.progress.borrow()) {
            return outcome;
        }
        let mut progress = self.copy.progress.subscribe();
        let seen = timeout(limit, progress.wait_for(|it| outcome(it).is_some())).await;
        seen.ok().and_then(|seen| outcome(&*seen.ok()?)).unwrap_or(Err(HostError::TimedOut))
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        self.copy.host.buffers.account(&self.buffered, 0);
    }
}
