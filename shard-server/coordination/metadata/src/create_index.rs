//! The create index API: validates the name, applies the templates, writes the index and its
//! aliases to the state store, and waits for active shards.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use sakuin_cluster::{IndexConfig, NewIndex};
use sakuin_cluster_store::{ExplicitFields, StoreError};
use sakuin_context::{NodeService, pool_error, store_error};
use sakuin_dsl::names::invalid_index_name;
use sakuin_dsl::{Error, Result, settings};
use sakuin_series::{PlannedIndex, Templates};
use sakuin_state::{IndexOptions, expand_date_math};
use sakuin_stats::{ActiveShardCount, HealthGoal};

use crate::MetadataService;
use crate::acknowledge::{Change, partially_applied};
use crate::alias_edits::AliasEdits;

/// Empty replicas start within moments. Waiting for them spares the first writes a recovery.
const REPLICA_GRACE: Duration = Duration::from_secs(1);

const ANY_THAT_EXIST: IndexOptions =
    IndexOptions { ignore_unavailable: true, ..IndexOptions::EVERYTHING };

pub struct CreateIndexResult {
    pub name: String,
    pub acknowledged: bool,
    pub shards_acknowledged: bool,
}

impl MetadataService {
    /// Creates an index, and waits until `copies` of each of its shards are active.
    pub async fn create_index(
        self: &Arc<Self>,
        name: &str,
        request: IndexConfig,
        copies: ActiveShardCount,
        timeout: Duration,
    ) -> Result<CreateIndexResult> {
        self.authorize_new_index(name, &request)?;
        self.read_latest_for(&expand_date_math(name)?).await?;
        let provided = name.to_owned();
        // Bad settings get their error from the check below.
        let stated = settings::flatten(&request.settings).unwrap_or_default();
        let explicit = ExplicitFields::new(&request, stated.keys());
        let checked =
            self.check_new_index(name, move |all, now| all.plan_index(&provided, &request, now));
        self.create_checked(checked.await?, explicit, copies, timeout).await
    }

    /// Aliases from templates are not checked, since writing a template takes the cluster-wide
    /// `manage` right.
    pub(crate) fn authorize_new_index(&self, name: &str, request: &IndexConfig) -> Result<()> {
        let state = self.context.state();
        state.authorize_name(name)?;
        request.aliases.keys().try_for_each(|alias| state.authorize_name(alias))
    }

    pub(crate) async fn create_checked(
        self: &Arc<Self>,
        (new, aliases): (NewIndex, AliasEdits),
        explicit: ExplicitFields,
        copies: ActiveShardCount,
        timeout: Duration,
    ) -> Result<CreateIndexResult> {
        let (start, name) = (Instant::now(), new.name.clone());
        if matches!(copies, ActiveShardCount::AtLeast(wanted) if wanted > new.replicas + 1) {
            let reason =
                "[wait_for_active_shards] cannot be greater than the number of shard copies";
            return Err(Error::illegal_argument(reason));
        }
        let changes = self.create(new, aliases, explicit).await?;
        let acknowledged = self.acknowledge(changes, timeout).await;
        let left = timeout.saturating_sub(start.elapsed());
        let shards_acknowledged = acknowledged && self.await_copies(&name, copies, left).await?;
        if shards_acknowledged {
            let settled = HealthGoal { no_initializing: true, ..HealthGoal::default() };
            self.stats.health(&name, &ANY_THAT_EXIST, &settled, left.min(REPLICA_GRACE)).await?;
        }
        Ok(CreateIndexResult { name, acknowledged, shards_acknowledged })
    }

    pub(crate) async fn create(
        self: &Arc<Self>,
        new: NewIndex,
        aliases: AliasEdits,
        explicit: ExplicitFields,
    ) -> Result<Vec<Change>> {
        self.check_limits_for(&new)?;
        let writes = self.run_to_completion(|service| async move {
            let name = new.name.clone();
            let meta = service
                .store
                .create_index(new, explicit)
                .await
                .map_err(|error| store_error(&name, error))?;
            let joined = aliases.for_index(&meta.uuid).apply(&service).await;
            let mut changes = joined.map_err(partially_applied)?;
            changes.push(Change::created(&meta));
            Ok(changes)
        });
        writes.await
    }

    /// Returns whether `copies` of each shard of the indices `names` were active within `timeout`.
    pub async fn await_copies(
        self: &Arc<Self>,
        names: &str,
        copies: ActiveShardCount,
        timeout: Duration,
    ) -> Result<bool> {
        if copies == ActiveShardCount::AtLeast(0) {
            return Ok(false);
        }
        let goal = HealthGoal { active_per_shard: Some(copies), ..HealthGoal::default() };
        Ok(!self.stats.health(names, &ANY_THAT_EXIST, &goal, timeout).await?.timed_out)
    }

    /// Validates a new index, and returns it with its alias edits. `plan` applies the templates.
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
            let edits = AliasEdits::adding(&service, &index.name, aliases)?;
            Ok((index, edits))
        };
        self.context.pools().write.try_run(check).await.map_err(pool_error)?
    }

    pub fn check_name_is_free(&self, name: &str) -> Result<()> {
        let state = self.context.state();
        match state.index(name) {
            Some(index) => Err(index.annotate_error(store_error(name, StoreError::AlreadyExists))),
            None if state.stream(name).is_some() => {
                Err(invalid_index_name(name, "already exists as data stream"))
            }
            None if state.is_alias(name) || self.store.is_held_by_alias(name) => {
                Err(invalid_index_name(name, "already exists as alias"))
            }
            None => Ok(()),
        }
    }
}
