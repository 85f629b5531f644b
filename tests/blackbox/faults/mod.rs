//! Fault injection tests: failures of processes and disks, each on a cluster of its own.
//!
//! `SAKUIN_FAULTS=N` injects more random faults, `SAKUIN_FAULT_SEED=S` chooses other ones,
//! `SAKUIN_FAILOVERS=N` repeats the kill of a primary and prints each pause, and
//! `SAKUIN_LOAD_SECONDS=N` lengthens the overload.

mod blocks;
mod checker;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod clocks;
mod disks;
mod failover;
mod inject;
mod linearizability;
mod overload;
mod readiness;
mod recovery;
mod remote;
mod reshard;
mod rollback;
mod sections;
mod workload;

use serde_json::{Value, json};

use crate::harness::{Client, Cluster, env_number, wait_for};

/// The copies of an index, from `_cat/shards`.
fn copies(client: &Client, index: &str) -> Vec<Value> {
    let columns = "shard,prirep,state,node,term,docs,unassigned.details";
    let path = format!("/_cat/shards/{index}?format=json&h={columns}");
    let rows = client.try_send("GET", &path, &[], b"").ok().filter(|reply| reply.status == 200);
    rows.and_then(|reply| reply.json().as_array().cloned()).unwrap_or_default()
}

/// The node of the only copy of `data`.
fn sole_node(cluster: &Cluster) -> usize {
    cluster.node_named(copies(cluster.node(0), "data")[0]["node"].as_str().unwrap())
}

/// The nodes of a one-shard index with one replica, once both copies serve.
struct Roles {
    primary: usize,
    replica: usize,
    /// Holds no copy.
    bystander: usize,
}

impl Roles {
    fn of(cluster: &Cluster, index: &str) -> Self {
        wait_for("both copies to serve", || {
            let rows = copies(cluster.node(0), index);
            let node_of = |role: &str| {
                let row =
                    rows.iter().find(|it| it["prirep"] == role && it["state"] == "STARTED")?;
                Some(cluster.node_named(row["node"].as_str()?))
            };
            let (primary, replica) = (node_of("p")?, node_of("r")?);
            Some(Self { primary, replica, bystander: 3 - primary - replica })
        })
    }
}

/// Documents that do not compress to nothing.
fn documents(count: usize) -> impl Iterator<Item = Value> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..count).map(move |n| json!({"n": n, "word": format!("{:x}", rng.u128(..))}))
}

/// A three-node cluster whose index `data` has one shard, and `count` documents flushed.
fn loaded(replicas: u32, count: usize) -> Cluster {
    load(Cluster::start(3), replicas, count)
}

fn load(cluster: Cluster, replicas: u32, count: usize) -> Cluster {
    let client = cluster.node(0);
    client.create_index("data", 1, replicas, json!({"word": {"type": "keyword"}}));
    client.load("data", documents(count));
    client.post("/data/_flush", Value::Null).ok();
    cluster
}

/// Waits for a green index in which every copy has `count` documents.
fn expect_on_every_copy(client: &Client, index: &str, count: usize) {
    let (docs, mut last_rows) = (count.to_string(), Vec::new());
    wait_for("every copy to have every document", || {
        let refreshed = client.try_send("POST", &format!("/{index}/_refresh"), &[], b"");
        refreshed.inspect_err(|error| println!("the refresh of {index} failed: {error}")).ok()?;
        let rows = copies(client, index);
        // Shown only if the test fails.
        if rows != last_rows {
            println!("waiting for {count} documents: {}", Value::from(rows.clone()));
            last_rows.clone_from(&rows);
        }
        let is_whole = |row: &Value| row["state"] == "STARTED" && row["docs"] == docs;
        (!rows.is_empty() && rows.iter().all(is_whole)).then_some(())
    });
    assert_eq!(client.get(&format!("/{index}/_count")).ok()["count"], count);
}
