//! Tests of `_cluster/settings`: the settings that are implemented, that have no effect, and that
//! are refused. `destructive.rs` tests their scopes and durability.

use serde_json::{Value, json};

use crate::harness::{Client, Cluster, Response};

fn set(node: &Client, settings: Value) -> Response {
    node.put("/_cluster/settings?flat_settings", json!({"persistent": settings}))
}

#[test]
fn auto_create_index_governs_every_write_and_limits_change_on_every_node() {
    let cluster = Cluster::start(2);
    let (node, other) = (cluster.node(0), cluster.node(1));
    let write = |index: &str| other.post(&format!("/{index}/_doc"), json!({"@timestamp": 0}));
    node.put("/_index_template/s", json!({"index_patterns": "stream*", "data_stream": {}})).ok();
    node.put("/_index_template/o", json!({"index_patterns": "own", "allow_auto_create": true}))
        .ok();
    node.load("old", (0..5).map(|n| json!({"n": n})));

    set(node, json!({"action.auto_create_index": false})).ok();
    let refusal = "and [action.auto_create_index] is [false]";
    write("new").fails(404, refusal);
    write("stream").fails(404, refusal);
    other.post("/new/_update/1", json!({"doc": {}, "doc_as_upsert": true})).fails(404, refusal);
    let bulk = other.send("POST", "/_bulk", "{\"index\":{\"_index\":\"new\"}}\n{}\n").ok();
    assert_eq!(bulk["items"][0]["index"]["status"], 404);
    let copy = json!({"source": {"index": "old"}, "dest": {"index": "new"}});
    assert!(other.post("/_reindex", copy).text().contains(refusal));
    other.get("/new").fails(404, "no such index");
    other.put("/explicit", Value::Null).ok();
    other.put("/_data_stream/stream-1", Value::Null).ok();
    for allowed in ["own", "explicit", "stream-1"] {
        write(allowed).ok();
    }
    set(node, json!({"action": {"auto_create_index": "-logs-x*, +logs-*,stream"}})).ok();
    write("logs-x1").fails(404, "contains [-logs-x*] which forbids");
    write("new").fails(404, "doesn't match");
    write("logs-1").ok();
    write("stream").ok();

    let terms = json!({"size": 0, "aggs": {"n": {"terms": {"field": "n"}}}});
    // JanusGraph does this when it starts.
    set(node, json!({"search.max_open_scroll_context": i32::MAX})).ok();
    set(node, json!({"search.max_open_scroll_context": null})).ok();
    set(node, json!({"search.max_buckets": 3})).ok();
    other.post("/old/_search?request_cache=false", terms.clone()).fails(400, "search.max_buckets");
    set(node, json!({"*": null})).ok();
    other.post("/old/_search", terms).ok();
    write("new").ok();
}

#[test]
fn each_setting_is_stored_warned_of_or_refused_and_a_manifest_wins() {
    let declared = json!({"settings": {"action": {"auto_create_index": "+a*"}}});
    let cluster = Cluster::start_declared(1, declared, "");
    let node = cluster.node(0);
    let reply = set(node, json!({"cluster.routing.allocation.enable": "primaries"}));
    let warning = reply.headers["warning"].to_str().unwrap();
    assert!(warning.contains("cluster.routing.allocation.enable"), "{warning}");
    let reply =
        set(node, json!({"cluster.metadata.owner": "ops", "cluster.blocks.read_only": false}));
    assert_eq!(reply.ok()["persistent"]["cluster.blocks.read_only"], "false");
    assert!(!reply.headers.contains_key("warning"));
    for (name, value, status, reason) in [
        ("cluster.blocks.read_only", "true", 400, "not supported by sakuin"),
        ("cluster.routing.allocation.exclude._name", "a", 400, "spec.excludePods"),
        ("cluster.routing.allocation.enable", "some", 400, "[some]"),
        ("cluster.routing.allocation.disk.watermark.low", "much", 400, "[much]"),
        ("http.max_content_length", "1mb", 400, "not dynamically updateable"),
        ("search.max_buckets", "-1", 400, "takes a value from"),
        ("clustre.name", "a", 400, "not recognized"),
        ("action.auto_create_index", "a,,b", 400, "[a,,b]"),
        ("cluster.metadata.long", &"x".repeat(70_000), 400, "at most"),
        ("action.auto_create_index", "true", 409, "SearchCluster [sakuin]"),
    ] {
        set(node, json!({name: value, "cluster.metadata.owner": "other"})).fails(status, reason);
    }
    node.put("/b/_doc/1", json!({})).fails(404, "doesn't match");
    set(node, json!({"cluster.blocks.*": null})).ok();

    let all = node.get("/_cluster/settings?include_defaults").ok();
    let routing = json!({"allocation": {"enable": "primaries"}});
    let own = json!({"metadata": {"owner": "ops"}, "routing": routing});
    assert_eq!(all["persistent"], json!({"action": {"auto_create_index": "+a*"}, "cluster": own}));
    let allocation = &all["defaults"]["cluster"]["routing"]["allocation"];
    assert_eq!(allocation["enable"], Value::Null);
    assert!(allocation["disk"]["watermark"]["flood_stage"].as_str().unwrap().ends_with("mb"));
    assert_eq!(all["defaults"]["search"]["max_buckets"], "65536");
}
