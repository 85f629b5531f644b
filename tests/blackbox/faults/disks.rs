//! Tests of volumes that are wiped, corrupted, full, or fail an fsync.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::inject::{crash_with, files, flip_bit, flip_bits};
use super::{Roles, copies, expect_on_every_copy, load, loaded, sole_node};
use crate::harness::{Cluster, wait_until};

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

/// Enough for a segment that is mapped, and not read onto the heap.
const MAPPED_DOCUMENTS: usize = 1_500;

/// The largest segment on a node's volume, and what it holds.
fn largest_segment(cluster: &Cluster, node: usize) -> (PathBuf, Vec<u8>) {
    let paths = files(&cluster.data_of(node), ".seg").into_iter();
    let segments = paths.filter_map(|path| Some((path.clone(), fs::read(path).ok()?)));
    let largest = segments.max_by_key(|(_, bytes)| bytes.len()).unwrap();
    assert!(largest.1.len() > 64 << 10);
    largest
}

#[test]
fn a_document_that_is_corrupted_in_an_open_file_is_never_served() {
    const SOURCE: &str = "qzjxkvbwpyfgmuhc";
    let cluster = loaded(1, 1);
    let Roles { primary, bystander, .. } = Roles::of(&cluster, "data");
    let client = cluster.node(bystander);
    client.put("/data/_mapping", json!({"dynamic": false})).ok();
    // The padding makes the block use a codec that leaves the rest of its text readable.
    let marked = json!({"word": "marked", "unindexed": SOURCE, "padding": " ".repeat(20_000)});
    client.load("data", [marked.clone()].into_iter().chain(super::documents(MAPPED_DOCUMENTS)));

    for is_search in [true, false] {
        wait_until("the primary to be back", || Roles::of(&cluster, "data").primary == primary);
        let (path, intact) = largest_segment(&cluster, primary);
        // Only the stored document has this text, which does not compress.
        flip_bit(&path, |bytes| bytes.windows(16).position(|it| it == SOURCE.as_bytes()).unwrap());
        let found = if is_search {
            let reply = cluster.node(primary).get("/data/_search?q=word:marked&preference=_local");
            reply.ok()["hits"]["hits"][0].take()
        } else {
            client.get("/data/_doc/0").ok()
        };
        assert_eq!(found["_source"], marked);
        wait_until("the file to be repaired", || fs::read(&path).is_ok_and(|it| it == intact));
        expect_on_every_copy(client, "data", MAPPED_DOCUMENTS + 1);
    }
}

#[test]
fn scrubbing_finds_and_repairs_damage_that_nothing_reads() {
    let cluster = load(Cluster::start_with(3, &["--scrub-seconds", "1"]), 1, MAPPED_DOCUMENTS);
    let Roles { replica, bystander, .. } = Roles::of(&cluster, "data");
    let (path, intact) = largest_segment(&cluster, replica);
    flip_bit(&path, |_| 100);
    wait_until("the file to be repaired", || fs::read(&path).is_ok_and(|it| it == intact));
    expect_on_every_copy(cluster.node(bystander), "data", MAPPED_DOCUMENTS);
}

#[test]
fn damage_that_a_merge_finds_fails_the_copy_without_a_panic() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let cluster = load(Cluster::start_logging(3, "error", log.path()), 1, MAPPED_DOCUMENTS);
    let Roles { primary, bystander, .. } = Roles::of(&cluster, "data");
    let client = cluster.node(bystander);
    client.put("/data/_doc/more?refresh=true", json!({})).ok();
    flip_bit(&largest_segment(&cluster, primary).0, |_| 100);
    client.post("/data/_forcemerge?max_num_segments=1", Value::Null);
    expect_on_every_copy(client, "data", MAPPED_DOCUMENTS + 1);
    let log = fs::read_to_string(log.path()).unwrap();
    assert!(log.contains("the copy has failed") && !log.contains("panicked"), "{log}");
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
        let search =
            json!({"size": 500, "sort": "word", "query": {"regexp": {"word": ".*[0-9a-f]"}}});
        assert!(client.post("/data/_search", search).status >= 500);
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

#[test]
#[ignore = "mounts a tmpfs, so it needs root or `unshare -rm`"]
fn a_write_whose_refresh_meets_a_full_disk_is_not_refused() {
    let cluster = Cluster::start(1);
    let (client, mut volume) = (cluster.node(0), None);
    crash_with(&cluster, 0, |path| volume = Some(SmallVolume::mount(path)));
    client.create_index("data", 1, 0, json!({"noise": {"type": "object", "enabled": false}}));
    // The volume has room for this in the log, and not in a segment too.
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: String = (0..13 << 20).map(|_| rng.alphanumeric()).collect();
    let reply = client.put("/data/_doc/1?refresh=true", json!({"noise": noise}));
    reply.fails(503, "may have been applied");
    assert_eq!(client.get("/data/_doc/1?_source=false").ok()["found"], true);
}
