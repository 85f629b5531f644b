//! `_nodes`: the facts about each node that do not change while it runs.

use std::sync::Arc;

use sakuin_dsl::json::Map;
use sakuin_dsl::{Result, settings};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Request, defer};
use serde_json::{Value, json};

use super::node_views::{NodeView, NodeViews, identity};
use crate::indices::{Metrics, Sections};

const METRICS: Metrics = Metrics {
    reported: &[
        "settings",
        "os",
        "process",
        "jvm",
        "thread_pool",
        "transport",
        "http",
        "plugins",
        "modules",
        "ingest",
    ],
    unmeasured: &["aggregations", "indices", "remote_cluster_server", "search_pipelines"],
};

pub(super) fn info(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let mut filters = request.list("node_id").unwrap_or_default();
    let mut metrics = request.list("metric");
    // `/_nodes/http` names a section where `/_nodes/a-pod` names a node.
    if metrics.is_none() && filters.iter().all(|it| METRICS.knows(it)) {
        metrics = Some(std::mem::take(&mut filters));
    }
    let mut metrics = metrics.unwrap_or_default();
    if metrics.iter().any(|it| it == "plugins") {
        metrics.push("modules".into());
    }
    // Elasticsearch skips unknown names here. Telegraf asks for `name`, to get no section.
    for metric in metrics.iter_mut().filter(|it| !METRICS.knows(it) && *it != "_all") {
        *metric = "_none".into();
    }
    let sections = Sections::new(metrics, &METRICS)?;
    let (is_flat, human) = (request.flag("flat_settings")?, request.flag("human")?);
    request.duration("timeout")?;
    defer(async move {
        let nodes = NodeViews::gather(&node, &filters, false).await;
        let cluster = &nodes.cluster_report.state.cluster.name;
        let each = nodes
            .views
            .iter()
            .map(|it| (it.member.name.as_str(), sections.filter(render(it, cluster, is_flat))));
        let mut reply = nodes.header();
        reply["nodes"] = each.collect();
        Ok(crate::units::reply(reply, human).with_warnings(sections.warnings()))
    })
}

fn render(NodeView { member, report, .. }: &NodeView, cluster: &str, is_flat: bool) -> Value {
    let (mut node, process, machine) = (identity(member), &report.process, &report.machine);
    node["version"] = report.api_version.as_str().into();
    node["sakuin_version"] = report.release.as_str().into();
    // Typed clients require these, as they do in `GET /`.
    node["build_flavor"] = "default".into();
    node["build_type"] = "unknown".into();
    node["build_hash"] = "unknown".into();
    node["transport_version"] = 0.into();
    node["index_version"] = 0.into();
    node["component_versions"] = json!({});
    let flat: Map = [
        ("cluster.name", cluster.to_owned()),
        ("cluster.election.strategy", "none".to_owned()),
        ("node.attr.zone", member.zone.as_ref().map_or_else(String::new, |it| it.to_string())),
        ("http.type", "sakuin".to_owned()),
        ("transport.type", "sakuin".to_owned()),
        ("node.name", member.name.to_string()),
        ("path.data", machine.data_path.clone()),
        ("http.port", member.http.port().to_string()),
        ("transport.port", member.peer.port().to_string()),
    ]
    .into_iter()
    .map(|(name, value)| (name.to_owned(), value.into()))
    .collect();
    node["settings"] = if is_flat { flat } else { settings::nest(&flat) }.into();
    node["os"] = json!({
        "refresh_interval_in_millis": 1000,
        "name": machine.os_name,
        "pretty_name": machine.pretty_name.as_ref().unwrap_or(&machine.os_name),
        "arch": machine.architecture,
        "version": machine.kernel_version,
        "available_processors": process.cores,
        "allocated_processors": process.cores,
    });
    node["process"] =
        json!({"refresh_interval_in_millis": 1000, "id": process.id, "mlockall": false});
    node["jvm"] = json!({
        "pid": process.id,
        "version": report.release,
        "vm_name": "sakuin",
        "vm_version": report.release,
        "vm_vendor": "sakuin",
        "using_bundled_jdk": false,
        "start_time_in_millis": report.timestamp_millis.saturating_sub(report.uptime_millis),
        "mem": {
            "heap_init_in_bytes": 0,
            "heap_max_in_bytes": process.max_bytes,
            "non_heap_init_in_bytes": 0,
            "non_heap_max_in_bytes": 0,
            "direct_max_in_bytes": 0,
        },
        "gc_collectors": [],
        "memory_pools": [],
        "input_arguments": [],
    });
    let pools = report.pools.iter().map(|pool| {
        (
            &pool.name,
            json!({"type": "fixed", "size": pool.max_threads, "queue_size": pool.max_queued}),
        )
    });
    node["thread_pool"] = pools.collect();
    node["transport"] =
        json!({"bound_address": [member.peer], "publish_address": member.peer, "profiles": {}});
    node["http"] = json!({
        "bound_address": [member.http],
        "publish_address": member.http,
        "max_content_length_in_bytes": report.max_body_bytes,
    });
    node["plugins"] = json!([]);
    node["modules"] = json!([]);
    node["ingest"] = json!({"processors": []});
    node
}
