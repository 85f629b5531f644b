//! Tests that `migrate` overwrites what the target already has only with `--delete`, and that
//! `--dry-run` lists it first.

use serde_json::{Value, json};

use super::migrate_again::migrate;
use super::node;
use crate::harness::Cluster;

#[test]
fn an_index_a_template_and_an_alias_of_the_target_are_not_overwritten() {
    let cluster = Cluster::start(1);
    let target = cluster.node(0);
    let run = |flags: &[&str]| migrate(target, "owned-*", flags);
    let template = |shards: u8| {
        let index =
            json!({"settings": {"number_of_shards": shards}, "aliases": {"a": {"routing": "1"}}});
        json!({"index_patterns": ["owned-new*"], "template": index})
    };
    node().put("/_index_template/owned", template(1)).ok();
    target.put("/_index_template/owned", template(2)).ok();
    node().put("/owned-1", json!({"aliases": {"owned": {}}})).ok();
    for (client, text) in [(node(), "a"), (node(), "b"), (target, "precious")] {
        client.put("/owned-1/_doc/1", json!({"text": text})).ok();
    }
    target.put("/owned-1/_doc/2", json!({"text": "precious"})).ok();
    let everything =
        || ["/_index_template/owned", "/owned-1", "/owned-1/_doc/1"].map(|it| target.get(it).ok());
    let before = everything();
    run(&[]).fails(&["with other documents; --delete", "template [owned]: the target's differs"]);
    let preview = run(&["--delete", "--dry-run"]).ok().messages;
    for loss in ["owned-1: delete 1 documents, and overwrite 1", "template [owned]: replace it"] {
        assert!(preview.contains(loss), "{preview}");
    }
    assert_eq!(everything(), before);
    run(&["--delete"]).ok();
    assert_eq!(target.get("/owned/_doc/1").ok()["_source"]["text"], "b");
    assert!(run(&["--delete", "--dry-run"]).ok().messages.contains("change nothing"));
    run(&[]).ok();

    target.put("/successor", json!({"aliases": {"owned": {}}})).ok();
    target.delete("/owned-1/_alias/owned").ok();
    run(&["--delete"]).fails(&["points to [successor], which is no copy"]);
    assert_eq!(target.put("/owned/_doc/3", json!({})).ok()["_index"], "successor");

    node().delete("/owned-1").ok();
    let preview = run(&["--delete", "--dry-run"]).ok().messages;
    assert!(preview.contains("owned-1: delete the index, with 1 documents"), "{preview}");
}

#[test]
fn blocks_and_settings_that_change_on_the_source_are_named_or_followed() {
    let cluster = Cluster::start(1);
    let target = cluster.node(0);
    let run = |flags: &[&str]| migrate(target, "tuned", flags);
    let filter = json!({"type": "synonym_graph", "updateable": true, "synonyms": ["a, b"]});
    let settings = json!({"analysis": {"filter": {"same": filter}}, "max_result_window": 1000});
    node().put("/tuned", json!({"settings": settings, "aliases": {"tuned-all": {}}})).ok();
    let change = |settings: Value| drop(node().put("/tuned/_settings", settings).ok());
    let held = |key: &str| {
        target.get("/tuned/_settings?flat_settings").ok()["tuned"]["settings"][key].take()
    };
    for id in ["1", "2"] {
        change(json!({"blocks.write": null}));
        node().put(&format!("/tuned/_doc/{id}"), json!({})).ok();
        change(json!({"blocks.write": true}));
        run(&[]).ok();
        assert_eq!(held("index.blocks.write"), "true");
    }

    change(json!({"blocks.write": null, "max_result_window": 2000}));
    let note = "other values for index.max_result_window, index.blocks.write; --delete";
    let messages = run(&[]).ok().messages;
    assert!(messages.contains(note), "{messages}");
    change(json!({"analysis.filter.same.synonyms": ["a, c"]}));
    node().put("/tuned/_doc/3", json!({})).ok();
    run(&[]).fails(&["other analysis settings; --delete"]);
    assert!(run(&["--delete"]).ok().messages.contains("copied 1;"));
    let keys =
        ["index.blocks.write", "index.max_result_window", "index.analysis.filter.same.synonyms"];
    assert_eq!(keys.map(held), [Value::Null, json!("2000"), json!(["a, c"])]);

    change(json!({"blocks.read_only": true}));
    target.delete("/tuned").ok();
    for _ in 0..2 {
        run(&[]).ok();
        assert_eq!(target.get("/tuned-all/_count").ok()["count"], 3);
        assert_eq!(held("index.blocks.read_only"), "true");
    }
}
