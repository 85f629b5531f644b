//! Tests that what a large segment lets a search skip never changes its answer: indexes of columns,
//! trigrams, cached filters, and the bounds of zones. The answers are worked out from the documents.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{ids, search, statistic};
use crate::harness::{Client, shared};

const HOUR: u64 = 3_600_000;
const START: u64 = 480_000 * HOUR;

struct Log {
    id: usize,
    time: u64,
    bytes: u64,
    client: String,
    host: String,
    path: String,
}

/// One segment, in order of time.
fn load(node: &Client, index: &str, count: usize, settings: Value) -> Vec<Log> {
    let (long, keyword) = (json!({"type": "long"}), json!({"type": "keyword"}));
    let properties = json!({
        "id": long, "time": {"type": "date"}, "bytes": long, "client": {"type": "ip"},
        "host": keyword, "path": keyword, "place": {"type": "geo_point"},
    });
    let definition = json!({"settings": settings, "mappings": {"properties": properties}});
    node.put(&format!("/{index}"), definition).ok();
    node.wait_for_green(index);
    let mut random = Rng::with_seed(1);
    let log = |id| Log {
        id,
        time: START + id as u64 * 1000 + random.u64(..3000),
        bytes: random.u64(..50_000),
        client: format!("10.0.{}.{}", random.u8(..30), random.u8(..)),
        host: format!("host-{}", random.u8(..40)),
        path: format!("/{:x}/page", random.u32(..1 << 20)),
    };
    let logs: Vec<_> = (0..count).map(log).collect();
    let document = |Log { id, time, bytes, client, host, path }: &Log| json!({"id": id, "time": time, "bytes": bytes, "client": client, "host": host, "path": path, "place": [179.9, *bytes as f64 / 1000.0]});
    node.load(index, logs.iter().map(document));
    node.post(&format!("/{index}/_forcemerge?max_num_segments=1"), Value::Null).ok();
    logs
}

fn count_by<K: Ord>(logs: &[&Log], key: impl Fn(&Log) -> K) -> BTreeMap<K, usize> {
    let mut counts = BTreeMap::new();
    logs.iter().for_each(|log| *counts.entry(key(log)).or_default() += 1);
    counts
}

fn check_lookups(node: &Client, index: &str, logs: &[Log]) {
    let check = |query: Value, matches: &dyn Fn(&Log) -> bool| {
        let body = json!({"query": query, "size": 1000, "sort": "id", "_source": false});
        let expected = Vec::from_iter(logs.iter().filter(|it| matches(it)).map(|it| it.id));
        assert_eq!(ids(&search(node, index, body)), expected, "{query}");
    };
    for log in logs.iter().step_by(2500) {
        check(json!({"term": {"bytes": log.bytes}}), &|it| it.bytes == log.bytes);
        check(json!({"term": {"client": log.client}}), &|it| it.client == log.client);
        let near = log.bytes..log.bytes + 30;
        let query = json!({"range": {"bytes": {"gte": near.start, "lt": near.end}}});
        check(query, &|it| near.contains(&it.bytes));
        let part = &log.path[2..6];
        let pattern = json!({"wildcard": {"path": format!("*{part}*")}});
        check(pattern.clone(), &|it| it.path.contains(part));
        let soon = log.time..log.time + 50_000;
        let range = json!({"range": {"time": {"gte": soon.start, "lt": soon.end}}});
        let both = json!({"bool": {"filter": [range, pattern]}});
        check(both, &|it| it.path.contains(part) && soon.contains(&it.time));
    }
}

fn check_top_hits(node: &Client, index: &str, query: &Value, logs: &[&Log]) {
    let mut largest = logs.to_vec();
    largest.sort_by_key(|it| (u64::MAX - it.bytes, it.id));
    let mut hosts = BTreeSet::new();
    let firsts = largest.iter().filter(|it| hosts.insert(&it.host)).map(|it| it.id);
    let sort = json!([{"bytes": "desc"}, "id"]);
    let body = json!({"query": query, "collapse": {"field": "host"}, "sort": sort});
    assert_eq!(ids(&search(node, index, body)), Vec::from_iter(firsts.take(10)));

    let nearest = json!([{"_geo_distance": {"place": [-179.9, 60]}}, "id"]);
    let found = search(node, index, json!({"query": query, "sort": nearest}));
    assert_eq!(ids(&found), Vec::from_iter(largest.iter().take(10).map(|it| it.id)));

    let by_id = json!({"function_score": {"query": query, "field_value_factor": {"field": "id"}}});
    let found = search(node, index, json!({"query": by_id, "track_total_hits": false}));
    assert_eq!(ids(&found), Vec::from_iter(logs.iter().rev().take(10).map(|it| it.id)));
}

fn check_aggregations(node: &Client, index: &str, query: &Value, logs: &[&Log]) {
    let result = |aggregation: Value| {
        let body = json!({"size": 0, "query": query, "aggs": {"it": aggregation}});
        search(node, index, body)["aggregations"]["it"].take()
    };
    let buckets = |aggregation| {
        let pair = |bucket: &Value| json!([bucket["key"], bucket["doc_count"]]);
        Value::from_iter(result(aggregation)["buckets"].as_array().unwrap().iter().map(pair))
    };
    let hosts = count_by(logs, |it| it.host.clone());
    let by_key = json!({"terms": {"field": "host", "size": 99, "order": {"_key": "asc"}}});
    assert_eq!(buckets(by_key), json!(Vec::from_iter(&hosts)));
    assert_eq!(result(json!({"cardinality": {"field": "host"}}))["value"], hosts.len());

    let hours = count_by(logs, |it| it.time / HOUR * HOUR);
    let hourly = json!({"date_histogram": {"field": "time", "fixed_interval": "1h"}});
    assert_eq!(buckets(hourly.clone()), json!(Vec::from_iter(&hours)));

    let pairs = count_by(logs, |it| (it.time / HOUR * HOUR, it.host.clone()));
    let after = (START + 2 * HOUR, "host-8".to_owned());
    let page = pairs.iter().filter(|(key, _)| **key > after).take(5);
    let page = page.map(|((hour, host), count)| json!([{"hour": hour, "host": host}, count]));
    let sources = json!([{"hour": hourly}, {"host": {"terms": {"field": "host"}}}]);
    let paged = json!({"sources": sources, "size": 5, "after": {"hour": after.0, "host": after.1}});
    assert_eq!(buckets(json!({"composite": paged})), Value::from_iter(page));

    let mut newest = hourly.clone();
    newest["date_histogram"]["order"] = "desc".into();
    let page = hours.iter().rev().take(2).map(|(hour, count)| json!([{"hour": hour}, count]));
    let paged = json!({"sources": [{"hour": newest}], "size": 2});
    assert_eq!(buckets(json!({"composite": paged})), Value::from_iter(page));

    let ranges = json!([{"key": "early", "to": 9_000}, {"key": "late", "from": 9_000}]);
    let halves = count_by(logs, |it| if it.id < 9_000 { "early" } else { "late" });
    let by_range = json!({"range": {"field": "id", "ranges": ranges}});
    assert_eq!(buckets(by_range), json!(Vec::from_iter(halves)));

    let (first, last) = (logs[0].id as f64, logs[logs.len() - 1].id as f64);
    assert_eq!(result(json!({"min": {"field": "id"}}))["value"], first);
    assert_eq!(result(json!({"max": {"field": "id"}}))["value"], last);

    // A script on a keyword runs once for each value.
    let script = "doc['host'].value.length()";
    let lengths: usize = logs.iter().map(|it| it.host.len()).sum();
    assert_eq!(result(json!({"sum": {"script": script}}))["value"], lengths as f64);
}

#[test]
fn a_large_segment_gives_the_answers_of_its_documents_before_and_after_deletes() {
    let (node, index) = (shared().node(0), "skipping-large");
    let mut logs = load(node, index, 17_000, json!({"number_of_replicas": 0}));
    let usage = node.post(&format!("/{index}/_disk_usage?run_expensive_tasks=true"), Value::Null);
    let fields = usage.ok()[index]["fields"].take();
    let has_index = |field: &str| fields[field]["points_in_bytes"] != 0;
    assert_eq!(["bytes", "client", "time"].map(has_index), [true, true, false]);

    let check = |logs: &[Log]| {
        check_lookups(node, index, logs);
        let window = START + 2_500_000..START + 15_500_000;
        let range = json!({"range": {"time": {"gte": window.start, "lt": window.end}}});
        for (query, window) in [(json!({"match_all": {}}), 0..u64::MAX), (range, window)] {
            let matches = Vec::from_iter(logs.iter().filter(|it| window.contains(&it.time)));
            check_top_hits(node, index, &query, &matches);
            check_aggregations(node, index, &query, &matches);
        }
    };
    check(&logs);
    let is_deleted = |log: &mut Log| log.host == "host-9" || !(3..16_990).contains(&log.id);
    let deletion = |log: Log| format!("{}\n", json!({"delete": {"_id": log.id.to_string()}}));
    let deletions: String = logs.extract_if(.., is_deleted).map(deletion).collect();
    node.send("POST", &format!("/{index}/_bulk?refresh=true"), &deletions).ok();
    check(&logs);
}

#[test]
fn a_repeated_filter_is_cached_until_it_is_cleared_and_sees_later_writes() {
    let node = shared().node(0);
    for (index, is_enabled) in [("skipping-cached", true), ("skipping-uncached", false)] {
        let settings = json!({"number_of_replicas": 0, "queries.cache.enabled": is_enabled});
        let logs = load(node, index, 2_500, settings);
        let mut expected = Vec::from_iter(logs.iter().filter(|it| it.path.contains("ab")));
        let found = || {
            let query = json!({"bool": {"filter": {"wildcard": {"path": "*ab*"}}}});
            ids(&search(node, index, json!({"query": query, "size": 1000, "sort": "id"})))
        };
        let cached = |name| statistic(node, index, &format!("/query_cache/{name}")) > 0;
        // Adding a filter could take longer than the search itself.
        let hurried = json!({"query": {"wildcard": {"path": "*ab*"}}, "timeout": "9s"});
        (0..4).for_each(|_| _ = search(node, index, hurried.clone()));
        assert!(!cached("cache_size"));
        for _ in 0..4 {
            assert_eq!(found(), Vec::from_iter(expected.iter().map(|it| it.id)));
        }
        let names = ["hit_count", "cache_size", "memory_size_in_bytes"];
        assert_eq!(names.map(cached), [is_enabled; 3]);

        node.delete(&format!("/{index}/_doc/{}", expected.remove(0).id)).ok();
        let added = json!({"id": 9_000, "path": "/ab"});
        node.put(&format!("/{index}/_doc/9000?refresh=true"), added).ok();
        assert_eq!(found(), Vec::from_iter(expected.iter().map(|it| it.id).chain([9_000])));

        node.post(&format!("/{index}/_cache/clear?request=true"), Value::Null).ok();
        assert_eq!(cached("cache_size"), is_enabled);
        node.post(&format!("/{index}/_cache/clear?query=true"), Value::Null).ok();
        assert!(!cached("cache_size") && !cached("memory_size_in_bytes"));
        assert_eq!(["cache_count", "evictions"].map(cached), [is_enabled; 2]);
    }
}
