//! Tests that searches skip the shards whose time range cannot match, and miss no document by that.

use serde_json::{Value, json};

use crate::harness::{Client, shared, wait_until};

const DAY: u64 = 86_400_000;

/// One index a day from 1970, each with three documents. Every other one counts nanoseconds if `mixed`.
fn load_days(node: &Client, prefix: &str, days: u64, mixed: bool) {
    for day in 0..days {
        let kind = if mixed && day % 2 == 1 { "date_nanos" } else { "date" };
        let index = format!("{prefix}-{day:02}");
        node.create_index(&index, 1, 1, json!({"at": {"type": kind}, "day": {"type": "long"}}));
        node.load(
            &index,
            (1..=3).map(|hour| json!({"at": day * DAY + hour * 3_600_000, "day": day})),
        );
    }
}

fn on_day(day: u64) -> Value {
    let range = json!({"gte": day * DAY, "lt": (day + 1) * DAY, "format": "epoch_millis"});
    json!({"bool": {"filter": {"range": {"at": range}}}})
}

/// The hits, the shards that were skipped, and all shards.
fn outcome(reply: &Value) -> [u64; 3] {
    [&reply["hits"]["total"]["value"], &reply["_shards"]["skipped"], &reply["_shards"]["total"]]
        .map(|it| it.as_u64().unwrap())
}

#[test]
fn a_time_range_skips_shards_however_few_there_are() {
    let node = shared().node(0);
    load_days(node, "skip-few", 2, false);
    let search = |indices: &str, query| {
        outcome(&node.post(&format!("/{indices}/_search"), json!({"query": query})).ok())
    };
    assert_eq!(search("skip-few-*", on_day(1)), [3, 1, 2]);
    assert_eq!(search("skip-few-00", on_day(1)), [0, 1, 1]);
    assert_eq!(
        search("skip-few-*", json!({"query_string": {"query": "at:<1970-01-02"}})),
        [3, 1, 2]
    );
    let stats = node.get("/skip-few-00/_stats/search").ok();
    assert_eq!(stats["_all"]["total"]["search"]["query_total"], 1);
}

#[test]
fn among_many_indices_a_late_document_is_found_at_once_through_every_node() {
    load_days(shared().node(0), "skip-many", 18, true);
    let search = |node: &Client, body| node.post("/skip-many-*/_search", body).ok();
    for late in 0..6 {
        let writer = shared().node(late as usize);
        for node in shared().nodes() {
            assert_eq!(
                outcome(&search(node, json!({"query": on_day(3)}))),
                [3 + late, 17 - late, 18]
            );
        }
        writer.post(&format!("/skip-many-{}/_doc?refresh", 10 + late), json!({"at": 3 * DAY})).ok();
    }
    let node = shared().node(1);
    let bounds = json!({"min": 40 * DAY, "max": 41 * DAY});
    let histogram = json!({"date_histogram": {"field": "at", "calendar_interval": "day", "extended_bounds": bounds}});
    let empty = search(node, json!({"query": on_day(40), "aggs": {"h": histogram}}));
    assert_eq!(outcome(&empty), [0, 18, 18]);
    assert_eq!(empty["aggregations"]["h"]["buckets"].as_array().unwrap().len(), 2);
    let global = search(node, json!({"query": on_day(0), "aggs": {"all": {"global": {}}}}));
    assert_eq!(global["aggregations"]["all"]["doc_count"], 60);
    let either = json!({"bool": {"should": [on_day(0), {"term": {"day": 17}}]}});
    assert_eq!(outcome(&search(node, json!({"query": either})))[0], 6);
}

#[test]
fn a_sorted_search_stops_once_the_other_shards_cannot_change_its_page() {
    let node = shared().node(2);
    load_days(node, "skip-sorted", 8, false);
    node.post("/skip-sorted-00/_doc?refresh", json!({"at": 9 * DAY, "day": 9})).ok();
    node.post("/skip-sorted-04/_doc?refresh", json!({"day": 99})).ok();
    for (sort, days) in [
        (json!({"at": "desc"}), [9, 7]),
        (json!({"at": "asc"}), [0, 0]),
        (json!({"at": {"order": "desc", "missing": "_first"}}), [99, 9]),
    ] {
        for counts in [json!(false), json!(1), json!(true)] {
            let body = json!({"sort": [sort], "size": 2, "track_total_hits": counts});
            let reply = node.post("/skip-sorted-*/_search", body).ok();
            assert_eq!(
                [0, 1].map(|rank| reply["hits"]["hits"][rank]["_source"]["day"].clone()),
                days
            );
            if counts == true {
                assert_eq!(outcome(&reply), [26, 0, 8]);
            } else if counts == 1 {
                assert_eq!(reply["hits"]["total"], json!({"value": 1, "relation": "gte"}));
            }
        }
    }
    // A pod that is slow searches several shards at once, and so skips fewer.
    let newest = json!({"sort": {"at": "desc"}, "size": 1, "track_total_hits": false});
    wait_until("older shards to be left alone", || {
        node.post("/skip-sorted-*/_search", newest.clone()).ok()["_shards"]["skipped"].as_u64()
            >= Some(4)
    });
}
