//! Tests of the metadata fields `_index` and `_id` in queries, sorts and aggregations.

use serde_json::{Value, json};

use super::{each_hit, found};
use crate::harness::shared;

/// Two indices with one document each, `a` and `b`. The first has aliases.
fn pair(prefix: &str) -> String {
    let node = shared().node(0);
    let aliases = json!({
        format!("{prefix}-kept"): {},
        format!("{prefix}-narrow"): {"filter": {"match_none": {}}},
        format!("{prefix}-hidden"): {"is_hidden": true},
    });
    node.put(&format!("/{prefix}-a"), json!({"aliases": aliases})).ok();
    for id in ["a", "b"] {
        node.put(&format!("/{prefix}-{id}/_doc/{id}?refresh"), json!({"n": 1})).ok();
    }
    format!("{prefix}-a,{prefix}-b")
}

#[test]
fn an_index_is_matched_by_every_name_that_resolves_to_it() {
    let both = &pair("named");
    for name in
        ["named-a", "named-kept", "named-narrow", "named-hidden", "named-k*", "<named-kept>"]
    {
        for kind in ["term", "wildcard", "match", "match_phrase"] {
            assert_eq!(found(both, json!({kind: {"_index": name}})), "a", "{kind} {name}");
        }
        assert_eq!(found(both, json!({"terms": {"_index": ["other", name]}})), "a", "{name}");
    }
    for (query, expected) in [
        (json!({"term": {"_index": "_all"}}), "a b"),
        (json!({"term": {"_index": "named-k"}}), ""),
        (json!({"term": {"_index": "named-h*"}}), ""),
        (json!({"term": {"_index": {"value": "NAMED-K*", "case_insensitive": true}}}), "a"),
        (json!({"prefix": {"_index": "n*d-k"}}), "a"),
        (json!({"regexp": {"_index": "named-k.+"}}), "a"),
        (json!({"query_string": {"query": "NOT _index:named-kept"}}), "b"),
        (json!({"simple_query_string": {"query": "named-k*", "fields": ["_index"]}}), "a"),
    ] {
        assert_eq!(found(both, &query), expected, "{query}");
    }
}

#[test]
fn a_backing_index_is_matched_by_its_stream_and_the_streams_alias() {
    let node = shared().node(0);
    let template = json!({"index_patterns": ["flowing"], "data_stream": {}});
    node.put("/_index_template/flowing", template).ok();
    node.put("/flowing/_create/s?refresh", json!({"@timestamp": "2025-01-01"})).ok();
    node.post("/_aliases", json!({"actions": [{"add": {"index": "flowing", "alias": "river"}}]}))
        .ok();
    for name in ["flowing", "flow*", "river", ".ds-flowing-*"] {
        assert_eq!(found("flowing", json!({"term": {"_index": name}})), "s", "{name}");
    }
}

#[test]
fn an_alias_in_index_counts_wherever_a_query_runs() {
    let (node, both) = (shared().node(0), &pair("guarded"));
    let kept = json!({"term": {"_index": "guarded-kept"}});
    let others = json!({"bool": {"must_not": kept}});
    let filtered = || {
        let body = json!({"size": 0, "aggs": {"kept": {"filter": kept}}});
        node.post(&format!("/{both}/_search"), body).ok()["aggregations"]["kept"]["doc_count"]
            .take()
    };
    assert_eq!(filtered(), 1);
    let alias = json!({"index": "guarded-b", "alias": "guarded-kept"});
    node.post("/_aliases", json!({"actions": [{"add": alias}]})).ok();
    assert_eq!(filtered(), 2, "the cached result is not reused");
    node.post("/_aliases", json!({"actions": [{"remove": alias}]})).ok();

    assert_eq!(node.post("/guarded-a/_explain/a", json!({"query": kept})).ok()["matched"], true);
    let pit = node.post(&format!("/{both}/_pit?keep_alive=1m"), Value::Null).ok();
    let reply = node.post("/_search", json!({"query": others, "pit": {"id": pit["id"]}})).ok();
    assert_eq!(each_hit(&reply, "_id"), json!(["b"]));
    node.put(&format!("/{both}/_alias/guarded-rest"), json!({"filter": others})).ok();
    assert_eq!(found("guarded-rest", json!({"match_all": {}})), "b");

    let copy = json!({"source": {"index": both, "query": kept}, "dest": {"index": "guarded-copy"}});
    assert_eq!(node.post("/_reindex", copy).ok()["created"], 1);
    let path = format!("/{both}/_delete_by_query?refresh=true");
    assert_eq!(node.post(&path, json!({"query": others})).ok()["deleted"], 1);
    assert_eq!(found(both, json!({"match_all": {}})), "a");
}

#[test]
fn a_nested_object_has_its_documents_id() {
    let (node, index) = (shared().node(0), "nested-ids");
    let parts = json!({"type": "nested", "properties": {"bits": {"type": "nested"}}});
    node.create_index(index, 1, 0, json!({"parts": parts}));
    let documents = [
        json!({"parts": [{"n": 1, "bits": {"n": 1}}, {"n": 2}]}),
        json!({"parts": {"n": 3, "bits": {"n": 2}}}),
        json!({}),
        json!({"parts": vec![json!({"n": 4}); 1500]}),
    ];
    node.load(index, documents);
    let nested = |path: &str, query: Value| json!({"nested": {"path": path, "query": query}});
    let ids = |ids: &[&str]| json!({"ids": {"values": ids}});
    for (query, expected) in [
        (ids(&["0", "2", "3"]), "0 3"),
        (json!({"term": {"_id": "1"}}), "1"),
        (json!({"query_string": {"query": "_id:0 AND parts.n:2"}}), "0"),
        (json!({"bool": {"must_not": ids(&["0", "3"])}}), "1"),
        (nested("parts.bits", ids(&["1", "3"])), "1"),
    ] {
        assert_eq!(found(index, nested("parts", query.clone())), expected, "{query}");
    }
    assert_eq!(found(index, ids(&["0", "2"])), "0 2");

    let mut query = nested("parts", ids(&["0", "3"]));
    query["nested"]["inner_hits"] = json!({});
    let below = json!({"ids": {"terms": {"field": "_id"}}, "first": {"filter": ids(&["0"])}});
    let reply = node
        .post(
            "/nested-ids/_search",
            json!({
                "query": query, "track_total_hits": true,
                "sort": {"parts.n": {"nested": {"path": "parts", "filter": ids(&["3"])}}},
                "aggs": {"parts": {"nested": {"path": "parts"}, "aggs": below}},
            }),
        )
        .ok();
    assert_eq!(reply["hits"]["total"]["value"], 2);
    assert_eq!(each_hit(&reply, "_id"), json!(["3", "0"]));
    assert_eq!(reply["hits"]["hits"][1]["inner_hits"]["parts"]["hits"]["total"]["value"], 2);
    let parts = &reply["aggregations"]["parts"];
    assert_eq!(parts["first"]["doc_count"], 2);
    let buckets = json!([{"key": "3", "doc_count": 1500}, {"key": "0", "doc_count": 2}]);
    assert_eq!(parts["ids"]["buckets"], buckets);
}

#[test]
fn a_constant_keyword_has_its_value_in_documents_that_came_before_it() {
    let node = shared().node(0);
    node.create_index("late-constant", 1, 0, json!({"kind": {"type": "constant_keyword"}}));
    for document in [json!({}), json!({"kind": "log"})] {
        node.post("/late-constant/_doc?refresh", document).ok();
    }
    let body = json!({"sort": "kind", "docvalue_fields": ["kind"]});
    let reply = node.post("/late-constant/_search", body).ok();
    assert_eq!(each_hit(&reply, "sort"), json!([["log"], ["log"]]));
    assert_eq!(each_hit(&reply, "fields"), json!([{"kind": ["log"]}, {"kind": ["log"]}]));
}
