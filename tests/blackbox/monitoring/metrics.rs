//! Tests of the Prometheus metrics at `/_metrics`.

use std::collections::BTreeMap;

use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::harness::{Client, Cluster, wait_until};

fn scrape(node: &Client) -> BTreeMap<String, f64> {
    let reply = node.get("/_metrics");
    assert_eq!(reply.headers["content-type"], "text/plain; version=0.0.4; charset=utf-8");
    let text = reply.text();
    let samples = text.lines().filter(|line| !line.starts_with('#'));
    let samples = samples.map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

#[test]
fn metrics_follow_requests_and_health_and_no_client_can_add_a_series() {
    let cluster = Cluster::start(3);
    let node = cluster.node(0);
    let total = |series: &str| cluster.nodes().map(|node| scrape(node)[series]).sum::<f64>();
    let before = scrape(node);

    node.create_index("counted", 3, 1, json!({}));
    node.load("counted", (0..20).map(|n| json!({"n": n})));
    node.put("/counted/_doc/_search", json!({"n": 1})).ok();
    node.get("/counted/_doc/1").ok();
    node.get("/counted/_search?stats=mine").ok();
    node.get("/_all/_count").ok();
    node.get("/absent/_search").fails(404, "index_not_found_exception");
    node.get("/_no/such/route").fails(400, "no handler");

    let after = scrape(node);
    assert!(before.keys().eq(after.keys()));
    for (series, expected) in [
        (r#"sakuin_requests_total{kind="search",outcome="ok"}"#, 2),
        (r#"sakuin_requests_total{kind="search",outcome="client_error"}"#, 1),
        (r#"sakuin_requests_total{kind="bulk",outcome="ok"}"#, 1),
        (r#"sakuin_requests_total{kind="write",outcome="ok"}"#, 1),
        (r#"sakuin_requests_total{kind="get",outcome="ok"}"#, 1),
        (r#"sakuin_request_duration_seconds_count{kind="search"}"#, 3),
        (r#"sakuin_request_duration_seconds_bucket{kind="search",le="+Inf"}"#, 3),
        ("sakuin_cluster_indices", 1),
    ] {
        assert_eq!(after[series], f64::from(expected), "{series}");
    }
    let written = r#"sakuin_document_writes_total{result="indexed"}"#;
    assert_eq!(total(written), 21.0);
    wait_until("every copy to be counted", || {
        total(r#"sakuin_copies{state="primary"}"#) == 3.0
            && total(r#"sakuin_copies{state="replica"}"#) == 3.0
            && total(r#"sakuin_documents{role="primary"}"#) == 21.0
            && scrape(node)[r#"sakuin_cluster_shards{health="green"}"#] == 3.0
    });

    let frozen = cluster.pid(2);
    kill_process(frozen, Signal::STOP).unwrap();
    wait_until("the loss to show", || {
        let now = scrape(node);
        now[r#"sakuin_cluster_pods{state="lost"}"#] == 1.0
            && now[r#"sakuin_cluster_shards{health="yellow"}"#] > 0.0
    });
    kill_process(frozen, Signal::CONT).unwrap();

    node.wait_for_green("counted");
    node.delete("/counted").ok();
    assert_eq!(total(written), 21.0);
}
