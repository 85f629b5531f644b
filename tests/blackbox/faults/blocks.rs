//! Tests of blocking and closing an index while writes are in flight.

use std::thread::scope;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::inject::restart;
use super::{loaded, sole_node};
use crate::harness::{Client, Cluster, Frozen, wait_until};

fn refreshed_count(client: &Client, index: &str) -> usize {
    client.post(&format!("/{index}/_refresh"), Value::Null).ok();
    client.get(&format!("/{index}/_count")).ok()["count"].as_u64().unwrap() as usize
}

#[test]
fn nothing_is_written_after_a_block_is_acknowledged() {
    const DOCUMENTS: usize = 80_000;
    let cluster = Cluster::start(3);
    let (writer, admin) = (cluster.node(0), cluster.node(1));
    let body = "{\"index\":{}}\n{\"n\":1}\n".repeat(DOCUMENTS);
    let blocks =
        [("_block/write", Value::Null), ("_settings", json!({"index.blocks.write": true}))];
    for (number, (path, settings)) in blocks.into_iter().enumerate() {
        let index = format!("data-{number}");
        admin.create_index(&index, 2, 1, json!({"n": {"type": "long"}}));
        scope(|threads| {
            let bulk =
                threads.spawn(|| writer.send("POST", &format!("/{index}/_bulk"), &body).ok());
            wait_until("the bulk to begin", || refreshed_count(admin, &index) > 0);
            assert_eq!(admin.put(&format!("/{index}/{path}"), settings).ok()["acknowledged"], true);
            let when_acknowledged = refreshed_count(admin, &index);

            let reply = bulk.join().unwrap();
            let items = reply["items"].as_array().unwrap();
            let with =
                |status: u16| items.iter().filter(|it| it["index"]["status"] == status).count();
            assert_eq!(refreshed_count(admin, &index), when_acknowledged, "{path}");
            assert_eq!((with(201), with(403)), (when_acknowledged, DOCUMENTS - when_acknowledged));
        });
    }
}

#[test]
fn a_block_is_not_acknowledged_while_a_primary_has_not_heard_of_it() {
    let cluster = loaded(0, 1);
    let primary = sole_node(&cluster);
    let client = cluster.node(primary + 1);
    let frozen = Frozen::new(cluster.pid(primary));
    let reply = client.put("/data/_block/write?timeout=5s", Value::Null).ok();
    assert_eq!(
        (&reply["acknowledged"], &reply["indices"][0]["blocked"]),
        (&json!(false), &json!(false))
    );
    drop(frozen);
    assert_eq!(client.put("/data/_block/write", Value::Null).ok()["acknowledged"], true);
}

#[test]
fn a_write_that_was_applied_is_not_refused_when_its_index_closes() {
    let cluster = loaded(0, 1);
    let primary = sole_node(&cluster);
    let client = cluster.node(primary + 1);
    client.put("/data/_settings", json!({"refresh_interval": -1})).ok();
    scope(|threads| {
        // The write is applied, and its answer is held until the primary is lost.
        let write = threads.spawn(|| client.put("/data/_create/held?refresh=wait_for", json!({})));
        wait_until("the write to be applied", || client.get("/data/_doc/held").status == 200);
        assert_eq!(client.post("/data/_close", Value::Null).ok()["acknowledged"], true);
        restart(&cluster, primary, Signal::KILL);
        client.put("/data/_create/late", json!({})).fails(400, "index_closed_exception");
        client.post("/data/_open", Value::Null).ok();
        wait_until("the answer", || {
            client.post("/data/_refresh", Value::Null);
            write.is_finished()
        });
        assert_eq!(write.join().unwrap().ok()["result"], "created");
    });
    assert_eq!(refreshed_count(client, "data"), 2);
}
