//! Tests of structured logs, request ids and the slow log.

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::{Cluster, program, shared};

/// The lines about one request. They are written before its reply is.
fn lines_about(log: &NamedTempFile, id: &str, message: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(log).unwrap();
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let lines = whole.map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter(|line| line["request_id"] == id && line["message"] == message).collect()
}

#[test]
fn a_requests_id_follows_it_to_other_nodes_and_into_the_slow_log() {
    let log = NamedTempFile::new().unwrap();
    let cluster = Cluster::start_logging(2, "warn,sakuin::request=debug", log.path());
    let node = cluster.node(0);
    node.create_index("slow", 2, 0, json!({}));
    node.load("slow", (0..20).map(|n| json!({"n": n})));
    let send = |id: &str, path: &str, body: &str| {
        let headers = [("x-opaque-id", id), ("content-type", "application/json")];
        node.try_send("POST", path, &headers, body.as_bytes()).unwrap().ok();
    };
    let query = r#"{"size": 20}"#;

    let id = r#"my "own" id"#;
    send(id, "/slow/_search", query);
    let [request] = &lines_about(&log, id, "request")[..] else { panic!("not one line") };
    assert_eq!([&request["node"], &request["path"]], ["sakuin-0", "/slow/_search"]);
    let calls = lines_about(&log, id, "call");
    assert_eq!([&calls[0]["node"], &calls[0]["call"]], ["sakuin-1", "search.query"]);
    assert!(lines_about(&log, id, "slow shard").is_empty());

    let deletions: String =
        (20..40).map(|id| format!("{}\n", json!({"delete": {"_id": id.to_string()}}))).collect();
    let bulk = node.send("POST", "/slow/_bulk", &deletions);
    let made_up = bulk.headers["x-opaque-id"].to_str().unwrap();
    assert_eq!(lines_about(&log, made_up, "call")[0]["call"], "documents.write");

    let thresholds = json!({"query.info": "0ms", "query.warn": "1h", "fetch.warn": "1h"});
    node.put("/slow/_settings", json!({"index.search.slowlog.threshold": thresholds})).ok();
    send("first", "/slow/_search", query);
    let mut shards = lines_about(&log, "first", "slow shard");
    shards.sort_by_key(|line| line["node"].to_string());
    let facts =
        shards.iter().map(|it| json!([it["node"], it["index"], it["phase"], it["threshold"]]));
    let expected = ["sakuin-0", "sakuin-1"].map(|node| json!([node, "slow", "query", "info"]));
    assert_eq!(facts.collect::<Vec<_>>(), expected);
    let [search] = &lines_about(&log, "first", "slow search")[..] else { panic!("not one line") };
    assert_eq!([&search["source"], &search["threshold"]], [query, "info"]);

    let thresholds = json!({"query.info": null, "fetch.warn": "0ms"});
    node.put("/slow/_settings", json!({"index.search.slowlog.threshold": thresholds})).ok();
    send("second", "/slow/_msearch", &format!("{{}}\n{{\"size\": 0}}\n{{}}\n{query}\n"));
    let shards = lines_about(&log, "second", "slow shard");
    assert!(!shards.is_empty() && shards.iter().all(|line| line["phase"] == "fetch"));
    let [search] = &lines_about(&log, "second", "slow search")[..] else { panic!("not one line") };
    assert_eq!([&search["source"], &search["threshold"]], [query, "warn"]);
    assert!(node.get("/_metrics").text().contains("\nsakuin_slow_searches_total 2.0\n"));
}

#[test]
fn no_node_that_is_starting_is_taken_for_an_older_release() {
    let log = NamedTempFile::new().unwrap();
    let _cluster = Cluster::start_logging(5, "warn", log.path());
    let warnings = std::fs::read_to_string(&log).unwrap();
    assert!(!warnings.contains("cluster version"), "{warnings}");
}

#[test]
fn a_threshold_or_a_log_format_that_makes_no_sense_is_refused() {
    let settings = json!({"index.search.slowlog.threshold.query.warn": "soon"});
    shared().node(0).put("/slow-refused", json!({"settings": settings})).fails(400, "soon");

    let mut command = std::process::Command::new(program());
    let done = command.args(["completions", "bash"]).env("SAKUIN_LOG_FORMAT", "xml").output();
    let messages = String::from_utf8(done.unwrap().stderr).unwrap();
    assert!(messages.contains("must be json or text"), "{messages}");
}
