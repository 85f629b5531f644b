//! Tests of searches while nodes are dead, paused or overloaded: hedged requests, partial results
//! and cancellation.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{hits, holders, ids, numbered, search, statistic};
use crate::harness::{Client, Cluster, Frozen, wait_for, wait_until};

#[test]
fn a_slow_or_dead_copy_is_hedged_and_a_shard_with_no_other_is_reported_as_failed() {
    let cluster = Cluster::start(3);
    numbered(cluster.node(0), "copied", 1, 1, 30);
    numbered(cluster.node(0), "single", 3, 0, 30);
    let holders: Vec<_> =
        holders(cluster.node(0), "copied").iter().map(|it| cluster.node_named(it)).collect();
    let (node, victim) = (cluster.node(3 - holders[0] - holders[1]), holders[0]);
    let pid = cluster.pid(victim);
    let hedges = || {
        let found = search(node, "copied", json!({"sort": "n", "size": 3, "profile": true}));
        assert_eq!(ids(&found), [0, 1, 2]);
        found["profile"]["coordinator"]["hedges"].as_u64().unwrap()
    };
    wait_until("a hedged search", || {
        let _paused = Frozen::new(pid);
        hedges() > 0
    });

    let paused = Frozen::new(pid);
    let partial = node.get("/single/_search?size=30").ok();
    assert_eq!(
        (&partial["_shards"]["failed"], &partial["_shards"]["successful"]),
        (&json!(1), &json!(2))
    );
    assert_eq!(partial["_shards"]["failures"][0]["index"], "single");
    assert!((1..30).contains(&hits(&partial).len()));
    node.get("/single/_search?allow_partial_search_results=false")
        .fails(503, "Partial shards failure");
    drop(paused);

    cluster.node(victim).wait_for_green("copied");
    cluster.kill(victim);
    (0..20).for_each(|_| _ = hedges());
}

/// Starts a search that takes seconds, and leaves its reply unread.
fn start_heavy_search(node: &Client) -> TcpStream {
    let decay = |n: usize| json!({"gauss": {"n": {"origin": n, "scale": 1000}}});
    let scored = json!({"function_score": {"functions": (0..30).map(decay).collect::<Value>()}});
    let body = json!({"query": {"bool": {"should": vec![scored; 20]}}, "track_total_hits": true})
        .to_string();
    let mut stream = TcpStream::connect(node.url.trim_start_matches("http://")).unwrap();
    let head =
        "POST /numbers/_search HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json";
    write!(stream, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    stream
}

/// The search jobs that are running or waiting on all nodes.
fn searching(node: &Client) -> u64 {
    let pools = node.get("/_cat/thread_pool/*search?format=json&h=active,queue").ok();
    let counts =
        pools.as_array().unwrap().iter().flat_map(|pool| [&pool["active"], &pool["queue"]]);
    counts.map(|count| count.as_str().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn heavy_searches_starve_nothing_overload_gets_a_429_and_a_disconnect_cancels() {
    let cluster = Cluster::start(2);
    let node = cluster.node(0);
    numbered(node, "numbers", 24, 0, 9_000);
    numbered(node, "light", 2, 1, 10);

    let mut clients: Vec<_> = (0..30).map(|_| start_heavy_search(node)).collect();
    wait_until("the heavy searches to arrive", || searching(node) >= 40);
    node.put("/light/_doc/10?refresh=true", json!({"n": 10})).ok();
    assert_eq!(search(node, "light", json!({}))["hits"]["total"]["value"], 11);
    assert!(searching(node) >= 20, "the light search waited for the heavy ones");
    assert_eq!(node.get("/_cluster/health").ok()["status"], "green");

    let refusal = wait_for("a refusal", || {
        // Each round adds to the backlog, or replaces a search in it.
        clients.extend((0..5).map(|_| start_heavy_search(node)));
        clients.drain(..clients.len().saturating_sub(300));
        clients.iter().find_map(status_if_answered_with_an_error)
    });
    assert_eq!(refusal, "429");

    let finished = statistic(node, "numbers", "/search/query_total");
    drop(clients);
    wait_until("the work to stop", || searching(node) == 0);
    assert!(statistic(node, "numbers", "/search/query_total") < finished + 24 * 100);
}

fn status_if_answered_with_an_error(client: &TcpStream) -> Option<String> {
    let mut line = [0; 12];
    client.set_nonblocking(true).unwrap();
    client.peek(&mut line).ok().filter(|length| *length == line.len())?;
    Some(String::from_utf8_lossy(&line[9..]).into_owned()).filter(|status| status != "200")
}

#[test]
fn a_shard_that_fails_only_in_the_dfs_phase_is_not_ignored() {
    let node = crate::harness::shared().node(0);
    node.create_index("dfs-fails", 2, 0, json!({"tags": {"type": "keyword"}}));
    node.load(
        "dfs-fails",
        [json!({"tags": (0..9_000).map(|n| format!("t{n}")).collect::<Value>()})],
    );
    // It has too many terms on one shard, and with no hits to rescore only DFS prepares it.
    let wide = json!({"prefix": {"tags": {"value": "t", "rewrite": "scoring_boolean"}}});
    let body = json!({"size": 0, "rescore": {"query": {"rescore_query": wide}}});
    let reply = node.post("/dfs-fails/_search?search_type=dfs_query_then_fetch", body);
    reply.fails(400, "maxClauseCount");
    assert_eq!(reply.json()["error"]["phase"], "dfs");
}

#[test]
fn a_shard_with_no_copy_is_reported_by_the_dfs_phase_and_by_a_point_in_time() {
    let cluster = Cluster::start(2);
    let node = cluster.node(0);
    numbered(node, "halved", 2, 0, 30);
    let counts =
        |found: Value| ["total", "successful", "failed"].map(|it| found["_shards"][it].clone());
    let paused = Frozen::new(cluster.pid(1));
    let dfs = "/halved/_search?search_type=dfs_query_then_fetch";
    assert_eq!(counts(node.get(dfs).ok()), [2, 1, 1]);
    node.get(&format!("{dfs}&allow_partial_search_results=false")).fails(503, r#""phase":"dfs""#);
    let pit =
        node.post("/halved/_pit?keep_alive=5m&allow_partial_search_results=true", Value::Null).ok();
    drop(paused);
    let body = json!({"pit": {"id": pit["id"]}});
    assert_eq!(counts(node.post("/_search", body.clone()).ok()), [2, 1, 1]);
    node.post("/_search?allow_partial_search_results=false", body)
        .fails(503, "Partial shards failure");
}
