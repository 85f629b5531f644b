//! The status of an index that is in service.

use std::collections::HashSet;

use sakuin_cluster::{Health, Room, ShardState, Term, min_in_sync};
use sakuin_crds::{Condition, SearchCluster, SearchIndex, SearchIndexStatus, keys};
use sakuin_dsl::settings::auto_expand_replicas;

use crate::{
    Action,
    binding::Placed,
    definition, reshard,
    status::{Draft, Verdict},
    world::{World, list, name},
};

const STARTING: &str = "Starting";

pub(crate) fn report(world: &World<'_>, placed: &Placed<'_>) -> Option<Action> {
    let Placed { index, table, .. } = placed;
    let mut draft = Draft::new(world, index);
    let accepted = check_fixed_fields(placed).and_then(|()| {
        if is_accepted(index) { Ok(()) } else { definition::accept(index, &mut draft.status) }
    });
    draft.set(Condition::ACCEPTED, accepted.err().unwrap_or_else(definition::in_force));
    draft.set(Condition::READY, ready(world, placed));
    draft.set(Condition::REPLICATED, replicated(world, placed));
    let health =
        |shard: &ShardState| shard.health(index.replicas(), |pod| world.presence.is_up(pod));
    draft.status.health = table.shards.iter().map(health).min();
    draft.status.replicas = index.replicas();
    draft.status.shards = table.shards.len() as u32;
    if let Some(cluster) = world.cluster(&placed.map.spec.cluster) {
        draft.status.expanded_replicas = expanded_replicas(cluster, index);
        draft.set_quietly_at_first(Condition::SHARDED, reshard::verdict(cluster, index, table));
    }
    let can_wait = index.status.as_ref().is_some_and(|old| only_health_differs(old, &draft.status));
    draft.finish().map(|action| Action { can_wait, ..action })
}

fn only_health_differs(old: &SearchIndexStatus, new: &SearchIndexStatus) -> bool {
    let has_started = old.conditions.get(Condition::READY).is_some_and(|it| it.reason != STARTING);
    let rest = |status: &SearchIndexStatus| {
        let mut rest = SearchIndexStatus { health: None, ..status.clone() };
        rest.conditions.remove(Condition::READY);
        rest.conditions.remove(Condition::REPLICATED);
        rest
    };
    has_started && old != new && rest(old) == rest(new)
}

/// Counts volumes, and not the pods that are up, so that a restart drops no copy.
fn expanded_replicas(cluster: &SearchCluster, index: &SearchIndex) -> Option<u32> {
    let bounds = auto_expand_replicas(&index.accepted()?.settings)?;
    let status = cluster.status.as_ref().filter(|status| status.survey.complete);
    let pods = status.map(|it| it.kept_volumes().filter(|pod| !it.draining.contains(*pod)).count());
    let replicas = pods.and_then(|pods| (pods as u32).checked_sub(1)).unwrap_or(index.replicas());
    Some(replicas.clamp(*bounds.start(), *bounds.end()))
}

pub(crate) fn starting() -> Verdict {
    Verdict::not_yet(STARTING, "The shards are starting.")
}

/// The in-sync copies whose pods are up.
pub(crate) fn serving(world: &World<'_>, shard: &ShardState) -> usize {
    shard.in_sync.iter().filter(|copy| world.presence.is_up(&copy.pod)).count()
}

/// Whether the shard has had a primary, and no copy that holds all its writes is to be had.
pub(crate) fn is_stranded(world: &World<'_>, shard: &ShardState) -> bool {
    shard.term > Term(0) && (serving(world, shard) == 0 || shard.primary.is_none())
}

/// Saves reading the spec of every index on every pass.
pub(crate) fn is_accepted(index: &SearchIndex) -> bool {
    let status = index.status.as_ref().filter(|status| !status.spec_digest.is_empty());
    let accepted = status.and_then(|status| status.conditions.get(Condition::ACCEPTED));
    accepted
        .is_some_and(|it| it.holds() && Some(it.observed_generation) == index.metadata.generation)
}

fn check_fixed_fields(Placed { index, map, .. }: &Placed<'_>) -> Result<(), Verdict> {
    definition::check_shards(index)?;
    let (field, value) = if index.index_name() != map.spec.index_name {
        ("indexName", map.spec.index_name.clone())
    } else if index.spec.cluster.as_ref().is_some_and(|cluster| *cluster != map.spec.cluster) {
        ("cluster", map.spec.cluster.clone())
    } else {
        return Ok(());
    };
    Err(Verdict::no("Refused", format!("spec.{field} cannot be changed from {value}")))
}

fn ready(world: &World<'_>, Placed { index, table, .. }: &Placed<'_>) -> Verdict {
    let replicas = index.replicas();
    let those = |test: &dyn Fn(&ShardState) -> bool| -> Vec<_> {
        table.shards.iter().filter(|shard| test(shard)).collect()
    };
    let numbers = |shards: &[&ShardState]| list(shards.iter().map(|shard| shard.id));

    let stranded = those(&|shard| is_stranded(world, shard));
    if let Some(ShardState { id, term, in_sync, .. }) = stranded.first() {
        let holders = match list(in_sync.iter().map(|copy| &copy.pod)) {
            pods if pods.is_empty() => "No volume has a copy".into(),
            pods => format!("Bring back {pods} with its volume, and nothing is lost"),
        };
        let message = format!(
            "No in-sync copy of shard {} is available. For shard {id}: {holders}. Or accept losing \
             writes, and go on with the stale or empty copy of a pod that is up: \
             kubectl annotate --overwrite searchindex {} {}={id}:{term}:POD",
            numbers(&stranded),
            name(&index.metadata),
            keys::PROMOTE_STALE,
        );
        return Verdict::no("NoInSyncCopy", message);
    }
    if table.shards.iter().any(|shard| shard.term == Term(0)) {
        return starting();
    }
    let headless =
        those(&|shard| shard.health(replicas, |pod| world.presence.is_up(pod)) == Health::Red);
    if !headless.is_empty() {
        let message = format!("The primary of shard {} is away.", numbers(&headless));
        return Verdict::not_yet("FailingOver", message);
    }
    let short =
        those(&|shard| serving(world, shard) < min_in_sync(replicas).min(shard.in_sync.len()));
    if !short.is_empty() {
        let message = format!("Shard {} needs a second copy to take writes.", numbers(&short));
        return Verdict::no("TooFewCopies", message);
    }
    Verdict::yes("Serving", "Every shard takes writes.")
}

fn replicated(world: &World<'_>, Placed { index, map, table }: &Placed<'_>) -> Verdict {
    let wanted = index.replicas() as usize + 1;
    let total = wanted * table.shards.len();
    let lacking = |count: &dyn Fn(&ShardState) -> usize| -> usize {
        table.shards.iter().map(|shard| wanted.saturating_sub(count(shard))).sum()
    };
    let unplaced = lacking(&|shard| shard.assigned.len());
    if unplaced > 0 {
        let mut short = table.shards.iter().filter(|shard| shard.assigned.len() < wanted);
        let shortage = |shard| crate::space::shortage(world, &map.spec.cluster, shard, Room::fits);
        if let Some(shortage) = short.find_map(shortage) {
            let message = format!("{unplaced} of {total} copies are unplaced. {shortage}");
            return Verdict::no("Unplaced", message);
        }
        let hosts = hosts_up(world, &map.spec.cluster);
        if hosts >= wanted {
            return Verdict::not_yet("Placing", format!("Placing {unplaced} of {total} copies."));
        }
        let message = format!(
            "{unplaced} of {total} copies are unplaced: a shard's {wanted} copies need pods on \
             {wanted} different nodes, and there are pods up on {hosts}. {}",
            why_too_few_pods(world, &map.spec.cluster, wanted)
        );
        return Verdict::no("Unplaced", message);
    }
    let behind = lacking(&|shard| serving(world, shard));
    if behind > 0 {
        let message = format!("{behind} of {total} copies are away or catching up.");
        return Verdict::not_yet("CatchingUp", message);
    }
    if table.shards.iter().any(|shard| shard.assigned.len().max(shard.in_sync.len()) > wanted) {
        return Verdict::not_yet("Moving", "Copies are being moved or dropped.");
    }
    Verdict::yes("Replicated", format!("All {total} copies serve."))
}

fn hosts_up(world: &World<'_>, cluster: &str) -> usize {
    let up = world.pods(cluster).filter(|pod| world.presence.is_up(&pod.name()));
    up.filter_map(|pod| pod.host()).collect::<HashSet<_>>().len()
}

fn why_too_few_pods(world: &World<'_>, cluster: &str, wanted: usize) -> String {
    let unscheduled =
        world.pods(cluster).find_map(|pod| Some((pod.name(), pod.why_unscheduled()?)));
    let max = world.cluster(cluster).and_then(|cluster| cluster.spec.pods.max);
    match (unscheduled, max) {
        (Some((pod, why)), _) => format!("Pod {pod} cannot be scheduled: {why}"),
        (None, Some(max)) if (max as usize) < wanted => format!("The cluster's pods.max is {max}."),
        _ => "More pods are on their way.".into(),
    }
}
