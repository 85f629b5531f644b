//! One node of a cluster: what it is made of, and how it starts and stops.

use std::io;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sakuin_cluster::PodName;
use sakuin_cluster_store::ClusterStore;
use sakuin_dsl::Result;
use sakuin_transport::{Client, Live, PeerTls};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::calls::Calls;
use crate::host::{Host, Replay};
use crate::search::Searches;
use crate::{Permit, Pools, Right, State};

/// sakuin's own version.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The version of Elasticsearch's API that a node says it speaks, unless told otherwise.
pub const DEFAULT_API_VERSION: &str = "9.0.0";

#[derive(Debug, Clone)]
pub struct Config {
    pub name: PodName,
    pub data_dir: PathBuf,
    /// The `version.number` of `GET /`, which clients choose their dialect by.
    pub api_version: String,
    /// The bytes that deep pages may take at once.
    pub paging_memory: usize,
    /// Between rounds of checking every file on the volume.
    pub scrub_pause: Duration,
    /// The directories and the S3 service that repositories may use.
    pub repositories: Arc<sakuin_snapshot::Access>,
    /// Whether clients come through a Service, which sends them to the pods that are ready.
    pub is_behind_service: bool,
}

/// A handle on the node, through which a request sees only what its caller may.
pub struct Node {
    parts: Arc<NodeParts>,
    /// `None` for the node's own work, and for a caller who may do everything.
    permit: Option<Permit>,
}

impl Deref for Node {
    type Target = NodeParts;

    fn deref(&self) -> &NodeParts {
        &self.parts
    }
}

/// What all handles on a node share.
pub struct NodeParts {
    pub config: Config,
    pub pools: Arc<Pools>,
    pub traffic: crate::Traffic,
    host: Arc<Host>,
    pub(crate) store: ClusterStore,
    pub(crate) client: Client,
    pub(crate) documents: crate::documents::Documents,
    pub(crate) jobs: crate::tasks::Tasks,
    pub(crate) known_layouts: crate::reshard::KnownLayouts,
    pub(crate) new_fields: crate::batches::Batches<crate::admin::FieldRequest>,
    pub(crate) started: Instant,
    searches: Searches,
    state: watch::Sender<Arc<State>>,
    tasks: Mutex<JoinSet<()>>,
}

impl Node {
    /// Opens the data directory and starts answering other nodes on `peers`. The node runs until
    /// [`Self::shutdown`].
    pub async fn start(
        config: Config,
        store: ClusterStore,
        peers: TcpListener,
        tls: Option<Live<PeerTls>>,
    ) -> io::Result<Arc<Self>> {
        tokio::fs::create_dir_all(&config.data_dir).await?;
        let state = State::default().advance(store.state().borrow().clone());
        let (pools, client) = (Arc::new(Pools::new(cores())), Client::new(tls.clone()));
        let replay = || -> Replay {
            let mut replayer = crate::documents::Replayer::default();
            Box::new(move |writer, entry| replayer.apply(writer, entry))
        };
        let host = Host::start(&config, store.clone(), client.clone(), pools.clone(), replay)?;
        let parts = Arc::new(NodeParts {
            searches: Searches::new(config.paging_memory),
            config,
            pools,
            host,
            store,
            documents: Default::default(),
            jobs: Default::default(),
            traffic: Default::default(),
            known_layouts: Default::default(),
            new_fields: Default::default(),
            client,
            started: Instant::now(),
            state: watch::Sender::new(Arc::new(state)),
            tasks: Mutex::default(),
        });
        let node = Arc::new(Self { parts, permit: None });
        node.spawn(sakuin_transport::serve(peers, tls, Calls::all().handlers(&node)));
        node.spawn(node.store.clone().stay_joined());
        node.spawn(Arc::clone(&node).follow_store());
        node.spawn(Arc::clone(&node).tend_backups());
        node.spawn(Arc::clone(&node).report_growth());
        node.spawn(Arc::clone(&node).merge_when_told());
        node.spawn(Arc::clone(&node).drive_reshards());
        node.spawn(Arc::clone(&node).observe_traffic());

        Ok(node)
    }

    /// Gives this node's primaries to others, so that it can stop without a pause in writes.
    pub async fn hand_off(&self) {
        self.host.hand_off().await;
    }

    /// The time from SIGTERM to SIGKILL, if the node is a pod.
    pub fn grace_period(&self) -> Option<Duration> {
        self.store.grace_period()
    }

    /// Stops answering other nodes, and ends the node's tasks.
    pub async fn shutdown(&self) {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
        self.host.stop();
    }

    pub fn readiness(&self) -> crate::Readiness {
        self.host.readiness()
    }

    pub(crate) fn host(&self) -> &Host {
        &self.host
    }

    pub fn name(&self) -> &PodName {
        &self.config.name
    }

    pub(crate) fn searches(&self) -> &Searches {
        &self.searches
    }

    /// This node for a request that holds `permit`, or with `None` for one that needs none.
    pub fn with_permit(self: &Arc<Self>, permit: Option<Permit>) -> Arc<Self> {
        if permit.is_none() && self.permit.is_none() {
            return Arc::clone(self);
        }
        Arc::new(Self { parts: Arc::clone(&self.parts), permit })
    }

    /// Fails unless the caller has `right` over the whole cluster.
    pub fn require_everywhere(&self, right: Right) -> Result<()> {
        self.permit.as_ref().map_or(Ok(()), |permit| permit.caller.require_everywhere(right))
    }

    pub(crate) fn permit(&self) -> Option<&Permit> {
        self.permit.as_ref()
    }

    /// The state as the caller may see it.
    pub fn state(&self) -> Arc<State> {
        let state = self.state.borrow();
        self.permit().map_or_else(|| state.clone(), |permit| Arc::new(state.seen_with(permit)))
    }

    /// The current state, and each later one, whole: names from a client go through
    /// [`Self::state`].
    pub fn watch_state(&self) -> watch::Receiver<Arc<State>> {
        self.state.subscribe()
    }

    /// Runs a task for as long as the node runs.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task);
    }

    /// The nodes that may be expected to answer, this one among them.
    pub(crate) fn live_pods(&self) -> Vec<PodName> {
        let state = self.state();
        let others = state
            .cluster
            .members
            .keys()
            .filter(|pod| *pod != self.name() && self.host.is_live(pod));
        others.chain([self.name()]).cloned().collect()
    }

    /// The outcome of `work`, or `None` if `pod` is found dead first.
    pub(crate) async fn while_live<T>(
        &self,
        pod: &PodName,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            biased;
            outcome = work => Some(outcome),
            () = self.host.lost(pod) => None,
        }
    }

    async fn follow_store(self: Arc<Self>) {
        let mut snapshots = self.store.state();
        loop {
            let cluster = snapshots.borrow_and_update().clone();
            self.client
                .retain_peers(|address| cluster.members.values().any(|it| it.peer == address));
            self.state.send_replace(Arc::new(self.state().advance(cluster)));
            if snapshots.changed().await.is_err() {
                return;
            }
        }
    }
}

/// The cores that this process may use, a container's limit included.
pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
