//! Tests that a JSON number keeps its exact text, such as `1.10`, where it is used as a keyword, an
//! id or a routing value.

use serde_json::json;

use super::{each_hit, found};
use crate::harness::shared;

const NUMBERS: [&str; 7] =
    ["20000000000000000001", "20000000000000000002", "1.10", "1.1", "1e3", "-0", "-0.0"];

/// A document for each number, which is its id, its routing and the value of each field.
fn load(index: &str) {
    let node = shared().node(0);
    let fields = json!({"k": {"type": "keyword", "store": true}, "f": {"type": "flattened"},
        "t": {"type": "text", "analyzer": "whitespace"}, "loose": {"type": "object", "dynamic": false}});
    node.create_index(index, 1, 0, fields);
    let lines = NUMBERS.map(|n| {
        let document =
            format!(r#"{{"k": {n}, "t": {n}, "f": {{"x": {n}}}, "loose": {{"x": {n}}}}}"#);
        format!("{{\"index\": {{\"_id\": {n}, \"routing\": {n}}}}}\n{document}\n")
    });
    let reply = node.send("POST", &format!("/{index}/_bulk?refresh"), &lines.concat()).ok();
    assert_eq!(reply["errors"], false, "{reply}");
}

#[test]
fn a_number_finds_the_term_that_was_written_alike() {
    load("digits");
    for (at, number) in NUMBERS.into_iter().enumerate() {
        let lookup =
            format!(r#"{{"terms": {{"k": {{"index": "digits", "id": {number}, "path": "k"}}}}}}"#);
        for query in [
            r#"{"term": {"k": N}}"#,
            r#"{"terms": {"k": [N]}}"#,
            r#"{"ids": {"values": [N]}}"#,
            r#"{"term": {"_routing": N}}"#,
            r#"{"range": {"k": {"gte": N, "lte": N}}}"#,
            r#"{"match": {"t": N}}"#,
            r#"{"term": {"f": "N"}}"#,
            r#"{"term": {"f.x": N}}"#,
            &lookup,
        ] {
            assert_eq!(found("digits", query.replace('N', number)), number, "{query}");
        }
        let node = shared().node(0);
        let got = node.send("POST", "/digits/_mget", &format!(r#"{{"ids": [{number}]}}"#)).ok();
        assert_eq!(got["docs"][0]["found"], true, "{number}");
        let filter = format!(r#"{{"filter": {{"term": {{"k": {number}}}}}}}"#);
        node.send("PUT", &format!("/digits/_alias/digits-{at}"), &filter).ok();
        assert_eq!(found(&format!("digits-{at}"), json!({"match_all": {}})), number);
    }
    let query =
        r#"{"query": {"bool": {"must_not": {"terms": {"k": [20000000000000000001, 1.10]}}}}}"#;
    shared().node(0).send("POST", "/digits/_delete_by_query?refresh=true", query).ok();
    assert_eq!(found("digits", json!({"match_all": {}})), "1.10 20000000000000000001");
}

#[test]
fn a_hit_shows_every_digit() {
    load("digits-shown");
    let search = |body: &str| shared().node(0).send("POST", "/digits-shown/_search", body);
    let reply = search(
        r#"{"size": 1, "sort": "k", "search_after": [20000000000000000001], "_source": ["k"],
            "query": {"match": {"t": 20000000000000000002}}, "highlight": {"fields": {"t": {}}},
            "fields": ["k", "f", "f.x", {"field": "loose.x", "include_unmapped": true}],
            "aggs": {"a": {"terms": {"field": "none", "missing": 1.10}, "meta": {"v": 1.50}}}}"#,
    );
    for part in [
        r#""_source":{"k":N}"#,
        r#""k":["N"]"#,
        r#""f":[{"x": N}]"#,
        r#""f.x":["N"]"#,
        r#""loose.x":[N]"#,
        "<em>N</em>",
    ] {
        assert!(reply.text().contains(&part.replace('N', NUMBERS[1])), "{part}: {}", reply.text());
    }
    let aggregation = &reply.ok()["aggregations"]["a"];
    assert_eq!(aggregation["buckets"][0]["key"], "1.10");
    assert_eq!(aggregation["meta"], json!({"v": 1.5}));
    let stored = shared().node(0).get("/digits-shown/_doc/1e3?stored_fields=k").ok();
    assert_eq!(stored["fields"]["k"], json!(["1e3"]));

    let update = r#"{"doc": {"k": 1.10}}"#;
    shared().node(0).send("POST", "/digits-shown/_update/1.1?refresh", update).ok();
    assert_eq!(found("digits-shown", json!({"term": {"k": "1.10"}})), "1.1 1.10");
}

#[test]
fn numbers_dates_and_points_are_read_however_they_are_written() {
    let node = shared().node(0);
    let mapping = r#"{"mappings": {"properties": {
        "k": {"null_value": 1.10, "type": "keyword"}, "u": {"type": "unsigned_long"},
        "d": {"type": "double", "coerce": false, "null_value": 2.50},
        "at": {"type": "date"}, "p": {"type": "geo_point"}}}}"#;
    node.send("PUT", "/digits-typed", mapping).ok();
    let document =
        r#"{"k": null, "d": null, "u": 18446744073709551615, "at": 1.6E12, "p": [1.10, 2.20]}"#;
    node.send("PUT", "/digits-typed/_doc/0?refresh", document).ok();
    for query in [
        r#"{"term": {"k": "1.10"}}"#,
        r#"{"term": {"d": {"value": 25e-1, "boost": 2.00}}}"#,
        r#"{"term": {"u": 18446744073709551615.0}}"#,
        r#"{"range": {"at": {"gte": 1.6E12, "lt": 1600000000001.00}}}"#,
        r#"{"geo_distance": {"distance": 1e2, "p": [1.10, 2.20]}}"#,
    ] {
        assert_eq!(found("digits-typed", query), "0", "{query}");
    }
    let body = r#"{"size": 1e1, "sort": ["at", {"_geo_distance": {"p": [1.10, 2.20]}}],
        "search_after": [1.5E12, 0.00]}"#;
    assert_eq!(
        each_hit(&node.send("POST", "/digits-typed/_search", body).ok(), "_id"),
        json!(["0"])
    );
}

#[test]
fn a_clause_that_is_given_twice_is_refused() {
    let node = shared().node(0);
    node.put("/twice/_doc/0?refresh", json!({"n": 1})).ok();
    let body =
        r#"{"query": {"bool": {"must_not": {"term": {"n": 1}}, "must_not": {"term": {"n": 2}}}}}"#;
    node.send("POST", "/twice/_delete_by_query", body).fails(400, "Duplicate field 'must_not'");
}
