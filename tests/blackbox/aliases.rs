//! Tests of aliases: atomic swaps, filters, routing and the write index.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::harness::{Client, Response, shared};

fn update(node: &Client, actions: Value) -> Response {
    node.post("/_aliases", json!({"actions": actions}))
}

fn count(node: &Client, name: &str) -> Value {
    node.get(&format!("/{name}/_count")).ok()["count"].take()
}

#[test]
fn a_swap_never_shows_both_indices_or_neither() {
    let node = shared().node(0);
    node.load("al-swap-0", [json!({})]);
    node.load("al-swap-1", [json!({})]);
    node.put("/al-swap-0/_alias/al-live", Value::Null).ok();
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let swaps = (0..10).map(|round| {
                let remove = json!({"remove": {"index": "al-swap-*", "alias": "al-live"}});
                let add = json!({"add": {"index": format!("al-swap-{}", (round + 1) % 2), "alias": "al-live"}});
                update(node, json!([remove, add])).status
            });
            let statuses: Vec<_> = swaps.collect();
            done.store(true, Ordering::Relaxed);
            assert_eq!(statuses, [200; 10]);
        });
        while !done.load(Ordering::Relaxed) {
            assert_eq!(count(shared().node(1), "al-live"), 1);
        }
    });
}

#[test]
fn a_filter_narrows_searches() {
    let node = shared().node(1);
    node.load("al-numbers", (0..10).map(|n| json!({"n": n})));
    node.put("/al-numbers/_alias/al-low", json!({"filter": {"range": {"n": {"lt": 3}}}})).ok();
    node.put("/al-numbers/_alias/al-nine", json!({"filter": {"term": {"n": 9}}})).ok();
    for (names, expected) in [("al-low", 3), ("al-low,al-nine", 4), ("al-low,al-numbers", 10)] {
        assert_eq!(count(shared().node(2), names), expected, "{names}");
    }
    node.put("/al-numbers/_alias/al-bad", json!({"filter": {"nope": {}}})).fails(400, "nope");
}

#[test]
fn writes_go_to_the_write_index_with_its_routing() {
    let node = shared().node(2);
    node.put("/al-old", json!({"aliases": {"al-log": {}}})).ok();
    node.put("/al-new", json!({"settings": {"number_of_shards": 4}, "aliases": {"al-log": {}}}))
        .ok();
    node.put("/al-log/_doc/1", json!({})).fails(400, "no write index");
    node.put("/al-new/_alias/al-log", json!({"is_write_index": true, "routing": "r"})).ok();
    node.put("/al-old/_alias/al-log", json!({"is_write_index": true}))
        .fails(400, "more than one write index");

    assert_eq!(node.put("/al-log/_doc/1", json!({})).ok()["_index"], "al-new");
    assert_eq!(node.get("/al-new/_doc/1?routing=r").ok()["_routing"], "r");
    node.put("/al-log/_doc/1?routing=other", json!({})).fails(400, "routing");
    assert_eq!(node.get("/al-log/_search").ok()["_shards"]["total"], 2);
}

#[test]
fn an_alias_is_deleted_with_its_index_and_never_deletes_it() {
    let node = shared().node(0);
    node.put("/al-mortal", json!({"aliases": {"al-ghost": {}}})).ok();
    node.delete("/al-ghost").fails(400, "matches an alias");
    node.put("/al-ghost", Value::Null).fails(400, "already exists as alias");
    node.delete("/al-mortal").ok();
    node.put("/al-mortal", Value::Null).ok();
    shared().node(1).get("/_alias/al-ghost").fails(404, "alias [al-ghost] missing");
}

#[test]
fn a_request_with_a_bad_action_changes_nothing() {
    let node = shared().node(1);
    node.put("/al-steady", Value::Null).ok();
    let good = json!({"add": {"index": "al-steady", "alias": "al-first"}});
    update(node, json!([good, {"add": {"index": "al-absent", "alias": "x"}}]))
        .fails(404, "al-absent");
    update(node, json!([good, {"remove_index": {"index": ""}}])).fails(400, "must not be empty");
    assert_eq!(node.get("/al-steady/_alias").ok(), json!({"al-steady": {"aliases": {}}}));
}

#[test]
fn an_alias_can_take_the_place_of_an_index() {
    let node = shared().node(2);
    node.load("al-v1", [json!({})]);
    node.load("al-v2", [json!({}), json!({})]);
    let add = json!({"add": {"index": "al-v2", "alias": "al-v1"}});
    update(node, json!([add])).fails(400, "invalid_alias_name_exception");
    update(node, json!([add, {"remove_index": {"index": "al-v1"}}])).ok();
    assert_eq!(count(shared().node(0), "al-v1"), 2);
}
