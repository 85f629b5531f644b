//! Tests of snapshots in a file system repository. `tests/s3` tests S3 repositories.

mod faults;
mod manifests;
mod rest;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::harness::{Client, Cluster, Response};

/// The one path that every cluster here allows. Each test has a directory of its own in it.
fn repository_root() -> &'static Path {
    static ROOT: LazyLock<PathBuf> =
        LazyLock::new(|| tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep());
    &ROOT
}

fn start(nodes: usize, more: &[&str]) -> Cluster {
    Cluster::start_with(
        nodes,
        &[&["--repository-path", repository_root().to_str().unwrap()], more].concat(),
    )
}

/// For tests that stop no node, and name their indices after their repository.
fn shared() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| start(2, &[]));
    &SHARED
}

/// Registers the directory of that name, with more settings.
fn register(node: &Client, name: &str, mut settings: Value) {
    settings["location"] = name.into();
    node.put(&format!("/_snapshot/{name}"), json!({"type": "fs", "settings": settings})).ok();
}

/// `snapshot` is `REPOSITORY/NAME`.
fn take(node: &Client, snapshot: &str, indices: &str) -> Value {
    let path = format!("/_snapshot/{snapshot}?wait_for_completion");
    node.put(&path, json!({"indices": indices})).ok()["snapshot"].take()
}

fn restore(node: &Client, snapshot: &str, body: Value) -> Response {
    node.post(&format!("/_snapshot/{snapshot}/_restore?wait_for_completion"), body)
}

/// Adds a suffix to each name.
fn renamed(suffix: &str) -> Value {
    json!({"rename_pattern": "(.+)", "rename_replacement": format!("$1{suffix}")})
}

fn state(node: &Client, snapshot: &str) -> Value {
    node.get(&format!("/_snapshot/{snapshot}")).ok()["snapshots"][0]["state"].take()
}

fn numbers(count: u32) -> impl Iterator<Item = Value> {
    (0..count).map(|n| json!({"n": n, "text": format!("word{n} and more")}))
}

/// Every document by id, with its version and sequence number.
fn documents(node: &Client, index: &str) -> BTreeMap<String, [Value; 3]> {
    node.post(&format!("/{index}/_refresh"), Value::Null).ok();
    let reply = node.get(&format!("/{index}/_search?size=1000&version&seq_no_primary_term")).ok();
    assert_eq!(reply["_shards"]["failed"], 0);
    let hits = reply["hits"]["hits"].as_array().unwrap().iter();
    let kept = |hit: &Value| ["_source", "_version", "_seq_no"].map(|key| hit[key].clone());
    hits.map(|hit| (hit["_id"].as_str().unwrap().to_owned(), kept(hit))).collect()
}

pub fn files_under(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let each = entries.flat_map(|path| match fs::read(&path) {
        Ok(bytes) => [(path, bytes)].into(),
        Err(_) => files_under(&path),
    });
    each.collect()
}
