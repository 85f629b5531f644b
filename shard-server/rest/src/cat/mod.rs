//! The `_cat` family: tables for people at a terminal.

mod cluster;
mod indices;
mod nodes;
mod shards;
mod table;

use crate::frame::{Endpoint, Reply, Routes, act};

/// Each table's name, the parameter that may follow it in the path, and its endpoint.
const TABLES: &[(&str, Option<&str>, Endpoint)] = &[
    ("aliases", Some("name"), indices::aliases),
    ("allocation", Some("node_id"), nodes::allocation),
    ("count", Some("index"), cluster::count),
    ("health", None, cluster::health),
    ("indices", Some("index"), indices::indices),
    ("nodeattrs", None, nodes::attributes),
    ("nodes", None, nodes::nodes),
    ("pending_tasks", None, cluster::pending_tasks),
    ("plugins", None, cluster::plugins),
    ("recovery", Some("index"), shards::recovery),
    ("segments", Some("index"), shards::segments),
    ("shards", Some("index"), shards::shards),
    ("templates", Some("name"), indices::templates),
    ("thread_pool", Some("thread_pool_patterns"), nodes::thread_pools),
];

pub(crate) fn routes(routes: &mut Routes) {
    for (name, parameter, endpoint) in TABLES {
        routes.add("GET", &format!("/_cat/{name}"), *endpoint);
        if let Some(parameter) = parameter {
            routes.add("GET", &format!("/_cat/{name}/{{{parameter}}}"), *endpoint);
        }
    }
    routes.add("GET", "/_cat", |_, request| {
        request.flag("help")?;
        let paths: String = TABLES.iter().map(|(name, ..)| format!("/_cat/{name}\n")).collect();
        act(async { Ok(Reply::text(paths)) })
    });
}
