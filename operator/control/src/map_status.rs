//! Updates a `ShardMap`'s `Ready` condition, and records the index's shard and replica counts
//! there. They apply again if its `SearchIndex` is deleted and the retained data is later adopted.

use sakuin_crds::{Condition, ShardMap};

use crate::{Action, status::ConditionValue, view::NamespaceView};

/// The write that updates the map's status, if it needs one. Nothing here changes during a
/// failover, so these writes do not compete with the failover's.
pub(crate) fn report(view: &NamespaceView<'_>, map: &ShardMap) -> Option<Action> {
    let (old, owner) = (map.status.as_ref()?, view.owner(map));
    let condition = if map.is_tombstone() {
        ConditionValue::pending(
            "Purging",
            "Waiting for the volumes that status.purged does not list.",
        )
    } else if let Err(absent) = view.find_cluster(Some(&map.spec.cluster)) {
        absent
    } else if view.is_retained(map) {
        ConditionValue::pending(
            "Retained",
            "No SearchIndex has this data. Apply one to bring it back.",
        )
    } else if map.recovery().is_some() {
        let message = "Waiting for the volumes that status.recovery.reported does not list.";
        ConditionValue::pending("Recovering", message)
    } else if owner.is_some() && map.serving_table()?.has_started() {
        ConditionValue::satisfied("InService", "Its SearchIndex reports on the shards.")
    } else {
        return None;
    };
    let mut conditions = old.conditions.clone();
    condition.record(view, Condition::READY, &map.metadata, &mut conditions);
    let counts = owner.and_then(|it| it.in_force()).map(|it| it.counts).or(old.counts);
    ((&conditions, counts) != (&old.conditions, old.counts)).then(|| {
        Action::set_map(map, |status| (status.conditions, status.counts) = (conditions, counts))
    })
}
