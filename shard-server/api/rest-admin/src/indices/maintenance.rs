//! The index maintenance APIs: `_refresh`, `_flush`, `_forcemerge` and `_cache/clear`.

use std::sync::Arc;

use sakuin_dsl::{Error, Result};
use sakuin_maintenance::{Caches, Maintenance, MaintenanceOutcome};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_rest::{Privilege, Routes};
use sakuin_state::{Access, IndexOptions};
use serde_json::{Value, json};

pub(super) fn routes(routes: &mut Routes) {
    routes.add_with_optional_index("GET POST", "/_refresh", Privilege::Write, |node, request| {
        maintain(node, request, vec![Maintenance::Refresh])
    });
    routes.add_with_optional_index("GET POST", "/_flush", Privilege::Manage, flush);
    routes.add_with_optional_index("POST", "/_forcemerge", Privilege::Manage, force_merge);
    routes.add_with_optional_index("POST", "/_cache/clear", Privilege::Manage, clear_cache);
}

/// The request cache is the only cache, so a request that names only others clears nothing.
fn clear_cache(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let options = request.index_options(IndexOptions::OPEN)?;
    let indices =
        node.state().resolve_for(Access::WriteMetadata, &request.path("index"), &options)?;
    let (requests, filters) = (request.flag("request")?, request.flag("query")?);
    let ordinals = request.flag("fielddata")? | request.param("fields").is_some();
    // A request that names no cache clears them all.
    let all = !(requests || filters || ordinals);
    let caches =
        Caches { requests: requests || all, filters: filters || all, ordinals: ordinals || all };
    defer(async move { Ok(render(&node.maintenance().clear_cache(&indices, caches).await)) })
}

fn flush(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    // A flush always covers every earlier write, so these two are only validated.
    if request.flag("force")? & (request.boolean("wait_if_ongoing")? == Some(false)) {
        return Err(Error::validation("wait_if_ongoing must be true for a force flush"));
    }
    maintain(node, request, vec![Maintenance::Flush])
}

fn force_merge(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let only_expunge_deletes = request.flag("only_expunge_deletes")?;
    let max_segments = match request.number::<i64>("max_num_segments")? {
        None | Some(-1) => None,
        Some(count @ 1..) => Some(count as usize).filter(|_| !only_expunge_deletes),
        Some(_) => return Err(Error::validation("max_num_segments must be at least 1")),
    };
    if request.boolean("wait_for_completion")? == Some(false) {
        return Err(Error::unsupported("[wait_for_completion=false] for a force merge"));
    }
    let mut steps = vec![Maintenance::Merge { max_segments, only_expunge_deletes }];
    steps.extend(request.boolean("flush")?.unwrap_or(true).then_some(Maintenance::Flush));
    maintain(node, request, steps)
}

/// Runs the steps in order, and stops after one that fails on any shard.
fn maintain(node: Arc<Node>, request: &Request, steps: Vec<Maintenance>) -> Result<PendingReply> {
    let options = request.index_options(IndexOptions::OPEN)?;
    let indices =
        node.state().resolve_for(Access::WriteMetadata, &request.path("index"), &options)?;
    defer(async move {
        let mut outcome = MaintenanceOutcome::default();
        for step in steps {
            if outcome.failures.is_empty() {
                outcome = node.maintenance().maintain(&indices, step).await;
            }
        }
        Ok(render(&outcome))
    })
}

fn render(MaintenanceOutcome { total, successful, failures }: &MaintenanceOutcome) -> Reply {
    let mut shards = json!({"total": total, "successful": successful, "failed": failures.len()});
    if !failures.is_empty() {
        let each = failures.iter().map(|(index, key, error)| json!({"shard": key.shard.number(), "index": index, "reason": error.to_json()}));
        shards["failures"] = each.collect::<Value>();
    }
    let status =
        failures.first().filter(|_| *successful == 0).map_or(200, |(.., error)| error.status());
    Reply::json(&json!({"_shards": shards})).with_status(status)
}
