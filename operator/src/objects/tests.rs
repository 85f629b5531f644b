//! Tests of the objects that a cluster gets.

use super::*;

fn built(spec: Value, status: Value, kind: &str) -> Value {
    let cluster =
        json!({"metadata": {"name": "logs", "namespace": "team"}, "spec": spec, "status": status});
    let objects = build(&serde_json::from_value(cluster).unwrap(), "sakuin:default");
    objects.into_iter().find(|(resource, _)| resource.kind == kind).unwrap().1
}

#[test]
fn the_stateful_set_is_one_that_kubernetes_can_read_whole() {
    let object = built(json!({}), json!({}), "StatefulSet");
    let typed: StatefulSet = serde_json::from_value(object.clone()).unwrap();
    assert_eq!(
        serde_json::to_value(typed).unwrap()["spec"]["template"],
        object["spec"]["template"]
    );
    assert_eq!(object["spec"]["template"]["spec"]["containers"][0]["image"], "sakuin:default");
}

#[test]
fn a_pod_template_adds_to_the_operators() {
    let patch = json!({
        "metadata": {"labels": {"team": "a", keys::CLUSTER: "other"}},
        "spec": {"containers": [{"name": "sakuin", "env": [{"name": "RUST_LOG", "value": "debug"}]}]},
    });
    let template =
        &built(json!({"podTemplate": patch}), json!({}), "StatefulSet")["spec"]["template"];
    let (labels, container) = (&template["metadata"]["labels"], &template["spec"]["containers"][0]);
    assert_eq!([&labels["team"], &labels[keys::CLUSTER]], ["a", "logs"]);
    assert_eq!(
        [&container["env"][0]["name"], &container["env"][1]["name"]],
        ["POD_NAME", "RUST_LOG"]
    );
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
}

#[test]
fn a_lost_status_does_not_remove_pods_that_have_volumes() {
    let object = built(json!({}), json!({"volumes": ["logs-0", "logs-3"]}), "StatefulSet");
    assert_eq!(object["spec"]["replicas"], 4);
}

#[test]
fn the_budget_allows_one_disruption_or_none() {
    for (allowed, needed) in [(true, 1), (false, 2)] {
        let status =
            json!({"pods": 3, "volumes": ["logs-0", "logs-1"], "disruptionAllowed": allowed});
        assert_eq!(built(json!({}), status, "PodDisruptionBudget")["spec"]["minAvailable"], needed);
    }
}
