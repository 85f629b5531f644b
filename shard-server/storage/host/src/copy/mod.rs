//! One open copy: its machine under a lock, and the carrying out of that machine's effects.
//!
//! No effect blocks. Each starts or feeds a task that ends when it has nothing left to do, so an
//! idle copy has no thread and no timer.

mod backup;
mod bequest;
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
mod scrub;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::{Mutex, RwLock};
use sakuin_cluster::{CopyRecord, IndexMeta, ShardKey, ShardLayout, Term};
use sakuin_engine::disk::Dir;
use sakuin_engine::shard::{Shard, write_meta};
use sakuin_replication::{Effect, Failure, ListMark, LogIndex, LogOp, Machine, Time, Version};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::backup::HeldList;
use self::bequest::Bequests;
use self::lists::Lists;
pub(crate) use self::primary::Primary;
use self::report::Tally;
pub use self::report::{CopyStatus, Recovery, SegmentReport, StorageStats};
use crate::{Host, blocking};

const TICK: Duration = Duration::from_millis(20);
/// How long a failed copy waits to be dismissed before it tries its own disk again.
const REOPEN_AFTER: Duration = Duration::from_secs(5);
/// The same for a damaged one, which has to read all its files to find that nothing has changed.
const REOPEN_DAMAGED_AFTER: Duration = Duration::from_secs(60);
const SAVE_DEADLINE: Duration = Duration::from_secs(15);

/// What is to become of a copy's files once it has closed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ending {
    /// They stay, and are opened again if the shard is still there.
    Close,
    Rebuild,
    Retire,
}

pub(crate) struct LocalCopy {
    pub key: ShardKey,
    host: Arc<Host>,
    dir: Arc<dyn Dir>,
    /// `None` if it could not be opened, in which case the machine has failed from the start.
    shard: Option<Arc<Shard>>,
    inner: Mutex<Inner>,
    /// Apart from `inner`, so that searches never wait for replication.
    lists: RwLock<Lists>,
    progress: watch::Sender<Progress>,
    /// Keeps flushes in the order of their lists.
    flushing: Mutex<()>,
    closed: CancellationToken,
    /// Dropped with the last reference, when nothing can touch the files any more.
    _in_use: oneshot::Sender<()>,
}

pub(crate) struct Inner {
    pub machine: Machine,
    index: Arc<IndexMeta>,
    /// The newest that has been seen, though the watch may go backwards.
    layout: ShardLayout,
    /// The routing epoch of the layout that is on the disk.
    recorded_epoch: u64,
    bequests: Bequests,
    /// Set once a promoted copy has replayed its log.
    primary: Option<Arc<Primary>>,
    /// Ends the tasks of a primary.
    reign: Option<DropGuard>,
    /// Each is `Some` or `true` while its task runs.
    log_queue: Option<Vec<LogOp>>,
    record_is_stale: Option<bool>,
    is_ticking: bool,
    is_housekeeping: bool,
    failure: Option<String>,
    tally: Tally,
    ending: Option<oneshot::Sender<Ending>>,
}

/// What requests wait for.
#[derive(Clone, Copy, Default, PartialEq)]
struct Progress {
    leading: Option<Term>,
    takes_writes: bool,
    has_successor: bool,
    is_short_of_copies: bool,
    committed: LogIndex,
    visible: Option<ListMark>,
    lease_until: Time,
}

impl LocalCopy {
    /// Gives the machine an input, and carries out what it then asks for.
    pub fn drive<T>(self: &Arc<Self>, input: impl FnOnce(&mut Inner, Time) -> T) -> T {
        let mut guard = self.inner.lock();
        let inner = &mut *guard;
        let output = input(inner, self.host.now());
        for effect in inner.machine.take_effects() {
            self.carry_out(inner, effect);
        }
        if inner.ending.is_some() {
            self.announce(inner);
        }
        output
    }

    fn carry_out(self: &Arc<Self>, inner: &mut Inner, effect: Effect) {
        if inner.ending.is_none() {
            return;
        }
        match effect {
            Effect::Send(pod, message) => self.host.send(pod, &self.key, message),
            Effect::Log(op) => self.enqueue(inner, op),
            Effect::Save(_) => self.save_record(inner),
            Effect::Propose(proposal) => self.host.propose(self, proposal),
            Effect::Fetch { list, from, durably } => {
                self.spawn(self.clone().fetch(list, from, durably))
            }
            Effect::Lead(term) => self.lead(inner, term),
            Effect::StepDown => {
                tracing::info!(shard = %self.key, "no longer primary");
                (inner.primary, inner.reign) = (None, None);
            }
            Effect::Failed(Failure::DiskStalled) => {
                self.note_failure(inner, "an fsync passed its deadline".into(), Some(REOPEN_AFTER));
            }
            Effect::Failed(Failure::Diverged) => {
                let reason = "the primary lacks writes that are committed on this copy, which is \
                    left untouched; was the ShardMap restored from a backup?";
                self.note_failure(inner, reason.into(), None);
            }
            Effect::Rebuild => self.finish(inner, Ending::Rebuild),
            Effect::Retire => self.finish(inner, Ending::Retire),
        }
    }

    /// Lets waiting requests and searches see the machine's new state.
    fn announce(self: &Arc<Self>, inner: &mut Inner) {
        let machine = &inner.machine;
        let progress = Progress {
            leading: machine.leading(),
            takes_writes: inner.primary.is_some(),
            has_successor: machine.has_successor(),
            is_short_of_copies: machine.is_short_of_copies(),
            committed: machine.committed(),
            visible: machine.visible(),
            lease_until: machine.lease_until(),
        };
        if machine.is_serving() != self.lists.read().is_serving {
            self.change_lists().is_serving = machine.is_serving();
            inner.tally.serving_changed(machine.is_serving());
            // Files that no list holds are kept for as long as a recovery might want them.
            self.start_housekeeping(inner);
        }
        self.progress.send_if_modified(|known| std::mem::replace(known, progress) != progress);
        if !inner.is_ticking && !inner.machine.is_settled() {
            inner.is_ticking = true;
            self.spawn(self.clone().tick());
        }
    }

    async fn tick(self: Arc<Self>) {
        loop {
            sleep(TICK).await;
            let goes_on = self.drive(|inner, now| {
                inner.machine.tick(now);
                inner.is_ticking = !inner.machine.is_settled();
                inner.is_ticking
            });
            if !goes_on {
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
            let Some((index, state)) = found else { return self.finish(inner, Ending::Close) };
            let before = std::mem::replace(&mut inner.index, index.clone());
            if before.definition.version != index.definition.version {
                self.save_record(inner);
                inner.primary.iter().for_each(|primary| primary.reconfigure(index));
            }
            if inner.layout.routing.epoch < index.table.routing.epoch {
                inner.layout = index.table.layout();
                self.save_record(inner);
            }
            self.drop_void_bequests(inner);
            inner.machine.watched(now, state, index.min_in_sync());
            inner.machine.saw_switch_attempt(now, index.table.switch_attempt);
        });
    }

    pub fn observe_reach(self: &Arc<Self>) {
        self.drive(|inner, now| inner.machine.set_reach(now, self.host.liveness.reach()));
    }

    /// Returns once this copy is not a primary that could be replaced.
    pub async fn hand_over(self: &Arc<Self>) {
        self.drive(|inner, now| inner.machine.leave(now));
        let _ = self.progress.subscribe().wait_for(|progress| !progress.has_successor).await;
    }

    fn save_record(self: &Arc<Self>, inner: &mut Inner) {
        // A copy that could not be read may have an identity that is not to be overwritten.
        if self.shard.is_some() && inner.record_is_stale.replace(true).is_none() {
            self.spawn(self.clone().write_records());
        }
    }

    async fn write_records(self: Arc<Self>) {
        while let Some(record) = self.next_record() {
            let (copy, version) = (self.clone(), Version::of(&record.shard));
            let epoch = record.layout.routing.epoch;
            let written = timeout(SAVE_DEADLINE, blocking(move || write_meta(&*copy.dir, &record)));
            match written.await.unwrap_or_else(|late| Err(std::io::Error::from(late).into())) {
                Ok(()) => self.drive(|inner, now| {
                    inner.recorded_epoch = epoch;
                    inner.machine.saved(now, version);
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

    /// Takes the copy out of service because of what its disk did.
    fn fail(self: &Arc<Self>, error: &sakuin_engine::Error) {
        self.drive(|inner, now| {
            if !inner.machine.has_failed() && error.is_newer_format() {
                inner.machine.stand_aside(now);
                self.note_failure(inner, error.to_string(), Some(REOPEN_DAMAGED_AFTER));
            } else if !inner.machine.has_failed() {
                inner.machine.fail(now);
                let delay = if error.is_corruption() { REOPEN_DAMAGED_AFTER } else { REOPEN_AFTER };
                self.note_failure(inner, error.to_string(), Some(delay));
            }
        });
    }

    fn note_failure(self: &Arc<Self>, inner: &mut Inner, reason: String, reopen: Option<Duration>) {
        tracing::error!(shard = %self.key, index = %inner.index.name, reason, "the copy has failed");
        inner.failure = Some(reason);
        self.lists.write().has_failed = true;
        if let Some(delay) = reopen {
            let copy = self.clone();
            // A pool's thread may call this, and cannot make a timer itself.
            self.spawn(async move {
                sleep(delay).await;
                copy.end(Ending::Close);
            });
        }
    }

    pub fn end(&self, ending: Ending) {
        self.finish(&mut self.inner.lock(), ending);
    }

    fn finish(&self, inner: &mut Inner, ending: Ending) {
        if let Some(sender) = inner.ending.take() {
            (inner.primary, inner.reign) = (None, None);
            self.change_lists().is_serving = false;
            self.progress.send_replace(Progress::default());
            self.closed.cancel();
            let _ = sender.send(ending);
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
