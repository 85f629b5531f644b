//! Tests of the console's static files and `/_ui/overview`. `tests/console` tests the pages in a
//! browser.

use serde_json::{Value, json};

use crate::harness::shared;

#[test]
fn every_file_of_the_console_is_served_under_a_strict_policy() {
    let node = shared().node(0);
    let page = node.get("/_ui");
    assert_eq!(page.headers["content-type"], "text/html; charset=utf-8");
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");

    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/api/console");
    let names = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name());
    for name in names.map(|name| name.into_string().unwrap()).filter(|it| !it.ends_with(".ts")) {
        let expected = std::fs::read_to_string(format!("{directory}/{name}")).unwrap();
        assert!(node.get(&format!("/_ui/{name}")).text() == expected, "{name}");
    }
    node.get("/_ui/..%2FCargo.toml").fails(404, "the console has no file");
}

#[test]
fn the_overview_shows_where_copies_are_and_why_some_are_nowhere() {
    let node = shared().node(1);
    let settings = json!({"number_of_shards": 2, "number_of_replicas": 3});
    node.put("/overview-wide", json!({"settings": settings})).ok();
    node.get("/_cluster/health/overview-wide?wait_for_active_shards=6&timeout=80s").ok();

    let overview = node.get("/_ui/overview?filter=overview-w").ok();
    let [index] = &overview["indices"].as_array().unwrap()[..] else { panic!("{overview}") };
    assert_eq!([&index["name"], &index["status"]], ["overview-wide", "yellow"]);
    let copies = index["copies"].as_array().unwrap();
    let count = |key: &str, value: Value| copies.iter().filter(|it| it[key] == value).count();
    assert_eq!(count("primary", true.into()), 2);
    assert_eq!(count("pod", "sakuin-2".into()), 2);
    assert_eq!(count("state", "unplaced".into()), 2);
    let reasons = overview["reasons"].to_string();
    assert!(reasons.contains("too few usable pods to keep 4 copies apart"), "{reasons}");
    node.delete("/overview-wide").ok();
}
