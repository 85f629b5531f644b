//! The APIs that create, delete, open, close and block indices.

use std::sync::Arc;

use sakuin_cluster::IndexConfig;
use sakuin_dsl::json::{Map, Object};
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_rest::{Privilege, Routes};
use sakuin_series::requests::read_index_config;
use sakuin_state::{Access, AliasUse, Index, IndexOptions};
use sakuin_stats::ActiveShardCount;
use serde_json::{Value, json};

use super::acknowledged;
use super::mappings_settings::warnings;

pub(super) fn routes(routes: &mut Routes) {
    routes.add("PUT", "/{index}", Privilege::Manage, create);
    routes.add("DELETE", "/{index}", Privilege::Manage, delete);
    routes.add("POST", "/{index}/_open", Privilege::Manage, open);
    routes.add("POST", "/{index}/_close", Privilege::Manage, close);
    routes.add("PUT", "/{index}/_block/{block}", Privilege::Manage, add_block);
    routes.add("DELETE", "/{index}/_block/{block}", Privilege::Manage, remove_block);
}

pub(super) fn active_copies(request: &Request) -> Result<ActiveShardCount> {
    request
        .param("wait_for_active_shards")
        .map_or(Ok(ActiveShardCount::AtLeast(1)), str::parse::<ActiveShardCount>)
}

fn create(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (name, copies, timeout) =
        (request.path("index"), active_copies(request)?, request.timeout()?);
    let definition =
        request.json()?.as_ref().map(read_index_request).transpose()?.unwrap_or_default();
    defer(async move {
        let warnings = warnings(&definition);
        let created = node.metadata().create_index(&name, definition, copies, timeout).await?;
        Ok(Reply::json(&json!({
            "acknowledged": created.acknowledged,
            "shards_acknowledged": created.shards_acknowledged,
            "index": created.name,
        }))
        .with_warnings(warnings))
    })
}

fn read_index_request(body: &Value) -> Result<IndexConfig> {
    let mut body = Object::new("create index", body)?;
    let config = read_index_config(&mut body)?;
    body.finish_with(|key| Error::parse(format!("unknown key [{key}] for create index")))?;
    Ok(config)
}

/// The path's index expression. Fails if `action.destructive_requires_name` forbids it.
fn destructive_expression(node: &Node, request: &Request) -> Result<String> {
    let expression = request.path("index");
    node.state().check_destructive(&expression).map(|()| expression)
}

fn delete(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let options = request.index_options(IndexOptions {
        aliases: AliasUse::Refuse,
        ..IndexOptions::OPEN_OR_CLOSED
    })?;
    let expression = destructive_expression(&node, request)?;
    let indices = (node.state().resolve_for(Access::DeleteIndex, &expression, &options))
        .map_err(|error| node.metadata().explain_unresolved_delete(error))?;
    let timeout = request.timeout()?;
    defer(async move { node.metadata().delete_indices(indices, timeout).await.map(acknowledged) })
}

fn open(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let options = request
        .index_options(IndexOptions { expand_open: false, ..IndexOptions::OPEN_OR_CLOSED })?;
    let indices = node.state().resolve_for(
        Access::WriteMetadata,
        &destructive_expression(&node, request)?,
        &options,
    )?;
    let (copies, timeout) = (active_copies(request)?, request.timeout()?);
    defer(async move {
        let names = indices.iter().map(|index| index.name()).collect::<Vec<_>>().join(",");
        let acknowledged = node.metadata().set_closed(indices, false, timeout).await?;
        let serving =
            names.is_empty() || node.metadata().await_copies(&names, copies, timeout).await?;
        Ok(Reply::json(&json!({"acknowledged": acknowledged, "shards_acknowledged": serving})))
    })
}

fn close(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let options =
        request.index_options(IndexOptions { forbid_closed: false, ..IndexOptions::OPEN })?;
    let indices = node.state().resolve_for(
        Access::WriteMetadata,
        &destructive_expression(&node, request)?,
        &options,
    )?;
    let timeout = request.timeout()?;
    // A closed index keeps its copies as they are, so there are none to wait for.
    active_copies(request)?;
    defer(async move {
        let closing = indices.iter().filter(|index| !index.is_closed());
        let each: Value = closing.map(|index| (index.name(), json!({"closed": true}))).collect();
        let acknowledged_by_all = node.metadata().set_closed(indices, true, timeout).await?;
        Ok(Reply::json(
            &json!({"acknowledged": acknowledged_by_all, "shards_acknowledged": acknowledged_by_all, "indices": each}),
        ))
    })
}

/// The setting of the block that the path names, and the indices to change it on.
fn read_block(node: &Node, request: &Request) -> Result<(String, Vec<Arc<Index>>)> {
    let block = request.path("block");
    if !matches!(block.as_str(), "metadata" | "read" | "read_only" | "write") {
        return Err(Error::illegal_argument(format!("No block found with name {block}")));
    }
    let options =
        request.index_options(IndexOptions { forbid_closed: false, ..IndexOptions::OPEN })?;
    let indices =
        node.state().resolve_indices(&destructive_expression(node, request)?, &options)?;
    Ok((format!("index.blocks.{block}"), indices))
}

fn remove_block(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let ((setting, indices), timeout) = (read_block(&node, request)?, request.timeout()?);
    defer(async move {
        let each = indices.iter().map(|it| json!({"name": it.name(), "unblocked": true}));
        let (each, setting) = (each.collect::<Value>(), Map::from_iter([(setting, Value::Null)]));
        let acknowledged = node.metadata().put_settings(indices, &setting, false, timeout).await?;
        Ok(Reply::json(&json!({"acknowledged": acknowledged, "indices": each})))
    })
}

fn add_block(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let ((setting, indices), timeout) = (read_block(&node, request)?, request.timeout()?);
    defer(async move {
        let setting = Map::from_iter([(setting, true.into())]);
        let acknowledged_by_all =
            node.metadata().put_settings(indices.clone(), &setting, false, timeout).await?;
        let each: Value = indices
            .iter()
            .map(|it| json!({"name": it.name(), "blocked": acknowledged_by_all}))
            .collect();
        Ok(Reply::json(
            &json!({"acknowledged": acknowledged_by_all, "shards_acknowledged": acknowledged_by_all, "indices": each}),
        ))
    })
}
