//! Disk space and lost volumes: computes the cluster's `Storage` condition, and the messages that
//! explain why a shard copy cannot be placed.

use std::collections::BTreeMap;

use sakuin_cluster::{PodName, Room, ShardState};
use sakuin_crds::{SearchClusterStatus, ShardMap};
use sakuin_units::format_iec_bytes;

use crate::{
    status::Verdict,
    world::{World, list, name},
};

const REMEDY: &str = "Raise spec.storage.size, add pods, or delete data.";

/// The free space of every pod in the namespace that has reported its volume.
pub(crate) fn rooms(world: &World<'_>) -> BTreeMap<PodName, Room> {
    let each = world.objects.clusters.iter().filter_map(|cluster| {
        // Pods count only the copies that they have open.
        let is_open = |map: &&ShardMap| world.owner(map).is_some() || map.dormant().is_some();
        let maps = world.live_maps(name(&cluster.metadata)).filter(is_open);
        let reports = &cluster.status.as_ref()?.space;
        Some(Room::of_pods(reports, maps.filter_map(ShardMap::serving_table)))
    });
    each.flatten().collect()
}

/// A message, if only lack of disk space keeps the other pods from taking a copy of the shard.
/// `is_enough` is the test, since a missing copy may use headroom and a moving copy may not.
pub(crate) fn shortage(
    world: &World<'_>,
    cluster: &str,
    shard: &ShardState,
    is_enough: fn(&Room, u64) -> bool,
) -> Option<String> {
    let status = world.cluster(cluster)?.status.as_ref()?;
    let others = status.volumes.difference(&status.draining);
    let others = others.filter(|pod| world.presence.is_up(pod) && !shard.assigned.contains(pod));
    let others: Vec<_> = others.collect();
    let lacks = |pod: &&PodName| world.room(pod).is_some_and(|it| !is_enough(&it, shard.bytes));
    (!others.is_empty() && others.iter().all(lacks)).then(|| {
        let (bytes, pods) = (format_iec_bytes(shard.bytes), list(others));
        format!("There is no room for a copy of {bytes} on the volume of {pods}. {REMEDY}")
    })
}

/// The `Storage` condition, if a volume is nearly full.
pub(crate) fn verdict(world: &World<'_>, status: &SearchClusterStatus) -> Option<Verdict> {
    let rooms = status.kept_volumes().filter_map(|pod| Some((pod, world.room(pod)?)));
    let low = list(rooms.filter(|(_, room)| room.is_low(0)).map(|(pod, _)| pod));
    (!low.is_empty()).then(|| {
        let message = format!(
            "The volume of {low} is nearly full. Copies move off it while others have room. {REMEDY}"
        );
        Verdict::no("LowSpace", message)
    })
}
