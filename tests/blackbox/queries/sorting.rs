//! Tests of sorting across shards and indices, and of the sort values in `search_after`.

use serde_json::{Value, json};

use super::each_hit;
use crate::harness::shared;

fn search(indices: &str, body: Value) -> Value {
    shared().node(1).post(&format!("/{indices}/_search"), body).ok()
}

fn index_of(name: &str, mapping: Value, values: &[Value]) {
    let client = shared().node(0);
    client.create_index(name, 3, 0, json!({"v": mapping}));
    client.load(name, values.iter().map(|value| json!({"v": value})));
}

#[test]
fn a_missing_date_sorts_first_under_a_strict_format_and_its_value_reads_back() {
    index_of(
        "sort-undated",
        json!({"type": "date", "format": "strict_date"}),
        &[json!("2024-02-29"), Value::Null],
    );
    for (format, shown) in
        [(Value::Null, json!(1_709_164_800_000i64)), (json!("strict_date"), json!("2024-02-29"))]
    {
        let sort = json!({"v": {"missing": "_first", "format": format}});
        let reply = search("sort-undated", json!({"sort": sort}));
        assert_eq!(each_hit(&reply, "_id"), json!(["1", "0"]));
        assert_eq!(each_hit(&reply, "sort"), json!([[i64::MIN], [shown]]));
        for (after, ids) in [
            (json!(i64::MIN), json!(["0"])),
            (json!(i64::MIN.to_string()), json!(["0"])),
            (shown, json!([])),
        ] {
            let reply = search("sort-undated", json!({"sort": sort, "search_after": [after]}));
            assert_eq!(each_hit(&reply, "_id"), ids);
        }
    }
}

#[test]
fn numbers_of_different_types_sort_exactly_with_missing_values_last() {
    let big = 1i64 << 53;
    index_of("sort-mixed-long", json!({"type": "long"}), &[json!(big + 1), json!(big)]);
    index_of("sort-mixed-int", json!({"type": "integer"}), &[json!(5), Value::Null]);
    let values = |body| each_hit(&search("sort-mixed-*", body), "sort");
    assert_eq!(values(json!({"sort": "v"})), json!([[5], [big], [big + 1], [i64::MAX]]));
    assert_eq!(values(json!({"sort": {"v": "desc"}})), json!([[big + 1], [big], [5], [i64::MIN]]));

    index_of("sort-mixed-double", json!({"type": "double"}), &[json!(5.5), json!(1e30)]);
    assert_eq!(
        values(json!({"sort": "v"})),
        json!([[5], [5.5], [big], [big + 1], [1e30], ["Infinity"]])
    );
    assert_eq!(
        values(json!({"sort": "v", "search_after": [big], "size": 2})),
        json!([[big + 1], [1e30]])
    );

    index_of("sort-mixed-word", json!({"type": "keyword"}), &[json!("five")]);
    let reply = shared().node(0).post("/sort-mixed-*/_search", json!({"sort": "v"}));
    reply.fails(400, "incompatible sort types");
}

#[test]
fn dates_of_different_precision_sort_together_by_numeric_type() {
    index_of("sort-precision-ms", json!({"type": "date"}), &[json!("2020-01-01T00:00:00.002Z")]);
    index_of(
        "sort-precision-ns",
        json!({"type": "date_nanos"}),
        &[json!("2020-01-01T00:00:00.001000009Z")],
    );
    let values =
        |options| each_hit(&search("sort-precision-*", json!({"sort": {"v": options}})), "sort");
    assert_eq!(
        values(json!({"numeric_type": "date"})),
        json!([[1_577_836_800_001i64], [1_577_836_800_002i64]])
    );
    assert_eq!(
        values(json!({"numeric_type": "date_nanos", "format": "ss.SSSSSSSSS"})),
        json!([["00.001000009"], ["00.002000000"]])
    );
}

#[test]
fn a_bound_before_1970_is_exact() {
    index_of("range-1969", json!({"type": "date"}), &[json!("1969-12-31")]);
    let ids = |bound: &str| {
        let range = json!({"v": {bound: -86_400_000, "format": "epoch_millis"}});
        each_hit(&search("range-1969", json!({"query": {"range": range}})), "_id")
    };
    assert_eq!(
        ["gt", "gte", "lt", "lte"].map(ids),
        [json!([]), json!(["0"]), json!([]), json!(["0"])]
    );
}
