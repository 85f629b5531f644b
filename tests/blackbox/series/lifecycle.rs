//! Tests of automatic rollover and retention, from templates and lifecycle policies.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::{Value, json};

use super::{append, backing_indices, count, put_stream_template, with_template};
use crate::harness::{Client, shared, wait_for, wait_until};

fn next_step(node: &Client, index: &str) -> Value {
    node.get(&format!("/{index}/_ilm/explain")).ok()["indices"][index]["next"].take()
}

fn exists(node: &Client, index: &str) -> bool {
    node.send("HEAD", &format!("/{index}"), "").status == 200
}

#[test]
fn no_write_fails_or_is_lost_while_a_stream_rolls_over_and_its_indices_age() {
    let (cluster, _manifest) = with_template(
        3,
        json!({
            "patterns": ["logs"],
            "dataStream": {},
            "rollover": {"maxDocs": 10},
            "retention": {"mergeAfter": "0s", "reduceReplicas": {"after": "1s", "to": 0}, "deleteAfter": "30d"},
        }),
    );
    let (node, written) = (cluster.node(0), AtomicU64::new(0));
    std::thread::scope(|scope| {
        for writer in cluster.nodes() {
            scope.spawn(|| {
                wait_until("three rollovers", || {
                    let index = append(writer, "logs", written.fetch_add(1, Relaxed));
                    index.rsplit('-').next() >= Some("000004")
                })
            });
        }
    });
    let everything = node.post("/logs/_search", json!({"size": 10_000})).ok();
    let hits = everything["hits"]["hits"].as_array().unwrap();
    let found: BTreeSet<_> = hits.iter().map(|hit| hit["_source"]["n"].as_u64().unwrap()).collect();
    let written = written.into_inner();
    assert_eq!((hits.len() as u64, found), (written, (0..written).collect()));

    let first = &backing_indices(node, "logs")[0];
    let shape = || node.get(&format!("/_cat/indices/{first}?h=rep,pri.segments.count")).text();
    wait_until("one segment and no replica", || shape() == "0 1\n");
    let next = wait_for("the last step", || {
        Some(next_step(node, first)).filter(|it| it["action"] == "Delete")
    });
    assert!(next["at"].as_str().unwrap().ends_with('Z'), "{next}");
    assert_eq!(count(node, "logs"), written);
}

#[test]
fn a_policy_rolls_a_stream_over_by_age_and_deletes_all_but_its_write_index() {
    let node = shared().node(0);
    let phases = json!({
        "hot": {"actions": {"rollover": {"max_age": "1s"}}},
        "delete": {"min_age": "1s", "actions": {"delete": {}}},
    });
    node.put("/_ilm/policy/age-brief", json!({"policy": {"phases": phases}})).ok();
    put_stream_template(
        node,
        "age-brief",
        json!({"settings": {"index.lifecycle.name": "age-brief"}}),
    );
    let first = append(node, "age-brief", 1);
    wait_until("the first index to go", || !exists(node, &first));
    let [last] = &backing_indices(node, "age-brief")[..] else { panic!("not one index") };
    assert!(last.ends_with("-000002"), "{last}");
    wait_until("an empty index to wait", || next_step(node, last)["action"] == "Rollover");

    let policy = &node.get("/_ilm/policy/age-brief").ok()["age-brief"];
    assert_eq!(policy["policy"]["phases"]["delete"], phases["delete"]);
    assert_eq!(policy["in_use_by"]["data_streams"], json!(["age-brief"]));
    node.put("/_data_stream/age-brief/_lifecycle", json!({"data_retention": "9d"}))
        .fails(400, "follows the lifecycle policy");
    node.delete("/_ilm/policy/age-brief").fails(400, "in use");
    node.delete("/_data_stream/age-brief").ok();
    node.delete("/_ilm/policy/age-brief").ok();
    let shrink = json!({"warm": {"actions": {"shrink": {"number_of_shards": 1}}}});
    node.put("/_ilm/policy/age-brief", json!({"policy": {"phases": shrink}}))
        .fails(400, "[shrink]");
}

#[test]
fn a_policy_rolls_an_alias_over_by_size() {
    let node = shared().node(1);
    let phases = json!({"hot": {"actions": {"rollover": {"max_primary_shard_size": "1b"}}}});
    node.put("/_ilm/policy/age-alias", json!({"policy": {"phases": phases}})).ok();
    let settings = json!({"lifecycle": {"name": "age-alias", "rollover_alias": "age-alias"}});
    let template = json!({"settings": settings, "aliases": {"age-alias-all": {}}});
    node.put(
        "/_index_template/age-alias",
        json!({"index_patterns": "age-alias-*", "template": template}),
    )
    .ok();
    node.put(
        "/%3Cage-alias-%7Bnow%2Fd%7D-1%3E",
        json!({"aliases": {"age-alias": {"is_write_index": true}}}),
    )
    .ok();
    let mut written = 0;
    wait_until("a rollover", || {
        written += 1;
        append(node, "age-alias", written).ends_with("-000002")
    });
    assert_eq!([count(node, "age-alias"), count(node, "age-alias-all")], [written; 2]);
}

#[test]
fn a_streams_own_retention_outranks_its_templates() {
    let node = shared().node(2);
    put_stream_template(node, "age-own", json!({"lifecycle": {"data_retention": "30d"}}));
    let first = append(node, "age-own", 1);
    node.post("/age-own/_rollover", Value::Null).ok();
    let retention =
        || node.get("/_data_stream/age-own/_lifecycle").ok()["data_streams"][0]["lifecycle"].take();
    assert_eq!(retention(), json!({"enabled": true, "data_retention": "30d"}));
    wait_until("a date to be set", || next_step(node, &first)["action"] == "Delete");
    node.put("/_data_stream/age-own/_lifecycle", json!({"data_retention": "soon"}))
        .fails(400, "soon");
    node.put("/_data_stream/age-own/_lifecycle", json!({"data_retention": "1s"})).ok();
    wait_until("the first index to go", || !exists(node, &first));
}

#[test]
fn retention_deletes_only_the_daily_indices_that_the_template_made() {
    let spec = json!({"patterns": ["logs-*"], "retention": {"deleteAfter": "1d"}, "priority": 1});
    let (cluster, _manifest) = with_template(1, spec);
    let node = cluster.node(0);
    node.put("/_index_template/audit", json!({"index_patterns": "logs-audit", "priority": 2})).ok();
    let long_ago = json!({"index.lifecycle.origination_date": 0});
    node.put("/logs-audit", json!({"settings": long_ago})).ok();
    node.delete("/_index_template/audit").ok();
    node.put("/logs-in", json!({"aliases": {"in": {"is_write_index": true}}})).ok();
    node.put("/logs-today", Value::Null).ok();
    node.put("/logs-old", Value::Null).ok();
    node.put("/logs-in,logs-old/_settings?timeout=1s", long_ago).ok();

    wait_until("the old index to go", || !exists(node, "logs-old"));
    wait_until("a reason", || next_step(node, "logs-in")["action"] == "Wait");
    assert_eq!(
        node.get("/_cat/indices?h=index&s=index").text(),
        "logs-audit\nlogs-in\nlogs-today\n"
    );
}
