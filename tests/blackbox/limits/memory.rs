//! Tests of the memory budget: a 413 for a request that can never fit, and a 429 for one that does
//! not fit now.

use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use super::{GZIP, start};
use crate::harness::{gzip, wait_for, wait_until};

const NAMED: &str = "[128mb] ([node.memory_limit])";

#[test]
fn a_small_request_that_would_grow_too_large_is_refused() {
    let cluster = start(1, &["node.memory_limit=128mb"]);
    let node = cluster.node(0);
    let zeros = format!("[{}0]", "0,".repeat(1 << 20));
    for (path, body) in [
        ("/it/_bulk", "{\"index\":{}}\n{}\n".repeat(200_000)),
        ("/_search", format!(r#"{{"query":{{"ids":{{"values":{zeros}}}}}}}"#)),
        ("/_msearch", format!("{{}}\n{{\"stats\":{zeros}}}\n")),
        ("/it/_mget", format!(r#"{{"ids":{zeros}}}"#)),
        ("/it/_doc", json!({"text": "a ".repeat(2 << 20)}).to_string()),
    ] {
        node.send("POST", path, &body).fails(413, NAMED);
    }
    node.send("POST", "/it/_update/1", &format!(r#"{{"_source":{zeros}}}"#)).fails(400, "[65536]");
    // Whether the budget or the measured memory stops it first depends on the allocator.
    let inflated =
        node.try_send("POST", "/_bulk", &GZIP, &gzip(&[b' '; 1 << 20]).repeat(90)).unwrap();
    assert!(matches!(inflated.status, 413 | 429) && inflated.text().contains(NAMED));
    wait_until("memory to be given back", || node.post("/it/_doc", json!({})).status == 201);
}

#[test]
fn the_output_of_analysis_and_copy_to_is_counted_as_it_grows() {
    let cluster = start(1, &["node.memory_limit=128mb"]);
    let node = cluster.node(0);
    let grams = json!({"type": "ngram", "min_gram": 1, "max_gram": 50});
    let longer = json!({"type": "mapping", "mappings": [format!("a => {}", "b".repeat(1000))]});
    let analysis = json!({
        "tokenizer": {"grams": grams},
        "analyzer": {"grams": {"tokenizer": "grams"}},
        "char_filter": {"longer": longer},
        "normalizer": {"longer": {"char_filter": ["longer"]}},
    });
    let properties = json!({
        "grams": {"type": "text", "analyzer": "grams"},
        "copied": {"type": "keyword", "copy_to": vec!["copy"; 500]},
        "copy": {"type": "keyword"},
        "longer": {"type": "keyword", "normalizer": "longer"},
    });
    let settings = json!({"max_ngram_diff": 50, "analysis": analysis});
    node.put("/it", json!({"settings": settings, "mappings": {"properties": properties}})).ok();
    let text = "a".repeat(100_000);
    for (path, body) in [
        ("/it/_doc", json!({"grams": text})),
        ("/it/_doc", json!({"longer": text})),
        ("/it/_doc", json!({"copied": vec![&text[..10_000]; 10]})),
        ("/it/_search", json!({"query": {"match": {"grams": text}}})),
        ("/it/_search", json!({"query": {"query_string": {"query": text, "lenient": true}}})),
        ("/_analyze", json!({"tokenizer": "keyword", "char_filter": [longer], "text": text})),
    ] {
        // Whether the budget or the measured memory stops it first depends on the allocator.
        let reply = node.post(path, body);
        assert!(matches!(reply.status, 413 | 429) && reply.text().contains(NAMED), "{path}");
    }
    let fits = json!({"grams": text[..2000], "copied": "a"});
    wait_until("room", || node.post("/it/_doc", fits.clone()).status == 201);

    let repeats =
        json!({"type": "pattern_replace", "pattern": ".+", "replacement": "$0".repeat(17)});
    node.post("/_analyze", json!({"tokenizer": "keyword", "filter": [repeats], "text": "a"}))
        .fails(400, "more than 16");
}

#[test]
fn while_others_hold_the_budget_a_request_gets_a_429() {
    let cluster = start(1, &["node.memory_limit=128mb", "http.client_timeout=10m"]);
    let node = cluster.node(0);
    // Its parsed JSON is estimated at about 40 MiB, of the 66 that new requests may hold together.
    let body = format!(r#"{{"query":{{"match":{{"text":"{}"}}}}}}"#, ",".repeat(190_000));
    let search = || node.send("POST", "/_search", &body);
    wait_until("room", || search().status == 200);

    let mut holder = TcpStream::connect(node.url.trim_start_matches("http://")).unwrap();
    write!(holder, "POST /_bulk HTTP/1.1\r\ncontent-length: {}\r\n\r\n", 33 << 20).unwrap();
    holder.write_all(&vec![b' '; 32 << 20]).unwrap();
    let refused = wait_for("a refusal", || Some(search()).filter(|reply| reply.status != 200));
    refused.fails(429, NAMED);
    assert_eq!(refused.headers["retry-after"], "1");
    node.get("/_cluster/health").ok();

    drop(holder);
    wait_until("room", || search().status == 200);
}
