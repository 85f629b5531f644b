//! Tests of features that the search coordinator implements, such as DFS, totals, collapsing,
//! `_msearch` and `_explain`.

use serde_json::{Value, json};

use super::{hits, ids, numbered, search};
use crate::harness::shared;

fn scores(found: &Value) -> Vec<&Value> {
    hits(found).iter().map(|hit| &hit["_score"]).collect()
}

#[test]
fn dfs_scores_as_one_shard_would() {
    let node = shared().node(0);
    let documents = || (0..40).map(|n| json!({"text": format!("{} tea", "green ".repeat(n % 7))}));
    for (index, shards) in [("dfs-one", 1), ("dfs-many", 5)] {
        node.create_index(index, shards, 0, json!({"text": {"type": "text"}}));
        node.load(index, documents());
    }
    let body = json!({"query": {"match": {"text": "green tea"}}, "size": 40, "explain": true});
    let one = search(node, "dfs-one", body.clone());
    assert_ne!(scores(&search(node, "dfs-many", body.clone())), scores(&one));
    let shared = node.post("/dfs-many/_search?search_type=dfs_query_then_fetch", body).ok();
    assert_eq!(scores(&shared), scores(&one));
    assert_eq!(hits(&shared)[0]["_explanation"]["value"], hits(&one)[0]["_explanation"]["value"]);
}

#[test]
fn totals_are_counted_as_far_as_asked() {
    let node = shared().node(1);
    numbered(node, "totals", 4, 0, 50);
    let total =
        |query: &str| node.get(&format!("/totals/_search?{query}")).ok()["hits"]["total"].take();
    assert_eq!(total("track_total_hits=49"), json!({"value": 49, "relation": "gte"}));
    assert_eq!(total("track_total_hits=50"), json!({"value": 50, "relation": "eq"}));
    assert_eq!(total("track_total_hits=false"), Value::Null);
    assert_eq!(total("rest_total_hits_as_int"), 50);
    assert_eq!(
        node.post("/totals/_count", json!({"query": {"range": {"n": {"lt": 7}}}})).ok()["count"],
        7
    );
    let early = node.get("/totals/_count?terminate_after=2").ok();
    assert_eq!((&early["count"], &early["terminated_early"]), (&json!(8), &json!(true)));
}

#[test]
fn routing_aliases_and_boosts_choose_and_weigh_shards() {
    let node = shared().node(2);
    numbered(node, "choice-a", 4, 0, 8);
    numbered(node, "choice-b", 1, 0, 1);
    node.put("/choice-a/_doc/99?routing=mine&refresh=true", json!({"n": 99})).ok();
    let routed = node.get("/choice-a/_search?routing=mine&q=n:99").ok();
    assert_eq!((&routed["_shards"]["total"], ids(&routed)), (&json!(1), vec![99]));
    assert_eq!(node.get("/choice-a/_search?preference=_shards:0,2").ok()["_shards"]["total"], 2);

    node.put("/choice-a/_alias/chosen-few", json!({"filter": {"range": {"n": {"lt": 2}}}})).ok();
    assert_eq!(ids(&search(node, "chosen-few", json!({"sort": "n"}))), [0, 1]);

    let boosted = search(node, "choice-*", json!({"indices_boost": [{"choice-b": 3}], "size": 1}));
    assert_eq!(
        (&hits(&boosted)[0]["_index"], scores(&boosted)),
        (&json!("choice-b"), vec![&json!(3.0)])
    );
}

#[test]
fn an_index_that_cannot_run_the_search_fails_alone() {
    let node = shared().node(0);
    numbered(node, "mixed-numbers", 2, 0, 3);
    node.create_index("mixed-other", 1, 0, json!({}));
    let found = node.get("/mixed-*/_search?sort=n").ok();
    assert_eq!((ids(&found), &found["_shards"]["failed"]), (vec![0, 1, 2], &json!(1)));
    assert_eq!(found["_shards"]["failures"][0]["index"], "mixed-other");
    node.get("/mixed-other/_search?sort=n").fails(400, "No mapping found for [n]");
    assert_eq!(search(node, "mixed-nothing-*", json!({}))["_shards"]["total"], 0);
}

#[test]
fn collapsing_spans_shards_and_expands_each_group() {
    let node = shared().node(1);
    node.create_index(
        "collapsed",
        5,
        0,
        json!({"n": {"type": "long"}, "group": {"type": "keyword"}}),
    );
    node.load("collapsed", (0..30).map(|n| json!({"n": n, "group": format!("g{}", n / 10)})));
    let inner = json!({"name": "last", "size": 2, "sort": {"n": "desc"}});
    let body = json!({"sort": "n", "from": 1, "collapse": {"field": "group", "inner_hits": inner}});
    let found = search(node, "collapsed", body);
    assert_eq!(ids(&found), [10, 20]);
    assert_eq!(
        hits(&found).iter().map(|hit| ids(&hit["inner_hits"]["last"])).collect::<Vec<_>>(),
        [[19, 18], [29, 28]]
    );
}

#[test]
fn a_terms_lookup_reads_a_document_that_is_not_yet_searchable() {
    let node = shared().node(2);
    numbered(node, "lookup", 3, 0, 10);
    node.put("/lookup/_doc/list", json!({"wanted": [7, 3]})).ok();
    let query = json!({"terms": {"n": {"index": "lookup", "id": "list", "path": "wanted"}, "_name": "listed"}});
    let found = search(node, "lookup", json!({"query": query, "sort": "n"}));
    assert_eq!(
        (ids(&found), &hits(&found)[0]["matched_queries"]),
        (vec![3, 7], &json!(["listed"]))
    );
}

#[test]
fn each_search_of_an_msearch_succeeds_or_fails_alone() {
    let node = shared().node(0);
    numbered(node, "multi", 2, 0, 5);
    let body =
        "{}\n{\"sort\":\"n\",\"size\":2}\n{\"index\":\"multi-absent\"}\n{}\n\n{\"size\":0}\n";
    let responses = node.send("POST", "/multi/_msearch", body).ok()["responses"].take();
    assert_eq!([0, 1, 2].map(|it| &responses[it]["status"]), [200, 404, 200]);
    assert_eq!(ids(&responses[0]), [0, 1]);
    node.send("POST", "/multi/_msearch", "{\"colour\":1}\n{}\n").fails(400, "[colour]");
    node.send("POST", "/multi/_msearch", "{}\n{}").fails(400, "newline");
}

#[test]
fn explain_and_validate_tell_what_a_query_does() {
    let node = shared().node(1);
    node.create_index("explained", 3, 1, json!({"text": {"type": "text"}, "n": {"type": "long"}}));
    node.load("explained", [json!({"text": "green tea"}), json!({"text": "coffee"})]);
    let body = json!({"query": {"match": {"text": "Green tea"}}});
    let explained = node.post("/explained/_explain/0?_source=true", body.clone()).ok();
    assert_eq!(
        explained["explanation"]["value"],
        hits(&search(node, "explained", body.clone()))[0]["_score"]
    );
    assert_eq!(explained["get"]["_source"]["text"], "green tea");
    assert_eq!(node.post("/explained/_explain/1", body.clone()).ok()["matched"], false);
    assert_eq!(node.post("/explained/_explain/2", body.clone()).status, 404);

    let valid = node.post("/explained/_validate/query?explain", body).ok();
    assert_eq!(valid["explanations"][0]["explanation"], "text:green text:tea");
    assert_eq!(node.get("/explained/_validate/query?q=n:many&df=text").ok()["valid"], false);
}
