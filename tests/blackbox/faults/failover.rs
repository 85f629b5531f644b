//! Tests of failover: what the client of a surviving node sees when a primary is killed, frozen or
//! stopped.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::scope;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::inject::restart;
use super::{Roles, copies, env_number, expect_on_every_copy, loaded};
use crate::harness::{Client, Cluster, Frozen, wait_until};

/// Creates documents and searches through `client` from before `fault` until after it, and fails
/// on any error. Returns how many it created, and the longest that one took.
fn serve_through(
    client: &Client,
    fault: impl FnOnce(&(dyn Fn() + Sync)) + Send,
) -> (usize, Duration) {
    let (written, done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let await_writes = || {
        let goal = written.load(SeqCst) + 20;
        wait_until("more writes", || written.load(SeqCst) >= goal || done.load(SeqCst));
    };
    scope(|threads| {
        let faulting = threads.spawn(|| {
            await_writes();
            fault(&await_writes);
            await_writes();
        });
        let searching = threads.spawn(|| {
            while !done.load(SeqCst) {
                let reply = client.get("/data/_search?size=1").ok();
                assert_eq!(reply["_shards"]["failed"], 0, "{reply}");
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        let (prefix, mut longest, mut failure) = (rand::random::<u64>(), Duration::ZERO, None);
        while !faulting.is_finished() && !searching.is_finished() && failure.is_none() {
            let (path, sent) = (format!("/data/_create/{prefix}-{written:?}"), Instant::now());
            let reply =
                client.try_send("PUT", &path, &[("content-type", "application/json")], b"{}");
            longest = longest.max(sent.elapsed());
            failure = (!matches!(&reply, Ok(reply) if reply.status == 201))
                .then(|| reply.map(|it| it.text()));
            written.fetch_add(1, SeqCst);
        }
        done.store(true, SeqCst);
        assert!(failure.is_none(), "{failure:?}");
        (written.load(SeqCst), longest)
    })
}

fn term(client: &Client) -> u64 {
    copies(client, "data")[0]["term"].as_str().unwrap().parse().unwrap()
}

/// Waits until the primary is back on `node`, which the placement prefers.
fn await_return(cluster: &Cluster, node: usize) {
    wait_until("the primary to move back", || Roles::of(cluster, "data").primary == node);
}

#[test]
fn killing_a_primary_fails_no_request() {
    let (cluster, mut total, mut pauses) = (loaded(1, 100), 100, Vec::new());
    let Roles { primary, replica, bystander } = Roles::of(&cluster, "data");
    for round in 0..env_number("SAKUIN_FAILOVERS", 2) as usize {
        let client = cluster.node([bystander, replica][round % 2]);
        let before = term(client);
        let (written, pause) = serve_through(client, |_| {
            restart(&cluster, primary, Signal::KILL);
            await_return(&cluster, primary);
        });
        assert!(term(client) > before);
        total += written;
        pauses.push(pause);
        expect_on_every_copy(client, "data", total);
    }
    pauses.sort();
    println!("the longest write of each failover: {pauses:.0?}");
}

#[test]
fn an_unresponsive_primary_is_replaced_and_then_becomes_a_replica() {
    let cluster = loaded(1, 100);
    let Roles { primary, bystander, .. } = Roles::of(&cluster, "data");
    let client = cluster.node(bystander);
    let (written, pause) = serve_through(client, |await_writes| {
        let _frozen = Frozen::new(cluster.pid(primary));
        await_writes();
    });
    println!("the longest write while the primary was silent: {pause:.0?}");
    expect_on_every_copy(cluster.node(primary), "data", 100 + written);
}

#[test]
fn a_node_hands_off_its_primaries_on_sigterm() {
    let cluster = loaded(1, 100);
    let Roles { primary, replica, .. } = Roles::of(&cluster, "data");
    let (client, before) = (cluster.node(replica), term(cluster.node(replica)));
    let (written, _) = serve_through(client, |_| restart(&cluster, primary, Signal::TERM));
    assert!(term(client) > before);
    expect_on_every_copy(client, "data", 100 + written);
}

#[test]
fn searches_and_fully_replicated_writes_go_on_without_the_store() {
    let cluster = loaded(1, 100);
    let _outage = Frozen::new(cluster.parent_pid());
    for (n, client) in cluster.nodes().enumerate() {
        client.put(&format!("/data/_doc/new-{n}?refresh=true"), json!({"n": n})).ok();
        assert_eq!(client.get(&format!("/data/_doc/new-{n}")).ok()["found"], true);
        assert_eq!(client.get("/data/_count").ok()["count"], 101 + n);
    }
}

#[test]
fn a_write_is_refused_rather_than_kept_on_one_of_three_copies() {
    let cluster = loaded(2, 100);
    let rows = copies(cluster.node(0), "data");
    let primary = rows.iter().find(|row| row["prirep"] == "p").unwrap()["node"].as_str().unwrap();
    let primary = cluster.node_named(primary);
    let client = cluster.node(primary);
    let frozen = [1, 2].map(|step| Frozen::new(cluster.pid((primary + step) % 3)));
    wait_until("the replicas to be missed", || {
        client.get("/_cluster/health").json()["number_of_nodes"] == 1
    });
    client.put("/data/_doc/refused?timeout=200ms", json!({})).fails(503, "too few copies");
    assert_eq!(client.get("/data/_count").ok()["count"], 100);
    drop(frozen);
    client.put("/data/_doc/accepted", json!({})).ok();
    expect_on_every_copy(client, "data", 101);
}

#[test]
fn a_write_to_a_silent_sole_copy_ends_after_its_timeout() {
    let cluster = loaded(0, 1);
    let primary = cluster.node_named(copies(cluster.node(0), "data")[0]["node"].as_str().unwrap());
    let _frozen = Frozen::new(cluster.pid(primary));
    cluster
        .node(primary + 1)
        .put("/data/_doc/1?timeout=100ms", json!({}))
        .fails(503, "it is silent");
}

#[test]
fn unrefreshed_writes_survive_a_crash_of_every_process() {
    let mut cluster = loaded(1, 100);
    let client = cluster.node(0);
    client.put("/data/_settings", json!({"refresh_interval": "-1"})).ok();
    client.put("/data/_doc/7", json!({"word": "changed", "new_field": true})).ok();
    client.delete("/data/_doc/8").ok();
    cluster.crash_and_restart();
    let client = cluster.node(1);
    expect_on_every_copy(client, "data", 99);
    assert_eq!(client.get("/data/_doc/7").ok()["_version"], 2);
    let query = json!({"query": {"term": {"new_field": true}}});
    let hits: Value = client.post("/data/_search", query).ok()["hits"]["hits"].clone();
    assert_eq!(hits[0]["_id"], "7");
}
