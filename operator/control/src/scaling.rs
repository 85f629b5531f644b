//! How many pods the pool has, and which volumes may be deleted.
//!
//! A pod leaves in three steps, each a write to the cluster's status: it is `draining`, it says
//! itself that it is `emptied`, and it is `released` once no map names it either.

use std::collections::BTreeSet;

use sakuin_cluster::{PodName, ShardState, Term};
use sakuin_crds::{SearchCluster, SearchClusterStatus, SearchIndex, ShardMap, ordinal};
use sakuin_dsl::settings::auto_expand_replicas;

use crate::{
    status::Verdict,
    world::{World, list, name},
};

/// The pool grows by this many pods at a time, so that an absurd number of replicas does not fill
/// the namespace with pods and claims that no node has room for.
const GROWTH_STEP: u32 = 4;

/// Gives the `Scaled` condition.
pub(crate) fn resize(
    world: &World<'_>,
    cluster: &SearchCluster,
    status: &mut SearchClusterStatus,
) -> Verdict {
    let cluster_name = name(&cluster.metadata);
    let wanted = wanted_size(world, cluster, status.pods_with_volumes());
    let is_surplus = |pod: &PodName| ordinal(pod).is_some_and(|ordinal| ordinal >= wanted);
    // Until every volume has reported, what the pool holds is not known.
    let may_shrink = !cluster.spec.paused && status.survey.complete;
    let draining = status.volumes.iter().filter(|pod| {
        cluster.spec.exclude_pods.contains(*pod)
            || (is_surplus(pod) && (may_shrink || status.draining.contains(*pod)))
    });
    status.draining = draining.cloned().collect();
    status.emptied.retain(|pod| status.draining.contains(pod));
    status.released.retain(|pod| is_surplus(pod) && status.emptied.contains(pod));

    // A StatefulSet loses its pods from the top.
    let mut surplus: Vec<_> =
        status.volumes.iter().filter(|pod| is_surplus(pod)).cloned().collect();
    surplus.sort_by_key(|pod| std::cmp::Reverse(ordinal(pod)));
    let is_vacant = |pod: &PodName| {
        status.emptied.contains(pod)
            && !world.live_maps(cluster_name).any(|map| names_pod(map, pod))
    };
    let vacant: Vec<_> =
        surplus.into_iter().take_while(|pod| may_shrink && is_vacant(pod)).collect();
    status.released.extend(vacant);
    status.pods = wanted.max(status.pods_with_volumes());
    verdict(world, cluster, status)
}

/// Enough pods for every index's copies, within the bounds.
fn wanted_size(world: &World<'_>, cluster: &SearchCluster, with_volumes: u32) -> u32 {
    let cluster_name = name(&cluster.metadata);
    let least_replicas = |index: &&SearchIndex| {
        let bounds = index.accepted().and_then(|it| auto_expand_replicas(&it.settings));
        bounds.map_or(index.spec.replicas, |bounds| *bounds.start())
    };
    let ours = world.objects.indices.iter().filter(|it| world.cluster_of(it) == Some(cluster_name));
    let retained = world.retained(cluster_name).filter_map(|map| match map.dormant() {
        Some(dormant) => Some(dormant.replicas),
        None => {
            map.table()?.shards.iter().map(|it| it.in_sync.len().saturating_sub(1) as u32).max()
        }
    });
    let mut needed =
        ours.map(least_replicas).chain(retained).max().map_or(0, |it| it.saturating_add(1));
    let excluded: BTreeSet<_> = cluster.spec.exclude_pods.iter().filter_map(ordinal).collect();
    for ordinal in excluded {
        needed = needed.saturating_add(u32::from(ordinal < needed));
    }
    let most =
        cluster.spec.pods.max.unwrap_or(u32::MAX).min(with_volumes.saturating_add(GROWTH_STEP));
    let wanted = needed.min(most).max(cluster.spec.pods.min);
    wanted + u32::from(wanted < most && has_nowhere_to_drain(world, cluster, wanted))
}

/// Whether every one of `size` pods is on a cordoned node, and none of them may go yet.
fn has_nowhere_to_drain(world: &World<'_>, cluster: &SearchCluster, size: u32) -> bool {
    let pods = world.pods(name(&cluster.metadata));
    let cordoned = pods.filter(|pod| pod.is_cordoned() && ordinal(&pod.name()) < Some(size));
    let is_closed = |it: &SearchClusterStatus| it.survey.complete && !it.disruption_allowed;
    cordoned.count() == size as usize && size > 1 && cluster.status.as_ref().is_some_and(is_closed)
}

pub(crate) fn names_pod(map: &ShardMap, pod: &PodName) -> bool {
    let names =
        |shard: &ShardState| shard.assigned.contains(pod) || shard.in_sync_on(pod).is_some();
    map.table().is_some_and(|table| table.all().any(names))
}

fn verdict(world: &World<'_>, cluster: &SearchCluster, status: &SearchClusterStatus) -> Verdict {
    for pod in status.draining.iter().rev() {
        let held = world.live_maps(name(&cluster.metadata)).filter(|map| names_pod(map, pod));
        let why = match list(held.map(|map| &map.spec.index_name)) {
            held if held.is_empty() && status.emptied.contains(pod) => continue,
            _ if cluster.spec.paused => "spec.paused stops that".into(),
            held if held.is_empty() => "it has yet to say that its volume holds nothing".into(),
            held => format!(
                "it has copies of {held}, each of which stays until another pod has one in its place"
            ),
        };
        return Verdict::not_yet("Draining", format!("Emptying {pod}: {why}."));
    }
    let unknown = list(cluster.spec.exclude_pods.difference(&status.volumes));
    if !unknown.is_empty() {
        return Verdict::no(
            "NoSuchPod",
            format!("spec.excludePods names {unknown}, which is not in the pool."),
        );
    }
    match status.volumes.len() as u32 {
        count if count == status.pods => {
            Verdict::yes("Scaled", format!("The pool has {count} pods."))
        }
        count => {
            Verdict::not_yet("Scaling", format!("Going from {count} to {} pods.", status.pods))
        }
    }
}

/// Releases the volumes that are gone for good, and gives the `Storage` condition.
pub(crate) fn review_storage(
    world: &World<'_>,
    cluster: &SearchCluster,
    status: &mut SearchClusterStatus,
) -> Verdict {
    let mut kept = None;
    for pod in &status.lost_volumes {
        // Only a primary that has dropped this copy proves that there is another: the other pods
        // that a map names may have been given empty volumes since.
        let is_last = |shard: &ShardState| shard.term > Term(0) && shard.in_sync_on(pod).is_some();
        let maps = world.live_maps(name(&cluster.metadata));
        let at_stake =
            maps.filter(|map| map.table().is_none_or(|it| it.shards.iter().any(is_last)));
        let mut at_stake = list(at_stake.map(|map| &map.spec.index_name));
        if at_stake.is_empty() && !status.survey.complete {
            at_stake = "an index that has no ShardMap".into();
        }
        let is_due = world.presence.has_been_away_for(pod, cluster.spec.rebuild_after_seconds);
        if at_stake.is_empty() && is_due && !cluster.spec.paused {
            status.released.insert(pod.clone());
        } else if at_stake.is_empty() {
            kept = kept.or(Some(format!(
                "The node of {pod}'s volume is gone. It gets a new one after rebuildAfterSeconds."
            )));
        } else {
            kept = Some(format!(
                "The node of {pod}'s volume is gone, and it may hold the last copy of {at_stake}. \
                 Bring the node back, or accept the loss: kubectl delete pvc/data-{pod} pod/{pod}"
            ));
        }
    }
    match (kept, &status.resize_refusal) {
        (Some(message), _) => Verdict::no("VolumeLost", message),
        (None, Some(refusal)) => Verdict::no("CannotExpand", refusal),
        (None, None) => {
            Verdict::yes("Claimed", format!("Every claim asks for {}.", cluster.spec.storage.size))
        }
    }
}
