//! Decides when a reshard starts, restarts or is cancelled, and the shard count for `shards: auto`.
//! The pods do the resharding itself.

use std::borrow::Cow;

use sakuin_cluster::{MAX_SHARDS, ShardState, ShardTable, Term};
use sakuin_crds::{ObjectEvent, SearchCluster, SearchIndex, ShardCount};

use crate::{status::ConditionValue, view::NamespaceView};

/// The shard count that suits an index's size, if that is far from the current count. The gap
/// between the two thresholds keeps `shards: auto` from oscillating.
pub(crate) fn recommended_shard_count(cluster: &SearchCluster, table: &ShardTable) -> Option<u32> {
    let (target, count) = (cluster.spec.target_shard_bytes(), table.shards.len() as u64);
    let (mean, is_measured) =
        (table.bytes() / count.max(1), table.shards.iter().all(|it| it.bytes > 0));
    let better = table.bytes().div_ceil(target).clamp(1, MAX_SHARDS.into());
    (better != count && (mean > target * 3 / 2 || (is_measured && mean < target / 4)))
        .then_some(better as u32)
}

fn wanted_count(cluster: &SearchCluster, index: &SearchIndex, table: &ShardTable) -> u32 {
    match (index.counts().shards, table.target_shards()) {
        (ShardCount::Fixed(count), _) => count,
        (ShardCount::Auto, []) => {
            recommended_shard_count(cluster, table).unwrap_or(table.shards.len() as u32)
        }
        (ShardCount::Auto, targets) => targets.len() as u32,
    }
}

pub(crate) fn decide(
    view: &NamespaceView<'_>,
    cluster: &SearchCluster,
    index: &SearchIndex,
    table: &mut Cow<'_, ShardTable>,
) -> Option<ObjectEvent> {
    if index.in_force().is_none() || !table.has_started() {
        return None;
    }
    let (wanted, count) = (wanted_count(cluster, index, table), table.shards.len());
    if wanted as usize == count {
        table.reshard.as_ref()?;
        table.to_mut().cancel_reshard();
        return Some(ObjectEvent::normal(
            "ReshardCancelled",
            format!("Staying with {count} shards."),
        ));
    }
    let is_lost = |shard: &ShardState| {
        let seconds = cluster.spec.rebuild_after_seconds;
        let is_gone =
            shard.in_sync.iter().all(|it| view.liveness.has_been_away_for(&it.pod, seconds));
        shard.term > Term(0) && (shard.primary.is_none() || is_gone)
    };
    let failure = table.reshard.as_ref().and_then(|reshard| {
        let lost = reshard.targets.iter().find(|target| is_lost(&target.shard));
        let lost = lost.map(|target| format!("new shard {} has lost its copies", target.shard.id));
        reshard.failure.clone().or(lost)
    });
    if cluster.spec.paused || (table.target_shards().len() == wanted as usize && failure.is_none())
    {
        return None;
    }
    table.to_mut().begin_reshard(wanted);
    Some(match failure {
        Some(why) => ObjectEvent {
            warning: true,
            reason: "ReshardRestarted".into(),
            message: format!("Starting again: {why}."),
        },
        None => ObjectEvent::normal(
            "ReshardBegun",
            format!("Building {wanted} shards to replace {count}."),
        ),
    })
}

/// The `Sharded` condition.
pub(crate) fn condition(
    cluster: &SearchCluster,
    index: &SearchIndex,
    table: &ShardTable,
) -> ConditionValue {
    let (wanted, count) = (wanted_count(cluster, index, table), table.shards.len());
    if wanted as usize == count && table.reshard.is_none() {
        return ConditionValue::satisfied("Sharded", format!("The index has {count} shards."));
    }
    let change = format!("Going from {count} to {wanted} shards");
    match &table.reshard {
        _ if cluster.spec.paused => {
            ConditionValue::pending("Paused", format!("{change} waits for spec.paused."))
        }
        None => ConditionValue::pending("Resharding", format!("{change}.")),
        Some(reshard) => match (reshard.waiting_for(), reshard.percent()) {
            (Some(why), _) => {
                ConditionValue::failed("ReshardWaiting", format!("{change} waits: {why}."))
            }
            (None, 100) => {
                ConditionValue::pending("Resharding", format!("{change}: built, and catching up."))
            }
            (None, percent) => {
                ConditionValue::pending("Resharding", format!("{change}: {percent}% built."))
            }
        },
    }
}
