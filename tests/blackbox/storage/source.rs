//! Tests that an index whose mapping disables `_source` does not keep it on disk.

use serde_json::{Value, json};

use super::{create, files_of, has_extension, holding, sizes_under, wait_under_writes};
use crate::formats::copy_fixture;
use crate::harness::{Client, Cluster, shared, wait_until};

/// Only in fields that are neither indexed nor stored. A small block of LZ4 leaves it readable.
const SECRET: &str = "Zq7Xw2Lk9Vb4";

/// `tests/fixtures/whole-sources` is release 0.1's snapshot `one` of the index `notes`, with this
/// mapping and this document.
fn mappings() -> Value {
    let part = json!({"name": {"type": "keyword"}, "label": {"type": "keyword", "store": true}});
    json!({"_source": {"enabled": false}, "dynamic": false, "properties": {
        "title": {"type": "text", "store": true},
        "body": {"type": "text"},
        "parts": {"type": "nested", "properties": part},
    }})
}

fn document() -> Value {
    let parts = json!([{"name": "hull", "note": SECRET}, {"name": "mast", "label": "tall"}]);
    json!({"title": "red boat", "body": "it sails", "note": SECRET, "parts": parts})
}

#[track_caller]
fn check_answers(node: &Client, index: &str) {
    let got = node.get(&format!("/{index}/_doc/1?stored_fields=*&_source=true")).ok();
    assert_eq!((&got["fields"], &got["_source"]), (&json!({"title": ["red boat"]}), &Value::Null));
    node.post(&format!("/{index}/_refresh"), Value::Null).ok();
    let inner_hits = json!({"stored_fields": ["parts.label"]});
    let mast = json!({"path": "parts", "query": {"term": {"parts.name": "mast"}}, "inner_hits": inner_hits});
    let must =
        json!([{"match": {"title": "boat"}}, {"match": {"body": "sails"}}, {"nested": mast}]);
    let search = json!({
        "query": {"bool": {"must": must}},
        "stored_fields": ["title"],
        "highlight": {"fields": {"title": {}, "body": {}}},
    });
    let hit = &node.post(&format!("/{index}/_search"), search).ok()["hits"]["hits"][0];
    assert_eq!(hit["fields"], json!({"title": ["red boat"]}));
    assert_eq!(hit["highlight"], json!({"title": ["red <em>boat</em>"]}));
    let inner = &hit["inner_hits"]["parts"]["hits"]["hits"][0];
    assert_eq!(inner["_nested"], json!({"field": "parts", "offset": 1}));
    assert_eq!(inner["fields"], json!({"parts.label": ["tall"]}));
}

#[test]
fn the_text_is_in_no_segment_or_snapshot_after_a_replay_and_a_reshard() {
    let allowed = tempfile::tempdir().unwrap();
    let mut cluster =
        Cluster::start_with(2, &["--repository-path", allowed.path().to_str().unwrap()]);
    let settings = json!({"number_of_shards": 1, "number_of_replicas": 1, "refresh_interval": -1});
    create(cluster.node(0), "notes", json!({"settings": settings, "mappings": mappings()}));
    cluster.node(0).put("/notes/_doc/2?refresh", json!({"note": SECRET})).ok();
    cluster.node(0).put("/notes/_doc/1", document()).ok();
    cluster.crash_and_restart();
    let node = cluster.node(0);
    node.wait_for_green("notes");
    check_answers(node, "notes");
    node.put("/notes/_doc/1", document()).ok();
    check_answers(node, "notes");

    node.post("/notes/_flush", Value::Null).ok();
    assert!(holding(files_of(&cluster, "notes"), SECRET).is_empty());
    // Stored outcomes can contain document source, but they are in files that no snapshot needs.
    let upsert = json!({"doc": {"note": SECRET}, "doc_as_upsert": true});
    node.post("/notes/_update/3?_source=true", upsert).ok();
    node.put("/notes/_doc/4", json!({"title": {"note": SECRET}})).fails(400, SECRET);
    node.put("/_snapshot/vault", json!({"type": "fs", "settings": {"location": "vault"}})).ok();
    node.put("/_snapshot/vault/one?wait_for_completion", Value::Null).ok();
    assert!(!holding(sizes_under(allowed.path()), "red boat").is_empty());
    assert!(holding(sizes_under(allowed.path()), SECRET).is_empty());

    node.set_shards("notes", 2);
    node.wait_for_shards("notes", 2);
    check_answers(node, "notes");
    node.post("/notes/_update/1", json!({"doc": {"a": 1}})).fails(400, "document_source_missing");
    node.post("/notes/_search", json!({"fields": ["title"]})).fails(400, "_source is disabled");
    node.post("/notes/_update_by_query", Value::Null).fails(400, "didn't store _source");
    let reindex = json!({"source": {"index": "notes"}, "dest": {"index": "copy"}});
    node.post("/_reindex", reindex).fails(400, "didn't store _source");
    let all = json!({"query": {"match_all": {}}});
    assert_eq!(node.post("/notes/_delete_by_query", all).ok()["deleted"], 3);
}

#[test]
fn the_text_leaves_every_log_under_steady_writes_with_refreshes_off() {
    let (cluster, index) = (shared(), "storage-unrefreshed-source");
    let node = cluster.node(0);
    let settings = json!({"number_of_shards": 1, "number_of_replicas": 1, "refresh_interval": -1});
    create(node, index, json!({"settings": settings, "mappings": mappings()}));
    node.put(&format!("/{index}/_doc/1"), document()).ok();
    let holders = || holding(files_of(cluster, index), SECRET);
    assert!(holders().len() == 2 && holders().iter().all(|path| has_extension(path, "log")));
    wait_under_writes(node, index, "the logs to be trimmed", || holders().is_empty());
    check_answers(node, index);
}

#[test]
fn segments_that_release_0_1_wrote_lose_the_text_and_keep_their_stored_fields() {
    let allowed = tempfile::tempdir().unwrap();
    copy_fixture("whole-sources", &allowed.path().join("old"));
    let cluster = Cluster::start_with(1, &["--repository-path", allowed.path().to_str().unwrap()]);
    let node = cluster.node(0);
    node.put("/_snapshot/old", json!({"type": "fs", "settings": {"location": "old"}})).ok();
    node.post("/_snapshot/old/one/_restore?wait_for_completion", Value::Null).ok();
    assert!(!holding(sizes_under(allowed.path()), SECRET).is_empty());
    check_answers(node, "notes");
    wait_until("the segment to be rewritten", || {
        holding(files_of(&cluster, "notes"), SECRET).is_empty()
    });
    check_answers(node, "notes");
}

#[test]
fn an_update_keeps_the_fields_that_the_mapping_excludes() {
    let (node, index) = (shared().node(0), "storage-excludes");
    create(node, index, json!({"mappings": {"_source": {"excludes": ["hidden"]}}}));
    node.put(&format!("/{index}/_doc/1?refresh"), json!({"hidden": "kept", "n": 1})).ok();
    node.post(&format!("/{index}/_update/1?refresh"), json!({"doc": {"n": 2}})).ok();
    let found = node.get(&format!("/{index}/_search?q=hidden:kept")).ok();
    assert_eq!(found["hits"]["hits"][0]["_source"], json!({"n": 2}));
}
