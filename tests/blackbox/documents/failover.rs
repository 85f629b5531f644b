//! Tests that a write which the coordinator retries through a failover is applied exactly once, and
//! that writes survive a crash.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use serde_json::{Value, json};

use super::{each, ndjson, refreshed_count};
use crate::harness::{Client, Cluster, StopOnDrop, wait_until};

fn write_round(client: &Client, writer: usize, round: u64) {
    let body = ndjson([
        json!({"create": {"_id": format!("{writer}-{round}")}}),
        json!({}),
        json!({"index": {}}),
        json!({}),
        json!({"index": {"_id": format!("counter-{writer}")}}),
        json!({}),
    ]);
    let reply = client.send("POST", "/once/_bulk", &body).ok();
    assert_eq!(each(&reply, "_version"), json!([1, 1, round]), "{reply}");
}

#[test]
fn writes_through_a_survivor_apply_once_when_primaries_are_killed() {
    const WRITERS: usize = 4;
    let cluster = Cluster::start(3);
    let client = cluster.node(0);
    client.create_index("once", 6, 1, json!({}));
    let (stop, rounds) = (AtomicBool::new(false), AtomicU64::new(0));
    std::thread::scope(|scope| {
        let (stop, rounds, _stop) = (&stop, &rounds, StopOnDrop(&stop));
        for writer in 0..WRITERS {
            scope.spawn(move || {
                for round in (1..).take_while(|_| !stop.load(Relaxed)) {
                    write_round(client, writer, round);
                    rounds.fetch_add(1, Relaxed);
                }
            });
        }
        let await_progress = || {
            let before = rounds.load(Relaxed);
            wait_until("more writes", || rounds.load(Relaxed) > before + 20);
        };
        for victim in [1, 2] {
            await_progress();
            cluster.kill(victim);
            await_progress();
            client.wait_for_green("once");
        }
    });
    assert_eq!(refreshed_count(client, "once"), rounds.into_inner() * 2 + WRITERS as u64);
}

#[test]
fn unrefreshed_writes_and_deleted_versions_survive_a_crash_of_everything() {
    let mut cluster = Cluster::start(1);
    let client = cluster.node(0);
    client.put("/replay", json!({"settings": {"refresh_interval": -1, "gc_deletes": "1h"}, "mappings": {"dynamic": false}})).ok();
    assert_eq!(client.delete("/replay/_doc/gone?version=9&version_type=external").status, 404);
    client.post("/replay/_flush", Value::Null).ok();
    client.put("/replay/_doc/1", json!({"n": "text"})).ok();
    // The logged document does not fit this mapping.
    let properties = json!({"n": {"type": "long"}});
    client.put("/replay/_mapping", json!({"properties": properties})).ok();

    cluster.crash_and_restart();
    let client = cluster.node(0);
    assert_eq!(client.get("/replay/_source/1").ok(), json!({"n": "text"}));
    let late = client.put("/replay/_doc/gone?version=8&version_type=external", json!({}));
    late.fails(409, "current version [9]");
}
