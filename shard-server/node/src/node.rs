//! One node of a cluster: what it is made of, and how it starts and stops.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sakuin_cluster::PodName;
use sakuin_store::ClusterStore;
use sakuin_transport::Client;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::calls::Calls;
use crate::host::{self, Host, Replay};
use crate::search::{self, Searches};
use crate::{Pools, State, admin};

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
}

pub struct Node {
    pub config: Config,
    pub pools: Arc<Pools>,
    pub traffic: crate::Traffic,
    host: Arc<Host>,
    pub(crate) store: ClusterStore,
    pub(crate) client: Client,
    pub(crate) documents: crate::documents::Documents,
    pub(crate) jobs: crate::tasks::Tasks,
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
    ) -> io::Result<Arc<Self>> {
        tokio::fs::create_dir_all(&config.data_dir).await?;
        let state = State::default().advance(store.state().borrow().clone());
        let (pools, client) = (Arc::new(Pools::new(cores())), Client::default());
        let replay = || -> Replay {
            let mut replayer = crate::documents::Replayer::default();
            Box::new(move |writer, entry| replayer.apply(writer, entry))
        };
        let host = Host::start(&config, store.clone(), client.clone(), pools.clone(), replay)?;
        let node = Arc::new(Self {
            searches: Searches::new(config.paging_memory),
            config,
            pools,
            host,
            store,
            documents: Default::default(),
            jobs: Default::default(),
            traffic: Default::default(),
            client,
            started: Instant::now(),
            state: watch::Sender::new(Arc::new(state)),
            tasks: Mutex::default(),
        });
        let mut calls = Calls::new(&node);
        admin::register(&mut calls);
        search::register(&mut calls);
        crate::documents::register(&mut calls);
        crate::tasks::register(&mut calls);
        host::register(&mut calls);
        node.spawn(sakuin_transport::serve(peers, calls.into_handlers()));
        node.spawn(Arc::clone(&node).follow_store());
        node.spawn(Arc::clone(&node).report_growth());
        node.spawn(Arc::clone(&node).merge_when_told());

        Ok(node)
    }

    /// Gives this node's primaries to others, so that it can stop without a pause in writes.
    pub async fn hand_off(&self) {
        self.host.hand_off().await;
    }

    /// Stops answering other nodes, and ends the node's tasks.
    pub async fn shutdown(&self) {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
        self.host.stop();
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

    pub fn state(&self) -> Arc<State> {
        self.state.borrow().clone()
    }

    /// The current state, and each later one.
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
