//! Hosts the shard copies on this pod: opens and deletes them, and runs each one's replication
//! state machine against the engine's log, the other pods and the state store.

mod buffers;
mod calls;
mod copy;
mod draining;
mod error;
mod failure_detector;
mod lifecycle;
mod outbox;
mod proposals;
mod readiness;
mod requests;
mod reshard;
mod restore;
mod scrub;
mod sizes;
mod space;
mod throttle;
mod volume;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use futures::future::{BoxFuture, FutureExt, join_all, ready};
use parking_lot::{Mutex, RwLock};
use sakuin_cluster::{ClusterState, Definition, PodName, ShardKey};
use sakuin_cluster_store::{Batches, ClusterStore};
use sakuin_engine::log::Entry;
use sakuin_engine::segment::{ReduceSource, SegmentSettings};
use sakuin_engine::shard::Writer;
use sakuin_pools::Pools;
use sakuin_replication::Time;
use sakuin_transport::{Call, CallError, Client, Handlers};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use self::buffers::IndexingBuffers;
use self::copy::{CloseAction, LocalCopy};
pub use self::copy::{CopyStatus, PinnedList, Recovery, SegmentReport, StorageStats};
pub use self::error::HostError;
use self::failure_detector::FailureDetector;
use self::lifecycle::CopyTable;
use self::outbox::Outbox;
use self::proposals::Proposals;
pub use self::readiness::Readiness;
pub use self::requests::{AppendToLog, Refresh};
pub use self::reshard::BATCH_DELAY_PER_TARGET;
pub use self::restore::{RestoreError, SavedFiles, SnapshotSource};
use self::throttle::Throttle;
use self::volume::Volume;

/// How long a stopping pod waits for others to take over its primaries.
const HAND_OFF_DEADLINE: Duration = Duration::from_secs(10);
/// Each copy that is being opened takes a thread, and the allocator retains each thread's memory.
const MAX_OPENING: usize = 8;

/// Applies log entries to a writer, one after another.
pub type Replay = Box<dyn FnMut(&Writer, &Entry) -> sakuin_engine::Result<()>>;

/// The operations on documents that a copy needs. The host knows nothing else of their format.
#[derive(Clone, Copy)]
pub struct DocumentFormat {
    pub new_replay: fn() -> Replay,
    /// Returns the function that reduces a `_source`, if the index stores less than all of it. It
    /// blocks.
    pub source_reducer: fn(&Definition) -> Option<Box<ReduceSource>>,
    pub segment_settings: fn(&Definition) -> SegmentSettings,
}

pub struct HostConfig {
    pub data_dir: PathBuf,
    /// The pause between rounds of scrubbing, which checks every file on the volume.
    pub scrub_pause: Duration,
    /// Whether clients come through a Service, which sends them to the pods that are ready.
    pub is_behind_service: bool,
    pub documents: DocumentFormat,
    pub snapshots: Box<dyn SnapshotSource>,
}

pub struct Host {
    name: PodName,
    store: ClusterStore,
    cluster: watch::Receiver<Arc<ClusterState>>,
    client: Client,
    pools: Arc<Pools>,
    snapshots: Box<dyn SnapshotSource>,
    documents: DocumentFormat,
    /// Lets threads outside the runtime, such as a pool's, start tasks.
    runtime: Handle,
    started: Instant,
    shutting_down: CancellationToken,
    stopped: CancellationToken,
    volume: Volume,
    copy_table: RwLock<CopyTable>,
    opening: Semaphore,
    /// Incremented whenever the list that searches see on some copy changes, before the change is
    /// announced.
    list_changes: AtomicU64,
    failure_detector: FailureDetector,
    /// Whether this pod is out of the Service because it cannot talk to a ready pod.
    is_excluded: Mutex<bool>,
    outbox: Outbox,
    proposals: Proposals,
    target_decisions: Batches<reshard::Decision>,
    buffers: IndexingBuffers,
    throttle: Throttle,
}

impl Host {
    /// Opens the copies that are on the volume or belong there, and keeps doing so.
    pub fn start(
        config: HostConfig,
        store: ClusterStore,
        client: Client,
        pools: Arc<Pools>,
        handlers: &mut Handlers,
    ) -> std::io::Result<Arc<Self>> {
        let volume = Volume::open(&config.data_dir)?;
        let name = store.pod().clone();
        let cluster = store.state();
        let failure_detector = FailureDetector::new(&name, &cluster.borrow());
        let host = Arc::new(Self {
            copy_table: RwLock::new(CopyTable::new(volume.copies()?)),
            opening: Semaphore::new(MAX_OPENING),
            name,
            store,
            cluster,
            client,
            pools,
            snapshots: config.snapshots,
            documents: config.documents,
            runtime: Handle::current(),
            started: Instant::now(),
            shutting_down: CancellationToken::new(),
            stopped: CancellationToken::new(),
            volume,
            list_changes: AtomicU64::new(0),
            failure_detector,
            is_excluded: Mutex::new(false),
            outbox: Outbox::default(),
            proposals: Proposals::default(),
            target_decisions: Default::default(),
            buffers: IndexingBuffers::default(),
            throttle: Throttle::default(),
        });
        handlers.add_service(&host);
        let reporter = host.clone();
        host.spawn(host.store.clone().report_volume(move || reporter.volume.records()));
        host.spawn(host.clone().watch_peers());
        host.spawn(host.clone().watch_cluster());
        host.spawn(host.clone().scrub(config.scrub_pause));
        host.spawn(host.clone().watch_for_damaged_reads());
        host.spawn(host.clone().report_sizes());
        host.spawn(host.clone().report_when_empty());
        if config.is_behind_service {
            host.spawn(host.clone().remove_unreachable_pods());
        }
        Ok(host)
    }

    /// Hands off this pod's primaries to their replicas, where there are any.
    pub async fn hand_off(&self) {
        self.shutting_down.cancel();
        let copies = self.open_copies();
        let handed_off = join_all(copies.iter().map(|copy| copy.hand_off()));
        if tokio::time::timeout(HAND_OFF_DEADLINE, handed_off).await.is_err() {
            tracing::warn!("stopping with primaries that no other copy has taken over");
        }
    }

    /// Closes every copy. What has been acknowledged is already on the disk.
    pub fn stop(&self) {
        self.stopped.cancel();
        self.open_copies().iter().for_each(|copy| copy.close(CloseAction::Keep));
        *self.copy_table.write() = CopyTable::default();
    }

    fn now(&self) -> Time {
        self.started.elapsed()
    }

    fn cluster(&self) -> Arc<ClusterState> {
        self.cluster.borrow().clone()
    }

    fn copy(&self, shard: &ShardKey) -> Option<Arc<LocalCopy>> {
        self.copy_table.read().get(shard).cloned()
    }

    fn open_copies(&self) -> Vec<Arc<LocalCopy>> {
        self.copy_table.read().open().cloned().collect()
    }

    /// Runs a task until the host stops.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.stopped.clone().run_until_cancelled_owned(task.boxed()));
    }

    fn call<C: Call>(
        &self,
        pod: &PodName,
        call: &C,
        timeout: Duration,
    ) -> BoxFuture<'static, Result<C::Reply, CallError>> {
        match self.cluster().members.get(pod) {
            Some(member) => self.client.call(member.peer, pod.as_str(), call, timeout),
            None => ready(Err(CallError::NoAddress)).boxed(),
        }
    }
}

/// The wall-clock time that log entries are stamped with, and that tombstones expire by.
pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// Runs work that waits for the disk. A panic in it counts as a failure of the disk.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> sakuin_engine::Result<T> + Send + 'static,
) -> sakuin_engine::Result<T> {
    match tokio::task::spawn_blocking(work).await {
        Ok(outcome) => outcome,
        // The process is exiting, which says nothing of the disk.
        Err(error) if error.is_cancelled() => std::future::pending().await,
        Err(error) => Err(std::io::Error::other(error).into()),
    }
}
