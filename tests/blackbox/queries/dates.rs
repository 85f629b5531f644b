//! Tests of date formats with spaces around their `||` alternatives.

use serde_json::json;

use super::{each_hit, found};
use crate::harness::shared;

const SPACED: &str = "yyyy-MM-dd HH:mm:ss || yyyy-MM-dd || epoch_millis";

#[test]
fn spaces_around_the_parts_of_a_format_are_no_part_of_them() {
    let node = shared().node(0);
    node.create_index("spaced", 1, 0, json!({"at": {"type": "date", "format": SPACED}}));
    let dates = json!(["2020-01-01 10:00:00", "2020-01-02", 1500]);
    node.load("spaced", dates.as_array().unwrap().iter().map(|at| json!({"at": at})));
    assert_eq!(found("spaced", json!({"range": {"at": {"gte": "2020-01-01 10:00:01"}}})), "1");
    assert_eq!(found("spaced", json!({"range": {"at": {"lte": 2000}}})), "2");
    let range =
        json!({"gte": "01/01/2020", "lt": "2020.01.02", "format": " dd/MM/yyyy || yyyy.MM.dd "});
    assert_eq!(found("spaced", json!({"range": {"at": range}})), "0");
    let body = json!({"size": 1, "sort": {"at": {"order": "desc", "format": "yyyy || date"}}, "fields": ["at"]});
    let reply = node.post("/spaced/_search", body).ok();
    assert_eq!(each_hit(&reply, "fields"), json!([{"at": ["2020-01-02 00:00:00"]}]));
    assert_eq!(each_hit(&reply, "sort"), json!([["2020"]]));
}

#[test]
fn the_padded_dates_that_the_first_release_asked_for_are_still_read() {
    let (node, format) = (shared().node(0), "yyyy-MM-dd HH:mm:ss || yyyy-MM-dd");
    node.create_index("padded", 1, 0, json!({"at": {"type": "date", "format": format}}));
    node.load("padded", [json!({"at": "2020-01-01 10:00:00 "}), json!({"at": " 2020-01-02"})]);
    assert_eq!(found("padded", json!({"term": {"at": "2020-01-02"}})), "1");
}
