//! The cluster APIs: `GET /`, `_cluster/*`, `_nodes`, `_license`, `_advice`, and the liveness and
//! readiness probes under `_health`.

mod allocation;
mod health;
mod license;
mod node_stats;
mod node_views;
mod nodes;
mod settings;
mod state;
mod stats;

use std::sync::Arc;

pub(crate) use health::read_health;
pub(crate) use node_views::{NodeView, NodeViews};
use sakuin_cluster::ClusterState;
use sakuin_context::pool_error;
use sakuin_dsl::Result;
use sakuin_node::{Node, Readiness};
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_rest::{Privilege, Routes};
use sakuin_version::RELEASE;
use serde_json::json;

pub(crate) fn routes(routes: &mut Routes) {
    routes.add("GET HEAD", "/", Privilege::Authenticated, info);
    routes.add("GET", "/_advice", Privilege::MonitorCluster, advice);
    routes.add(
        "GET POST",
        "/_cluster/allocation/explain",
        Privilege::MonitorCluster,
        allocation::explain,
    );
    routes.add("GET", "/_cluster/health", Privilege::Authenticated, health::health);
    routes.add("GET", "/_cluster/health/{index}", Privilege::Monitor, health::health);
    routes.add("GET", "/_cluster/settings", Privilege::MonitorCluster, settings::get);
    routes.add("PUT", "/_cluster/settings", Privilege::ManageCluster, settings::put);
    routes.add("GET", "/_health/live", Privilege::Anonymous, |_, _| {
        defer(async { Ok(Reply::text("live\n")) })
    });
    routes.add("GET", "/_health/ready", Privilege::Anonymous, ready);
    routes.add("GET", "/_license", Privilege::Authenticated, license::license);
    routes.add("GET", "/_xpack", Privilege::Authenticated, license::features);
    for path in ["/_cluster/state", "/_cluster/state/{metric}", "/_cluster/state/{metric}/{index}"]
    {
        routes.add("GET", path, Privilege::Monitor, state::state);
    }
    for path in ["/_cluster/stats", "/_cluster/stats/nodes/{node_id}"] {
        routes.add("GET", path, Privilege::MonitorCluster, stats::stats);
    }
    routes.add("GET", "/_cluster/pending_tasks", Privilege::MonitorCluster, pending_tasks);
    // There are no remote clusters to list.
    routes.add("GET", "/_remote/info", Privilege::MonitorCluster, |_, _| {
        defer(async { Ok(Reply::raw_json("{}")) })
    });
    for path in [
        "/_nodes",
        "/_nodes/{node_id}",
        "/_nodes/{node_id}/{metric}",
        "/_nodes/{node_id}/info/{metric}",
    ] {
        routes.add("GET", path, Privilege::MonitorCluster, nodes::info);
    }
    for prefix in ["/_nodes/stats", "/_nodes/{node_id}/stats"] {
        for suffix in ["", "/{metric}", "/{metric}/{index_metric}"] {
            let path = format!("{prefix}{suffix}");
            routes.add("GET", &path, Privilege::MonitorCluster, node_stats::stats);
        }
    }
}

fn cluster_uuid(cluster: &ClusterState) -> &str {
    if cluster.uuid.is_empty() { "_na_" } else { &cluster.uuid }
}

/// Renders a reply on a thread pool, since a thousand indices would block a tokio worker.
pub(crate) async fn off_worker(
    node: &Node,
    render: impl FnOnce() -> Result<Reply> + Send + 'static,
) -> Result<Reply> {
    node.pools().heavy_search.try_run(render).await.map_err(pool_error)?
}

/// Always empty: a node writes each change to the state store at once, so none queues.
fn pending_tasks(_: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.skip_master_options()?;
    defer(async { Ok(Reply::json(&json!({"tasks": []}))) })
}

fn info(node: Arc<Node>, _: &Request) -> Result<PendingReply> {
    defer(async move {
        let cluster = &node.state().cluster;
        Ok(Reply::json(&json!({
            "name": node.name(),
            "cluster_name": cluster.name,
            "cluster_uuid": cluster_uuid(cluster),
            "version": {
                "number": node.config().api_version,
                // No `distribution`: applications refuse one that they do not know.
                "sakuin_version": RELEASE,
                "build_flavor": "default",
                // Typed clients require these. There is no Lucene here.
                "build_type": "unknown",
                "build_hash": "unknown",
                "build_date": "1970-01-01T00:00:00Z",
                "build_snapshot": false,
                "lucene_version": "0.0.0",
                "minimum_wire_compatibility_version": node.config().api_version,
                "minimum_index_compatibility_version": node.config().api_version,
            },
            "tagline": "This is sakuin, which speaks the Elasticsearch API",
        })))
    })
}

fn advice(node: Arc<Node>, _: &Request) -> Result<PendingReply> {
    defer(async move { Ok(Reply::json(&json!({"advice": node.stats().advice()}))) })
}

/// The readiness probe. The port opens only after the node has read the cluster state, so that is
/// not checked here.
fn ready(node: Arc<Node>, _: &Request) -> Result<PendingReply> {
    defer(async move {
        let reason = match node.readiness() {
            Readiness::Ready => return Ok(Reply::text("ready\n")),
            Readiness::Stopping => "stopping".to_owned(),
            Readiness::CatchingUp => "catching up".to_owned(),
            Readiness::CutOff(pods) => {
                let names: Vec<_> = pods.iter().map(|pod| pod.as_str()).collect();
                format!("cannot talk to {}", names.join(", "))
            }
        };
        Ok(Reply::text(reason + "\n").with_status(503))
    })
}
