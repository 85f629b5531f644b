//! `_ui/overview`: the data for the console's cluster page. It is one request because a Kubernetes
//! Service may send separate requests to different pods.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sakuin_cluster::{PodName, ShardState};
use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_state::Index;
use sakuin_stats::{ClusterReport, CopyState, CopyView, Detail, NodeReport};
use sakuin_telemetry::BOUNDS_MICROS;
use sakuin_version::RELEASE;
use serde_json::{Value, json};

use super::health_reasons::{absent_pods, reasons, unassigned_copies};

/// The console's grid of shard copies shows the least healthy indices first, and stops at this many
/// indices or at `MAX_COPIES` copies.
const MAX_INDICES: usize = 100;
const MAX_COPIES: usize = 3_000;
const MAX_RECOVERIES: usize = 50;

pub(super) fn overview(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let filter = request.string("filter").unwrap_or_default();
    defer(async move {
        let indices: Vec<_> = node.state().indices().cloned().collect();
        let stats = node.stats();
        let (cluster_report, reports, activity) = tokio::join!(
            stats.cluster_report(&indices, Detail::Basic),
            stats.describe_nodes(),
            stats.activity()
        );
        Ok(tokio::task::block_in_place(|| {
            let (shown, left_out) = choose(&cluster_report, &indices, &filter);
            let stats: Vec<_> = indices.iter().map(|index| cluster_report.stats(index)).collect();
            let health = cluster_report.health(&indices);
            Reply::json(&json!({
                "cluster": cluster_report.state.cluster.name,
                "release": RELEASE,
                "status": health.status,
                "reasons": reasons(&cluster_report, &indices),
                "totals": {
                    "indices": indices.len(),
                    "documents": stats.iter().map(|it| it.primaries.storage.docs).sum::<u64>(),
                    "bytes": stats.iter().map(|it| it.total.storage.store_bytes).sum::<u64>(),
                    "serving": health.active,
                    "copies": health.active + health.initializing + health.unassigned,
                },
                "pods": pods(&cluster_report, &indices, &reports),
                "indices": shown.iter().map(|index| render_index(&cluster_report, index)).collect::<Value>(),
                "left_out": left_out,
                "recoveries": recoveries(&cluster_report, &indices),
                "activity": activity,
                "bounds_micros": BOUNDS_MICROS,
            }))
        }))
    })
}

/// The indices to draw, and how many more have `filter` in their names.
fn choose(
    cluster_report: &ClusterReport,
    indices: &[Arc<Index>],
    filter: &str,
) -> (Vec<Arc<Index>>, usize) {
    let mut chosen: Vec<_> =
        indices.iter().filter(|index| index.name().contains(filter)).cloned().collect();
    chosen.sort_by_cached_key(|index| {
        let health = cluster_report.health(std::slice::from_ref(index));
        (health.status, Reverse(health.relocating > 0))
    });
    let mut copies = 0;
    let fitting = chosen.iter().take(MAX_INDICES).take_while(|index| {
        let has_room = copies < MAX_COPIES;
        copies += index.meta.table.shards.len() * (index.meta.replicas as usize + 1);
        has_room
    });
    let left_out = chosen.split_off(fitting.count()).len();
    (chosen, left_out)
}

/// Includes pods that are gone, as long as shard copies are assigned to them.
fn pods(
    cluster_report: &ClusterReport,
    indices: &[Arc<Index>],
    reports: &BTreeMap<PodName, NodeReport>,
) -> Value {
    let members = &cluster_report.state.cluster.members;
    let shards = indices.iter().flat_map(|index| &index.meta.table.shards);
    let absent = shards.flat_map(|shard| absent_pods(cluster_report, shard));
    let names: BTreeSet<_> = members.keys().chain(&cluster_report.nodes).chain(absent).collect();
    let render = |name: &PodName| {
        let process = reports.get(name).map(|report| &report.process);
        json!({
            "name": name,
            "zone": members.get(name).and_then(|member| member.zone.as_ref()),
            "answers": cluster_report.nodes.contains(name),
            "memory_bytes": process.and_then(|it| it.anonymous_bytes),
            "disk": process.and_then(|it| it.disk),
        })
    };
    names.into_iter().map(render).collect()
}

fn render_index(cluster_report: &ClusterReport, index: &Arc<Index>) -> Value {
    let (stats, shards) = (cluster_report.stats(index), &index.meta.table.shards);
    json!({
        "name": index.name(),
        "status": cluster_report.health(std::slice::from_ref(index)).status,
        "closed": index.is_closed(),
        "documents": stats.primaries.storage.docs,
        "bytes": stats.total.storage.store_bytes,
        "copies": shards.iter().flat_map(|it| copies(cluster_report, index, it)).collect::<Value>(),
    })
}

fn copies(cluster_report: &ClusterReport, index: &Index, shard: &ShardState) -> Vec<Value> {
    let render = |pod: Option<&PodName>, state: &str| {
        let is_primary = pod.is_some() && pod == shard.primary_pod();
        json!({"shard": shard.id.number(), "pod": pod, "primary": is_primary, "state": state})
    };
    let views = cluster_report.copies(index, shard);
    let present =
        views.iter().filter_map(|copy| Some(render(Some(copy.pod.as_ref()?), state(copy))));
    let absent =
        absent_pods(cluster_report, shard).into_iter().map(|pod| render(Some(pod), "lost"));
    // One entry stands for all of a shard's unassigned copies, since there may be hundreds.
    let lacking = (unassigned_copies(index, shard) > 0).then(|| render(None, "unplaced"));
    present.chain(absent).chain(lacking).collect()
}

fn state(copy: &CopyView) -> &'static str {
    match copy.state {
        _ if copy.report.as_ref().is_some_and(|report| report.failure.is_some()) => "failed",
        CopyState::Started => "serving",
        CopyState::Relocating => "leaving",
        CopyState::Initializing | CopyState::Unassigned => "recovering",
    }
}

fn recoveries(cluster_report: &ClusterReport, indices: &[Arc<Index>]) -> Value {
    let all = indices.iter().flat_map(|index| {
        let recovering =
            cluster_report.copies_of(index).filter(|(_, copy)| state(copy) == "recovering");
        recovering.filter_map(|(shard, copy)| {
            let recovery = copy.report?.recovery;
            Some(json!({
                "index": index.name(),
                "shard": shard.id.number(),
                "from": recovery.source,
                "to": copy.pod,
                "stage": recovery.stage,
                "bytes": recovery.bytes,
                "bytes_done": recovery.bytes_done,
            }))
        })
    });
    all.take(MAX_RECOVERIES).collect()
}
