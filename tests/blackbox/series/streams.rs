//! Tests of the data stream APIs.

use serde_json::{Value, json};

use super::{append, backing_indices, count, put_stream_template, with_template};
use crate::harness::{shared, wait_until};

#[test]
fn writers_that_race_get_one_stream_which_rolls_over_by_hand() {
    let node = shared().node(0);
    put_stream_template(node, "ds-race", json!({"aliases": {"all-ds-race": {}}}));
    std::thread::scope(|scope| {
        for writer in shared().nodes().chain(shared().nodes()) {
            scope.spawn(|| append(writer, "ds-race", 1_000_000));
        }
    });
    let [first] = &backing_indices(node, "ds-race")[..] else { panic!("not one index") };
    assert!(first.starts_with(".ds-ds-race-2") && first.ends_with("-000001"), "{first}");

    let roll =
        |docs: u32| node.post("/ds-race/_rollover", json!({"conditions": {"max_docs": docs}})).ok();
    assert_eq!(roll(7)["rolled_over"], false);
    let rolled = roll(6);
    assert_eq!((&rolled["rolled_over"], &rolled["old_index"]), (&json!(true), &json!(first)));
    assert_eq!(append(shared().node(1), "ds-race", 2_000_000), rolled["new_index"]);
    assert_eq!(
        ["ds-race", "ds-rac*", "all-ds-race", first].map(|it| count(node, it)),
        [7, 7, 7, 6]
    );

    let stream = &node.get("/_data_stream/ds-rac*").ok()["data_streams"][0];
    assert_eq!((&stream["generation"], &stream["template"]), (&json!(2), &json!("ds-race")));
    let stats = node.get("/_data_stream/ds-race/_stats").ok();
    assert_eq!(
        (&stats["backing_indices"], &stats["data_streams"][0]["maximum_timestamp"]),
        (&json!(2), &json!(2_000_000))
    );
    assert_eq!(node.get("/ds-race").ok()[first]["data_stream"], "ds-race");
    assert_eq!(
        node.get("/_resolve/index/ds-race").ok()["data_streams"][0]["backing_indices"][0],
        **first
    );

    node.delete("/_index_template/ds-race").fails(400, "in use by data stream [ds-race]");
    node.delete(&format!("/{}", rolled["new_index"].as_str().unwrap())).fails(400, "write index");
    node.delete(&format!("/{first}")).ok();
    assert_eq!(count(node, "ds-race"), 1);
    node.delete("/_data_stream/ds-race").ok();
    shared().node(2).get("/_data_stream/ds-race").fails(404, "ds-race");
    node.get("/_alias/all-ds-race").fails(404, "missing");
    shared().node(2).put("/_data_stream/ds-race", Value::Null).ok();
    assert_eq!((backing_indices(node, "ds-race").len(), count(node, "ds-race")), (1, 0));
}

#[test]
fn a_stream_takes_only_appends_that_have_one_timestamp() {
    let node = shared().node(1);
    put_stream_template(node, "ds-rules", json!({}));
    let (index, document) = (append(node, "ds-rules", 1), json!({"@timestamp": 1}));
    for (path, body, phrase) in [
        ("/ds-rules/_doc", json!({"n": 1}), "[@timestamp] is missing"),
        ("/ds-rules/_doc", json!({"@timestamp": [1, 2]}), "multiple values"),
        ("/ds-rules/_doc/1", document.clone(), "op_type of create"),
        ("/ds-rules/_update/1", json!({"doc": {}}), "op_type of create"),
        ("/ds-rules/_doc?routing=a", document.clone(), "allow_custom_routing"),
        (&format!("/{index}/_doc"), document.clone(), "target corresponding data stream"),
        (&format!("/{index}/_close"), Value::Null, "write index"),
        (&format!("/{index}/_alias/ds-nope"), Value::Null, "backing indices don't support aliases"),
        ("/ds-rules/_rollover/other", Value::Null, "may not be specified"),
    ] {
        node.post(path, body).fails(400, phrase);
    }
    node.put("/_data_stream/ds-rules", Value::Null).fails(400, "already exists");
    node.put("/_data_stream/ds-untemplated", Value::Null).fails(400, "no matching index template");
    node.put("/ds-rules-2", Value::Null).fails(400, "creates data streams only");
    node.delete("/ds-rules").fails(404, "is a data stream");
    node.put("/_index_template/ds-rules", json!({"index_patterns": "ds-rules*"}))
        .fails(400, "no longer match");
    node.put("/ds-forged", json!({"settings": {"index.series.stream": "ds-rules"}}))
        .fails(400, "unknown setting");

    node.put("/ds-rules/_create/a?refresh", json!({"@timestamp": 5, "n": 2})).ok();
    assert_eq!(node.post("/ds-rules/_update_by_query?refresh", Value::Null).ok()["updated"], 2);
    let doomed = json!({"query": {"term": {"n": 1}}});
    assert_eq!(node.post("/ds-rules/_delete_by_query?refresh", doomed).ok()["deleted"], 1);
    node.put("/ds-rules/_settings", json!({"index.ser*": null})).ok();
    assert_eq!(count(node, "ds-rules"), 1);
}

#[test]
fn an_alias_of_streams_filters_and_has_a_write_stream() {
    let node = shared().node(2);
    put_stream_template(node, "ds-pair", json!({}));
    append(node, "ds-pair-a", 1);
    append(node, "ds-pair-b", 2);
    let add = |index: &str, more: Value| {
        let mut action = json!({"index": index, "alias": "of-ds-pair"});
        action.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        node.post("/_aliases", json!({"actions": [{"add": action}]}))
    };
    add("ds-pair-*", json!({"filter": {"range": {"n": {"gt": 1}}}})).ok();
    assert_eq!(count(node, "of-ds-pair"), 1);
    node.post("/of-ds-pair/_doc", json!({"@timestamp": 3})).fails(400, "no write index");
    add("ds-pair-b", json!({"is_write_index": true})).ok();
    assert!(append(node, "of-ds-pair", 3).starts_with(".ds-ds-pair-b-"));
    let aliases = node.get("/_alias/of-ds-pair").ok();
    assert_eq!(aliases["ds-pair-b"], json!({"aliases": {"of-ds-pair": {"is_write_index": true}}}));
    node.put("/ds-plain", Value::Null).ok();
    add("ds-plain", json!({})).fails(400, "both data streams and indices");
    node.delete("/ds-pair-a/_alias/of-ds-pair").ok();
    assert_eq!(node.get("/_cat/aliases/of-ds-pair?h=index").text(), "ds-pair-b\n");
}

#[test]
fn a_template_can_hide_its_streams_and_forbid_their_creation_by_a_write() {
    let node = shared().node(0);
    let template = json!({
        "index_patterns": "ds-shy",
        "data_stream": {"hidden": true, "timestamp_field": {"name": "event.at"}},
        "allow_auto_create": false,
        "composed_of": ["ds-absent"],
        "ignore_missing_component_templates": ["ds-absent"],
    });
    node.put("/_index_template/ds-shy", template).ok();
    let write = || node.post("/ds-shy/_doc?refresh", json!({"event": {"at": 1}}));
    write().fails(404, "forbids index auto creation");
    node.put("/_data_stream/ds-shy", Value::Null).ok();
    write().ok();
    assert_eq!([count(node, "ds-shy"), count(node, "ds-sh*")], [1, 0]);
}

#[test]
fn a_stream_gets_its_members_back_from_the_disks_when_every_object_is_lost() {
    let settings = json!({"number_of_shards": 2});
    let spec = json!({"patterns": ["logs"], "dataStream": {}, "index": {"settings": settings}});
    let (mut cluster, _manifest) = with_template(2, spec);
    for n in 0..3 {
        append(cluster.node(0), "logs", n);
        cluster.node(0).post("/logs/_rollover", Value::Null).ok();
    }
    let before = backing_indices(cluster.node(0), "logs");
    cluster.node(0).wait_for_green("logs");

    std::fs::remove_dir_all(cluster.data_of(0).with_file_name("store")).unwrap();
    cluster.crash_and_restart();
    let node = cluster.node(1);
    node.put("/_data_stream/logs", Value::Null).ok();
    wait_until("every member", || backing_indices(node, "logs") == before);
    node.wait_for_green("logs");
    assert_eq!(append(node, "logs", 3), before[3]);
    node.post("/logs/_refresh", Value::Null).ok();
    assert_eq!(count(node, "logs"), 4);
    assert_eq!(node.get("/_cat/indices/logs?h=pri,rep").text(), "2 1\n".repeat(4));
}
