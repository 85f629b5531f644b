//! Tests of `sakuin load`, `dump` and `migrate`.

mod dumps;
mod inference;
mod json;
mod migrate;
mod migrate_again;
mod migrate_conflicts;
mod migrate_streams;
mod mock;
mod newer_source;
mod policies;
mod retries;
mod secured;
mod tables;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::harness::{Client, shared};

struct Run {
    succeeded: bool,
    output: String,
    messages: String,
}

impl Run {
    #[track_caller]
    fn ok(self) -> Self {
        assert!(self.succeeded, "{}", self.messages);
        self
    }

    #[track_caller]
    fn fails(&self, phrases: &[&str]) {
        assert!(!self.succeeded, "{}", self.messages);
        for phrase in phrases {
            assert!(self.messages.contains(phrase), "no {phrase:?} in {}", self.messages);
        }
    }
}

fn sakuin(url: &str, arguments: &[&str], input: &[u8]) -> Run {
    let mut child = Command::new(crate::harness::program())
        .args(arguments)
        .envs([("SAKUIN_URL", url), ("NO_PROXY", "127.0.0.1")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // It may stop without reading.
    let _ = child.stdin.take().unwrap().write_all(input);
    let done = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { succeeded: done.status.success(), output: text(done.stdout), messages: text(done.stderr) }
}

fn node() -> &'static Client {
    shared().node(0)
}

/// Loads a file with this name and content into the shared cluster.
fn load(index: &str, name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    std::fs::write(&path, content).unwrap();
    sakuin(&node().url, &[&["load", index, path.to_str().unwrap()], flags].concat(), b"")
}

fn hits(client: &Client, index: &str, sort: &str) -> Vec<Value> {
    let search = json!({"size": 10_000, "sort": sort});
    client.post(&format!("/{index}/_search"), search).ok()["hits"]["hits"]
        .as_array()
        .unwrap()
        .clone()
}

/// The documents, in the order of their field `n`.
fn sources(index: &str) -> Value {
    hits(node(), index, "n").iter().map(|hit| hit["_source"].clone()).collect()
}
