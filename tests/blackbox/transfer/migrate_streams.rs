//! Tests that `migrate` copies each backing index of a data stream separately.

use serde_json::{Value, json};

use super::migrate_again::migrate;
use super::{hits, node};
use crate::harness::{Client, Cluster};

/// Two generations, in which `code` is first a number and then a keyword.
pub(super) fn two_generations(name: &str) {
    for (generation, kind) in ["long", "keyword"].into_iter().enumerate() {
        let index = json!({"mappings": {"properties": {"code": {"type": kind}}}});
        let template = json!({"index_patterns": [name], "data_stream": {}, "template": index});
        node().put(&format!("/_index_template/{name}"), template).ok();
        match generation {
            0 => node().put(&format!("/_data_stream/{name}"), Value::Null).ok(),
            _ => node().post(&format!("/{name}/_rollover"), Value::Null).ok(),
        };
        append(node(), name, generation);
    }
    node().put(&format!("/_data_stream/{name}/_lifecycle"), json!({"data_retention": "30d"})).ok();
    let add = json!({"add": {"index": name, "alias": format!("all-{name}")}});
    node().post("/_aliases", json!({"actions": [add]})).ok();
}

fn append(client: &Client, stream: &str, n: usize) {
    let document = json!({"@timestamp": "2026-01-01", "n": n, "code": n});
    client.post(&format!("/{stream}/_doc?refresh"), document).ok();
}

#[track_caller]
pub(super) fn check_same_stream(target: &Client, name: &str) {
    let alias = format!("all-{name}");
    assert_eq!(hits(target, &alias, "n"), hits(node(), &alias, "n"));
    for path in [format!("/{name}/_mapping"), format!("/_data_stream/{name}/_lifecycle")] {
        assert_eq!(target.get(&path).ok(), node().get(&path).ok());
    }
}

#[test]
fn generations_keep_their_mappings_and_ages_and_are_never_copied_twice() {
    let (cluster, name) = (Cluster::start(1), "generations");
    let target = cluster.node(0);
    two_generations(name);
    migrate(target, name, &[]).ok();
    check_same_stream(target, name);
    let settings = |client: &Client, key: &str| -> Vec<Value> {
        let mut all = client.get(&format!("/{name}/_settings?flat_settings")).ok();
        all.as_object_mut().unwrap().sort_keys();
        all.as_object().unwrap().values().map(|it| it["settings"][key].clone()).collect()
    };
    let rolled_over_at = settings(node(), "index.creation_date").remove(1);
    assert_eq!(settings(target, "index.lifecycle.origination_date"), [rolled_over_at, Value::Null]);

    target.post(&format!("/{name}/_rollover"), Value::Null).ok();
    append(target, name, 100);
    append(node(), name, 2);
    node().post(&format!("/{name}/_rollover"), Value::Null).ok();
    append(node(), name, 3);
    let numbers =
        || hits(target, name, "n").iter().map(|hit| hit["_source"]["n"].clone()).collect::<Value>();
    for _ in 0..2 {
        migrate(target, name, &[]).ok();
        assert_eq!(numbers(), json!([0, 1, 2, 3, 100]));
    }

    let oldest = hits(node(), name, "n")[0]["_index"].take();
    node().delete(&format!("/{}", oldest.as_str().unwrap())).ok();
    node().post(&format!("/{name}/_delete_by_query?refresh&q=n:2"), Value::Null).ok();
    migrate(target, name, &[]).fails(&["--delete"]);
    migrate(target, name, &["--delete"]).ok();
    assert_eq!(numbers(), json!([1, 3, 100]));

    node().delete(&format!("/_data_stream/{name}")).ok();
    append(node(), name, 4);
    migrate(target, name, &["--delete"]).fails(&["has documents that are no copies"]);
    target.post(&format!("/{name}/_delete_by_query?refresh&q=n:100"), Value::Null).ok();
    migrate(target, name, &["--delete"]).ok();
    assert_eq!(numbers(), json!([4]));
}

#[test]
fn a_stream_that_has_other_documents_is_left_alone() {
    let (cluster, name) = (Cluster::start(1), "occupied");
    let target = cluster.node(0);
    two_generations(name);
    target
        .put("/_index_template/occupied", json!({"index_patterns": [name], "data_stream": {}}))
        .ok();
    append(target, name, 100);
    migrate(target, name, &[]).fails(&["a data stream of that name with other documents"]);
    assert_eq!(hits(target, name, "n").len(), 1);
    target.post(&format!("/{name}/_delete_by_query?refresh&q=n:100"), Value::Null).ok();
    migrate(target, name, &["--delete"]).ok();
    assert_eq!(hits(target, name, "n").len(), 2);
}
