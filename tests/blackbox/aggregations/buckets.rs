//! Tests of bucket aggregations: `histogram`, ranges, filters, `global` and `nested`.

use serde_json::json;

use super::{counts, each, index, run, sales};
use crate::harness::shared;

#[test]
fn a_histogram_fills_its_gaps_and_keeps_its_bounds() {
    let histogram = |mut options: serde_json::Value| {
        (options["field"], options["interval"]) = (json!("price"), json!(40));
        counts(&run(sales(), json!({"histogram": options})))
    };
    assert_eq!(histogram(json!({"offset": 5})), json!([[5.0, 4], [45.0, 0], [85.0, 1]]));
    assert_eq!(histogram(json!({"min_doc_count": 2})), json!([[0.0, 3]]));
    assert_eq!(histogram(json!({"hard_bounds": {"min": 40, "max": 50}})), json!([[40.0, 1]]));
    let wide =
        histogram(json!({"extended_bounds": {"min": -1, "max": 120}, "order": {"_key": "desc"}}));
    assert_eq!(wide, json!([[120.0, 0], [80.0, 1], [40.0, 1], [0.0, 3], [-40.0, 0]]));
}

#[test]
fn a_document_counts_once_in_each_bucket_that_it_touches() {
    let properties = json!({"v": {"type": "long"}, "span": {"type": "long_range"}});
    index("aggs-several", properties, [json!({"v": [1, 1, 2, 11], "span": {"gte": 5, "lt": 25}})]);
    let histogram = |field| {
        counts(&run("aggs-several", json!({"histogram": {"field": field, "interval": 10}})))
    };
    assert_eq!(histogram("v"), json!([[0.0, 1], [10.0, 1]]));
    assert_eq!(histogram("span"), json!([[0.0, 1], [10.0, 1], [20.0, 1]]));
    let by_value =
        json!({"terms": {"field": "v", "size": 1}, "aggs": {"sum": {"sum": {"field": "v"}}}});
    assert_eq!(
        run("aggs-several", by_value)["buckets"],
        json!([{"key": 1, "doc_count": 1, "sum": {"value": 15.0}}])
    );
}

#[test]
fn ranges_include_their_start_only() {
    let ranges = json!([{"from": 20, "key": "dear"}, {"to": 20}, {"from": 20, "to": 40}]);
    let prices = run(sales(), json!({"range": {"field": "price", "ranges": ranges}}));
    assert_eq!(counts(&prices), json!([["*-20.0", 1], ["20.0-40.0", 2], ["dear", 4]]));
    let ranges = json!([{"from": "2024-02||/y", "to": "2024-02"}]);
    let days = run(
        sales(),
        json!({"date_range": {"field": "day", "format": "yyyy-MM", "ranges": ranges}}),
    );
    assert_eq!(counts(&days), json!([["2024-01-2024-02", 2]]));
    let networks = json!({"field": "buyer", "ranges": [{"mask": "10.0.0.0/24"}], "keyed": true});
    let expected = json!({"10.0.0.0/24": {"from": "10.0.0.0", "to": "10.0.1.0", "doc_count": 1}});
    assert_eq!(run(sales(), json!({"ip_range": networks}))["buckets"], expected);
    let rings = json!({"field": "shop", "origin": [0, 0], "unit": "km", "ranges": [{"to": 200}, {"from": 200}]});
    assert_eq!(
        counts(&run(sales(), json!({"geo_distance": rings}))),
        json!([["*-200.0", 2], ["200.0-*", 1]])
    );
}

#[test]
fn filters_may_overlap_and_leave_others() {
    let filters = json!({"red": {"term": {"tags": "red"}}, "hat": {"term": {"kind": "hat"}}});
    let named = run(sales(), json!({"filters": {"filters": filters, "other_bucket": true}}));
    let expected =
        json!({"hat": {"doc_count": 3}, "red": {"doc_count": 3}, "_other_": {"doc_count": 2}});
    assert_eq!(named["buckets"], expected);
    assert_eq!(run(sales(), json!({"missing": {"field": "tags"}})), json!({"doc_count": 2}));
}

#[test]
fn global_ignores_the_query_but_not_an_alias_filter() {
    let filter = json!({"filter": {"term": {"kind": "hat"}}});
    shared().node(0).put(&format!("/{}/_alias/aggs-hats", sales()), filter).ok();
    let body = json!({"query": {"term": {"n": 99}}, "aggs": {"all": {"global": {}}}});
    for (name, count) in [(sales(), 6), ("aggs-hats", 3)] {
        let found = shared().node(0).post(&format!("/{name}/_search"), body.clone()).ok();
        assert_eq!(found["aggregations"]["all"]["doc_count"], count);
    }
}

#[test]
fn nested_counts_objects_and_reverse_nested_their_documents() {
    let back = json!({"reverse_nested": {}, "aggs": {"price": {"sum": {"field": "price"}}}});
    let names = json!({"terms": {"field": "parts.name"}, "aggs": {"sales": back}});
    let parts = run(sales(), json!({"nested": {"path": "parts"}, "aggs": {"names": names}}));
    assert_eq!(parts["doc_count"], 4);
    assert_eq!(counts(&parts["names"]), json!([["band", 3], ["brim", 1]]));
    assert_eq!(each(&parts["names"], "/sales/doc_count"), json!([2, 1]));
    assert_eq!(each(&parts["names"], "/sales/price/value"), json!([30.0, 10.0]));
}

#[test]
fn a_filter_can_look_its_terms_up() {
    let lookup = json!({"terms": {"tags": {"index": sales(), "id": "2", "path": "tags"}}});
    assert_eq!(run(sales(), json!({"filter": lookup}))["doc_count"], 2);
}

#[test]
fn geo_distance_takes_a_missing_point() {
    let ranges = json!([{"to": 200}, {"from": 200}]);
    let rings = json!({"field": "shop", "origin": [0, 0], "unit": "km", "ranges": ranges, "missing": [20, 0]});
    assert_eq!(each(&run(sales(), json!({"geo_distance": rings})), "/doc_count"), json!([2, 4]));
}

#[test]
fn ip_ranges_are_listed_when_nothing_matches_but_not_in_a_histogram_gap() {
    let networks =
        json!({"networks": {"ip_range": {"field": "buyer", "ranges": [{"mask": "10.0.0.0/8"}]}}});
    let body = json!({"query": {"match_none": {}}, "aggs": networks});
    let reply = shared().node(0).post(&format!("/{}/_search", sales()), body).ok();
    assert_eq!(counts(&reply["aggregations"]["networks"]), json!([["10.0.0.0/8", 0]]));

    let months =
        json!({"date_histogram": {"field": "day", "calendar_interval": "month"}, "aggs": networks});
    assert_eq!(
        each(&run(sales(), months), "/networks/buckets/0/doc_count"),
        json!([2, 0, null, 0])
    );
}
