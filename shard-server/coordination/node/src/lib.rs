//! One node of a cluster: starts the host of its shard copies (`sakuin_host`) and each service,
//! such as search or metadata, connects them, and stops them.

mod calls;
#[cfg(test)]
mod format_tests;
pub mod fuzz;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sakuin_backup::{BackupService, RepositorySource};
use sakuin_cluster::PodName;
use sakuin_cluster_store::ClusterStore;
use sakuin_context::{NodeContext, NodeService};
use sakuin_documents::{DOCUMENT_FORMAT, DocumentService};
pub use sakuin_host::Readiness;
use sakuin_host::{Host, HostConfig};
use sakuin_maintenance::MaintenanceService;
use sakuin_metadata::MetadataService;
use sakuin_pools::Pools;
use sakuin_reshard::ReshardService;
use sakuin_search::{SearchService, SearchState};
use sakuin_state::{Authorization, State};
use sakuin_stats::{Counters, NodeInfo, StatsService};
use sakuin_tasks::TaskService;
use sakuin_transport::{Client, Handlers, PeerTls, Reloadable};
use tokio::net::TcpListener;

/// The Elasticsearch version that a node reports by default.
pub const DEFAULT_API_VERSION: &str = "9.0.0";

#[derive(Debug, Clone)]
pub struct Config {
    pub name: PodName,
    pub data_dir: PathBuf,
    /// The `version.number` of `GET /`, by which clients choose the API that they use.
    pub api_version: String,
    /// The memory, in bytes, that all deep pagination requests may use at once.
    pub paging_memory: usize,
    /// The pause between scrubs, which verify the checksum of every file on the volume.
    pub scrub_pause: Duration,
    /// The directories and the S3 service that repositories may use.
    pub repositories: Arc<sakuin_snapshot::RepositoryAccess>,
    /// Whether clients come through a Service, which sends them to the pods that are ready.
    pub is_behind_service: bool,
}

/// A handle on the node. A request's handle gives out services that check its caller's rights.
pub struct Node {
    context: NodeContext,
    shared: Arc<Shared>,
}

struct Shared {
    config: Config,
    store: ClusterStore,
    counters: Arc<Counters>,
    stats: Arc<StatsService>,
    metadata: Arc<MetadataService>,
    documents: Arc<DocumentService>,
    search: Arc<SearchService>,
    maintenance: Arc<MaintenanceService>,
    tasks: Arc<TaskService>,
    backup: Arc<BackupService>,
}

impl Node {
    /// Opens the data directory and starts answering other nodes on `peers`. The node runs until
    /// [`Self::shutdown`].
    pub async fn start(
        config: Config,
        store: ClusterStore,
        peers: TcpListener,
        tls: Option<Reloadable<PeerTls>>,
    ) -> io::Result<Arc<Self>> {
        tokio::fs::create_dir_all(&config.data_dir).await?;
        let mut handlers = Handlers::new(config.name.as_str());
        let context = start_host(&config, &store, Client::new(tls.clone()), &mut handlers)?;
        let shared = Arc::new(start_services(config, store.clone(), &context, &mut handlers));
        context.spawn(sakuin_transport::serve(peers, tls, handlers));
        context.spawn(store.stay_joined());
        Ok(Arc::new(Self { context, shared }))
    }

    /// Hands this node's primaries off to replicas, so that it can stop without a pause in writes.
    pub async fn hand_off(&self) {
        self.context.host().hand_off().await;
    }

    /// Stops answering other nodes, and ends the node's tasks.
    pub async fn shutdown(&self) {
        self.context.stop_tasks().await;
        self.context.host().stop();
    }

    /// The time from SIGTERM to SIGKILL, if the node is a pod.
    pub fn grace_period(&self) -> Option<Duration> {
        self.shared.store.grace_period()
    }

    pub fn readiness(&self) -> Readiness {
        self.context.host().readiness()
    }

    /// A handle whose services check the rights in `authorization`. With `None`, they check none.
    pub fn with_authorization(self: &Arc<Self>, authorization: Option<Authorization>) -> Arc<Self> {
        if authorization.is_none() && self.context.authorization().is_none() {
            return Arc::clone(self);
        }
        let context = self.context.with_authorization(authorization.as_ref());
        Arc::new(Self { context, shared: Arc::clone(&self.shared) })
    }

    pub fn name(&self) -> &PodName {
        self.context.name()
    }

    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// The cluster state, limited to the indices that the caller has rights on.
    pub fn state(&self) -> Arc<State> {
        self.context.state()
    }

    pub fn pools(&self) -> &Pools {
        self.context.pools()
    }

    pub fn counters(&self) -> &Counters {
        &self.shared.counters
    }

    pub fn stats(&self) -> Arc<StatsService> {
        self.shared.stats.with_authorization(self.context.authorization())
    }

    pub fn metadata(&self) -> Arc<MetadataService> {
        self.shared.metadata.with_authorization(self.context.authorization())
    }

    pub fn documents(&self) -> Arc<DocumentService> {
        self.shared.documents.with_authorization(self.context.authorization())
    }

    pub fn search(&self) -> Arc<SearchService> {
        self.shared.search.with_authorization(self.context.authorization())
    }

    pub fn maintenance(&self) -> Arc<MaintenanceService> {
        self.shared.maintenance.with_authorization(self.context.authorization())
    }

    pub fn tasks(&self) -> Arc<TaskService> {
        self.shared.tasks.with_authorization(self.context.authorization())
    }

    pub fn backup(&self) -> Arc<BackupService> {
        self.shared.backup.with_authorization(self.context.authorization())
    }
}

fn start_host(
    config: &Config,
    store: &ClusterStore,
    client: Client,
    handlers: &mut Handlers,
) -> io::Result<NodeContext> {
    let pools = Arc::new(Pools::new(sakuin_pools::cores()));
    let snapshots = RepositorySource { store: store.clone(), access: config.repositories.clone() };
    let host_config = HostConfig {
        data_dir: config.data_dir.clone(),
        scrub_pause: config.scrub_pause,
        is_behind_service: config.is_behind_service,
        documents: DOCUMENT_FORMAT,
        snapshots: Box::new(snapshots),
    };
    let host = Host::start(host_config, store.clone(), client.clone(), pools.clone(), handlers)?;
    Ok(NodeContext::start(config.name.clone(), store.state(), host, pools, client))
}

/// Each service is given only those that it uses, all of which start before it.
fn start_services(
    config: Config,
    store: ClusterStore,
    context: &NodeContext,
    handlers: &mut Handlers,
) -> Shared {
    let counters = Arc::new(Counters::default());
    let search_state = Arc::new(SearchState::new(config.paging_memory));
    let info = Arc::new(NodeInfo {
        data_dir: config.data_dir.clone(),
        api_version: config.api_version.clone(),
        started: Instant::now(),
    });
    let stats = StatsService::start(
        context.clone(),
        store.clone(),
        info,
        counters.clone(),
        search_state.clone(),
        handlers,
    );
    let metadata = MetadataService::start(context.clone(), store.clone(), stats.clone(), handlers);
    let documents = DocumentService::start(
        context.clone(),
        store.clone(),
        metadata.clone(),
        counters.clone(),
        handlers,
    );
    let search = SearchService::start(
        context.clone(),
        documents.clone(),
        counters.clone(),
        search_state,
        handlers,
    );
    let maintenance = MaintenanceService::start(
        context.clone(),
        store.clone(),
        stats.clone(),
        metadata.clone(),
        search.clone(),
        handlers,
    );
    let tasks = TaskService::start(
        context.clone(),
        search.clone(),
        documents.clone(),
        maintenance.clone(),
        handlers,
    );
    let backup = BackupService::start(
        context.clone(),
        store.clone(),
        metadata.clone(),
        config.repositories.clone(),
        handlers,
    );
    ReshardService::start(context.clone(), store.clone(), handlers);
    Shared {
        config,
        store,
        counters,
        stats,
        metadata,
        documents,
        search,
        maintenance,
        tasks,
        backup,
    }
}
