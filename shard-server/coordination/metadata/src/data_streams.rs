//! Creates and deletes data streams, and sets their retention.
//!
//! The operator creates a stream's first backing index, since only it knows whether the volumes
//! still hold data from earlier backing indices of that stream.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sakuin_cluster::{AliasMember, AliasTarget, IndexUuid, NextStep, Retention, TemplateKind};
use sakuin_cluster_store::StoreError;
use sakuin_context::{NodeService, pool_error, store_error};
use sakuin_dsl::names::invalid_index_name;
use sakuin_dsl::{Error, Result};
use sakuin_series::{Policy, Templates};
use sakuin_state::{Access, State, Stream};

use crate::acknowledge::{Change, partially_applied};
use crate::alias_edits::AliasEdits;
use crate::{IMPLICIT_TIMEOUT, MetadataService};

/// How long a new stream may wait for the operator.
const FIRST_INDEX_TIMEOUT: Duration = Duration::from_secs(30);

impl MetadataService {
    pub async fn create_stream(self: &Arc<Self>, name: &str, timeout: Duration) -> Result<bool> {
        self.context.state().authorize_name(name)?;
        self.read_latest_for(name).await?;
        let exists = || {
            let reason = format!("data_stream [{name}] already exists");
            Error::new(400, "resource_already_exists_exception", reason)
        };
        let mut changes = self.create_stream_resource(name).await?.ok_or_else(exists)?;
        changes.push(self.await_first_index(name).await?);
        Ok(self.acknowledge(changes, timeout).await)
    }

    pub(crate) async fn auto_create_stream(self: &Arc<Self>, name: &str) -> Result<()> {
        let mut changes = self.create_stream_resource(name).await?.unwrap_or_default();
        changes.push(self.await_first_index(name).await?);
        self.acknowledge(changes, IMPLICIT_TIMEOUT).await;
        Ok(())
    }

    /// Creates the stream's resource, and adds it to its template's aliases. `None` if it exists.
    async fn create_stream_resource(self: &Arc<Self>, name: &str) -> Result<Option<Vec<Change>>> {
        match self.check_name_is_free(name) {
            Err(_) if self.context.state().stream(name).is_some() => return Ok(None),
            checked => checked?,
        }
        let (service, stream) = (Arc::clone(self), name.to_owned());
        let plan = move || {
            let state = service.context.state();
            let templates = Templates::of(&state.cluster);
            let first = templates.plan_backing_index(&stream, 1, Timestamp::now())?;
            service.check_limits_for(&first.index)?;
            let options = templates.for_stream(&stream)?.2.clone();
            Ok::<_, Error>((options, AliasEdits::adding(&service, &stream, first.aliases)?))
        };
        let (options, aliases) =
            self.context.pools().write.try_run(plan).await.map_err(pool_error)??;
        let name = name.to_owned();
        let writes = self.run_to_completion(|service| async move {
            let target = AliasTarget { data_stream: Some(options), ..AliasTarget::default() };
            let Some(created) = service.write_new_stream(&name, target).await? else {
                return Ok(None);
            };
            let mut changes = aliases.apply(&service).await.map_err(partially_applied)?;
            changes.push(created);
            Ok(Some(changes))
        });
        writes.await
    }

    /// `None` if there is a stream of that name already.
    pub async fn write_new_stream(&self, name: &str, new: AliasTarget) -> Result<Option<Change>> {
        let is_stale =
            |member: &AliasMember| member.uuid.as_ref().is_some_and(|it| self.store.is_deleted(it));
        let create = self.store.update_alias(name, |target| {
            if target.data_stream.is_some() {
                return Err(None);
            }
            if !target.members.iter().all(is_stale) {
                return Err(Some(invalid_index_name(name, "already exists as alias")));
            }
            target.clone_from(&new);
            Ok(())
        });
        match create.await.map_err(|error| store_error(name, error))? {
            Ok(written) => {
                self.undo_if_index_exists(name).await?;
                Ok(Some(Change::Alias(name.into(), written.into())))
            }
            Err(refusal) => refusal.map_or(Ok(None), Err),
        }
    }

    /// Waits until the stream takes writes.
    async fn await_first_index(&self, name: &str) -> Result<Change> {
        let started = |state: &State| {
            let index =
                state.stream(name)?.write_index().filter(|it| it.meta.table.has_started())?;
            Some(Change::Started { index: index.meta.uuid.clone() })
        };
        let mut states = self.context.watch_state();
        let waiting =
            async { started(&states.wait_for(|it| started(it).is_some()).await.ok()?.clone()) };
        let late = || {
            store_error(
                name,
                StoreError::Unavailable(format!("the operator has not set up [{name}] yet")),
            )
        };
        tokio::time::timeout(FIRST_INDEX_TIMEOUT, waiting).await.ok().flatten().ok_or_else(late)
    }

    /// Deletes data streams, with their backing indices and data.
    pub async fn delete_streams(
        self: &Arc<Self>,
        streams: &[&Stream],
        timeout: Duration,
    ) -> Result<bool> {
        self.read_latest_manifests().await?;
        self.store.read_latest_aliases().await.map_err(|error| store_error("_all", error))?;
        for stream in streams {
            let name = stream.name();
            self.store.check_alias_is_undeclared(name).map_err(|error| store_error(name, error))?;
            self.check_undeclared(&stream.indices)?;
            stream.indices.iter().try_for_each(|index| index.check_access(Access::DeleteIndex))?;
        }
        let memberships = AliasEdits::removing_streams(self, streams);
        let names: Vec<_> = streams.iter().map(|stream| stream.name().to_owned()).collect();
        let changes = self.run_to_completion(|service| async move {
            let mut changes = memberships.apply(&service).await?;
            for name in names {
                // The stream goes first, or the operator would give it a new index.
                changes.push(service.edit_stream(&name, |it| *it = AliasTarget::default()).await?);
                let members = service
                    .store
                    .backing_indices(&name)
                    .await
                    .map_err(|error| store_error(&name, error))?;
                changes.extend(service.purge_by_uuid(members).await?);
            }
            Ok(changes)
        });
        Ok(self.acknowledge(changes.await?, timeout).await)
    }

    /// Sets a retention on streams that overrides their templates'.
    pub async fn set_retention(
        self: &Arc<Self>,
        streams: &[&Stream],
        retention: Retention,
        timeout: Duration,
    ) -> Result<bool> {
        Policy::from_retention(&retention)?;
        for stream in streams {
            if let Some(policy) =
                stream.policy_source().filter(|it| it.kind == TemplateKind::Policy)
            {
                return Err(Error::illegal_argument(format!(
                    "data stream [{}] follows the lifecycle policy [{}]; change that instead",
                    stream.name(),
                    policy.name
                )));
            }
        }
        let mut changes = Vec::new();
        for stream in streams {
            changes.push(
                self.edit_stream(stream.name(), |it| it.retention = Some(retention.clone()))
                    .await?,
            );
        }
        Ok(self.acknowledge(changes, timeout).await)
    }

    async fn edit_stream(&self, name: &str, edit: impl Fn(&mut AliasTarget)) -> Result<Change> {
        let update = self.store.update_alias(name, |target| {
            target.data_stream.as_ref().ok_or_else(|| Error::index_not_found(name))?;
            edit(target);
            Ok::<_, Error>(())
        });
        let written = update.await.map_err(|error| store_error(name, error))??;
        Ok(Change::Alias(name.into(), written.into()))
    }

    /// The next rollover or retention step that the operator plans for each index.
    pub fn next_steps(&self) -> HashMap<IndexUuid, NextStep> {
        self.store.next_steps()
    }
}
