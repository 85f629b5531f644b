//! The `_cat/repositories` and `_cat/snapshots` tables.

use std::sync::Arc;

use jiff::Timestamp;
use sakuin_backup::SnapshotInfo;
use sakuin_cluster::backup::RepositorySettings;
use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Request};

use super::table::{Cell, Column, column, extra_column, maybe, table, text};
use crate::indices::NameSelection;
use crate::snapshots::{find, open_selected, state_name, type_name};

const REPOSITORIES: &[Column<(String, RepositorySettings)>] = &[
    column("id,repoId", "name of the repository", |row| text(&row.0)),
    column("type,t", "fs or s3", |row| text(type_name(row.1.kind))),
];

pub(super) fn repositories(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    table(request, REPOSITORIES, async move { node.backup().repositories().await })
}

fn epoch(time: Timestamp) -> Cell {
    Cell::Label(time.as_second().unsigned_abs())
}

fn clock(time: Timestamp) -> Cell {
    text(time.strftime("%H:%M:%S"))
}

const SNAPSHOTS: &[Column<SnapshotInfo>] = &[
    column("id,snapshot", "name of the snapshot", |row| text(&row.name)),
    column("repository,re", "name of its repository", |row| text(&row.repository)),
    column("status,s", "IN_PROGRESS, SUCCESS, PARTIAL or FAILED", |row| {
        text(state_name(row.state))
    }),
    column("start_epoch,ste,startEpoch", "start, in seconds since 1970", |row| {
        epoch(row.started_at)
    }),
    column("start_time,sti,startTime", "start, as time of day in UTC", |row| clock(row.started_at)),
    column("end_epoch,ete,endEpoch", "end, in seconds since 1970", |row| {
        epoch(row.finished_at.unwrap_or_default())
    }),
    column("end_time,eti,endTime", "end, as time of day in UTC", |row| {
        clock(row.finished_at.unwrap_or_default())
    }),
    column("duration,dur", "time taken", |row| {
        let taken = row.finished_at.unwrap_or_else(Timestamp::now).duration_since(row.started_at);
        Cell::Millis(taken.as_millis().max(0) as u64)
    }),
    column("indices,i", "indices saved", |row| Cell::Count(row.totals.indices.into())),
    column("successful_shards,ss", "shards saved", |row| Cell::Count(row.totals.shards.into())),
    column("failed_shards,fs", "shards left out", |row| {
        Cell::Count(row.totals.failed_shards.into())
    }),
    column("total_shards,ts", "shards in all", |row| Cell::Count(row.all_shards.into())),
    extra_column("reason,r", "why it failed", |row| maybe(row.reason.as_ref(), text)),
    extra_column("size", "size of its files", |row| Cell::Bytes(row.totals.bytes)),
    extra_column("added_size", "size of those that it uploaded", |row| {
        Cell::Bytes(row.totals.added_bytes)
    }),
];

pub(super) fn snapshots(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let names = NameSelection::new(request.list("repository").unwrap_or_default())?;
    // Accepted and ignored: the request names no snapshot, so none can be missing.
    request.flag("ignore_unavailable")?;
    table(request, SNAPSHOTS, async move {
        let repos = open_selected(&node, &names).await?;
        find(&node, &repos, &NameSelection::new(Vec::new())?, true).await
    })
}
