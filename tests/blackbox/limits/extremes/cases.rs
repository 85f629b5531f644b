//! Tests of particular requests that are known to need much memory or CPU.

use std::time::Duration;

use serde_json::{Value, json};

use super::MeteredNode;
use super::documents::{TAGS, prose, tagged};
use crate::harness::wait_until;

#[test]
fn a_sum_for_each_of_many_tags_of_one_document_with_many_numbers() {
    let metered = MeteredNode::start(512);
    let node = metered.node();
    node.create_index("it", 1, 0, json!({"tags": {"type": "keyword"}, "longs": {"type": "long"}}));
    node.load("it", [tagged(50_000)]);
    let sums = |size: usize| {
        let sum = json!({"sum": {"sum": {"field": "longs"}}});
        json!({"tags": {"terms": {"field": "tags", "size": size, "order": {"sum": "desc"}}, "aggs": sum}})
    };
    let reply = node.post("/it/_search?size=0", json!({"aggs": sums(TAGS)})).ok();
    let buckets = reply["aggregations"]["tags"]["buckets"].as_array().unwrap();
    assert_eq!(buckets.len(), TAGS);
    assert!(buckets.iter().all(|it| it["sum"]["value"] == 49_999.0 * 25_000.0));
    metered.check_memory("the sums");

    let endless = json!({"aggs": {"again": {"terms": {"field": "tags"}, "aggs": sums(10)}}});
    assert_eq!(node.post("/it/_search?timeout=100ms", endless.clone()).ok()["timed_out"], true);
    assert!(metered.cpu_until_idle() < Duration::from_secs(1));
    assert_eq!(metered.send_or_hang_up("/it/_search", &endless, Duration::from_millis(200)), None);
    assert!(metered.cpu_until_idle() < Duration::from_secs(1));
    metered.check_memory("the cancelled sums");
}

#[test]
fn the_reply_of_an_aggregation_is_counted_as_it_is_put_together() {
    let metered = MeteredNode::start(256);
    let node = metered.node();
    node.create_index("it", 1, 0, json!({"n": {"type": "long"}}));
    node.load("it", [0, 59_999].map(|n| json!({"n": n})));
    let search = |children: Value| {
        let each = json!({"histogram": {"field": "n", "interval": 1}, "aggs": children});
        node.post("/it/_search?size=0", json!({"aggs": {"each": each}}))
    };
    let stats = json!({"extended_stats": {"field": "n"}});
    let reply = search(json!({"stats": stats})).ok();
    assert_eq!(reply["aggregations"]["each"]["buckets"][59_999]["stats"]["max"], 59_999.0);
    let percents: Value = (0..100).collect();
    for children in [
        json!({"stats": stats, "again": stats, "page": {"bucket_sort": {"from": 1}}}),
        json!({"ranks": {"percentiles": {"field": "n", "percents": percents, "keyed": false}}}),
        json!({"sum": {"sum": {"field": "n"}, "meta": {"note": "n".repeat(10_000)}}}),
    ] {
        search(children).fails(413, "node.memory_limit");
    }
    metered.check_memory("the buckets");
}

#[test]
fn an_explanation_stops_when_its_client_disconnects() {
    let metered = MeteredNode::start(512);
    metered.node().load("it", [json!({"text": "word ".repeat(300_000)})]);
    let phrase = json!({"match_phrase": {"text": {"query": "word ".repeat(500), "slop": 1_000}}});
    let (body, timeout) = (json!({"query": phrase}), Duration::from_millis(300));
    assert_eq!(metered.send_or_hang_up("/it/_explain/0", &body, timeout), None);
    assert!(metered.cpu_until_idle() < Duration::from_secs(1));
}

#[test]
fn filtering_a_source_stops_when_its_client_disconnects() {
    let metered = MeteredNode::start(512);
    metered.node().create_index(
        "it",
        1,
        0,
        json!({"opaque": {"type": "object", "enabled": false}}),
    );
    let keys: Value = (0..100_000).map(|n| (format!("key{n}"), json!(n))).collect();
    metered.node().load("it", [json!({"opaque": keys})]);
    let excludes: Value = (0..1_000).map(|n| format!("*.other{n}")).collect();
    let (body, timeout) = (json!({"_source": {"excludes": excludes}}), Duration::from_millis(300));
    assert_eq!(metered.send_or_hang_up("/it/_search", &body, timeout), None);
    assert!(metered.cpu_until_idle() < Duration::from_secs(1));
}

#[test]
fn four_searches_highlight_a_field_of_eight_megabytes() {
    let metered = MeteredNode::start(512);
    let node = metered.node();
    node.create_index("it", 1, 0, json!({"text": {"type": "text", "index_options": "offsets"}}));
    node.load("it", [json!({"text": format!("{} The needle is last.", prose(8_000_000))})]);
    let search = |word: &str| {
        let highlight = json!({"fields": {"text": {}}});
        let body = json!({"query": {"match": {"text": word}}, "highlight": highlight});
        let reply = node.post("/it/_search?_source=false", body).ok();
        let fragment = reply["hits"]["hits"][0]["highlight"]["text"][0].as_str().unwrap();
        assert!(fragment.contains(&format!("<em>{word}</em>")), "{fragment}");
    };
    std::thread::scope(|threads| {
        for word in ["needle", "word", "needle", "word"] {
            threads.spawn(move || search(word));
        }
    });
    metered.check_memory("highlighting");
}

#[test]
fn ordinals_do_not_pile_up_over_refreshes_and_go_with_their_index() {
    const KEYWORDS: usize = 500_000;
    let metered = MeteredNode::start(512);
    let node = metered.node();
    node.create_index("it", 1, 0, json!({"key": {"type": "keyword"}}));
    let keys = |from: usize| (from..from + 1_000).map(|n| format!("key-{n}")).collect::<Value>();
    node.load("it", (0..KEYWORDS).step_by(1_000).map(|from| json!({"key": keys(from)})));
    let aggs =
        json!({"count": {"cardinality": {"field": "key"}}, "first": {"terms": {"field": "key"}}});
    for round in 0..50 {
        node.post("/it/_doc?refresh", json!({"key": format!("new-{round}")})).ok();
        let pit = node.post("/it/_pit?keep_alive=10m", Value::Null).ok();
        let reply =
            node.post("/_search?size=0", json!({"pit": {"id": pit["id"]}, "aggs": aggs})).ok();
        let count = reply["aggregations"]["count"]["value"].as_u64().unwrap() as usize;
        assert!(count.abs_diff(KEYWORDS) < KEYWORDS / 30, "{count}");
    }
    assert!(metered.check_memory("the ordinals") < metered.limit / 2);
    node.delete("/it").ok();
    wait_until("the ordinals to be freed", || metered.reserved() < 1 << 20);
}
