//! The APIs that create, delete and restore snapshots.

use std::sync::Arc;

use sakuin_backup::RestoreRequest;
use sakuin_cluster::backup::SnapshotRequest;
use sakuin_dsl::json::{self, Object};
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_state::expand_date_math;
use serde_json::json;

use super::listing::{Detail, describe, find};
use crate::indices::{NameSelection, acknowledged};

const MAX_NAMES: usize = 1024;

pub(super) fn create(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.skip_master_options()?;
    let body = request.json()?.unwrap_or_else(|| json!({}));
    let mut body = Object::new("create_snapshot", &body)?;
    let wanted = SnapshotRequest {
        repository: request.path("repository"),
        indices: names(&mut body, "indices")?,
        ignore_unavailable: body.boolean("ignore_unavailable")?.unwrap_or(false),
        partial: body.boolean("partial")?.unwrap_or(false),
        include_global_state: body.boolean("include_global_state")?.unwrap_or(true),
        metadata: body.read("metadata", json::object)?.cloned().unwrap_or_default(),
    };
    check_fixed_options(&mut body)?;
    body.finish()?;
    let name = expand_date_math(&request.path("snapshot"))?.into_owned();
    let wait = request.flag("wait_for_completion")?;
    defer(async move {
        let Some(taken) = node.backup().create_snapshot(&name, wanted, wait).await? else {
            return Ok(Reply::json(&json!({"accepted": true})));
        };
        let repo = node.backup().open_repository(&taken.repository).await?;
        Ok(Reply::json(&json!({"snapshot": describe(&repo, taken, Detail::default()).await?})))
    })
}

pub(super) fn delete(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.skip_master_options()?;
    // Accepted and ignored: the deletion always finishes before the reply.
    request.boolean("wait_for_completion")?;
    let (repository, names) =
        (request.path("repository"), NameSelection::new(required_names(request, "snapshot")?)?);
    defer(async move {
        let repos = [node.backup().open_repository(&repository).await?];
        let to_delete = find(&node, &repos, &names, false).await?;
        let [repo] = repos;
        if !to_delete.is_empty() {
            node.backup().delete_snapshots(repo, to_delete).await?;
        }
        Ok(acknowledged(true))
    })
}

pub(super) fn restore(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let body = request.json()?.unwrap_or_else(|| json!({}));
    let mut body = Object::new("restore_snapshot", &body)?;
    if body.boolean("partial")? == Some(true) {
        return Err(Error::unsupported("[partial] in a restore, which would leave shards empty,"));
    }
    let rename = match (body.string("rename_pattern")?, body.string("rename_replacement")?) {
        (Some(pattern), Some(replacement)) => Some((pattern.into(), replacement.into())),
        (None, None) => None,
        _ => {
            return Err(Error::validation("[rename_pattern] and [rename_replacement] go together"));
        }
    };
    let restore = RestoreRequest {
        indices: names(&mut body, "indices")?,
        ignore_unavailable: body.boolean("ignore_unavailable")?.unwrap_or(false),
        rename,
        include_aliases: body.boolean("include_aliases")?.unwrap_or(true),
        include_global_state: body.boolean("include_global_state")?.unwrap_or(false),
        index_settings: body.read("index_settings", json::object)?.cloned().unwrap_or_default(),
        ignore_index_settings: names(&mut body, "ignore_index_settings")?,
    };
    check_fixed_options(&mut body)?;
    body.finish()?;
    let (repository, snapshot) = (request.path("repository"), request.path("snapshot"));
    let (wait, timeout) = (request.flag("wait_for_completion")?, request.timeout()?);
    defer(async move {
        let repo = node.backup().open_repository(&repository).await?;
        let indices = node.backup().restore_snapshot(&repo, &snapshot, restore, timeout).await?;
        if !wait {
            return Ok(Reply::json(&json!({"accepted": true})));
        }
        node.backup().await_restored(&indices, timeout).await?;
        let mut names: Vec<_> = indices.iter().map(|index| &*index.name).collect();
        names.sort_unstable();
        let shards: usize = indices.iter().map(|index| index.table.shards.len()).sum();
        let shards = json!({"total": shards, "failed": 0, "successful": shards});
        Ok(Reply::json(
            &json!({"snapshot": {"snapshot": snapshot, "indices": names, "shards": shards}}),
        ))
    })
}

/// An empty list would select everything, so a deletion must name what it deletes.
pub(super) fn required_names(request: &Request, parameter: &str) -> Result<Vec<String>> {
    let names = request.list(parameter).filter(|names| !names.is_empty());
    names.ok_or_else(|| Error::validation(format_args!("{parameter} is missing")))
}

/// A list of names, given as an array or as a comma-separated string.
fn names(body: &mut Object<'_>, key: &str) -> Result<Vec<String>> {
    let given = body.strings(key)?.unwrap_or_default();
    let each = given.iter().flat_map(|it| it.split(',')).map(str::trim).filter(|it| !it.is_empty());
    let names: Vec<_> = each.take(MAX_NAMES + 1).map(str::to_owned).collect();
    if names.len() > MAX_NAMES {
        return Err(Error::illegal_argument(format!("more than {MAX_NAMES} names in [{key}]")));
    }
    Ok(names)
}

/// Rejects any other value for the options of which sakuin supports only one.
fn check_fixed_options(body: &mut Object<'_>) -> Result<()> {
    for (key, always) in
        [("feature_states", "none"), ("expand_wildcards", "all"), ("allow_no_indices", "true")]
    {
        if let Some(other) = names(body, key)?.iter().find(|value| *value != always) {
            return Err(Error::unsupported(format_args!("[{key}: {other}]")));
        }
    }
    Ok(())
}
