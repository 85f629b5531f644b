//! One open shard copy: holds its replication state machine under a lock, feeds it inputs, and
//! performs its effects.
//!
//! No effect blocks. Each starts or feeds a task that ends when it has nothing left to do, so an
//! idle copy has no thread and no timer.

mod backup;
mod fetch;
mod housekeeping;
mod lists;
mod log;
mod merges;
mod open;
mod primary;
mod reclaim;
mod refresh;
mod report;
mod reshard_source;
mod scrub;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::{Mutex, RwLock};
use sakuin_cluster::{CopyRecord, IndexMeta, ShardKey, ShardLayout, Term};
use sakuin_engine::disk::Dir;
use sakuin_engine::shard::{Shard, write_meta};
use sakuin_replication::{
    Effect, Failure, ListVersion, LogIndex, LogOp, StateMachine, StateVersion, Time,
};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::backup::PinnedList;
use self::lists::OpenLists;
pub(crate) use self::primary::Primary;
use self::report::CopyCounters;
pub use self::report::{CopyStatus, Recovery, SegmentReport, StorageStats};
use self::reshard_source::SourcePins;
use crate::{Host, blocking};

const TICK: Duration = Duration::from_millis(20);
/// How long a failed copy waits to be allowed to rebuild before it reopens its own files.
const REOPEN_AFTER: Duration = Duration::from_secs(5);
/// The same wait for a copy with corrupt files. It is longer, since reopening reads every file,
/// most likely to find the same damage.
const REOPEN_DAMAGED_AFTER: Duration = Duration::from_secs(60);
const SAVE_DEADLINE: Duration = Duration::from_secs(15);

/// What to do with a copy's files once it has closed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum CloseAction {
    /// Keep them, and open them again if the shard still exists.
    Keep,
    Rebuild,
    Delete,
}

pub(crate) struct LocalCopy {
    pub key: ShardKey,
    host: Arc<Host>,
    dir: Arc<dyn Dir>,
    /// `None` if it could not be opened, in which case the machine has failed from the start.
    shard: Option<Arc<Shard>>,
    inner: Mutex<Inner>,
    /// Separate from `inner`, so that searches never wait for replication.
    lists: RwLock<OpenLists>,
    progress: watch::Sender<Progress>,
    /// Keeps flushes in the order of their lists.
    flushing: Mutex<()>,
    closed: CancellationToken,
    /// Dropped with the last reference, when nothing can touch the files any more.
    _in_use: oneshot::Sender<()>,
}

pub(crate) struct Inner {
    pub machine: StateMachine,
    index: Arc<IndexMeta>,
    /// The newest layout that has been seen, since the watch may go backwards.
    layout: ShardLayout,
    /// The routing epoch of the layout that is on the disk.
    recorded_epoch: u64,
    source_pins: SourcePins,
    /// Set once a promoted copy has replayed its log.
    primary: Option<Arc<Primary>>,
    /// Cancels the primary's tasks when it is dropped, at the end of the term.
    term_guard: Option<DropGuard>,
    /// Each is `Some` or `true` while its task runs.
    log_queue: Option<Vec<LogOp>>,
    record_is_stale: Option<bool>,
    is_ticking: bool,
    is_housekeeping: bool,
    failure: Option<String>,
    counters: CopyCounters,
    on_close: Option<oneshot::Sender<CloseAction>>,
}

/// The part of the state machine's state that requests wait on.
#[derive(Clone, Copy, Default, PartialEq)]
struct Progress {
    primary_term: Option<Term>,
    takes_writes: bool,
    can_hand_off: bool,
    is_below_min_in_sync: bool,
    committed: LogIndex,
    visible_list: Option<ListVersion>,
    lease_until: Time,
}

impl LocalCopy {
    /// Gives the state machine an input, and performs the resulting effects.
    pub fn drive<T>(self: &Arc<Self>, input: impl FnOnce(&mut Inner, Time) -> T) -> T {
        let mut guard = self.inner.lock();
        let inner = &mut *guard;
        let output = input(inner, self.host.now());
        for effect in inner.machine.take_effects() {
            self.perform_effect(inner, effect);
        }
        if inner.on_close.is_some() {
            self.publish_progress(inner);
        }
        output
    }

    fn perform_effect(self: &Arc<Self>, inner: &mut Inner, effect: Effect) {
        if inner.on_close.is_none() {
            return;
        }
        match effect {
            Effect::Send(pod, message) => self.host.send(pod, &self.key, message),
            Effect::Log(op) => self.enqueue(inner, op),
            Effect::PersistState(_) => self.save_record(inner),
            Effect::Propose(proposal) => self.host.propose(self, proposal),
            Effect::FetchSegments { list, from, durably } => {
                self.spawn(self.clone().fetch(list, from, durably))
            }
            Effect::BecomePrimary(term) => self.start_promotion(inner, term),
            Effect::StepDown => {
                tracing::info!(shard = %self.key, "no longer primary");
                (inner.primary, inner.term_guard) = (None, None);
            }
            Effect::Failed(Failure::DiskStalled) => {
                self.record_failure(
                    inner,
                    "an fsync passed its deadline".into(),
                    Some(REOPEN_AFTER),
                );
            }
            Effect::Failed(Failure::Diverged) => {
                let reason = "the primary lacks writes that are committed on this copy, which is \
                    left untouched; was the ShardMap restored from a backup?";
                self.record_failure(inner, reason.into(), None);
            }
            Effect::Rebuild => self.close_locked(inner, CloseAction::Rebuild),
            Effect::Delete => self.close_locked(inner, CloseAction::Delete),
        }
    }

    /// Lets waiting requests and searches see the machine's new state.
    fn publish_progress(self: &Arc<Self>, inner: &mut Inner) {
        let machine = &inner.machine;
        let progress = Progress {
            primary_term: machine.primary_term(),
            takes_writes: inner.primary.is_some(),
            can_hand_off: machine.can_hand_off(),
            is_below_min_in_sync: machine.is_below_min_in_sync(),
            committed: machine.committed(),
            visible_list: machine.visible_list(),
            lease_until: machine.lease_until(),
        };
        if machine.is_serving() != self.lists.read().is_serving {
            self.change_lists().is_serving = machine.is_serving();
            inner.counters.serving_changed(machine.is_serving());
            // Files that no list holds are kept for as long as a recovery might want them.
            self.start_housekeeping(inner);
        }
        self.progress.send_if_modified(|known| std::mem::replace(known, progress) != progress);
        if !inner.is_ticking && !inner.machine.is_quiescent() {
            inner.is_ticking = true;
            self.spawn(self.clone().tick());
        }
    }

    async fn tick(self: Arc<Self>) {
        loop {
            sleep(TICK).await;
            let keeps_ticking = self.drive(|inner, now| {
                inner.machine.tick(now);
                inner.is_ticking = !inner.machine.is_quiescent();
                inner.is_ticking
            });
            if !keeps_ticking {
                return;
            }
        }
    }

    /// Reads the watch under the copy's lock, so that states cannot overtake each other.
    pub fn observe_cluster(self: &Arc<Self>) {
        self.drive(|inner, now| {
            let cluster = self.host.cluster();
            let index = cluster.hosted_by_uuid(&self.key.index);
            let found = index.and_then(|index| Some((index, index.table.get(self.key.shard)?)));
            let Some((index, state)) = found else {
                return self.close_locked(inner, CloseAction::Keep);
            };
            let before = std::mem::replace(&mut inner.index, index.clone());
            if before.definition.version != index.definition.version {
                self.save_record(inner);
                inner.primary.iter().for_each(|primary| primary.reconfigure(index));
            }
            if inner.layout.routing.epoch < index.table.routing.epoch {
                inner.layout = index.table.layout();
                self.save_record(inner);
            }
            self.drop_unused_source_pins(inner);
            inner.machine.observe_state(now, state, index.min_in_sync());
            inner.machine.observe_switch_attempt(now, index.table.switch_attempt);
        });
    }

    pub fn observe_liveness(self: &Arc<Self>) {
        self.drive(|inner, now| {
            inner.machine.set_liveness(now, self.host.failure_detector.liveness())
        });
    }

    /// Starts a handoff, and returns once this copy is not primary or has no replica to hand off
    /// to.
    pub async fn hand_off(self: &Arc<Self>) {
        self.drive(|inner, now| inner.machine.begin_shutdown(now));
        let _ = self.progress.subscribe().wait_for(|progress| !progress.can_hand_off).await;
    }

    fn save_record(self: &Arc<Self>, inner: &mut Inner) {
        // A copy that could not be read may have an identity that is not to be overwritten.
        if self.shard.is_some() && inner.record_is_stale.replace(true).is_none() {
            self.spawn(self.clone().write_records());
        }
    }

    async fn write_records(self: Arc<Self>) {
        while let Some(record) = self.next_record() {
            let (copy, version) = (self.clone(), StateVersion::of(&record.shard));
            let epoch = record.layout.routing.epoch;
            let written = timeout(SAVE_DEADLINE, blocking(move || write_meta(&*copy.dir, &record)));
            match written.await.unwrap_or_else(|late| Err(std::io::Error::from(late).into())) {
                Ok(()) => self.drive(|inner, now| {
                    inner.recorded_epoch = epoch;
                    inner.machine.state_persisted(now, version);
                }),
                Err(error) => return self.fail(&error),
            }
        }
    }

    fn next_record(&self) -> Option<CopyRecord> {
        let mut inner = self.inner.lock();
        inner.record_is_stale = (inner.record_is_stale == Some(true)).then_some(false);
        let record = |_| {
            let (copy, state) = (inner.machine.copy().id.clone(), inner.machine.state());
            CopyRecord { layout: inner.layout, ..CopyRecord::new(copy, &inner.index, state) }
        };
        inner.record_is_stale.map(record)
    }

    /// Takes the copy out of service after an I/O error, corruption or an unreadable format.
    fn fail(self: &Arc<Self>, error: &sakuin_engine::Error) {
        if let Some(shard) = self.shard.as_ref().filter(|_| !self.has_failed())
            && (error.is_corruption() || shard.damage().is_some())
            && let Err(error) = shard.mark_damaged()
        {
            tracing::warn!(shard = %self.key, %error, "cannot mark the copy as damaged");
        }
        self.drive(|inner, now| {
            if !inner.machine.has_failed() && error.is_newer_format() {
                inner.machine.fail_without_rebuild(now);
                self.record_failure(inner, error.to_string(), Some(REOPEN_DAMAGED_AFTER));
            } else if !inner.machine.has_failed() {
                inner.machine.fail(now);
                let delay = if error.is_corruption() { REOPEN_DAMAGED_AFTER } else { REOPEN_AFTER };
                self.record_failure(inner, error.to_string(), Some(delay));
            }
        });
    }

    fn record_failure(
        self: &Arc<Self>,
        inner: &mut Inner,
        reason: String,
        reopen: Option<Duration>,
    ) {
        tracing::error!(shard = %self.key, index = %inner.index.name, reason, "the copy has failed");
        inner.failure = Some(reason);
        self.lists.write().has_failed = true;
        if let Some(delay) = reopen {
            let copy = self.clone();
            // A pool's thread may call this, and cannot make a timer itself.
            self.spawn(async move {
                sleep(delay).await;
                copy.close(CloseAction::Keep);
            });
        }
    }

    pub fn close(&self, action: CloseAction) {
        self.close_locked(&mut self.inner.lock(), action);
    }

    fn close_locked(&self, inner: &mut Inner, action: CloseAction) {
        if let Some(sender) = inner.on_close.take() {
            (inner.primary, inner.term_guard) = (None, None);
            self.change_lists().is_serving = false;
            self.progress.send_replace(Progress::default());
            self.closed.cancel();
            let _ = sender.send(action);
        }
    }

    /// Runs a task until the copy closes.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.host.runtime.spawn(self.closed.clone().run_until_cancelled_owned(task.boxed()));
    }

    pub fn has_failed(&self) -> bool {
        self.lists.read().has_failed
    }

    fn shard(&self) -> sakuin_engine::Result<&Arc<Shard>> {
        self.shard.as_ref().ok_or(sakuin_engine::Error::Failed("copy"))
    }

    /// Works on the copy's files, off the tokio workers. It stays open until the work is done.
    async fn on_disk<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>, &Arc<Shard>) -> sakuin_engine::Result<T> + Send + 'static,
    ) -> sakuin_engine::Result<T> {
        let copy = self.clone();
        blocking(move || work(&copy, copy.shard()?)).await
    }
}
