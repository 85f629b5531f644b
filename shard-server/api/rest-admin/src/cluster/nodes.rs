//! `_nodes` and `_nodes/stats`: information and statistics about each node.

use std::sync::Arc;

use sakuin_cluster::Member;
use sakuin_dsl::Result;
use sakuin_dsl::json::matches_pattern;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_rest::{Privilege, Routes};
use sakuin_stats::{CopyStats, Detail, NodeReport};
use serde_json::{Value, json};

use crate::indices::{Sections, StatsView};
use crate::units::add_human_fields;

const INFO_SECTIONS: &[&str] = &["os", "process", "thread_pool", "transport", "http"];
const NODE_STATS_SECTIONS: &[&str] = &["indices", "process", "thread_pool", "fs"];

pub(super) fn routes(routes: &mut Routes) {
    for path in ["/_nodes", "/_nodes/{node_id}", "/_nodes/{node_id}/{metric}"] {
        routes.add("GET", path, Privilege::MonitorCluster, info);
    }
    for prefix in ["/_nodes/stats", "/_nodes/{node_id}/stats"] {
        for suffix in ["", "/{metric}", "/{metric}/{index_metric}"] {
            routes.add("GET", &format!("{prefix}{suffix}"), Privilege::MonitorCluster, stats);
        }
    }
}

pub(crate) struct NodeView {
    pub(crate) member: Arc<Member>,
    pub(crate) report: NodeReport,
    pub(crate) copies: usize,
    pub(crate) stats: CopyStats,
}

/// The reachable nodes that match one of `selectors`, or all of them if it is empty. Shard copies
/// are counted only if `with_copies` is set.
pub(crate) async fn node_views(
    node: &Arc<Node>,
    selectors: &[String],
    with_copies: bool,
) -> Vec<NodeView> {
    let indices: Vec<_> = node.state().indices().filter(|_| with_copies).cloned().collect();
    let stats = node.stats();
    let (cluster_report, reports) =
        tokio::join!(stats.cluster_report(&indices, Detail::Searches), stats.describe_nodes());
    let selects = |selector: &String, member: &Member| match selector.as_str() {
        "_all" | "data:true" => true,
        "_local" => member.name == *node.name(),
        _ => [member.name.as_str(), &member.host, &member.http.ip().to_string()]
            .iter()
            .any(|name| matches_pattern(selector, name)),
    };
    let views = reports.into_iter().filter_map(|(pod, report)| {
        let member = Arc::clone(cluster_report.state.cluster.members.get(&pod)?);
        let is_wanted = selectors.is_empty() || selectors.iter().any(|it| selects(it, &member));
        let (copies, stats) = cluster_report.held_by(&pod);
        is_wanted.then_some(NodeView { member, report, copies, stats })
    });
    views.collect()
}

fn info(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let mut selectors = request.list("node_id").unwrap_or_default();
    let mut metrics = request.list("metric");
    // `/_nodes/http` names a section where `/_nodes/a-pod` names a node.
    if metrics.is_none() && selectors.iter().all(|it| INFO_SECTIONS.contains(&it.as_str())) {
        metrics = Some(std::mem::take(&mut selectors));
    }
    let sections = Sections::new(metrics.unwrap_or_default(), INFO_SECTIONS)?;
    request.flag("flat_settings")?;
    answer(node, request, selectors, false, move |view| sections.filter(render_info(view)))
}

fn stats(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let sections = Sections::new(request.list("metric").unwrap_or_default(), NODE_STATS_SECTIONS)?;
    let of_indices = StatsView::read(request, "index_metric")?;
    let selectors = request.list("node_id").unwrap_or_default();
    answer(node, request, selectors, true, move |view| {
        sections.filter(render_node_stats(view, &of_indices))
    })
}

fn answer(
    node: Arc<Node>,
    request: &Request,
    selectors: Vec<String>,
    with_copies: bool,
    render: impl Fn(&NodeView) -> Value + Send + 'static,
) -> Result<PendingReply> {
    let human = request.flag("human")?;
    request.duration("timeout")?;
    defer(async move {
        let views = node_views(&node, &selectors, with_copies).await;
        let cluster = &node.state().cluster;
        let total =
            if selectors.is_empty() { cluster.members.len().max(views.len()) } else { views.len() };
        let mut reply = json!({
            "_nodes": {"total": total, "successful": views.len(), "failed": total - views.len()},
            "cluster_name": cluster.name,
            "nodes": views.iter().map(|it| (it.member.name.as_str(), render(it))).collect::<Value>(),
        });
        if human {
            add_human_fields(&mut reply);
        }
        Ok(Reply::json(&reply))
    })
}

fn identity(member: &Member) -> Value {
    json!({
        "name": member.name,
        "transport_address": member.peer,
        "host": member.host,
        "ip": member.http.ip(),
        "roles": ["data"],
        "attributes": member.zone.iter().map(|zone| ("zone", zone.as_str())).collect::<Value>(),
    })
}

fn render_info(NodeView { member, report, .. }: &NodeView) -> Value {
    let mut node = identity(member);
    node["version"] = report.api_version.as_str().into();
    node["sakuin_version"] = report.release.as_str().into();
    node["os"] = json!({"available_processors": report.process.cores, "allocated_processors": report.process.cores});
    node["process"] = json!({"id": report.process.id});
    let pools = report.pools.iter().map(|pool| {
        (
            &pool.name,
            json!({"type": "fixed", "size": pool.max_threads, "queue_size": pool.max_queued}),
        )
    });
    node["thread_pool"] = pools.collect();
    node["transport"] = json!({"bound_address": [member.peer], "publish_address": member.peer});
    node["http"] = json!({"bound_address": [member.http], "publish_address": member.http});
    node
}

fn render_node_stats(
    NodeView { member, report, stats, .. }: &NodeView,
    of_indices: &StatsView,
) -> Value {
    let (mut node, process) = (identity(member), &report.process);
    node["indices"] = of_indices.render(stats);
    node["process"] = json!({
        "uptime_in_millis": report.uptime_millis,
        "cpu": {"total_in_millis": process.cpu_millis},
        "mem": {"resident_in_bytes": process.resident_bytes, "anonymous_in_bytes": process.anonymous_bytes},
    });
    let pools = report.pools.iter().map(|pool| {
        let stats = json!({
            "threads": pool.threads,
            "queue": pool.queued,
            "active": pool.active,
            "rejected": pool.rejected,
            "completed": pool.completed,
        });
        (&pool.name, stats)
    });
    node["thread_pool"] = pools.collect();
    node["fs"] = json!({"total": process.disk.map(|disk| json!({
        "total_in_bytes": disk.total_bytes,
        "free_in_bytes": disk.available_bytes,
        "available_in_bytes": disk.available_bytes,
    }))});
    node
}
