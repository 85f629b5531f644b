//! Tests how `migrate` copies lifecycle policies, from a mock source.

use serde_json::{Value, json};

use super::mock::start_source;
use super::{node, sakuin};

fn answer(path: &str, _: &Value) -> Option<Value> {
    let template = |name: &str, policy: &str| {
        let template = json!({"settings": {"index": {"lifecycle": {"name": policy}}}});
        let body = json!({"index_patterns": [format!("{name}*")], "template": template});
        json!({"name": name, "index_template": body})
    };
    let policy = |name: &str, phases: Value| json!({name: {"policy": {"phases": phases}}});
    let state_policy = |id: &str, pattern: &str| json!({"_id": id, "policy": {"ism_template": [{"index_patterns": [pattern]}]}});
    Some(match path {
        "/" | "/aged%2A" | "/_template" => json!({}),
        "/_index_template" => {
            json!({"index_templates": [template("aged1", "monthly"), template("aged2", "shrunk")]})
        }
        "/_ilm/policy/monthly" => {
            policy("monthly", json!({"delete": {"min_age": "30d", "actions": {"delete": {}}}}))
        }
        "/_ilm/policy/shrunk" => policy("shrunk", json!({"warm": {"actions": {"shrink": {}}}})),
        "/_plugins/_ism/policies?size=10000" => json!({"policies": [
            state_policy("matching", "aged3*"),
            state_policy("attached", "other*"),
            state_policy("unrelated", "other*"),
        ]}),
        "/_plugins/_ism/explain/aged%2A" => json!({"aged0": {"policy_id": "attached"}}),
        _ => return None,
    })
}

#[test]
fn policies_that_can_be_followed_are_copied_and_the_others_are_listed() {
    let source = start_source(answer);
    let migrate = |flags: &[&str]| {
        sakuin(&node().url, &[&["migrate", "--from", &source, "aged*"], flags].concat(), b"")
    };
    let refused = migrate(&[]);
    refused.fails(&[
        "Policies: monthly\n",
        "policy [shrunk]: ",
        "policy [matching]: Index State Management",
        "policy [attached]: Index State Management",
    ]);
    assert!(!refused.messages.contains("unrelated"), "{}", refused.messages);
    node().get("/_ilm/policy/monthly").fails(404, "monthly");

    let manifests = migrate(&["--skip-unsupported", "--manifests"]).ok().output;
    let mut files = sakuin_check::Files::default();
    files.add("manifests", manifests.as_bytes());
    let (objects, reports) = files.check();
    assert_eq!(objects.len(), 3);
    assert!(reports.iter().all(|it| it.finding.severity == sakuin_check::Severity::Warning));
    assert!(manifests.contains("type: Policy") && manifests.contains("min_age: 30d"));

    for _ in 0..2 {
        migrate(&["--skip-unsupported"]).ok();
    }
    let copied = &node().get("/_ilm/policy/monthly").ok()["monthly"];
    assert_eq!(copied["policy"]["phases"]["delete"]["min_age"], "30d");
    assert_eq!(copied["in_use_by"]["composable_templates"], json!(["aged1"]));
}
