//! The update aliases API: validates `add`, `remove` and `remove_index` actions, turns them into
//! [`AliasEdits`], and applies those.

use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::{AliasMember, AliasProperties};
use sakuin_context::{NodeService, pool_error};
use sakuin_dsl::{Error, Result};
use sakuin_series::check_alias_properties;
use sakuin_state::{Access, AliasUse, Index, IndexOptions, State, Stream};

use crate::MetadataService;
use crate::acknowledge::partially_applied;
use crate::alias_edits::AliasEdits;

const CONCRETE: IndexOptions = IndexOptions {
    allow_no_indices: false,
    aliases: AliasUse::Refuse,
    ..IndexOptions::OPEN_OR_CLOSED
};

/// Each `indices` is an index expression.
#[derive(Debug, Clone)]
pub enum AliasAction {
    Add { indices: String, aliases: Vec<String>, properties: AliasProperties },
    Remove { indices: String, patterns: Vec<String>, must_exist: Option<bool> },
    RemoveIndex { indices: String },
}

impl MetadataService {
    pub async fn update_aliases(
        self: &Arc<Self>,
        actions: Vec<AliasAction>,
        timeout: Duration,
    ) -> Result<bool> {
        if actions.iter().any(|action| matches!(action, AliasAction::RemoveIndex { .. })) {
            self.read_latest_manifests().await?;
        }
        let service = Arc::clone(self);
        let (edits, to_delete) = self
            .context
            .pools()
            .write
            .try_run(move || plan(&service, &actions))
            .await
            .map_err(pool_error)??;
        // Aliases first: an index hides an alias of the same name, so the name resolves throughout.
        let changes = self.run_to_completion(|service| async move {
            let mut changes = edits.apply(&service).await?;
            let purged = service.purge(to_delete).await;
            changes.extend(if changes.is_empty() {
                purged
            } else {
                purged.map_err(partially_applied)
            }?);
            Ok(changes)
        });
        Ok(self.acknowledge(changes.await?, timeout).await)
    }
}

/// Validates `actions`, and returns their edits and the indices that they delete.
fn plan(
    service: &MetadataService,
    actions: &[AliasAction],
) -> Result<(AliasEdits, Vec<Arc<Index>>)> {
    let (state, mut edits, mut to_delete) =
        (service.context.state(), AliasEdits::default(), Vec::new());
    let mut missing = Vec::new();
    for action in actions {
        match action {
            AliasAction::Add { indices, aliases, properties } => {
                for (index, member) in named_members(&state, indices)? {
                    check_member(&state, &index, &member, properties)?;
                    let member = AliasMember { properties: properties.clone(), ..member };
                    aliases.iter().try_for_each(|alias| edits.add(alias, member.clone()))?;
                }
            }
            AliasAction::Remove { indices, patterns, must_exist } => {
                let mut found = false;
                for (_, member) in named_members(&state, indices)? {
                    found |= edits.remove(&state, &member, patterns)?;
                }
                match must_exist {
                    Some(true) if !found => return Err(aliases_not_found(patterns)),
                    None if !found => missing.extend_from_slice(patterns),
                    _ => {}
                }
            }
            AliasAction::RemoveIndex { indices } => {
                state.check_destructive(indices)?;
                to_delete.extend(state.resolve_for(Access::DeleteIndex, indices, &CONCRETE)?);
            }
        }
    }
    if edits.is_empty() && to_delete.is_empty() && !missing.is_empty() {
        return Err(aliases_not_found(&missing));
    }
    edits.aliases().try_for_each(|alias| state.authorize_name(alias))?;
    service.check_deletable(&to_delete)?;
    edits.replace(&state, &to_delete);
    edits.check(service, |name| state.index(name).is_some() && !edits.replaces(name))?;
    Ok((edits, to_delete))
}

/// The indices and streams that an action names. A stream comes with its write index.
fn named_members(state: &State, expression: &str) -> Result<Vec<(Arc<Index>, AliasMember)>> {
    let member =
        |name: &str, uuid| AliasMember { index: name.into(), uuid, ..AliasMember::default() };
    let mut named_streams = expression.split(',').filter(|part| state.stream(part).is_some());
    named_streams.try_for_each(|name| state.authorize_name(name))?;
    let streams = state.select_streams(expression, &CONCRETE)?;
    let mut found: Vec<_> = streams
        .iter()
        .filter_map(|it| Some((Arc::clone(it.write_index()?), member(it.name(), None))))
        .collect();
    let others: Vec<_> =
        expression.split(',').filter(|part| state.stream(part).is_none()).collect();
    if !others.is_empty() {
        let options = IndexOptions { allow_no_indices: !found.is_empty(), ..CONCRETE };
        for index in state.resolve_for(Access::WriteMetadata, &others.join(","), &options)? {
            let member = member(index.name(), Some(index.meta.uuid.clone()));
            found.push((index, member));
        }
    }
    Ok(found)
}

fn check_member(
    state: &State,
    index: &Index,
    member: &AliasMember,
    properties: &AliasProperties,
) -> Result<()> {
    let has_routing = properties.index_routing.is_some() || properties.search_routing.is_some();
    let reason = match state.stream_of(index).map(Stream::name) {
        Some(stream) if stream != member.index => format!(
            "The provided expressions [{}] match a backing index belonging to data stream \
             [{stream}]. Data stream backing indices don't support aliases.",
            index.name()
        ),
        Some(_) if has_routing => "aliases that point to data streams don't support routing".into(),
        _ => return check_alias_properties(properties, index.name(), index.schema()?),
    };
    Err(Error::illegal_argument(reason))
}

fn aliases_not_found(names: &[String]) -> Error {
    Error::new(
        404,
        "aliases_not_found_exception",
        format!("aliases [{}] missing", names.join(", ")),
    )
}
