//! `_cluster/health`: reports green, yellow or red and the shard counts, and can wait for a
//! condition.

use std::ops::RangeInclusive;
use std::sync::Arc;

use sakuin_cluster::Health;
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_state::{Index, IndexOptions};
use sakuin_stats::{ActiveShardCount, ClusterReport, HealthGoal, HealthReport, ShardCounts};
use serde_json::{Value, json};

use crate::indices::Level;

pub(super) fn health(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (expression, options) =
        (request.path("index"), request.index_options(IndexOptions::EVERYTHING)?);
    let goal = HealthGoal {
        status: read_health(request, "wait_for_status")?,
        nodes: request.param("wait_for_nodes").map(node_range).transpose()?,
        active: request
            .param("wait_for_active_shards")
            .map(str::parse::<ActiveShardCount>)
            .transpose()?,
        active_per_shard: None,
        no_relocating: request.flag("wait_for_no_relocating_shards")?,
        no_initializing: request.flag("wait_for_no_initializing_shards")?,
    };
    // Changes do not queue, so there are never events to wait for.
    request.param("wait_for_events");
    let (level, timeout) = (Level::read(request, Level::Cluster)?, request.timeout()?);
    // Any user may see the health of the whole cluster, but not the names of its indices.
    let is_total = expression.is_empty() && level == Level::Cluster;
    let node = if is_total { node.with_authorization(None) } else { node };
    defer(async move {
        let report = node.stats().health(&expression, &options, &goal, timeout).await?;
        Ok(Reply::json(&render(&report, level)).with_status(if report.timed_out {
            408
        } else {
            200
        }))
    })
}

pub(crate) fn read_health(request: &Request, name: &str) -> Result<Option<Health>> {
    let parse = |text: &str| {
        let mut colours = [Health::Green, Health::Yellow, Health::Red].into_iter();
        let found = colours.find(|colour| colour.as_str().eq_ignore_ascii_case(text));
        found.ok_or_else(|| {
            Error::illegal_argument(format!("unknown cluster health status [{text}]"))
        })
    };
    request.param(name).map(parse).transpose()
}

/// `3`, `>=3`, `ge(3)` and the like.
fn node_range(text: &str) -> Result<RangeInclusive<usize>> {
    let invalid =
        || Error::illegal_argument(format!("cannot parse [wait_for_nodes] value [{text}]"));
    let (operator, number) =
        text.split_at(text.find(|c: char| c.is_ascii_digit()).ok_or_else(invalid)?);
    let number: usize = number.trim_end_matches(')').parse().map_err(|_| invalid())?;
    Ok(match operator {
        "" => number..=number,
        ">=" | "ge(" => number..=usize::MAX,
        ">" | "gt(" => number.saturating_add(1)..=usize::MAX,
        "<=" | "le(" => 0..=number,
        "<" | "lt(" => 0..=number.saturating_sub(1),
        _ => return Err(invalid()),
    })
}

fn render(
    HealthReport { cluster_report, indices, counts, timed_out }: &HealthReport,
    level: Level,
) -> Value {
    let mut reply = json!({
        "cluster_name": cluster_report.state.cluster.name,
        "status": counts.status,
        "timed_out": timed_out,
        "number_of_nodes": cluster_report.nodes.len(),
        "number_of_data_nodes": cluster_report.nodes.len(),
        "active_primary_shards": counts.active_primaries,
    });
    add_counts(&mut reply, counts);
    for never in [
        "delayed_unassigned_shards",
        "number_of_pending_tasks",
        "number_of_in_flight_fetch",
        "task_max_waiting_in_queue_millis",
    ] {
        reply[never] = 0.into();
    }
    reply["active_shards_percent_as_number"] = counts.active_percent().into();
    if level >= Level::Indices {
        reply["indices"] =
            indices.iter().map(|it| (it.name(), render_index(cluster_report, it, level))).collect();
    }
    reply
}

fn render_index(cluster_report: &ClusterReport, index: &Arc<Index>, level: Level) -> Value {
    let (counts, shards) =
        (cluster_report.health(std::slice::from_ref(index)), &index.meta.table.shards);
    let mut reply = json!({
        "status": counts.status,
        "number_of_shards": shards.len(),
        "number_of_replicas": index.meta.replicas,
        "active_primary_shards": counts.active_primaries,
    });
    add_counts(&mut reply, &counts);
    if level == Level::Shards {
        let each = shards.iter().map(|shard| {
            let counts = cluster_report.shard_health(index, shard);
            let mut reply =
                json!({"status": counts.status, "primary_active": counts.active_primaries > 0});
            add_counts(&mut reply, &counts);
            (shard.id.to_string(), reply)
        });
        reply["shards"] = each.collect();
    }
    reply
}

fn add_counts(reply: &mut Value, counts: &ShardCounts) {
    reply["active_shards"] = counts.active.into();
    reply["relocating_shards"] = counts.relocating.into();
    reply["initializing_shards"] = counts.initializing.into();
    reply["unassigned_shards"] = counts.unassigned.into();
    reply["unassigned_primary_shards"] = counts.unassigned_primaries.into();
}
