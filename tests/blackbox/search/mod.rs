//! Tests of distributed search: coordination, paging, scrolls and points in time.

mod coordinating;
mod cursors;
mod endpoints;
mod failures;
mod model;
mod paging;
mod skipping;

use serde_json::{Value, json};

use crate::harness::Client;

#[track_caller]
fn search(node: &Client, index: &str, body: Value) -> Value {
    let found = node.post(&format!("/{index}/_search"), body).ok();
    assert_eq!(found["_shards"]["failed"], 0, "{found}");
    found
}

fn hits(found: &Value) -> &[Value] {
    found["hits"]["hits"].as_array().unwrap()
}

/// The hits' ids, which `Client::load` makes from the documents' positions.
fn ids(found: &Value) -> Vec<usize> {
    hits(found).iter().map(|hit| hit["_id"].as_str().unwrap().parse().unwrap()).collect()
}

/// Creates an index of `count` documents whose `n` is their id.
fn numbered(node: &Client, index: &str, shards: u32, replicas: u32, count: usize) {
    node.create_index(index, shards, replicas, json!({"n": {"type": "long"}}));
    node.load(index, (0..count).map(|n| json!({"n": n})));
}

/// Pages to the end with `search_after`. `page` sends one request.
fn walk(mut body: Value, mut page: impl FnMut(&Value) -> Value) -> Vec<usize> {
    let mut seen = Vec::new();
    loop {
        let found = page(&body);
        let Some(last) = hits(&found).last() else { return seen };
        body["search_after"] = last["sort"].clone();
        seen.extend(ids(&found));
        assert!(seen.len() < 100_000, "the walk does not end");
    }
}

/// Pages to the end of a scroll. `page` sends one request, given its body.
fn scroll_through(mut found: Value, mut page: impl FnMut(&Value) -> Value) -> Vec<usize> {
    let mut seen = Vec::new();
    while !hits(&found).is_empty() {
        seen.extend(ids(&found));
        assert!(seen.len() < 100_000, "the scroll does not end");
        found = page(&json!({"scroll_id": found["_scroll_id"], "scroll": "5m"}));
    }
    seen
}

/// A figure from the `_stats` of all an index's copies, such as `/search/query_total`.
fn statistic(node: &Client, index: &str, pointer: &str) -> u64 {
    node.get(&format!("/{index}/_stats")).ok()["_all"]["total"]
        .pointer(pointer)
        .unwrap()
        .as_u64()
        .unwrap()
}

/// The names of the nodes that answered a profiled search, by shard.
fn copies_chosen(found: &Value) -> Vec<&str> {
    let shards = found["profile"]["shards"].as_array().unwrap();
    shards.iter().map(|shard| shard["node_id"].as_str().unwrap()).collect()
}

/// The names of the nodes that hold a copy of an index's first shard.
fn holders(node: &Client, index: &str) -> Vec<String> {
    let copies = node.get(&format!("/{index}/_search_shards")).ok()["shards"][0].take();
    copies
        .as_array()
        .unwrap()
        .iter()
        .map(|copy| copy["node"].as_str().unwrap().to_owned())
        .collect()
}
