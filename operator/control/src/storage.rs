//! Disk space and lost volumes: computes the cluster's `Storage` condition, and the messages that
//! explain why a shard copy cannot be placed.

use std::collections::BTreeMap;

use sakuin_cluster::{AvailableSpace, PodName, ShardState, Term};
use sakuin_crds::{SearchCluster, SearchClusterStatus, ShardMap};
use sakuin_units::format_iec_bytes;

use crate::{
    status::ConditionValue,
    view::{NamespaceView, list, name},
};

const REMEDY: &str = "Raise spec.storage.size, add pods, or delete data.";

/// The free space of every pod in the namespace that has reported its volume.
pub(crate) fn rooms(view: &NamespaceView<'_>) -> BTreeMap<PodName, AvailableSpace> {
    let each = view.objects.clusters.iter().filter_map(|cluster| {
        // Pods count only the copies that they have open.
        let is_open = |map: &&ShardMap| view.owner(map).is_some() || map.dormant().is_some();
        let maps = view.live_maps(name(&cluster.metadata)).filter(is_open);
        let reports = &cluster.status.as_ref()?.space;
        Some(AvailableSpace::of_pods(reports, maps.filter_map(ShardMap::serving_table)))
    });
    each.flatten().collect()
}

/// A message, if only lack of disk space keeps the other pods from taking a copy of the shard.
/// `is_enough` is the test, since a missing copy may use headroom and a moving copy may not.
pub(crate) fn shortage(
    view: &NamespaceView<'_>,
    cluster: &str,
    shard: &ShardState,
    is_enough: fn(&AvailableSpace, u64) -> bool,
) -> Option<String> {
    let status = view.cluster(cluster)?.status.as_ref()?;
    let others = status.volumes.difference(&status.draining);
    let others = others.filter(|pod| view.liveness.is_up(pod) && !shard.assigned.contains(pod));
    let others: Vec<_> = others.collect();
    let lacks = |pod: &&PodName| view.room(pod).is_some_and(|it| !is_enough(&it, shard.bytes));
    (!others.is_empty() && others.iter().all(lacks)).then(|| {
        let (bytes, pods) = (format_iec_bytes(shard.bytes), list(others));
        format!("There is no room for a copy of {bytes} on the volume of {pods}. {REMEDY}")
    })
}

/// The `Storage` condition, if a volume is nearly full.
fn low_space(view: &NamespaceView<'_>, status: &SearchClusterStatus) -> Option<ConditionValue> {
    let rooms = status.kept_volumes().filter_map(|pod| Some((pod, view.room(pod)?)));
    let low = list(rooms.filter(|(_, room)| room.is_low(0)).map(|(pod, _)| pod));
    (!low.is_empty()).then(|| {
        let message = format!(
            "The volume of {low} is nearly full. Copies move off it while others have room. {REMEDY}"
        );
        ConditionValue::failed("LowSpace", message)
    })
}

/// Releases lost volumes that hold no last copy, and returns the `Storage` condition.
pub(crate) fn decide(
    view: &NamespaceView<'_>,
    cluster: &SearchCluster,
    status: &mut SearchClusterStatus,
) -> ConditionValue {
    let mut problem = None;
    for pod in &status.lost_volumes {
        // Only a primary that has dropped this copy proves that there is another: the other pods
        // that a map names may have been given empty volumes since.
        let is_last = |shard: &ShardState| shard.term > Term(0) && shard.in_sync_on(pod).is_some();
        let maps = view.live_maps(name(&cluster.metadata));
        let at_risk = maps.filter(|map| map.table().is_none_or(|it| it.shards.iter().any(is_last)));
        let mut at_risk = list(at_risk.map(|map| &map.spec.index_name));
        if at_risk.is_empty() && !status.survey.complete {
            at_risk = "an index that has no ShardMap".into();
        }
        let is_due = view.liveness.has_been_away_for(pod, cluster.spec.rebuild_after_seconds);
        if at_risk.is_empty() && is_due && !cluster.spec.paused {
            status.released.insert(pod.clone());
        } else if at_risk.is_empty() {
            problem = problem.or(Some(format!(
                "The node of {pod}'s volume is gone, or has another pod of the pool. \
                 It gets a new volume after rebuildAfterSeconds."
            )));
        } else {
            problem = Some(format!(
                "The node of {pod}'s volume is gone, or has another pod of the pool, and the volume \
                 may hold the last copy of {at_risk}. Give it the node back, or accept the loss: \
                 kubectl delete pvc/data-{pod} pod/{pod}"
            ));
        }
    }
    match (problem, &status.resize_refusal) {
        (Some(message), _) => ConditionValue::failed("VolumeLost", message),
        (None, Some(refusal)) => ConditionValue::failed("CannotExpand", refusal),
        (None, None) => low_space(view, status).unwrap_or_else(|| {
            ConditionValue::satisfied(
                "Claimed",
                format!("Every claim asks for {}.", cluster.spec.storage.size),
            )
        }),
    }
}
