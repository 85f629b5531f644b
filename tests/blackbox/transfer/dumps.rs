//! Tests of `dump` and `load` with several indices, a data stream, and a partial `_source`.

use serde_json::{Value, json};

use super::migrate_streams::{check_same_stream, two_generations};
use super::{hits, load, node, sakuin};
use crate::harness::Cluster;

#[test]
fn several_indices_and_a_stream_come_back_as_they_were() {
    node().create_index("several-a", 2, 0, json!({"n": {"type": "keyword"}}));
    node().create_index("several-empty", 1, 0, json!({"n": {"type": "byte"}}));
    for index in ["several-a", "several-b"] {
        node().load(index, [json!({"n": 1, "from": index})]);
    }
    two_generations("several-logs");
    let dump = sakuin(&node().url, &["dump", "several-*"], b"").ok().output;
    let cluster = Cluster::start(1);
    let target = cluster.node(0);
    for _ in 0..2 {
        sakuin(&target.url, &["load", "{index}"], dump.as_bytes()).ok();
        for index in ["several-a", "several-b", "several-empty"] {
            assert_eq!(hits(target, index, "n"), hits(node(), index, "n"));
            let mapping = format!("/{index}/_mapping");
            assert_eq!(target.get(&mapping).ok(), node().get(&mapping).ok());
        }
        check_same_stream(target, "several-logs");
    }
    let cut = sakuin(&target.url, &["load", "cut"], dump.lines().next().unwrap().as_bytes()).ok();
    assert!(cut.messages.contains("only 1 of the 4 documents"), "{}", cut.messages);
}

#[test]
fn documents_of_two_indices_with_one_id_are_kept_apart_or_reported() {
    let dump = r#"{"_index":"a","_id":"1","_source":{"n":1}}
                  {"_index":"b","_id":"1","_source":{"n":2}}"#;
    let merged = load("two-merged", "two.ndjson", dump, &[]).ok();
    assert!(merged.messages.contains("1 of them replaced a document"), "{}", merged.messages);
    load("two-apart-{index}", "two.ndjson", dump, &[]).ok();
    assert_eq!(node().get("/two-apart-*/_count").ok()["count"], 2);

    let actions = format!("{dump}\n{}", json!({"delete": {"_index": "c", "_id": "1"}}));
    load("two-deleted", "two.ndjson", actions, &[]).fails(&["two.ndjson:3: ", "'{index}'"]);
}

#[test]
fn a_partial_source_is_dumped_only_when_asked() {
    for (index, source) in
        [("partial-1", json!({"excludes": ["secret"]})), ("partial-2", json!({"enabled": false}))]
    {
        node().put(&format!("/{index}"), json!({"mappings": {"_source": source}})).ok();
        node().load(index, [json!({"secret": 1})]);
        let refused = sakuin(&node().url, &["dump", index], b"");
        refused.fails(&["does not keep whole documents", "--allow-partial"]);
        assert_eq!(refused.output, "");
        let dump = sakuin(&node().url, &["dump", index, "--allow-partial"], b"").ok().output;
        assert_eq!(serde_json::from_str::<Value>(&dump).unwrap()["_source"], json!({}));
    }
}
