//! Tests of the files on disk: they hold no data that must not be stored, and space is reclaimed.

mod batches;
mod compression;
mod sorting;
mod source;
mod space;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::{Client, Cluster, wait_for};

/// The size of each file of an index, on every node.
fn files_of(cluster: &Cluster, index: &str) -> BTreeMap<PathBuf, u64> {
    let uuid = uuid_of(cluster.node(0), index);
    let volumes = (0..cluster.nodes().count()).map(|n| cluster.data_of(n));
    volumes.flat_map(|volume| sizes_under(&volume.join("indices").join(&uuid))).collect()
}

fn uuid_of(node: &Client, index: &str) -> String {
    node.get(&format!("/_cat/indices/{index}?h=uuid")).text().trim().to_owned()
}

/// A file that is deleted meanwhile is left out.
fn sizes_under(folder: &Path) -> BTreeMap<PathBuf, u64> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let each = entries.flat_map(|entry| match entry.metadata() {
        Ok(file) if file.is_file() => [(entry.path(), file.len())].into(),
        _ => sizes_under(&entry.path()),
    });
    each.collect()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|it| it == extension)
}

/// Those of `files` that have `text` in them.
fn holding(files: BTreeMap<PathBuf, u64>, text: &str) -> Vec<PathBuf> {
    let holds = |path: &PathBuf| {
        fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    };
    files.into_keys().filter(holds).collect()
}

fn create(node: &Client, index: &str, body: Value) {
    node.put(&format!("/{index}"), body).ok();
    node.wait_for_green(index);
}

fn bulk(node: &Client, path: &str, lines: impl IntoIterator<Item = Value>) -> Value {
    let body: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
    node.send("POST", path, &body).ok()
}

/// Waits for a condition, with a write before each poll, so that the index is never idle.
#[track_caller]
fn wait_under_writes(node: &Client, index: &str, what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || {
        node.put(&format!("/{index}/_doc/steady"), serde_json::json!({"n": -1})).ok();
        std::thread::sleep(std::time::Duration::from_millis(200));
        condition().then_some(())
    });
}
