//! Tests of making existing indices the backing indices of a data stream.

use serde_json::{Value, json};

use super::{append, backing_indices, count, put_stream_template};
use crate::harness::{Response, shared, wait_until};

fn add(stream: &str, index: &str) -> Response {
    let action = json!({"add_backing_index": {"data_stream": stream, "index": index}});
    shared().node(1).post("/_data_stream/_modify", json!({"actions": [action]}))
}

#[test]
fn an_alias_becomes_a_stream_that_takes_more_indices_and_ages_them() {
    let node = shared().node(0);
    let create = |name: &str, body: Value| {
        node.put(&format!("/{name}"), body).ok();
        let document = json!({"@timestamp": "2024-01-01"});
        node.put(&format!("/{name}/_doc/1?refresh"), document).ok();
    };
    create("to-join-a", json!({"aliases": {"joined": {"is_write_index": true}}}));
    create("to-join-b", json!({"aliases": {"joined": {}}}));
    create("to-join-c", json!({"aliases": {"to-join-other": {}}}));
    create("to-join-d", json!({"mappings": {"properties": {"@timestamp": {"type": "keyword"}}}}));
    node.put("/.ds-joined-000005", Value::Null).fails(400, "kept for the hidden indices");
    create(".ds-joined-000005", json!({"settings": {"hidden": true}}));

    node.post("/_data_stream/_migrate/joined", Value::Null)
        .fails(400, "no matching index template");
    put_stream_template(node, "joined", json!({"lifecycle": {"data_retention": "30d"}}));
    node.post("/_data_stream/_migrate/joined", Value::Null).ok();
    assert_eq!(append(node, "joined", 1), "to-join-a");

    add("joined", "to-join-c").fails(400, "alias [to-join-other]");
    add("joined", "to-join-d").fails(400, "[date,date_nanos] is expected");
    add("joined", "to-join-absent").fails(400, "not found");
    node.delete("/to-join-c/_alias/to-join-other").ok();
    for index in ["to-join-c", "to-join-c", ".ds-joined-000005"] {
        add("joined", index).ok();
    }
    let members = ["to-join-b", "to-join-c", "to-join-a", ".ds-joined-000005"];
    assert_eq!(backing_indices(node, "joined"), members);
    assert_eq!(append(node, "joined", 2), ".ds-joined-000005");
    assert_eq!(count(node, "joined"), 6);

    let document = json!({"@timestamp": 3});
    node.put("/to-join-b/_doc/2", document.clone()).fails(400, "disallowed");
    node.put("/to-join-b/_doc/2?version=4&version_type=external", document).ok();
    node.put("/to-join-b/_settings", json!({"lifecycle.origination_date": 1})).ok();
    wait_until("the old index to expire", || backing_indices(node, "joined") == members[1..]);

    node.delete("/_data_stream/joined").ok();
    node.get("/to-join-a").fails(404, "index_not_found_exception");
    node.delete("/to-join-d").ok();
}
