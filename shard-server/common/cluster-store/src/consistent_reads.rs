//! Consistent reads: refreshes the caches directly from the state store. Each kind of object has
//! its own watch, so one cache can lag behind another.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use futures::future::{try_join, try_join_all};
use sakuin_cluster::{AliasMember, IndexUuid};
use sakuin_crds::{SearchIndex, ShardMap};
use sakuin_store::{Object, Result, Stored};

use crate::restores::cluster_of;
use crate::{ClusterStore, Objects};

/// Something to bring up to date in the caches.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lookup {
    Alias(String),
    /// By its name, and its UUID if that is known.
    Index(String, Option<IndexUuid>),
}

impl Objects {
    pub(crate) async fn look_up(&self, lookup: &Lookup) -> Result<()> {
        match lookup {
            Lookup::Alias(name) => self.aliases.refresh(name).await.map(drop),
            Lookup::Index(name, uuid) => {
                let owner = self.refresh_claimant(name).await?;
                match uuid.as_ref().or_else(|| owner.as_ref()?.uuid()) {
                    Some(uuid) => self.maps.refresh(uuid.as_str()).await.map(drop),
                    None => Ok(()),
                }
            }
        }
    }

    pub(crate) fn claims(&self, object: &SearchIndex, index: &str) -> bool {
        object.claimed_name() == index && cluster_of(object).is_none_or(|it| *it == self.cluster)
    }

    /// The latest version of the `SearchIndex` that claims a name. One from a manifest is missed if
    /// its object name differs from its index name, and the watch has yet to show it.
    pub(crate) async fn refresh_claimant(
        &self,
        index: &str,
    ) -> Result<Option<Arc<Stored<SearchIndex>>>> {
        let mut names = SearchIndex::plain_object_names(&self.cluster, index);
        let known = self.indices.find(|object| self.claims(object, index));
        let known = known.map(|it| it.object_name().to_owned()).filter(|it| !names.contains(it));
        names.extend(known);
        let found = try_join_all(names.iter().map(|name| self.indices.refresh(name))).await?;
        let claimants = found.into_iter().flatten().filter(|object| self.claims(object, index));
        Ok(claimants.max_by_key(|object| object.uuid().is_some()))
    }
}

impl ClusterStore {
    /// Reads all that decides whether a name is free, and what a new index of that name gets.
    /// Returns the version of a state that shows it.
    pub async fn read_latest_for(&self, name: &str) -> Result<u64> {
        let objects = &*self.objects;
        // The index first: an alias that takes its place is written before it is deleted.
        let named = async {
            objects.look_up(&Lookup::Index(name.into(), None)).await?;
            objects.look_up(&Lookup::Alias(name.into())).await
        };
        try_join(named, objects.templates.cache.refresh_all()).await?;
        Ok(self.project_caches().await)
    }

    /// Reads the manifests that were applied a moment ago, before data is purged.
    pub async fn read_latest_indices(&self) -> Result<()> {
        self.objects.indices.refresh_all().await
    }

    /// Like [`Self::read_latest_indices`], for aliases and data streams.
    pub async fn read_latest_aliases(&self) -> Result<()> {
        self.objects.aliases.cache.refresh_all().await?;
        self.project_caches().await;
        Ok(())
    }

    /// Waits for a state that reflects the caches' present contents, and returns its version.
    async fn project_caches(&self) -> u64 {
        let objects = &*self.objects;
        let request = objects.projections_requested.fetch_add(1, SeqCst) + 1;
        objects.wake.notify_one();
        // The sender is ours, so it cannot have been dropped.
        let _ = objects.projections_done.subscribe().wait_for(|done| *done >= request).await;
        self.state.borrow().version
    }

    /// Whether an alias has this name, even if none of its indices is in service now.
    pub fn is_held_by_alias(&self, name: &str) -> bool {
        let objects = &*self.objects;
        let is_deleted = |uuid: &IndexUuid| {
            objects.maps.get(uuid.as_str()).is_some_and(|map| ShardMap::is_tombstone(&map))
        };
        let exists = |AliasMember { index, uuid, .. }: &AliasMember| {
            let matches = |it: &SearchIndex| {
                objects.claims(it, index) && (uuid.is_none() || it.uuid() == uuid.as_ref())
            };
            objects.indices.find(matches).is_some() && !uuid.as_ref().is_some_and(is_deleted)
        };
        objects.aliases.holder(&name.to_owned()).is_some_and(|alias| alias.holds_name(exists))
    }
}
