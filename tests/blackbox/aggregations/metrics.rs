//! Tests of metric aggregations, `top_hits` included.

use serde_json::json;

use super::{each, index, run, sales, search};
use crate::harness::shared;

#[test]
fn single_values_cover_every_shard() {
    let expected = json!({
        "min": 10.0, "max": 100.0, "sum": 200.0, "avg": 40.0, "value_count": 5, "cardinality": 5,
        "median_absolute_deviation": 10.0,
    });
    for (kind, value) in expected.as_object().unwrap() {
        assert_eq!(run(sales(), json!({kind: {"field": "price"}})), json!({"value": value}));
    }
    assert_eq!(run(sales(), json!({"min": {"field": "price", "missing": -1}}))["value"], -1.0);
    assert_eq!(run(sales(), json!({"avg": {"field": "unmapped"}})), json!({"value": null}));
    assert_eq!(
        run(sales(), json!({"cardinality": {"field": "tags", "missing": "none"}}))["value"],
        4
    );
    let latest = run(sales(), json!({"max": {"field": "day", "format": "yyyy-MM-dd"}}));
    assert_eq!(latest["value_as_string"], "2024-04-30");
    let weighted = json!({"weighted_avg": {"value": {"field": "n"}, "weight": {"field": "price"}}});
    assert_eq!(run(sales(), weighted)["value"], 4.0);
}

#[test]
fn stats_and_extended_stats() {
    let stats = run(sales(), json!({"stats": {"field": "price"}}));
    assert_eq!(stats, json!({"count": 5, "min": 10.0, "max": 100.0, "avg": 40.0, "sum": 200.0}));
    let extended = run(sales(), json!({"extended_stats": {"field": "price", "sigma": 1}}));
    assert_eq!([&extended["variance"], &extended["variance_sampling"]], [1000.0, 1250.0]);
    assert_eq!(extended["std_deviation_bounds"]["upper"], 40.0 + 1000f64.sqrt());
}

#[test]
fn percentiles_of_few_values_are_exact() {
    let percentiles =
        run(sales(), json!({"percentiles": {"field": "price", "percents": [50, 87.5]}}));
    assert_eq!(percentiles["values"], json!({"50.0": 30.0, "87.5": 70.0}));
    let ranks = json!({"percentile_ranks": {"field": "price", "values": [30], "keyed": false}});
    assert_eq!(run(sales(), ranks)["values"], json!([{"key": 30.0, "value": 50.0}]));
    let hdr = json!({"percentiles": {"field": "price", "percents": [50], "hdr": {}}});
    assert_eq!(run(sales(), hdr)["values"]["50.0"], 30.007_812_5);
}

#[test]
fn sketches_of_many_values_merge_across_shards() {
    index("aggs-many", json!({"n": {"type": "long"}}), (0..9000).map(|n| json!({"n": n})));
    let distinct = run("aggs-many", json!({"cardinality": {"field": "n"}}));
    assert!(distinct["value"].as_u64().unwrap().abs_diff(9000) < 200, "{distinct}");
    let median = run("aggs-many", json!({"percentiles": {"field": "n", "percents": [50]}}));
    assert!((median["values"]["50.0"].as_f64().unwrap() - 4500.0).abs() < 50.0, "{median}");
}

#[test]
fn top_hits_are_the_best_of_each_bucket() {
    let top =
        json!({"top_hits": {"sort": [{"price": "desc"}], "from": 1, "size": 1, "_source": ["n"]}});
    let kinds = run(sales(), json!({"terms": {"field": "kind"}, "aggs": {"top": top}}));
    assert_eq!(each(&kinds, "/top/hits/total/value"), json!([3, 2]));
    assert_eq!(each(&kinds, "/top/hits/hits/0/_source"), json!([{"n": 2}, {"n": 4}]));
    assert_eq!(each(&kinds, "/top/hits/hits/0/sort"), json!([[20.0], [40.0]]));
}

#[test]
fn top_hits_score_and_highlight_by_the_query() {
    let top = json!({"top_hits": {"highlight": {"fields": {"note": {}}}}});
    let body = json!({"query": {"match": {"note": "warm"}}, "aggs": {"top": top}});
    let found = shared().node(2).post(&format!("/{}/_search", sales()), body).ok();
    let hits = &found["aggregations"]["top"]["hits"];
    assert_eq!(hits["max_score"], found["hits"]["max_score"]);
    assert_eq!(hits["hits"][0]["highlight"], json!({"note": ["<em>warm</em> hat"]}));
}

#[test]
fn top_hits_can_be_nested_objects() {
    let top = json!({"top_hits": {"sort": [{"parts.name": "desc"}], "size": 1}});
    let parts = run(sales(), json!({"nested": {"path": "parts"}, "aggs": {"top": top}}));
    let hit = &parts["top"]["hits"]["hits"][0];
    assert_eq!(hit["_nested"], json!({"field": "parts", "offset": 0}));
    assert_eq!(hit["_source"], json!({"name": "brim"}));
}

#[test]
fn results_carry_their_meta_and_on_request_their_type() {
    let aggs = json!({"a": {"meta": {"unit": "yen"}, "max": {"field": "n"}}, "b": {"terms": {"field": "n"}}});
    let results = search(sales(), aggs.clone()).ok();
    assert_eq!(results["aggregations"]["a"], json!({"meta": {"unit": "yen"}, "value": 6.0}));
    let path = format!("/{}/_search?typed_keys", sales());
    let typed = shared().node(0).post(&path, json!({"aggs": aggs})).ok();
    assert_eq!(
        typed["aggregations"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["max#a", "lterms#b"]
    );
}
