//! `GET /_snapshot/{repository}/{snapshot}`: lists and describes snapshots.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use sakuin_backup::{RepositoryHandle, SnapshotInfo, SnapshotState, snapshot_missing};
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_snapshot::{Manifest, Totals};
use serde_json::{Value, json};

use super::repositories::{names, open_selected};
use crate::indices::NameSelection;

/// Bounded, because each read holds a snapshot's manifest in memory.
const CONCURRENT_READS: usize = 4;
const CURRENT: &str = "_current";

#[derive(Clone, Copy, Default)]
pub(super) struct Detail {
    is_brief: bool,
    omits_indices: bool,
    omits_repository: bool,
    has_index_details: bool,
}

pub(crate) fn state_name(state: SnapshotState) -> &'static str {
    match state {
        SnapshotState::InProgress => "IN_PROGRESS",
        SnapshotState::Success => "SUCCESS",
        SnapshotState::Partial => "PARTIAL",
        SnapshotState::Failed => "FAILED",
    }
}

/// The snapshots that `names` selects in any of `repos`.
pub(crate) async fn find(
    node: &Node,
    repos: &[RepositoryHandle],
    names: &NameSelection,
    ignore_missing: bool,
) -> Result<Vec<SnapshotInfo>> {
    let mut found = Vec::new();
    for repo in repos {
        found.extend(node.backup().list_snapshots(repo).await?);
    }
    let wants_current = names.explicit().any(|name| name == CURRENT);
    found.retain(|it| {
        names.contains(&it.name) || (wants_current && it.state == SnapshotState::InProgress)
    });
    match names.explicit().find(|name| *name != CURRENT && found.iter().all(|it| it.name != *name))
    {
        Some(name) if !ignore_missing => {
            Err(snapshot_missing(repos.first().map_or("_all", |it| &it.name), name))
        }
        _ => Ok(found),
    }
}

pub(super) fn get(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.skip_master_options()?;
    request.refuse(&["after", "from_sort_value", "slm_policy_filter", "state"])?;
    let (repositories, snapshots) =
        (names(request)?, NameSelection::new(request.list("snapshot").unwrap_or_default())?);
    let is_off = |name| Ok::<_, Error>(request.boolean(name)? == Some(false));
    let detail = Detail {
        is_brief: is_off("verbose")?,
        omits_indices: is_off("index_names")?,
        omits_repository: is_off("include_repository")?,
        has_index_details: request.flag("index_details")?,
    };
    let key: fn(&SnapshotInfo) -> (i64, &str) = match request.param("sort").unwrap_or("start_time")
    {
        "start_time" => |it| (it.started_at.as_millisecond(), ""),
        "duration" => |it| (millis_taken(it), ""),
        "name" => |_| (0, ""),
        "repository" => |it| (0, &it.repository),
        "index_count" => |it| (it.totals.indices.into(), ""),
        "shard_count" => |it| (it.all_shards.into(), ""),
        "failed_shard_count" => |it| (it.totals.failed_shards.into(), ""),
        other => return Err(Error::illegal_argument(format!("unknown sort key [{other}]"))),
    };
    let is_descending = match request.param("order").unwrap_or("asc") {
        order @ ("asc" | "desc") => order == "desc",
        other => return Err(Error::illegal_argument(format!("unknown order [{other}]"))),
    };
    let size = request
        .number::<i64>("size")?
        .and_then(|it| usize::try_from(it).ok())
        .unwrap_or(usize::MAX);
    let offset: usize = request.number("offset")?.unwrap_or(0);
    let ignore_missing = request.flag("ignore_unavailable")?;
    defer(async move {
        let repos = open_selected(&node, &repositories).await?;
        let mut found = find(&node, &repos, &snapshots, ignore_missing).await?;
        found.sort_by(|a, b| (key(a), &a.name).cmp(&(key(b), &b.name)));
        if is_descending {
            found.reverse();
        }
        let total = found.len();
        let repo_of =
            |it: &SnapshotInfo| repos.iter().find(|repo| repo.name == it.repository).cloned();
        let page: Vec<_> = found
            .into_iter()
            .skip(offset)
            .take(size)
            .filter_map(|it| Some((repo_of(&it)?, it)))
            .collect();
        let remaining = total.saturating_sub(offset) - page.len();
        let each =
            stream::iter(page).map(|(repo, it)| async move { describe(&repo, it, detail).await });
        let page: Vec<_> = each.buffered(CONCURRENT_READS).try_collect().boxed().await?;
        Ok(Reply::json(&json!({"snapshots": page, "total": total, "remaining": remaining})))
    })
}

pub(super) fn millis_taken(snapshot: &SnapshotInfo) -> i64 {
    let end = snapshot.finished_at.unwrap_or_else(Timestamp::now);
    (end.as_millisecond() - snapshot.started_at.as_millisecond()).max(0)
}

pub(super) async fn describe(
    repo: &RepositoryHandle,
    mut snapshot: SnapshotInfo,
    detail: Detail,
) -> Result<Value> {
    let contents = repo.read_manifest(&mut snapshot).await?.unwrap_or_default();
    let mut reply =
        json!({"snapshot": snapshot.name, "uuid": snapshot.id.as_deref().unwrap_or("_na_")});
    if !detail.omits_repository {
        reply["repository"] = snapshot.repository.clone().into();
    }
    if !detail.omits_indices {
        reply["indices"] = contents.indices.iter().map(|it| it.name.as_str()).collect();
    }
    reply["data_streams"] = contents.streams.iter().map(|it| it.name.as_str()).collect();
    reply["state"] = state_name(snapshot.state).into();
    if detail.is_brief {
        return Ok(reply);
    }
    if detail.has_index_details {
        reply["index_details"] = index_details(&contents);
    }
    let asked = snapshot.request.as_ref();
    reply["include_global_state"] =
        asked.map_or(contents.templates.is_some(), |it| it.include_global_state).into();
    let metadata = asked.map_or(&contents.metadata, |it| &it.metadata);
    let optional = [
        ("version", Some(contents.release.as_str()).filter(|it| !it.is_empty()).map(Value::from)),
        ("metadata", (!metadata.is_empty()).then(|| metadata.clone().into())),
        ("reason", snapshot.reason.clone().map(Value::from)),
    ];
    optional
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
        .for_each(|(key, value)| reply[key] = value);
    for (key, time) in [
        ("start_time", snapshot.started_at),
        ("end_time", snapshot.finished_at.unwrap_or_default()),
    ] {
        reply[key] = format!("{time:.3}").into();
        reply[format!("{key}_in_millis")] = time.as_millisecond().into();
    }
    reply["duration_in_millis"] = millis_taken(&snapshot).into();
    let failures = contents.failures.iter().map(|it| {
        json!({"index": it.index, "index_uuid": it.uuid, "shard_id": 0, "reason": it.reason, "status": "INTERNAL_SERVER_ERROR"})
    });
    reply["failures"] = failures.collect();
    let Totals { shards, failed_shards, .. } = snapshot.totals;
    reply["shards"] =
        json!({"total": snapshot.all_shards, "failed": failed_shards, "successful": shards});
    reply["feature_states"] = json!([]);
    Ok(reply)
}

fn index_details(contents: &Manifest) -> Value {
    let each = contents.indices.iter().map(|index| {
        let segments = index.shards.iter().map(|it| it.files.iter().filter(|it| it.name.ends_with(".seg")).count());
        let bytes = Totals::of_files(&contents.id, index.files()).bytes;
        let details = json!({"shard_count": index.shards.len(), "size_in_bytes": bytes, "max_segments_per_shard": segments.max()});
        (index.name.as_str(), details)
    });
    each.collect()
}
