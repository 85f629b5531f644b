//! `_cluster/stats`: sums over the selected nodes, and over the shard copies that they hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use sakuin_dsl::Result;
use sakuin_dsl::json::Map;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Request, defer};
use sakuin_state::Index;
use sakuin_stats::{Capacity, CopyStats, Disk, NodeReport};
use serde_json::{Value, json};

use super::node_stats::{render_disk, render_memory};
use super::node_views::{NodeView, NodeViews, ROLES};
use super::off_worker;
use crate::indices::render_sections;
use crate::units::UNKNOWN;

pub(super) fn stats(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (filters, human) = (request.list("node_id").unwrap_or_default(), request.flag("human")?);
    request.duration("timeout")?;
    request.flag("flat_settings")?;
    // There are no remote clusters to include.
    request.flag("include_remotes")?;
    defer(async move {
        let nodes = NodeViews::gather(&node, &filters, true).await;
        off_worker(&node, move || {
            let state = &nodes.cluster_report.state;
            let indices: Vec<_> = state.indices().cloned().collect();
            let mut reply = nodes.header();
            reply["cluster_uuid"] = super::cluster_uuid(&state.cluster).into();
            reply["timestamp"] = Timestamp::now().as_millisecond().into();
            reply["status"] = nodes.cluster_report.health(&indices).status.as_str().into();
            reply["indices"] = render_indices(&nodes, &indices);
            reply["nodes"] = render_nodes(&nodes.views);
            Ok(crate::units::reply(reply, human))
        })
        .await
    })
}

fn render_indices(nodes: &NodeViews, indices: &[Arc<Index>]) -> Value {
    let pods: BTreeSet<_> = nodes.views.iter().map(|view| &view.member.name).collect();
    let (mut all, mut of_primaries) = (CopyStats::default(), CopyStats::default());
    // The copies and the primaries of each index that has any on the selected nodes.
    let mut counts: Vec<(u64, u64)> = Vec::new();
    for index in indices {
        let (mut copies, mut primaries) = (0, 0);
        for (_, copy) in nodes.cluster_report.copies_of(index) {
            let is_selected = copy.pod.as_ref().is_some_and(|pod| pods.contains(pod));
            let is_counted = is_selected && copy.state.is_active();
            let Some(report) = copy.report.filter(|_| is_counted) else { continue };
            copies += 1;
            all.add(&report.stats);
            if copy.is_primary {
                primaries += 1;
                of_primaries.add(&report.stats);
            }
        }
        counts.extend((copies > 0).then_some((copies, primaries)));
    }
    let mut sections = render_sections(&all);
    json!({
        "count": counts.len(),
        "shards": render_shards(&counts),
        "docs": render_sections(&of_primaries)["docs"].take(),
        "store": sections["store"].take(),
        "fielddata": sections["fielddata"].take(),
        "query_cache": sections["query_cache"].take(),
        "segments": sections["segments"].take(),
        "completion": {"size_in_bytes": UNKNOWN},
        "mappings": render_mappings(indices),
    })
}

fn render_shards(counts: &[(u64, u64)]) -> Value {
    if counts.is_empty() {
        return json!({});
    }
    let replication = |&(copies, primaries): &(u64, u64)| match primaries {
        0 => 0.0,
        _ => (copies - primaries) as f64 / primaries as f64,
    };
    let sums = counts.iter().fold((0, 0), |sums, it| (sums.0 + it.0, sums.1 + it.1));
    let factors = || counts.iter().map(replication);
    json!({
        "total": sums.0,
        "primaries": sums.1,
        "replication": replication(&sums),
        "index": {
            "shards": spread(counts.iter().map(|it| it.0)),
            "primaries": spread(counts.iter().map(|it| it.1)),
            "replication": {
                "min": factors().reduce(f64::min),
                "max": factors().reduce(f64::max),
                "avg": factors().sum::<f64>() / counts.len() as f64,
            },
        },
    })
}

fn spread(values: impl Iterator<Item = u64>) -> Value {
    let values: Vec<_> = values.collect();
    json!({
        "min": values.iter().min().unwrap_or(&0),
        "max": values.iter().max().unwrap_or(&0),
        "avg": values.iter().sum::<u64>() as f64 / values.len().max(1) as f64,
    })
}

/// Counts fields by type. It reads the mappings' JSON, so that no idle index is compiled.
fn render_mappings(indices: &[Arc<Index>]) -> Value {
    let mut by_type = BTreeMap::<&str, (u64, u64)>::new();
    for index in indices {
        let mut here = BTreeMap::<&str, u64>::new();
        let mut parents: Vec<&Map> = vec![&index.meta.definition.mappings];
        while let Some(parent) = parents.pop() {
            let groups = ["properties", "fields"].map(|key| parent.get(key)?.as_object());
            let fields = groups.into_iter().flatten().flat_map(|it| it.values());
            for field in fields.filter_map(Value::as_object) {
                let kind = field.get("type").and_then(Value::as_str).unwrap_or("object");
                *here.entry(kind).or_default() += 1;
                parents.push(field);
            }
        }
        for (kind, count) in here {
            let sums = by_type.entry(kind).or_default();
            *sums = (sums.0 + count, sums.1 + 1);
        }
    }
    let types = by_type.iter().map(
        |(name, (count, indices))| json!({"name": name, "count": count, "index_count": indices}),
    );
    json!({
        "total_field_count": by_type.values().map(|it| it.0).sum::<u64>(),
        "field_types": types.collect::<Value>(),
    })
}

/// Each distinct text under `key`, with how many nodes have it.
fn tally<'a>(key: &str, texts: impl Iterator<Item = &'a String>) -> Value {
    let mut counts = BTreeMap::<&str, u64>::new();
    texts.for_each(|text| *counts.entry(text).or_default() += 1);
    counts.into_iter().map(|(text, count)| json!({key: text, "count": count})).collect()
}

fn render_nodes(views: &[NodeView]) -> Value {
    let reports = || views.iter().map(|view| &view.report);
    let sum = |figure: fn(&NodeReport) -> Option<u64>| reports().filter_map(figure).sum::<u64>();
    let mut count = json!({"total": views.len(), "coordinating_only": 0, "ingest": 0});
    for role in ROLES {
        count[role] = views.len().into();
    }
    let memory = Capacity {
        total_bytes: sum(|it| Some(it.machine.memory?.total_bytes)),
        free_bytes: sum(|it| Some(it.machine.memory?.free_bytes)),
    };
    let cores = sum(|it| Some(it.process.cores as u64));
    json!({
        "count": count,
        "versions": reports().map(|it| &it.api_version).collect::<BTreeSet<_>>(),
        "os": {
            "available_processors": cores,
            "allocated_processors": cores,
            "names": tally("name", reports().map(|it| &it.machine.os_name)),
            "pretty_names":
                tally("pretty_name", reports().filter_map(|it| it.machine.pretty_name.as_ref())),
            "architectures": tally("arch", reports().map(|it| &it.machine.architecture)),
            "mem": render_memory(memory),
        },
        "process": {
            "cpu": {"percent": sum(|it| it.machine.cpu.process)},
            "open_file_descriptors": open_files(views),
        },
        "jvm": {
            "max_uptime_in_millis": reports().map(|it| it.uptime_millis).max().unwrap_or(0),
            "versions": [],
            "mem": {
                "heap_used_in_bytes": sum(|it| it.process.anonymous_bytes),
                "heap_max_in_bytes": sum(|it| it.process.max_bytes),
            },
            "threads": sum(|it| it.process.threads),
        },
        "fs": render_disk(sum_disks(views)),
        "plugins": [],
        "discovery_types": {},
        "network_types": {"http_types": {}, "transport_types": {}},
        "packaging_types": [],
        "ingest": {"number_of_pipelines": 0, "processor_stats": {}},
    })
}

/// Clients read this average as a whole number.
fn open_files(views: &[NodeView]) -> Value {
    let mut files = spread(views.iter().filter_map(|view| view.report.process.open_files));
    files["avg"] = (files["avg"].as_f64().unwrap_or(0.0) as u64).into();
    files
}

/// Nodes at one address that use one mount share its space, which is counted once.
fn sum_disks(views: &[NodeView]) -> Disk {
    let distinct = views.iter().filter_map(|NodeView { member, report, .. }| {
        let mount = report.machine.mount.as_ref().map(|mount| &mount.point);
        Some(((member.http.ip(), mount), report.process.disk?))
    });
    let distinct: BTreeMap<_, Disk> = distinct.collect();
    let sum = |figure: fn(&Disk) -> u64| distinct.values().map(figure).sum::<u64>();
    Disk {
        total_bytes: sum(|it| it.total_bytes),
        free_bytes: sum(|it| it.free_bytes),
        available_bytes: sum(|it| it.available_bytes),
    }
}
