//! Documents like a web server's parsed logs, which between them need every section of a segment,
//! and searches that read all of those. A frozen fixture holds them, so they must never change.

use serde_json::{Value, json};

use super::Client;

pub const ACCESS_LOGS: usize = 2_500;

pub fn access_log_fields() -> Value {
    json!({
        "@timestamp": {"type": "date"},
        "client": {"type": "ip"},
        "path": {"type": "keyword"},
        "tags": {"type": "keyword"},
        "bytes": {"type": "long"},
        "seconds": {"type": "float"},
        "message": {"type": "match_only_text"},
        "note": {"type": "text"},
        "rare": {"type": "text"},
        "hops": {"type": "nested", "properties": {"host": {"type": "keyword"}}},
    })
}

pub fn access_logs() -> impl Iterator<Item = Value> {
    (0..ACCESS_LOGS as u64).map(|n| {
        let draw = |salt: u64, below: u64| {
            let mixed = (n * 31 + salt + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 33) % below
        };
        let time =
            format!("{:02}:{:02}:{:02}.{:03}", n / 900, n / 15 % 60, n % 15 * 4, draw(0, 1000));
        let client = format!("10.0.{}.{}", draw(1, 4), draw(2, 200));
        let (path, bytes) = (format!("/docs/{}/p{}", draw(3, 9), draw(4, 90)), draw(5, 90_000));
        let verb = ["GET", "GET", "PUT"][draw(6, 3) as usize];
        let words = |salt| {
            Vec::from_iter((0..3 + draw(salt, 9)).map(|it| format!("w{}", draw(salt + it, 30))))
        };
        let mut log = json!({
            "@timestamp": format!("2026-03-01T{time}Z"),
            "client": client,
            "path": path,
            "bytes": bytes,
            "seconds": draw(7, 5000) as f64 / 100.0,
            "message": format!("{client} [2026-03-01 {time}] \"{verb} {path} HTTP/1.1\" {bytes}"),
            "note": words(8).join(" "),
        });
        if n % 3 > 0 {
            log["tags"] = words(19)[..1 + n as usize % 3].into();
        }
        if n % 50 == 0 {
            log["rare"] = words(20).join(" ").into();
            log["hops"] = json!([{"host": "edge"}, {"host": format!("app-{}", n % 4)}]);
        }
        log
    })
}

pub fn access_log_searches() -> Vec<Value> {
    let aggs = json!({
        "tags": {"terms": {"field": "tags", "size": 99}},
        "clients": {"terms": {"field": "client", "size": 999}},
        "paths": {"terms": {"field": "path", "size": 999}},
        "bytes": {"stats": {"field": "bytes"}},
        "slowest": {"max": {"field": "seconds"}},
        "hours": {"date_histogram": {"field": "@timestamp", "fixed_interval": "1h"}},
    });
    let queries = [
        json!({"match": {"note": "w1 w2"}}),
        json!({"match": {"rare": "w1 w2"}}),
        json!({"intervals": {"note": {"prefix": {"prefix": "w"}}}}),
        json!({"match_phrase": {"message": "put docs 3"}}),
        json!({"multi_match": {"query": "1", "type": "phrase_prefix", "fields": ["message"]}}),
        json!({"regexp": {"message": ".*[0-9a-z]"}}),
        json!({"regexp": {"path": ".*[0-9]"}}),
        json!({"nested": {"path": "hops", "query": {"term": {"hops.host": "app-2"}}}}),
    ];
    let sort = json!(["_score", {"@timestamp": "desc"}]);
    let searches = queries.map(|query| json!({"query": query, "sort": sort}));
    let all = json!({"size": ACCESS_LOGS, "sort": "@timestamp", "version": true});
    searches.into_iter().chain([json!({"size": 0, "aggs": aggs}), all]).collect()
}

/// What must be equal between two indices with the same documents.
pub fn answer_of(mut reply: Value) -> Value {
    assert_eq!(reply["_shards"]["failed"], 0, "{}", reply["_shards"]);
    for hit in reply["hits"]["hits"].as_array_mut().unwrap() {
        hit["_index"].take();
    }
    json!([reply["hits"], reply["aggregations"]])
}

pub fn access_log_answers(node: &Client, index_and_search: &str) -> Vec<Value> {
    let searches = access_log_searches().into_iter();
    searches.map(|search| answer_of(node.post(index_and_search, search).ok())).collect()
}

/// Creates an index of one shard and one flushed segment.
pub fn load_access_logs(node: &Client, index: &str, settings: Value) {
    let mappings = json!({"properties": access_log_fields()});
    node.put(&format!("/{index}"), json!({"settings": settings, "mappings": mappings})).ok();
    node.wait_for_green(index);
    node.load(index, access_logs());
    node.post(&format!("/{index}/_forcemerge?max_num_segments=1"), Value::Null).ok();
}
