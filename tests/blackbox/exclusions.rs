//! Tests of exclusions in index expressions, such as `logs-*,-logs-old`, with aliases and data
//! streams.

use serde_json::{Value, json};

use crate::harness::{Client, Cluster, shared};

fn count(node: &Client, names: &str) -> Value {
    node.get(&format!("/{names}/_count")).ok()["count"].take()
}

fn delete_all(node: &Client, names: &str) -> Value {
    let path = format!("/{names}/_delete_by_query?refresh&ignore_unavailable");
    node.post(&path, json!({"query": {"match_all": {}}})).ok()["deleted"].take()
}

#[test]
fn an_excluded_index_is_spared_however_it_was_reached() {
    let node = shared().node(0);
    for index in ["ex-a", "ex-b"] {
        node.load(index, [json!({})]);
    }
    node.put("/ex-a,ex-b/_alias/exal-both", Value::Null).ok();
    node.put("/ex-b/_alias/exkept", Value::Null).ok();
    for names in [
        "exal*,-ex-b",
        "exal*,-*x-b",
        "exal-both,-ex-b*",
        "exal-both,-ex-b",
        "-ex-b*,exal*",
        "ex-*,-exkept",
        "exal*,-exke*",
    ] {
        node.load("ex-a", [json!({})]);
        assert_eq!(delete_all(node, names), 1, "{names}");
        assert_eq!(count(node, "ex-b"), 1, "{names}");
    }
    node.delete("/ex-b/_alias/ex*,-exkept").ok();
    assert_eq!(node.get("/ex-b/_alias").ok()["ex-b"]["aliases"], json!({"exkept": {}}));
}

#[test]
fn an_excluded_alias_with_a_filter_spares_its_documents() {
    let node = shared().node(1);
    node.load("exf", (0..6).map(|n| json!({"tenant": n % 3})));
    for tenant in 0..2 {
        let filter = json!({"filter": {"term": {"tenant": tenant}}});
        node.put(&format!("/exf/_alias/ext-{tenant}"), filter).ok();
    }
    assert_eq!(count(node, "ext-*,-ext-1"), 2);
    assert_eq!(delete_all(node, "exf*,-ext-1"), 4);
    assert_eq!(count(node, "ext-1"), 2);
}

#[test]
fn streams_and_their_indices_exclude_each_other() {
    let settings = json!({"settings": {"action.destructive_requires_name": false}});
    let cluster = Cluster::start_declared(1, settings, "");
    let node = cluster.node(0);
    node.put("/_index_template/s", json!({"index_patterns": ["s-*"], "data_stream": {}})).ok();
    let write = |stream: &str| {
        let path = format!("/{stream}/_doc?refresh");
        node.post(&path, json!({"@timestamp": "2020-01-01"})).ok()["_index"].take()
    };
    let old = write("s-a");
    let old = old.as_str().unwrap();
    node.post("/s-a/_rollover", Value::Null).ok();
    write("s-a");
    write("s-b");
    node.put("/s-a,s-b/_alias/both", Value::Null).ok();
    node.put("/s-b/_alias/kept", Value::Null).ok();
    for (names, expected) in [("bo*,-s-a", 1), (".ds-*,-s-a", 1), ("s-*,-kept", 2)] {
        assert_eq!(count(node, names), expected, "{names}");
    }
    assert_eq!(delete_all(node, &format!("s-a*,-{old}")), 1);
    node.delete(&format!("/_data_stream/s-*,-kept,-{old}")).ok();
    node.delete("/.ds-*,-both").ok();
    assert_eq!(count(node, "s-*"), 2);
}
