//! Creating and deleting indices.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use sakuin_cluster::{AliasMember, Blueprint, JsonObject};
use sakuin_dsl::{Error, Result, Schema, json};
use sakuin_store::{NewIndex, StoreError};

use super::acknowledge::{Change, refusal};
use super::aliases::{AliasEdits, check_properties};
use super::{ActiveCopies, HealthGoal, compose};
use crate::state::{check_index_name, invalid_index_name};
use crate::{Index, IndexOptions, Node, expand_date_math};

/// How long a write that changes the cluster's state waits for the other nodes to see that.
pub(super) const IMPLICIT_TIMEOUT: Duration = Duration::from_secs(10);

/// How many of one request's writes go to the Store at a time.
pub(super) const CONCURRENT_WRITES: usize = 8;

/// Empty replicas start within moments. Waiting for them spares the first writes a recovery.
const REPLICA_GRACE: Duration = Duration::from_secs(1);

const ANY_THAT_EXIST: IndexOptions =
    IndexOptions { ignore_unavailable: true, ..IndexOptions::EVERYTHING };

const MAX_REPLICAS: u32 = 999;

pub struct Created {
    pub name: String,
    pub acknowledged: bool,
    pub shards_acknowledged: bool,
}

impl Node {
    /// Creates an index, and waits until `copies` of each of its shards serve.
    pub async fn create_index(
        self: &Arc<Self>,
        name: &str,
        request: Blueprint,
        copies: ActiveCopies,
        timeout: Duration,
    ) -> Result<Created> {
        let (start, name) = (Instant::now(), expand_date_math(name)?.into_owned());
        let (new, aliases) = self.check_new_index(&name, request).await?;
        if matches!(copies, ActiveCopies::AtLeast(wanted) if wanted > new.replicas as usize + 1) {
            let reason =
                "[wait_for_active_shards] cannot be greater than the number of shard copies";
            return Err(Error::illegal_argument(reason));
        }
        let acknowledged = self.acknowledge(self.create(new, aliases).await?, timeout).await;
        let left = timeout.saturating_sub(start.elapsed());
        let shards_acknowledged = acknowledged && self.await_copies(&name, copies, left).await?;
        if shards_acknowledged {
            let settled = HealthGoal { no_initializing: true, ..HealthGoal::default() };
            self.health(&name, &ANY_THAT_EXIST, &settled, left.min(REPLICA_GRACE)).await?;
        }
        Ok(Created { name, acknowledged, shards_acknowledged })
    }

    /// Creates the index that a write names, unless another writer has. It is in this node's state
    /// afterwards, though its shards may still be starting.
    pub async fn auto_create(self: &Arc<Self>, name: &str) -> Result<()> {
        let name = expand_date_math(name)?;
        let created = async {
            let (new, aliases) = self.check_new_index(&name, Blueprint::default()).await?;
            self.create(new, aliases).await
        };
        let changes = match created.await {
            Ok(changes) => changes,
            Err(error) => {
                vec![Change::created(self.store.state().borrow().index(&name).ok_or(error)?)]
            }
        };
        self.acknowledge(changes, IMPLICIT_TIMEOUT).await;
        Ok(())
    }

    async fn create(self: &Arc<Self>, new: NewIndex, aliases: AliasEdits) -> Result<Vec<Change>> {
        let writes = self.to_completion(|node| async move {
            let name = new.name.clone();
            let meta = node.store.create_index(new).await.map_err(|error| refusal(&name, error))?;
            let mut changes = aliases.for_index(&meta.uuid).apply(&node).await?;
            changes.push(Change::created(&meta));
            Ok(changes)
        });
        writes.await
    }

    /// Purges indices. Their names are free when this returns.
    pub async fn delete_indices(
        self: &Arc<Self>,
        indices: Vec<Arc<Index>>,
        timeout: Duration,
    ) -> Result<bool> {
        self.check_deletable(&indices)?;
        let changes = self.to_completion(|node| async move { node.purge(indices).await });
        Ok(self.acknowledge(changes.await?, timeout).await)
    }

    /// One declared index fails a request before any of its other indices is deleted.
    pub(super) fn check_deletable(&self, indices: &[Arc<Index>]) -> Result<()> {
        indices.iter().try_for_each(|index| {
            self.store
                .check_undeclared(&index.meta.uuid, "the index")
                .map_err(|error| refusal(index.name(), error))
        })
    }

    pub(super) async fn purge(self: &Arc<Self>, indices: Vec<Arc<Index>>) -> Result<Vec<Change>> {
        let memberships = AliasEdits::leaving(self, &indices);
        let deletions = stream::iter(indices).map(|index| async move {
            match self.store.delete_index(&index.meta.uuid).await {
                Ok(()) | Err(StoreError::NotFound) => {
                    Ok(Change::Deleted { index: index.meta.uuid.clone() })
                }
                Err(error) => Err(refusal(index.name(), error)),
            }
        });
        let mut changes: Vec<_> =
            deletions.buffer_unordered(CONCURRENT_WRITES).try_collect().boxed().await?;
        // Only tidying: a member that names a deleted index's UUID has no effect.
        match memberships.apply(self).await {
            Ok(tidied) => changes.extend(tidied),
            Err(error) => tracing::warn!(%error, "cannot take a deleted index out of its aliases"),
        }
        Ok(changes)
    }

    /// Whether `copies` of each shard of the indices named by `names` served within `timeout`.
    pub async fn await_copies(
        self: &Arc<Self>,
        names: &str,
        copies: ActiveCopies,
        timeout: Duration,
    ) -> Result<bool> {
        if copies == ActiveCopies::AtLeast(0) {
            return Ok(false);
        }
        let goal = HealthGoal { active_per_shard: Some(copies), ..HealthGoal::default() };
        Ok(!self.health(names, &ANY_THAT_EXIST, &goal, timeout).await?.timed_out)
    }

    /// What creating an index would write, with its templates applied, if nothing is in its way.
    pub(super) async fn check_new_index(
        self: &Arc<Self>,
        name: &str,
        request: Blueprint,
    ) -> Result<(NewIndex, AliasEdits)> {
        check_index_name(name)?;
        let (node, name) = (Arc::clone(self), name.to_owned());
        self.pools.write.try_run(move || plan(&node, name, &request)).await?
    }
}

fn plan(node: &Node, name: String, request: &Blueprint) -> Result<(NewIndex, AliasEdits)> {
    let state = node.state();
    if let Some(index) = state.index(&name) {
        return Err(index.blame(refusal(&name, StoreError::AlreadyExists)));
    }
    if state.is_alias(&name) {
        return Err(invalid_index_name(&name, "already exists as alias"));
    }
    let Blueprint { mut settings, mappings, aliases } =
        compose::for_index(&state.cluster.templates, &name, request)?;
    let shards = settings.shift_remove(SHARDS).map_or(Ok(1), |it| json::integer(SHARDS, &it))?;
    let replicas = take_replicas(&mut settings)?.unwrap_or(DEFAULT_REPLICAS);
    let schema = Schema::new(&settings, &mappings)?;
    let mut edits = AliasEdits::default();
    for (alias, properties) in aliases {
        check_properties(&properties, &name, &schema)?;
        edits.add(&alias, AliasMember { index: name.clone(), uuid: None, properties })?;
    }
    edits.check(node, |alias| alias == name || state.index(alias).is_some())?;
    Ok((NewIndex { name, shards, replicas, settings, mappings: schema.mappings().clone() }, edits))
}

pub(super) const SHARDS: &str = "index.number_of_shards";
const REPLICAS: &str = "index.number_of_replicas";
const DEFAULT_REPLICAS: u32 = 1;

/// Takes the number of replicas out of flat settings, since it is not kept among them.
pub(super) fn take_replicas(settings: &mut JsonObject) -> Result<Option<u32>> {
    let Some(value) = settings.shift_remove(REPLICAS) else { return Ok(None) };
    let replicas =
        if value.is_null() { DEFAULT_REPLICAS } else { json::integer(REPLICAS, &value)? };
    if replicas > MAX_REPLICAS {
        return Err(Error::illegal_argument(format!(
            "setting [{REPLICAS}] must be <= {MAX_REPLICAS}"
        )));
    }
    Ok(Some(replicas))
}
