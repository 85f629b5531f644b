//! Tests that damage in any part of a segment is found when it is read, and never reaches an answer.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::inject::{crash_with, flip_bit, listed_segments};
use super::{Roles, copies, sole_node};
use crate::harness::access_logs::*;
use crate::harness::{Cluster, wait_until};

/// The middle of the largest section of each kind, and a byte of each other part of the file.
fn places(file: &[u8]) -> BTreeMap<String, usize> {
    let trailer = file.len() - 12;
    let footer = trailer - u32::from_le_bytes(*file[trailer..].first_chunk().unwrap()) as usize;
    type Table = Vec<([u8; 4], Option<u32>, usize, usize)>;
    let (table, _): (Table, _) = postcard::take_from_bytes(&file[footer..]).unwrap();
    let (mut sections, mut end) = (Vec::new(), 0);
    for (tag, _, body, index) in table {
        sections.push((body + index, tag.escape_ascii().to_string(), end + (body + index) / 2));
        end += body + index;
    }
    sections.sort();
    let others = [("checksums", end), ("footer", footer + 9), ("version", trailer + 4)];
    let others = others.map(|(name, at)| (name.to_owned(), at));
    sections.into_iter().map(|(_, tag, middle)| (tag, middle)).chain(others).collect()
}

fn only_segment(volume: &Path) -> std::path::PathBuf {
    let [path] = listed_segments(volume).try_into().unwrap();
    path
}

#[test]
fn a_flipped_bit_in_any_kind_of_section_gives_the_right_answer_or_an_error_and_is_repaired() {
    // Most of the time is spent waiting for restarts.
    std::thread::scope(|scope| {
        (0..CLUSTERS).for_each(|it| _ = scope.spawn(move || flip_in_some_parts(it)))
    });
}

const CLUSTERS: usize = 3;

fn flip_in_some_parts(first: usize) {
    let cluster = Cluster::start(3);
    load_access_logs(cluster.node(0), "data", json!({"codec": "best_compression"}));
    let expected = access_log_answers(cluster.node(0), "/data/_search");
    let Roles { replica, .. } = Roles::of(&cluster, "data");
    let path = only_segment(&cluster.data_of(replica));
    let intact = fs::read(&path).unwrap();
    let places = places(&intact);
    assert_eq!(places.len(), 14 + 3, "{places:?}");

    for (part, at) in places.into_iter().skip(first).step_by(CLUSTERS) {
        crash_with(&cluster, replica, |_| flip_bit(&path, |_| at));
        // Until the copy serves, the other one answers and nothing is read here.
        wait_until(&format!("{part} to be repaired"), || {
            for (search, expected) in access_log_searches().into_iter().zip(&expected) {
                let path = "/data/_search?preference=_only_local&request_cache=false";
                let (kind, body) = ([("content-type", "application/json")], search.to_string());
                // A long page is streamed, and ends with the connection if a later part of it fails.
                let Ok(reply) =
                    cluster.node(replica).try_send("POST", path, &kind, body.as_bytes())
                else {
                    break;
                };
                if reply.status != 200 {
                    assert!(reply.status >= 500, "{part}: {search}: {}", reply.text());
                    break;
                }
                assert!(answer_of(reply.json()) == *expected, "{part}: {search}");
            }
            fs::read(&path).is_ok_and(|bytes| bytes == intact)
        });
        Roles::of(&cluster, "data");
    }
}

#[test]
fn another_copy_answers_for_one_whose_column_is_damaged() {
    let cluster = Cluster::start(3);
    load_access_logs(cluster.node(0), "data", json!({}));
    let Roles { primary, replica, .. } = Roles::of(&cluster, "data");
    let expected =
        access_log_answers(cluster.node(replica), "/data/_search?preference=_only_local");
    let path = only_segment(&cluster.data_of(primary));
    let intact = fs::read(&path).unwrap();
    flip_bit(&path, |file| places(file)["CNUM"]);
    assert!(
        access_log_answers(cluster.node(primary), "/data/_search?preference=_local") == expected
    );
    wait_until("the file to be repaired", || fs::read(&path).is_ok_and(|it| it == intact));
}

#[test]
fn a_start_reads_no_section_and_a_copy_that_has_met_damage_stays_failed() {
    let cluster = Cluster::start(1);
    let (client, node) = (cluster.node(0), 0);
    load_access_logs(client, "data", json!({"number_of_replicas": 0}));
    assert_eq!(sole_node(&cluster), node);
    crash_with(&cluster, node, |volume| flip_bit(&only_segment(volume), |it| places(it)["STOR"]));
    client.wait_for_green("data");
    assert_eq!(client.get("/data/_count?q=path:*").ok()["count"], ACCESS_LOGS);

    let fails = |id| client.get(&format!("/data/_doc/{id}")).status >= 500;
    assert!((ACCESS_LOGS / 3..ACCESS_LOGS).step_by(10).any(fails));
    let wait_for_reason = |reason: &str| {
        let has_reason = |row: &Value| row["unassigned.details"].to_string().contains(reason);
        wait_until(reason, || copies(client, "data").iter().any(has_reason));
    };
    wait_for_reason("a page is unreadable");
    crash_with(&cluster, node, |_| {});
    // This comes from reading the whole file.
    wait_for_reason("its checksum does not match");
}
