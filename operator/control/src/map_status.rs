//! Updates a `ShardMap`'s `Ready` condition, and the shard and replica counts that a retained index
//! comes back with.

use sakuin_crds::{Condition, ShardMap};

use crate::{Action, status::Verdict, world::World};

/// Nothing here changes during a failover, so these writes do not compete with the failover's.
pub(crate) fn report(world: &World<'_>, map: &ShardMap) -> Option<Action> {
    let (old, owner) = (map.status.as_ref()?, world.owner(map));
    let verdict = if map.is_tombstone() {
        Verdict::not_yet("Purging", "Waiting for the volumes that status.purged does not list.")
    } else if let Err(absent) = world.find_cluster(Some(&map.spec.cluster)) {
        absent
    } else if world.is_retained(map) {
        Verdict::not_yet("Retained", "No SearchIndex has this data. Apply one to bring it back.")
    } else if map.recovery().is_some() {
        let message = "Waiting for the volumes that status.recovery.reported does not list.";
        Verdict::not_yet("Recovering", message)
    } else if owner.is_some() && map.serving_table()?.has_started() {
        Verdict::yes("InService", "Its SearchIndex reports on the shards.")
    } else {
        return None;
    };
    let mut conditions = old.conditions.clone();
    verdict.record(world, Condition::READY, &map.metadata, &mut conditions);
    let counts = owner.and_then(|it| it.in_force()).map(|it| it.counts).or(old.counts);
    ((&conditions, counts) != (&old.conditions, old.counts)).then(|| {
        Action::set_map(map, |status| (status.conditions, status.counts) = (conditions, counts))
    })
}
