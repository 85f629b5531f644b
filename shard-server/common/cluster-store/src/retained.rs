//! Data that was kept when its `SearchIndex` was deleted, and how REST brings it back.

use std::sync::Arc;

use sakuin_cluster::{Blueprint, IndexUuid};
use sakuin_crds::{SearchCluster, SearchIndexSpec, ShardMap};

use crate::ClusterStore;
use sakuin_store::{Result, StoreError, Stored};

/// What a request to create an index says itself. Where it brings back a retained index, the rest
/// stays as it was, whatever the templates and the defaults are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Asked {
    shards: bool,
    replicas: bool,
    definition: bool,
}

impl Asked {
    pub const EVERYTHING: Self = Self { shards: true, replicas: true, definition: true };

    /// `settings` are the names of the request's settings, flat.
    pub fn new<'a>(request: &Blueprint, settings: impl Iterator<Item = &'a String>) -> Self {
        let mut asked = Self { definition: !request.mappings.is_empty(), ..Self::default() };
        for name in settings {
            match name.as_str() {
                "index.number_of_shards" => asked.shards = true,
                "index.number_of_replicas" => asked.replicas = true,
                _ => asked.definition = true,
            }
        }
        asked
    }

    pub(crate) fn keep_the_rest(self, spec: &mut SearchIndexSpec, retained: &ShardMap) {
        if let Some(counts) = retained.counts() {
            spec.shards = if self.shards { spec.shards } else { counts.shards };
            spec.replicas = if self.replicas { spec.replicas } else { counts.replicas };
        }
        if !self.definition {
            (spec.settings, spec.mappings) = Default::default();
        }
    }
}

impl ClusterStore {
    /// The data that creating an index of this name would bring back.
    pub fn retained(&self, name: &str) -> Option<IndexUuid> {
        let mut maps = self.objects.maps.all();
        maps.retain(|map| map.spec.index_name == name && self.is_kept(map));
        maps.iter().max_by_key(|map| map.spec.created_at).map(|map| map.uuid())
    }

    /// The same, once every volume has said what it holds, and as the Store now has it.
    pub(crate) async fn fetch_retained(&self, name: &str) -> Result<Option<Arc<Stored<ShardMap>>>> {
        let objects = &*self.objects;
        let is_surveyed = || {
            let has_heard = |it: &SearchCluster| it.status.iter().any(|it| it.survey.complete);
            objects.clusters.get(&objects.cluster).is_none_or(|it| has_heard(&it))
        };
        let mut changed = objects.changed.subscribe();
        if !is_surveyed() {
            let surveyed = changed.wait_for(|()| is_surveyed()).await.map(drop);
            surveyed.map_err(|error| StoreError::Unavailable(error.to_string()))?;
            objects.maps.refresh_all().await?;
        }
        let Some(uuid) = self.retained(name) else { return Ok(None) };
        Ok(objects.maps.refresh(uuid.as_str()).await?.filter(|map| self.is_kept(map)))
    }

    /// Whether the index's data outlives its object, so that the index can come back.
    pub fn retains(&self, index: &IndexUuid) -> bool {
        self.objects.maps.get(index.as_str()).is_some_and(|map| outlives_its_object(&map))
    }

    fn is_kept(&self, map: &ShardMap) -> bool {
        let uuid = map.uuid();
        map.spec.cluster == self.objects.cluster
            && outlives_its_object(map)
            && self.objects.indices.find(|index| index.uuid() == Some(&uuid)).is_none()
    }
}

fn outlives_its_object(map: &ShardMap) -> bool {
    !map.is_tombstone() && map.purge_order().is_none()
}
