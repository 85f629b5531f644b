//! Tests of races between an alias and an index for one name. When an alias replaces an index, the
//! name always resolves to one of them, on every node.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{Client, Cluster, Response, shared, wait_until};

/// Runs `change` while clients of every node repeat `request`. Returns the replies that failed.
pub fn failures_during(
    cluster: &Cluster,
    request: impl Fn(&Client, usize) -> Response + Sync,
    change: impl FnOnce() -> Response,
) -> Vec<String> {
    let (done, sent) = (AtomicBool::new(false), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        let client = |number| {
            let (done, sent, request) = (&done, &sent, &request);
            scope.spawn(move || {
                let replies = std::iter::from_fn(|| {
                    let turn = sent.fetch_add(1, Relaxed);
                    (!done.load(Relaxed)).then(|| request(cluster.node(number), turn))
                });
                replies.filter(|it| it.status >= 300).map(|it| it.text()).collect::<Vec<_>>()
            })
        };
        let clients: Vec<_> = (0..6).map(client).collect();
        wait_until("some requests", || sent.load(Relaxed) > 18);
        let changed = change();
        done.store(true, Relaxed);
        changed.ok();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    })
}

#[test]
fn requests_succeed_while_an_alias_replaces_their_index_and_a_node_is_paused() {
    let cluster = Cluster::start(3);
    let node = cluster.node(0);
    for round in 0..4 {
        let (name, next) = (format!("x{round}"), format!("x{round}-v2"));
        for index in [&name, &next] {
            node.create_index(index, 1, 1, json!({}));
            node.load(index, [json!({})]);
        }
        let request = |node: &Client, turn: usize| match turn % 4 {
            0 => node.get(&format!("/{name}/_doc/0")),
            1 => node.get(&format!("/{name}/_search?allow_partial_search_results=false")),
            _ => node.post(&format!("/{name}/_doc"), json!({})),
        };
        let add = json!({"add": {"index": next, "alias": name}});
        let actions = json!({"actions": [add, {"remove_index": {"index": name}}]});
        let paused = cluster.pid(1 + round % 2);
        let swap = || {
            kill_process(paused, Signal::STOP).unwrap();
            let reply = node.post("/_aliases?timeout=500ms", actions);
            kill_process(paused, Signal::CONT).unwrap();
            for node in cluster.nodes() {
                wait_until("the swap", || {
                    node.get(&format!("/{name}/_settings")).json()[&name].is_null()
                });
            }
            reply
        };
        assert_eq!(failures_during(&cluster, request, swap), [""; 0]);
        for node in cluster.nodes() {
            assert_eq!(node.post(&format!("/{name}/_doc"), json!({})).ok()["_index"], next);
        }
    }
}

#[test]
fn of_an_alias_and_an_index_that_race_for_a_name_at_most_one_gets_it() {
    shared().node(0).put("/sw-target", Value::Null).ok();
    for round in 0..12 {
        let name = format!("sw-raced-{round}");
        let (alias, index) = std::thread::scope(|scope| {
            let index = scope.spawn(|| shared().node(1).put(&format!("/{name}"), Value::Null));
            let alias = shared().node(2).put(&format!("/sw-target/_alias/{name}"), Value::Null);
            (alias.status, index.join().unwrap().status)
        });
        assert!(matches!((alias, index), (200, 400) | (400, 200 | 400)), "{alias} and {index}");
    }
}

#[test]
fn an_alias_loses_a_removed_index_as_it_gains_another() {
    let node = shared().node(0);
    node.put("/sw-old", json!({"aliases": {"sw-written": {"is_write_index": true}}})).ok();
    node.put("/sw-new", Value::Null).ok();
    let add = json!({"add": {"index": "sw-new", "alias": "sw-written", "is_write_index": true}});
    node.post("/_aliases", json!({"actions": [add, {"remove_index": {"index": "sw-old"}}]})).ok();
    assert_eq!(shared().node(1).post("/sw-written/_doc", json!({})).ok()["_index"], "sw-new");
}

#[test]
fn a_write_does_not_take_the_name_of_a_declared_alias_whose_index_is_yet_to_come() {
    let manifest = "apiVersion: sakuin.dev/v1alpha1\nkind: SearchAlias\nmetadata: {name: shelf}\n\
                    spec: {members: [{index: books}]}";
    let cluster = Cluster::start_declared(1, json!({}), manifest);
    let node = cluster.node(0);
    node.post("/shelf/_doc", json!({})).fails(503, "no index of alias [shelf]");
    node.put("/shelf", Value::Null).fails(400, "already exists as alias");
    node.put("/books", Value::Null).ok();
    assert_eq!(node.post("/shelf/_doc", json!({})).ok()["_index"], "books");
}
