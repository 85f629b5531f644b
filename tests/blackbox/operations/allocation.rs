//! Tests of shard allocation: `auto_expand_replicas`, excluded pods and the allocation explain API.

use serde_json::{Value, json};

use crate::harness::{Cluster, shared, wait_until};

const EXPLAIN: &str = "/_cluster/allocation/explain";

#[test]
fn replicas_expand_to_the_pods_within_their_bounds() {
    let client = shared().node(0);
    let has = |count: &str| {
        client.get("/_cat/indices/expanding?format=json&h=rep").ok()[0]["rep"] == count
    };
    client.put("/expanding", json!({"settings": {"auto_expand_replicas": "0-all"}})).ok();
    wait_until("a copy on every node", || has("2"));
    client.wait_for_green("expanding");
    for (bounds, count) in [("0-0", "0"), ("false", "1")] {
        client.put("/expanding/_settings", json!({"auto_expand_replicas": bounds})).ok();
        wait_until("the replicas to follow", || has(count));
    }
    client.put("/expanding/_settings", json!({"auto_expand_replicas": "2-1"})).fails(400, "[0-2]");
}

#[test]
fn an_excluded_pod_gets_nothing_and_the_reasons_are_given() {
    let cluster = Cluster::start_declared(3, json!({"excludePods": ["sakuin-2"]}), "");
    let client = cluster.node(2);
    client.create_index("placed", 4, 1, json!({}));
    assert!(!client.get("/_cat/shards?h=node").text().contains("sakuin-2"));
    client.get(EXPLAIN).fails(400, "unable to find any unassigned shards");
    client.post(EXPLAIN, json!({"index": "placed"})).fails(400, "must be specified");

    let deciders = |reply: &Value| -> Vec<_> {
        let nodes = reply["node_allocation_decisions"].as_array().unwrap();
        nodes.iter().map(|node| node["deciders"][0]["decider"].clone()).collect()
    };
    let placed = client.post(EXPLAIN, json!({"index": "placed", "shard": 3, "primary": true})).ok();
    assert_eq!(
        [&placed["current_state"], &placed["can_remain_on_current_node"]],
        ["started", "yes"]
    );
    assert_eq!(deciders(&placed), ["same_shard", "filter"]);

    client.put("/placed/_settings", json!({"number_of_replicas": 2})).ok();
    let unplaced = client.get(EXPLAIN).ok();
    assert_eq!([&unplaced["current_state"], &unplaced["can_allocate"]], ["unassigned", "no"]);
    assert_eq!(deciders(&unplaced), ["same_shard", "same_shard", "filter"]);
}
