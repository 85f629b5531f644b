//! The `sakuin-operator` command: parses flags, starts the webhook, and runs the controllers while
//! this replica is the elected leader.

mod acceptance;
mod crds;
mod events;
mod metrics;
mod namespaces;
mod nodes;
mod objects;
mod openshift;
mod secrets;
mod takeovers;
mod users;
mod webhook;
mod workload;

use anyhow::{Context, bail};
use clap::Parser;
use futures::future::{join_all, join3, join4};
use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource};
use kube_lease_manager::LeaseManagerBuilder;
use sakuin_telemetry::{LogFormat, start_logging};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

const LEASE_SECONDS: u64 = 15;
/// The lease is renewed when it has this long left.
const LEASE_GRACE_SECONDS: u64 = 10;

/// Runs SearchClusters, and places the copies of SearchIndices on their pods.
#[derive(Parser)]
#[command(name = "sakuin-operator", version)]
struct Options {
    /// The image of a SearchCluster that names none.
    #[arg(long)]
    image: String,
    /// A namespace to watch. May be repeated. By default, all are watched.
    #[arg(long = "watch-namespace", value_name = "NAMESPACE")]
    namespaces: Vec<String>,
    /// The Lease, in the operator's own namespace, that elects one of its replicas.
    #[arg(long, default_value = "sakuin-operator")]
    lease: String,
    /// Apply this release's CRDs, and exit.
    #[arg(long)]
    apply_crds: bool,
    /// The port for `/metrics` and the kubelet's probes.
    #[arg(long, default_value_t = 8081)]
    probe_port: u16,
    #[command(flatten)]
    webhook: webhook::Options,
}

/// One namespace, or all of them.
#[derive(Clone)]
struct Scope {
    client: Client,
    namespace: Option<String>,
}

impl Scope {
    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        match &self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    start_logging("info", LogFormat::Json)?;
    let mut terminate = signal(SignalKind::terminate())?;

    let client = sakuin_store::kube_client().await.context("finding Kubernetes")?;
    if options.apply_crds {
        return crds::apply(client).await;
    }
    // Before the probes are answered, so that a replica which is ready checks objects.
    let _webhook = webhook::start(&client, &options.webhook).await?;
    let lease = LeaseManagerBuilder::new(client.clone(), &options.lease)
        .with_namespace(client.default_namespace())
        .with_duration(LEASE_SECONDS)
        .with_grace(LEASE_GRACE_SECONDS);
    let (leading, election) = lease.build().await.context("opening the lease")?.watch().await;

    tokio::select! {
        failed = metrics::serve(options.probe_port, leading.clone()) => failed?,
        failed = work_while_leading(leading, &client, &options) => failed?,
        _ = terminate.recv() => {}
    }
    // Closing its channel makes the election release the lease.
    election.await?.context("releasing the lease")?;
    Ok(())
}

/// Leader election only avoids duplicate work. Every write is a compare-and-swap or idempotent, so
/// two leaders that overlap do no harm.
async fn work_while_leading(
    mut leading: watch::Receiver<bool>,
    client: &Client,
    options: &Options,
) -> anyhow::Result<()> {
    loop {
        leading.wait_for(|leading| *leading).await.context("the election has stopped")?;
        tracing::info!("leading");
        tokio::select! {
            () = work(client, options) => bail!("the controllers have stopped"),
            _ = leading.wait_for(|leading| !leading) => tracing::warn!("no longer leading"),
        }
    }
}

async fn work(client: &Client, options: &Options) {
    let mut namespaces: Vec<_> = options.namespaces.iter().cloned().map(Some).collect();
    if namespaces.is_empty() {
        namespaces.push(None);
    }
    let scopes =
        namespaces.into_iter().map(|namespace| Scope { client: client.clone(), namespace });
    let (publish, nodes) = watch::channel(None);
    let workloads =
        scopes.clone().map(|scope| workload::run(scope, options.image.clone(), nodes.clone()));
    let indices = scopes.map(|scope| {
        join4(
            secrets::run(scope.clone()),
            takeovers::run(scope.clone()),
            users::run(scope.clone()),
            namespaces::run(scope),
        )
    });
    join3(nodes::watch(client.clone(), publish), join_all(workloads), join_all(indices)).await;
}

/// Whether a write or a deletion found its object gone, or changed.
fn is_stale<T>(result: kube::Result<T>) -> kube::Result<bool> {
    match result {
        Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => Ok(true),
        result => result.map(|_| false),
    }
}
