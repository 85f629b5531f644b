//! `_search_shards`: the copies that a search could use.

use std::sync::Arc;

use sakuin_cluster::ShardKey;
use sakuin_dsl::Result;
use sakuin_dsl::json::{self, Map};
use sakuin_node::{Node, State, Target};
use serde_json::{Value, json};

use super::params;
use crate::frame::{Action, Reply, Request, act};

pub(super) fn search_shards(node: Arc<Node>, http: &Request) -> Result<Action> {
    let selection = params::selection(http)?;
    // Every node answers from its own view of the cluster, at once.
    http.boolean("local")?;
    http.duration("master_timeout")?;
    act(async move {
        let (state, shards) = (node.state(), node.search_shards(&selection)?);
        let targets = state.resolve(&selection.indices, &selection.options)?;
        let indices = targets
            .iter()
            .map(|it| (it.index.name().to_owned(), index(&state, it, &selection.indices)));
        let nodes = state.cluster.members.values().map(|member| {
            (
                member.name.to_string(),
                json!({"name": member.name, "transport_address": member.peer}),
            )
        });
        Ok(Reply::json(&json!({
            "nodes": nodes.collect::<Map>(),
            "indices": indices.collect::<Map>(),
            "shards": shards.iter().filter_map(|shard| copies(&state, shard)).collect::<Value>(),
        })))
    })
}

/// The aliases through which `expression` reaches an index, and their filter.
fn index(state: &State, target: &Target, expression: &str) -> Value {
    let is_named =
        |alias: &str| expression.split(',').any(|pattern| json::matches_pattern(pattern, alias));
    let has_index =
        |alias: &str| state.alias_members(alias).any(|(it, _)| it.name() == target.index.name());
    let aliases = state
        .cluster
        .aliases
        .keys()
        .map(|alias| &**alias)
        .filter(|it| is_named(it) && has_index(it));
    let aliases = Some(aliases.collect::<Vec<_>>()).filter(|aliases| !aliases.is_empty());
    let members = [("aliases", aliases.map(Value::from)), ("filter", target.filter.clone())];
    members.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

fn copies(state: &State, key: &ShardKey) -> Option<Value> {
    let (index, shard) = (state.index_by_uuid(&key.index)?, state.cluster.shard(key)?);
    let copies = shard.in_sync.iter().map(|copy| {
        json!({
            "state": "STARTED",
            "primary": shard.primary.as_ref() == Some(copy),
            "node": copy.pod,
            "relocating_node": null,
            "shard": key.shard,
            "index": index.name(),
            "allocation_id": {"id": copy.id},
        })
    });
    Some(copies.collect())
}
