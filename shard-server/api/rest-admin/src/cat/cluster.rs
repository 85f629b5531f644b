//! `_cat/health` and `_cat/count`, and the always empty `_cat/pending_tasks` and `_cat/plugins`.

use std::sync::Arc;

use jiff::Timestamp;
use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Request};
use sakuin_state::{Access, IndexOptions};
use sakuin_stats::{Detail, ShardCounts};

use super::table::{self, Cell, Column, column, table, text};

const fn epoch<R>() -> Column<R> {
    column("epoch,t,time", "seconds since 1970", |_| {
        Cell::Label(Timestamp::now().as_second().unsigned_abs())
    })
}

const fn timestamp<R>() -> Column<R> {
    column("timestamp,ts,hms,hhmmss", "time of day, UTC", |_| {
        text(Timestamp::now().strftime("%H:%M:%S"))
    })
}

struct HealthRow {
    cluster: String,
    nodes: usize,
    counts: ShardCounts,
}

const HEALTH: &[Column<HealthRow>] = &[
    epoch(),
    timestamp(),
    column("cluster,cl", "name of the cluster", |row| text(&row.cluster)),
    column("status,st", "health of its worst shard", |row| text(row.counts.status.as_str())),
    column("node.total,nt,nodeTotal", "nodes that answer", |row| table::count(row.nodes)),
    column("node.data,nd,nodeData", "nodes that hold data: all", |row| table::count(row.nodes)),
    column("discovered_master,dm", "always true: no node is a master", |_| text(true)),
    column("shards,sh,shards.total,shardsTotal", "serving copies", |row| {
        table::count(row.counts.active)
    }),
    column("pri,p,shards.primary,shardsPrimary", "serving primaries", |row| {
        table::count(row.counts.active_primaries)
    }),
    column("relo,r,shards.relocating,shardsRelocating", "moving copies", |row| {
        table::count(row.counts.relocating)
    }),
    column("init,i,shards.initializing,shardsInitializing", "starting copies", |row| {
        table::count(row.counts.initializing)
    }),
    column("unassign,u,shards.unassigned,shardsUnassigned", "copies on no live node", |row| {
        table::count(row.counts.unassigned)
    }),
    column("pending_tasks,pt,pendingTasks", "always 0: changes do not queue", |_| Cell::Count(0)),
    column("max_task_wait_time,mtwt,maxTaskWaitTime", "always -", |_| text("-")),
    column("active_shards_percent,asp,activeShardsPercent", "share of copies that serve", |row| {
        let percent = row.counts.active_percent();
        Cell::Decimal(percent, format!("{percent:.1}%"))
    }),
];

pub(super) fn health(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let columns = if request.boolean("ts")? == Some(false) { &HEALTH[2..] } else { HEALTH };
    table(request, columns, async move {
        let indices: Vec<_> = node.state().indices().cloned().collect();
        let cluster_report = node.stats().cluster_report(&indices, Detail::Basic).await;
        let cluster = cluster_report.state.cluster.name.clone();
        Ok(vec![HealthRow {
            cluster,
            nodes: cluster_report.nodes.len(),
            counts: cluster_report.health(&indices),
        }])
    })
}

const COUNT: &[Column<u64>] = &[
    epoch(),
    timestamp(),
    column("count,dc,docs.count,docsCount", "documents", |count| Cell::Label(*count)),
];

pub(super) fn count(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let expression = request.path("index");
    table(request, COUNT, async move {
        let indices = node.state().resolve_for(Access::Read, &expression, &IndexOptions::OPEN)?;
        let cluster_report = node.stats().cluster_report(&indices, Detail::Basic).await;
        Ok(vec![
            indices.iter().map(|index| cluster_report.stats(index).primaries.storage.docs).sum(),
        ])
    })
}

const fn heading(name: &'static str) -> Column<()> {
    column(name, "never has a row", |()| Cell::Empty)
}

/// Always empty, since changes to the cluster state do not queue.
pub(super) fn pending_tasks(_: Arc<Node>, request: &Request) -> Result<PendingReply> {
    const COLUMNS: &[Column<()>] = &[
        heading("insertOrder,o"),
        heading("timeInQueue,t"),
        heading("priority,p"),
        heading("source,s"),
    ];
    table(request, COLUMNS, async { Ok(Vec::new()) })
}

/// Always empty, since every feature is built in.
pub(super) fn plugins(_: Arc<Node>, request: &Request) -> Result<PendingReply> {
    const COLUMNS: &[Column<()>] =
        &[heading("name,n"), heading("component,c"), heading("version,v")];
    table(request, COLUMNS, async { Ok(Vec::new()) })
}
