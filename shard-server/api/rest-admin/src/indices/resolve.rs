//! `_resolve/index`: resolves names and patterns to indices, aliases and data streams.

use std::sync::Arc;

use sakuin_cluster::AliasMember;
use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_state::{AliasUse, IndexOptions};
use serde_json::{Value, json};

use super::NameSelection;

pub(super) fn resolve(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let options =
        request.index_options(IndexOptions { forbid_closed: false, ..IndexOptions::OPEN })?;
    let (state, expression) = (node.state(), request.path("name"));
    let reached = state.resolve_indices(&expression, &options)?;
    let without_aliases = IndexOptions {
        aliases: AliasUse::Refuse,
        ignore_unavailable: true,
        allow_no_indices: true,
        ..options
    };
    let indices = state.resolve_indices(&expression, &without_aliases)?;
    let names = NameSelection::new(request.list("name").unwrap_or_default())?;
    defer(async move {
        let streams = state.select_streams(&expression, &options)?;
        let aliases_of = state.aliases_of(&reached);
        let indices = indices.iter().map(|index| {
            let states = [index.is_hidden().then_some("hidden"), Some(if index.is_closed() { "closed" } else { "open" })];
            let mut reply = json!({"name": index.name(), "attributes": Vec::from_iter(states.iter().flatten())});
            if let Some(aliases) = aliases_of.get(index.name()).filter(|it| !it.is_empty()) {
                reply["aliases"] = aliases.iter().map(|(name, _)| &***name).collect();
            }
            if let Some(stream) = state.stream_of(index) {
                reply["data_stream"] = stream.name().into();
            }
            reply
        });
        let aliases =
            state.cluster.aliases.keys().filter(|name| names.contains(name)).filter_map(|name| {
                let is_shown = |member: &AliasMember| {
                    names.explicit().any(|it| it == &**name)
                        || options.wildcard_matches(
                            &expression,
                            member.properties.is_hidden == Some(true),
                        )
                };
                let members = state
                    .alias_members(name)
                    .filter(|(_, it)| is_shown(it))
                    .map(|(index, _)| index.name());
                let mut members: Vec<_> =
                    members.filter(|index| aliases_of.contains_key(index)).collect();
                members.extend(
                    state
                        .alias_streams(name)
                        .filter(|(stream, it)| is_shown(it) && state.is_name_visible(stream.name()))
                        .map(|(stream, _)| stream.name()),
                );
                (!members.is_empty()).then(|| json!({"name": name, "indices": members}))
            });
        let streams = streams.into_iter().map(|stream| {
            let indices: Value = stream.indices.iter().map(|index| index.name()).collect();
            json!({"name": stream.name(), "backing_indices": indices, "timestamp_field": stream.options.timestamp_field()})
        });
        let (indices, aliases) = (indices.collect::<Value>(), aliases.collect::<Value>());
        Ok(Reply::json(
            &json!({"indices": indices, "aliases": aliases, "data_streams": streams.collect::<Value>()}),
        ))
    })
}
