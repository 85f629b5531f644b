//! Tests that the disk space of deleted documents is reclaimed, on every shard copy.

use serde_json::{Value, json};

use super::{bulk, create, files_of, has_extension, uuid_of, wait_under_writes};
use crate::harness::{Client, Cluster, bulky, bulky_fields, shared, wait_until};

const DOCUMENTS: usize = 2_000;
/// Of two copies.
const FULL_BYTES: u64 = 2 * DOCUMENTS as u64 * 700;

fn filled(index: &str, refresh_interval: &str) -> &'static Client {
    let node = shared().node(0);
    let settings = json!({"number_of_shards": 1, "number_of_replicas": 1, "refresh_interval": refresh_interval});
    create(node, index, json!({"settings": settings, "mappings": {"properties": bulky_fields()}}));
    node.load(index, bulky(DOCUMENTS));
    node.post(&format!("/{index}/_flush"), Value::Null).ok();
    assert!(on_disk(shared(), index) > FULL_BYTES);
    node
}

fn delete(node: &Client, path: &str, ids: impl Iterator<Item = usize>) {
    let reply = bulk(node, path, ids.map(|id| json!({"delete": {"_id": id.to_string()}})));
    assert_eq!(reply["errors"], false);
}

fn on_disk(cluster: &Cluster, index: &str) -> u64 {
    files_of(cluster, index).into_values().sum()
}

/// What `_stats` says of the files and of the log.
fn reported(node: &Client, index: &str) -> u64 {
    let total = &node.get(&format!("/{index}/_stats")).ok()["_all"]["total"];
    ["store", "translog"].iter().map(|it| total[it]["size_in_bytes"].as_u64().unwrap()).sum()
}

fn check_that_deletes_free_the_disk(index: &str, refresh_interval: &str) {
    let node = filled(index, refresh_interval);
    delete(node, &format!("/{index}/_bulk"), (0..DOCUMENTS).filter(|id| id % 33 > 0));
    wait_under_writes(node, index, "the disk to come back", || {
        on_disk(shared(), index) < FULL_BYTES / 5
    });
}

#[test]
fn deletes_free_the_disk_under_steady_writes() {
    check_that_deletes_free_the_disk("storage-steady", "1s");
}

#[test]
fn deletes_free_the_disk_with_refreshes_off() {
    check_that_deletes_free_the_disk("storage-unrefreshed", "-1");
}

#[test]
fn stats_count_what_a_point_in_time_holds_until_it_is_closed() {
    let index = "storage-held";
    let node = filled(index, "1s");
    let id = node.post(&format!("/{index}/_pit?keep_alive=10m"), Value::Null).ok()["id"].take();
    delete(node, &format!("/{index}/_bulk?refresh"), 1..DOCUMENTS);
    wait_until("the files to be removed", || on_disk(shared(), index) < FULL_BYTES / 5);
    assert!(reported(node, index) > FULL_BYTES / 2);
    node.send("DELETE", "/_pit", &json!({"id": id}).to_string()).ok();
    wait_until("the size to fall", || reported(node, index) <= on_disk(shared(), index));
}

#[test]
#[cfg(target_os = "linux")]
fn a_point_in_time_does_not_keep_a_deleted_index_on_the_disk() {
    let index = "storage-deleted";
    let node = filled(index, "1s");
    let uuid = uuid_of(node, index);
    let maps = [0, 1, 2].map(|n| format!("/proc/{}/maps", shared().pid(n).as_raw_nonzero()));
    let is_mapped = || maps.iter().any(|it| std::fs::read_to_string(it).unwrap().contains(&uuid));
    node.post(&format!("/{index}/_pit?keep_alive=10m"), Value::Null).ok();
    assert!(is_mapped());
    node.delete(&format!("/{index}")).ok();
    wait_until("its files to be unmapped", || !is_mapped());
}

#[test]
fn tombstones_expire_with_no_further_write() {
    let (cluster, index) = (shared(), "storage-expiring");
    let node = cluster.node(0);
    create(node, index, json!({"settings": {"number_of_replicas": 1, "gc_deletes": "5s"}}));
    let has_tombstones = || files_of(cluster, index).keys().any(|path| has_extension(path, "tomb"));
    delete(node, &format!("/{index}/_bulk?refresh"), 0..1_000);
    assert!(has_tombstones());
    wait_until("the tombstones to go", || !has_tombstones());
    assert_eq!(node.put(&format!("/{index}/_doc/1"), json!({})).ok()["_version"], 1);
}

#[test]
fn one_more_delete_does_not_write_the_earlier_ones_again() {
    let (cluster, index) = (shared(), "storage-tombstones");
    let node = cluster.node(0);
    let settings = json!({"number_of_shards": 1, "number_of_replicas": 0, "gc_deletes": "1h"});
    create(node, index, json!({"settings": settings}));
    node.load(index, (0..25_000).map(|_| json!({})));
    node.post(&format!("/{index}/_forcemerge?max_num_segments=1"), Value::Null).ok();
    delete(node, &format!("/{index}/_bulk?refresh"), (0..25_000).step_by(5));
    let (before, mut after) = (files_of(cluster, index), files_of(cluster, index));
    for id in 0..48 {
        node.delete(&format!("/{index}/_doc/{}?refresh", id * 5 + 2)).ok();
        after.extend(files_of(cluster, index));
    }
    after.retain(|path, _| !before.contains_key(path) && !has_extension(path, "log"));
    assert!(after.values().sum::<u64>() < 48 * 1_000, "{after:?}");
    assert_eq!(node.put(&format!("/{index}/_doc/5"), json!({})).ok()["_version"], 3);
    assert_eq!(node.get(&format!("/{index}/_count?q=!_id:5")).ok()["count"], 20_000 - 48);
}
