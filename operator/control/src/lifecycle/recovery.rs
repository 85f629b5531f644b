//! Recreates the `SearchIndex` objects of a data stream's backing indices from the data on the
//! volumes, after those objects were lost.

use std::collections::BTreeMap;

use sakuin_cluster::{JsonObject, NewIndex, internal_settings};
use sakuin_crds::{ObjectEvent, SearchAlias, ShardMap};

use super::LifecyclePlanner;
use crate::{adoption, status::ConditionValue, view::list};

impl<'a> LifecyclePlanner<'a> {
    /// By data stream, the maps whose data a volume has reported and that no `SearchIndex` claims.
    pub(super) fn orphaned_maps(&self) -> BTreeMap<&'a str, Vec<&'a ShardMap>> {
        let (view, cluster) = (self.view, self.cluster_name());
        let mut orphaned_maps = BTreeMap::<_, Vec<_>>::new();
        for map in &view.objects.maps {
            let on_disk = map.recovery().and_then(|recovery| recovery.definition.as_ref());
            if let Some((stream, _)) =
                on_disk.and_then(|it| internal_settings::membership(&it.settings))
                && map.spec.cluster == cluster
                && !map.is_tombstone()
                && map.purge_order().is_none()
                && view
                    .claimants(&map.spec.index_name)
                    .all(|it| view.cluster_of(it) != Some(cluster))
            {
                orphaned_maps.entry(stream).or_default().push(*map);
            }
        }
        orphaned_maps
    }

    /// Creates a `SearchIndex` for each of `lost`. Each then adopts the data retained under its
    /// name, in the usual way.
    pub(super) fn recreate_indices(
        &mut self,
        stream: &SearchAlias,
        lost: &[&ShardMap],
    ) -> ConditionValue {
        for map in lost {
            let event = ObjectEvent::normal(
                "Revived",
                format!("Found {} on the volumes.", map.spec.index_name),
            );
            let created = minimal_index(map).map(|index| self.create(index, stream, event));
            if let Some(Err(why)) = created {
                return ConditionValue::failed(
                    "Reviving",
                    format!("Cannot bring back an index: {why}."),
                );
            }
        }
        let names = list(lost.iter().map(|map| &map.spec.index_name));
        ConditionValue::pending("Reviving", format!("Bringing back {names} from the volumes."))
    }
}

/// Only what the object needs. The rest of the definition is adopted from the volumes.
fn minimal_index(map: &ShardMap) -> Option<NewIndex> {
    let recovery = map.recovery()?;
    let table = adoption::rebuild(map.table(), recovery)?;
    let copies = table.shards.iter().map(|shard| shard.assigned.len()).filter(|it| *it > 0).min();
    Some(NewIndex {
        name: map.spec.index_name.clone(),
        shards: table.shards.len() as u32,
        replicas: copies.unwrap_or(1) as u32 - 1,
        settings: internal_settings::split(&recovery.definition.as_ref()?.settings).0,
        mappings: JsonObject::new(),
    })
}
