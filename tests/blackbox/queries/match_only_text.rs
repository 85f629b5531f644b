//! Tests that `match_only_text`, which indexes no positions, matches what `text` does.

use serde_json::{Value, json};

use crate::harness::{Client, shared};

fn hits(node: &Client, index: &str, query: &Value) -> Vec<(Value, Value)> {
    let search = json!({"query": query, "size": 999, "sort": "n", "track_scores": true});
    let mut found = node.post(&format!("/{index}/_search"), search).ok();
    let hits = found["hits"]["hits"].as_array_mut().unwrap().iter_mut();
    hits.map(|hit| (hit["_id"].take(), hit["_score"].take())).collect()
}

fn load(node: &Client, index: &str, kind: &str, source: Value) {
    let text = json!({"type": kind, "analyzer": "english"});
    let fields = json!({
        "n": {"type": "long"},
        "plain": text,
        "raw": {"type": "keyword", "copy_to": "all", "fields": {"text": text}},
        "all": text,
        "object": {"properties": {"inner": {"type": kind, "analyzer": "english", "copy_to": "all"}}},
        "parts": {"type": "nested", "properties": {"inner": text}},
    });
    node.put(&format!("/{index}"), json!({"mappings": {"_source": source, "properties": fields}}))
        .ok();
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = || {
        let words = ["red", "Boats", "the", "sail", "sailor", "7"];
        Vec::from_iter((0..random.usize(1..7)).map(|_| words[random.usize(..6)])).join(" ")
    };
    let document = |n| {
        json!({
            "n": n, "plain": [text(), null, [7, text()]], "raw": text(), "all": text(),
            "object": [{"inner": text()}], "object.inner": text(),
            "parts": [{"inner": text()}, {"inner": text()}],
        })
    };
    node.load(index, (0..200).map(document));
}

#[test]
fn phrases_and_intervals_match_as_in_text_wherever_the_values_come_from() {
    let node = shared().node(0);
    load(node, "positions-indexed", "text", json!({}));
    load(node, "positions-none", "match_only_text", json!({"excludes": ["plain"]}));
    load(node, "positions-no-source", "match_only_text", json!({"enabled": false}));
    for field in ["plain", "raw.text", "all", "object.inner", "parts.inner"] {
        let ordered = json!({"match": {"query": "red sail", "ordered": true, "max_gaps": 1}});
        for query in [
            json!({"match_phrase": {field: "red boats"}}),
            json!({"match_phrase": {field: "red the sail"}}),
            json!({"match_phrase": {field: "7 7"}}),
            json!({"match_phrase": {field: {"query": "sail red red", "slop": 3}}}),
            json!({"match_phrase": {field: {"query": "7 sailor", "slop": 101}}}),
            json!({"match_phrase_prefix": {field: "red sai"}}),
            json!({"query_string": {"query": "\"sailor 7\" -boats", "default_field": field}}),
            json!({"intervals": {field: ordered}}),
        ] {
            let is_nested = field == "parts.inner";
            let query = if is_nested {
                json!({"nested": {"path": "parts", "query": query}})
            } else {
                query
            };
            let ids =
                |index| Vec::from_iter(hits(node, index, &query).into_iter().map(|(id, _)| id));
            let expected = ids("positions-indexed");
            assert!((1..200).contains(&expected.len()), "{query}");
            assert_eq!(ids("positions-none"), expected, "{query}");
            assert_eq!(ids("positions-no-source"), expected, "{query}");
        }
    }
    // Each term or phrase that matches scores its boost.
    for (query, score) in [
        (json!({"match": {"plain": {"query": "red sail", "operator": "and"}}}), 2.0),
        (json!({"match_phrase": {"plain": {"query": "red sail", "boost": 3}}}), 3.0),
    ] {
        assert!(hits(node, "positions-none", &query).iter().all(|(_, it)| *it == score), "{query}");
    }
    let usage = node.post("/positions-*/_disk_usage?run_expensive_tasks=true", Value::Null).ok();
    let [with, without] = ["positions-indexed", "positions-none"].map(|it| {
        usage[it]["fields"]["plain"]["inverted_index"]["total_in_bytes"].as_u64().unwrap()
    });
    assert!(without * 2 < with, "{without} {with}");
}

#[test]
fn phrases_are_checked_by_the_mapping_that_indexed_each_document() {
    let node = shared().node(0);
    let keyword = json!({"type": "custom", "tokenizer": "keyword"});
    for (index, kind) in [("changed-text", "text"), ("changed-match-only", "match_only_text")] {
        let call = |path: &str, body| node.put(&format!("/{index}{path}"), body).ok();
        let text =
            |analyzer| json!({"type": kind, "analyzer": analyzer, "search_analyzer": "standard"});
        let copying = |targets: &[&str]| json!({"type": "keyword", "copy_to": targets});
        let fields = json!({
            "n": {"type": "long"}, "all": text("default"), "own": text("mine"),
            "early": copying(&["all"]), "late": copying(&[]),
        });
        let templates = json!([{"new": {"match": "new*", "mapping": copying(&["all"])}}]);
        let settings = json!({"analysis.analyzer.mine": {"type": "standard"}});
        call(
            "",
            json!({"settings": settings, "mappings": {"properties": fields, "dynamic_templates": templates}}),
        );
        call("/_doc/1", json!({"n": 1, "late": "quick fox", "all": "fox quick"}));
        call("/_doc/2", json!({"n": 2, "early": "quick fox", "own": "quick fox"}));
        call("/_doc/3?refresh", json!({"n": 3, "new_field": "quick fox"}));
        call(
            "/_mapping",
            json!({"properties": {"early": copying(&[]), "late": copying(&["all"])}}),
        );
        call("/_doc/4", json!({"n": 4, "late": "quick fox"}));
        call("/_doc/5?refresh", json!({"n": 5, "early": "quick fox", "all": "fox quick"}));

        node.post(&format!("/{index}/_close"), Value::Null).ok();
        call(
            "/_settings",
            json!({"analysis": {"analyzer": {"mine": keyword, "default": keyword}}}),
        );
        node.post(&format!("/{index}/_open"), Value::Null).ok();
        node.wait_for_green(index);
        call("/_doc/6", json!({"n": 6, "all": ["quick", "fox", "quick fox"]}));
        for step in ["_refresh", "_forcemerge?max_num_segments=1"] {
            node.post(&format!("/{index}/{step}"), Value::Null).ok();
            for (field, expected) in [("all", json!(["2", "3", "4"])), ("own", json!(["2"]))] {
                let found = hits(node, index, &json!({"match_phrase": {field: "quick fox"}}));
                assert_eq!(
                    Value::from_iter(found.into_iter().map(|(id, _)| id)),
                    expected,
                    "{index}"
                );
            }
        }
    }
}
