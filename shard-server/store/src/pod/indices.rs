//! What REST calls and dynamic mapping do to `SearchIndex` objects.

use std::{collections::HashMap, sync::Arc, time::Duration};

use sakuin_cluster::backup::RestoreSource;
use sakuin_cluster::{
    Definition, IndexMeta, IndexSize, IndexUuid, JsonObject, NewIndex, NextStep, marks,
};
use sakuin_crds::names::made_name;
use sakuin_crds::{Condition, SearchIndex, SearchIndexSpec, ShardCount};
use serde_json::Value;

use super::ClusterStore;
use crate::{Object, Part, Result, StoreError, Stored};

/// How long a new index may wait for the operator.
const CREATE_TIMEOUT: Duration = Duration::from_secs(30);

/// How long another change waits to learn whether an index that was asked for comes to exist.
const VERDICT_WAIT: Duration = Duration::from_secs(5);

impl ClusterStore {
    /// Creates an index, and returns once it is in this pod's state. Its shards may still be
    /// starting. Of callers that race, all but one get [`StoreError::AlreadyExists`], and they
    /// too find the index in the state.
    pub async fn create_index(&self, new: NewIndex) -> Result<Arc<IndexMeta>> {
        self.create_index_from(new, None).await
    }

    /// The same for an index that is filled from a snapshot.
    pub async fn create_index_from(
        &self,
        new: NewIndex,
        source: Option<RestoreSource>,
    ) -> Result<Arc<IndexMeta>> {
        let (object, created) = self.claim_name(new, source).await?;
        self.await_creation(&object, created).await
    }

    /// Purges an index, and creates one of its name from a snapshot. The new object comes first, so
    /// that the name is never free for a write to take.
    pub async fn replace_index(
        &self,
        old: &IndexUuid,
        new: NewIndex,
        source: RestoreSource,
    ) -> Result<Arc<IndexMeta>> {
        let (owner, cluster) = (self.owner_of(old)?, &self.objects.cluster);
        let mut names = SearchIndex::object_names(cluster, &new);
        names.push(made_name(cluster, &format!("{} restored", new.name)));
        for name in names.iter().filter(|name| *name != owner.object_name()) {
            let mut object = SearchIndex::undeclared(name, cluster, new.clone());
            object.spec.restore_from = Some(source.clone());
            let object = match self.objects.indices.create(&object).await {
                Err(StoreError::AlreadyExists) => continue,
                created => created?,
            };
            if let Err(error) = self.delete_index(old).await {
                self.delete_object(&object).await?;
                return Err(error);
            }
            return self.await_creation(&object, true).await;
        }
        Err(StoreError::Conflict)
    }

    /// Whether the Store has an index of this name. One that is being created is waited for.
    pub async fn has_index(&self, name: &str) -> Result<bool> {
        let Some(object) = self.objects.refresh_claimant(name).await? else { return Ok(false) };
        if let Some(uuid) = object.uuid() {
            let map = self.objects.maps.refresh(uuid.as_str()).await?;
            return Ok(!map.is_some_and(|map| map.is_tombstone()));
        }
        let waiting = self.wait_until_accepted(object.object_name(), name);
        Ok(matches!(tokio::time::timeout(VERDICT_WAIT, waiting).await, Ok(Ok(_))))
    }

    /// `created` says whether the caller made the object, and so is to remove it if it is refused.
    async fn await_creation(
        &self,
        object: &Stored<SearchIndex>,
        created: bool,
    ) -> Result<Arc<IndexMeta>> {
        let name = object.index_name();
        let waiting = self.wait_until_accepted(object.object_name(), name);
        let late = || StoreError::Unavailable(format!("the operator has not set up [{name}] yet"));
        match tokio::time::timeout(CREATE_TIMEOUT, waiting).await.map_err(|_| late())? {
            Ok(index) if created => Ok(index),
            Ok(_) => Err(StoreError::AlreadyExists),
            Err(error) => {
                if created {
                    self.delete_object(object).await?;
                }
                Err(error)
            }
        }
    }

    /// Fails if a manifest declares the index, and so `what` REST means to change.
    pub fn check_undeclared(&self, index: &IndexUuid, what: &str) -> Result<()> {
        self.owner_of(index).map_or(Ok(()), |owner| refuse_if_declared(&owner, what))
    }

    /// Fails if [`Self::update_definition`] would refuse this change.
    pub fn check_definition(
        &self,
        index: &IndexUuid,
        old: &Definition,
        new: &Definition,
    ) -> Result<()> {
        new.check_size().map_err(StoreError::Invalid)?;
        self.owner_of(index).map_or(Ok(()), |owner| keep_declared_values(&owner, old, new))
    }

    /// Purges an index. Its name is free when this returns.
    pub async fn delete_index(&self, index: &IndexUuid) -> Result<()> {
        let owner = self.owner_of(index)?;
        refuse_if_declared(&owner, "the index")?;
        let bury = self.objects.maps.update(index.as_str(), Part::Status, |map| {
            map.status.get_or_insert_default().deleted = true;
        });
        bury.await?;
        self.delete_object(&owner).await?;
        // The sender lives as long as `self`.
        let _ = self.state().wait_for(|state| state.index_by_uuid(index).is_none()).await;
        Ok(())
    }

    pub async fn set_replicas(&self, index: &IndexUuid, replicas: u32) -> Result<()> {
        self.edit_spec(index, "[index.number_of_replicas]", |spec| spec.replicas = replicas).await
    }

    /// Asks for a reshard, or calls one off.
    pub async fn set_shards(&self, index: &IndexUuid, shards: u32) -> Result<()> {
        let edit = |spec: &mut SearchIndexSpec| spec.shards = ShardCount::Fixed(shards);
        self.edit_spec(index, "[index.number_of_shards]", edit).await
    }

    async fn edit_spec(
        &self,
        index: &IndexUuid,
        what: &str,
        edit: impl Fn(&mut SearchIndexSpec),
    ) -> Result<()> {
        let owner = self.owner_of(index)?;
        let update = self.objects.indices.update(owner.object_name(), Part::Main, |object| {
            if object.uuid() != Some(index) {
                return Err(StoreError::NotFound);
            }
            let mut spec = object.spec.clone();
            edit(&mut spec);
            if spec != object.spec {
                refuse_if_declared(object, what)?;
                object.spec = spec;
            }
            Ok(())
        });
        update.await?.0
    }

    /// Changes an index's settings, mappings or closed flag by compare-and-swap, and raises the
    /// version if anything changed.
    ///
    /// `change` runs again after each conflict, and its error leaves the definition as it was.
    /// Returns the definition that the Store confirmed as the latest.
    pub async fn update_definition<E>(
        &self,
        index: &IndexUuid,
        mut change: impl FnMut(&mut Definition) -> std::result::Result<(), E>,
    ) -> Result<std::result::Result<Arc<Definition>, E>> {
        let owner = self.owner_of(index)?;
        let update = self.objects.indices.update(owner.object_name(), Part::Status, |object| {
            let old = object.status.as_ref().and_then(|status| status.accepted.clone());
            let old = old.filter(|_| object.uuid() == Some(index)).ok_or(StoreError::NotFound)?;
            let mut new = Definition::clone(&old);
            if let Err(refusal) = change(&mut new) {
                return Ok(Err(refusal));
            }
            if new == *old {
                return Ok(Ok(old));
            }
            new.version = old.version + 1;
            new.check_size().map_err(StoreError::Invalid)?;
            keep_declared_values(object, &old, &new)?;
            let new = Arc::new(new);
            object.status.get_or_insert_default().accepted = Some(new.clone());
            Ok(Ok(new))
        });
        update.await?.0
    }

    /// The names and UUIDs of a stream's indices. One that a rollover is still making is waited for.
    pub async fn backing_indices(&self, stream: &str) -> Result<Vec<(String, IndexUuid)>> {
        let mut found = Vec::new();
        for object in self.objects.indices.all() {
            let settings = object.accepted().map_or(&object.spec.settings, |it| &it.settings);
            let is_member = marks::text(settings, marks::STREAM) == Some(stream);
            if !is_member || object.spec.cluster.as_ref() != Some(&self.objects.cluster) {
                continue;
            }
            let name = object.index_name();
            let accepted = async {
                Ok(self.wait_until_accepted(object.object_name(), name).await?.uuid.clone())
            };
            let uuid = match object.uuid() {
                Some(uuid) => Ok(Ok(uuid.clone())),
                None => tokio::time::timeout(VERDICT_WAIT, accepted).await,
            };
            match uuid {
                Ok(Ok(uuid)) => found.push((name.to_owned(), uuid)),
                Ok(Err::<_, StoreError>(_)) | Err(_) => self.delete_object(&object).await?,
            }
        }
        Ok(found)
    }

    /// The size that was last reported of each index.
    pub fn reported_sizes(&self) -> HashMap<IndexUuid, IndexSize> {
        let size = |it: &SearchIndex| Some((it.uuid()?.clone(), it.status.as_ref()?.size?));
        self.objects.indices.all().iter().filter_map(|index| size(index)).collect()
    }

    /// Tells the operator how large an index has grown.
    pub async fn report_size(&self, index: &IndexUuid, size: IndexSize) -> Result<()> {
        let owner = self.owner_of(index)?;
        let update = self.objects.indices.update(owner.object_name(), Part::Status, |object| {
            if object.uuid() == Some(index) {
                object.status.get_or_insert_default().size = Some(size);
            }
        });
        update.await.map(drop)
    }

    /// What the operator means to do next with each index.
    pub fn next_steps(&self) -> HashMap<IndexUuid, NextStep> {
        let next = |it: &SearchIndex| Some((it.uuid()?.clone(), it.status.as_ref()?.next.clone()?));
        self.objects.indices.all().iter().filter_map(|index| next(index)).collect()
    }

    /// Finds or creates the object for a name.
    async fn claim_name(
        &self,
        new: NewIndex,
        source: Option<RestoreSource>,
    ) -> Result<(Arc<Stored<SearchIndex>>, bool)> {
        let (indices, cluster) = (&self.objects.indices, &self.objects.cluster);
        let claims_name = |object: &SearchIndex| self.objects.claims(object, &new.name);
        let cached = indices.find(claims_name);
        let cached = cached.map(|object| object.object_name().to_owned());
        for name in cached.iter().chain(&SearchIndex::object_names(cluster, &new)) {
            let holder = if cached.as_ref() == Some(name) {
                indices.fetch(name).await
            } else {
                let mut object = SearchIndex::undeclared(name, cluster, new.clone());
                object.spec.restore_from = source.clone();
                match indices.create(&object).await {
                    Err(StoreError::AlreadyExists) => indices.fetch(name).await,
                    created => return Ok((created?, true)),
                }
            };
            match holder {
                Ok(holder) if claims_name(&holder) => return Ok((holder, false)),
                Ok(_) | Err(StoreError::NotFound) => {}
                Err(error) => return Err(error),
            }
        }
        Err(StoreError::Conflict)
    }

    async fn wait_until_accepted(&self, object: &str, index: &str) -> Result<Arc<IndexMeta>> {
        let mut changed = self.objects.changed.subscribe();
        loop {
            let object = match self.objects.indices.get(object) {
                Some(object) => object,
                None => self.objects.indices.fetch(object).await?,
            };
            let meta = self.state.borrow().index(index).cloned();
            if let Some(meta) = meta.filter(|meta| object.uuid() == Some(&meta.uuid)) {
                return Ok(meta);
            }
            let verdict =
                object.status.as_ref().and_then(|it| it.conditions.get(Condition::ACCEPTED));
            let is_queued =
                |it: &Condition| it.reason == "NameTaken" && object.is_restored_on_request();
            let refusal = verdict.filter(|it| !it.holds() && !is_queued(it));
            if let Some(refusal) = refusal.filter(|_| object.uuid().is_none()) {
                return Err(StoreError::Invalid(refusal.message.clone()));
            }
            changed.changed().await.map_err(|error| StoreError::Unavailable(error.to_string()))?;
        }
    }

    fn owner_of(&self, index: &IndexUuid) -> Result<Arc<Stored<SearchIndex>>> {
        self.objects.indices.find(|it| it.uuid() == Some(index)).ok_or(StoreError::NotFound)
    }

    /// Deletes an object whatever has been written to it since, but not a successor of its name.
    async fn delete_object(&self, object: &Stored<SearchIndex>) -> Result<()> {
        loop {
            let latest = match self.objects.indices.fetch(object.object_name()).await {
                Ok(latest) if latest.metadata.uid == object.metadata.uid => latest,
                Ok(_) | Err(StoreError::NotFound) => return Ok(()),
                Err(error) => return Err(error),
            };
            match self.objects.indices.delete(&latest).await {
                Err(StoreError::Conflict) => {}
                result => return result,
            }
        }
    }
}

fn refuse_if_declared(object: &SearchIndex, what: &str) -> Result<()> {
    if object.is_declared() {
        let object = object.object_name().into();
        return Err(StoreError::Declared { kind: SearchIndex::KIND, object, what: what.into() });
    }
    Ok(())
}

fn keep_declared_values(object: &SearchIndex, old: &Definition, new: &Definition) -> Result<()> {
    let mut declared = object.status.iter().flat_map(|status| &status.declared_settings);
    let setting = declared.find(|key| old.settings.get(*key) != new.settings.get(*key)).cloned();
    let changed =
        setting.or_else(|| changed_leaf(&object.spec.mappings, &old.mappings, &new.mappings));
    changed.map_or(Ok(()), |path| refuse_if_declared(object, &format!("[{path}]")))
}

/// The path of a value that is in `declared` and `old`, and is different in `new`.
fn changed_leaf(declared: &JsonObject, old: &JsonObject, new: &JsonObject) -> Option<String> {
    declared.iter().find_map(|(key, declared)| match (declared, old.get(key)?, new.get(key)) {
        (Value::Object(declared), Value::Object(old), Some(Value::Object(new))) => {
            changed_leaf(declared, old, new).map(|rest| format!("{key}.{rest}"))
        }
        // An object's type is left out once it has properties.
        (_, old, None) if key == "type" && old == "object" => None,
        (_, old, new) => (Some(old) != new).then(|| key.clone()),
    })
}
