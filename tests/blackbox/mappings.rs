//! Tests of the mapping APIs, dynamic mapping and `_field_caps`.

use serde_json::{Value, json};

use crate::harness::{Client, shared};

fn create(index: &str, body: Value) -> &'static Client {
    let node = shared().node(0);
    node.put(&format!("/{index}"), body).ok();
    node
}

fn mapping(node: &Client, index: &str) -> Value {
    node.get(&format!("/{index}/_mapping")).ok()[index]["mappings"].take()
}

#[test]
fn a_mapping_is_shown_expanded_and_without_defaults() {
    let node = create(
        "mappings-shown",
        json!({"mappings": {
            "dynamic": false,
            "_meta": {"owner": "shop"},
            "properties": {
                "b.c": {"type": "keyword", "index": "true", "ignore_above": "10", "copy_to": "a"},
                "a": {"type": "text"},
                "empty": {},
            },
        }}),
    );
    let c = json!({"type": "keyword", "ignore_above": 10, "copy_to": ["a"]});
    let properties =
        json!({"a": {"type": "text"}, "b": {"properties": {"c": c}}, "empty": {"type": "object"}});
    let expected =
        json!({"dynamic": "false", "_meta": {"owner": "shop"}, "properties": properties});
    assert_eq!(mapping(node, "mappings-shown"), expected);

    let reply = node.get("/mappings-shown/_mapping/field/b.*,absent").ok();
    assert_eq!(
        reply["mappings-shown"]["mappings"],
        json!({"b.c": {"full_name": "b.c", "mapping": {"c": c}}})
    );
}

#[test]
fn a_bad_mapping_is_refused_by_name() {
    let node = shared().node(0);
    for (field, phrase) in [
        (json!({"type": "dense_vector"}), "[dense_vector]"),
        (json!({"type": "text", "analyser": "x"}), "unknown parameter [analyser]"),
        (json!({"type": "text", "analyzer": "absent"}), "analyzer [absent]"),
        (json!({"type": "long", "script": "1"}), "[script]"),
        (json!({"type": "long", "null_value": "x"}), "[null_value]"),
        (json!({"type": "date", "format": "yyyy-bb"}), "Invalid format: [yyyy-bb]"),
        (json!({"type": "scaled_float"}), "[scaling_factor]"),
        (json!({"type": "alias", "path": "absent"}), "must refer to an existing field"),
        (json!({"type": "text", "copy_to": "f.raw"}), "Cannot copy"),
    ] {
        node.put("/mappings-bad", json!({"mappings": {"properties": {"f": field}}}))
            .fails(400, phrase);
    }
    node.get("/mappings-bad").fails(404, "index_not_found_exception");
}

#[test]
fn an_update_adds_fields_and_a_conflict_changes_nothing() {
    let properties = json!({"k": {"type": "keyword", "ignore_above": 5}, "o": {"type": "object"}});
    let node = create("mappings-update", json!({"mappings": {"properties": properties}}));
    let put = |properties: Value| {
        node.put("/mappings-update/_mapping", json!({"properties": properties}))
    };
    let new = json!({"type": "long"});
    put(json!({"new": new, "k": {"type": "text"}})).fails(400, "from type [keyword] to [text]");
    put(json!({"k": {"type": "keyword", "index": false}}))
        .fails(400, "[index] from [true] to [false]");
    put(json!({"o": {"type": "nested"}})).fails(400, "non-nested mapping [o]");
    assert_eq!(mapping(node, "mappings-update")["properties"], properties);

    let wider =
        json!({"type": "keyword", "ignore_above": 9, "fields": {"words": {"type": "text"}}});
    put(json!({"k": wider, "o.n": new})).ok();
    let expected = json!({"k": wider, "o": {"properties": {"n": new}}});
    assert_eq!(mapping(shared().node(1), "mappings-update")["properties"], expected);
}

#[test]
fn dynamic_mapping_adds_new_fields() {
    let node = create("mappings-dynamic", json!({}));
    let document =
        json!({"s": "2025", "d": "2025-01-31", "i": [1], "f": 1.5, "o": {"b": true}, "n": null});
    node.load("mappings-dynamic", [document]);
    node.post("/mappings-dynamic/_doc", json!({"extra": 1, "i": "x"}))
        .fails(400, "field [i] of type [long]");
    let expected = json!({
        "d": {"type": "date"},
        "f": {"type": "float"},
        "i": {"type": "long"},
        "o": {"properties": {"b": {"type": "boolean"}}},
        "s": {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}},
    });
    assert_eq!(mapping(node, "mappings-dynamic")["properties"], expected);
}

#[test]
fn dynamic_is_inherited_and_can_ignore_or_refuse() {
    let properties = json!({"closed": {"type": "object"}, "loose": {"dynamic": false}});
    let node = create(
        "mappings-strict",
        json!({"mappings": {"dynamic": "strict", "properties": properties}}),
    );
    let before = mapping(node, "mappings-strict");
    node.post("/mappings-strict/_doc", json!({"closed": {"x": 1}}))
        .fails(400, "of [x] within [closed]");
    node.load("mappings-strict", [json!({"loose": {"x": 1}})]);
    assert_eq!(node.get("/mappings-strict/_source/0").ok(), json!({"loose": {"x": 1}}));
    assert_eq!(node.get("/mappings-strict/_count?q=loose.x:1").ok()["count"], 0);
    assert_eq!(mapping(node, "mappings-strict"), before);
}

#[test]
fn the_first_matching_dynamic_template_applies() {
    let node = create(
        "mappings-templates",
        json!({"mappings": {"dynamic_templates": [
            {"points": {"match": "*_at", "mapping": {"type": "geo_point"}}},
            {"unindexed": {"path_match": "raw.*", "mapping": {"type": "{dynamic_type}", "index": false}}},
            {"strings": {"match_mapping_type": "string", "unmatch": "*_text", "mapping": {"type": "keyword"}}},
        ]}}),
    );
    node.load(
        "mappings-templates",
        [json!({"seen_at": {"lat": 1, "lon": 2}, "raw": {"n": 1}, "tag": "a", "a_text": "b"})],
    );
    let properties = &mapping(node, "mappings-templates")["properties"];
    assert_eq!(properties["seen_at"], json!({"type": "geo_point"}));
    assert_eq!(properties["raw"]["properties"]["n"], json!({"type": "long", "index": false}));
    assert_eq!(
        (&properties["tag"]["type"], &properties["a_text"]["type"]),
        (&json!("keyword"), &json!("text"))
    );
}

#[test]
fn limits_bound_fields_depth_and_nested_objects() {
    let limits = json!({"total_fields.limit": 4, "depth.limit": 2, "nested_objects.limit": 2});
    let node = create(
        "mappings-limits",
        json!({
            "settings": {"mapping": limits},
            "mappings": {"properties": {"n": {"type": "nested"}}},
        }),
    );
    let post = |document| node.post("/mappings-limits/_doc", document);
    post(json!({"a": {"b": {"c": 1}}})).fails(400, "Limit of mapping depth [2]");
    post(json!({"n": [{}, {}, {}]})).fails(400, "allowed limit of [2]");
    let wide = json!({"a": 1, "b": 1, "c": 1, "d": 1});
    post(wide.clone()).fails(400, "Limit of total fields [4]");
    node.put("/mappings-limits/_settings", json!({"mapping.total_fields.limit": 5})).ok();
    post(wide).ok();
}

#[test]
fn field_caps_shows_where_indices_disagree() {
    let field = |field: Value| json!({"mappings": {"properties": {"o.f": field}}});
    create("mappings-caps-1", field(json!({"type": "keyword", "meta": {"unit": "m"}})));
    create("mappings-caps-2", field(json!({"type": "keyword", "doc_values": false})));
    let node = create("mappings-caps-3", field(json!({"type": "long"})));
    let reply = node.get("/mappings-caps-*/_field_caps?fields=o.*").ok();
    let expected = json!({
        "type": "keyword",
        "metadata_field": false,
        "searchable": true,
        "aggregatable": false,
        "indices": ["mappings-caps-1", "mappings-caps-2"],
        "non_aggregatable_indices": ["mappings-caps-2"],
        "meta": {"unit": ["m"]},
    });
    assert_eq!(reply["fields"]["o.f"]["keyword"], expected);
    assert_eq!(reply["fields"]["o.f"]["long"]["indices"], json!(["mappings-caps-3"]));
    assert_eq!(reply["fields"]["o"]["object"]["searchable"], false);
}

#[test]
fn field_caps_leaves_out_indices_whose_values_a_filter_rules_out() {
    let node = shared().node(0);
    for year in ["2010", "2020"] {
        let index = format!("caps-year-{year}");
        node.create_index(&index, 2, 0, json!({"day": {"type": "date"}}));
        node.load(&index, [json!({"day": format!("{year}-06-01")})]);
    }
    let filter = json!({"index_filter": {"range": {"day": {"gte": "2015-01-01"}}}});
    let caps = node.post("/caps-year-*/_field_caps?fields=day", filter).ok();
    assert_eq!(caps["indices"], json!(["caps-year-2020"]));
}
