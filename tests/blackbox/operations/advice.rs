//! Tests of `GET /_advice`, which suggests numbers of shards, replicas and pods.

use serde_json::{Value, json};

use crate::harness::{Client, Cluster, bulky, bulky_fields, wait_for};

fn advice(client: &Client, kind: &str) -> Option<Value> {
    let all = client.get("/_advice").ok();
    all["advice"].as_array().unwrap().iter().find(|it| it["kind"] == kind).cloned()
}

#[track_caller]
fn expect(client: &Client, kind: &str, reason: &str, edit: &str) {
    let found = wait_for(kind, || advice(client, kind));
    let says = |part: &str, words| found[part].as_str().unwrap().contains(words);
    assert!(says("reason", reason) && says("edit", edit), "{found}");
}

#[test]
fn each_kind_has_what_was_measured_and_the_edit_to_make() {
    let cluster = Cluster::start_declared(2, json!({"shardSizeMiB": 1}), "");
    let client = cluster.node(1);
    assert_eq!(client.get("/_advice").ok(), json!({"advice": []}));

    client.create_index("large", 1, 0, bulky_fields());
    expect(client, "IdlePods", "only 1 shard copies", "pods.min to 1");
    client.load("large", bulky(3_400));
    client.put("/large/_settings", json!({"number_of_replicas": 3})).ok();
    client.create_index("thin", 6, 0, json!({"n": {"type": "long"}}));
    client.load("thin", (0..100).map(|n| json!({"n": n})));
    expect(client, "TooManyReplicas", "4 copies need 4 nodes", "spec.replicas to 1");
    expect(client, "ShardsTooLarge", "MiB each", "spec.shards to 3");
    expect(client, "TooManyShards", "Its 6 shards", "spec.shards to 1");
    assert_eq!(advice(client, "IdlePods"), None);

    let one_id = json!({"ids": vec!["1"; 200]});
    wait_for("the traffic to be noticed", || {
        client.post("/thin/_mget", one_id.clone()).ok();
        for _ in 0..5 {
            client.post("/large/_search", json!({"from": 6_000, "query": {"term": {"n": 1}}})).ok();
        }
        advice(client, "HotShard").and(advice(client, "DeepPaging"))
    });
    expect(client, "HotShard", "of the index's", "routing");
    expect(client, "DeepPaging", "`from`", "search_after");
}
