//! `_snapshot/_status`: the progress of snapshots, and how much each shard uploaded.

use std::sync::Arc;

use sakuin_backup::{SnapshotInfo, SnapshotState};
use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_snapshot::{Manifest, Totals};
use serde_json::{Value, json};

use super::listing::{find, millis_taken, state_name};
use super::repositories::{names, selected};
use crate::indices::NameSelection;
use crate::units::add_human_fields;

pub(super) fn get(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.skip_master_options()?;
    let (repository, repositories) = (request.path("repository"), names(request)?);
    let snapshots = request.list("snapshot").map(NameSelection::new).transpose()?;
    let (ignore_missing, is_human) = (request.flag("ignore_unavailable")?, request.flag("human")?);
    defer(async move {
        let mut each = Vec::new();
        if let Some(snapshots) = snapshots {
            let repos = [node.backup().open_repository(&repository).await?];
            for mut snapshot in find(&node, &repos, &snapshots, ignore_missing).await? {
                let contents = repos[0].read_manifest(&mut snapshot).await?;
                each.push(render(&snapshot, &contents.unwrap_or_default()));
            }
        } else {
            selected(&node, &repositories).await?;
            let running = node
                .backup()
                .running_snapshots()
                .into_iter()
                .filter(|it| repositories.contains(&it.repository));
            each.extend(running.map(|snapshot| render(&snapshot, &Manifest::default())));
        }
        let mut reply = json!({"snapshots": each});
        if is_human {
            add_human_fields(&mut reply);
        }
        Ok(Reply::json(&reply))
    })
}

fn render(snapshot: &SnapshotInfo, contents: &Manifest) -> Value {
    let stats = |totals: Totals| {
        json!({
            "incremental": {"file_count": totals.added_files, "size_in_bytes": totals.added_bytes},
            "total": {"file_count": totals.files, "size_in_bytes": totals.bytes},
            "start_time_in_millis": snapshot.started_at.as_millisecond(),
            "time_in_millis": millis_taken(snapshot),
        })
    };
    let indices = contents.indices.iter().map(|index| {
        let shards = index.shards.iter().enumerate().map(|(number, shard)| {
            (number.to_string(), json!({"stage": "DONE", "stats": stats(Totals::of_files(&contents.id, &shard.files))}))
        });
        let count = index.shards.len() as u32;
        let all = stats(Totals::of_files(&contents.id, index.files()));
        (index.name.as_str(), json!({"shards_stats": counts(count, count, 0), "stats": all, "shards": shards.collect::<Value>()}))
    });
    json!({
        "snapshot": snapshot.name,
        "repository": snapshot.repository,
        "uuid": snapshot.id.as_deref().unwrap_or("_na_"),
        "state": if snapshot.state == SnapshotState::InProgress { "STARTED" } else { state_name(snapshot.state) },
        "include_global_state": snapshot.request.as_ref().map_or(contents.templates.is_some(), |it| it.include_global_state),
        "shards_stats": counts(snapshot.all_shards, snapshot.totals.shards, snapshot.totals.failed_shards),
        "stats": stats(snapshot.totals),
        "indices": indices.collect::<Value>(),
    })
}

fn counts(total: u32, done: u32, failed: u32) -> Value {
    let started = total.saturating_sub(done).saturating_sub(failed);
    json!({"initializing": 0, "started": started, "finalizing": 0, "done": done, "failed": failed, "total": total})
}
