//! Runs one node until it is told to stop: the same in a pod and under `sakuin local`.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use sakuin_cluster::PodName;
use sakuin_cluster_store::ClusterStore;
use sakuin_node::{Config, Node};
use sakuin_rest::Listener;
use sakuin_store::Store;
use tokio::net::TcpListener;

use crate::shutdown::{Signals, serve_until_stopped};

#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Options {
    /// The Elasticsearch version that `GET /` reports.
    #[arg(long, env = "SAKUIN_API_VERSION", default_value = sakuin_node::DEFAULT_API_VERSION)]
    pub api_version: String,
    /// The MiB that deep pages (`from`) may take on one node at once.
    #[arg(long, env = "SAKUIN_PAGING_MEMORY_MIB", default_value_t = 256)]
    pub paging_memory_mib: u32,
    /// The seconds between rounds of checking every file on a node's volume.
    #[arg(long, env = "SAKUIN_SCRUB_SECONDS", default_value = "3600")]
    pub scrub_seconds: NonZeroU32,
    /// A directory under which `fs` repositories may lie. May be repeated.
    #[arg(
        long = "repository-path",
        value_name = "DIR",
        env = "SAKUIN_REPOSITORY_PATHS",
        value_delimiter = ','
    )]
    pub repository_paths: Vec<PathBuf>,
    /// Without AWS_ACCESS_KEY_ID, use a web identity or the machine's metadata service for S3.
    #[arg(long, env = "SAKUIN_S3_AMBIENT_CREDENTIALS")]
    pub s3_ambient_credentials: bool,
    /// Change a limit, as in `search.max_buckets=100000`. May be repeated.
    #[arg(long = "limit", value_name = "SETTING=VALUE")]
    pub limits: Vec<sakuin_limits::LimitOverride>,
    #[command(flatten)]
    pub security: crate::security::Options,
}

/// All that a node is started with.
pub struct Launch {
    pub options: Options,
    pub cluster: String,
    pub name: PodName,
    pub data: PathBuf,
    pub store: Arc<dyn Store>,
    pub http: TcpListener,
    pub peers: TcpListener,
    pub is_behind_service: bool,
}

pub async fn run(launch: Launch) -> anyhow::Result<()> {
    let Launch { options, cluster, name, data, store, http, peers, is_behind_service } = launch;
    let mut signals = Signals::listen()?;
    let (security, peer_tls) = options.security.load()?;
    let starting = async {
        let store = ClusterStore::connect(store, &cluster, name.clone()).await;
        store.join().await?;
        let config = Config {
            name,
            data_dir: data,
            repositories: Arc::new(sakuin_snapshot::RepositoryAccess::from_environment(
                options.repository_paths,
                options.s3_ambient_credentials,
            )),
            api_version: options.api_version,
            paging_memory: (options.paging_memory_mib as usize) << 20,
            scrub_pause: Duration::from_secs(options.scrub_seconds.get().into()),
            is_behind_service,
        };
        Node::start(config, store, peers, peer_tls).await.context("starting the node")
    };
    let node = tokio::select! {
        started = starting => started?,
        _ = signals.next() => return Ok(()),
    };
    tracing::info!(address = %http.local_addr()?, "serving");
    let listener = Listener::new(node.clone(), sakuin_rest_admin::all_routes(), http, security);
    serve_until_stopped(&node, listener, signals).await;
    node.shutdown().await;
    Ok(())
}
