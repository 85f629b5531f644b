//! Tests of the document APIs.

mod bulk;
mod by_query;
mod failover;
mod single;

use serde_json::{Value, json};

use crate::harness::Client;

/// One request line for each value.
fn ndjson(lines: impl IntoIterator<Item = Value>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
}

/// What searches see now, with no refresh.
fn count(client: &Client, index: &str) -> u64 {
    client.get(&format!("/{index}/_count")).ok()["count"].as_u64().unwrap()
}

fn refreshed_count(client: &Client, index: &str) -> u64 {
    client.post(&format!("/{index}/_refresh"), Value::Null).ok();
    count(client, index)
}

fn stop_refreshing(client: &Client, index: &str) {
    client.put(&format!("/{index}/_settings"), json!({"refresh_interval": -1})).ok();
}

/// A member of each item of a bulk's reply.
fn each(reply: &Value, member: &str) -> Value {
    let items = reply["items"].as_array().unwrap().iter();
    items.flat_map(|item| item.as_object().unwrap().values()).map(|it| it[member].clone()).collect()
}
