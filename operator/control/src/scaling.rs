//! Scale-out and scale-in: decides how many pods the cluster has, and when a removed pod's volume
//! may be deleted.
//!
//! A pod leaves in three steps, each a write to the cluster's status. The operator lists it as
//! `draining`, the pod lists itself as `emptied`, and the operator lists it as `released` once no
//! `ShardMap` refers to it.

use std::collections::BTreeSet;

use sakuin_cluster::{AvailableSpace, PodName, ShardState};
use sakuin_crds::{Pod, SearchCluster, SearchClusterStatus, SearchIndex, ShardMap, ordinal};

use crate::{
    binding,
    status::ConditionValue,
    storage,
    view::{NamespaceView, list, name},
};

/// The highest value that the CRD allows for `pods.max`.
const MAX_PODS: u32 = 1000;

/// Updates the status's pod count and drain lists, and returns the `Scaled` condition.
pub(crate) fn resize(
    view: &NamespaceView<'_>,
    cluster: &SearchCluster,
    status: &mut SearchClusterStatus,
) -> ConditionValue {
    let cluster_name = name(&cluster.metadata);
    let wanted = wanted_size(view, cluster);
    let is_surplus = |pod: &PodName| ordinal(pod).is_some_and(|ordinal| ordinal >= wanted);
    // Until every volume has reported, what the pool holds is not known.
    let may_shrink = !cluster.spec.paused && status.survey.complete;
    // If the pods that should take the copies cannot be scheduled, only the highest pod is drained,
    // onto the other surplus pods.
    let first_to_go =
        status.pods_with_volumes().checked_sub(1).filter(|_| is_blocked(view, cluster));
    let draining = status.volumes.iter().filter(|pod| {
        let is_due = is_surplus(pod) && ordinal(pod) >= first_to_go;
        cluster.spec.exclude_pods.contains(*pod)
            || (is_due && (may_shrink || status.draining.contains(*pod)))
    });
    status.draining = draining.cloned().collect();
    status.emptied.retain(|pod| status.draining.contains(pod));
    status.released.retain(|pod| is_surplus(pod) && status.emptied.contains(pod));

    // A StatefulSet removes the pods with the highest ordinals first.
    let mut surplus: Vec<_> =
        status.volumes.iter().filter(|pod| is_surplus(pod)).cloned().collect();
    surplus.sort_by_key(|pod| std::cmp::Reverse(ordinal(pod)));
    let is_vacant = |pod: &PodName| {
        status.emptied.contains(pod)
            && !view.live_maps(cluster_name).any(|map| refers_to_pod(map, pod))
    };
    let vacant: Vec<_> =
        surplus.into_iter().take_while(|pod| may_shrink && is_vacant(pod)).collect();
    status.released.extend(vacant);
    status.pods = wanted.max(status.pods_with_volumes());
    let exists = |pod: &PodName| view.pods(cluster_name).any(|it| it.name() == *pod);
    status.space.retain(|pod, _| status.volumes.contains(pod) || exists(pod));
    condition(view, cluster, status)
}

/// Whether a pod that is to stay cannot be scheduled until a surplus pod frees its node.
fn is_blocked(view: &NamespaceView<'_>, cluster: &SearchCluster) -> bool {
    let blocking = cluster.status.iter().flat_map(|status| &status.blocking);
    blocking.filter_map(ordinal).max().is_some_and(|blocking| {
        let wanted = wanted_size(view, cluster);
        let is_waiting = |pod: &Pod| pod.host().is_none() && ordinal(&pod.name()) < Some(wanted);
        blocking >= wanted && view.pods(name(&cluster.metadata)).any(is_waiting)
    })
}

/// The pod that must drop its redundant copies before they are rebuilt elsewhere. When scale-in is
/// blocked, they can be rebuilt only after that pod has freed its node.
pub(crate) fn pod_to_drop_copies<'a>(
    view: &NamespaceView<'_>,
    cluster: &'a SearchCluster,
) -> Option<&'a PodName> {
    let status =
        cluster.status.as_ref().filter(|_| !cluster.spec.paused && is_blocked(view, cluster))?;
    // One at a time, so that a shard is short of only one more copy.
    let is_changing = |pod: &Pod| {
        let is_in_service = status.keeps(&pod.name()) && view.liveness.is_up(&pod.name());
        pod.host().is_some() && !pod.has_lost_its_node() && !is_in_service
    };
    let top = status.kept_volumes().max_by_key(|pod| ordinal(pod))?;
    let is_due =
        status.draining.contains(top) && !view.pods(name(&cluster.metadata)).any(is_changing);
    is_due.then_some(top)
}

/// Enough pods for every index's copies, within the bounds.
fn wanted_size(view: &NamespaceView<'_>, cluster: &SearchCluster) -> u32 {
    let cluster_name = name(&cluster.metadata);
    let least_replicas = |index: &&SearchIndex| binding::replicas_to_provide(view, index);
    let ours = view.objects.indices.iter().filter(|it| view.cluster_of(it) == Some(cluster_name));
    let retained = view.retained(cluster_name).filter_map(|map| match map.dormant() {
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
    let most = cluster.spec.pods.max.unwrap_or(MAX_PODS);
    let wanted = needed.min(most).max(cluster.spec.pods.min);
    wanted + u32::from(wanted < most && has_nowhere_to_drain(view, cluster, wanted))
}

/// Whether some of the first `size` pods are on cordoned nodes and cannot be evicted yet, and none
/// of the rest can take their copies.
fn has_nowhere_to_drain(view: &NamespaceView<'_>, cluster: &SearchCluster, size: u32) -> bool {
    let is_closed = |it: &&SearchClusterStatus| it.survey.complete && !it.disruption_allowed;
    let Some(status) = cluster.status.as_ref().filter(is_closed) else { return false };
    let pods =
        || view.pods(name(&cluster.metadata)).filter(|pod| ordinal(&pod.name()) < Some(size));
    let takes_none = |pod: &&Pod| {
        let is_evicted = pod.why_unscheduled().is_some() && status.volumes.contains(&pod.name());
        pod.is_cordoned() || is_evicted || cluster.spec.exclude_pods.contains(&pod.name())
    };
    size > 1 && pods().any(Pod::is_cordoned) && pods().filter(takes_none).count() == size as usize
}

pub(crate) fn refers_to_pod(map: &ShardMap, pod: &PodName) -> bool {
    let names =
        |shard: &ShardState| shard.assigned.contains(pod) || shard.in_sync_on(pod).is_some();
    map.table().is_some_and(|table| table.all().any(names))
}

fn condition(
    view: &NamespaceView<'_>,
    cluster: &SearchCluster,
    status: &SearchClusterStatus,
) -> ConditionValue {
    for pod in status.draining.iter().rev() {
        let held = view.live_maps(name(&cluster.metadata)).filter(|map| refers_to_pod(map, pod));
        let why = match list(held.map(|map| &map.spec.index_name)) {
            held if held.is_empty() && status.emptied.contains(pod) => continue,
            _ if cluster.spec.paused => "spec.paused stops that".into(),
            held if held.is_empty() => "it has not yet confirmed that its volume is empty".into(),
            held => format!(
                "it has copies of {held}, each of which stays until another pod has one in its place"
            ),
        };
        let tables = view.live_maps(name(&cluster.metadata)).filter_map(ShardMap::table);
        let mut stuck = tables.flat_map(|table| table.all()).filter(|shard| {
            shard.assigned.contains(pod)
                && shard.assigned.iter().all(|it| shard.in_sync_on(it).is_some())
        });
        let cluster = name(&cluster.metadata);
        return match stuck.find_map(|shard| {
            storage::shortage(view, cluster, shard, AvailableSpace::fits_with_headroom)
        }) {
            Some(shortage) => {
                ConditionValue::failed("NoRoom", format!("Draining {pod}: {why}. {shortage}"))
            }
            None => ConditionValue::pending("Draining", format!("Draining {pod}: {why}.")),
        };
    }
    let unknown = list(cluster.spec.exclude_pods.difference(&status.volumes));
    if !unknown.is_empty() {
        return ConditionValue::failed(
            "NoSuchPod",
            format!("spec.excludePods names {unknown}, which is not in the pool."),
        );
    }
    match status.volumes.len() as u32 {
        count if count == status.pods => {
            ConditionValue::satisfied("Scaled", format!("The pool has {count} pods."))
        }
        count => {
            let waiting = view.pods(name(&cluster.metadata)).find_map(|pod| {
                Some(format!(" {} waits for a node: {}", pod.name(), pod.why_unscheduled()?))
            });
            let (pods, waiting) = (status.pods, waiting.unwrap_or_default());
            ConditionValue::pending(
                "Scaling",
                format!("Going from {count} to {pods} pods.{waiting}"),
            )
        }
    }
}
