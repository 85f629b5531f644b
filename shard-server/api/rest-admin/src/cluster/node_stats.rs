//! `_nodes/stats`: each node's indices, disk, CPU, memory and thread pools, under the names that
//! monitoring tools expect.

use std::collections::BTreeMap;
use std::sync::Arc;

use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Request, defer};
use sakuin_stats::{Capacity, ClusterReport, ControlGroups, CopyStats, Disk, NodeReport};
use sakuin_units::format_byte_size;
use serde_json::{Value, json};

use super::node_views::{NodeView, NodeViews, identity};
use crate::indices::{Level, Metrics, Sections, StatsView};
use crate::units::percent;

const METRICS: Metrics = Metrics {
    reported: &[
        "indices",
        "os",
        "process",
        "jvm",
        "thread_pool",
        "fs",
        "http",
        "breakers",
        "ingest",
    ],
    unmeasured: &[
        "adaptive_selection",
        "allocations",
        "discovery",
        "indexing_pressure",
        "repositories",
        "script",
        "script_cache",
        "transport",
    ],
};

pub(super) fn stats(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let sections = Sections::new(request.list("metric").unwrap_or_default(), &METRICS)?;
    if request.param("index_metric").is_some() && !sections.contains("indices") {
        return Err(Error::illegal_argument(
            "the request contains index metrics, but [indices] is not among its metrics",
        ));
    }
    let of_indices = StatsView::read(request, "index_metric")?;
    let level = match request.param("level") {
        Some("node") => Level::Cluster,
        _ => Level::read(request, Level::Cluster)?,
    };
    let (filters, human) = (request.list("node_id").unwrap_or_default(), request.flag("human")?);
    request.duration("timeout")?;
    defer(async move {
        let nodes = NodeViews::gather(&node, &filters, sections.contains("indices")).await;
        let each = nodes.views.iter().map(|view| {
            let indices = render_indices(view, &nodes.cluster_report, &of_indices, level);
            (view.member.name.as_str(), sections.filter(render(view, indices)))
        });
        let mut reply = nodes.header();
        reply["nodes"] = each.collect();
        let warnings = sections.warnings().chain(of_indices.warnings());
        Ok(crate::units::reply(reply, human).with_warnings(warnings))
    })
}

fn render(NodeView { member, report, .. }: &NodeView, indices: Value) -> Value {
    let (mut node, process) = (identity(member), &report.process);
    node["timestamp"] = report.timestamp_millis.into();
    node["indices"] = indices;
    node["os"] = render_os(report);
    node["process"] = json!({
        "timestamp": report.timestamp_millis,
        "uptime_in_millis": report.uptime_millis,
        "open_file_descriptors": process.open_files,
        "max_file_descriptors": process.max_open_files,
        "cpu": {"percent": report.machine.cpu.process, "total_in_millis": process.cpu_millis},
        "mem": {
            "total_virtual_in_bytes": process.virtual_bytes,
            "resident_in_bytes": process.resident_bytes,
            "anonymous_in_bytes": process.anonymous_bytes,
        },
    });
    node["jvm"] = render_jvm(report);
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
    node["fs"] = render_fs(report);
    node["http"] = json!({
        "current_open": report.open_connections,
        "total_opened": report.opened_connections,
        "routes": {},
    });
    node["breakers"] = json!({"parent": {
        "limit_size_in_bytes": report.budget.limit_bytes,
        "limit_size": format_byte_size(report.budget.limit_bytes),
        "estimated_size_in_bytes": report.budget.reserved_bytes,
        "estimated_size": format_byte_size(report.budget.reserved_bytes),
        "overhead": 1.0,
        "tripped": report.budget.refusals,
    }});
    // There are no pipelines, so no document has been through one.
    let total = json!({"count": 0, "time_in_millis": 0, "current": 0, "failed": 0});
    node["ingest"] = json!({"total": total, "pipelines": {}});
    node
}

fn render_indices(
    node: &NodeView,
    cluster_report: &ClusterReport,
    view: &StatsView,
    level: Level,
) -> Value {
    let mut reply = view.render(&node.stats);
    if level == Level::Cluster {
        return reply;
    }
    let mut by_index = BTreeMap::<&str, BTreeMap<u32, &CopyStats>>::new();
    for (shard, copy) in cluster_report.copies_on(&node.member.name) {
        if let Some(index) = cluster_report.state.index_by_uuid(&shard.index) {
            by_index.entry(index.name()).or_default().insert(shard.shard.number(), &copy.stats);
        }
    }
    let each = by_index.into_iter().map(|(index, shards)| {
        if level == Level::Shards {
            let each = shards.iter().map(|(id, stats)| json!({id.to_string(): view.render(stats)}));
            return (index, each.collect::<Value>());
        }
        let mut sum = CopyStats::default();
        shards.values().for_each(|stats| sum.add(stats));
        (index, view.render(&sum))
    });
    reply[if level == Level::Shards { "shards" } else { "indices" }] = each.collect();
    reply
}

fn render_os(report: &NodeReport) -> Value {
    let machine = &report.machine;
    let load = ["1m", "5m", "15m"].into_iter().zip(report.process.load.iter().copied());
    let mut os = json!({
        "timestamp": report.timestamp_millis,
        "cpu": {"percent": machine.cpu.machine, "load_average": load.collect::<Value>()},
        "mem": machine.memory.map(render_memory),
        "swap": machine.swap.map(render_capacity),
    });
    if let Some(groups) = render_groups(&machine.groups) {
        os["cgroup"] = groups;
    }
    os
}

fn render_capacity(capacity: Capacity) -> Value {
    json!({
        "total_in_bytes": capacity.total_bytes,
        "free_in_bytes": capacity.free_bytes,
        "used_in_bytes": capacity.used_bytes(),
    })
}

pub(super) fn render_memory(memory: Capacity) -> Value {
    let (mut reply, used) =
        (render_capacity(memory), percent(memory.used_bytes(), memory.total_bytes));
    reply["adjusted_total_in_bytes"] = memory.total_bytes.into();
    reply["free_percent"] = 100u64.saturating_sub(used).into();
    reply["used_percent"] = used.into();
    reply
}

fn render_groups(groups: &ControlGroups) -> Option<Value> {
    let (cpu, memory) = (groups.cpu.as_ref()?, groups.memory.as_ref()?);
    let or_none = |micros: Option<u64>| micros.map_or(Value::from(-1), Value::from);
    Some(json!({
        "cpuacct": {"control_group": cpu.path, "usage_nanos": cpu.usage_nanos},
        "cpu": {
            "control_group": cpu.path,
            "cfs_period_micros": or_none(cpu.period_micros),
            "cfs_quota_micros": or_none(cpu.quota_micros),
            "stat": {
                "number_of_elapsed_periods": cpu.periods,
                "number_of_times_throttled": cpu.throttled_periods,
                "time_throttled_nanos": cpu.throttled_nanos,
            },
        },
        // Elasticsearch writes these two as strings.
        "memory": {
            "control_group": memory.path,
            "limit_in_bytes": memory.limit_bytes.map_or("max".into(), |it| it.to_string()),
            "usage_in_bytes": memory.usage_bytes.to_string(),
        },
    }))
}

/// There is no JVM. The heap is the memory that no file backs, and its maximum is the node's limit.
fn render_jvm(report: &NodeReport) -> Value {
    let process = &report.process;
    // Nothing is ever collected, but tools look these two collectors up by name.
    let never_run = json!({"collection_count": 0, "collection_time_in_millis": 0});
    let (heap, limit) = (process.anonymous_bytes, process.max_bytes);
    let mapped = process.resident_bytes.zip(heap).map(|(all, heap)| all.saturating_sub(heap));
    json!({
        "timestamp": report.timestamp_millis,
        "uptime_in_millis": report.uptime_millis,
        "mem": {
            "heap_used_in_bytes": heap,
            "heap_used_percent": heap.zip(limit).map(|(heap, limit)| percent(heap, limit)),
            "heap_committed_in_bytes": heap,
            "heap_max_in_bytes": limit,
            "non_heap_used_in_bytes": mapped,
            "non_heap_committed_in_bytes": mapped,
            "pools": {},
        },
        "threads": {"count": process.threads},
        "gc": {"collectors": {"young": never_run, "old": never_run}},
        "buffer_pools": {},
    })
}

pub(super) fn render_disk(disk: Disk) -> Value {
    json!({
        "total_in_bytes": disk.total_bytes,
        "free_in_bytes": disk.free_bytes,
        "available_in_bytes": disk.available_bytes,
    })
}

fn render_fs(NodeReport { process, machine, timestamp_millis, .. }: &NodeReport) -> Value {
    let data = process.disk.map(|disk| {
        let mut data = render_disk(disk);
        data["path"] = machine.data_path.as_str().into();
        if let Some(mount) = &machine.mount {
            data["mount"] = format!("{} ({})", mount.point, mount.device).into();
            data["type"] = mount.file_system.as_str().into();
        }
        data
    });
    json!({
        "timestamp": timestamp_millis,
        "total": process.disk.map(render_disk),
        "data": data.into_iter().collect::<Value>(),
    })
}
