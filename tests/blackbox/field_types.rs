//! Tests of each field type: the values that it accepts, how it is queried, and how it is fetched.

use serde_json::{Value, json};

use crate::harness::{Client, shared};

/// An index whose document n has the nth value in the field `f`.
pub struct OneFieldIndex {
    node: &'static Client,
    index: String,
}

impl OneFieldIndex {
    fn new(name: &str, field: Value, values: Value) -> Self {
        Self::with(name, json!({"mappings": {"properties": {"f": field}}}), values)
    }

    pub fn with(name: &str, definition: Value, values: Value) -> Self {
        let (node, index) = (shared().node(0), format!("column-{name}"));
        node.put(&format!("/{index}"), definition).ok();
        node.load(&index, values.as_array().unwrap().iter().map(|value| json!({"f": value})));
        Self { node, index }
    }

    pub fn hits(&self, request: Value) -> Vec<Value> {
        let reply = self.node.post(&format!("/{}/_search", self.index), request).ok();
        let mut hits = reply["hits"]["hits"].as_array().unwrap().clone();
        hits.sort_by_key(|hit| hit["_id"].to_string());
        hits
    }

    /// The ids that the query finds, run together.
    #[track_caller]
    pub fn find(&self, query: Value) -> String {
        self.hits(json!({"query": query})).iter().map(|hit| hit["_id"].as_str().unwrap()).collect()
    }

    fn term(&self, value: Value) -> String {
        self.find(json!({"term": {"f": value}}))
    }

    fn range(&self, bounds: Value) -> String {
        self.find(json!({"range": {"f": bounds}}))
    }

    /// Each document's values, as `fields` or `docvalue_fields` shows them.
    fn shown(&self, by: &str) -> Value {
        self.hits(json!({by: ["f"]})).iter().map(|hit| hit["fields"]["f"].clone()).collect()
    }

    #[track_caller]
    fn refuses(&self, value: Value, phrase: &str) {
        self.node.post(&format!("/{}/_doc", self.index), json!({"f": value})).fails(400, phrase);
    }
}

#[test]
fn integers_are_coerced_and_compared_exactly() {
    let longs = OneFieldIndex::new(
        "long",
        json!({"type": "long"}),
        json!([-2.9, "5", 1u64 << 53, "9007199254740993.0", ""]),
    );
    assert_eq!(
        longs.shown("docvalue_fields"),
        json!([[-2], [5], [1u64 << 53], [(1u64 << 53) + 1], null])
    );
    assert_eq!(longs.range(json!({"gt": 1u64 << 53, "lt": 1e30})), "3");
    assert_eq!(longs.range(json!({"gte": -2.5, "lte": 4.9})), "0");
    assert_eq!(longs.term(json!(5.5)), "");
    longs.refuses(json!(1u64 << 63), "out of range for a long");
    longs.refuses(json!(true), "failed to parse field [f] of type [long]");

    let bytes = OneFieldIndex::new("byte", json!({"type": "byte", "coerce": false}), json!([-128]));
    bytes.refuses(json!(128), "out of range for a byte");
    bytes.refuses(json!("1"), "passed as String");
    bytes.refuses(json!(1.5), "has a decimal part");

    let unsigned =
        OneFieldIndex::new("unsigned", json!({"type": "unsigned_long"}), json!([0, u64::MAX]));
    assert_eq!(unsigned.range(json!({"gt": u64::MAX - 1})), "1");
    assert_eq!(unsigned.range(json!({"gte": -1, "lt": 1})), "0");
}

#[test]
fn floats_are_compared_at_their_own_precision() {
    let floats = OneFieldIndex::new("float", json!({"type": "float"}), json!([0.1, 0.2]));
    assert_eq!(
        (floats.term(json!(0.1)), floats.range(json!({"gt": 0.1}))),
        ("0".into(), "1".into())
    );
    assert_eq!(floats.shown("fields"), json!([[0.1], [0.2]]));
    floats.refuses(json!(1e39), "not finite");
    floats.refuses(json!("NaN"), "For input string");

    let halves = OneFieldIndex::new("half", json!({"type": "half_float"}), json!([0.1, 2049]));
    assert_eq!(halves.shown("docvalue_fields"), json!([[0.0999755859375], [2048.0]]));

    let scaled = OneFieldIndex::new(
        "scaled",
        json!({"type": "scaled_float", "scaling_factor": 100}),
        json!([1.1, 1.114, 1.116]),
    );
    assert_eq!(scaled.shown("docvalue_fields"), json!([[1.1], [1.11], [1.12]]));
    assert_eq!(scaled.range(json!({"gte": 1.1, "lt": 1.115})), "01");
    assert_eq!(scaled.term(json!(1.114)), "1");
}

#[test]
fn dates_take_formats_math_and_zones() {
    let dates = OneFieldIndex::new(
        "date",
        json!({"type": "date"}),
        json!(["1969-12-31", "2025-03-30T23:30:00+09:00", 1_000_000_000_000u64]),
    );
    assert_eq!(dates.range(json!({"gt": -86_400_000, "lt": 0, "format": "epoch_millis"})), "");
    assert_eq!(dates.range(json!({"gte": -86_400_000, "lt": 0, "format": "epoch_millis"})), "0");
    assert_eq!(dates.term(json!("2025-03-30")), "1");
    assert_eq!(dates.range(json!({"gte": "2025-03-31", "time_zone": "+10:00"})), "1");
    assert_eq!(dates.range(json!({"gt": "2001-01-01||+8M/M", "lt": "now+100y"})), "1");
    assert_eq!(dates.shown("fields")[2], json!(["2001-09-09T01:46:40.000Z"]));
    dates.refuses(json!("2025-02-30"), "failed to parse date field [2025-02-30]");

    let stamps = json!(["2025-01-01T00:00:00.000000001Z", "2025-01-01T00:00:00.000000002Z"]);
    let nanos = OneFieldIndex::new("nanos", json!({"type": "date_nanos"}), stamps.clone());
    assert_eq!(nanos.range(json!({"gt": stamps[0]})), "1");
    assert_eq!(nanos.shown("docvalue_fields")[1][0], stamps[1]);
    nanos.refuses(json!("1969-12-31"), "before the epoch");
}

#[test]
fn ip_fields_match_cidr_ranges() {
    let field = json!({"type": "ip", "ignore_malformed": true});
    let ips = OneFieldIndex::new(
        "ip",
        field,
        json!(["10.0.0.255", "10.0.1.0", "2001:DB8:0::1", "nowhere"]),
    );
    assert_eq!(ips.term(json!("10.0.0.7/24")), "0");
    assert_eq!(ips.find(json!({"terms": {"f": ["10.0.1.0", "2001:db8::/32"]}})), "12");
    assert_eq!(ips.range(json!({"gt": "10.0.0.255", "lte": "255.255.255.255"})), "1");
    assert_eq!(ips.shown("docvalue_fields")[2], json!(["2001:db8::1"]));
    assert_eq!(ips.find(json!({"term": {"_ignored": "f"}})), "3");
    assert_eq!(ips.find(json!({"exists": {"field": "f"}})), "012");
}

#[test]
fn booleans_and_binaries() {
    let flags = OneFieldIndex::new(
        "boolean",
        json!({"type": "boolean", "null_value": true}),
        json!([true, "false", "", null]),
    );
    assert_eq!((flags.term(json!("true")), flags.term(json!(false))), ("03".into(), "12".into()));
    let score = flags.hits(json!({"query": {"term": {"f": true}}}))[0]["_score"].as_f64().unwrap();
    assert!((score - 2f64.ln()).abs() < 1e-6, "{score}");
    flags.refuses(json!("yes"), "only [true] or [false]");

    let blobs = OneFieldIndex::new(
        "binary",
        json!({"type": "binary", "doc_values": true}),
        json!(["AAE="]),
    );
    assert_eq!(blobs.shown("docvalue_fields"), json!([["AAE="]]));
    blobs.refuses(json!("***"), "invalid Base64");
}

#[test]
fn points_are_read_in_every_form() {
    let forms = json!([
        {"lat": 35.68, "lon": 139.76},
        [139.76, 35.68],
        "35.68,139.76",
        "POINT (139.76 35.68)",
        {"type": "Point", "coordinates": [139.76, 35.68]},
        "xn76ur",
        [[0, 0], [139.76, 35.68]],
        [35.68, 39.76],
    ]);
    let points = OneFieldIndex::new("point", json!({"type": "geo_point"}), forms);
    assert_eq!(
        points.find(json!({"geo_distance": {"distance": "2km", "f": "35.68,139.76"}})),
        "0123456"
    );
    points.refuses(json!({"lat": 91, "lon": 0}), "illegal latitude");
}

#[test]
fn range_fields_match_by_relation() {
    let spans = OneFieldIndex::new(
        "range",
        json!({"type": "integer_range"}),
        json!([{"gte": 1, "lt": 5}, {"gt": 5}, {"gte": 3, "lte": 9}]),
    );
    assert_eq!(spans.term(json!(5)), "2");
    assert_eq!(spans.range(json!({"gte": 4, "lte": 6})), "012");
    assert_eq!(spans.range(json!({"gte": 1, "lte": 4, "relation": "within"})), "0");
    assert_eq!(spans.range(json!({"gte": 6, "lte": 10, "relation": "contains"})), "1");
    spans.refuses(json!({"gte": 2, "lte": 1}), "greater than max");

    let networks =
        OneFieldIndex::new("ip-range", json!({"type": "ip_range"}), json!(["10.0.0.0/8"]));
    assert_eq!(networks.term(json!("10.9.9.9")), "0");
    let days = OneFieldIndex::new(
        "date-range",
        json!({"type": "date_range"}),
        json!([{"gte": "2025-01-01", "lte": "2025-01-02"}]),
    );
    assert_eq!(days.term(json!("2025-01-02T12:00:00Z")), "0");
}

#[test]
fn the_keyword_family() {
    let field = json!({"type": "keyword", "normalizer": "lowercase", "ignore_above": 3, "null_value": "NIL"});
    let words = OneFieldIndex::new("keyword", field, json!(["ÀB", "long", null, 12]));
    assert_eq!((words.term(json!("àB")), words.term(json!("long"))), ("0".into(), String::new()));
    assert_eq!(words.shown("docvalue_fields"), json!([["àb"], null, ["nil"], ["12"]]));

    let field =
        json!({"type": "keyword", "normalizer": "lowercase", "split_queries_on_whitespace": true});
    let tags = OneFieldIndex::new("split", field, json!(["a", "B", "a b"]));
    assert_eq!(tags.find(json!({"match": {"f": "A b"}})), "01");

    let paths =
        OneFieldIndex::new("wildcard", json!({"type": "wildcard"}), json!(["/var/log", "/etc"]));
    assert_eq!(paths.find(json!({"wildcard": {"f": "*r/l*"}})), "0");
    paths.refuses(json!("x".repeat(40_000)), "immense term");

    let constant =
        OneFieldIndex::new("constant", json!({"type": "constant_keyword"}), json!(["logs", []]));
    assert_eq!(
        (constant.term(json!("logs")), constant.term(json!("other"))),
        ("01".into(), String::new())
    );
    constant.refuses(json!("other"), "only accepts values that are equal");
}

#[test]
fn a_lone_surrogate_is_kept_in_the_source_and_indexed_as_the_replacement_character() {
    let words = OneFieldIndex::new("surrogate", json!({"type": "keyword"}), json!(["a"]));
    let source = r#"{"f":"a\ud83d"}"#;
    words.node.send("PUT", "/column-surrogate/_doc/1?refresh=true", source).ok();
    assert_eq!(words.node.get("/column-surrogate/_source/1").text(), source);
    let hits = words
        .hits(json!({"query": {"term": {"f": "a\u{FFFD}"}}, "fields": ["f"], "_source": false}));
    assert_eq!(hits[0]["fields"]["f"], json!(["a\u{FFFD}"]));
}

#[test]
fn a_flattened_field_is_searched_whole_or_by_key() {
    let labels = OneFieldIndex::new(
        "flattened",
        json!({"type": "flattened"}),
        json!([{"a": "x", "b": {"c": [1, 2]}}, {"b": "x"}]),
    );
    assert_eq!(labels.term(json!("x")), "01");
    assert_eq!(labels.find(json!({"term": {"f.b": "x"}})), "1");
    assert_eq!(labels.find(json!({"term": {"f.b.c": 2}})), "0");
    assert_eq!(labels.find(json!({"exists": {"field": "f.a"}})), "0");
}

#[test]
fn copy_to_field_aliases_and_multi_fields_reach_the_same_values() {
    let properties = json!({
        "f": {"type": "match_only_text", "copy_to": "all", "fields": {"raw": {"type": "keyword"}}},
        "same": {"type": "alias", "path": "f.raw"},
    });
    let texts = OneFieldIndex::with(
        "copies",
        json!({"mappings": {"properties": properties}}),
        json!(["Red Fox", ["red", "fox"]]),
    );
    assert_eq!(texts.find(json!({"match_phrase": {"f": "red fox"}})), "0");
    assert_eq!(texts.find(json!({"match": {"all": "FOX"}})), "01");
    assert_eq!(texts.find(json!({"term": {"same": "Red Fox"}})), "0");
    texts
        .node
        .post("/column-copies/_doc", json!({"same": "x"}))
        .fails(400, "Cannot write to a field alias");
}
