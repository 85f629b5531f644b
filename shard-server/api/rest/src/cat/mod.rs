//! The `_cat` family: tables for people at a terminal.

mod cluster;
mod indices;
mod nodes;
mod reshard;
mod shards;
mod snapshots;
mod table;

use crate::frame::{Endpoint, Need, Reply, Routes, act};

/// Each table's name, the parameter that may follow it in the path, its need and its endpoint.
const TABLES: &[(&str, Option<&str>, Need, Endpoint)] = &[
    ("aliases", Some("name"), Need::Monitor, indices::aliases),
    ("allocation", Some("node_id"), Need::MonitorCluster, nodes::allocation),
    ("count", Some("index"), Need::Read, cluster::count),
    ("health", None, Need::MonitorCluster, cluster::health),
    ("indices", Some("index"), Need::Monitor, indices::indices),
    ("nodeattrs", None, Need::MonitorCluster, nodes::attributes),
    ("nodes", None, Need::MonitorCluster, nodes::nodes),
    ("pending_tasks", None, Need::MonitorCluster, cluster::pending_tasks),
    ("plugins", None, Need::MonitorCluster, cluster::plugins),
    ("recovery", Some("index"), Need::Monitor, shards::recovery),
    ("repositories", None, Need::Admin, snapshots::repositories),
    ("reshard", Some("index"), Need::Monitor, reshard::reshard),
    ("segments", Some("index"), Need::Monitor, shards::segments),
    ("shards", Some("index"), Need::Monitor, shards::shards),
    ("snapshots", Some("repository"), Need::Admin, snapshots::snapshots),
    ("templates", Some("name"), Need::MonitorCluster, indices::templates),
    ("thread_pool", Some("thread_pool_patterns"), Need::MonitorCluster, nodes::thread_pools),
];

pub(crate) fn routes(routes: &mut Routes) {
    for (name, parameter, need, endpoint) in TABLES {
        routes.add("GET", &format!("/_cat/{name}"), *need, *endpoint);
        if let Some(parameter) = parameter {
            routes.add("GET", &format!("/_cat/{name}/{{{parameter}}}"), *need, *endpoint);
        }
    }
    routes.add("GET", "/_cat", Need::Login, |_, request| {
        request.flag("help")?;
        let paths: String = TABLES.iter().map(|(name, ..)| format!("/_cat/{name}\n")).collect();
        act(async { Ok(Reply::text(paths)) })
    });
}
