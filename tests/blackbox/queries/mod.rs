//! Tests of the query DSL, sorting, and the fields that hits return.

mod dates;
mod geo;
mod limits;
mod match_only_text;
mod metadata;
mod numbers;
mod options;
mod recorded;
mod relevance;
mod sorting;

use serde_json::Value;

use crate::harness::shared;

/// The sorted ids of what a query finds. It is text, so that its numbers are sent as written.
#[track_caller]
fn found(index: &str, query: impl std::fmt::Display) -> String {
    let body = format!(r#"{{"size": 100, "sort": "_id", "query": {query}}}"#);
    let reply = shared().node(1).send("POST", &format!("/{index}/_search"), &body).ok();
    assert_eq!(reply["_shards"]["failed"], 0, "{reply}");
    let ids = each_hit(&reply, "_id");
    ids.as_array().unwrap().iter().map(|id| id.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// One member of each hit in a search's reply.
fn each_hit(reply: &Value, key: &str) -> Value {
    reply["hits"]["hits"].as_array().unwrap().iter().map(|hit| hit[key].clone()).collect()
}
