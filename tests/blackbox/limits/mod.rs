//! Tests of a node's limits: each refusal names its setting, and the setting changes the limit.

mod clients;
#[cfg(target_os = "linux")]
mod extremes;
mod memory;
mod overload;

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::harness::{Client, Cluster, Response, gzip, shared};

const GZIP: [(&str, &str); 2] =
    [("content-type", "application/json"), ("content-encoding", "gzip")];

fn start(nodes: usize, limits: &[&str]) -> Cluster {
    Cluster::start_with(nodes, &limits.iter().flat_map(|it| ["--limit", it]).collect::<Vec<_>>())
}

/// Zero once the process is gone.
fn anonymous_memory(pid: i32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let size = status.split_whitespace().skip_while(|word| *word != "RssAnon:").nth(1);
    size.map_or(0, |kib| kib.parse::<u64>().unwrap() << 10)
}

fn low_limits() -> &'static Client {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let cluster = start(
            1,
            &[
                "http.max_content_length=64kb",
                "indices.query.bool.max_nested_depth=3",
                "indices.query.bool.max_clause_count=10",
                "search.max_buckets=15",
                "search.max_open_scroll_context=2",
                "cluster.max_indices=3",
                "cluster.max_shards_per_node=5",
            ],
        );
        cluster
            .node(0)
            .load("words", (0..20).map(|n| json!({"n": n, "text": format!("a word{n}")})));
        cluster
    });
    CLUSTER.node(0)
}

fn search(query: Value) -> Response {
    low_limits().post("/words/_search", json!({"query": query}))
}

#[test]
fn a_body_is_measured_before_and_after_decompression() {
    let body = |bytes: usize| format!("{{}}{}", " ".repeat(bytes - 2));
    let named = "[64kb] ([http.max_content_length])";
    low_limits().send("POST", "/words/_search", &body(65_536)).ok();
    low_limits().send("POST", "/words/_search", &body(65_537)).fails(413, named);
    let compressed = |bytes| {
        low_limits()
            .try_send("POST", "/words/_search", &GZIP, &gzip(body(bytes).as_bytes()))
            .unwrap()
    };
    compressed(65_536).ok();
    compressed(65_537).fails(413, named);
}

#[test]
fn depth_clauses_and_expansions() {
    let nested =
        |depth| (1..depth).fold(json!({"match_all": {}}), |it, _| json!({"bool": {"must": it}}));
    search(nested(3)).ok();
    search(nested(4)).fails(400, "indices.query.bool.max_nested_depth");
    search(json!({"prefix": {"text": "word"}})).ok();
    search(
        json!({"match_phrase_prefix": {"text": {"query": "a word9", "max_expansions": 1_000_000}}}),
    )
    .ok();
    for query in [
        json!({"match": {"text": "a ".repeat(11)}}),
        json!({"query_string": {"query": "a ".repeat(11)}}),
        json!({"prefix": {"text": {"value": "word", "rewrite": "scoring_boolean"}}}),
        json!({"match_phrase_prefix": {"text": "a word"}}),
        json!({"fuzzy": {"text": {"value": "word1", "fuzziness": 2}}}),
    ] {
        search(query).fails(400, "indices.query.bool.max_clause_count");
    }
}

#[test]
fn buckets_pages_and_fields() {
    let terms = |size| json!({"aggs": {"it": {"terms": {"field": "n", "size": size}}}});
    low_limits().post("/words/_search", terms(15)).ok();
    low_limits().post("/words/_search", terms(16)).fails(400, "[15] ([search.max_buckets])");
    low_limits().get("/words/_search?size=10001").fails(400, "index.max_result_window");
    search(json!({"regexp": {"text": "a".repeat(1001)}})).fails(400, "index.max_regex_length");
    let wide: Value = (0..1001).map(|n| (format!("f{n}"), json!(1))).collect();
    low_limits().post("/words/_doc", wide).fails(400, "index.mapping.total_fields.limit");
    let deep = (0..21).fold(json!(1), |it, _| json!({"a": it}));
    low_limits().post("/words/_doc", deep).fails(400, "index.mapping.depth.limit");
}

#[test]
fn cursors() {
    let open = || low_limits().post("/words/_pit?keep_alive=5m", Value::Null);
    let [first, _] = [open().ok(), open().ok()];
    let refused = open();
    refused.fails(429, "[2] ([search.max_open_scroll_context])");
    assert_eq!(refused.headers["retry-after"], "1");
    low_limits().send("DELETE", "/_pit", &json!({"id": first["id"]}).to_string()).ok();
    open().ok();
}

#[test]
fn indices_and_shards() {
    let create =
        |name, shards| low_limits().put(name, json!({"settings": {"number_of_shards": shards}}));
    create("/wide", 5).fails(400, "[5] ([cluster.max_shards_per_node])");
    create("/second", 1).ok();
    let grow = json!({"number_of_shards": 5});
    low_limits().put("/second/_settings", grow).fails(400, "cluster.max_shards_per_node");
    create("/third", 1).ok();
    create("/fourth", 1).fails(400, "[3] ([cluster.max_indices])");
    low_limits().post("/by-writing/_doc", json!({})).fails(400, "cluster.max_indices");
}

#[test]
fn the_deepest_query_that_is_allowed_reaches_a_peer() {
    let node = shared().node(0);
    node.create_index("limits-deep", 3, 0, json!({"n": {"type": "long"}}));
    node.load("limits-deep", (0..30).map(|n| json!({"n": n})));
    let wrap = |it, n| json!({"bool": {"must": it, "should": {"term": {"n": n}}}});
    let query = (0..29).fold(json!({"range": {"n": {"gte": 0}}}), wrap);
    let reply = node.post("/limits-deep/_search", json!({"query": query})).ok();
    assert_eq!(reply["hits"]["total"]["value"], 30);
}

#[test]
fn an_mget_has_no_limit_on_its_number_of_ids() {
    let path = "/words/_mget?_source=false";
    let reply =
        low_limits().post(path, json!({"ids": (0..2500).map(|n| n % 21).collect::<Value>()})).ok();
    let found = reply["docs"].as_array().unwrap().iter().map(|doc| doc["found"] == true);
    assert!(found.eq((0..2500).map(|n| n % 21 < 20)));
}

#[test]
fn the_patterns_of_a_query_share_one_determinization_budget() {
    // None has too many states, but each state is a large set.
    let regexp = |n| json!({"regexp": {"text": format!("(.?){{{n}}}")}});
    let any =
        |count| json!({"bool": {"should": (900..).take(count).map(regexp).collect::<Value>()}});
    assert_eq!(search(regexp(100)).ok()["hits"]["total"]["value"], 20);
    search(any(9)).fails(400, "would take too much effort");
    let query: String = (900..909).map(|n| format!("text:/(.?){{{n}}}/ ")).collect();
    search(json!({"query_string": {"query": query, "lenient": true}}))
        .fails(400, "would take too much effort");
}
