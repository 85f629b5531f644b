//! A node process of `sakuin local`. Its standard input is a socket to the parent's state store.

use std::{
    io,
    net::{IpAddr, Ipv4Addr},
    os::fd::AsFd,
    path::PathBuf,
    sync::Arc,
};

use anyhow::Context;
use sakuin_cluster_store::advertise_versions;
use sakuin_crds::Pod;
use sakuin_store::{Cache, Part, PipeClient, Store, StoreError};
use tokio::net::UnixStream;

use super::CLUSTER;
use crate::listen::listen;
use crate::node::{self, Launch};

#[derive(clap::Args)]
pub struct Options {
    #[arg(long)]
    pub name: String,
    /// How many nodes share the machine's memory.
    #[arg(long)]
    pub nodes: u16,
    #[arg(long)]
    pub host: IpAddr,
    #[arg(long)]
    pub port: u16,
    #[arg(long)]
    pub data: PathBuf,
    #[command(flatten)]
    pub node: node::Options,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let memory = sakuin_limits::available_memory().map(|all| all / usize::from(options.nodes));
    sakuin_limits::configure(memory, &options.node.limits);
    let socket = std::os::unix::net::UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.set_nonblocking(true)?;
    let (input, output) = UnixStream::from_std(socket)?.into_split();
    let (store, traffic) = PipeClient::new(input, output);
    tokio::select! {
        stopped = serve(options, Arc::new(store)) => stopped,
        // The parent has died. Every acknowledged write is in the logs, so there is nothing to save.
        _ = tokio::spawn(traffic) => Ok(()),
    }
}

async fn serve(options: Options, store: Arc<dyn Store>) -> anyhow::Result<()> {
    let http = listen((options.host, options.port));
    let http = http.with_context(|| format!("listening on port {}", options.port))?;
    let peers = listen((Ipv4Addr::LOCALHOST, 0))?;
    let name = options.name.as_str().into();
    let (mut address, peer) = (http.local_addr()?, peers.local_addr()?);
    if address.ip().is_unspecified() {
        address.set_ip(peer.ip());
    }
    let pod = Pod::of_process(CLUSTER, &name, address, peer.port()).with_peers_on(peer.ip());
    register(store.clone(), pod).await?;
    let Options { node: options, data, .. } = options;
    let (cluster, is_behind_service) = (CLUSTER.into(), false);
    node::run(Launch { options, cluster, name, data, store, http, peers, is_behind_service }).await
}

/// Publishes this process's addresses and cluster versions, and only then that it is ready.
async fn register(store: Arc<dyn Store>, mut pod: Pod) -> sakuin_store::Result<()> {
    let (pods, name) = (Cache::start(store.clone(), Arc::default()), pod.name());
    match pods.create(&pod).await {
        Ok(_) | Err(StoreError::AlreadyExists) => {}
        Err(error) => return Err(error),
    }
    // The operator assumes that a ready pod with no advertised versions runs release 0.1.
    let uid = pods.fetch(name.as_str()).await?.metadata.uid.clone().unwrap_or_default();
    advertise_versions(&Cache::start(store, Arc::default()), CLUSTER, &name, &uid).await?;
    pod.set_ready(true);
    for part in [Part::Main, Part::Status] {
        let describe = |old: &mut Pod| {
            pod.metadata = old.metadata.clone();
            *old = pod.clone();
        };
        pods.update(name.as_str(), part, describe).await?;
    }
    Ok(())
}
