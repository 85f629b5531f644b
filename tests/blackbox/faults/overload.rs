//! Tests that saturating the CPU causes no failover and no recovery.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{available_parallelism, scope};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{copies, documents, env_number};
use crate::harness::{Client, Cluster};

const BATCH: usize = 500;
/// Writes overwrite each other, so that a long run needs no more disk than a short one.
const IDS: usize = 200_000;

fn bulk(client: &Client, first: usize) -> u16 {
    let line = |(n, document): (usize, Value)| {
        format!("{}\n{document}\n", json!({"index": {"_id": ((first + n) % IDS).to_string()}}))
    };
    let body: String = documents(BATCH).enumerate().map(line).collect();
    let reply = client.send("POST", "/data/_bulk?filter_path=items.*.status", &body);
    let items = reply.json()["items"].as_array().cloned().unwrap_or_default();
    let statuses = items.iter().map(|item| item["index"]["status"].as_u64().unwrap() as u16);
    statuses.max().unwrap_or(reply.status)
}

fn search(client: &Client) -> u16 {
    let aggs = json!({"words": {"terms": {"field": "word"}}});
    let body = json!({"query": {"wildcard": {"word": "*a*b*"}}, "sort": "word", "aggs": aggs});
    client.post("/data/_search?request_cache=false", body).status
}

/// The term of each shard, and the time that each copy's latest recovery took.
fn roles(client: &Client) -> (Vec<Value>, Value) {
    let terms = copies(client, "data")
        .into_iter()
        .map(|it| json!([it["shard"], it["prirep"], it["node"], it["term"]]));
    (
        terms.collect(),
        client.get("/_cat/recovery/data?format=json&h=shard,target_node,time&time=ms").ok(),
    )
}

#[test]
fn saturating_the_cpu_causes_no_failover() {
    let cluster = Cluster::start(3);
    cluster.node(0).create_index("data", 3, 1, json!({"word": {"type": "keyword"}}));
    let before = roles(cluster.node(0));
    let end = Instant::now() + Duration::from_secs(env_number("SAKUIN_LOAD_SECONDS", 3));
    let (written, searches) = (AtomicUsize::new(0), AtomicUsize::new(0));
    scope(|threads| {
        for n in 0..available_parallelism().unwrap().get() * 4 {
            let (client, written, searches) = (cluster.node(n), &written, &searches);
            threads.spawn(move || {
                while Instant::now() < end {
                    let status = if n % 2 == 0 {
                        bulk(client, written.fetch_add(BATCH, SeqCst))
                    } else {
                        searches.fetch_add(1, SeqCst);
                        search(client)
                    };
                    assert!(matches!(status, 200 | 201 | 429), "{status}");
                }
            });
        }
    });
    println!("{written:?} writes and {searches:?} searches");
    assert_eq!(roles(cluster.node(0)), before);
}
