//! Tests of `from`, `size` and `search_after`: their limits, and bugs that other engines have had.

use serde_json::{Value, json};

use super::{hits, ids, numbered, search, walk};
use crate::harness::{Cluster, shared};

#[test]
fn from_has_no_default_cap_and_brings_few_keys_to_the_coordinator() {
    numbered(shared().node(0), "paging-deep", 6, 1, 20_010);
    for node in shared().nodes() {
        let found =
            search(node, "paging-deep", json!({"sort": "n", "from": 20_000, "profile": true}));
        assert_eq!(ids(&found), (20_000..20_010).collect::<Vec<_>>());
        let keys = found["profile"]["coordinator"]["keys_received"].as_u64().unwrap();
        assert!(keys < 2_000, "{keys} keys");

        let found = search(
            node,
            "paging-deep",
            json!({"sort": "n", "search_after": [19_000], "profile": true}),
        );
        assert_eq!(ids(&found), (19_001..19_011).collect::<Vec<_>>());
        assert!(found["profile"]["coordinator"]["keys_received"].as_u64().unwrap() <= 30);
    }
}

#[test]
fn pages_are_exact_when_one_shard_holds_far_more_than_its_share() {
    let node = shared().node(0);
    node.create_index("paging-skewed", 6, 0, json!({"n": {"type": "long"}}));
    let line = |n: u64| {
        let routing = if n < 1_200 { 0 } else { n };
        format!(
            "{}\n{}\n",
            json!({"index": {"_id": n.to_string(), "routing": routing.to_string()}}),
            json!({"n": n})
        )
    };
    node.send(
        "POST",
        "/paging-skewed/_bulk?refresh=true",
        &(0..2_400).map(line).collect::<String>(),
    )
    .ok();
    for (node, (from, size)) in
        shared().nodes().chain([node]).zip([(0, 300), (900, 10), (1_190, 20), (2_395, 10)])
    {
        let found = search(node, "paging-skewed", json!({"sort": "n", "from": from, "size": size}));
        assert_eq!(ids(&found), (from..2_400).take(size).collect::<Vec<_>>());
    }
}

#[test]
fn a_large_page_is_streamed_whole_and_in_order() {
    let node = shared().node(1);
    numbered(node, "paging-large", 3, 1, 3_500);
    let found =
        search(node, "paging-large", json!({"sort": {"n": "desc"}, "from": 100, "size": 3_200}));
    assert_eq!(ids(&found), (200..3_400).rev().collect::<Vec<_>>());

    let filtered =
        node.post("/paging-large/_search?filter_path=hits.hits._id&size=3500", Value::Null).ok();
    assert_eq!(hits(&filtered).len(), 3_500);
}

#[test]
fn size_has_a_limit_and_a_set_window_is_honoured() {
    let node = shared().node(2);
    numbered(node, "paging-window", 2, 0, 30);
    node.get("/paging-window/_search?size=10001").fails(400, "less than or equal to: [10000]");

    node.put("/paging-window/_settings", json!({"max_result_window": 20})).ok();
    assert_eq!(hits(&search(node, "paging-window", json!({"from": 10}))).len(), 10);
    node.get("/paging-window/_search?from=11").fails(400, "Result window is too large");

    node.put("/paging-window/_settings", json!({"max_result_window": 5_000_000})).ok();
    assert_eq!(hits(&search(node, "paging-window", json!({"size": 100_000}))).len(), 30);
    node.get("/paging-window/_search?size=100001").fails(400, "[100000]");
}

#[test]
fn past_the_memory_budget_the_error_points_to_search_after() {
    let cluster = Cluster::start_with(1, &["--paging-memory-mib", "1"]);
    let node = cluster.node(0);
    numbered(node, "numbers", 2, 0, 5_000);
    assert_eq!(ids(&search(node, "numbers", json!({"sort": "n", "from": 4_999}))), [4_999]);
    let wide = json!({"sort": ["n", "n", "n", "n", "n"], "from": 4_999});
    node.post("/numbers/_search", wide).fails(400, "search_after");
}

#[test]
fn a_shard_whose_only_document_lacks_the_value_is_not_skipped() {
    let node = shared().node(0);
    node.create_index(
        "paging-amounts",
        10,
        0,
        json!({"amount": {"type": "long"}, "key": {"type": "long"}}),
    );
    let shard_of = |routing: &str| {
        node.get(&format!("/paging-amounts/_search_shards?routing={routing}")).ok()["shards"][0][0]
            ["shard"]
            .take()
    };
    let apart = (0..).map(|it: u32| it.to_string()).filter(|it| shard_of(it) != shard_of("alone"));
    for ((key, amount), routing) in [100, 150, 200, 250, 300].into_iter().enumerate().zip(apart) {
        node.put(
            &format!("/paging-amounts/_doc/{key}?routing={routing}"),
            json!({"amount": amount, "key": key}),
        )
        .ok();
    }
    node.put("/paging-amounts/_doc/5?routing=alone", json!({"key": 5})).ok();
    node.post("/paging-amounts/_refresh", Value::Null).ok();

    let body = json!({"sort": [{"amount": "desc"}, "key"], "search_after": [150, 1], "track_total_hits": false});
    for node in shared().nodes() {
        assert_eq!(ids(&search(node, "paging-amounts", body.clone())), [0, 5]);
    }
}

#[test]
fn paging_past_missing_values_is_the_same_in_any_segment_layout() {
    let node = shared().node(1);
    let layouts: [&[&[usize]]; 5] = [
        &[&[1, 2, 3, 4, 5]],
        &[&[1], &[2], &[3], &[4], &[5]],
        &[&[1, 3], &[2, 4, 5]],
        &[&[5, 4], &[2], &[3, 1]],
        &[&[2, 1], &[4, 3, 5]],
    ];
    for (number, segments) in layouts.into_iter().enumerate() {
        let index = format!("paging-layout-{number}");
        node.create_index(
            &index,
            1,
            0,
            json!({"priority": {"type": "long"}, "time": {"type": "date"}}),
        );
        for times in segments {
            for time in *times {
                let priority = [1, 3].contains(time).then_some(2);
                node.put(
                    &format!("/{index}/_doc/{time}"),
                    json!({"time": time, "priority": priority}),
                )
                .ok();
            }
            node.post(&format!("/{index}/_refresh"), Value::Null).ok();
        }
        for counts in [true, false] {
            let body = json!({"sort": ["priority", "time"], "size": 1, "track_total_hits": counts});
            assert_eq!(
                walk(body, |body| search(node, &index, body.clone())),
                [1, 3, 2, 4, 5],
                "{segments:?}"
            );
        }
    }
}

#[test]
fn the_sort_value_of_a_missing_date_can_be_passed_back_as_a_number_or_a_string() {
    let node = shared().node(2);
    node.create_index("paging-undated", 2, 0, json!({"day": {"type": "date"}}));
    node.load("paging-undated", [json!({"day": "2024-05-01"}), json!({})]);
    for order in ["asc", "desc"] {
        let mut body = json!({"sort": {"day": {"order": order, "missing": "_first"}}, "size": 1});
        let first = search(node, "paging-undated", body.clone());
        assert_eq!(ids(&first), [1]);
        let value = &hits(&first)[0]["sort"][0];
        for after in [value.clone(), value.to_string().into()] {
            body["search_after"] = json!([after]);
            assert_eq!(ids(&search(node, "paging-undated", body.clone())), [0], "{body}");
        }
    }
}
