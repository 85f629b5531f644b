//! Tests of the index APIs: creating, changing, closing, blocking and deleting indices, and their
//! statistics.

use serde_json::{Value, json};

use crate::harness::{Cluster, shared, wait_until};

fn keys(reply: &Value) -> Vec<&str> {
    reply.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn every_node_sees_a_change_once_it_is_acknowledged() {
    let cluster = shared();
    for round in 0..3 {
        let (writer, field) = (cluster.node(round), format!("field{round}"));
        assert_eq!(writer.put("/ix-seen", Value::Null).ok()["shards_acknowledged"], true);
        writer.put("/ix-seen/_mapping", json!({"properties": {&field: {"type": "long"}}})).ok();
        writer
            .put("/ix-seen/_settings", json!({"refresh_interval": "7s", "number_of_replicas": 2}))
            .ok();
        for node in cluster.nodes() {
            let index = &node.get("/ix-seen").ok()["ix-seen"];
            assert_eq!(keys(&index["mappings"]["properties"]), [&field]);
            assert_eq!(index["settings"]["index"]["refresh_interval"], "7s");
            assert_eq!(index["settings"]["index"]["number_of_replicas"], "2");
        }
        assert_eq!(writer.delete("/ix-seen").ok()["acknowledged"], true);
        for node in cluster.nodes() {
            node.get("/ix-seen").fails(404, "no such index [ix-seen]");
        }
    }
}

#[test]
fn a_deleted_name_starts_again_empty() {
    let cluster = shared();
    cluster.node(0).load("ix-again", [json!({"n": 1}), json!({"n": 2})]);
    cluster.node(1).delete("/ix-again").ok();
    cluster.node(2).load("ix-again", [json!({"n": "now text"})]);
    assert_eq!(cluster.node(0).get("/ix-again/_count").ok()["count"], 1);
}

#[test]
fn of_racing_creators_one_wins() {
    let mut statuses = std::thread::scope(|scope| {
        let racers: Vec<_> = shared()
            .nodes()
            .map(|node| scope.spawn(|| node.put("/ix-race", Value::Null).status))
            .collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect::<Vec<_>>()
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 400, 400]);
}

#[test]
fn a_bad_definition_creates_nothing() {
    let node = shared().node(0);
    for (body, phrase) in [
        (json!({"mapping": {}}), "unknown key [mapping]"),
        (json!({"settings": {"refresh_intervall": "1s"}}), "index.refresh_intervall"),
        (json!({"settings": {"number_of_shards": 0}}), "index.number_of_shards"),
        (json!({"mappings": {"properties": {"a": {"type": "nope"}}}}), "nope"),
        (json!({"aliases": {"a*": {}}}), "invalid_alias_name_exception"),
    ] {
        node.put("/ix-bad", body).fails(400, phrase);
    }
    node.get("/ix-bad").fails(404, "index_not_found_exception");
    for name in ["Upper", "_under", "a%2Ab", "a%0Ab", &"x".repeat(256)] {
        node.put(&format!("/{name}"), Value::Null).fails(400, "invalid_index_name_exception");
    }
}

#[test]
fn names_that_kubernetes_forbids_and_date_math_work() {
    let node = shared().node(1);
    assert_eq!(node.put("/ix_%E7%B4%A2%E5%BC%95", Value::Null).ok()["index"], "ix_索引");
    let dated = "/%3Cix-dated-%7B2024-02-29%7C%7C%2B1d%7Byyyy-MM-dd%7D%7D%3E";
    assert_eq!(node.put(dated, Value::Null).ok()["index"], "ix-dated-2024-03-01");
    assert_eq!(keys(&node.get(dated).ok()), ["ix-dated-2024-03-01"]);
}

#[test]
fn a_conflict_in_one_index_changes_none() {
    let node = shared().node(2);
    node.create_index("ix-pair-a", 1, 0, json!({}));
    node.create_index("ix-pair-b", 1, 0, json!({"n": {"type": "long"}}));
    node.put("/ix-pair-*/_mapping", json!({"properties": {"n": {"type": "text"}}}))
        .fails(400, "[n]");
    assert!(
        node.get("/ix-pair-a/_mapping").ok()["ix-pair-a"]["mappings"]["properties"]["n"].is_null()
    );
    node.put("/ix-pair-a/_settings", json!({"number_of_shards": 0})).fails(400, "number_of_shards");
}

#[test]
fn a_closed_index_keeps_its_documents_and_serves_none() {
    let (node, other) = (shared().node(0), shared().node(1));
    node.load("ix-shut-1", [json!({"n": 1})]);
    node.load("ix-shut-2", [json!({"n": 2})]);
    node.post("/ix-shut-1/_close", Value::Null).ok();
    other.get("/ix-shut-1/_search").fails(400, "index_closed_exception");
    other.put("/ix-shut-1/_doc/9", json!({})).fails(400, "index_closed_exception");
    assert_eq!(other.get("/ix-shut-*/_count").ok()["count"], 1);
    node.post("/ix-shut-1/_open", Value::Null).ok();
    assert_eq!(other.get("/ix-shut-*/_count").ok()["count"], 2);
    assert_eq!(other.get("/ix-shut-*,-ix-shut-2/_count").ok()["count"], 1);
}

#[test]
fn wildcards_skip_hidden_indices() {
    let node = shared().node(0);
    node.put("/ix-hidden", json!({"settings": {"hidden": true}})).ok();
    assert_eq!(node.get("/ix-hid*").ok(), json!({}));
    assert_eq!(keys(&node.get("/ix-hid*?expand_wildcards=all").ok()), ["ix-hidden"]);
}

#[test]
fn blocks_stop_what_they_name_until_lifted() {
    let (node, other) = (shared().node(1), shared().node(2));
    node.load("ix-blocked", [json!({"n": 1})]);
    node.put("/ix-blocked/_block/read_only", Value::Null).ok();
    other.put("/ix-blocked/_doc/2", json!({})).fails(403, "cluster_block_exception");
    other.delete("/ix-blocked").fails(403, "read-only");
    assert_eq!(other.get("/ix-blocked/_count").ok()["count"], 1);
    node.put("/ix-blocked/_settings", json!({"blocks.read_only": null, "blocks.read": true})).ok();
    other.put("/ix-blocked/_doc/2", json!({})).ok();
    other.get("/ix-blocked/_search").fails(403, "index read");
}

#[test]
fn refresh_flush_and_merge_reach_every_copy() {
    let node = shared().node(0);
    node.create_index("ix-upkeep", 2, 1, json!({}));
    node.put("/ix-upkeep/_settings", json!({"refresh_interval": -1})).ok();
    for id in 0..8 {
        node.put(&format!("/ix-upkeep/_doc/{id}"), json!({})).ok();
        let shards = &node.post("/ix-upkeep/_refresh", Value::Null).ok()["_shards"];
        assert_eq!(*shards, json!({"total": 4, "successful": 4, "failed": 0}));
    }
    node.post("/ix-upkeep/_forcemerge?max_num_segments=1", Value::Null).ok();
    assert_eq!(node.post("/ix-upkeep/_flush", Value::Null).ok()["_shards"]["successful"], 4);
    let stats = &shared().node(1).get("/ix-upkeep/_stats?human").ok()["_all"];
    assert_eq!(stats["primaries"]["docs"]["count"], 8);
    assert_eq!(stats["total"]["docs"]["count"], 16);
    assert_eq!(stats["total"]["segments"]["count"], 4);
    assert!(stats["total"]["store"]["size"].as_str().unwrap().ends_with('b'));
    assert_eq!(node.get("/_cat/segments/ix-upkeep?h=committed").text(), "true\n".repeat(4));
    let segments = node.get("/ix-upkeep/_segments").ok();
    assert_eq!(segments["indices"]["ix-upkeep"]["shards"]["1"][1]["num_search_segments"], 1);
    assert_eq!(node.get("/ix-upkeep/_recovery").ok()["ix-upkeep"]["shards"][3]["stage"], "DONE");
    assert_eq!(keys(&node.get("/ix-upkeep/_stats/docs").ok()["_all"]["total"]), ["docs"]);
}

#[test]
fn searches_are_counted_by_group_and_their_cache_can_be_cleared() {
    let node = shared().node(1);
    node.create_index("ix-counted", 1, 0, json!({}));
    node.load("ix-counted", [json!({"n": 1})]);
    let search = json!({"size": 0, "stats": ["mine"], "aggs": {"n": {"sum": {"field": "n"}}}});
    node.post("/ix-counted/_search", search).ok();
    let stats = || node.get("/ix-counted/_stats?groups=m*").ok()["_all"]["total"].take();
    assert_eq!(stats()["search"]["groups"]["mine"]["query_total"], 1);
    assert_ne!(stats()["request_cache"]["memory_size_in_bytes"], 0);
    assert_eq!(node.post("/ix-counted/_cache/clear", Value::Null).ok()["_shards"]["successful"], 1);
    assert_eq!(stats()["request_cache"]["memory_size_in_bytes"], 0);
}

const MANIFEST: &str = "
apiVersion: sakuin.dev/v1alpha1
kind: SearchIndex
metadata: {name: books}
spec:
  replicas: 0
  settings: {refresh_interval: 5s}
---
apiVersion: sakuin.dev/v1alpha1
kind: SearchAlias
metadata: {name: shelf}
spec:
  members: [{index: books}]
";

#[test]
fn rest_does_not_overrule_a_manifest() {
    let manifest = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&manifest, MANIFEST).unwrap();
    let cluster = Cluster::start_with(1, &["-f", manifest.path().to_str().unwrap()]);
    let node = cluster.node(0);
    wait_until("the declared index", || node.get("/shelf").status == 200);
    node.put("/another", Value::Null).ok();

    node.delete("/another,books").fails(409, "SearchIndex [books]");
    node.delete("/missing,books").fails(404, "no such index [missing]");
    node.delete("/books/_alias/shelf").fails(409, "SearchAlias [shelf]");
    let interval = json!({"refresh_interval": "1s"});
    node.put("/another,books/_settings", interval).fails(409, "refresh_interval");
    assert_eq!(node.get("/another/_settings/index.refresh_interval").ok(), json!({}));
    let both = json!({"number_of_replicas": 1, "max_terms_count": 5});
    node.put("/books/_settings", both).fails(409, "number_of_replicas");
    assert_eq!(node.get("/books/_settings/index.max_terms_count").ok(), json!({}));
    assert_eq!(keys(&node.get("/_all").ok()), ["another", "books"]);

    node.put("/books/_settings", json!({"max_terms_count": 5})).ok();
    node.put("/books/_mapping", json!({"properties": {"year": {"type": "short"}}})).ok();
}

#[test]
fn writes_and_gets_are_counted() {
    let node = shared().node(0);
    node.create_index("counted-writes", 2, 0, json!({"n": {"type": "long"}}));
    node.load("counted-writes", (0..3).map(|n| json!({"n": n})));
    node.put("/counted-writes/_doc/bad", json!({"n": "x"})).fails(400, "[n]");
    node.post("/counted-writes/_update/0", json!({"doc": {"n": 0}})).ok();
    node.delete("/counted-writes/_doc/1").ok();
    node.post("/counted-writes/_mget", json!({"ids": [0, 1, 2]})).ok();
    let counts = "filter_path=-**.*time*,-**.*current,-**.is_throttled";
    assert_eq!(
        node.get(&format!("/counted-writes/_stats/indexing,get?{counts}")).ok()["_all"]["total"],
        json!({
            "indexing": {"index_total": 3, "index_failed": 1, "delete_total": 1, "noop_update_total": 1},
            "get": {"total": 3, "exists_total": 2, "missing_total": 1},
        })
    );
}

#[test]
fn an_index_can_make_every_write_wait_for_copies() {
    let node = shared().node(0);
    let settings = json!({"number_of_replicas": 3, "write.wait_for_active_shards": "all"});
    node.put("/wants-copies", json!({"settings": settings})).ok();
    let write = |query: &str| node.put(&format!("/wants-copies/_doc/1?{query}"), json!({}));
    write("wait_for_active_shards=1").ok();
    write("timeout=50ms").fails(503, "needed 4). Timeout: [50ms]");
    node.delete("/wants-copies").ok();
}

#[test]
fn a_cluster_setting_that_is_not_supported_can_only_be_reset() {
    let put = |value: serde_json::Value| {
        shared()
            .node(0)
            .put("/_cluster/settings", json!({"transient": {"cluster": {"remote.a.seeds": value}}}))
    };
    put(json!(null)).ok();
    put(json!(3)).fails(400, "[cluster.remote.a.seeds] is not supported");
}
