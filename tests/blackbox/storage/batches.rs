//! Tests that write batches keep segment lists small, and that their updates stay within the memory
//! limit.

use serde_json::{Value, json};

use super::{bulk, create, files_of, has_extension, holding};
use crate::harness::{Cluster, shared, wait_until};

#[test]
fn a_segment_list_holds_neither_updated_sources_nor_errors_nor_a_large_mapping() {
    let (cluster, index) = (shared(), "storage-outcomes");
    let fields = (0..500).map(|n| (format!("field{n}"), json!({"type": "long"})));
    let mappings = json!({"dynamic": false, "properties": fields.collect::<Value>()});
    create(
        cluster.node(0),
        index,
        json!({"settings": {"number_of_shards": 1}, "mappings": mappings}),
    );
    cluster.node(0).put(&format!("/{index}/_doc/1"), json!({"text": "a returned source"})).ok();
    let update = json!({"doc": {"field1": 1}});
    let reply = cluster.node(1).post(&format!("/{index}/_update/1?_source=true"), update).ok();
    assert_eq!(reply["get"]["_source"]["text"], "a returned source");
    let refused =
        cluster.node(2).put(&format!("/{index}/_doc/2"), json!({"field1": "a bad value"}));
    refused.fails(400, "a bad value");
    cluster.node(0).post(&format!("/{index}/_flush"), Value::Null).ok();

    let mut lists = files_of(cluster, index);
    lists.retain(|path, _| has_extension(path, "list"));
    assert!(!lists.is_empty() && lists.values().all(|bytes| *bytes < 1_000), "{lists:?}");
    for text in ["a returned source", "a bad value"] {
        assert!(holding(lists.clone(), text).is_empty(), "{text}");
    }
    for node in cluster.nodes() {
        node.put(&format!("/{index}/_doc/1"), json!({})).ok();
    }
    wait_until("the texts to leave every file", || {
        ["a returned source", "a bad value"]
            .iter()
            .all(|it| holding(files_of(cluster, index), it).is_empty())
    });
}

/// One node with 128 MiB, and an empty index `large`.
fn small_node() -> Cluster {
    let cluster = Cluster::start_with(1, &["--limit", "node.memory_limit=128mb"]);
    let node = cluster.node(0);
    let settings = json!({"number_of_shards": 1, "number_of_replicas": 0});
    create(node, "large", json!({"settings": settings, "mappings": {"dynamic": false}}));
    cluster
}

#[test]
fn updates_of_large_documents_stay_within_the_memory_limit() {
    const DOCUMENTS: usize = 400;
    let cluster = small_node();
    let node = cluster.node(0);
    node.put("/large/_doc/1", json!({"text": "x".repeat(500_000)})).ok();

    let noop = [json!({"update": {"_id": "1", "_source": "other"}}), json!({"doc": {}})];
    let reply = bulk(node, "/large/_bulk", noop.into_iter().cycle().take(2 * DOCUMENTS));
    let statuses = reply["items"].as_array().unwrap().iter().map(|it| &it["update"]["status"]);
    let answered = statuses.clone().filter(|status| **status == 200).count();
    assert_eq!(statuses.filter(|status| **status == 429).count(), DOCUMENTS - answered);
    // Each is held four times, and one request may take 44 MiB.
    assert!((1..=23).contains(&answered), "{answered}");
}

/// Each attempt gets through only a part of the batch, and this batch needs more than ten.
#[test]
fn an_update_by_query_of_large_documents_retries_for_as_long_as_it_makes_progress() {
    const DOCUMENTS: usize = 600;
    let cluster = small_node();
    let node = cluster.node(0);
    let source = json!({"text": "x".repeat(400_000)}).to_string();
    for id in 0..DOCUMENTS {
        wait_until("room", || {
            node.send("PUT", &format!("/large/_doc/{id}"), &source).status == 201
        });
    }
    node.post("/large/_refresh", Value::Null).ok();
    let reply = node.post("/large/_update_by_query", Value::Null).ok();
    assert_eq!((&reply["updated"], &reply["failures"]), (&json!(DOCUMENTS), &json!([])));
}
