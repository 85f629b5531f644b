//! Tests of on-disk compatibility: every older format still opens, and a newer format is refused
//! and left unchanged.
//!
//! If a fixture no longer opens, give the new format a new version, and go on reading the old one.
//! No fixture is ever written again.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::backups::files_under;
use crate::harness::access_logs::{access_log_answers, load_access_logs};
use crate::harness::{Cluster, program, wait_until};

/// What release 0.1 wrote. Its index has a segment, a delete and a tombstone that are flushed, and
/// a write that is only in the log.
fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/format-1")
}

/// Replaces the directory `to` with a copy of `from`.
fn copy(from: &Path, to: &Path) {
    let _ = fs::remove_dir_all(to);
    for (path, bytes) in files_under(from) {
        let path = to.join(path.strip_prefix(from).unwrap());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

pub fn copy_fixture(name: &str, to: &Path) {
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(name), to);
}

#[test]
fn the_fixtures_are_frozen() {
    for (name, expected) in [("format-1", 0x2ee6_46d8), ("segments-2", 0x4670_2c0f)] {
        let (folder, mut checksum) = (fixture().with_file_name(name), flate2::Crc::new());
        for (path, bytes) in files_under(&folder) {
            checksum.update(path.strip_prefix(&folder).unwrap().to_str().unwrap().as_bytes());
            checksum.update(&bytes);
        }
        assert_eq!(checksum.sum(), expected, "restore {name} from Git, and make the code read it");
    }
}

/// `tests/fixtures/segments-2` has the snapshot `one` of the access logs: in the fast form as `fast`,
/// and in the dense form, sorted by `path`, as `dense`.
#[test]
fn a_snapshot_with_segments_of_format_2_answers_as_a_new_index_does() {
    let allowed = tempfile::tempdir().unwrap();
    copy_fixture("segments-2", &allowed.path().join("old"));
    let cluster = Cluster::start_with(1, &["--repository-path", allowed.path().to_str().unwrap()]);
    let node = cluster.node(0);
    node.put("/_snapshot/old", json!({"type": "fs", "settings": {"location": "old"}})).ok();
    node.post("/_snapshot/old/one/_restore?wait_for_completion", Value::Null).ok();
    load_access_logs(node, "new", json!({"number_of_replicas": 0}));
    let expected = access_log_answers(node, "/new/_search");
    for index in ["fast", "dense"] {
        assert!(access_log_answers(node, &format!("/{index}/_search")) == expected, "{index}");
    }
}

/// The path of a value of `old` that `new` lacks or has changed.
fn lost(old: &Value, new: &Value) -> Option<String> {
    match old {
        Value::Object(old) => {
            old.iter().find_map(|(key, it)| Some(format!("{key}.{}", lost(it, &new[key])?)))
        }
        Value::Array(old) => old.iter().enumerate().find_map(|(at, it)| lost(it, &new[at])),
        old => (!old.is_null() && old != new).then(|| old.to_string()),
    }
}

#[test]
fn every_resource_is_read_with_all_its_fields() {
    use sakuin_crds::*;
    let old: Value =
        serde_json::from_slice(&fs::read(fixture().join("resources.json")).unwrap()).unwrap();
    macro_rules! reread {
        ($($kind:ident),*) => {[$({
            let old = &old[stringify!($kind)];
            let new = json!(serde_json::from_value::<$kind>(old.clone()).unwrap());
            lost(&old["spec"], &new["spec"]).or(lost(&old["status"], &new["status"]))
        }),*]};
    }
    let losses = reread!(
        SearchAlias,
        SearchCluster,
        SearchIndex,
        SearchIndexTemplate,
        SearchRepository,
        SearchSnapshot,
        SearchSnapshotSchedule,
        ShardMap
    );
    assert_eq!(losses.to_vec(), [const { None }; 8], "release 0.1 had eight kinds");
}

#[test]
fn a_store_a_copy_and_a_snapshot_of_format_1_open_and_a_newer_snapshot_does_not() {
    let allowed = tempfile::tempdir().unwrap();
    let repository = allowed.path().join("repository");
    copy(&fixture().join("repository"), &repository);
    let mut cluster =
        Cluster::start_with(1, &["--repository-path", allowed.path().to_str().unwrap()]);
    let (store, volume) = (cluster.store(), cluster.data_of(0));
    cluster.crash_and_restart_after(|| {
        copy(&fixture().join("store"), &store);
        copy(&fixture().join("indices"), &volume.join("indices"));
    });
    let node = cluster.node(0);
    let rename = json!({"rename_pattern": "books", "rename_replacement": "restored", "include_aliases": false});
    node.post("/_snapshot/saved/one/_restore?wait_for_completion", rename).ok();
    node.wait_for_green("books");
    node.get("/_index_template/books").ok();
    for (index, pages) in [("shelf", 36.0), ("restored", 28.0)] {
        node.post(&format!("/{index}/_refresh"), Value::Null).ok();
        let search = json!({"query": {"match_phrase": {"title": "tale number"}}, "aggs": {"pages": {"sum": {"field": "pages"}}}});
        assert_eq!(
            node.post(&format!("/{index}/_search"), search).ok()["aggregations"]["pages"]["value"],
            pages
        );
        assert_eq!(node.get(&format!("/{index}/_doc/3")).ok()["_source"]["title"], "tale number 3");
        assert_eq!(node.put(&format!("/{index}/_create/0"), json!({})).ok()["_version"], 3);
    }
    let search = json!({"query": {"match_phrase": {"title": "tale number"}}, "sort": "pages"});
    let before = node.post("/books,restored/_search", search.clone()).ok()["hits"].take();
    node.post("/books,restored/_forcemerge?max_num_segments=1", Value::Null).ok();
    assert_eq!(node.post("/books,restored/_search", search).ok()["hits"], before);
    wait_until("the merges to leave only format 2", || {
        let mut segments = files_under(&volume).into_iter().filter(|(_, it)| it.ends_with(b"SKSG"));
        segments.all(|(_, bytes)| bytes.ends_with(b"\x02\0\0\0SKSG"))
    });

    for folder in ["manifests", "catalog"] {
        let (path, mut bytes) = files_under(&repository.join(folder)).pop_last().unwrap();
        bytes["sakuin-snapshot ".len()] = b'3';
        fs::write(path, bytes).unwrap();
        let before = files_under(&repository);
        let newest = if folder == "catalog" { 1 } else { 2 };
        node.delete("/_snapshot/saved/one")
            .fails(500, &format!("has format version 3, and this release reads version {newest}"));
        if folder == "catalog" {
            node.put("/_snapshot/saved/two", Value::Null).fails(500, "has format version 3");
            node.post("/_snapshot/saved/_cleanup", Value::Null).fails(500, "has format version 3");
        }
        assert!(files_under(&repository) == before, "{folder}");
    }
}

#[test]
fn a_newer_store_stops_the_start() {
    let data = tempfile::tempdir().unwrap();
    let journal = fs::read_to_string(fixture().join("store/journal")).unwrap();
    fs::create_dir(data.path().join("store")).unwrap();
    fs::write(data.path().join("store/journal"), journal.replacen("store 1", "store 2", 1))
        .unwrap();
    let expected = "the journal has format version 2, and this release reads version 1";
    let before = files_under(data.path());
    assert_refuses_to_start(data.path(), expected);
    assert!(files_under(data.path()) == before);
}

fn assert_refuses_to_start(data: &Path, expected: &str) {
    let output = Command::new(program()).args(["local", "--port=0", "--data"]).arg(data).output();
    let error = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(error.contains(expected), "{error}");
}

#[test]
fn a_later_cluster_version_stops_the_start() {
    let mut cluster = Cluster::start(1);
    cluster.node(0).put("/books/_doc/1", json!({})).ok();
    let (store, data) = (cluster.store(), tempfile::tempdir().unwrap());
    cluster.crash_and_restart_after(|| copy(&store, &data.path().join("store")));

    let (now, later) = (sakuin_version::NEWEST, sakuin_version::NEWEST + 1);
    let path = data.path().join("store/journal");
    let journal = fs::read_to_string(&path).unwrap();
    let last = journal.lines().rfind(|it| it.contains("clusterVersion")).unwrap();
    let field = |version| format!("\"clusterVersion\":{version}");
    let entry = last.split_once(' ').unwrap().1.replace(&field(now), &field(later));
    let mut checksum = flate2::Crc::new();
    checksum.update(entry.as_bytes());
    fs::write(path, journal.replace(last, &format!("{:08x} {entry}", checksum.sum()))).unwrap();

    let expected =
        format!("the cluster is at version {later}, and this release supports up to {now}");
    assert_refuses_to_start(data.path(), &expected);
}

/// A copy in a newer format must not be taken for a corrupt one, which would be rebuilt.
#[test]
fn a_newer_copy_is_left_as_it_is_while_another_serves() {
    const LOG_HEADER_BYTES: usize = 32;
    let mut cluster = Cluster::start(2);
    let folders = ["list", "log", "meta"].map(|kind| {
        cluster.node(0).create_index(kind, 1, 1, json!({}));
        cluster.node(0).load(kind, [json!({"n": 1})]);
        cluster.node(0).post(&format!("/{kind}/_flush"), Value::Null).ok();
        let uuid = cluster.node(0).get(&format!("/_cat/indices/{kind}?h=uuid")).text();
        (kind, cluster.data_of(1).join("indices").join(uuid.trim()))
    });
    let mut before = Vec::new();
    cluster.crash_and_restart_after(|| {
        for (kind, folder) in &folders {
            let is_it = |(path, _): &(PathBuf, _)| path.extension().is_some_and(|it| it == *kind);
            let (path, mut bytes) = files_under(folder).into_iter().rfind(is_it).unwrap();
            let end = if *kind == "log" { LOG_HEADER_BYTES } else { bytes.len() } - 4;
            bytes[4] = u8::MAX;
            let mut checksum = flate2::Crc::new();
            checksum.update(&bytes[..end]);
            bytes[end..end + 4].copy_from_slice(&checksum.sum().to_le_bytes());
            fs::write(path, bytes).unwrap();
            before.push(files_under(folder));
        }
    });
    let node = cluster.node(0);
    for (kind, _) in &folders {
        node.put(&format!("/{kind}/_doc/1?refresh"), json!({"n": 2})).ok();
        wait_until("the copy to be refused", || {
            let details = node.get(&format!("/_cat/shards/{kind}?h=unassigned.details")).text();
            details.contains("has format version 255, and this release reads version")
        });
    }
    for ((kind, folder), before) in folders.iter().zip(before) {
        assert!(files_under(folder) == before, "{kind}");
    }
}
