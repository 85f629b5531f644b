//! Tests of time series: data streams, rollover, retention, shard skipping, and the tools that use
//! them.

mod backing;
mod grafana;
mod lifecycle;
mod shippers;
mod skipping;
mod streams;

use serde_json::{Value, json};

use crate::harness::{Client, Cluster};

fn put_stream_template(node: &Client, name: &str, template: Value) {
    let body =
        json!({"index_patterns": format!("{name}*"), "data_stream": {}, "template": template});
    node.put(&format!("/_index_template/{name}"), body).ok();
}

/// Returns the index that took the document.
fn append(node: &Client, target: &str, n: u64) -> String {
    let reply =
        node.post(&format!("/{target}/_doc?refresh"), json!({"@timestamp": n, "n": n})).ok();
    reply["_index"].as_str().unwrap().to_owned()
}

fn backing_indices(node: &Client, stream: &str) -> Vec<String> {
    let reply = node.get(&format!("/_data_stream/{stream}")).ok();
    let indices = reply["data_streams"][0]["indices"].as_array().unwrap().iter();
    indices.map(|index| index["index_name"].as_str().unwrap().to_owned()).collect()
}

fn count(node: &Client, target: &str) -> u64 {
    node.get(&format!("/{target}/_count")).ok()["count"].as_u64().unwrap()
}

/// A cluster with one declared template. Its manifest lasts as long as the file does.
fn with_template(nodes: usize, spec: Value) -> (Cluster, tempfile::NamedTempFile) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let manifest = json!({
        "apiVersion": "sakuin.dev/v1alpha1",
        "kind": "SearchIndexTemplate",
        "metadata": {"name": "logs"},
        "spec": spec,
    });
    std::fs::write(&file, manifest.to_string()).unwrap();
    (Cluster::start_with(nodes, &["-f", file.path().to_str().unwrap()]), file)
}
