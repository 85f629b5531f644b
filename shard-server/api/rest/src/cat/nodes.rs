//! The `_cat` tables that have rows for each node.

use std::sync::Arc;

use sakuin_cluster::{Member, PodName};
use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_pools::PoolStats;
use sakuin_stats::{Disk, NodeReport};

use super::table::{Cell, Column, count, extra, maybe, shown, table, text};
use crate::cluster::{NodeView, survey_nodes};
use crate::frame::{Action, Request};
use crate::indices::NameSelection;

fn disk(report: &NodeReport, amount: fn(Disk) -> u64) -> Cell {
    maybe(report.process.disk, |disk| Cell::Bytes(amount(disk)))
}

fn used(disk: Disk) -> u64 {
    disk.total_bytes.saturating_sub(disk.available_bytes)
}

fn used_percent(report: &NodeReport, decimals: usize) -> Cell {
    maybe(report.process.disk, |disk| {
        let percent = 100.0 * used(disk) as f64 / disk.total_bytes.max(1) as f64;
        Cell::Decimal(percent, format!("{percent:.decimals$}"))
    })
}

fn share(part: Option<u64>, whole: Option<u64>) -> Cell {
    maybe(part.zip(whole), |(part, whole)| Cell::Count(100 * part / whole.max(1)))
}

fn load(node: &NodeView, period: usize) -> Cell {
    maybe(node.report.process.load.get(period), |load| Cell::Decimal(*load, format!("{load:.2}")))
}

/// A node, and its id as the request wants it.
const NODES: &[Column<(NodeView, String)>] = &[
    extra("id,nodeId", "id of the node", |(_, id)| text(id)),
    extra("pid,p", "process id", |(it, _)| Cell::Count(it.report.process.id.into())),
    shown("ip,i", "address", |(it, _)| text(it.member.http.ip())),
    extra("port,po", "port for other nodes", |(it, _)| Cell::Count(it.member.peer.port().into())),
    extra("http_address,http", "address for clients", |(it, _)| text(it.member.http)),
    extra("version,v", "API version", |(it, _)| text(&it.report.api_version)),
    extra("build,b", "sakuin's version", |(it, _)| text(&it.report.release)),
    extra("disk.total,dt,diskTotal", "size of its volume", |(it, _)| {
        disk(&it.report, |disk| disk.total_bytes)
    }),
    extra("disk.used,du,diskUsed", "space in use", |(it, _)| disk(&it.report, used)),
    extra("disk.avail,d,da,disk,diskAvail", "free space", |(it, _)| {
        disk(&it.report, |disk| disk.available_bytes)
    }),
    extra("disk.used_percent,dup,diskUsedPercent", "share in use", |(it, _)| {
        used_percent(&it.report, 2)
    }),
    extra("heap.current,hc,heapCurrent", "memory not backed by files", |(it, _)| {
        maybe(it.report.process.anonymous_bytes, Cell::Bytes)
    }),
    shown(
        "heap.percent,hp,heapPercent",
        "its share of the limit",
        |(NodeView { report: it, .. }, _)| share(it.process.anonymous_bytes, it.process.max_bytes),
    ),
    extra("heap.max,hm,heapMax", "memory limit", |(it, _)| {
        maybe(it.report.process.max_bytes, Cell::Bytes)
    }),
    extra("ram.current,rc,ramCurrent", "resident memory", |(it, _)| {
        maybe(it.report.process.resident_bytes, Cell::Bytes)
    }),
    shown(
        "ram.percent,rp,ramPercent",
        "its share of the limit",
        |(NodeView { report: it, .. }, _)| share(it.process.resident_bytes, it.process.max_bytes),
    ),
    extra("ram.max,rm,ramMax", "memory limit", |(it, _)| {
        maybe(it.report.process.max_bytes, Cell::Bytes)
    }),
    extra("file_desc.current,fdc,fileDescriptorCurrent", "open files", |(it, _)| {
        maybe(it.report.process.open_files, Cell::Count)
    }),
    extra(
        "file_desc.percent,fdp,fileDescriptorPercent",
        "their share of the limit",
        |(NodeView { report: it, .. }, _)| share(it.process.open_files, it.process.max_open_files),
    ),
    extra("file_desc.max,fdm,fileDescriptorMax", "limit on open files", |(it, _)| {
        maybe(it.report.process.max_open_files, Cell::Count)
    }),
    shown("cpu", "share of its cores used since it started", |(NodeView { report: it, .. }, _)| {
        share(it.process.cpu_millis, Some(it.uptime_millis * it.process.cores as u64))
    }),
    shown("load_1m,l", "its machine's load over 1 minute", |(it, _)| load(it, 0)),
    shown("load_5m", "over 5 minutes", |(it, _)| load(it, 1)),
    shown("load_15m", "over 15 minutes", |(it, _)| load(it, 2)),
    extra("uptime,u", "time since it started", |(it, _)| Cell::Millis(it.report.uptime_millis)),
    shown("node.role,r,role,nodeRole", "always d: every node holds data", |_| text("d")),
    shown("master,m", "always -: no node is a master", |_| text("-")),
    shown("name,n", "name of the node", |(it, _)| text(&it.member.name)),
];

/// Without `full_id`, an id is cut to this many characters. Its end is what tells pods apart.
const SHORT_ID: usize = 4;

pub(super) fn nodes(node: Arc<Node>, request: &Request) -> Result<Action> {
    let full_id = request.flag("full_id")?;
    table(request, NODES, async move {
        let with_id = |view: NodeView| {
            let name = view.member.name.as_str();
            let start = if full_id { 0 } else { name.len().saturating_sub(SHORT_ID) };
            let id = name.get(start..).unwrap_or(name).to_owned();
            (view, id)
        };
        Ok(survey_nodes(&node, &[], false).await.into_iter().map(with_id).collect())
    })
}

const ALLOCATION: &[Column<NodeView>] = &[
    shown("shards,s", "copies on the node", |it| count(it.copies)),
    shown("disk.indices,di,diskIndices", "their size", |it| {
        Cell::Bytes(it.stats.storage.store_bytes)
    }),
    shown("disk.used,du,diskUsed", "space in use", |it| disk(&it.report, used)),
    shown("disk.avail,da,diskAvail", "free space", |it| {
        disk(&it.report, |disk| disk.available_bytes)
    }),
    shown("disk.total,dt,diskTotal", "size of its volume", |it| {
        disk(&it.report, |disk| disk.total_bytes)
    }),
    shown("disk.percent,dp,diskPercent", "share in use", |it| used_percent(&it.report, 0)),
    shown("host,h", "its machine", |it| text(&it.member.host)),
    shown("ip", "its address", |it| text(it.member.http.ip())),
    shown("node,n", "its name", |it| text(&it.member.name)),
];

pub(super) fn allocation(node: Arc<Node>, request: &Request) -> Result<Action> {
    let selectors = request.list("node_id").unwrap_or_default();
    table(request, ALLOCATION, async move { Ok(survey_nodes(&node, &selectors, true).await) })
}

const ATTRIBUTES: &[Column<Arc<Member>>] = &[
    shown("node,name", "name of the node", |it| text(&it.name)),
    shown("host,h", "its machine", |it| text(&it.host)),
    shown("ip,i", "its address", |it| text(it.http.ip())),
    shown("attr,attr.name", "name of the attribute", |_| text("zone")),
    shown("value,attr.value", "its value", |it| maybe(it.zone.as_ref(), text)),
];

pub(super) fn attributes(node: Arc<Node>, request: &Request) -> Result<Action> {
    table(request, ATTRIBUTES, async move {
        Ok(node.state().cluster.members.values().filter(|it| it.zone.is_some()).cloned().collect())
    })
}

const POOLS: &[Column<(PodName, PoolStats)>] = &[
    shown("node_name,nn", "name of the node", |(node, _)| text(node)),
    shown("name,n", "name of the pool", |(_, pool)| text(&pool.name)),
    shown("active,a", "jobs running", |(_, pool)| count(pool.active)),
    shown("queue,q", "jobs waiting", |(_, pool)| count(pool.queued)),
    shown("rejected,r", "jobs refused", |(_, pool)| Cell::Count(pool.rejected)),
    extra("completed,c", "jobs done", |(_, pool)| Cell::Count(pool.completed)),
    extra("pool_size,psz", "threads started", |(_, pool)| count(pool.threads)),
    extra("size,sz,max,mx", "most threads", |(_, pool)| count(pool.max_threads)),
    extra("queue_size,qs", "most jobs waiting", |(_, pool)| count(pool.max_queued)),
];

pub(super) fn thread_pools(node: Arc<Node>, request: &Request) -> Result<Action> {
    let names = NameSelection::new(request.list("thread_pool_patterns").unwrap_or_default())?;
    table(request, POOLS, async move {
        let pools = survey_nodes(&node, &[], false).await.into_iter().flat_map(|view| {
            view.report.pools.into_iter().map(move |pool| (view.member.name.clone(), pool))
        });
        Ok(pools.filter(|(_, pool)| names.contains(&pool.name)).collect())
    })
}
