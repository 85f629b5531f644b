//! Tests which field managers count as a manifest, and which fields a takeover keeps.

use super::*;

fn made_by_rest(others: &[Value], annotations: Value) -> Value {
    let own = json!({"manager": FIELD_MANAGER, "operation": "Update", "fieldsV1": {"f:spec": {}}});
    let entries: Vec<_> = others.iter().chain([&own]).collect();
    let labels = json!({keys::CREATED_BY_REST: "true"});
    let settings = json!({"index.refresh_interval": "5s", "refresh_interval": "9s", internal_settings::STREAM: "logs"});
    json!({
        "metadata": {"labels": labels, "annotations": annotations, "managedFields": entries},
        "spec": {"shards": 3, "deletionPolicy": "Delete", "settings": settings, "mappings": {"a": 1}},
    })
}

fn entry(manager: &str, operation: &str, spec: Value) -> Value {
    json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": spec}})
}

fn is_declared(mut object: Value) -> bool {
    complete(&mut object);
    !has_label(&object["metadata"])
}

#[test]
fn a_manifest_declares_and_an_edit_does_not() {
    let by = |entry| is_declared(made_by_rest(&[entry], json!({})));
    for manager in ["kubectl", "helm", "argocd-controller", "kustomize-controller"] {
        assert!(by(entry(manager, "Apply", json!({}))), "{manager}");
    }
    for manager in ["kubectl-create", "kubectl-replace", "helm", "some-tool"] {
        assert!(by(entry(manager, "Update", json!({"f:shards": {}}))), "{manager}");
    }
    for key in TOOL_ANNOTATIONS {
        assert!(is_declared(made_by_rest(&[], json!({key: "{}"}))), "{key}");
    }
    for manager in NO_MANIFEST {
        assert!(!by(entry(manager, "Update", json!({"f:shards": {}}))), "{manager}");
    }
    let mut scaled = entry("kubectl", "Update", json!({"f:replicas": {}}));
    scaled["subresource"] = "scale".into();
    assert!(!by(scaled));
    assert!(!by(json!({"manager": "kubectl-label", "operation": "Update", "fieldsV1": {}})));
}

#[test]
fn a_manifest_inherits_only_what_identifies_the_index_and_its_counts() {
    let patched = entry("kubectl-patch", "Update", json!({"f:deletionPolicy": {}}));
    let applied = entry("kubectl", "Apply", json!({"f:settings": {"f:refresh_interval": {}}}));
    let manifest = json!({"spec": {"settings": {"refresh_interval": "9s"}}}).to_string();
    for mut object in [
        made_by_rest(&[patched.clone(), applied], json!({})),
        made_by_rest(&[patched], json!({LAST_APPLIED: manifest})),
    ] {
        normalize(&mut object);
        let settings = json!({"refresh_interval": "9s", internal_settings::STREAM: "logs"});
        assert_eq!(object["spec"], json!({"shards": 3, "settings": settings}));
        assert!(!needs_normalizing(&object["metadata"]));
    }
}

#[test]
fn an_exported_manifest_keeps_its_label_and_is_declared() {
    let manifest = json!({"metadata": {"labels": {keys::CREATED_BY_REST: "true"}}}).to_string();
    let mut object = made_by_rest(&[], json!({LAST_APPLIED: manifest}));
    assert!(needs_normalizing(&object["metadata"]));
    normalize(&mut object);
    assert!(has_label(&object["metadata"]) && !needs_normalizing(&object["metadata"]));
    assert!(is_declared(object));
}
