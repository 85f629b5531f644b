//! Tests of index templates, and of rolling an alias over to a new index.

use serde_json::{Value, json};

use crate::harness::{Client, Cluster, shared, wait_until};

fn put_template(node: &Client, name: &str, pattern: &str, priority: u32, shards: u32) {
    let template = json!({"settings": {"number_of_shards": shards}});
    let body = json!({"index_patterns": pattern, "priority": priority, "template": template});
    node.put(&format!("/_index_template/{name}"), body).ok();
}

fn shards_after_a_write(node: &Client, index: &str) -> Value {
    node.put(&format!("/{index}/_doc/1"), json!({})).ok();
    node.get(&format!("/{index}/_settings")).ok()[index]["settings"]["index"]["number_of_shards"]
        .take()
}

#[test]
fn writers_that_race_get_one_index_made_from_its_template() {
    let node = shared().node(0);
    let component =
        json!({"mappings": {"properties": {"level": {"type": "keyword"}, "n": {"type": "long"}}}});
    node.put("/_component_template/tp-base", json!({"template": component})).ok();
    let own = json!({"mappings": {"properties": {"n": {"type": "short"}}}, "aliases": {"of-{index}": {}}});
    let template =
        json!({"index_patterns": "tp-logs-*", "composed_of": ["tp-base"], "template": own});
    node.put("/_index_template/tp-logs", template).ok();
    let simulated = node.post("/_index_template/_simulate_index/tp-logs-1", Value::Null).ok();

    std::thread::scope(|scope| {
        for writer in shared().nodes().chain(shared().nodes()) {
            scope.spawn(|| writer.post("/tp-logs-1/_doc?refresh", json!({"level": "a b"})).ok());
        }
    });
    assert_eq!(node.get("/of-tp-logs-1/_count").ok()["count"], 6);
    let mappings = &node.get("/tp-logs-1/_mapping").ok()["tp-logs-1"]["mappings"];
    assert_eq!(
        *mappings,
        json!({"properties": {"level": {"type": "keyword"}, "n": {"type": "short"}}})
    );
    assert_eq!(simulated["template"]["mappings"], *mappings);

    node.delete("/_component_template/tp-base").fails(400, "still in use");
    node.delete("/_index_template/tp-logs").ok();
    node.delete("/_component_template/tp-base").ok();
    shared().node(1).get("/_index_template/tp-logs").fails(404, "tp-logs");
}

#[test]
fn templates_of_equal_priority_clash_only_over_a_name_that_both_match() {
    let node = shared().node(1);
    put_template(node, "tp-some", "app-*-some-*", 0, 2);
    put_template(node, "tp-other", "app-*-some_other-*", 0, 3);
    assert_eq!(shards_after_a_write(node, "app-x-some-1"), "2");
    assert_eq!(shards_after_a_write(node, "app-x-some_other-1"), "3");
    node.put("/app-x-some-some_other-1", Value::Null).fails(400, "[tp-other, tp-some]");
    put_template(node, "tp-best", "app-x-some-some*", 1, 4);
    assert_eq!(shards_after_a_write(node, "app-x-some-some_other-1"), "4");
}

#[test]
fn legacy_templates_merge_in_order_and_the_request_wins() {
    let node = shared().node(2);
    for (name, order, settings) in [
        ("tp-a", 2, json!({"number_of_shards": 2})),
        ("tp-b", 1, json!({"number_of_shards": 5, "refresh_interval": "3s", "max_terms_count": 9})),
    ] {
        let template =
            json!({"index_patterns": ["tp-legacy*"], "order": order, "settings": settings});
        node.put(&format!("/_template/{name}"), template).ok();
    }
    node.put("/tp-legacy", json!({"settings": {"max_terms_count": 7}})).ok();
    let settings = &node.get("/tp-legacy/_settings").ok()["tp-legacy"]["settings"]["index"];
    let found = ["number_of_shards", "refresh_interval", "max_terms_count"]
        .map(|key| settings[key].clone());
    assert_eq!(found, ["2", "3s", "7"]);
    assert_eq!(node.get("/_cat/templates/tp-a?h=name,order").text(), "tp-a 2\n");
}

#[test]
fn a_template_that_could_make_no_index_is_refused() {
    let node = shared().node(0);
    for (mut body, phrase) in [
        (json!({"template": {"mappings": {"properties": {"a": {"type": "nope"}}}}}), "nope"),
        (json!({"template": {"settings": {"nope": 1}}}), "index.nope"),
        (json!({"composed_of": ["tp-absent"]}), "tp-absent"),
        (json!({"data_stream": {"nope": true}}), "nope"),
    ] {
        body["index_patterns"] = json!("tp-never-*");
        node.put("/_index_template/tp-never", body).fails(400, phrase);
    }
    assert_eq!(node.send("HEAD", "/_index_template/tp-never", "").status, 404);
}

#[test]
fn a_manifest_declares_a_template() {
    let manifest = tempfile::NamedTempFile::new().unwrap();
    let text =
        "{apiVersion: sakuin.dev/v1alpha1, kind: SearchIndexTemplate, metadata: {name: logs},
        spec: {patterns: [logs-*], index: {settings: {number_of_shards: 2}}}}";
    std::fs::write(&manifest, text).unwrap();
    let cluster = Cluster::start_with(1, &["-f", manifest.path().to_str().unwrap()]);
    let node = cluster.node(0);
    wait_until("the declared template", || node.get("/_index_template/logs").status == 200);
    assert_eq!(shards_after_a_write(node, "logs-1"), "2");
    node.delete("/_index_template/logs").fails(409, "SearchIndexTemplate [logs]");
}

#[test]
fn a_rollover_moves_the_writes_and_keeps_the_reads() {
    let node = shared().node(1);
    node.put("/tp-roll-1", json!({"aliases": {"tp-roll": {"is_write_index": true}}})).ok();
    let roll = || {
        node.post("/tp-roll/_rollover", json!({"conditions": {"max_docs": 1, "max_age": "216h"}}))
            .ok()
    };
    assert_eq!(roll()["rolled_over"], false);
    node.post("/tp-roll/_doc?refresh", json!({})).ok();
    assert_eq!(roll()["conditions"], json!({"[max_docs: 1]": true, "[max_age: 9d]": false}));
    assert_eq!(
        shared().node(2).post("/tp-roll/_doc?refresh", json!({})).ok()["_index"],
        "tp-roll-000002"
    );
    assert_eq!(node.get("/tp-roll/_count").ok()["count"], 2);
    let resolved = node.get("/_resolve/index/tp-roll").ok();
    assert_eq!(resolved["aliases"][0]["indices"], json!(["tp-roll-000002", "tp-roll-1"]));
}
