//! Tests of live resharding, as clients see it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::harness::{Client, Cluster, bulky, bulky_fields, shared, wait_for, wait_until};

fn reshard(client: &Client, index: &str, shards: u32) {
    client.set_shards(index, shards);
    client.wait_for_shards(index, shards);
}

/// Every document with all that is kept of it, in an order that does not depend on the shards.
fn everything(client: &Client, index: &str) -> Vec<Value> {
    let body = json!({"size": 1000, "sort": "n", "version": true, "seq_no_primary_term": true});
    client.post(&format!("/{index}/_search"), body).ok()["hits"]["hits"].as_array().unwrap().clone()
}

fn shard_directories(cluster: &Cluster) -> usize {
    let inside = |path| std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    (0..3).flat_map(|node| inside(cluster.data_of(node).join("indices"))).flat_map(inside).count()
}

#[test]
fn versions_routing_nested_documents_and_cursors_survive() {
    let client = shared().node(0);
    client.create_index(
        "resharded",
        3,
        1,
        json!({"n": {"type": "long"}, "parts": {"type": "nested"}}),
    );
    let document = |n: usize| json!({"n": n, "parts": [{"size": n % 5}, {"size": 9}]});
    client.load("resharded", (0..200).map(document));
    client.load("resharded", (0..50).map(document));
    client.put("/resharded/_doc/routed?routing=tenant", document(200)).ok();
    client.delete("/resharded/_doc/7?version=40&version_type=external&refresh=true").ok();
    client.post("/resharded/_refresh", Value::Null).ok();
    let before = everything(client, "resharded");
    let pit = client.post("/resharded/_pit?keep_alive=5m", Value::Null).ok()["id"].clone();
    let page = client.post("/resharded/_search?scroll=5m", json!({"size": 150, "sort": "n"})).ok();

    for shards in [7, 2] {
        reshard(client, "resharded", shards);
        assert_eq!(everything(shared().node(1), "resharded"), before);
        let rows = client.get("/_cat/shards/resharded?format=json&h=shard,prirep&s=shard").ok();
        let primaries = rows.as_array().unwrap().iter().filter(|row| row["prirep"] == "p");
        let numbers: Vec<u32> =
            primaries.map(|row| row["shard"].as_str().unwrap().parse().unwrap()).collect();
        assert_eq!(numbers, Vec::from_iter(0..shards));
        let overview = client.get("/_ui/overview?filter=resharded").ok();
        let copies = overview["indices"][0]["copies"].as_array().unwrap();
        let shown = copies.iter().map(|copy| copy["shard"].as_u64().unwrap());
        assert_eq!(shown.max(), Some(u64::from(shards) - 1));
        assert_eq!(client.get("/resharded/_doc/routed?routing=tenant").ok()["_source"]["n"], 200);
        let nested =
            json!({"query": {"nested": {"path": "parts", "query": {"term": {"parts.size": 3}}}}});
        assert_eq!(client.post("/resharded/_count", nested).ok()["count"], 40);
    }
    client.put("/resharded/_doc/7?version=39&version_type=external", document(7)).fails(409, "40");
    let (seq_no, term) = (&before[0]["_seq_no"], &before[0]["_primary_term"]);
    let swap = format!("/resharded/_doc/0?if_seq_no={seq_no}&if_primary_term={term}");
    assert_eq!(client.put(&swap, document(0)).ok()["_version"], 3);
    client.put(&swap, document(0)).fails(409, "version conflict");

    client.put("/resharded/_doc/late?refresh=true", document(300)).ok();
    let at_the_time = client.post("/_search", json!({"pit": {"id": pit}, "size": 0})).ok();
    assert_eq!(at_the_time["hits"]["total"]["value"], 200);
    let rest = client.post("/_search/scroll", json!({"scroll_id": page["_scroll_id"]})).ok();
    assert_eq!(rest["hits"]["hits"].as_array().unwrap().len(), 50);
}

#[test]
fn no_request_fails_and_no_count_is_wrong_while_shards_and_replicas_change() {
    let cluster = Cluster::start(3);
    cluster.node(0).create_index("live", 3, 1, json!({"n": {"type": "long"}}));
    let (stop, rounds) = (AtomicBool::new(false), AtomicU64::new(0));
    std::thread::scope(|threads| {
        let client = threads.spawn(|| {
            while !stop.load(SeqCst) {
                let n = rounds.load(SeqCst);
                let (writer, reader) = (cluster.node(n as usize), cluster.node(n as usize + 1));
                let lines = format!("{{\"create\":{{}}}}\n{{\"n\":{n}}}\n").repeat(4)
                    + &format!("{{\"index\":{{\"_id\":\"last\"}}}}\n{{\"n\":{n}}}\n");
                let written = writer.send("POST", "/live/_bulk?refresh=true", &lines).ok();
                assert_eq!(written["errors"], false, "{written}");
                assert_eq!(reader.get("/live/_count").ok()["count"], n * 4 + 5);
                assert_eq!(reader.get("/live/_doc/last").ok()["_version"], n + 1);
                rounds.fetch_add(1, SeqCst);
            }
        });
        let operator = threads.spawn(|| {
            for (shards, replicas) in [(7, 2), (2, 0), (3, 1)] {
                reshard(cluster.node(0), "live", shards);
                cluster
                    .node(0)
                    .put("/live/_settings", json!({"number_of_replicas": replicas}))
                    .ok();
                cluster.node(0).wait_for_green("live");
            }
        });
        let outcome = operator.join();
        stop.store(true, SeqCst);
        client.join().and(outcome).unwrap();
    });
    wait_until("the old shards to be removed", || shard_directories(&cluster) == 6);
}

#[test]
fn a_document_that_changes_its_routing_meanwhile_is_there_once() {
    let cluster = Cluster::start_declared(3, json!({"copyMiBPerSecond": 1}), "");
    let client = cluster.node(0);
    client.create_index("moved", 1, 0, bulky_fields());
    client.load("moved", bulky(1_500));
    client.set_shards("moved", 4);
    // An id is unique within a shard, whatever its routing.
    let mut moves = 0;
    while client.get("/_cat/reshard?format=json").ok()[0]["phase"] == "building" && moves < 40 {
        let written =
            client.put(&format!("/moved/_doc/{moves}?routing=r"), json!({"n": 9_999})).ok();
        assert_eq!(written["_version"], 2);
        moves += 1;
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    client.wait_for_shards("moved", 4);
    assert_eq!(client.get("/moved/_count").ok()["count"], 1_500);
    assert_eq!(client.get("/moved/_count?routing=r&q=n:9999").ok()["count"], moves);
}

#[test]
fn documents_of_two_shards_that_share_an_id_are_told_apart_while_those_become_one() {
    let cluster = Cluster::start_declared(3, json!({"copyMiBPerSecond": 1}), "");
    let client = cluster.node(0);
    client.create_index("twins", 2, 0, bulky_fields());
    client.load("twins", bulky(3_000));
    // These two routing values lead to different shards.
    let put = |id: &str, routing: &str, n| {
        client.put(&format!("/twins/_doc/{id}?routing={routing}"), json!({"n": n})).ok()
    };
    let delete = |id: &str, routing: &str| {
        client.delete(&format!("/twins/_doc/{id}?routing={routing}")).status
    };
    put("moved", "1", -1);
    client.post("/twins/_refresh", Value::Null).ok();
    client.set_shards("twins", 1);
    put("moved", "%E7%B4%A2%E5%BC%95", -2);
    put("kept", "1", -3);
    assert_eq!([delete("moved", "1"), delete("kept", "%E7%B4%A2%E5%BC%95")], [200, 404]);
    client.wait_for_shards("twins", 1);

    client.post("/twins/_refresh", Value::Null).ok();
    let found = client
        .post("/twins/_search", json!({"sort": "n", "query": {"range": {"n": {"lt": 0}}}}))
        .ok();
    let values: Vec<_> =
        found["hits"]["hits"].as_array().unwrap().iter().map(|hit| &hit["_source"]["n"]).collect();
    assert_eq!(values, [-3, -2]);
}

#[test]
fn a_reshard_shows_its_progress_and_setting_the_old_count_cancels_it() {
    let cluster = Cluster::start_declared(3, json!({"copyMiBPerSecond": 1}), "");
    let client = cluster.node(0);
    client.create_index("slow", 1, 1, bulky_fields());
    client.load("slow", bulky(8_000));
    client.set_shards("slow", 2);
    let row = client.get("/_cat/reshard?format=json").ok()[0].clone();
    assert_eq!(
        [&row["index"], &row["from"], &row["to"], &row["phase"]],
        ["slow", "1", "2", "building"]
    );
    client.set_shards("slow", 1);
    assert_eq!(client.get("/_cat/reshard?format=json").ok(), json!([]));
    wait_until("what was built to be removed", || shard_directories(&cluster) == 2);
    assert_eq!(client.put("/slow/_doc/0", json!({"n": 0})).ok()["_primary_term"], 1);
    client.put("/slow/_settings", json!({"number_of_shards": 0})).fails(400, "must be >= 1");
}

#[test]
fn target_shards_are_recovered_from_disk_though_the_source_shards_are_still_there() {
    let mut cluster = Cluster::start(3);
    cluster.node(0).create_index("found", 2, 1, json!({"n": {"type": "long"}}));
    cluster.node(0).load("found", (0..30).map(|n| json!({"n": n})));
    reshard(cluster.node(0), "found", 5);
    cluster.node(0).put("/found/_doc/late", json!({"n": 30})).ok();
    let store = cluster.store();
    cluster.crash_and_restart_after(|| std::fs::remove_dir_all(store).unwrap());

    let client = cluster.node(0);
    client.create_index("found", 5, 1, json!({}));
    client.post("/found/_refresh", Value::Null).ok();
    assert_eq!(everything(client, "found").len(), 31);
    wait_until("the old shards to be removed", || shard_directories(&cluster) == 10);
}

#[test]
fn auto_follows_the_size_and_a_manifest_is_not_overruled() {
    let index = "apiVersion: sakuin.dev/v1alpha1\nkind: SearchIndex\nmetadata: {name: auto}\n";
    let index = format!(
        "{index}spec: {}",
        json!({"shards": "auto", "mappings": {"properties": bulky_fields()}})
    );
    let cluster = Cluster::start_declared(2, json!({"shardSizeMiB": 1}), &index);
    let client = cluster.node(0);
    client.put("/auto/_settings", json!({"number_of_shards": 3})).fails(409, "SearchIndex [auto]");
    client.load("auto", bulky(2_400));
    let shards = wait_for("more shards", || {
        let settings = client.get("/auto/_settings?flat_settings=true").ok();
        let count = settings["auto"]["settings"]["index.number_of_shards"].as_str()?;
        count.parse::<u32>().ok().filter(|count| *count > 1)
    });
    assert!((2..=3).contains(&shards));
    assert_eq!(client.get("/auto/_count").ok()["count"], 2_400);
}
