//! Tests of peer recovery, and of deleting the files of shard copies that are no longer needed.

use std::fs;

use serde_json::{Value, json};

use super::inject::{crash_with, files};
use super::{Roles, expect_on_every_copy, loaded};
use crate::harness::{Cluster, bulky, bulky_fields, wait_until};

/// The row of `_cat/recovery` for the copy on `node`.
fn recovery_on(cluster: &Cluster, node: usize) -> Value {
    let columns = "type,stage,target_node,bytes,bytes_recovered,bytes_copied";
    let rows = cluster
        .node(node)
        .get(&format!("/_cat/recovery/data?format=json&bytes=b&h={columns}"))
        .ok();
    let is_here = |row: &&Value| cluster.node_named(row["target_node"].as_str().unwrap()) == node;
    rows.as_array().unwrap().iter().find(is_here).unwrap().clone()
}

fn number(row: &Value, column: &str) -> u64 {
    row[column].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_node_is_not_ready_until_its_copies_are_back_in_sync() {
    let cluster = Cluster::start_declared(3, json!({"copyMiBPerSecond": 1}), "");
    cluster.node(0).create_index("data", 1, 1, bulky_fields());
    cluster.node(0).load("data", bulky(7_000));
    cluster.node(0).post("/data/_flush", Value::Null).ok();
    let replica = Roles::of(&cluster, "data").replica;
    crash_with(&cluster, replica, |volume| std::fs::remove_dir_all(volume).unwrap());
    let readiness = || cluster.node(replica).get("/_health/ready").text();
    assert_eq!(readiness(), "catching up\n");
    wait_until("the node to be ready", || readiness() == "ready\n");
    assert_eq!(
        cluster.node(replica).get("/data/_count?preference=_only_local").ok()["count"],
        7_000
    );
}

#[test]
fn replicas_are_added_under_writes_and_removed_from_the_disk_when_dropped() {
    let cluster = loaded(0, 1_000);
    let client = cluster.node(0);
    let volumes_in_use =
        || (0..3).filter(|&n| !files(&cluster.data_of(n), ".seg").is_empty()).count();
    client.put("/data/_settings", json!({"number_of_replicas": 2})).ok();
    let mut total = 1_000;
    wait_until("the replicas to catch up", || {
        client.post("/data/_doc", json!({})).ok();
        total += 1;
        client.get("/_cluster/health/data").json()["active_shards"] == 3
    });
    expect_on_every_copy(client, "data", total);
    assert_eq!(volumes_in_use(), 3);

    client.put("/data/_settings", json!({"number_of_replicas": 0})).ok();
    wait_until("the spare copies to be removed", || volumes_in_use() == 1);
    expect_on_every_copy(client, "data", total);

    client.delete("/data").ok();
    wait_until("the index to be purged", || {
        (0..3).all(|n| files(&cluster.data_of(n).join("indices"), "").is_empty())
    });
    assert_eq!(volumes_in_use(), 0);
}

#[test]
fn a_recovery_copies_only_what_is_missing_and_resumes_a_partial_file() {
    let cluster = loaded(1, 2_000);
    let Roles { primary, replica, .. } = Roles::of(&cluster, "data");
    let mut missing = 0;
    // What a recovery leaves if it is cut short: part of a file, and no list or log.
    crash_with(&cluster, replica, |volume| {
        for suffix in ["copy.meta", ".list", ".log"] {
            files(volume, suffix).iter().for_each(|path| fs::remove_file(path).unwrap());
        }
        let segment = fs::File::options().write(true).open(&files(volume, ".seg")[0]).unwrap();
        let size = segment.metadata().unwrap().len();
        missing = size / 4;
        segment.set_len(size - missing).unwrap();
    });
    expect_on_every_copy(cluster.node(primary), "data", 2_000);
    let row = recovery_on(&cluster, replica);
    assert_eq!((&row["type"], &row["stage"]), (&json!("peer"), &json!("done")));
    assert_eq!(number(&row, "bytes_recovered"), number(&row, "bytes"));
    assert_eq!(number(&row, "bytes_copied"), missing);
}
