//! Creates, deletes and updates `SearchIndex` objects for REST calls and dynamic mapping, and
//! refuses changes to what a manifest declares.

use std::{collections::HashMap, sync::Arc, time::Duration};

use sakuin_cluster::backup::RestoreSource;
use sakuin_cluster::{
    Definition, IndexMeta, IndexSize, IndexUuid, JsonObject, NewIndex, NextStep, internal_settings,
};
use sakuin_crds::names::generated_name;
use sakuin_crds::{Condition, SearchIndex, SearchIndexSpec, ShardCount, ShardsAndReplicas};
use sakuin_store::{Object, Part, Result, StoreError, Stored};
use serde_json::Value;

use crate::{ClusterStore, restores::cluster_of, retained::ExplicitFields};

/// How long a new index may wait for the operator.
const CREATE_TIMEOUT: Duration = Duration::from_secs(30);

const AUTO_EXPAND_REPLICAS: &str = "index.auto_expand_replicas";

/// How long another operation waits for the operator to accept or refuse a new index.
const ACCEPTANCE_TIMEOUT: Duration = Duration::from_secs(5);

impl ClusterStore {
    /// Creates an index, and returns once it is in this pod's state. Its shards may still be
    /// starting. Of callers that race, all but one get [`StoreError::AlreadyExists`], and they
    /// too find the index in the state.
    pub async fn create_index(
        &self,
        new: NewIndex,
        explicit: ExplicitFields,
    ) -> Result<Arc<IndexMeta>> {
        let retained = tokio::time::timeout(CREATE_TIMEOUT, self.fetch_retained(&new.name)).await;
        let late = |_| StoreError::Unavailable("some volume has not reported what it holds".into());
        let retained = retained.map_err(late)??;
        let reattach = |spec: &mut SearchIndexSpec| {
            retained.iter().for_each(|map| explicit.inherit_from_retained(spec, map));
        };
        let (object, created) = self.claim_name(new, reattach).await?;
        self.await_creation(&object, created).await
    }

    /// Like [`Self::create_index`], for an index that is restored from a snapshot.
    pub async fn create_index_from(
        &self,
        new: NewIndex,
        source: RestoreSource,
    ) -> Result<Arc<IndexMeta>> {
        let restore = |spec: &mut SearchIndexSpec| spec.restore_from = Some(source.clone());
        let (object, created) = self.claim_name(new, restore).await?;
        self.await_creation(&object, created).await
    }

    /// Purges an index, and restores one of the same name from a snapshot. The new object is
    /// created first, so that a write can never auto-create an index of that name in between.
    pub async fn replace_index(
        &self,
        old: &IndexUuid,
        new: NewIndex,
        source: RestoreSource,
    ) -> Result<Arc<IndexMeta>> {
        let (owner, cluster) = (self.owner_of(old)?, &self.objects.cluster);
        let mut names = SearchIndex::object_names(cluster, &new);
        names.push(generated_name(cluster, &format!("{} restored", new.name)));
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

    /// Whether the state store has an index of this name. One that is being created is waited for.
    pub async fn has_index(&self, name: &str) -> Result<bool> {
        let Some(object) = self.objects.refresh_claimant(name).await? else { return Ok(false) };
        if let Some(uuid) = object.uuid() {
            let map = self.objects.maps.refresh(uuid.as_str()).await?;
            return Ok(!map.is_some_and(|map| map.is_tombstone()));
        }
        let waiting = self.wait_until_accepted(object.object_name(), name);
        Ok(matches!(tokio::time::timeout(ACCEPTANCE_TIMEOUT, waiting).await, Ok(Ok(_))))
    }

    /// `created` says whether the caller made the object, and so is to remove it if it is refused.
    async fn await_creation(
        &self,
        object: &Stored<SearchIndex>,
        created: bool,
    ) -> Result<Arc<IndexMeta>> {
        let name = object.claimed_name();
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

    /// Fails if a manifest declares the index. `what` names the attempted change, for the error.
    pub fn check_undeclared(&self, index: &IndexUuid, what: &str) -> Result<()> {
        match (self.owner_of(index), self.objects.maps.get(index.as_str())) {
            (Ok(owner), _) => self.refuse_if_any_manifest_claims(&owner, what),
            // In a takeover, REST's object is deleted before the manifest adopts the data.
            (Err(_), Some(map)) => self.check_name_is_undeclared(&map.spec.index_name, what),
            (Err(_), None) => Ok(()),
        }
    }

    /// A manifest under another object's name counts too, even before it has taken the index over.
    fn refuse_if_any_manifest_claims(&self, owner: &SearchIndex, what: &str) -> Result<()> {
        refuse_if_declared(owner, what)?;
        self.check_name_is_undeclared(owner.claimed_name(), what)
    }

    /// Fails if a manifest claims the name, whether or not its index is in service.
    pub fn check_name_is_undeclared(&self, name: &str, what: &str) -> Result<()> {
        let claims = |it: &SearchIndex| self.objects.claims(it, name);
        let manifest = self.objects.indices.find(|it| it.is_declared() && claims(it));
        manifest.map_or(Ok(()), |manifest| refuse_if_declared(&manifest, what))
    }

    /// Fails if [`Self::update_definition`] would refuse this change.
    pub fn check_definition(
        &self,
        index: &IndexUuid,
        old: &Definition,
        new: &Definition,
    ) -> Result<()> {
        new.check_size().map_err(StoreError::Invalid)?;
        self.owner_of(index).map_or(Ok(()), |owner| check_keeps_declared_values(&owner, old, new))
    }

    /// Purges an index. Its name is free when this returns.
    pub async fn delete_index(&self, index: &IndexUuid) -> Result<()> {
        let owner = match self.owner_of(index) {
            Ok(cached) => self.objects.indices.refresh(cached.object_name()).await?,
            Err(_) => None,
        };
        let Some(owner) = owner.filter(|it| it.uuid() == Some(index)) else {
            self.check_undeclared(index, "the index")?;
            return Err(StoreError::NotFound);
        };
        self.refuse_if_any_manifest_claims(&owner, "the index")?;
        let mark_deleted = self.objects.maps.update(index.as_str(), Part::Status, |map| {
            map.status.get_or_insert_default().deleted = true;
        });
        mark_deleted.await?;
        self.delete_object(&owner).await?;
        // The sender lives as long as `self`.
        let _ = self.state().wait_for(|state| state.index_by_uuid(index).is_none()).await;
        Ok(())
    }

    pub async fn set_replicas(&self, index: &IndexUuid, replicas: u32) -> Result<()> {
        self.edit_counts(index, "[index.number_of_replicas]", |it| it.replicas = replicas).await
    }

    /// Requests a reshard, or cancels one.
    pub async fn set_shards(&self, index: &IndexUuid, shards: u32) -> Result<()> {
        let edit = |counts: &mut ShardsAndReplicas| counts.shards = ShardCount::Fixed(shards);
        self.edit_counts(index, "[index.number_of_shards]", edit).await
    }

    /// Changes the spec and then the counts in effect, so that it needs no operator.
    async fn edit_counts(
        &self,
        index: &IndexUuid,
        what: &str,
        edit: impl Fn(&mut ShardsAndReplicas),
    ) -> Result<()> {
        let (indices, owner) = (&self.objects.indices, self.owner_of(index)?);
        let is_unchanged_by_edit = |spec: &SearchIndexSpec| {
            let mut counts = spec.counts();
            edit(&mut counts);
            counts == spec.counts()
        };
        let update = indices.update(owner.object_name(), Part::Main, |object| {
            if object.uuid() != Some(index) {
                return Err(StoreError::NotFound);
            }
            if !is_unchanged_by_edit(&object.spec) {
                self.refuse_if_any_manifest_claims(object, what)?;
                let mut counts = object.spec.counts();
                edit(&mut counts);
                (object.spec.shards, object.spec.replicas) = (counts.shards, counts.replicas);
            }
            Ok(())
        });
        update.await?.0?;
        let update = indices.update(owner.object_name(), Part::Status, |object| {
            let is_ours = object.uuid() == Some(index) && !object.is_declared();
            let in_force = object.status.as_mut().and_then(|status| status.in_force.as_mut());
            if let Some(it) = in_force.filter(|_| is_ours && is_unchanged_by_edit(&object.spec)) {
                edit(&mut it.counts);
            }
        });
        update.await.map(drop)
    }

    /// Changes an index's settings, mappings or closed flag by compare-and-swap, and raises the
    /// version if anything changed.
    ///
    /// `change` runs again after each conflict, and its error leaves the definition as it was.
    /// Returns the definition that the state store confirmed as the latest.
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
            check_keeps_declared_values(object, &old, &new)?;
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
            let is_member =
                internal_settings::text(settings, internal_settings::STREAM) == Some(stream);
            if !is_member || cluster_of(&object) != Some(&self.objects.cluster) {
                continue;
            }
            let name = object.claimed_name();
            let accepted = async {
                Ok(self.wait_until_accepted(object.object_name(), name).await?.uuid.clone())
            };
            let uuid = match object.uuid() {
                Some(uuid) => Ok(Ok(uuid.clone())),
                None => tokio::time::timeout(ACCEPTANCE_TIMEOUT, accepted).await,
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

    /// Finds or creates the object for an index name, and says whether it was created.
    async fn claim_name(
        &self,
        new: NewIndex,
        adjust: impl Fn(&mut SearchIndexSpec),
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
                adjust(&mut object.spec);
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
            let is_queued =
                |it: &Condition| it.reason == "NameTaken" && object.is_restored_through_rest();
            let refusal = object.refusal().filter(|it| !is_queued(it));
            if let Some(refusal) = refusal.filter(|_| object.uuid().is_none()) {
                return Err(StoreError::Invalid(refusal.message.clone()));
            }
            changed.changed().await.map_err(|error| StoreError::Unavailable(error.to_string()))?;
        }
    }

    fn owner_of(&self, index: &IndexUuid) -> Result<Arc<Stored<SearchIndex>>> {
        self.objects.indices.find(|it| it.uuid() == Some(index)).ok_or(StoreError::NotFound)
    }

    /// Deletes an object even if it has changed since it was read, unless a manifest has taken it
    /// over or a new object has its name.
    async fn delete_object(&self, object: &Stored<SearchIndex>) -> Result<()> {
        loop {
            let latest = match self.objects.indices.fetch(object.object_name()).await {
                Ok(it) if it.metadata.uid == object.metadata.uid && !it.is_declared() => it,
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

fn check_keeps_declared_values(
    object: &SearchIndex,
    old: &Definition,
    new: &Definition,
) -> Result<()> {
    let mut declared = object.status.iter().flat_map(|status| &status.declared_settings);
    let setting = declared.find(|key| old.settings.get(*key) != new.settings.get(*key)).cloned();
    // It would replace the manifest's number of replicas.
    let expands = new.settings.get(AUTO_EXPAND_REPLICAS).filter(|it| *it != "false");
    let expands = expands.filter(|it| old.settings.get(AUTO_EXPAND_REPLICAS) != Some(it));
    let changed = (setting.or_else(|| expands.map(|_| "index.number_of_replicas".into())))
        .or_else(|| changed_leaf(&object.spec.mappings, &old.mappings, &new.mappings));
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
