//! Opens a retained index (one with data but no `SearchIndex`) while a pod is being drained, so
//! that its copies are moved too. `ShardMap.status.dormant` marks that state.

use sakuin_crds::{DormantIndex, Recovery, ShardMap};

use crate::{
    Action, Step,
    adoption::rebuild,
    scaling::refers_to_pod,
    view::{NamespaceView, name},
};

pub(crate) fn plan(view: &NamespaceView<'_>, map: &ShardMap) -> Option<Action> {
    let cluster = view.cluster(&map.spec.cluster).filter(|_| !map.is_tombstone())?;
    let status = cluster.status.as_ref()?;
    let is_needed = view.is_retained(map)
        && status
            .draining
            .iter()
            .any(|pod| !status.emptied.contains(pod) || refers_to_pod(map, pod));
    if !is_needed {
        return map.dormant().map(|_| Action::set_map(map, |status| status.dormant = None));
    }
    // Only the volumes know its definition.
    let Some(recovery) = map.recovery() else {
        let ask = || Action::set_map(map, |status| status.recovery = Some(Recovery::default()));
        return map.dormant().is_none().then(ask);
    };
    if !view.every_volume_in(&map.spec.cluster, &recovery.reported) {
        return None;
    }
    let Some((definition, table)) = recovery.definition.clone().zip(rebuild(map.table(), recovery))
    else {
        // No volume has any of the index's data, so the map is obsolete.
        return Some(Step::DeleteMap(name(&map.metadata).into()).into());
    };
    let copies = table.shards.iter().map(|shard| shard.in_sync.len()).max().unwrap_or(1);
    let dormant = DormantIndex { definition, replicas: copies.saturating_sub(1) as u32 };
    Some(Action::set_map(map, |status| {
        (status.table, status.recovery, status.dormant) = (Some(table), None, Some(dormant));
    }))
}
