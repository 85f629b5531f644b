//! Tests of `index.sort.*`.

use serde_json::{Value, json};

use super::{bulk, create};
use crate::harness::{Client, shared};

fn ids(node: &Client, index: &str, search: Value) -> Vec<String> {
    let found = node.post(&format!("/{index}/_search"), search).ok();
    let hits = found["hits"]["hits"].as_array().unwrap().iter();
    hits.map(|hit| hit["_id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn refreshes_and_merges_sort_documents_with_their_nested_objects() {
    let (node, index) = (shared().node(0), "sorted-small");
    let sort =
        json!({"field": ["host", "n"], "order": ["asc", "desc"], "missing": ["_first", "_last"]});
    let fields =
        json!({"host": {"type": "keyword"}, "n": {"type": "long"}, "parts": {"type": "nested"}});
    let settings = json!({"sort": sort, "refresh_interval": "-1"});
    create(node, index, json!({"settings": settings, "mappings": {"properties": fields}}));
    let write = |docs: &[(&str, Value)]| {
        let lines = docs.iter().flat_map(|(id, doc)| [json!({"index": {"_id": id}}), doc.clone()]);
        assert_eq!(bulk(node, &format!("/{index}/_bulk?refresh"), lines)["errors"], false);
        ids(node, index, json!({"sort": "_doc"})).concat()
    };
    let first = write(&[
        ("a", json!({"host": "y", "n": 9, "parts": [{"name": "replaced"}]})),
        ("b", json!({"host": "x"})),
        (
            "c",
            json!({"host": ["z", "x"], "n": [1, 5], "parts": [{"name": "one"}, {"name": "two"}]}),
        ),
        ("d", json!({"n": 1})),
        ("a", json!({"host": "x", "n": 3, "parts": [{"name": "three"}]})),
    ]);
    assert_eq!(first, "dcab");
    assert_eq!(write(&[("e", json!({"host": "x", "n": 4})), ("d", json!({"host": "w"}))]), "cabde");
    node.post(&format!("/{index}/_forcemerge?max_num_segments=1"), Value::Null).ok();
    assert_eq!(ids(node, index, json!({"sort": "_doc"})).concat(), "dceab");
    for (name, expected) in [("two", "c"), ("three", "a"), ("replaced", "")] {
        let nested = json!({"path": "parts", "query": {"match": {"parts.name": name}}});
        assert_eq!(ids(node, index, json!({"query": {"nested": nested}})).concat(), expected);
    }
}

#[test]
fn a_sorted_index_gives_the_hits_that_an_unsorted_one_does() {
    let node = shared().node(0);
    let fields =
        json!({"host": {"type": "keyword"}, "n": {"type": "integer"}, "id": {"type": "long"}});
    let sort = json!({"field": ["host", "n", "id"], "order": ["desc", "asc", "asc"]});
    for (index, settings) in [("sorted-large", json!({"sort": sort})), ("sorted-not", json!({}))] {
        create(node, index, json!({"settings": settings, "mappings": {"properties": fields}}));
        let mut random = fastrand::Rng::with_seed(1);
        let document = |id| {
            let host =
                [json!("a"), json!("b"), json!(["a", "c"]), Value::Null][random.usize(..4)].take();
            let n = Vec::from_iter((0..random.u8(..3)).map(|_| random.i32(-3..3)));
            json!({"id": id, "host": host, "n": n})
        };
        node.load(index, (0..12_000).map(document));
    }
    let (host, n) = (json!({"host": "desc"}), json!("n"));
    let sorts = [
        json!([host, n, "id"]),
        json!([host, {"n": {"missing": "_first"}}, "id"]),
        json!([host, {"n": {"missing": 0}}, "id"]),
        json!([host, {"n": {"mode": "max"}}, "id"]),
        json!([{"host": {"order": "desc", "missing": "_first"}}, n, "id"]),
        json!([{"host": {"order": "desc", "mode": "min"}}, n, "id"]),
        json!([host, n, {"id": "desc"}]),
    ];
    for sort in sorts {
        for after in [Value::Null, json!(["b", 1, 6_000])] {
            let query = json!({"bool": {"must_not": {"range": {"id": {"lt": 900}}}}});
            let mut search = json!({"query": query, "sort": sort, "size": 30});
            if !after.is_null() {
                search["search_after"] = after;
            }
            let [sorted, plain] =
                ["sorted-large", "sorted-not"].map(|it| ids(node, it, search.clone()));
            assert!(sorted == plain && plain.len() == 30, "{search}");
        }
    }
}
