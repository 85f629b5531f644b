//! Tests of repositories, snapshots, schedules and restores that are declared in manifests.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::*;
use crate::harness::{program, wait_for, wait_until};

fn write(file: &NamedTempFile, objects: &[(&str, &str, Value)]) {
    let each = objects.iter().map(|(kind, name, spec)| {
        json!({"apiVersion": "sakuin.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
    });
    fs::write(file, each.map(|it| format!("---\n{it}\n")).collect::<String>()).unwrap();
}

fn succeeded(node: &Client) -> Vec<String> {
    let table = node.get("/_cat/snapshots?h=id,status").text();
    table.lines().filter_map(|line| Some(line.strip_suffix("SUCCESS")?.trim().to_owned())).collect()
}

#[test]
fn a_schedule_keeps_its_newest_and_a_declared_index_starts_from_a_snapshot() {
    let file = NamedTempFile::new().unwrap();
    let arguments = ["-f", file.path().to_str().unwrap()];
    let repository = || ("SearchRepository", "vault", json!({"type": "fs", "location": "vault"}));
    write(&file, &[repository()]);
    let mut cluster = start(1, &arguments);
    cluster.node(0).create_index("films", 2, 0, json!({}));
    cluster.node(0).load("films", numbers(30));
    let expected = documents(cluster.node(0), "films");

    let often =
        json!({"repository": "vault", "schedule": "@every 1s", "retention": {"maxCount": 2}});
    let manual = ("SearchSnapshot", "manual", json!({"repository": "vault"}));
    write(&file, &[repository(), manual.clone(), ("SearchSnapshotSchedule", "often", often)]);
    cluster.crash_and_restart();
    let node = cluster.node(0);
    let scheduled =
        || succeeded(node).into_iter().filter(|it| it.starts_with("often-")).collect::<Vec<_>>();
    let first = wait_for("a scheduled snapshot", || scheduled().into_iter().next());
    wait_until("retention", || Some(scheduled()).is_some_and(|it| it.len() == 2 && it[0] > first));
    wait_until("the declared snapshot", || state(node, "vault/manual") == "SUCCESS");
    node.delete("/_snapshot/vault/manual").fails(409, "SearchSnapshot [manual]");
    drop(cluster);

    let source = json!({"repository": "vault", "snapshot": "manual", "index": "films"});
    let movies =
        |shards| ("SearchIndex", "movies", json!({"shards": shards, "restoreFrom": source}));
    write(&file, &[repository(), movies(1)]);
    let data = tempfile::tempdir().unwrap();
    let mut refused = Command::new(program());
    refused.args(["local", "--nodes=1", "--port=0", "--data"]).arg(data.path()).args(arguments);
    let refusal = refused.arg("--repository-path").arg(repository_root()).output().unwrap().stderr;
    assert!(String::from_utf8(refusal).unwrap().contains("movies: spec.shards must be 2"));

    // The same name is not taken again, and its deleteAfter does not reach the snapshot that has it.
    let again = ("SearchSnapshot", "manual", json!({"repository": "vault", "deleteAfter": "0s"}));
    let brief = ("SearchSnapshot", "brief", json!({"repository": "vault", "deleteAfter": "0s"}));
    write(&file, &[repository(), movies(2), again, brief]);
    let catalogs = || files_under(&repository_root().join("vault/catalog")).into_keys().next_back();
    let before = catalogs();
    let mut cluster = start(1, &arguments);
    assert_eq!(documents(cluster.node(0), "movies"), expected);
    cluster.node(0).delete("/movies/_doc/1").ok();
    wait_until("the brief snapshot to come and go", || {
        catalogs() != before && cluster.node(0).get("/_snapshot/vault/brief").status == 404
    });

    cluster.crash_and_restart();
    assert_eq!(documents(cluster.node(0), "movies").len(), 29, "it is restored only once");
    assert_eq!(state(cluster.node(0), "vault/manual"), "SUCCESS");
}
