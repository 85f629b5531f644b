//! Sends the requests that Grafana's Elasticsearch data source makes, as written from its source
//! code.

use serde_json::{Value, json};

use super::put_stream_template;
use crate::harness::shared;

const START: u64 = 1_769_853_600_000;
const END: u64 = START + 179_999;

#[test]
fn grafana_lists_fields_and_draws_logs_and_metrics_from_a_stream() {
    let node = shared().node(2);
    put_stream_template(
        node,
        "grafana",
        json!({"mappings": {"properties": {"level": {"type": "keyword"}}}}),
    );
    for (second, level, ms) in [(1, "info", 10), (2, "error", 30), (130, "info", 50)] {
        let event = json!({"@timestamp": START + second * 1000, "level": level, "ms": ms, "line": "disk full"});
        node.post("/grafana/_doc?refresh", event).ok();
        node.post("/grafana/_rollover", Value::Null).ok();
    }
    let mappings = node.get("/grafana/_mapping").ok();
    assert!(
        mappings
            .as_object()
            .unwrap()
            .values()
            .all(|it| it["mappings"]["properties"]["@timestamp"]["type"] == "date")
    );
    assert_eq!(
        node.get("/grafana/_field_caps?fields=*").ok()["fields"]["level"]["keyword"]["aggregatable"],
        true
    );

    let query = json!({"bool": {"filter": [
        {"range": {"@timestamp": {"format": "epoch_millis", "gte": START, "lte": END}}},
        {"query_string": {"analyze_wildcard": true, "query": "line:dis*"}},
    ]}});
    let minutes = json!({
        "field": "@timestamp",
        "fixed_interval": "60000ms",
        "format": "epoch_millis",
        "min_doc_count": 0,
        "extended_bounds": {"min": START, "max": END},
    });
    let logs = json!({
        "query": query,
        "size": 500,
        "script_fields": {},
        "docvalue_fields": ["@timestamp"],
        "fields": [{"field": "@timestamp", "format": "strict_date_optional_time_nanos"}],
        "sort": {"@timestamp": {"order": "desc", "unmapped_type": "boolean"}, "_doc": {"order": "desc"}},
        "highlight": {"fields": {"*": {}}, "pre_tags": ["@HIGHLIGHT@"], "post_tags": ["@/HIGHLIGHT@"], "fragment_size": i32::MAX},
        "aggs": {"1": {"date_histogram": minutes}},
    });
    let metrics = json!({"query": query, "size": 0, "aggs": {"3": {
        "terms": {"field": "level", "size": 10, "order": {"_key": "desc"}, "min_doc_count": 1},
        "aggs": {"2": {"date_histogram": minutes, "aggs": {"1": {"avg": {"field": "ms"}}}}},
    }}});
    let header = json!({"search_type": "query_then_fetch", "ignore_unavailable": true, "index": "grafana,grafana-absent"});
    let body = format!("{header}\n{logs}\n{header}\n{metrics}\n");
    let path = "/_msearch?max_concurrent_shard_requests=5&ignore_throttled=false";
    let reply =
        node.try_send("POST", path, &[("content-type", "application/x-ndjson")], body.as_bytes());
    let responses = &reply.unwrap().ok()["responses"];

    let newest = &responses[0]["hits"]["hits"][0];
    assert_eq!(newest["_source"]["ms"], 50, "{responses}");
    assert_eq!(newest["highlight"]["line"][0], "@HIGHLIGHT@disk@/HIGHLIGHT@ full");
    let volume = &responses[0]["aggregations"]["1"]["buckets"];
    assert_eq!([0, 1, 2].map(|minute| volume[minute]["doc_count"].clone()), [2, 0, 1]);
    let info = &responses[1]["aggregations"]["3"]["buckets"][0]["2"]["buckets"];
    assert_eq!(
        [0, 1, 2].map(|minute| info[minute]["1"]["value"].as_f64()),
        [Some(10.0), None, Some(50.0)]
    );
}
