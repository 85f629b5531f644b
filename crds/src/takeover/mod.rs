//! Takeover: what happens when a manifest is applied to an object that a REST call created.
//!
//! Such an object has the label [`keys::CREATED_BY_REST`]. Applying a manifest leaves that in
//! place, along with every field that the manifest does not name. Caches strip both from the moment
//! of the apply, and the operator then stores the object that way.

#[cfg(test)]
mod tests;

use sakuin_cluster::internal_settings;
use serde_json::{Map, Value, json};

use crate::keys;

/// The field manager of the writes of pods and of the reconcile loop.
pub const FIELD_MANAGER: &str = "sakuin";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Helm 3 and Argo CD leave nothing else on an object that already has their values.
const TOOL_ANNOTATIONS: [&str; 3] =
    [LAST_APPLIED, "meta.helm.sh/release-name", "argocd.argoproj.io/tracking-id"];
/// Managers that edit a field or restore a backup. Any other that writes the spec has a manifest.
const NO_MANIFEST: [&str; 5] =
    [FIELD_MANAGER, "kubectl-edit", "kubectl-patch", "k9s", "velero-server"];
/// Fields that identify the object, or whose defaults would move data. A takeover keeps them.
const KEPT: [&str; 9] = [
    "cluster",
    "indexName",
    "aliasName",
    "templateName",
    "repositoryName",
    "type",
    "shards",
    "replicas",
    "restoreFrom",
];

/// Whether [`normalize`] would change an object with this metadata.
pub fn needs_normalizing(metadata: &Value) -> bool {
    entries(metadata).any(holds_spec_for_rest)
        || has_label(metadata) && is_taken_over(metadata) && !is_exported(metadata)
}

/// Rewrites an object as it should be stored: completes any takeover, and gives up REST's ownership
/// of the spec's fields, so that a server-side apply meets no conflict.
pub fn normalize(object: &mut Value) {
    // The label is then in Git, and removing it would be drift.
    if !is_exported(&object["metadata"]) {
        complete(object);
    }
    let entries = object.pointer_mut("/metadata/managedFields").and_then(Value::as_array_mut);
    for entry in entries.into_iter().flatten().filter(|entry| holds_spec_for_rest(entry)) {
        // With no entry left, the API server would give every field to `before-first-apply`.
        let label = format!("f:{}", keys::CREATED_BY_REST);
        entry["fieldsV1"] = json!({"f:metadata": {"f:labels": {label: {}}}});
    }
}

/// Drops the label, and what REST left in the spec, if a manifest has been applied.
pub fn complete(object: &mut Value) {
    let metadata = &object["metadata"];
    if !has_label(metadata) || !is_taken_over(metadata) {
        return;
    }
    let is_snapshot = object["kind"] == "SearchSnapshot";
    let named = named_by_manifests(metadata).filter(|_| !is_snapshot && !is_exported(metadata));
    if let Some(mut named) = named {
        let purges = named.get("deletionPolicy").is_some();
        for edit in entries(metadata).filter(|it| it["manager"] != FIELD_MANAGER) {
            add_fields(&mut named, &edit["fieldsV1"]["f:spec"], "f:");
        }
        if let Some(spec) = object["spec"].as_object_mut() {
            keep_named(spec, &named, &|key| KEPT.contains(&key));
            spec.retain(|key, _| purges || key != "deletionPolicy");
        }
    }
    if let Some(labels) = object["metadata"]["labels"].as_object_mut() {
        labels.remove(keys::CREATED_BY_REST);
    }
}

fn has_label(metadata: &Value) -> bool {
    metadata["labels"].get(keys::CREATED_BY_REST).is_some()
}

/// The entries of `managedFields`, except those of the status and of `kubectl scale`.
fn entries(metadata: &Value) -> impl Iterator<Item = &Value> {
    let all = metadata["managedFields"].as_array().into_iter().flatten();
    all.filter(|entry| is_main(entry))
}

fn is_main(entry: &Value) -> bool {
    entry["subresource"].as_str().is_none_or(str::is_empty)
}

fn holds_spec(entry: &Value) -> bool {
    entry["fieldsV1"].get("f:spec").is_some()
}

fn holds_spec_for_rest(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER && is_main(entry) && holds_spec(entry)
}

fn is_manifest(entry: &Value) -> bool {
    entry["operation"] == "Apply"
        || holds_spec(entry) && !NO_MANIFEST.iter().any(|it| entry["manager"] == *it)
}

fn is_taken_over(metadata: &Value) -> bool {
    TOOL_ANNOTATIONS.iter().any(|key| metadata["annotations"].get(key).is_some())
        || entries(metadata).any(is_manifest)
}

fn last_applied(metadata: &Value) -> Option<Value> {
    serde_json::from_str(metadata["annotations"][LAST_APPLIED].as_str()?).ok()
}

/// Whether the manifest has the label itself, as one does that was made with `kubectl get`.
fn is_exported(metadata: &Value) -> bool {
    let label = format!("f:{}", keys::CREATED_BY_REST);
    let names_it =
        |entry: &Value| entry["fieldsV1"]["f:metadata"]["f:labels"].get(&label).is_some();
    last_applied(metadata).is_some_and(|manifest| has_label(&manifest["metadata"]))
        || entries(metadata).any(|entry| is_manifest(entry) && names_it(entry))
}

/// The tree of the spec's fields that manifests name. Only an apply records that in full.
fn named_by_manifests(metadata: &Value) -> Option<Value> {
    let mut named = None;
    if let Some(manifest) = last_applied(metadata) {
        add_fields(named.insert(json!({})), &manifest["spec"], "");
    }
    for entry in entries(metadata).filter(|it| it["operation"] == "Apply" && holds_spec(it)) {
        add_fields(named.get_or_insert(json!({})), &entry["fieldsV1"]["f:spec"], "f:");
    }
    named
}

fn add_fields(tree: &mut Value, fields: &Value, prefix: &str) {
    let Some(tree) = tree.as_object_mut() else { return };
    for (key, inner) in fields.as_object().into_iter().flatten() {
        if let Some(key) = key.strip_prefix(prefix) {
            add_fields(tree.entry(key).or_insert(json!({})), inner, prefix);
        }
    }
}

fn keep_named(fields: &mut Map<String, Value>, named: &Value, is_kept: &dyn Fn(&str) -> bool) {
    fields.retain(|key, value| {
        if is_kept(key) {
            return true;
        }
        let Some(inner) = value.as_object_mut() else { return named.get(key).is_some() };
        keep_named(inner, &named[key], &internal_settings::is_internal);
        named.get(key).is_some() || !inner.is_empty()
    });
}
