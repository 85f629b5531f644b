//! Queries, sorts and what hits show.

mod limits;
mod options;
mod recorded;
mod sorting;

use serde_json::Value;

/// One member of each hit in a search's reply.
fn each_hit(reply: &Value, key: &str) -> Value {
    reply["hits"]["hits"].as_array().unwrap().iter().map(|hit| hit[key].clone()).collect()
}
