//! Tests of geo points and bounding boxes at the date line and the poles.

use serde_json::json;

use super::found;
use crate::harness::shared;

#[test]
fn a_coerced_box_wraps_and_one_of_whole_turns_has_every_longitude() {
    let node = shared().node(0);
    node.create_index("globe", 1, 0, json!({"p": {"type": "geo_point"}}));
    let points = [[0, 0], [170, 10], [-170, 10], [180, 10], [-180, 10], [0, 90], [50, -90]];
    node.load("globe", points.map(|point| json!({"p": point})));
    let coerced =
        |corners| json!({"geo_bounding_box": {"validation_method": "coerce", "p": corners}});
    let edges = |[top, left, bottom, right]: [f64; 4]| {
        coerced(json!({"top": top, "left": left, "bottom": bottom, "right": right}))
    };
    let all = "0 1 2 3 4 5 6";
    for (query, expected) in [
        (edges([90.0, -200.0, -90.0, 160.0]), all),
        (edges([90.0, 0.1, -90.0, 720.1]), all),
        (coerced(json!({"top_left": [-200, 90], "bottom_right": [160, -90]})), all),
        (coerced(json!({"top_right": "90,360", "bottom_left": "-90,0"})), all),
        (coerced(json!({"wkt": "BBOX (-200, 160, 90, -90)"})), all),
        (edges([100.0, -180.0, -100.0, 180.0]), "0 1 2 3 4"),
        (edges([50.0, 165.0, -50.0, 195.0]), "1 2 3 4"),
        (edges([50.0, 175.0, -50.0, 540.0]), "3"),
    ] {
        assert_eq!(found("globe", &query), expected, "{query}");
    }
    let upturned = json!({"query": edges([120.0, -20.0, 100.0, 20.0])});
    node.post("/globe/_search", upturned).fails(400, "top is below bottom");
    let strict = json!({"geo_bounding_box": {"p": {"wkt": "BBOX (-200, 160, 90, -90)"}}});
    node.post("/globe/_search", json!({"query": strict})).fails(400, "illegal longitude");
}

#[test]
fn ignore_malformed_wraps_a_point_that_is_out_of_range() {
    let (node, field) = (shared().node(0), json!({"type": "geo_point", "ignore_malformed": true}));
    node.create_index("wrapped", 1, 0, json!({"p": field}));
    node.load("wrapped", [json!({"p": [190, 10]}), json!({"p": "nowhere!"})]);
    assert_eq!(found("wrapped", json!({"geo_distance": {"distance": "1m", "p": [-170, 10]}})), "0");
    assert_eq!(found("wrapped", json!({"exists": {"field": "_ignored"}})), "1");
}
