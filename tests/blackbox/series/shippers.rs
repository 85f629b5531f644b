//! Sends the requests that Filebeat, Fluent Bit and Vector make, as written from their source code.

use serde_json::{Map, Value, json};

use super::{count, put_stream_template};
use crate::harness::{Client, Cluster, Response, gzip, shared};

fn lines(pairs: &[(Value, Value)]) -> Vec<u8> {
    pairs.iter().flat_map(|(action, source)| format!("{action}\n{source}\n").into_bytes()).collect()
}

fn send_gzipped(node: &Client, path: &str, media: &str, body: &[u8]) -> Response {
    let headers =
        [("content-type", media), ("content-encoding", "gzip"), ("accept", "application/json")];
    node.try_send("POST", path, &headers, &gzip(body)).unwrap()
}

fn refreshed_count(node: &Client, target: &str) -> u64 {
    node.post(&format!("/{target}/_refresh"), Value::Null).ok();
    count(node, target)
}

/// The kinds of field that Filebeat maps, and plain ones up to nearly its limit.
fn filebeat_mappings() -> Value {
    let keyword = json!({"type": "keyword", "ignore_above": 1024});
    let module: Map<_, _> = (0..99).map(|n| (format!("field_{n}"), keyword.clone())).collect();
    let mut properties = json!({
        "@timestamp": {"type": "date"},
        "message": {"type": "match_only_text"},
        "data_stream": {"properties": {"dataset": {"type": "constant_keyword"}}},
        "event": {"properties": {"original": {"type": "keyword", "index": false, "doc_values": false, "ignore_above": 1024}}},
        "url": {"properties": {"full": {"type": "wildcard", "fields": {"text": {"type": "match_only_text"}}}}},
        "source": {"properties": {"ip": {"type": "ip"}, "location": {"type": "geo_point"}}},
        "error": {"properties": {"message": {"type": "text", "norms": false}}},
        "host": {"properties": {"cpu": {"type": "scaled_float", "scaling_factor": 1000}, "name": keyword}},
        "hostname": {"type": "alias", "path": "host.name"},
        "threat": {"type": "nested", "properties": {"exports": {"type": "flattened"}}},
        "kubernetes": {"properties": {"labels": {"properties": {"*": {"type": "object"}}}}},
        "fields": {"type": "object", "dynamic": true},
    });
    for n in 0..124 {
        properties[format!("module_{n}")] = json!({"properties": module});
    }
    json!({
        "_meta": {"beat": "filebeat", "version": "9.0.0"},
        "date_detection": false,
        "dynamic_templates": [
            {"kubernetes.labels.*": {"path_match": "kubernetes.labels.*", "match_mapping_type": "*", "mapping": {"type": "keyword"}}},
            {"strings_as_keyword": {"match_mapping_type": "string", "mapping": keyword}},
        ],
        "properties": properties,
    })
}

#[test]
fn filebeat_sets_up_its_policy_template_and_stream_and_then_ships() {
    // Its template is large enough to slow the tests that share a cluster.
    let cluster = Cluster::start(1);
    let node = cluster.node(0);
    assert_eq!(node.get("/").ok()["version"]["build_flavor"], "default");
    let license = &node.get("/_license?human=false").ok()["license"];
    assert_eq!([&license["type"], &license["status"]], ["basic", "active"]);

    assert_eq!(node.get("/_ilm/policy/filebeat").status, 404);
    let rollover = json!({"max_age": "30d", "max_primary_shard_size": "50gb"});
    node.put(
        "/_ilm/policy/filebeat",
        json!({"policy": {"phases": {"hot": {"actions": {"rollover": rollover}}}}}),
    )
    .ok();
    assert_eq!(node.send("HEAD", "/_index_template/filebeat-9.0.0", "").status, 404);
    let settings = json!({"index": {
        "lifecycle": {"name": "filebeat"},
        "mapping": {"total_fields": {"limit": 12_500}},
        "max_docvalue_fields_search": 200,
        "query": {"default_field": ["message", "host.name", "fields.*"]},
        "refresh_interval": "5s",
    }});
    let template = json!({
        "index_patterns": ["filebeat-9.0.0"],
        "data_stream": {},
        "priority": 150,
        "template": {"settings": settings, "mappings": filebeat_mappings()},
    });
    node.put("/_index_template/filebeat-9.0.0", template).ok();
    assert_eq!(node.get("/_data_stream/filebeat-9.0.0").status, 404);
    node.put("/_data_stream/filebeat-9.0.0", Value::Null).ok();

    let action = json!({"create": {"_index": "filebeat-9.0.0"}});
    let event = json!({
        "@timestamp": "2026-01-31T10:00:00.000Z",
        "message": "disk full",
        "host": {"name": "web-1"},
        "kubernetes": {"labels": {"app": "web", "app_kubernetes_io/name": "web"}},
    });
    let body = lines(&[(action.clone(), event), (action, json!({"message": "undated"}))]);
    let path = "/_bulk?filter_path=errors%2Citems.%2A.error%2Citems.%2A.status";
    let reply = send_gzipped(node, path, "application/json; charset=UTF-8", &body).ok();
    assert_eq!(reply["items"][0], json!({"create": {"status": 201}}));
    assert_eq!(reply["items"][1]["create"]["status"], 400);
    assert_eq!(refreshed_count(node, "filebeat-*"), 1);
    assert_eq!(node.get("/filebeat-*/_count?q=disk").ok()["count"], 1);
}

#[test]
fn fluent_bit_names_a_type_and_looks_for_its_text_in_the_reply() {
    let node = shared().node(0);
    let labels = json!({"kubernetes": {"properties": {"labels": {"type": "flattened"}}}});
    let template =
        json!({"index_patterns": "logstash-*", "template": {"mappings": {"properties": labels}}});
    node.put("/_index_template/logstash", template).ok();
    let record = json!({
        "@timestamp": "2026-01-31T10:00:00.123Z",
        "log": "started",
        "kubernetes": {"labels": {"app": "web", "app.kubernetes.io/name": "shop"}},
    });
    let body = lines(&[
        (json!({"create": {"_index": "logstash-2026.01.31", "_type": "_doc"}}), record.clone()),
        (
            json!({"index": {"_index": "logstash-2026.02.01", "_type": "flb_type", "_id": "a"}}),
            record,
        ),
    ]);
    let reply = node
        .try_send("POST", "/_bulk", &[("content-type", "application/x-ndjson")], &body)
        .unwrap();
    assert!(reply.text()[..64].contains(r#""errors":false,"items":["#), "{}", reply.text());
    assert_eq!(refreshed_count(node, "logstash-*"), 2);
    for (label, value) in [("app", "web"), ("app.kubernetes.io/name", "shop")] {
        let query = json!({"term": {format!("kubernetes.labels.{label}"): value}});
        assert_eq!(node.post("/logstash-*/_count", json!({"query": query})).ok()["count"], 2);
    }
}

#[test]
fn vector_checks_the_cluster_and_writes_daily_indices_or_a_stream() {
    let node = shared().node(1);
    assert!(node.get("/").ok()["version"]["number"].as_str().unwrap().starts_with("9."));
    assert_eq!(node.get("/_cluster/health").status, 200);
    put_stream_template(node, "logs-generic", json!({}));
    let stream = json!({"type": "logs", "dataset": "generic", "namespace": "default"});
    let body = lines(&[
        (
            json!({"index": {"_index": "vector-2026.01.31"}}),
            json!({"timestamp": "2026-01-31T10:00:00.123456789Z"}),
        ),
        (
            json!({"create": {"_index": "logs-generic-default"}}),
            json!({"@timestamp": "2026-01-31T10:00:00.123456789Z", "data_stream": stream}),
        ),
    ]);
    let reply = send_gzipped(node, "/_bulk?timeout=60s", "application/x-ndjson", &body).ok();
    assert_eq!(reply["errors"], false, "{reply}");
    assert_eq!(refreshed_count(node, "vector-*,logs-generic-*"), 2);
}
