//! Tests of `_cluster/stats`, `_nodes/stats`, and the `_cat` columns that show the same figures.

use serde_json::{Value, json};

use super::rows;
use crate::harness::{Cluster, shared};

#[test]
fn totals_add_up_over_the_selected_nodes() {
    let cluster = Cluster::start(2);
    let node = cluster.node(0);
    node.create_index("both", 2, 1, json!({"n": {"type": "long"}, "tag": {"type": "keyword"}}));
    node.load("both", (0..30).map(|n| json!({"n": n, "tag": "a"})));

    let all = node.get("/_cluster/stats/nodes/*").ok();
    let (indices, nodes) = (&all["indices"], &all["nodes"]);
    assert_eq!((&all["status"], &nodes["count"]["total"]), (&json!("green"), &json!(2)));
    assert_eq!((&indices["count"], &indices["docs"]["count"]), (&json!(1), &json!(30)));
    assert_eq!(
        (&indices["shards"]["total"], &indices["shards"]["replication"]),
        (&json!(4), &json!(1.0))
    );
    assert_eq!(
        indices["mappings"]["field_types"][1],
        json!({"name": "long", "count": 1, "index_count": 1})
    );
    let one = node.get("/_cluster/stats/nodes/_local").ok();
    assert_eq!(
        (&one["_nodes"]["total"], &one["indices"]["shards"]["total"]),
        (&json!(1), &json!(2))
    );
    // The two nodes share a volume.
    assert_eq!(one["nodes"]["fs"]["total_in_bytes"], nodes["fs"]["total_in_bytes"]);
    for (filters, count) in [("data:true", 2), ("_all,data:false,_local", 1), ("ingest:true", 0)] {
        assert_eq!(node.get(&format!("/_nodes/{filters}/os")).ok()["_nodes"]["total"], count);
    }

    let per_index = node.get("/_nodes/stats/indices/docs?level=indices").ok();
    for stats in per_index["nodes"].as_object().unwrap().values() {
        assert_eq!(stats["indices"]["indices"]["both"]["docs"]["count"], 30);
    }
    let indexed = rows(node, "nodes?h=iito")
        .into_iter()
        .map(|row| row["iito"].as_str().unwrap().parse::<u64>().unwrap());
    assert_eq!(indexed.sum::<u64>(), 30);
    let expected = json!({"pri.indexing.index_total": "30", "get.current": null});
    assert_eq!(rows(node, "indices?h=pri.indexing.index_total,get.current"), [expected]);

    node.post("/both/_search", json!({"aggs": {"tags": {"terms": {"field": "tag"}}}})).ok();
    let mut stats = node.get("/both/_stats/fielddata?fielddata_fields=t*").ok();
    let fielddata = stats["_all"]["total"]["fielddata"].take();
    assert!(fielddata["memory_size_in_bytes"].as_u64().unwrap() > 0);
    assert_eq!(
        fielddata["fields"]["tag"]["memory_size_in_bytes"],
        fielddata["memory_size_in_bytes"]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_node_reports_its_own_disk_and_memory() {
    let node = shared().node(1);
    let reply = node.get("/_nodes/_local/stats/fs,os,jvm,breaker,process,http,script");
    assert!(reply.headers["warning"].to_str().unwrap().contains("[script] is not supported"));
    let reply = reply.ok();
    let (name, stats) = reply["nodes"].as_object().unwrap().iter().next().unwrap();
    let number = |path: &str| stats.pointer(path).and_then(Value::as_u64).expect(path);

    let path = stats["fs"]["data"][0]["path"].as_str().unwrap();
    assert!(std::path::Path::new(path).starts_with(shared().data_of(1).canonicalize().unwrap()));
    let volume = rustix::fs::statvfs(path).unwrap();
    assert_eq!(number("/fs/data/0/total_in_bytes"), volume.f_blocks * volume.f_frsize);
    let ascending = [
        "/jvm/mem/heap_used_in_bytes",
        "/breakers/parent/limit_size_in_bytes",
        "/jvm/mem/heap_max_in_bytes",
        "/os/mem/total_in_bytes",
    ];
    assert!(number(ascending[0]) > 0 && ascending.map(number).is_sorted(), "{stats}");
    assert!(number("/os/cpu/percent") <= 100 && number("/process/open_file_descriptors") > 0);

    assert!((1..=number("/http/total_opened")).contains(&number("/http/current_open")));

    let table = rows(node, "nodes?full_id&bytes=b&h=id,role,host,fileDescriptorMax,diskTotal");
    let row = table.iter().find(|row| row["id"] == *name).unwrap();
    assert_eq!(row["diskTotal"], number("/fs/total/total_in_bytes").to_string());
    assert_eq!(row["fileDescriptorMax"], number("/process/max_file_descriptors").to_string());
    assert_eq!(row["host"], stats["host"]);
}

#[test]
fn replies_have_what_tools_and_typed_clients_read() {
    let (node, index) = (shared().node(0), "stats-typed");
    node.create_index(index, 1, 0, json!({}));
    node.load(index, [json!({"n": 1})]);

    // Telegraf finds its node this way.
    let name = node.get("/").ok()["name"].as_str().unwrap().to_owned();
    let own = node.get("/_nodes/_local/name").ok()["nodes"][&name].take();
    assert_eq!((&own["name"], own.get("os")), (&json!(name), None));

    let stats = node.get(&format!("/{index}/_stats")).ok()["_all"]["total"].take();
    assert_eq!(stats["search"]["query_current"], -1);
    assert_eq!(stats["segments"]["terms_memory_in_bytes"], 0);
    let recovery = node.get(&format!("/{index}/_recovery")).ok();
    assert_eq!(recovery[index]["shards"][0]["index"]["size"]["percent"], "100.0%");
    let profile = node.post(&format!("/{index}/_search"), json!({"profile": true})).ok();
    let shard = &profile["profile"]["shards"][0];
    assert_eq!((&shard["searches"], &shard["fetch"]["type"]), (&json!([]), &json!("fetch")));
}

#[test]
fn cat_lists_component_templates_and_tasks() {
    let node = shared().node(2);
    let template = json!({"settings": {"number_of_shards": 2}, "aliases": {"ct-alias": {}}});
    node.put("/_component_template/ct-part", json!({"template": template})).ok();
    let whole = json!({"index_patterns": ["ct-whole-*"], "composed_of": ["ct-part"]});
    node.put("/_index_template/ct-whole", whole).ok();
    let expected = json!({"n": "ct-part", "a": "1", "s": "1", "i": "[ct-whole]"});
    assert_eq!(rows(node, "component_templates/ct-*?h=n,a,s,i"), [expected]);

    node.create_index("ct-slow", 1, 0, json!({}));
    node.load("ct-slow", (0..5).map(|n| json!({"n": n})));
    let slowly = "wait_for_completion=false&scroll_size=1&requests_per_second=0.001";
    let task =
        node.post(&format!("/ct-slow/_update_by_query?{slowly}"), Value::Null).ok()["task"].take();
    assert!(rows(node, "tasks?h=task_id").contains(&json!({"task_id": task})));
    node.post(&format!("/_tasks/{}/_cancel", task.as_str().unwrap()), Value::Null).ok();
}

#[test]
fn cat_count_counts_what_a_search_would() {
    let client = shared().node(0);
    client.create_index("cat-count", 2, 1, json!({"parts": {"type": "nested"}}));
    client.load("cat-count", (0..3).map(|n| json!({"n": n, "parts": [{"a": 1}, {"a": 2}]})));
    client.put("/cat-count/_alias/cat-count-one", json!({"filter": {"term": {"n": 1}}})).ok();
    assert_eq!(client.get("/_cat/count/cat-count?h=count").text(), "3\n");
    assert_eq!(client.get("/_cat/count/cat-count-one?h=count").text(), "1\n");
}
