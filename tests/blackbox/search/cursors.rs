//! Tests of scrolls and points in time.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};

use super::{hits, ids, numbered, scroll_through, statistic, walk};
use crate::harness::{Client, Cluster, StopOnDrop, shared, wait_for, wait_until};

fn sorted(mut ids: Vec<usize>) -> Vec<usize> {
    ids.sort_unstable();
    ids
}

fn open_pit(node: &Client, index: &str, keep_alive: &str) -> Value {
    node.post(&format!("/{index}/_pit?keep_alive={keep_alive}"), Value::Null).ok()["id"].take()
}

#[test]
fn a_point_in_time_is_stable_and_breaks_ties_in_the_elasticsearch_and_opensearch_apis() {
    let cluster = shared();
    for (index, path, key) in
        [("pit-es", "_pit", "id"), ("pit-os", "_search/point_in_time", "pit_id")]
    {
        cluster.node(0).create_index(index, 3, 1, json!({"tied": {"type": "long"}}));
        cluster.node(0).load(index, (0..40).map(|n| json!({"tied": n % 2})));
        let id = cluster.node(1).post(&format!("/{index}/{path}?keep_alive=5m"), Value::Null).ok()
            [key]
            .take();
        cluster.node(0).load(index, (0..60).map(|_| json!({"tied": 7})));
        cluster.node(0).post(&format!("/{index}/_forcemerge?max_num_segments=1"), Value::Null).ok();

        let (body, mut turn) = (json!({"pit": {"id": id}, "sort": "tied", "size": 7}), 0..);
        let seen = walk(body.clone(), |body| {
            cluster.node(turn.next().unwrap()).post("/_search", body.clone()).ok()
        });
        assert!(seen.is_sorted_by_key(|n| n % 2));
        assert_eq!(sorted(seen), (0..40).collect::<Vec<_>>());

        cluster.node(2).send("DELETE", &format!("/{path}"), &json!({key: id}).to_string()).ok();
        cluster.node(0).post("/_search", body).fails(404, "search_context_missing_exception");
    }
}

#[test]
fn slices_divide_the_documents_though_segments_change_between_their_openings() {
    let node = shared().node(0);
    numbered(node, "cursor-slices", 3, 1, 90);
    let pit = open_pit(node, "cursor-slices", "5m");
    for max in [2, 3, 7] {
        let (mut scrolled, mut walked) = (Vec::new(), Vec::new());
        for id in 0..max {
            let mut body = json!({"slice": {"id": id, "max": max}, "sort": "_doc", "size": 20});
            let first = node.post("/cursor-slices/_search?scroll=5m", body.clone()).ok();
            assert!(!hits(&first).is_empty());
            scrolled.extend(scroll_through(first, |body| {
                node.post("/_search/scroll", body.clone()).ok()
            }));
            body["pit"] = json!({"id": pit});
            walked.extend(walk(body, |body| node.post("/_search", body.clone()).ok()));
            node.load("cursor-slices", (0..10 + id).map(|n| json!({"n": n})));
        }
        assert_eq!(sorted(scrolled), (0..90).collect::<Vec<_>>());
        assert_eq!(sorted(walked), (0..90).collect::<Vec<_>>());
    }
    node.post("/cursor-slices/_search", json!({"slice": {"id": 0, "max": 2}}))
        .fails(400, "[slice]");
}

#[test]
fn the_first_scroll_id_advances_and_a_later_one_repeats_its_page() {
    let cluster = shared();
    numbered(cluster.node(0), "cursor-ids", 2, 1, 10);
    let first = cluster.node(0).get("/cursor-ids/_search?scroll=5m&size=2&sort=n").ok();
    let next = |node, from: &Value| {
        cluster.node(node).post("/_search/scroll", json!({"scroll_id": from["_scroll_id"]})).ok()
    };
    let second = next(1, &first);
    assert_eq!([ids(&second), ids(&next(2, &first))], [[2, 3], [4, 5]]);
    assert_eq!([ids(&next(0, &second)), ids(&next(1, &second))], [[4, 5], [4, 5]]);
    assert_eq!(second["hits"]["total"]["value"], 10);
}

#[test]
fn cursors_are_counted_and_expire_with_a_404() {
    let node = shared().node(1);
    numbered(node, "cursor-expiry", 2, 1, 10);
    let scroll = node.get("/cursor-expiry/_search?scroll=5m&size=1").ok()["_scroll_id"].take();
    let pit = open_pit(node, "cursor-expiry", "5m");
    let open = |kind| statistic(node, "cursor-expiry", kind);
    assert_eq!(["/search/scroll_current", "/search/point_in_time_current"].map(open), [4, 4]);

    node.send("DELETE", "/_search/scroll", &json!({"scroll_id": scroll}).to_string()).ok();
    node.send("DELETE", "/_pit", &json!({"id": pit}).to_string()).ok();
    assert_eq!(open("/search/open_contexts"), 0);

    // On a busy machine a scroll can expire before its first page.
    let scroll = wait_for("a short scroll", || {
        node.get("/cursor-expiry/_search?scroll=1s").json().get("_scroll_id").cloned()
    });
    let pit = open_pit(node, "cursor-expiry", "1s");
    wait_until("the cursors to expire", || open("/search/open_contexts") == 0);
    node.post("/_search/scroll", json!({"scroll_id": scroll}))
        .fails(404, "search_context_missing_exception");
    node.post("/_search", json!({"pit": {"id": pit}}))
        .fails(404, "search_context_missing_exception");
}

/// A removed file takes up its space for as long as a node has it mapped.
#[cfg(target_os = "linux")]
#[test]
fn an_expired_cursor_frees_the_files_that_merges_replaced() {
    let (cluster, node) = (shared(), shared().node(0));
    node.create_index("cursor-files", 1, 1, json!({"noise": {"type": "binary"}}));
    // Only a file of some size is mapped.
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise = || (0..20_000).map(|_| rng.alphanumeric()).collect::<String>();
    node.load("cursor-files", (0..10).map(|_| json!({"noise": noise()})));
    let uuid = node.get("/cursor-files/_stats").ok()["indices"]["cursor-files"]["uuid"].take();
    let holds_removed_files = || {
        let maps = |n| {
            std::fs::read_to_string(format!("/proc/{}/maps", cluster.pid(n).as_raw_nonzero()))
                .unwrap()
        };
        let is_removed =
            |line: &str| line.contains(uuid.as_str().unwrap()) && line.ends_with("(deleted)");
        (0..3).any(|n| maps(n).lines().any(is_removed))
    };
    let pit = open_pit(node, "cursor-files", "10s");
    let renew =
        || node.post("/_search", json!({"pit": {"id": pit}})).ok()["hits"]["total"]["value"].take();
    node.load("cursor-files", (0..20).map(|n| json!({"n": n})));
    wait_until("the replaced segment to be removed", || {
        assert_eq!(renew(), 10);
        node.post("/cursor-files/_flush", Value::Null).ok();
        holds_removed_files()
    });
    assert_eq!(renew(), 10);
    wait_until("the cursor to let go of it", || !holds_removed_files());
}

#[test]
fn bad_cursor_requests_are_refused() {
    let node = shared().node(2);
    numbered(node, "cursor-errors", 1, 0, 1);
    let pit = open_pit(node, "cursor-errors", "1m");
    node.post("/_search/scroll", json!({"scroll_id": "nonsense"}))
        .fails(400, "Cannot parse scroll id");
    node.post("/_search/scroll", json!({"scroll_id": pit})).fails(400, "Cannot parse scroll id");
    node.post("/cursor-errors/_search", json!({"pit": {"id": pit}})).fails(400, "[indices]");
    node.get("/cursor-errors/_search?sort=_shard_doc").fails(400, "[point in time]");
    node.get("/cursor-errors/_search?scroll=2d").fails(400, "too large");
}

#[test]
fn open_cursors_are_limited() {
    let cluster = Cluster::start(1);
    let node = cluster.node(0);
    numbered(node, "numbers", 1, 0, 1);
    let pits: Vec<_> = (0..1_000).map(|_| open_pit(node, "numbers", "10m")).collect();
    node.get("/numbers/_search?scroll=1m").fails(429, "too many");
    node.send("DELETE", "/_pit", &json!({"id": pits[0]}).to_string()).ok();
    node.get("/numbers/_search?scroll=1m").ok();
}

/// Overwrites, adds and merges until told to stop, through whichever node answers.
fn churn(cluster: &Cluster, stop: &AtomicBool) {
    for round in (0..).take_while(|_| !stop.load(Relaxed)) {
        let line = |n: usize| {
            format!("{}\n{}\n", json!({"index": {"_id": n.to_string()}}), json!({"n": n}))
        };
        let lines: String = (0..5).map(|step| line((round * 37 + step * 61) % 300)).collect();
        let json = [("content-type", "application/json")];
        let _ = cluster.node(round).try_send(
            "POST",
            "/numbers/_bulk?refresh=true",
            &json,
            lines.as_bytes(),
        );
        if round % 5 == 4 {
            let _ = cluster.node(round).try_send(
                "POST",
                "/numbers/_forcemerge?max_num_segments=1",
                &[],
                b"",
            );
        }
    }
}

#[test]
fn cursors_return_each_document_once_through_the_death_of_any_node() {
    let (cluster, stop) = (&Cluster::start(3), &AtomicBool::new(false));
    numbered(cluster.node(0), "numbers", 6, 1, 300);
    std::thread::scope(|scope| {
        let _stop = StopOnDrop(stop);
        scope.spawn(|| churn(cluster, stop));
        for victim in 0..3 {
            cluster.node(victim + 1).wait_for_green("numbers");
            cluster.pid(victim);
            let pit = open_pit(cluster.node(victim), "numbers", "5m");
            let first =
                cluster.node(victim).get("/numbers/_search?scroll=5m&size=20&sort=_doc").ok();
            let mut pages = 0..;
            // Any node gets the next page. A request is retried only if its node does not answer.
            let mut page = |path: &str, body: &Value| {
                let found = wait_for("a node to answer", || {
                    let (number, json) = (pages.next()?, [("content-type", "application/json")]);
                    if number == 5 {
                        cluster.kill(victim);
                    }
                    cluster
                        .node(number)
                        .try_send("POST", path, &json, body.to_string().as_bytes())
                        .ok()
                });
                assert_eq!(found.ok()["_shards"]["failed"], 0, "{}", found.text());
                found.ok()
            };
            let body =
                json!({"pit": {"id": pit, "keep_alive": "5m"}, "sort": "_shard_doc", "size": 20});
            let mut scrolled = ids(&first);
            let mut latest = first;
            let walked = walk(body, |body| {
                latest = page(
                    "/_search/scroll",
                    &json!({"scroll_id": latest["_scroll_id"], "scroll": "5m"}),
                );
                scrolled.extend(ids(&latest));
                page("/_search", body)
            });
            assert_eq!(sorted(walked), (0..300).collect::<Vec<_>>(), "node {victim}");
            assert_eq!(sorted(scrolled), (0..300).collect::<Vec<_>>(), "node {victim}");
        }
    });
}
