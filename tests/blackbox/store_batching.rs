//! Tests that concurrent metadata changes are batched into few writes to the state store. Each
//! write costs as much as the whole object that it changes.

use serde_json::{Value, json};

use crate::harness::Cluster;

/// How many writes the state store has had.
fn writes(cluster: &Cluster) -> u64 {
    let journal = std::fs::read_to_string(cluster.store().join("journal")).unwrap();
    let versions = journal.split(r#""resourceVersion":""#).skip(1);
    versions.filter_map(|rest| rest.split('"').next()?.parse().ok()).max().unwrap()
}

#[test]
fn the_target_shards_of_a_reshard_share_their_writes() {
    let cluster = Cluster::start(1);
    let node = cluster.node(0);
    node.create_index("many", 1, 0, json!({"n": {"type": "long"}}));
    node.load("many", (0..200).map(|n| json!({"n": n})));
    let before = writes(&cluster);
    node.set_shards("many", 120);
    node.wait_for_shards("many", 120);
    let written = writes(&cluster) - before;
    assert!(written < 120, "{written} writes");
    assert_eq!(node.get("/many/_count").ok()["count"], 200);
}

#[test]
fn concurrent_new_fields_share_their_writes_and_fail_alone() {
    let cluster = Cluster::start(2);
    let settings = json!({"number_of_shards": 2, "mapping.total_fields.limit": 230});
    cluster.node(0).put("/wide", json!({"settings": settings})).ok();
    let before = writes(&cluster);
    let statuses: Vec<_> = std::thread::scope(|scope| {
        let client = |number: usize| {
            let node = cluster.node(number);
            let write =
                move |n| node.post("/wide/_doc", json!({format!("f{number}_{n}"): n})).status;
            scope.spawn(move || (0..5).map(write).collect::<Vec<_>>())
        };
        let clients: Vec<_> = (0..48).map(client).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let count = |status| statuses.iter().filter(|it| **it == status).count();
    assert_eq!((count(201), count(400)), (230, 10));
    let written = writes(&cluster) - before;
    assert!(written < 115, "{written} writes");
    let mapping = cluster.node(1).get("/wide/_mapping").ok();
    assert_eq!(mapping["wide"]["mappings"]["properties"].as_object().unwrap().len(), 230);
    cluster.node(0).post("/wide/_refresh", Value::Null).ok();
    assert_eq!(cluster.node(0).get("/wide/_count").ok()["count"], 230);
}
