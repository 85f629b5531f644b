//! Tests of nodes whose clocks show the same time.

use std::collections::HashSet;
use std::process::Command;

use serde_json::json;

use super::expect_on_every_copy;
use crate::harness::Cluster;

#[test]
fn nodes_that_start_at_the_same_instant_lose_no_write_and_share_no_id() {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (folder.path().join("clock.rs"), folder.path().join("clock.so"));
    std::fs::write(&source, include_str!("coarse_clock.rs")).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-o"]).args([&library, &source]);
    assert!(rustc.status().unwrap().success());

    let cluster = Cluster::start_preloading(3, &library);
    cluster.node(0).create_index("data", 1, 0, json!({}));
    let replies = cluster.nodes().map(|node| node.post("/data/_doc", json!({})).ok());
    let ids: HashSet<_> = replies.map(|reply| reply["_id"].to_string()).collect();
    assert_eq!(ids.len(), 3, "{ids:?}");
    expect_on_every_copy(cluster.node(0), "data", 3);
}
