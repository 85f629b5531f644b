//! Tests of the dense form, of what chooses it, and of `_disk_usage`.

use serde_json::{Value, json};

use super::{bulk, create};
use crate::harness::access_logs::*;
use crate::harness::{Client, shared, wait_until};

fn usage(node: &Client, index: &str) -> Value {
    let path = format!("/{index}/_disk_usage?run_expensive_tasks=true");
    node.post(&path, Value::Null).ok()[index].take()
}

fn bytes(size: &Value, name: &str) -> u64 {
    size[format!("{name}_in_bytes")].as_u64().unwrap()
}

/// Of the access logs. In the fast form they take over twice this.
fn is_dense(node: &Client, index: &str) -> bool {
    bytes(&usage(node, index)["fields"]["_source"], "stored_fields") < 40 * ACCESS_LOGS as u64
}

#[test]
fn the_dense_form_is_smaller_and_gives_the_same_answers_after_updates_and_a_reshard() {
    let node = shared().node(0);
    let indices = [
        ("form-fast", json!({})),
        ("form-codec", json!({"codec": "best_compression"})),
        ("form-logsdb", json!({"mode": "logsdb"})),
    ];
    let answers = indices.map(|(index, settings)| {
        load_access_logs(node, index, settings);
        assert_eq!(is_dense(node, index), index != "form-fast", "{index}");
        let search = format!("/{index}/_search");
        let before = access_log_answers(node, &search);
        let changes = (0..ACCESS_LOGS).step_by(50).flat_map(|id| {
            [json!({"update": {"_id": id.to_string()}}), json!({"doc": {"bytes": id}})]
        });
        assert_eq!(bulk(node, &format!("/{index}/_bulk"), changes)["errors"], false);
        node.post(&format!("/{index}/_forcemerge?max_num_segments=1"), Value::Null).ok();
        [before, access_log_answers(node, &search)]
    });
    assert!(answers[0] == answers[1] && answers[0] == answers[2]);
    node.set_shards("form-codec", 2);
    node.wait_for_shards("form-codec", 2);
    assert!(access_log_answers(node, "/form-codec/_search").last() == answers[0][1].last());
    let sources = answers[1][0].last().unwrap()[0]["hits"].as_array().unwrap().iter();
    assert!(sources.map(|hit| hit["_source"].clone()).eq(access_logs()));
}

#[test]
fn a_source_comes_back_byte_for_byte_from_the_dense_form() {
    let (node, index) = (shared().node(0), "form-bytes");
    let lower = json!({"type": "keyword", "normalizer": "lowercase"});
    let mut fields = access_log_fields();
    fields["lower"] = lower;
    create(node, index, json!({"settings": {"codec": "zstd"}, "mappings": {"properties": fields}}));
    let sources = [
        r#"{ "bytes" : "0012", "seconds":1.50e0,"path":"\u0041 é \"q\" \/","lower":"ABC abc"}"#,
        r#"{"bytes":[12,7,12],"seconds":-0.0,"client":"::ffff:10.0.0.1","note":"10.0.0.1 7 12"}"#,
        r#"{"@timestamp":"2026-03-01T10:04:03.2+05:30","message":"34:03 34:03.200 04:03","path":""}"#,
        "{\t\"@timestamp\": 1772339643200, \"tags\": [\"b\", \"a\", null], \"seconds\": 16777217 }",
    ];
    for (id, source) in sources.iter().enumerate() {
        node.send("PUT", &format!("/{index}/_doc/{id}?routing=r{id}"), source).ok();
    }
    node.post(&format!("/{index}/_forcemerge?max_num_segments=1"), Value::Null).ok();
    assert!(bytes(&usage(node, index)["fields"]["_source"], "stored_fields") > 0);
    for (id, source) in sources.iter().enumerate() {
        assert_eq!(node.get(&format!("/{index}/_source/{id}?routing=r{id}")).text(), *source);
        let found = node.get(&format!("/{index}/_search?q=_id:{id}")).ok();
        assert_eq!(found["hits"]["hits"][0]["_routing"], format!("r{id}"));
    }
}

#[test]
fn indices_become_dense_by_themselves_when_idle_rolled_over_or_aged() {
    let node = shared().node(0);
    let mappings = json!({"properties": access_log_fields()});
    let merge = json!({"forcemerge": {"max_num_segments": 1, "index_codec": "best_compression"}});
    let warm = json!({"warm": {"min_age": "0s", "actions": merge}});
    node.put("/_ilm/policy/form-aged", json!({"policy": {"phases": warm}})).ok();
    for (stream, settings) in
        [("form-rolled", json!({})), ("form-kept", json!({"codec": "default"}))]
    {
        let template = json!({"mappings": mappings, "settings": settings});
        let body = json!({"index_patterns": [stream], "data_stream": {}, "template": template});
        node.put(&format!("/_index_template/{stream}"), body).ok();
    }
    let settings = json!({"codec": "best_compression"});
    create(node, "form-idle", json!({"settings": settings, "mappings": mappings}));
    create(node, "form-aged", json!({"mappings": mappings}));
    let [kept, rolled, idle, aged] =
        ["form-kept", "form-rolled", "form-idle", "form-aged"].map(|name| {
            let lines = access_logs().flat_map(|log| [json!({"create": {}}), log]);
            let reply = bulk(node, &format!("/{name}/_bulk?refresh"), lines);
            let index = reply["items"][0]["create"]["_index"].as_str().unwrap().to_owned();
            assert!(index == "form-idle" || !is_dense(node, &index));
            if index != name {
                node.post(&format!("/{name}/_rollover"), Value::Null).ok();
            }
            index
        });
    node.put("/form-aged/_settings", json!({"lifecycle.name": "form-aged"})).ok();
    for index in [aged, idle, rolled] {
        wait_until(&format!("{index} to be dense"), || is_dense(node, &index));
        assert_eq!(node.get(&format!("/{index}/_count")).ok()["count"], ACCESS_LOGS);
    }
    assert!(!is_dense(node, &kept));
}

#[test]
fn disk_usage_accounts_for_each_field_of_one_copy_of_each_shard() {
    let (node, index) = (shared().node(0), "form-usage");
    load_access_logs(node, index, json!({"number_of_shards": 2}));
    node.post(&format!("/{index}/_disk_usage"), Value::Null).fails(400, "run_expensive_tasks");
    let usage = usage(node, index);
    let parts = |field: &str| {
        let field = &usage["fields"][field];
        let others = ["stored_fields", "doc_values", "norms"].map(|part| bytes(field, part));
        let parts = [bytes(&field["inverted_index"], "total"), others[0], others[1], others[2]];
        assert_eq!(parts.iter().sum::<u64>(), bytes(field, "total"));
        parts.map(|bytes| bytes > 0)
    };
    assert_eq!(parts("note"), [true, false, false, true]);
    assert_eq!(parts("message"), [true, false, false, false]);
    assert_eq!(parts("path"), [true, false, true, false]);
    assert_eq!(parts("_source"), [false, true, false, false]);
    let fields = usage["fields"].as_object().unwrap().values();
    let (all, store) =
        (fields.map(|it| bytes(it, "total")).sum::<u64>(), bytes(&usage, "store_size"));
    assert!(
        all == bytes(&usage["all_fields"], "total") && (store * 98 / 100..store).contains(&all)
    );
    let segments = node.get(&format!("/_cat/segments/{index}?h=prirep,size&bytes=b")).text();
    let primaries = segments.lines().filter_map(|row| row.strip_prefix('p'));
    assert_eq!(primaries.map(|size| size.trim().parse::<u64>().unwrap()).sum::<u64>(), store);
    // Versions, and the norms of a field that one document in 50 has, are nearly free.
    for (field, part) in [("_version", "doc_values"), ("rare", "norms")] {
        assert!(bytes(&usage["fields"][field], part) < ACCESS_LOGS as u64 / 10, "{field}");
    }
}
