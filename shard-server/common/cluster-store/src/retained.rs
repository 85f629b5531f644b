//! Retained indices: data that was kept when its `SearchIndex` was deleted. Creating an index of
//! the same name over REST brings it back.

use std::sync::Arc;

use sakuin_cluster::{IndexConfig, IndexUuid};
use sakuin_crds::{SearchCluster, SearchIndexSpec, ShardMap};
use sakuin_store::{Result, StoreError, Stored};

use crate::ClusterStore;

/// Which fields a create-index request sets explicitly. If it brings back a retained index, the
/// other fields keep their old values, whatever the templates and the defaults say.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExplicitFields {
    shards: bool,
    replicas: bool,
    definition: bool,
}

impl ExplicitFields {
    pub const EVERYTHING: Self = Self { shards: true, replicas: true, definition: true };

    /// `settings` are the names of the request's settings, flat.
    pub fn new<'a>(request: &IndexConfig, settings: impl Iterator<Item = &'a String>) -> Self {
        let mut explicit = Self { definition: !request.mappings.is_empty(), ..Self::default() };
        for name in settings {
            match name.as_str() {
                "index.number_of_shards" => explicit.shards = true,
                "index.number_of_replicas" => explicit.replicas = true,
                _ => explicit.definition = true,
            }
        }
        explicit
    }

    pub(crate) fn inherit_from_retained(self, spec: &mut SearchIndexSpec, retained: &ShardMap) {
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
        maps.retain(|map| map.spec.index_name == name && self.is_retained(map));
        maps.iter().max_by_key(|map| map.spec.created_at).map(|map| map.uuid())
    }

    /// Like [`Self::retained`], but waits until every volume has reported, and reads from the state
    /// store.
    pub(crate) async fn fetch_retained(&self, name: &str) -> Result<Option<Arc<Stored<ShardMap>>>> {
        let objects = &*self.objects;
        let is_surveyed = || {
            let is_complete = |it: &SearchCluster| it.status.iter().any(|it| it.survey.complete);
            objects.clusters.get(&objects.cluster).is_none_or(|it| is_complete(&it))
        };
        let mut changed = objects.changed.subscribe();
        if !is_surveyed() {
            let surveyed = changed.wait_for(|()| is_surveyed()).await.map(drop);
            surveyed.map_err(|error| StoreError::Unavailable(error.to_string()))?;
            objects.maps.refresh_all().await?;
        }
        let Some(uuid) = self.retained(name) else { return Ok(None) };
        Ok(objects.maps.refresh(uuid.as_str()).await?.filter(|map| self.is_retained(map)))
    }

    /// Whether the index's data outlives its object, so that the index can come back.
    pub fn retains(&self, index: &IndexUuid) -> bool {
        self.objects.maps.get(index.as_str()).is_some_and(|map| outlives_its_object(&map))
    }

    fn is_retained(&self, map: &ShardMap) -> bool {
        let uuid = map.uuid();
        map.spec.cluster == self.objects.cluster
            && outlives_its_object(map)
            && self.objects.indices.find(|index| index.uuid() == Some(&uuid)).is_none()
    }
}

fn outlives_its_object(map: &ShardMap) -> bool {
    !map.is_tombstone() && map.purge_order().is_none()
}
