//! Tests of snapshots under faults: a killed node, a concurrent deletion, and corrupt files.

use serde_json::{Value, json};

use super::*;
use crate::harness::wait_until;

/// A rate limit so low that a snapshot with anything to upload stays in progress.
fn throttled() -> Value {
    json!({"max_snapshot_bytes_per_sec": "1b"})
}

fn wait_until_begun(node: &Client, snapshot: &str) {
    wait_until("the snapshot to begin", || {
        node.get(&format!("/_snapshot/{snapshot}")).ok()["snapshots"][0]["uuid"] != "_na_"
    });
}

#[test]
fn a_snapshot_survives_the_death_of_its_pod_and_the_deletion_of_its_base() {
    let cluster = start(3, &[]);
    let node = cluster.node(2);
    register(node, "hardy", json!({}));
    node.create_index("hardy", 3, 1, json!({}));
    node.load("hardy", numbers(50));
    take(node, "hardy/base", "hardy");
    node.put("/hardy/_doc/new", json!({"n": -1})).ok();
    let expected = documents(node, "hardy");

    register(node, "hardy", throttled());
    node.put("/_snapshot/hardy/next", Value::Null).ok();
    wait_until_begun(node, "hardy/next");
    node.delete("/_snapshot/hardy/base").ok();
    assert_eq!(node.get("/_snapshot/_status").ok()["snapshots"][0]["state"], "STARTED");
    restore(node, "hardy/next", renamed("2")).fails(404, "snapshot_missing_exception");
    node.delete("/_snapshot/hardy").fails(409, "is using the repository");

    // The pod that takes over reads the new rate.
    register(node, "hardy", json!({}));
    cluster.kill(0);
    wait_until("the snapshot to end", || state(node, "hardy/next") != "IN_PROGRESS");
    node.post("/_snapshot/hardy/_cleanup", Value::Null).ok();
    restore(node, "hardy/next", renamed("2")).ok();
    assert_eq!(documents(node, "hardy2"), expected);
}

#[test]
fn the_snapshot_of_a_lost_cluster_is_never_complete_and_can_be_aborted() {
    let lost = start(1, &[]);
    register(lost.node(0), "orphan", throttled());
    lost.node(0).load("orphan", numbers(5));
    lost.node(0).put("/_snapshot/orphan/cut-short", Value::Null).ok();
    wait_until_begun(lost.node(0), "orphan/cut-short");
    drop(lost);

    let node = shared().node(1);
    register(node, "orphan", throttled());
    assert_eq!(state(node, "orphan/cut-short"), "IN_PROGRESS");
    restore(node, "orphan/cut-short", json!({})).fails(404, "snapshot_missing_exception");
    node.load("orphan", numbers(5));
    node.put("/_snapshot/orphan/own", json!({"indices": "orphan"})).ok();
    wait_until_begun(node, "orphan/own");
    node.delete("/_snapshot/orphan/*").ok();
    assert_eq!(node.get("/_snapshot/orphan/_all").ok()["snapshots"], json!([]));
}

#[test]
fn damage_is_never_restored_and_a_lost_file_is_saved_again() {
    let node = shared().node(0);
    register(node, "rot", json!({}));
    node.load("rot", numbers(20));
    take(node, "rot/one", "rot");
    let (path, whole) = files_under(&repository_root().join("rot/data")).pop_first().unwrap();
    let mut damaged = whole.clone();
    damaged[whole.len() / 2] ^= 1;
    fs::write(&path, damaged).unwrap();

    node.post("/rot/_close", Value::Null).ok();
    restore(node, "rot/one", json!({})).fails(500, "checksum does not match");
    node.post("/rot/_open", Value::Null).ok();
    assert_eq!(documents(node, "rot").len(), 20);

    restore(node, "rot/one", renamed("2")).fails(500, "checksum does not match");
    node.put("/rot2/_doc/1", json!({})).fails(503, "being restored");
    node.delete("/_snapshot/rot/one").fails(503, "being restored");
    let both = |partial| {
        node.put(
            "/_snapshot/rot/two?wait_for_completion",
            json!({"indices": "rot,rot2", "partial": partial}),
        )
    };
    both(false).fails(500, "index [rot2] could not be saved");
    assert_eq!(state(node, "rot/two"), "FAILED");
    let partial = both(true).ok()["snapshot"].take();
    assert_eq!((&partial["state"], &partial["indices"]), (&json!("PARTIAL"), &json!(["rot"])));
    restore(node, "rot/two", renamed("3")).fails(400, "wasn't fully snapshotted");

    fs::write(&path, whole).unwrap();
    node.get("/_cluster/health/rot2?wait_for_status=yellow&timeout=80s").ok();
    assert_eq!(documents(node, "rot2"), documents(node, "rot"));

    fs::remove_file(&path).unwrap();
    restore(node, "rot/one", renamed("4")).fails(500, "is missing from the repository");
    take(node, "rot/three", "rot");
    restore(node, "rot/three", renamed("4")).ok();
    assert_eq!(documents(node, "rot4"), documents(node, "rot"));
}
