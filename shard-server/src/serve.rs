//! `sakuin serve`: runs a node in a pod, with the Kubernetes API server as its state store.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Context;
use sakuin_store::KubernetesStore;
use tokio::net::TcpListener;

use crate::listen::listen;
use crate::node::{self, Launch};

#[derive(clap::Args)]
pub struct Options {
    /// The SearchCluster that this pod belongs to.
    #[arg(long)]
    cluster: String,
    /// This pod's name.
    #[arg(long, env = "POD_NAME")]
    pod: String,
    /// Where the pod's volume is mounted.
    #[arg(long, value_name = "DIR", default_value = "/data")]
    data: PathBuf,
    /// The port for clients.
    #[arg(long, default_value_t = 9200)]
    port: u16,
    /// The port for other pods.
    #[arg(long, default_value_t = 9300)]
    peer_port: u16,
    #[command(flatten)]
    node: node::Options,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let security = &options.node.security;
    anyhow::ensure!(
        security.has_credentials() || security.insecure,
        "give --admin-password-file or --users, or else --insecure"
    );
    sakuin_limits::configure(sakuin_limits::available_memory(), &options.node.limits);
    sakuin_transport::install_default_tls_provider();
    let store = KubernetesStore::connect().await;
    let store = store.context("finding Kubernetes (`sakuin local` runs without it)")?;
    let launch = Launch {
        options: options.node,
        cluster: options.cluster,
        name: options.pod.as_str().into(),
        data: options.data,
        store: Arc::new(store),
        http: listen_everywhere(options.port)?,
        peers: listen_everywhere(options.peer_port)?,
        is_behind_service: true,
    };
    node::run(launch).await
}

/// Listens on both IP families, or on IPv4 where there is no IPv6.
fn listen_everywhere(port: u16) -> anyhow::Result<TcpListener> {
    listen((Ipv6Addr::UNSPECIFIED, port))
        .or_else(|_| listen((Ipv4Addr::UNSPECIFIED, port)))
        .with_context(|| format!("listening on port {port}"))
}
