//! Creating and deleting indices.

use futures::future::BoxFuture;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use sakuin_cluster::{IndexConfig, IndexUuid, NewIndex};
use sakuin_cluster_store::{ExplicitFields, StoreError};
use sakuin_context::{NodeService, pool_error, store_error};
use sakuin_dsl::names::invalid_index_name;
use sakuin_dsl::{Error, Result, settings};
use sakuin_series::{PlannedIndex, Templates};
use sakuin_state::{Index, IndexOptions, expand_date_math};
use sakuin_stats::{ActiveCopies, HealthGoal};

use crate::MetadataService;
use crate::acknowledge::{Change, applied_in_part};
use crate::aliases::AliasEdits;

/// How long a write that changes the cluster's state waits for the other nodes to see that.
pub(crate) const IMPLICIT_TIMEOUT: Duration = Duration::from_secs(10);

/// How many of one request's writes go to the Store at a time.
pub const CONCURRENT_WRITES: usize = 8;

/// Empty replicas start within moments. Waiting for them spares the first writes a recovery.
const REPLICA_GRACE: Duration = Duration::from_secs(1);

const ANY_THAT_EXIST: IndexOptions =
    IndexOptions { ignore_unavailable: true, ..IndexOptions::EVERYTHING };

pub struct Created {
    pub name: String,
    pub acknowledged: bool,
    pub shards_acknowledged: bool,
}

impl MetadataService {
    /// Creates an index, and waits until `copies` of each of its shards serve.
    pub async fn create_index(
        self: &Arc<Self>,
        name: &str,
        request: IndexConfig,
        copies: ActiveCopies,
        timeout: Duration,
    ) -> Result<Created> {
        self.authorize_new_index(name, &request)?;
        self.read_latest_for(&expand_date_math(name)?).await?;
        let provided = name.to_owned();
        // Bad settings get their error from the check below.
        let stated = settings::flatten(&request.settings).unwrap_or_default();
        let asked = ExplicitFields::new(&request, stated.keys());
        let checked =
            self.check_new_index(name, move |all, now| all.plan_index(&provided, &request, now));
        self.create_checked(checked.await?, asked, copies, timeout).await
    }

    /// Has this node's state show what the Store now says of a name, and of the templates. A node
    /// that was paused or cut off has missed changes that were acknowledged without it.
    pub(crate) async fn read_latest_for(&self, name: &str) -> Result<()> {
        let version = self.store.read_latest_for(name).await.map_err(|it| store_error(name, it))?;
        // The sender is the node's own.
        let _ = self.context.watch_state().wait_for(|state| state.cluster.version >= version).await;
        Ok(())
    }

    /// The aliases that templates add need no right: whoever wrote those manages everything.
    pub(crate) fn authorize_new_index(&self, name: &str, request: &IndexConfig) -> Result<()> {
        let state = self.context.state();
        state.authorize_name(name)?;
        request.aliases.keys().try_for_each(|alias| state.authorize_name(alias))
    }

    pub(crate) async fn create_checked(
        self: &Arc<Self>,
        (new, aliases): (NewIndex, AliasEdits),
        asked: ExplicitFields,
        copies: ActiveCopies,
        timeout: Duration,
    ) -> Result<Created> {
        let (start, name) = (Instant::now(), new.name.clone());
        if matches!(copies, ActiveCopies::AtLeast(wanted) if wanted > new.replicas + 1) {
            let reason =
                "[wait_for_active_shards] cannot be greater than the number of shard copies";
            return Err(Error::illegal_argument(reason));
        }
        let changes = self.create(new, aliases, asked).await?;
        let acknowledged = self.acknowledge(changes, timeout).await;
        let left = timeout.saturating_sub(start.elapsed());
        let shards_acknowledged = acknowledged && self.await_copies(&name, copies, left).await?;
        if shards_acknowledged {
            let settled = HealthGoal { no_initializing: true, ..HealthGoal::default() };
            self.stats.health(&name, &ANY_THAT_EXIST, &settled, left.min(REPLICA_GRACE)).await?;
        }
        Ok(Created { name, acknowledged, shards_acknowledged })
    }

    /// Creates the index or stream that a write names, unless another writer has. It is in this
    /// node's state afterwards, though its shards may still be starting.
    pub fn auto_create<'a>(self: &'a Arc<Self>, name: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let (provided, name) = (name.to_owned(), expand_date_math(name)?);
            self.read_latest_for(&name).await?;
            let state = self.context.state();
            if state.index(&name).is_none() && state.stream(&name).is_none() {
                if let Some((stream, _)) =
                    state.alias_streams(&name).find(|it| it.0.indices.is_empty())
                {
                    return self.auto_create_stream(stream.name()).await;
                }
                if state.is_alias(&name) {
                    return Ok(());
                }
                if self.store.is_held_by_alias(&name) {
                    let reason = format!("no index of alias [{name}] is in service");
                    return Err(Error::unavailable_shards(reason));
                }
            }
            if state.index(&name).is_none() && self.needs_stream(&name)? {
                return self.auto_create_stream(&name).await;
            }
            let created = async {
                let plan = move |all: &Templates<'_>, now| {
                    all.plan_index(&provided, &IndexConfig::default(), now)
                };
                let (new, aliases) = self.check_new_index(&name, plan).await?;
                // An index that comes back is in the aliases that it was in, and joins no others.
                let is_new = self.store.retained(&name).is_none();
                let aliases = if is_new { aliases } else { AliasEdits::default() };
                self.create(new, aliases, ExplicitFields::default()).await
            };
            let changes = match created.await {
                Ok(changes) => changes,
                Err(error) => {
                    if error.status() < 500 && self.store.state().borrow().index(&name).is_none() {
                        self.read_latest_for(&name).await?;
                    }
                    let state = self.context.state();
                    if state.is_alias(&name) || state.stream(&name).is_some() {
                        return Ok(());
                    }
                    vec![Change::created(self.store.state().borrow().index(&name).ok_or(error)?)]
                }
            };
            self.acknowledge(changes, IMPLICIT_TIMEOUT).await;
            Ok(())
        })
    }

    /// Whether a write to a name that has no index yet is a write to a stream.
    fn needs_stream(&self, name: &str) -> Result<bool> {
        let state = self.context.state();
        if state.stream(name).is_some() {
            return Ok(true);
        }
        match Templates::of(&state.cluster).best(name)? {
            Some((by, template)) if template.allow_auto_create == Some(false) => {
                let reason = format!(
                    "no such index [{name}] and composable template [{by}] forbids index auto creation"
                );
                Err(Error::new(404, "index_not_found_exception", reason).with_index(name, "_na_"))
            }
            best => Ok(best.is_some_and(|(_, template)| template.data_stream.is_some())),
        }
    }

    async fn create(
        self: &Arc<Self>,
        new: NewIndex,
        aliases: AliasEdits,
        asked: ExplicitFields,
    ) -> Result<Vec<Change>> {
        self.check_room_for(&new)?;
        let writes = self.to_completion(|service| async move {
            let name = new.name.clone();
            let meta = service
                .store
                .create_index(new, asked)
                .await
                .map_err(|error| store_error(&name, error))?;
            let joined = aliases.for_index(&meta.uuid).apply(&service).await;
            let mut changes = joined.map_err(applied_in_part)?;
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
        self.read_latest_manifests().await?;
        self.check_deletable(&indices)?;
        let changes = self.to_completion(|service| async move { service.purge(indices).await });
        Ok(self.acknowledge(changes.await?, timeout).await)
    }

    /// A manifest protects its data from the moment that it is applied, whatever the watch shows.
    pub(crate) async fn read_latest_manifests(&self) -> Result<()> {
        self.store.read_latest_indices().await.map_err(|error| store_error("_all", error))
    }

    /// One declared index fails a request before any of its other indices is deleted.
    pub fn check_deletable(&self, indices: &[Arc<Index>]) -> Result<()> {
        self.check_not_written(indices, "deleted")?;
        self.check_undeclared(indices)
    }

    pub(crate) fn check_undeclared(&self, indices: &[Arc<Index>]) -> Result<()> {
        indices.iter().try_for_each(|index| {
            self.store
                .check_undeclared(&index.meta.uuid, "the index")
                .map_err(|error| store_error(index.name(), error))
        })
    }

    pub(crate) async fn purge(self: &Arc<Self>, indices: Vec<Arc<Index>>) -> Result<Vec<Change>> {
        let memberships = AliasEdits::leaving(self, &indices);
        let named = indices.iter().map(|it| (it.name().to_owned(), it.meta.uuid.clone()));
        let mut changes = self.purge_by_uuid(named.collect()).await?;
        changes.extend(self.tidy_aliases(&memberships).await);
        Ok(changes)
    }

    /// A failure does no harm: a member that names a deleted index's UUID has no effect.
    pub async fn tidy_aliases(&self, memberships: &AliasEdits) -> Vec<Change> {
        memberships.apply(self).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot take a deleted index out of its aliases");
            Vec::new()
        })
    }

    /// Each comes with its name, for an error.
    pub(crate) async fn purge_by_uuid(
        &self,
        indices: Vec<(String, IndexUuid)>,
    ) -> Result<Vec<Change>> {
        let deletions = stream::iter(indices).map(|(name, index)| async move {
            match self.store.delete_index(&index).await {
                Ok(()) | Err(StoreError::NotFound) => Ok(Change::Deleted { index }),
                Err(error) => Err(store_error(&name, error)),
            }
        });
        deletions.buffer_unordered(CONCURRENT_WRITES).try_collect().boxed().await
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
        Ok(!self.stats.health(names, &ANY_THAT_EXIST, &goal, timeout).await?.timed_out)
    }

    /// What creating an index would write, if nothing is in its way. `plan` applies the templates.
    pub(crate) async fn check_new_index(
        self: &Arc<Self>,
        name: &str,
        plan: impl FnOnce(&Templates<'_>, Timestamp) -> Result<PlannedIndex> + Send + 'static,
    ) -> Result<(NewIndex, AliasEdits)> {
        self.check_name_is_free(&expand_date_math(name)?)?;
        let service = Arc::clone(self);
        let check = move || {
            let PlannedIndex { index, aliases } =
                plan(&Templates::of(&service.context.state().cluster), Timestamp::now())?;
            let edits = AliasEdits::joining(&service, &index.name, aliases)?;
            Ok((index, edits))
        };
        self.context.pools().write.try_run(check).await.map_err(pool_error)?
    }

    pub fn check_name_is_free(&self, name: &str) -> Result<()> {
        let state = self.context.state();
        match state.index(name) {
            Some(index) => Err(index.blame(store_error(name, StoreError::AlreadyExists))),
            None if state.stream(name).is_some() => {
                Err(invalid_index_name(name, "already exists as data stream"))
            }
            None if state.is_alias(name) || self.store.is_held_by_alias(name) => {
                Err(invalid_index_name(name, "already exists as alias"))
            }
            None => Ok(()),
        }
    }

    /// Fails if one of `indices` takes the writes of a data stream, which would be left without.
    pub(crate) fn check_not_written(&self, indices: &[Arc<Index>], verb: &str) -> Result<()> {
        let state = self.context.state();
        indices.iter().try_for_each(|index| match state.stream_of(index) {
            Some(stream) if stream.needs(index) => Err(Error::illegal_argument(format!(
                "index [{}] is the write index for data stream [{}] and cannot be {verb}",
                index.name(),
                stream.name()
            ))),
            _ => Ok(()),
        })
    }
}
