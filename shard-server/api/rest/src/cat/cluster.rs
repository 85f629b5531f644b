//! The `_cat` tables about the whole cluster.

use std::sync::Arc;

use jiff::Timestamp;
use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_state::{Access, IndexOptions};
use sakuin_stats::{Detail, ShardCounts};

use super::table::{self, Cell, Column, shown, table, text};
use crate::frame::{Action, Request};

const fn epoch<R>() -> Column<R> {
    shown("epoch,t,time", "seconds since 1970", |_| {
        Cell::Label(Timestamp::now().as_second().unsigned_abs())
    })
}

const fn timestamp<R>() -> Column<R> {
    shown("timestamp,ts,hms,hhmmss", "time of day, UTC", |_| {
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
    shown("cluster,cl", "name of the cluster", |row| text(&row.cluster)),
    shown("status,st", "health of its worst shard", |row| text(row.counts.status.as_str())),
    shown("node.total,nt,nodeTotal", "nodes that answer", |row| table::count(row.nodes)),
    shown("node.data,nd,nodeData", "nodes that hold data: all", |row| table::count(row.nodes)),
    shown("discovered_master,dm", "always true: no node is a master", |_| text(true)),
    shown("shards,sh,shards.total,shardsTotal", "serving copies", |row| {
        table::count(row.counts.active)
    }),
    shown("pri,p,shards.primary,shardsPrimary", "serving primaries", |row| {
        table::count(row.counts.active_primaries)
    }),
    shown("relo,r,shards.relocating,shardsRelocating", "moving copies", |row| {
        table::count(row.counts.relocating)
    }),
    shown("init,i,shards.initializing,shardsInitializing", "starting copies", |row| {
        table::count(row.counts.initializing)
    }),
    shown("unassign,u,shards.unassigned,shardsUnassigned", "copies on no live node", |row| {
        table::count(row.counts.unassigned)
    }),
    shown("pending_tasks,pt,pendingTasks", "always 0: changes do not queue", |_| Cell::Count(0)),
    shown("max_task_wait_time,mtwt,maxTaskWaitTime", "always -", |_| text("-")),
    shown("active_shards_percent,asp,activeShardsPercent", "share of copies that serve", |row| {
        let percent = row.counts.active_percent();
        Cell::Decimal(percent, format!("{percent:.1}%"))
    }),
];

pub(super) fn health(node: Arc<Node>, request: &Request) -> Result<Action> {
    let columns = if request.boolean("ts")? == Some(false) { &HEALTH[2..] } else { HEALTH };
    table(request, columns, async move {
        let indices: Vec<_> = node.state().indices().cloned().collect();
        let survey = node.stats().survey(&indices, Detail::Basic).await;
        let cluster = survey.state.cluster.name.clone();
        Ok(vec![HealthRow { cluster, nodes: survey.nodes.len(), counts: survey.health(&indices) }])
    })
}

const COUNT: &[Column<u64>] = &[
    epoch(),
    timestamp(),
    shown("count,dc,docs.count,docsCount", "documents", |count| Cell::Label(*count)),
];

pub(super) fn count(node: Arc<Node>, request: &Request) -> Result<Action> {
    let expression = request.path("index");
    table(request, COUNT, async move {
        let indices = node.state().resolve_for(Access::Read, &expression, &IndexOptions::OPEN)?;
        let survey = node.stats().survey(&indices, Detail::Basic).await;
        Ok(vec![indices.iter().map(|index| survey.stats(index).primaries.storage.docs).sum()])
    })
}

const fn heading(name: &'static str) -> Column<()> {
    shown(name, "never has a row", |()| Cell::Empty)
}

/// Changes to the cluster's state do not queue.
pub(super) fn pending_tasks(_: Arc<Node>, request: &Request) -> Result<Action> {
    const COLUMNS: &[Column<()>] = &[
        heading("insertOrder,o"),
        heading("timeInQueue,t"),
        heading("priority,p"),
        heading("source,s"),
    ];
    table(request, COLUMNS, async { Ok(Vec::new()) })
}

/// Every feature is built in.
pub(super) fn plugins(_: Arc<Node>, request: &Request) -> Result<Action> {
    const COLUMNS: &[Column<()>] =
        &[heading("name,n"), heading("component,c"), heading("version,v")];
    table(request, COLUMNS, async { Ok(Vec::new()) })
}
