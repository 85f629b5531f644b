//! Creating, deleting, opening, closing and blocking indices.

use std::sync::Arc;

use sakuin_cluster::Blueprint;
use sakuin_dsl::json::{Map, Object};
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_series::requests::read_blueprint;
use sakuin_state::{Access, AliasUse, IndexOptions};
use sakuin_stats::ActiveCopies;
use serde_json::{Value, json};

use super::acknowledged;
use crate::frame::{Action, Need, Reply, Request, Routes, act};

pub(super) fn routes(routes: &mut Routes) {
    routes.add("PUT", "/{index}", Need::Manage, create);
    routes.add("DELETE", "/{index}", Need::Manage, delete);
    routes.add("POST", "/{index}/_open", Need::Manage, open);
    routes.add("POST", "/{index}/_close", Need::Manage, close);
    routes.add("PUT", "/{index}/_block/{block}", Need::Manage, add_block);
}

pub(super) fn active_copies(request: &Request) -> Result<ActiveCopies> {
    request
        .param("wait_for_active_shards")
        .map_or(Ok(ActiveCopies::AtLeast(1)), str::parse::<ActiveCopies>)
}

fn create(node: Arc<Node>, request: &Request) -> Result<Action> {
    let (name, copies, timeout) =
        (request.path("index"), active_copies(request)?, request.timeout()?);
    let definition =
        request.json()?.as_ref().map(read_index_request).transpose()?.unwrap_or_default();
    act(async move {
        let created = node.metadata().create_index(&name, definition, copies, timeout).await?;
        Ok(Reply::json(&json!({
            "acknowledged": created.acknowledged,
            "shards_acknowledged": created.shards_acknowledged,
            "index": created.name,
        })))
    })
}

fn read_index_request(body: &Value) -> Result<Blueprint> {
    let mut body = Object::new("create index", body)?;
    let blueprint = read_blueprint(&mut body)?;
    body.finish_with(|key| Error::parse(format!("unknown key [{key}] for create index")))?;
    Ok(blueprint)
}

/// The names in the path, once `action.destructive_requires_name` allows them.
fn spelt_out(node: &Node, request: &Request) -> Result<String> {
    let expression = request.path("index");
    node.state().check_destructive(&expression).map(|()| expression)
}

fn delete(node: Arc<Node>, request: &Request) -> Result<Action> {
    let options = request.index_options(IndexOptions {
        aliases: AliasUse::Refuse,
        ..IndexOptions::OPEN_OR_CLOSED
    })?;
    let indices =
        node.state().resolve_for(Access::DeleteIndex, &spelt_out(&node, request)?, &options)?;
    let timeout = request.timeout()?;
    act(async move { node.metadata().delete_indices(indices, timeout).await.map(acknowledged) })
}

fn open(node: Arc<Node>, request: &Request) -> Result<Action> {
    let options = request
        .index_options(IndexOptions { expand_open: false, ..IndexOptions::OPEN_OR_CLOSED })?;
    let indices =
        node.state().resolve_for(Access::WriteMetadata, &spelt_out(&node, request)?, &options)?;
    let (copies, timeout) = (active_copies(request)?, request.timeout()?);
    act(async move {
        let names = indices.iter().map(|index| index.name()).collect::<Vec<_>>().join(",");
        let acknowledged = node.metadata().set_closed(indices, false, timeout).await?;
        let serving =
            names.is_empty() || node.metadata().await_copies(&names, copies, timeout).await?;
        Ok(Reply::json(&json!({"acknowledged": acknowledged, "shards_acknowledged": serving})))
    })
}

fn close(node: Arc<Node>, request: &Request) -> Result<Action> {
    let options =
        request.index_options(IndexOptions { forbid_closed: false, ..IndexOptions::OPEN })?;
    let indices =
        node.state().resolve_for(Access::WriteMetadata, &spelt_out(&node, request)?, &options)?;
    let timeout = request.timeout()?;
    // A closed index keeps its copies as they are, so there are none to wait for.
    active_copies(request)?;
    act(async move {
        let closing = indices.iter().filter(|index| !index.is_closed());
        let each: Value = closing.map(|index| (index.name(), json!({"closed": true}))).collect();
        let seen = node.metadata().set_closed(indices, true, timeout).await?;
        Ok(Reply::json(
            &json!({"acknowledged": seen, "shards_acknowledged": seen, "indices": each}),
        ))
    })
}

fn add_block(node: Arc<Node>, request: &Request) -> Result<Action> {
    let block = request.path("block");
    if !matches!(block.as_str(), "metadata" | "read" | "read_only" | "write") {
        return Err(Error::illegal_argument(format!("No block found with name {block}")));
    }
    let options =
        request.index_options(IndexOptions { forbid_closed: false, ..IndexOptions::OPEN })?;
    let indices = node.state().resolve_indices(&spelt_out(&node, request)?, &options)?;
    let timeout = request.timeout()?;
    act(async move {
        let setting = Map::from_iter([(format!("index.blocks.{block}"), true.into())]);
        let seen = node.metadata().put_settings(indices.clone(), &setting, false, timeout).await?;
        let each: Value =
            indices.iter().map(|it| json!({"name": it.name(), "blocked": seen})).collect();
        Ok(Reply::json(
            &json!({"acknowledged": seen, "shards_acknowledged": seen, "indices": each}),
        ))
    })
}
