//! Tests of the `_snapshot` API: taking, listing, restoring and deleting snapshots.

use serde_json::{Value, json};

use super::*;
use crate::harness::wait_until;

#[test]
fn a_snapshot_adds_only_what_is_new_and_outlives_its_base() {
    let (node, other) = (shared().node(0), shared().node(1));
    register(node, "basic", json!({}));
    node.create_index("basic", 3, 1, json!({"n": {"type": "long"}}));
    node.put("/basic/_settings", json!({"refresh_interval": -1})).ok();
    node.load("basic", numbers(100));
    let first = take(other, "basic/first", "basic");
    assert_eq!((&first["state"], &first["indices"]), (&json!("SUCCESS"), &json!(["basic"])));
    assert_eq!(first["shards"], json!({"total": 3, "failed": 0, "successful": 3}));

    node.delete("/basic/_doc/7").ok();
    node.put("/basic/_doc/8", json!({"late": "unrefreshed"})).ok();
    take(node, "basic/second", "basic");
    take(node, "basic/third", "basic");
    let sizes = other.get("/_cat/snapshots/basic?format=json&bytes=b&h=size,added_size").ok();
    let size = |row: usize, key: &str| sizes[row][key].as_str().unwrap().parse::<u64>().unwrap();
    assert_eq!((size(0, "added_size"), size(2, "added_size")), (size(0, "size"), 0));
    assert!((1..size(1, "size") / 2).contains(&size(1, "added_size")), "{sizes}");
    let status = &other.get("/_snapshot/basic/third/_status").ok()["snapshots"][0];
    assert_eq!(status["indices"]["basic"]["shards_stats"]["done"], 3);
    let newest = other.get("/_snapshot/basic/*,-third?order=desc&size=1&verbose=false").ok();
    assert_eq!(
        (&newest["snapshots"][0]["snapshot"], &newest["remaining"]),
        (&json!("second"), &json!(1))
    );

    node.delete("/_snapshot/basic/first,second").ok();
    other.get("/_snapshot/basic/first").fails(404, "snapshot_missing_exception");
    restore(other, "basic/third", json!({})).fails(400, "an open index with same name");
    let restored = restore(other, "basic/third", renamed("_again")).ok();
    assert_eq!(restored["snapshot"]["indices"], json!(["basic_again"]));
    assert_eq!(documents(other, "basic_again"), documents(node, "basic"));
    assert_eq!(node.get("/basic_again/_count?q=late:unrefreshed").ok()["count"], 1);

    node.wait_for_green("basic_again");
    assert_eq!(node.put("/basic_again/_doc/8", json!({"n": 8})).ok()["_version"], 3);
    node.post("/basic_again/_refresh", Value::Null).ok();
    for pod in ["sakuin-0", "sakuin-1"] {
        let found = node.get(&format!("/basic_again/_count?preference=_only_nodes:{pod}")).ok();
        assert_eq!(found["count"], 99);
    }
    node.delete("/_snapshot/basic/third").ok();
    assert_eq!(files_under(&repository_root().join("basic/data")).len(), 0);
}

#[test]
fn no_write_takes_the_name_or_alias_of_a_closed_index_that_a_restore_replaces() {
    let node = shared().node(0);
    register(node, "busy", json!({}));
    node.load("busy_1", numbers(5));
    node.put("/busy_1/_alias/busy", Value::Null).ok();
    take(node, "busy/one", "busy_1");
    for _ in 0..2 {
        node.post("/busy_1/_close", Value::Null).ok();
        let write = |node: &Client, turn: usize| {
            node.put(["/busy/_doc/more", "/busy_1/_doc/more"][turn % 2], json!({}))
        };
        crate::alias_swaps::failures_during(shared(), write, || {
            restore(node, "busy/one", Value::Null)
        });
        assert_eq!(node.put("/busy/_doc/more", json!({})).ok()["_index"], "busy_1");
        assert_eq!(documents(node, "busy").len(), 6);
    }
}

#[test]
fn a_resharded_index_comes_back_with_its_own_ranges_in_place_of_a_closed_one() {
    let node = shared().node(0);
    register(node, "cut", json!({}));
    node.create_index("cut", 2, 0, json!({}));
    node.load("cut", numbers(60));
    node.put("/cut/_settings", json!({"number_of_shards": 3})).ok();
    let mut during = 0..;
    wait_until("the reshard", || {
        let name = format!("cut/{}", during.next().unwrap());
        assert_eq!(take(node, &name, "cut")["state"], "SUCCESS");
        node.get(&format!("/_snapshot/{name}")).ok()["snapshots"][0]["shards"]["total"] == 3
    });
    let (saved, last) = (documents(node, "cut"), during.start - 1);
    node.delete("/cut/_doc/1").ok();
    node.post("/cut/_close", Value::Null).ok();
    let settings = json!({"index_settings": {"refresh_interval": "9s"}});
    restore(node, &format!("cut/{last}"), settings).ok();

    assert_eq!(documents(node, "cut"), saved);
    let found = node.post("/cut/_mget", json!({"ids": saved.keys().collect::<Vec<_>>()})).ok();
    assert!(found["docs"].as_array().unwrap().iter().all(|it| it["found"] == true));
    assert_eq!(
        node.get("/cut/_settings").ok()["cut"]["settings"]["index"]["refresh_interval"],
        "9s"
    );
    node.put("/cut/_settings", json!({"number_of_shards": 1})).ok();
    wait_until("another reshard", || node.get("/cut/_count").json()["_shards"]["total"] == 1);
    assert_eq!(documents(node, "cut").len(), 60);
}

#[test]
fn streams_aliases_and_templates_come_back_in_another_cluster() {
    let node = shared().node(0);
    register(node, "whole", json!({}));
    let template = json!({"index_patterns": ["whole-log*"], "data_stream": {}, "template": {"aliases": {"whole-all": {}}}});
    node.put("/_index_template/whole", template).ok();
    let append = |node: &Client, stream: &str| {
        node.post(&format!("/{stream}/_doc?refresh"), json!({"@timestamp": 1})).ok()["_index"]
            .take()
    };
    let oldest = append(node, "whole-log");
    node.post("/whole-log/_rollover", Value::Null).ok();
    let newest = append(node, "whole-log");
    node.put("/whole-books", json!({"aliases": {"whole-one": {"filter": {"term": {"n": 1}}}}}))
        .ok();
    node.load("whole-books", numbers(5));
    assert_eq!(take(node, "whole/all", "whole-*")["data_streams"], json!(["whole-log"]));

    let elsewhere = start(1, &[]);
    let node = elsewhere.node(0);
    let before = files_under(&repository_root().join("whole"));
    register(node, "whole", json!({"readonly": true}));
    restore(node, "whole/all", json!({"include_global_state": true})).ok();
    assert_eq!(append(node, "whole-log"), newest);
    assert_eq!(node.get("/whole-all/_count").ok()["count"], 3);
    assert_eq!(node.get("/whole-one/_count").ok()["count"], 1);
    node.post("/whole-log/_rollover", Value::Null).ok();

    let mut copy = renamed("2");
    (copy["indices"], copy["include_aliases"]) = (json!("whole-log"), json!(false));
    restore(node, "whole/all", copy).ok();
    assert_eq!(node.get("/whole-log2/_count").ok()["count"], 2);
    let alone = json!({"indices": [oldest], "rename_pattern": ".+", "rename_replacement": "alone"});
    restore(node, "whole/all", alone).ok();
    assert_eq!(node.get("/alone/_count").ok()["count"], 1);
    assert_eq!(node.get("/whole-all/_count").ok()["count"], 3);

    node.put("/_snapshot/whole/more", Value::Null).fails(400, "read-only");
    node.delete("/_snapshot/whole/all").fails(400, "read-only");
    assert!(files_under(&repository_root().join("whole")) == before);
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let (node, other) = (shared().node(0), shared().node(1));
    let outside = tempfile::tempdir().unwrap();
    for (kind, settings, phrase) in [
        ("fs", json!({"location": outside.path().join("x")}), "doesn't match any of the paths"),
        ("fs", json!({"location": "../x"}), "doesn't match any of the paths"),
        ("fs", json!({}), "needs a [location]"),
        ("fs", json!({"location": "x", "chunk_size": "1mb"}), "[chunk_size] is not supported"),
        ("s3", json!({"bucket": "bucket", "endpoint": "127.0.0.1:1"}), "[endpoint] cannot be set"),
        ("s3", json!({"bucket": "bucket", "client": "other"}), "[client: other] is not supported"),
        ("url", json!({}), "type [url] is not supported"),
    ] {
        node.put("/_snapshot/wrong?verify=false", json!({"type": kind, "settings": settings}))
            .fails(400, phrase);
    }
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
    other.get("/_snapshot/wrong").fails(404, "repository_missing_exception");

    register(node, "strict", json!({}));
    assert_eq!(
        other.get("/_snapshot/stri*").ok(),
        json!({"strict": {"type": "fs", "settings": {"location": "strict"}}})
    );
    assert!(other.get("/_cat/repositories").text().contains("strict"));
    assert_eq!(
        other.post("/_snapshot/strict/_verify", Value::Null).ok()["nodes"]
            .as_object()
            .unwrap()
            .len(),
        2
    );
    node.create_index("strict", 1, 0, json!({}));
    take(node, "strict/one", "strict");
    node.put("/_snapshot/strict/one", Value::Null).fails(400, "same name already exists");
    node.put("/_snapshot/strict/Two", Value::Null).fails(400, "must be lowercase");
    node.put("/_snapshot/strict/two", json!({"indices": "absent"})).fails(404, "index_not_found");
    node.put("/_snapshot/strict/two", json!({"feature_states": ["geoip"]}))
        .fails(400, "feature_states");
    node.delete("/_snapshot/strict/,").fails(400, "snapshot is missing");
    for (key, value, status, phrase) in [
        ("indices", json!("absent"), 404, "index_not_found"),
        ("partial", json!(true), 400, "[partial]"),
        ("rename_pattern", json!("("), 400, "[rename_pattern]"),
        ("rename_replacement", json!("A$1"), 400, "must be lowercase"),
        ("rename_replacement", json!("a$2"), 400, "names no group"),
        ("index_settings", json!({"number_of_shards": 2}), 400, "number_of_shards"),
        ("index_settings", json!({"mapping.coerce": false}), 400, "final setting"),
    ] {
        let mut body = renamed("-copy");
        body[key] = value;
        restore(node, "strict/one", body).fails(status, phrase);
    }
    node.get("/strict-copy").fails(404, "index_not_found");

    node.delete("/_snapshot/strict").ok();
    other.get("/_snapshot/strict/one").fails(404, "repository_missing_exception");
    register(other, "strict", json!({}));
    assert_eq!(state(node, "strict/one"), "SUCCESS");
}
