//! Tests that no write is lost when one volume is rolled back to an older volume snapshot.

use serde_json::{Value, json};

use super::inject::{VolumeSnapshot, crash_with};
use super::{Roles, expect_on_every_copy, loaded};
use crate::harness::{Client, Cluster};

const BEFORE: usize = 100;
const AFTER: usize = 20;

/// Takes a snapshot of one node's volume, and then writes what it lacks.
fn outdated_snapshot(cluster: &Cluster, node: usize, is_flushed: bool) -> VolumeSnapshot {
    let (snapshot, client) = (VolumeSnapshot::of(cluster, node), cluster.node(0));
    client.wait_for_green("data");
    for n in 0..AFTER {
        client.put(&format!("/data/_doc/later-{n}"), json!({"n": n})).ok();
    }
    if is_flushed {
        client.post("/data/_flush", Value::Null).ok();
    }
    snapshot
}

fn expect_every_write(client: &Client) {
    expect_on_every_copy(client, "data", BEFORE + AFTER);
    client.put("/data/_doc/last", json!({})).ok();
    expect_on_every_copy(client, "data", BEFORE + AFTER + 1);
}

#[test]
fn the_later_writes_win_when_a_stopped_cluster_has_one_volume_rolled_back() {
    for (is_primary, is_flushed) in [(true, false), (true, true), (false, true)] {
        let mut cluster = loaded(1, BEFORE);
        let Roles { primary, replica, .. } = Roles::of(&cluster, "data");
        let node = if is_primary { primary } else { replica };
        let (snapshot, volume) =
            (outdated_snapshot(&cluster, node, is_flushed), cluster.data_of(node));
        cluster.crash_and_restart_after(|| snapshot.restore(&volume));
        expect_every_write(cluster.node(0));
    }
}

#[test]
fn a_volume_that_is_rolled_back_in_a_running_cluster_catches_up() {
    for is_primary in [true, false] {
        let cluster = loaded(1, BEFORE);
        let Roles { primary, replica, bystander } = Roles::of(&cluster, "data");
        let node = if is_primary { primary } else { replica };
        let snapshot = outdated_snapshot(&cluster, node, true);
        crash_with(&cluster, node, |volume| snapshot.restore(volume));
        expect_every_write(cluster.node(bystander));
    }
}
