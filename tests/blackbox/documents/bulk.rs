//! Tests of `_bulk`: errors of one item or of the whole request, and the order of writes.

use serde_json::json;

use super::{each, ndjson, refreshed_count};
use crate::harness::shared;

#[test]
fn a_bad_item_fails_alone() {
    let client = shared().node(0);
    client.create_index("bulk-mixed", 3, 1, json!({"n": {"type": "long"}}));
    let body = r#"{"create":{"_id":"1"}}
{"n":1}
{"create":{"_id":"1"}}
{"n":2}

{"index":{"_id":2}}
{"n":"many"}
{"index":{"_id":"3"}}
{"n":3} trailing
{"index":{"_index":"Bulk-Upper"}}
{}
{"update":{"_id":"1"}}
{"doc":{"m":1}}
{"update":{"_id":"9"}}
{"doc":{"m":1}}
{"delete":{"_id":"9"}}
{"index":{}}
{}
"#;
    let reply = client.send("POST", "/bulk-mixed/_bulk", &body.replace('\n', "\r\n")).ok();
    assert_eq!(each(&reply, "status"), json!([201, 409, 400, 400, 400, 200, 404, 404, 201]));
    assert_eq!(reply["errors"], true);
    assert_eq!(client.get("/bulk-mixed/_source/1").ok(), json!({"n": 1, "m": 1}));
    assert_eq!(refreshed_count(client, "bulk-mixed"), 2);
}

#[test]
fn a_malformed_action_names_its_line_and_nothing_is_written() {
    let client = shared().node(1);
    let malformed = [
        r#"{"remove":{"_id":"1"}}"#,
        r#"{"index":{"_id":"2"},"delete":{"_id":"1"}}"#,
        r#"{"delete":{"_id":["1"]}}"#,
        r#"{"delete":{"_id":"1","_id":"2"}}"#,
        r#"{"delete":{"_id":"1","colour":"red"}}"#,
        r#"{"index":{"_id":"2"}}"#,
        r#"{"delete":"1"}"#,
        "{}",
        "text",
    ];
    for line in malformed {
        let body = format!("{{\"create\":{{\"_id\":\"1\"}}}}\n{{}}\n{line}\n");
        client.send("POST", "/bulk-malformed/_bulk", &body).fails(400, "line [3]");
    }
    client.send("POST", "/bulk-malformed/_bulk", "{\"index\":{}}\n{}").fails(400, "newline");
    client.send("POST", "/_bulk", "{\"index\":{}}\n{}\n").fails(400, "index is missing");
    client.get("/bulk-malformed").fails(404, "no such index");
}

#[test]
fn no_action_accepts_an_empty_id() {
    let client = shared().node(2);
    let id = json!({"_id": ""});
    let body = ndjson([
        json!({"index": id}),
        json!({}),
        json!({"create": id}),
        json!({}),
        json!({"update": id}),
        json!({"doc": {}, "doc_as_upsert": true}),
        json!({"delete": id}),
    ]);
    let reply = client.send("POST", "/bulk-empty-id/_bulk", &body).ok();
    assert_eq!(each(&reply, "status"), json!([400, 400, 400, 400]));
    assert_eq!(refreshed_count(client, "bulk-empty-id"), 0);
}

#[test]
fn writes_to_one_document_keep_their_order_across_a_large_request() {
    let client = shared().node(0);
    client.create_index("bulk-large", 1, 1, json!({"pad": {"type": "object", "enabled": false}}));
    let pad = "x".repeat(50_000);
    let lines =
        (1..=60).flat_map(|n| [json!({"index": {"_id": "1"}}), json!({"n": n, "pad": pad})]);
    let reply = client.send("POST", "/bulk-large/_bulk?refresh", &ndjson(lines)).ok();
    assert_eq!(each(&reply, "_version"), json!((1..=60).collect::<Vec<_>>()));
    let hits = &client.get("/bulk-large/_search?_source=n").ok()["hits"]["hits"];
    assert_eq!((&hits[0]["_source"]["n"], hits.get(1)), (&json!(60), None));
}

#[test]
fn racing_writers_create_one_index_and_agree_on_new_fields() {
    let cluster = shared();
    std::thread::scope(|scope| {
        for (writer, node) in cluster.nodes().enumerate() {
            scope.spawn(move || {
                let documents = (0..20).map(|n| json!({format!("f{writer}_{n}"): n, "shared": n}));
                let body = ndjson(documents.flat_map(|doc| [json!({"create": {}}), doc]));
                assert_eq!(node.send("POST", "/bulk-race/_bulk", &body).ok()["errors"], false);
            });
        }
    });
    let client = cluster.node(0);
    let mapping = client.get("/bulk-race/_mapping").ok();
    assert_eq!(mapping["bulk-race"]["mappings"]["properties"].as_object().unwrap().len(), 61);
    assert_eq!(refreshed_count(client, "bulk-race"), 60);
    assert_eq!(client.get("/bulk-race/_count?q=f2_7:7").ok()["count"], 1);
}

#[test]
fn the_field_limit_fails_only_the_documents_that_pass_it() {
    let client = shared().node(0);
    client.put("/bulk-limit", json!({"settings": {"mapping.total_fields.limit": 2}})).ok();
    let documents = ["a", "b", "c", "a"].map(|field| [json!({"index": {}}), json!({field: 1})]);
    let reply = client.send("POST", "/bulk-limit/_bulk", &ndjson(documents.concat())).ok();
    assert_eq!(each(&reply, "status"), json!([201, 201, 400, 201]));
}
