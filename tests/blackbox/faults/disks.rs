//! Volumes that are wiped, damaged, failing or full.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::inject::{crash_with, files, flip_bits};
use super::{Roles, copies, expect_on_every_copy, loaded};
use crate::harness::{Cluster, wait_until};

fn sole_node(cluster: &Cluster) -> usize {
    cluster.node_named(copies(cluster.node(0), "data")[0]["node"].as_str().unwrap())
}

fn health(cluster: &Cluster) -> Value {
    cluster.node(0).get("/_cluster/health/data").json()["status"].clone()
}

#[test]
fn damage_to_any_file_of_a_primary_is_repaired_from_its_replica() {
    let (cluster, mut total) = (loaded(1, 500), 500);
    let Roles { primary, bystander, .. } = Roles::of(&cluster, "data");
    let client = cluster.node(bystander);
    client.put("/data/_settings", json!({"refresh_interval": "-1"})).ok();
    for suffix in [".seg", ".list", ".log", "copy.meta"] {
        client.post("/data/_flush", Value::Null).ok();
        for _ in 0..10 {
            client.post("/data/_doc", json!({"word": suffix})).ok();
            total += 1;
        }
        crash_with(&cluster, primary, |volume| assert!(flip_bits(volume, suffix) > 0));
        expect_on_every_copy(client, "data", total);
        let found = cluster.node(primary).get("/data/_search?size=600&preference=_local").ok();
        assert_eq!(found["hits"]["hits"].as_array().unwrap().len(), total, "{suffix}");
    }
}

#[test]
fn a_wiped_volume_is_a_new_copy() {
    let cluster = loaded(1, 500);
    let Roles { primary, bystander, .. } = Roles::of(&cluster, "data");
    crash_with(&cluster, primary, |volume| fs::remove_dir_all(volume).unwrap());
    expect_on_every_copy(cluster.node(bystander), "data", 500);
}

#[test]
fn a_shard_whose_only_volume_is_wiped_is_red_and_not_empty() {
    let cluster = loaded(0, 500);
    crash_with(&cluster, sole_node(&cluster), |volume| fs::remove_dir_all(volume).unwrap());
    cluster.node(0).put("/data/_doc/1?timeout=2s", json!({})).fails(503, "unavailable_shards");
    assert_eq!(health(&cluster), "red");
}

#[test]
fn a_damaged_last_copy_is_neither_served_nor_discarded() {
    let cluster = loaded(0, 500);
    let (node, client) = (sole_node(&cluster), cluster.node(0));
    crash_with(&cluster, node, |volume| assert_eq!(flip_bits(volume, ".seg"), 1));
    wait_until("the damage to be reported", || {
        copies(client, "data")
            .iter()
            .any(|row| row["unassigned.details"].to_string().contains("corrupt"))
    });
    assert_eq!(health(&cluster), "red");
    assert_eq!(client.get("/data/_search").status, 503);

    crash_with(&cluster, node, |volume| assert_eq!(flip_bits(volume, ".seg"), 1));
    expect_on_every_copy(client, "data", 500);
}

#[test]
fn a_torn_log_tail_is_dropped() {
    let cluster = loaded(0, 500);
    let client = cluster.node(0);
    client.post("/data/_doc", json!({})).ok();
    crash_with(&cluster, sole_node(&cluster), |volume| {
        let newest = files(volume, ".log").pop().unwrap();
        fs::File::options()
            .append(true)
            .open(newest)
            .unwrap()
            .write_all(b"\xF5ent and no more")
            .unwrap();
    });
    client.post("/data/_doc", json!({})).ok();
    expect_on_every_copy(client, "data", 502);
}

/// `/dev/null` takes writes and refuses to fsync them.
#[test]
#[cfg(target_os = "linux")]
fn a_failed_fsync_fails_the_copy_and_no_write() {
    let cluster = loaded(1, 500);
    let Roles { primary, bystander, .. } = Roles::of(&cluster, "data");
    let (client, volume) = (cluster.node(bystander), cluster.data_of(primary));
    // A flush starts a new log file, which is not opened until it is written to.
    let is_trimmed =
        |logs: &[PathBuf]| logs.len() == 1 && fs::metadata(&logs[0]).is_ok_and(|it| it.len() < 100);
    wait_until("the log to be trimmed", || is_trimmed(&files(&volume, ".log")));
    let log = files(&volume, ".log").remove(0);
    fs::remove_file(&log).unwrap();
    std::os::unix::fs::symlink("/dev/null", &log).unwrap();

    client.put("/data/_create/new", json!({})).ok();
    wait_until("the copy to be rebuilt", || !log.is_symlink());
    expect_on_every_copy(client, "data", 501);
}

struct SmallVolume(PathBuf);

impl SmallVolume {
    fn mount(path: &Path) -> Self {
        let mount = Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=20m", "tmpfs"])
            .arg(path)
            .status();
        assert!(mount.unwrap().success());
        Self(path.into())
    }
}

impl Drop for SmallVolume {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
#[ignore = "mounts a tmpfs, so it needs root or `unshare -rm`"]
fn a_nearly_full_volume_refuses_writes_keeps_searching_and_recovers() {
    let cluster = loaded(1, 500);
    let Roles { primary, replica, bystander } = Roles::of(&cluster, "data");
    let (client, mut total, mut volumes) = (cluster.node(bystander), 500, Vec::new());
    for node in [replica, primary] {
        crash_with(&cluster, node, |volume| volumes.push(SmallVolume::mount(volume)));
        expect_on_every_copy(client, "data", total);
        let ballast = cluster.data_of(node).join("ballast");
        fs::write(&ballast, vec![1; 18 << 20]).unwrap();
        wait_until("writes to be refused", || {
            let reply = client.post("/data/_doc", json!({}));
            total += usize::from(reply.status == 201);
            reply.status == 429 && reply.text().contains("nearly full")
        });
        expect_on_every_copy(client, "data", total);

        fs::remove_file(ballast).unwrap();
        wait_until("writes to resume", || client.post("/data/_doc", json!({})).status == 201);
        total += 1;
    }
    expect_on_every_copy(client, "data", total);
}
