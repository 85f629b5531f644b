//! Scripts as the values of aggregations, and the pipeline aggregations that run scripts.

use serde_json::{Value, json};

use super::{of_buckets, search, try_search};

fn aggregate(aggregation: Value) -> Value {
    search(json!({"size": 0, "aggs": {"it": aggregation}}))["aggregations"]["it"].take()
}

#[test]
fn a_script_gives_the_values_of_metrics_and_buckets() {
    assert_eq!(aggregate(json!({"sum": {"script": "doc['n'].value * 2"}}))["value"], 1560.0);
    assert_eq!(
        aggregate(json!({"max": {"field": "price", "script": "_value * 10"}}))["value"],
        195.0
    );
    assert_eq!(
        aggregate(json!({"cardinality": {"script": "doc['tags'][1] + doc['n'].value % 3"}}))["value"],
        6
    );

    assert_eq!(aggregate(json!({"value_count": {"script": "[1, 1, 'a', 'a']"}}))["value"], 160);
    let each_value = json!({"field": "tags", "script": "'same'"});
    assert_eq!(aggregate(json!({"value_count": each_value}))["value"], 80);

    let counts = |aggregation| of_buckets(&aggregate(aggregation), "/doc_count");
    let size = "doc['n'].value < 30 ? ['any', 'small'] : 'any'";
    assert_eq!(counts(json!({"terms": {"script": size}})), json!([["any", 40], ["small", 30]]));
    let day = json!({"script": "doc['day'].value", "size": 1, "order": {"_key": "asc"}});
    assert_eq!(counts(json!({"terms": day})), json!([["2024-01-01T12:00Z", 2]]));
    let upper = json!({"field": "tags", "script": "_value.toUpperCase()", "exclude": "A.*"});
    assert_eq!(counts(json!({"terms": upper})), json!([["GREEN", 20], ["RED", 20]]));
    assert_eq!(
        counts(json!({"histogram": {"script": "doc['n'].value / 30", "interval": 1}})),
        json!([[0.0, 30], [1.0, 10]])
    );
    let whole =
        json!({"script": "doc['price'].empty ? null : 1", "value_type": "long", "missing": 0});
    assert_eq!(counts(json!({"terms": whole})), json!([[1, 30], [0, 10]]));
    let signed = json!({"field": "price", "script": "Math.signum(_value)", "missing": -5});
    assert_eq!(counts(json!({"terms": signed})), json!([[1.0, 30], [-5.0, 10]]));
    let sources = json!([{"odd": {"terms": {"script": "'' + doc['n'].value % 2"}}}]);
    assert_eq!(
        counts(json!({"composite": {"sources": sources}})),
        json!([[{"odd": "0"}, 20], [{"odd": "1"}, 20]])
    );
}

#[test]
fn a_filter_script_fails_only_for_the_documents_of_its_own_bucket() {
    let dear = json!({"filter": {"script": {"script": "doc['price'].value > 19"}}});
    let priced = json!({"exists": {"field": "price"}});
    assert_eq!(aggregate(json!({"filter": priced, "aggs": {"it": dear}}))["it"]["doc_count"], 1);

    let fails = |query: &Value, aggregation: Value| {
        try_search(json!({"query": query, "aggs": {"it": aggregation}}))
            .fails(400, "script_exception")
    };
    let all = json!({"match_all": {}});
    fails(&all, dear.clone());
    fails(&all, json!({"adjacency_matrix": {"filters": {"dear": dear["filter"]}}}));
    fails(&priced, json!({"global": {}, "aggs": {"it": dear}}));

    // It divides by zero for a part of the first document.
    let script = json!({"script": {"script": "10 / doc['parts.size'].value > 4"}});
    let small = json!({"filter": {"nested": {"path": "parts", "query": script}}});
    fails(&all, small.clone());
    assert_eq!(aggregate(json!({"filter": priced, "aggs": {"it": small}}))["it"]["doc_count"], 2);
}

#[test]
fn a_script_runs_on_the_documents_of_its_own_bucket() {
    let label = json!({"terms": {"script": "doc['price'].value > 19 ? 'dear' : 'cheap'"}});
    try_search(json!({"aggs": {"it": label}})).fails(400, "A document doesn't have a value");
    let priced =
        aggregate(json!({"filter": {"exists": {"field": "price"}}, "aggs": {"label": label}}));
    assert_eq!(of_buckets(&priced["label"], "/doc_count"), json!([["cheap", 29], ["dear", 1]]));

    let tag = json!({"tag": {"terms": {"script": "doc['tags'][1]"}}});
    let sizes = json!({"size": {"terms": {"script": "'' + doc['parts.size'].value"}}});
    let aggs = json!({"all": {"global": {}, "aggs": tag}, "parts": {"nested": {"path": "parts"}, "aggs": sizes}});
    let found = &search(json!({"query": {"term": {"n": 1}}, "aggs": aggs}))["aggregations"];
    assert_eq!(of_buckets(&found["all"]["tag"], "/doc_count"), json!([["green", 20], ["red", 20]]));
    assert_eq!(of_buckets(&found["parts"]["size"], "/doc_count"), json!([["1", 1], ["99", 1]]));
}

#[test]
fn pipelines_compute_select_and_smooth_buckets() {
    let paths = json!({"total": "total", "count": "_count"});
    let found = aggregate(json!({"histogram": {"field": "n", "interval": 10}, "aggs": {
        "total": {"sum": {"field": "n"}},
        "mean": {"bucket_script": {"buckets_path": paths, "script": "params.total / params.count"}},
        "before": {"moving_fn": {"buckets_path": "mean", "window": 2, "script": "MovingFunctions.unweightedAvg(values)"}},
    }}));
    assert_eq!(
        of_buckets(&found, "/mean/value"),
        json!([[0.0, 4.5], [10.0, 14.5], [20.0, 24.5], [30.0, 34.5]])
    );
    assert_eq!(
        of_buckets(&found, "/before/value"),
        json!([[0.0, null], [10.0, 4.5], [20.0, 9.5], [30.0, 19.5]])
    );

    let script = json!({"source": "params.count < params.most", "params": {"most": 30}});
    let few = json!({"few": {"bucket_selector": {"buckets_path": {"count": "_count"}, "script": script}}});
    let found = aggregate(json!({"terms": {"field": "tags"}, "aggs": few}));
    assert_eq!(of_buckets(&found, "/doc_count"), json!([["green", 20], ["red", 20]]));
}
