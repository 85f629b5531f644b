//! Tests that a repeated `migrate` makes the target match a changed source, or says why it cannot.

use serde_json::{Value, json};

use super::{Run, hits, node, sakuin};
use crate::harness::{Client, Cluster};

pub(super) fn migrate(target: &Client, pattern: &str, flags: &[&str]) -> Run {
    sakuin(&target.url, &[&["migrate", "--from", &node().url, pattern], flags].concat(), b"")
}

#[test]
fn a_rebuilt_index_and_reused_ids_are_noticed_though_versions_and_counts_agree() {
    let cluster = Cluster::start(1);
    let target = cluster.node(0);
    let build = |text: Value| {
        node()
            .put("/again-1", json!({"settings": {"gc_deletes": "0s", "number_of_shards": 2}}))
            .ok();
        node().load("again-1", (0..5).map(|n| json!({"n": n, "text": text})));
    };
    let run = |flags: &[&str]| migrate(target, "again-*", flags);
    let check_same = || {
        node().post("/again-1/_refresh", Value::Null).ok();
        assert_eq!(hits(target, "again-1", "n"), hits(node(), "again-1", "n"));
    };
    build("first".into());
    run(&[]).ok();
    assert!(run(&[]).ok().messages.contains("copied 0;"));

    for rebuilt in [json!("second"), json!(3)] {
        node().delete("/again-1").ok();
        build(rebuilt);
        run(&[]).fails(&["has been made again"]);
        run(&["--delete"]).ok();
        check_same();
    }

    node().delete("/again-1/_doc/0").ok();
    node().put("/again-1/_doc/0?routing=elsewhere", json!({"n": 0})).ok();
    node().delete("/again-1/_doc/1").ok();
    node().put("/again-1/_doc/new", json!({"n": 9})).ok();
    target.put("/again-1/_doc/2", json!({"n": 2, "text": 100})).ok();
    run(&[]).fails(&["documents differ", "--delete"]);
    assert_eq!(target.get("/again-1/_doc/2").ok()["_source"]["text"], 100);
    run(&["--delete"]).ok();
    check_same();
}

#[test]
fn aliases_move_and_indices_go_as_they_did_on_the_source() {
    let cluster = Cluster::start(1);
    let target = cluster.node(0);
    let run = |flags: &[&str]| migrate(target, "moved-*", flags);
    node().put("/moved-1", json!({"aliases": {"moved": {"is_write_index": true}}})).ok();
    run(&[]).ok();
    target.put("/moved-own", json!({})).ok();
    node().put("/moved-2", json!({})).ok();
    let add = json!({"add": {"index": "moved-2", "alias": "moved", "is_write_index": true}});
    let remove = json!({"remove": {"index": "moved-1", "alias": "moved"}});
    node().post("/_aliases", json!({"actions": [remove, add]})).ok();
    run(&[]).ok();
    assert_eq!(target.get("/_alias/moved").ok(), node().get("/_alias/moved").ok());

    node().post("/moved-1/_close", Value::Null).ok();
    assert!(run(&["--delete"]).ok().messages.contains("Left out: moved-1 (closed)"));
    node().delete("/moved-1").ok();
    run(&[]).fails(&["moved-1: the source no longer has this index"]);
    run(&["--delete"]).ok();
    assert_eq!(target.get("/_cat/indices?h=index&s=index").text(), "moved-2\nmoved-own\n");
}

#[test]
fn hidden_indices_are_copied_and_those_with_a_dot_are_listed() {
    let (source, cluster) = (Cluster::start(1), Cluster::start(1));
    let (source, target) = (source.node(0), cluster.node(0));
    for name in ["secret", ".internal"] {
        source.put(&format!("/{name}"), json!({"settings": {"hidden": true}})).ok();
        source.load(name, [json!({})]);
    }
    let run = sakuin(&target.url, &["migrate", "--from", &source.url], b"").ok();
    assert!(run.messages.contains("Left out: .internal (starts with a dot"), "{}", run.messages);
    assert_eq!(target.get("/secret/_count").ok()["count"], 1);
    assert_eq!(target.get("/_count").ok()["count"], 0);
    sakuin(&target.url, &["migrate", "--from", &source.url, ".int*"], b"").ok();
    assert_eq!(target.get("/.internal/_count").ok()["count"], 1);
}
