//! Tests of search options in the URL, and of options that cannot be recorded from OpenSearch
//! because Elasticsearch differs.

use std::sync::Once;

use serde_json::{Value, json};

use super::each_hit;
use crate::harness::{Client, shared};

fn client() -> &'static Client {
    static CREATE: Once = Once::new();
    let client = shared().node(2);
    CREATE.call_once(|| {
        let people = json!({"type": "nested", "properties": {"name": {"type": "keyword"}}});
        let loose = json!({"type": "object", "dynamic": false});
        let fields = json!({"text": {"type": "text"}, "n": {"type": "long"}, "people": people, "loose": loose});
        client.create_index("query-options", 2, 0, fields);
        client.load("query-options", [
            json!({"text": "red fox", "n": 1, "people": [{"name": "ann"}, {"name": "bob"}], "loose": {"a": [1, 2]}}),
            json!({"text": "red red hen", "n": 2}),
            json!({"text": "grey fox", "n": 3}),
        ]);
    });
    client
}

fn search(body: Value) -> Value {
    client().post("/query-options/_search", body).ok()
}

#[test]
fn the_url_can_hold_the_whole_search() {
    let get = |params: &str| client().get(&format!("/query-options/_search?{params}")).ok();
    let reply = get("q=text:fox&sort=n:desc&from=1&size=1&_source_includes=n&version");
    assert_eq!(each_hit(&reply, "_source"), json!([{"n": 1}]));
    assert_eq!(each_hit(&reply, "_version"), json!([1]));
    assert_eq!(each_hit(&get("q=red+fox&df=text&default_operator=AND"), "_id"), json!(["0"]));
}

#[test]
fn fields_groups_nested_objects_and_can_include_unmapped_ones() {
    let fields = json!(["n", "people.*", {"field": "loose.*", "include_unmapped": true}]);
    let reply = search(json!({"query": {"term": {"n": 1}}, "fields": fields}));
    let expected =
        json!({"n": [1], "people": [{"name": ["ann"]}, {"name": ["bob"]}], "loose.a": [1, 2]});
    assert_eq!(each_hit(&reply, "fields"), json!([expected]));
}

#[test]
fn an_explanation_adds_up_to_the_score_inside_and_outside_a_rescore_window() {
    let second = json!({"rescore_query": {"match": {"text": "fox"}}, "query_weight": 3});
    let query = json!({"match": {"text": "red fox"}});
    let reply = search(
        json!({"query": query, "explain": true, "rescore": {"window_size": 1, "query": second}}),
    );
    let hits = reply["hits"]["hits"].as_array().unwrap();
    assert_eq!(hits.len(), 3);
    for hit in hits {
        let difference =
            hit["_score"].as_f64().unwrap() - hit["_explanation"]["value"].as_f64().unwrap();
        assert!(difference.abs() < 1e-5, "{hit}");
    }
}

#[test]
fn nested_inner_hits_follow_rest_total_hits_as_int() {
    let nested = json!({"path": "people", "query": {"match_all": {}}, "inner_hits": {}});
    let path = "/query-options/_search?rest_total_hits_as_int=true";
    let reply = client().post(path, json!({"query": {"nested": nested}})).ok();
    assert_eq!(each_hit(&reply, "inner_hits")[0]["people"]["hits"]["total"], 2);
}

#[test]
fn a_random_score_repeats_with_its_seed() {
    let scores = |seed: u32| {
        let random = json!({"random_score": {"seed": seed, "field": "n"}});
        each_hit(&search(json!({"query": {"function_score": random}})), "_score")
    };
    assert_eq!(scores(1), scores(1));
    assert_ne!(scores(1), scores(2));
}

#[test]
fn top_hits_show_the_inner_hits_of_the_query() {
    let query = json!({"nested": {"path": "people", "query": {"match_all": {}}, "inner_hits": {}}});
    let reply = search(json!({"query": query, "aggs": {"top": {"top_hits": {}}}}));
    assert_eq!(each_hit(&reply, "inner_hits")[0]["people"]["hits"]["total"]["value"], 2);
    assert_eq!(
        each_hit(&reply["aggregations"]["top"], "inner_hits"),
        each_hit(&reply, "inner_hits")
    );
}

#[test]
fn a_boost_for_a_missing_index_follows_ignore_unavailable() {
    let body = json!({"indices_boost": [{"no-such-index": 2}, {"query-options": 3}]});
    client().post("/query-options/_search", body.clone()).fails(404, "no-such-index");
    let reply = client().post("/query-options/_search?ignore_unavailable", body).ok();
    assert_eq!(reply["hits"]["max_score"], 3.0);
}
