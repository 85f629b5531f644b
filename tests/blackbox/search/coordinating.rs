//! Tests of how the coordinator distributes a search over nodes, as `profile` and `_stats` show it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{copies_chosen, hits, holders, ids, numbered, search, statistic};
use crate::harness::{shared, wait_until};

fn replies(found: &Value) -> u64 {
    let coordinator = &found["profile"]["coordinator"];
    coordinator["replies"].as_u64().unwrap()
}

#[test]
fn each_node_replies_once_a_phase_with_its_shards_merged() {
    let node = shared().node(0);
    numbered(node, "spread-merged", 12, 0, 600);
    let found = search(node, "spread-merged", json!({"sort": "n", "profile": true}));
    assert_eq!(ids(&found), (0..10).collect::<Vec<_>>());
    let profile = &found["profile"];
    assert_eq!(copies_chosen(&found).len(), 12);
    assert_eq!(profile["coordinator"]["keys_received"], 30, "{profile}");
    assert!(replies(&found) <= 6, "{profile}");
    assert!(profile["coordinator"]["bytes_received"].as_u64().unwrap() > 0);
    let phases = profile["coordinator"]["phases"].as_array().unwrap();
    assert_eq!(
        phases.iter().map(|phase| &phase["name"]).collect::<Vec<_>>(),
        ["prepare", "query", "fetch"]
    );
    let shards = profile["shards"].as_array().unwrap().iter().map(|shard| &shard["query"]);
    assert!(shards.chain(phases).all(|it| it["time_in_nanos"].as_u64() > Some(0)), "{profile}");

    let body = json!({"size": 0, "aggs": {"all": {"sum": {"field": "n"}}}, "profile": true});
    let found = search(node, "spread-merged", body);
    assert_eq!((&found["aggregations"]["all"]["value"], replies(&found)), (&json!(179_700.0), 3));
}

#[test]
fn only_the_shards_that_hold_the_page_fetch() {
    let node = shared().node(1);
    numbered(node, "spread-fetch", 6, 0, 60);
    search(node, "spread-fetch", json!({"sort": "n", "size": 1, "stats": ["home"]}));
    let counts = ["/search/query_total", "/search/fetch_total"]
        .map(|it| statistic(node, "spread-fetch", it));
    assert_eq!(counts, [6, 1]);

    search(node, "spread-fetch", json!({"stats": ["other"]}));
    let groups =
        node.get("/spread-fetch/_stats?groups=h*").ok()["_all"]["total"]["search"]["groups"].take();
    assert_eq!((&groups["home"]["query_total"], &groups["other"]), (&json!(6), &Value::Null));
}

#[test]
fn a_search_of_one_shard_takes_one_round_trip_at_any_depth() {
    numbered(shared().node(0), "spread-one", 1, 0, 1_200);
    for (node, from) in shared().nodes().flat_map(|node| [(node, 3), (node, 1_100)]) {
        let found = search(
            node,
            "spread-one",
            json!({"sort": "n", "from": from, "size": 2, "profile": true}),
        );
        assert_eq!((ids(&found), replies(&found)), (vec![from, from + 1], 1));
    }
}

#[test]
fn every_copy_takes_a_share_unless_a_preference_says_otherwise() {
    let cluster = shared();
    numbered(cluster.node(0), "spread-share", 1, 1, 5);
    let holders = holders(cluster.node(0), "spread-share");
    let outsider =
        (0..3).find(|n| holders.iter().all(|name| cluster.node_named(name) != *n)).unwrap();
    let chosen = |node: usize, query: &str| {
        let found = cluster
            .node(node)
            .post(&format!("/spread-share/_search?{query}"), json!({"profile": true}))
            .ok();
        copies_chosen(&found)[0].to_owned()
    };
    let mut seen = BTreeSet::new();
    wait_until("both copies to be searched", || {
        seen.insert(chosen(outsider, "")) && seen.len() == 2
    });

    for name in &holders {
        assert_eq!(chosen(outsider, &format!("preference=_only_nodes:{name}")), *name);
        assert_eq!(chosen(cluster.node_named(name), "preference=_only_local"), *name);
    }
    cluster
        .node(outsider)
        .get("/spread-share/_search?preference=_only_local")
        .fails(503, "no copy");
    cluster
        .node(outsider)
        .get("/spread-share/_search?preference=_nonsense")
        .fails(400, "no Preference");
    // A hedged request may answer in place of the preferred copy now and then.
    wait_until("one text to choose one copy", || {
        (0..9).map(|n| chosen(n, "preference=alice")).collect::<BTreeSet<_>>().len() == 1
    });
}

#[test]
fn shards_whose_range_cannot_match_are_skipped() {
    let node = shared().node(2);
    for year in [2023, 2024, 2025] {
        node.create_index(&format!("spread-year-{year}"), 1, 0, json!({"at": {"type": "date"}}));
        node.load(&format!("spread-year-{year}"), [json!({"at": format!("{year}-06-01")})]);
    }
    let body = json!({"query": {"bool": {"filter": {"range": {"at": {"gte": "2025-01-01"}}}}}, "sort": "at"});
    let found = search(node, "spread-year-*", body);
    assert_eq!(found["_shards"], json!({"total": 3, "successful": 3, "skipped": 2, "failed": 0}));
    assert_eq!(hits(&found)[0]["_index"], "spread-year-2025");
}

#[test]
fn repeated_aggregations_come_from_the_cache_until_the_shard_changes() {
    let node = shared().node(0);
    numbered(node, "spread-cache", 2, 0, 10);
    let sum = |query: &str| {
        let body = json!({"size": 0, "aggs": {"sum": {"sum": {"field": "n"}}}});
        let found = node.post(&format!("/spread-cache/_search{query}"), body).ok();
        (
            found["aggregations"]["sum"]["value"].as_f64().unwrap(),
            statistic(node, "spread-cache", "/request_cache/hit_count"),
        )
    };
    assert_eq!([sum(""), sum(""), sum("?request_cache=false")], [(45.0, 0), (45.0, 2), (45.0, 2)]);
    node.put("/spread-cache/_doc/new?refresh=true", json!({"n": 100})).ok();
    assert_eq!(sum(""), (145.0, 3));
}

#[test]
fn a_timeout_gives_what_was_found_or_fails_if_told_to() {
    let node = shared().node(1);
    numbered(node, "spread-timeout", 3, 0, 30);
    let body = json!({"query": {"range": {"n": {"gte": 5}}}, "timeout": "1nanos"});
    assert_eq!(node.post("/spread-timeout/_search", body.clone()).ok()["timed_out"], true);
    let strict = node.post("/spread-timeout/_search?allow_partial_search_results=false", body);
    assert_eq!(strict.status, 504, "{}", strict.text());
    assert_eq!(search(node, "spread-timeout", json!({"timeout": "5m"}))["timed_out"], false);
}

#[test]
fn every_copy_gives_the_same_scores_after_documents_are_overwritten() {
    let node = shared().node(0);
    node.create_index("same-scores", 1, 2, json!({"text": {"type": "text"}}));
    let text = |n: usize| json!({"text": "fox ".repeat(1 + n % 4) + &"hen ".repeat(n % 7)});
    node.load("same-scores", (0..60).map(text));
    // Too few to start a merge, which changes scores and reaches the copies one by one.
    node.load("same-scores", (0..12).map(|n| text(n * 3 + 1)));
    let answer = |name: &String| {
        let body = json!({"query": {"match": {"text": "fox hen"}}, "size": 60, "profile": true});
        let mut found =
            node.post(&format!("/same-scores/_search?preference=_only_nodes:{name}"), body).ok();
        assert_eq!(copies_chosen(&found), [name]);
        found["hits"]["hits"].take()
    };
    let holders = holders(node, "same-scores");
    let answers: Vec<_> = holders.iter().map(answer).collect();
    assert_eq!((answers.len(), answers[0].as_array().unwrap().len()), (3, 60));
    assert!(answers.iter().all(|hits| *hits == answers[0]), "{answers:?}");

    node.load("same-scores", (0..25).map(|n| text(n * 3 + 1)));
    wait_until("a merge", || statistic(node, "same-scores", "/merges/total") > 0);
    wait_until("every copy to score by the merged segments", || {
        let answers: Vec<_> = holders.iter().map(answer).collect();
        answers.iter().all(|hits| *hits == answers[0])
    });
}
