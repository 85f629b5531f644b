//! Adds existing indices to a data stream as backing indices: the modify data stream and migrate to
//! data stream APIs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sakuin_cluster::{AliasProperties, AliasTarget, DataStream, Definition, internal_settings};
use sakuin_context::{NodeService, store_error};
use sakuin_dsl::{Error, Result, Schema};
use sakuin_series::{Templates, generation_in_name};
use sakuin_state::{Access, Index, State};

use crate::MetadataService;
use crate::acknowledge::Change;
use crate::alias_edits::AliasEdits;
use crate::update_index::DefinitionEdit;

impl MetadataService {
    /// Adds each index to its stream as the oldest backing index. One that is named like the
    /// stream's own indices gets the generation in its name, and becomes the write index if that is
    /// the highest.
    pub async fn add_backing_indices(
        self: &Arc<Self>,
        additions: &[(String, String)],
        timeout: Duration,
    ) -> Result<bool> {
        let (state, mut edits) = (self.context.state(), Vec::new());
        let (mut newest, mut joined) = (HashMap::new(), HashMap::new());
        for (name, index) in additions {
            state.authorize_name(name)?;
            state.authorize_name(index)?;
            let unknown =
                |what, name| Error::illegal_argument(format!("{what} [{name}] not found"));
            let stream = state.stream(name).ok_or_else(|| unknown("data stream", name))?;
            let index = state.index(index).ok_or_else(|| unknown("index", index))?;
            let earlier = joined.insert(index.name(), name.as_str());
            if let Some(other) = earlier.filter(|other| other != name) {
                return Err(already_backs(index, other));
            }
            if earlier.is_some() || state.stream_of(index).is_some_and(|it| it.name() == name) {
                continue;
            }
            let newest = newest.entry(name).or_insert(stream.generation());
            let generation = match generation_in_name(name, index.name()).unwrap_or(0) {
                number if number == *newest || index.is_closed() => {
                    number.min(newest.saturating_sub(1))
                }
                number => number,
            };
            *newest = generation.max(*newest);
            let edit = self.backing_index_edit(&state, name, &stream.options, index, generation)?;
            edits.push((Arc::clone(index), edit));
        }
        let changes =
            self.run_to_completion(|service| async move { service.apply_edits(edits).await });
        Ok(self.acknowledge(changes.await?, timeout).await)
    }

    /// Replaces an alias with a data stream that has the same indices, and the same write index.
    pub async fn convert_alias_to_stream(
        self: &Arc<Self>,
        name: &str,
        timeout: Duration,
    ) -> Result<bool> {
        let state = self.context.state();
        state.authorize_name(name)?;
        let refuse = |why: &str| Error::illegal_argument(format!("alias [{name}] {why}"));
        let members: Vec<_> = state.alias_members(name).collect();
        let written = match &members[..] {
            [] => return Err(refuse("does not exist")),
            [only] if only.1.properties.is_write_index.is_none() => Some(only),
            all => all.iter().find(|(_, member)| member.properties.is_write_index == Some(true)),
        };
        let written = written.filter(|(index, _)| !index.is_closed());
        let written = written.ok_or_else(|| refuse("must specify a write index"))?.0;
        let is_plain = |it: &AliasProperties| {
            it.filter.is_empty() && it.index_routing.is_none() && it.search_routing.is_none()
        };
        if !members.iter().all(|(_, member)| is_plain(&member.properties)) {
            return Err(refuse("may not have custom filtering or routing"));
        }
        self.store.check_alias_is_undeclared(name).map_err(|error| store_error(name, error))?;

        let templates = Templates::of(&state.cluster);
        let options = templates.for_stream(name)?.2.clone();
        let aliases = templates.plan_backing_index(name, 1, Timestamp::now())?.aliases;
        let newest = generation_in_name(name, written.name()).unwrap_or(0).max(1);
        let mut edits = Vec::new();
        for (index, _) in &members {
            state.authorize_name(index.name())?;
            let generation = match index.name() == written.name() {
                true => newest,
                false => generation_in_name(name, index.name()).unwrap_or(0).min(newest - 1),
            };
            let edit = self.backing_index_edit(&state, name, &options, index, generation)?;
            edits.push((Arc::clone(index), edit));
        }
        let (aliases, name) = (AliasEdits::adding(self, name, aliases)?, name.to_owned());
        let changes = self.run_to_completion(|service| async move {
            // The indices go first, or the operator would give the stream a new one.
            let marked = service.apply_edits(edits).await?;
            service.acknowledge(marked, timeout).await;
            let convert = service.store.update_alias(&name, |target| {
                let data_stream = Some(options.clone());
                *target = AliasTarget { data_stream, ..AliasTarget::default() };
                Ok::<_, Error>(())
            });
            let written = convert.await.map_err(|error| store_error(&name, error))??;
            let mut changes = aliases.apply(&service).await?;
            changes.push(Change::Alias(name, written.into()));
            Ok(changes)
        });
        Ok(self.acknowledge(changes.await?, timeout).await)
    }

    /// The edit that makes `index` a backing index of `stream`. It is validated here, before any
    /// write.
    fn backing_index_edit(
        &self,
        state: &State,
        stream: &str,
        options: &DataStream,
        index: &Arc<Index>,
        generation: u64,
    ) -> Result<DefinitionEdit> {
        index.check_access(Access::WriteMetadata)?;
        self.check_undeclared(std::slice::from_ref(index))?;
        if let Some((other, _)) = index.stream_membership().filter(|(other, _)| *other != stream) {
            return Err(already_backs(index, other));
        }
        let mut aliases = state.aliases_of(std::slice::from_ref(index)).into_values().flatten();
        if let Some((alias, _)) = aliases.find(|(alias, _)| &***alias != stream) {
            return Err(Error::illegal_argument(format!(
                "cannot add index [{}] to data stream [{stream}] until its alias [{alias}] is removed",
                index.name()
            )));
        }
        let field = options.timestamp_field().to_owned();
        index.schema()?.with_timestamp(&field)?;
        let template = Templates::of(&state.cluster).for_stream(stream)?.0.to_owned();
        let stream = stream.to_owned();
        Ok(Arc::new(move |definition: &mut Definition| {
            let schema = Schema::new(&definition.settings, &definition.mappings)?;
            definition.mappings = schema.with_timestamp(&field)?.mappings().clone();
            let settings = &mut definition.settings;
            internal_settings::set(settings, "index.hidden", true);
            internal_settings::set(settings, internal_settings::TEMPLATE, &template);
            internal_settings::set(settings, internal_settings::STREAM, &stream);
            internal_settings::set(settings, internal_settings::GENERATION, generation);
            internal_settings::set(settings, internal_settings::ADDED, true);
            Ok(())
        }))
    }

    async fn apply_edits(
        self: &Arc<Self>,
        edits: Vec<(Arc<Index>, DefinitionEdit)>,
    ) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (index, edit) in edits {
            changes.extend(self.update_definitions(vec![index], edit).await?);
        }
        Ok(changes)
    }
}

fn already_backs(index: &Index, stream: &str) -> Error {
    Error::illegal_argument(format!(
        "index [{}] is already a backing index of data stream [{stream}]",
        index.name()
    ))
}
