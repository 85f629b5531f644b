//! Tests of pipeline aggregations.

use serde_json::{Value, json};

use super::{each, run, sales, search};

/// The months take 30, 30, nothing and 140.
fn months(mut children: Value) -> Value {
    children["takings"] = json!({"sum": {"field": "price"}});
    json!({"date_histogram": {"field": "day", "calendar_interval": "month", "format": "MM"}, "aggs": children})
}

#[test]
fn parent_pipelines_follow_their_gap_policy_and_can_be_chained() {
    let result = run(
        sales(),
        months(json!({
            "growth": {"derivative": {"buckets_path": "total"}},
            "total": {"cumulative_sum": {"buckets_path": "takings"}},
            "change": {"derivative": {"buckets_path": "takings", "gap_policy": "insert_zeros"}},
            "lagged": {"serial_diff": {"buckets_path": "_count", "lag": 2}},
        })),
    );
    assert_eq!(each(&result, "/total/value"), json!([30.0, 60.0, 60.0, 200.0]));
    assert_eq!(each(&result, "/change/value"), json!([null, 0.0, -30.0, 140.0]));
    assert_eq!(each(&result, "/growth/value"), json!([null, 30.0, null, null]));
    assert_eq!(each(&result, "/lagged/value"), json!([null, null, -2.0, 1.0]));
}

#[test]
fn bucket_sort_keeps_a_page() {
    let page = json!({"page": {"bucket_sort": {"sort": [{"takings": "desc"}, {"_key": "desc"}], "size": 2}}});
    assert_eq!(each(&run(sales(), months(page)), "/key_as_string"), json!(["04", "02"]));
}

#[test]
fn bucket_metrics_skip_empty_buckets() {
    let mut aggs = json!({"months": months(json!({}))});
    for kind in ["min", "max", "sum", "avg", "stats", "extended_stats", "percentiles"] {
        aggs[kind] = json!({format!("{kind}_bucket"): {"buckets_path": "months>takings"}});
    }
    let results = &search(sales(), aggs).ok()["aggregations"];
    assert_eq!(results["min"], json!({"value": 30.0, "keys": ["01", "02"]}));
    assert_eq!(results["max"], json!({"value": 140.0, "keys": ["04"]}));
    assert_eq!([&results["sum"]["value"], &results["avg"]["value"]], [200.0, 200.0 / 3.0]);
    assert_eq!(results["stats"]["count"], 3);
    assert_eq!(results["extended_stats"]["sum_of_squares"], 21_400.0);
    assert_eq!(results["percentiles"]["values"]["75.0"], 140.0);
}

#[test]
fn bucket_sort_puts_a_gap_last_and_drops_it_only_if_it_has_no_other_key() {
    let sorted = |sort: Value| {
        each(
            &run(sales(), months(json!({"page": {"bucket_sort": {"sort": sort}}}))),
            "/key_as_string",
        )
    };
    assert_eq!(sorted(json!(["takings", "_key"])), json!(["01", "02", "04", "03"]));
    assert_eq!(sorted(json!(["takings"])), json!(["01", "02", "04"]));
}

#[test]
fn filters_in_a_list_go_by_their_numbers() {
    let filters = json!({"filters": [{"term": {"kind": "bag"}}], "other_bucket_key": "rest"});
    let extreme = |kind: &str| json!({kind: {"buckets_path": "kinds>_count"}});
    let aggs = json!({"kinds": {"filters": filters}, "min": extreme("min_bucket"), "max": extreme("max_bucket")});
    let results = &search(sales(), aggs).ok()["aggregations"];
    assert_eq!(
        [&results["min"]["keys"], &results["max"]["keys"]],
        [&json!(["0"]), &json!(["rest"])]
    );
}
