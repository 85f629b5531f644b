//! Tests of the `terms`, `multi_terms` and `composite` aggregations.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{counts, each, index, run, sales, search};
use crate::harness::shared;

fn terms(options: Value) -> Value {
    counts(&run(sales(), json!({"terms": options})))
}

#[test]
fn terms_come_by_count_and_then_by_key() {
    let tags = run(sales(), json!({"terms": {"field": "tags", "size": 2}}));
    assert_eq!(counts(&tags), json!([["red", 3], ["blue", 2]]));
    assert_eq!([&tags["sum_other_doc_count"], &tags["doc_count_error_upper_bound"]], [1, 0]);
    assert_eq!(
        terms(json!({"field": "buyer"})),
        json!([["::1", 1], ["10.0.0.1", 1], ["10.0.1.1", 1]])
    );
    assert_eq!(terms(json!({"field": "_index"})), json!([[sales(), 6]]));
}

#[test]
fn terms_can_be_filtered_and_filled_in() {
    assert_eq!(
        terms(json!({"field": "kind", "missing": "cap"})),
        json!([["hat", 3], ["bag", 2], ["cap", 1]])
    );
    assert_eq!(
        terms(json!({"field": "tags", "include": ".*l.*", "exclude": ["wool"]})),
        json!([["blue", 2]])
    );
    assert_eq!(terms(json!({"field": "n", "include": [2, 9]})), json!([[2, 1]]));
    assert_eq!(terms(json!({"field": "tags", "min_doc_count": 3})), json!([["red", 3]]));
    let part = |at| terms(json!({"field": "n", "include": {"partition": at, "num_partitions": 2}}));
    assert_eq!(part(0).as_array().unwrap().len() + part(1).as_array().unwrap().len(), 6);

    let all = json!({"terms": {"field": "kind", "min_doc_count": 0}});
    let dear =
        run(sales(), json!({"filter": {"range": {"price": {"gt": 50}}}, "aggs": {"kinds": all}}));
    assert_eq!(counts(&dear["kinds"]), json!([["bag", 1], ["hat", 0]]));
}

#[test]
fn terms_can_be_ordered_by_a_sub_aggregation() {
    let red = json!({"filter": {"term": {"tags": "red"}}, "aggs": {"price": {"stats": {"field": "price"}}}});
    let order = json!({"red>price.avg": "desc"});
    let kinds =
        json!({"terms": {"field": "kind", "order": order, "size": 1}, "aggs": {"red": red}});
    assert_eq!(counts(&run(sales(), kinds)), json!([["bag", 2]]));
}

/// Skewed terms in several segments, with overwritten documents, against a plain count.
#[test]
fn counts_stay_within_their_error_bound() {
    let term = |n: u64| format!("t{}", n * n % 97 % (n % 13 + 1));
    index(
        "aggs-skewed",
        json!({"term": {"type": "keyword"}}),
        (0..900).map(|n| json!({"term": term(n + 5)})),
    );
    shared().node(0).load("aggs-skewed", (0..500).map(|n| json!({"term": term(n)})));
    let mut truth = BTreeMap::<String, u64>::new();
    (0..500).chain(505..905).for_each(|n| *truth.entry(term(n)).or_default() += 1);

    let exact = run(
        "aggs-skewed",
        json!({"terms": {"field": "term", "size": 99, "order": {"_key": "asc"}}}),
    );
    assert_eq!(counts(&exact), json!(truth.iter().collect::<Vec<_>>()));
    let options =
        json!({"field": "term", "size": 5, "shard_size": 5, "show_term_doc_count_error": true});
    let rough = run("aggs-skewed", json!({"terms": options}));
    assert!(rough["doc_count_error_upper_bound"].as_u64().unwrap() > 0);
    for bucket in rough["buckets"].as_array().unwrap() {
        let short = truth[bucket["key"].as_str().unwrap()] - bucket["doc_count"].as_u64().unwrap();
        assert!(short <= bucket["doc_count_error_upper_bound"].as_u64().unwrap(), "{bucket}");
    }
}

#[test]
fn numbers_of_different_types_share_buckets_but_strings_do_not() {
    index("aggs-mixed-long", json!({"v": {"type": "long"}}), [json!({"v": 10}), json!({"v": 3})]);
    index(
        "aggs-mixed-double",
        json!({"v": {"type": "double"}}),
        [json!({"v": 10}), json!({"v": 3.5})],
    );
    index("aggs-mixed-none", json!({}), [json!({"other": 1})]);
    let by_value = json!({"terms": {"field": "v"}});
    assert_eq!(
        counts(&run("aggs-mixed-*", by_value.clone())),
        json!([[10.0, 2], [3.0, 1], [3.5, 1]])
    );
    index("aggs-strings", json!({"v": {"type": "keyword"}}), [json!({"v": "10"})]);
    search("aggs-mixed-*,aggs-strings", json!({"it": by_value})).fails(400, "two different types");
}

#[test]
fn multi_terms_count_every_combination() {
    let pairs = run(
        sales(),
        json!({"multi_terms": {"terms": [{"field": "kind"}, {"field": "tags"}], "size": 3}}),
    );
    assert_eq!(counts(&pairs), json!([["hat|red", 2], ["bag|blue", 1], ["bag|red", 1]]));
    assert_eq!(pairs["buckets"][0]["key"], json!(["hat", "red"]));
}

#[test]
fn composite_pages_through_every_combination_once() {
    let mut composite = json!({"size": 2, "sources": [
        {"month": {"date_histogram": {"field": "day", "calendar_interval": "month", "format": "MM/yyyy", "order": "desc"}}},
        {"tag": {"terms": {"field": "tags", "missing_bucket": true}}},
    ]});
    let mut seen = Vec::new();
    loop {
        let page =
            run(sales(), json!({"composite": composite, "aggs": {"n": {"sum": {"field": "n"}}}}));
        let Some(after) = page.get("after_key") else { break };
        composite["after"] = after.clone();
        let columns = ["/key/month", "/key/tag", "/n/value"].map(|pointer| each(&page, pointer));
        seen.extend(
            (0..page["buckets"].as_array().unwrap().len())
                .map(|at| columns.each_ref().map(|it| it[at].clone())),
        );
    }
    let expected = json!([
        ["04/2024", null, 5.0],
        ["04/2024", "blue", 4.0],
        ["04/2024", "red", 4.0],
        ["02/2024", "blue", 3.0],
        ["01/2024", "red", 3.0],
        ["01/2024", "wool", 1.0],
    ]);
    assert_eq!(json!(seen), expected);
}

#[test]
fn fielddata_reaches_text_that_was_indexed_before_it_was_turned_on() {
    index(
        "aggs-fielddata",
        json!({"note": {"type": "text"}}),
        ["Red hat", "red red bag"].map(|it| json!({"note": it})),
    );
    let mapping = json!({"properties": {"note": {"type": "text", "fielddata": true}}});
    shared().node(0).put("/aggs-fielddata/_mapping", mapping).ok();
    let words = run("aggs-fielddata", json!({"terms": {"field": "note"}}));
    assert_eq!(counts(&words), json!([["red", 2], ["bag", 1], ["hat", 1]]));
}

#[test]
fn the_missing_bucket_is_among_the_empty_ones() {
    let fields = json!({"k": {"type": "keyword"}, "ip": {"type": "ip"}, "n": {"type": "long"}});
    super::index("aggs-whole", fields, [json!({"k": "a", "ip": "10.0.0.1"})]);
    let buckets = |terms: serde_json::Value| {
        let aggs = json!({"t": {"terms": terms, "aggs": {"most": {"max": {"field": "n"}}}}});
        let body = json!({"query": {"match_none": {}}, "aggs": aggs});
        let reply =
            super::shared().node(0).post("/aggs-whole/_search?pre_filter_shard_size=1", body);
        reply.ok()["aggregations"]["t"]["buckets"].take()
    };
    let empty = |key| json!({"key": key, "doc_count": 0, "most": {"value": null}});
    for (field, missing, keys) in [
        ("k", json!("none"), json!(["a", "none"])),
        ("k", json!("a"), json!(["a"])),
        ("ip", json!("0.0.0.0"), json!(["0.0.0.0", "10.0.0.1"])),
        ("n", json!(-1), json!([-1])),
        ("unmapped", json!("none"), json!(["none"])),
    ] {
        let expected: serde_json::Value =
            keys.as_array().unwrap().iter().cloned().map(empty).collect();
        assert_eq!(
            buckets(json!({"field": field, "missing": missing, "min_doc_count": 0})),
            expected
        );
    }
    let excluded = json!({"field": "k", "missing": "none", "min_doc_count": 0, "exclude": "n.*"});
    assert_eq!(buckets(excluded), json!([empty(json!("a"))]));
}
