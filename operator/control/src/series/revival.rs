//! Recreates the `SearchIndex` objects of a data stream's backing indices from the data on the
//! volumes, after those objects were lost.

use std::collections::BTreeMap;

use sakuin_cluster::{JsonObject, NewIndex, marks};
use sakuin_crds::{Note, SearchAlias, ShardMap};

use super::Agenda;
use crate::{adoption, status::Verdict, world::list};

impl<'a> Agenda<'a> {
    /// By data stream, the maps whose data a volume has reported and that no `SearchIndex` claims.
    pub(super) fn strays(&self) -> BTreeMap<&'a str, Vec<&'a ShardMap>> {
        let (world, cluster) = (self.world, self.cluster_name());
        let mut strays = BTreeMap::<_, Vec<_>>::new();
        for map in &world.objects.maps {
            let on_disk = map.recovery().and_then(|recovery| recovery.definition.as_ref());
            if let Some((stream, _)) = on_disk.and_then(|it| marks::membership(&it.settings))
                && map.spec.cluster == cluster
                && !map.is_tombstone()
                && map.purge_order().is_none()
                && world
                    .claimants(&map.spec.index_name)
                    .all(|it| world.cluster_of(it) != Some(cluster))
            {
                strays.entry(stream).or_default().push(*map);
            }
        }
        strays
    }

    /// Each new object then adopts the data retained under its name, in the usual way.
    pub(super) fn revive(&mut self, stream: &SearchAlias, lost: &[&ShardMap]) -> Verdict {
        for map in lost {
            let note =
                Note::normal("Revived", format!("Found {} on the volumes.", map.spec.index_name));
            let created = outline(map).map(|index| self.create(index, stream, note));
            if let Some(Err(why)) = created {
                return Verdict::no("Reviving", format!("Cannot bring back an index: {why}."));
            }
        }
        let names = list(lost.iter().map(|map| &map.spec.index_name));
        Verdict::not_yet("Reviving", format!("Bringing back {names} from the volumes."))
    }
}

/// Only what the object needs. The rest of the definition is adopted from the volumes.
fn outline(map: &ShardMap) -> Option<NewIndex> {
    let recovery = map.recovery()?;
    let table = adoption::rebuild(map.table(), recovery)?;
    let copies = table.shards.iter().map(|shard| shard.assigned.len()).filter(|it| *it > 0).min();
    Some(NewIndex {
        name: map.spec.index_name.clone(),
        shards: table.shards.len() as u32,
        replicas: copies.unwrap_or(1) as u32 - 1,
        settings: marks::split(&recovery.definition.as_ref()?.settings).0,
        mappings: JsonObject::new(),
    })
}
