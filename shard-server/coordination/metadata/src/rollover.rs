//! The rollover API: creates a new write index for an alias or a data stream, if the conditions are
//! met.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sakuin_cluster::{AliasProperties, IndexConfig, NewIndex};
use sakuin_context::{NodeService, pool_error, store_error};
use sakuin_dsl::{Error, Result};
use sakuin_series::{PlannedIndex, RolloverTrigger, Templates, next_name};
use sakuin_state::{Access, Index, Stream};
use sakuin_stats::{ActiveShardCount, Detail};

use crate::alias_edits::AliasEdits;
use crate::{AliasAction, CreateIndexResult, MetadataService};

pub struct RolloverRequest {
    /// An alias or a data stream.
    pub target: String,
    /// By default, the old name with its number raised by one.
    pub new_name: Option<String>,
    pub config: IndexConfig,
    pub trigger: RolloverTrigger,
    pub is_dry_run: bool,
}

pub struct RolloverOutcome {
    pub old_name: String,
    pub new_name: String,
    /// Whether each condition has been reached.
    pub reached: Vec<bool>,
    pub created: Option<CreateIndexResult>,
}

/// What a rollover would write.
struct RolloverPlan {
    old: Arc<Index>,
    new: (NewIndex, AliasEdits),
    /// The actions that move the alias. A data stream needs none: its writes go to its newest
    /// index.
    alias_actions: Vec<AliasAction>,
}

impl MetadataService {
    pub async fn rollover(
        self: &Arc<Self>,
        request: RolloverRequest,
        copies: ActiveShardCount,
        timeout: Duration,
    ) -> Result<RolloverOutcome> {
        let state = self.context.state();
        let found = state.destination(&request.target, Access::Write)?;
        let RolloverPlan { old, new, alias_actions } = match found {
            Some(found) if found.is_alias() && found.stream.is_none() => {
                self.plan_alias_rollover(&request, found.index).await?
            }
            Some(found) => {
                let wrong = || {
                    Error::illegal_argument(
                        "rollover target is a [concrete index] but one of [alias,data_stream] was expected",
                    )
                };
                self.plan_stream_rollover(&request, found.stream.ok_or_else(wrong)?).await?
            }
            None => {
                let reason = format!("rollover target [{}] does not exist", request.target);
                return Err(Error::illegal_argument(reason));
            }
        };
        let size = self
            .stats
            .cluster_report(std::slice::from_ref(&old), Detail::Basic)
            .await
            .size(&old)
            .unwrap_or_default();
        let created = Timestamp::from_millisecond(old.meta.created_at).unwrap_or_default();
        let (now, trigger) = (Timestamp::now(), request.trigger);
        let reached =
            trigger.conditions.iter().map(|it| it.is_reached(now.duration_since(created), &size));
        let mut outcome = RolloverOutcome {
            old_name: old.name().into(),
            new_name: new.0.name.clone(),
            reached: reached.collect(),
            created: None,
        };
        if trigger.reason(created, now, &size).is_some() && !request.is_dry_run {
            // The new index serves before the alias moves, so no write waits for it. Of racing
            // requests, only the one that creates it goes on.
            let steps = self.run_to_completion(|service| async move {
                let mut created = service
                    .create_checked(
                        new,
                        sakuin_cluster_store::ExplicitFields::EVERYTHING,
                        copies,
                        timeout,
                    )
                    .await?;
                if !alias_actions.is_empty() {
                    created.acknowledged &= service.update_aliases(alias_actions, timeout).await?;
                } else if created.shards_acknowledged {
                    created.acknowledged &= service.acknowledge_start(&created.name, timeout).await;
                }
                Ok(created)
            });
            outcome.created = Some(steps.await?);
        }
        Ok(outcome)
    }

    async fn plan_alias_rollover(
        self: &Arc<Self>,
        request: &RolloverRequest,
        old: &Arc<Index>,
    ) -> Result<RolloverPlan> {
        let (state, alias) = (self.context.state(), &request.target);
        state.authorize_name(alias)?;
        self.store.check_alias_is_undeclared(alias).map_err(|error| store_error(alias, error))?;
        let member = state.alias_members(alias).find(|(index, _)| index.meta.uuid == old.meta.uuid);
        let properties =
            member.ok_or_else(|| Error::index_not_found(old.name()))?.1.properties.clone();
        let name = match &request.new_name {
            Some(name) => name.clone(),
            None => next_name(old.name(), &old.meta.definition.settings)?,
        };
        self.authorize_new_index(&name, &request.config)?;
        let (target, provided, config) = (alias.clone(), name.clone(), request.config.clone());
        let new = self
            .check_new_index(&name, move |all, now| {
                all.plan_rollover_index(&target, &provided, &config, now)
            })
            .await?;
        let alias_actions = alias_actions(alias, old.name(), &new.0.name, properties);
        Ok(RolloverPlan { old: Arc::clone(old), new, alias_actions })
    }

    async fn plan_stream_rollover(
        self: &Arc<Self>,
        request: &RolloverRequest,
        stream: &Stream,
    ) -> Result<RolloverPlan> {
        self.context.state().authorize_name(stream.name())?;
        if request.new_name.is_some() {
            let reason = "new index name may not be specified when rolling over a data stream";
            return Err(Error::illegal_argument(reason));
        }
        if request.config != IndexConfig::default() {
            return Err(Error::illegal_argument(
                "aliases, mappings, and index settings may not be specified when rolling over a data stream",
            ));
        }
        let old = stream.indices.last().ok_or_else(|| Error::index_not_found(stream.name()))?;
        let (service, name, generation) =
            (Arc::clone(self), stream.name().to_owned(), stream.generation() + 1);
        let plan = move || {
            let state = service.context.state();
            Templates::of(&state.cluster).plan_backing_index(&name, generation, Timestamp::now())
        };
        let PlannedIndex { index, .. } =
            self.context.pools().write.try_run(plan).await.map_err(pool_error)??;
        Ok(RolloverPlan {
            old: Arc::clone(old),
            new: (index, AliasEdits::default()),
            alias_actions: Vec::new(),
        })
    }
}

/// The actions that move an alias to `new`. With `is_write_index`, `old` stays in it for searches.
fn alias_actions(
    alias: &str,
    old: &str,
    new: &str,
    properties: AliasProperties,
) -> Vec<AliasAction> {
    let add = |index: &str, properties| AliasAction::Add {
        indices: index.into(),
        aliases: vec![alias.into()],
        properties,
    };
    let leave = match properties.is_write_index {
        Some(true) => {
            add(old, AliasProperties { is_write_index: Some(false), ..properties.clone() })
        }
        _ => AliasAction::Remove {
            indices: old.into(),
            patterns: vec![alias.into()],
            must_exist: None,
        },
    };
    vec![leave, add(new, properties)]
}
