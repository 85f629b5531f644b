//! The cluster APIs: `GET /`, `_cluster/*`, `_nodes`, `_license`, `_advice`, and the liveness and
//! readiness probes under `_health`.

mod allocation;
mod health;
mod license;
mod nodes;
mod settings;

use std::sync::Arc;

pub(crate) use health::read_health;
pub(crate) use nodes::{NodeView, node_views};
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
    nodes::routes(routes);
}

fn info(node: Arc<Node>, _: &Request) -> Result<PendingReply> {
    defer(async move {
        let cluster = &node.state().cluster;
        Ok(Reply::json(&json!({
            "name": node.name(),
            "cluster_name": cluster.name,
            "cluster_uuid": if cluster.uuid.is_empty() { "_na_" } else { &cluster.uuid },
            "version": {
                "number": node.config().api_version,
                "distribution": "sakuin",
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
