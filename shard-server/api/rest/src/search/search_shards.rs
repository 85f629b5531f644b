//! `_search_shards`: lists the shard copies that a search could use.

use std::sync::Arc;

use sakuin_cluster::ShardKey;
use sakuin_dsl::Result;
use sakuin_dsl::json::{self, Map};
use sakuin_node::Node;
use sakuin_state::{State, Target};
use serde_json::{Value, json};

use super::params;
use crate::endpoint::{PendingReply, Reply, Request, defer};

pub(super) fn search_shards(node: Arc<Node>, http: &Request) -> Result<PendingReply> {
    let selection = params::selection(http)?;
    // Every node answers from its own view of the cluster, at once.
    http.boolean("local")?;
    http.duration("master_timeout")?;
    defer(async move {
        let (state, shards) = (node.state(), node.search().search_shards(&selection)?);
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
    let members =
        [("aliases", aliases.map(Value::from)), ("filter", target.filter.as_ref().map(long_form))];
    members.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

/// A query as Elasticsearch echoes one: in its long form, and with the usual defaults.
fn long_form(query: &Value) -> Value {
    let Some((kind, body)) = query.as_object().and_then(|it| it.iter().next()) else {
        return query.clone();
    };
    let with_boost = |mut options: Value| {
        options.as_object_mut().map(|it| it.entry("boost").or_insert(1.0.into()));
        options
    };
    let on_field = |key: &str| {
        let long = |it: &Value| if it.is_object() { it.clone() } else { json!({key: it}) };
        body.as_object()
            .into_iter()
            .flatten()
            .map(|(field, it)| (field, with_boost(long(it))))
            .collect()
    };
    let body: Value = match (kind.as_str(), body) {
        ("bool", Value::Object(members)) => {
            if let (Some([only]), 1) = (members.get("should").map(json::one_or_many), members.len())
            {
                return long_form(only);
            }
            let member = |(key, it): (&String, &Value)| match key.as_str() {
                "must" | "filter" | "should" | "must_not" => {
                    (key.clone(), json::one_or_many(it).iter().map(long_form).collect())
                }
                _ => (key.clone(), it.clone()),
            };
            let mut members: Map = members.iter().map(member).collect();
            members.entry("adjust_pure_negative").or_insert(true.into());
            with_boost(members.into())
        }
        ("term" | "prefix" | "regexp" | "fuzzy", _) => on_field("value"),
        ("wildcard", _) => on_field("wildcard"),
        ("range" | "match" | "match_phrase" | "match_phrase_prefix" | "match_bool_prefix", _) => {
            on_field("query")
        }
        _ => with_boost(body.clone()),
    };
    json!({kind: body})
}

fn copies(state: &State, key: &ShardKey) -> Option<Value> {
    let (index, shard) = (state.index_by_uuid(&key.index)?, state.cluster.shard(key)?);
    let copies = shard.in_sync.iter().map(|copy| {
        json!({
            "state": "STARTED",
            "primary": shard.primary.as_ref() == Some(copy),
            "node": copy.pod,
            "relocating_node": null,
            "shard": key.shard.number(),
            "index": index.name(),
            "allocation_id": {"id": copy.id},
        })
    });
    Some(copies.collect())
}
