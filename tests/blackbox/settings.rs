//! Tests of which index settings are accepted, warned about and refused.

use serde_json::{Value, json};

use crate::harness::shared;

#[test]
fn a_setting_without_effect_is_shown_and_warned_about() {
    let node = shared().node(0);
    let tuning = json!({
        "index.merge.policy.segments_per_tier": "5",
        "index.routing.allocation.include._tier_preference": "data_content",
        "index.store.type": "niofs",
        "index.unassigned.node_left.delayed_timeout": "5m",
    });
    let created = node.put("/settings-tuned", json!({"settings": tuning}));
    created.ok();
    assert!(created.warnings().starts_with("299 Elasticsearch-9."));
    let shown = node.get("/settings-tuned/_settings?flat_settings").ok();
    for (key, value) in tuning.as_object().unwrap() {
        assert_eq!(shown["settings-tuned"]["settings"][key], *value);
        assert!(created.warnings().contains(&format!("[{key}]")), "{key}");
    }

    let update = |settings| node.put("/settings-tuned/_settings", settings);
    let odd_name = update(json!({"routing.allocation.require.a\"\r\nb: c": "x"}));
    assert!(odd_name.warnings().contains("require.a%22%0D%0Ab: c]"), "{odd_name:?}");
    update(json!({"store.type": "fs"})).fails(400, "non dynamic");
    update(json!({"merge.policy.floor_segment": "wide"})).fails(400, "floor_segment");
    let at_defaults =
        update(json!({"default_pipeline": "_none", "translog.durability": "request"}));
    assert_eq!((at_defaults.status, at_defaults.warnings()), (200, String::new()));

    let template = json!({"index_patterns": "settings-none-*", "template": {"settings": tuning}});
    assert!(
        node.put("/_index_template/settings-tuned", template).warnings().contains("store.type")
    );
    node.delete("/_index_template/settings-tuned").ok();
}

#[test]
fn only_a_typo_is_unknown() {
    for (settings, phrase) in [
        (json!({"default_pipeline": "p"}), "[_none] is not supported by sakuin"),
        (json!({"knn": true}), "[index.knn] with a value other than [false] is not supported"),
        (json!({"mode": "time_series"}), "[time_series] is not supported by sakuin"),
        (json!({"routing_path": "a"}), "[index.routing_path] is not supported by sakuin"),
        (json!({"uuid": "a"}), "private index setting"),
        (
            json!({"merge.policy.floor_segmnt": "1mb"}),
            "did you mean [index.merge.policy.floor_segment]",
        ),
    ] {
        shared().node(0).put("/settings-refused", json!({"settings": settings})).fails(400, phrase);
    }
}

#[test]
fn settings_are_taken_as_applications_write_them() {
    let node = shared().node(0);
    let settings = json!({
        "index": {"max_result_window": 5, "knn": false, "mapping.depth.limit": 1000},
        "max_result_window": 6,
        "analysis": {"filter": [], "char_filter": []},
    });
    let created = node.put("/settings-lenient", json!({"settings": settings}));
    assert!(created.warnings().contains("acts as [50]"), "{}", created.text());
    node.get("/settings-lenient/_search?size=7").fails(400, "[6]");
}

#[test]
fn an_index_sort_is_validated() {
    let node = shared().node(0);
    let properties = json!({
        "k": {"type": "keyword"},
        "d": {"type": "date"},
        "t": {"type": "text"},
        "a": {"type": "alias", "path": "k"},
        "n": {"type": "nested", "properties": {"k": {"type": "keyword"}}},
    });
    let create = |sort: Value| {
        let body = json!({"settings": {"sort": sort}, "mappings": {"properties": properties}});
        node.put("/settings-sorted", body)
    };
    for (sort, phrase) in [
        (json!({"field": "x"}), "unknown index sort field:[x]"),
        (json!({"field": "t"}), "docvalues not found"),
        (json!({"field": "a"}), "Cannot use alias [a]"),
        (json!({"field": "n.k"}), "under nested object [n]"),
        (json!({"field": ["k", "d"], "order": "asc"}), "size mismatch"),
        (json!({"field": "k", "missing": "x"}), "[_last, _first]"),
    ] {
        create(sort).fails(400, phrase);
    }
    create(json!({"field": ["k", "d"], "order": ["asc", "desc"]})).ok();
    let shown = node.get("/settings-sorted/_settings").ok();
    assert_eq!(shown["settings-sorted"]["settings"]["index"]["sort"]["field"], json!(["k", "d"]));
}

#[test]
fn dynamic_fields_beyond_the_limit_can_be_ignored() {
    let node = shared().node(0);
    let limit = json!({"limit": 3, "ignore_dynamic_beyond_limit": true});
    let create = |index: &str, shards: u32| {
        let settings = json!({"number_of_shards": shards, "mapping.total_fields": limit});
        node.put(&format!("/{index}"), json!({"settings": settings})).ok();
    };
    let fields = |index: &str| {
        let mut reply = node.get(&format!("/{index}/_mapping")).ok();
        reply[index]["mappings"]["properties"].take()
    };
    create("settings-full", 1);
    // A string needs two fields: text, and its keyword.
    node.load(
        "settings-full",
        [json!({"o": {"a": 1}}), json!({"s": "x"}), json!({"n": 1, "m": 2})],
    );
    let long = json!({"type": "long"});
    assert_eq!(fields("settings-full"), json!({"n": long, "o": {"properties": {"a": long}}}));
    let hits = node.get("/settings-full/_search?sort=_doc").ok()["hits"]["hits"].take();
    assert_eq!([&hits[1]["_ignored"][0], &hits[2]["_ignored"][0]], ["s", "m"]);

    // Shards that race for the last fields fail no document.
    create("settings-race", 6);
    node.load("settings-race", (0..60).map(|n| json!({format!("f{n}"): n})));
    assert_eq!(fields("settings-race").as_object().unwrap().len(), 3);
}
