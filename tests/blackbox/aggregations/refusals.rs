//! Tests of the errors for aggregations that are malformed, unsupported or too large.

use serde_json::json;

use super::{index, run, sales, search};

#[test]
fn a_bad_request_is_told_what_is_wrong() {
    let sum = json!({"sum": {"field": "n"}});
    let loops = json!({"a": {"derivative": {"buckets_path": "b"}}, "b": {"derivative": {"buckets_path": "a"}}});
    for (aggregation, phrase) in [
        (json!({"nonsense": {}}), "[nonsense]"),
        (json!({"scripted_metric": {}}), "[scripted_metric] is not supported"),
        (json!({"sum": {"script": "1"}}), "[script]"),
        (json!({"terms": {"field": "kind", "sise": 1}}), "[sise]"),
        (json!({"terms": {"field": "kind", "size": 0}}), "[size] must be greater than 0"),
        (json!({"terms": {"field": "note"}}), "Fielddata is disabled on [note]"),
        (json!({"terms": {"field": "kind", "order": {"nowhere": "asc"}}}), "[nowhere]"),
        (json!({"avg": {"field": "kind"}}), "[kind] of type [keyword] is not supported"),
        (json!({"sum": {"field": "n"}, "aggs": {"below": sum}}), "cannot accept sub-aggregations"),
        (json!({"histogram": {"field": "n", "interval": 0}}), "[interval]"),
        (json!({"date_histogram": {"field": "day", "calendar_interval": "2d"}}), "[2d]"),
        (json!({"cumulative_sum": {"buckets_path": "_count"}}), "must have a histogram"),
        (json!({"histogram": {"field": "n", "interval": 1}, "aggs": loops}), "Cyclical"),
        (json!({"max_bucket": {"buckets_path": "nowhere>sum"}}), "nowhere"),
    ] {
        search(sales(), json!({"it": aggregation})).fails(400, phrase);
    }
}

#[test]
fn too_many_buckets_are_refused_before_they_are_made() {
    for aggregation in [
        json!({"date_histogram": {"field": "day", "fixed_interval": "1ms"}}),
        json!({"histogram": {"field": "n", "interval": 1e-300}}),
        json!({"histogram": {"field": "n", "interval": 1, "extended_bounds": {"min": 0, "max": 1e18}}}),
    ] {
        search(sales(), json!({"it": aggregation})).fails(400, "too_many_buckets_exception");
    }
}

#[test]
fn combinations_that_outgrow_memory_are_refused() {
    let values: Vec<_> = (0..500).collect();
    index("aggs-wide", json!({"v": {"type": "long"}}), [json!({"v": values})]);
    let fields = json!([{"field": "v"}, {"field": "v"}, {"field": "v"}, {"field": "v"}]);
    search("aggs-wide", json!({"it": {"multi_terms": {"terms": fields}}}))
        .fails(429, "circuit_breaking_exception");
    assert_eq!(run("aggs-wide", json!({"value_count": {"field": "v"}}))["value"], 500);
}
