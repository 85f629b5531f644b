//! Repeats the API server's own validation for manifests in files: the metadata, and the CRD's
//! OpenAPI schema and CEL rules.

use std::sync::LazyLock;

use sakuin_crds::ObjectMeta;
use serde_json::{Value, json};

use crate::finding::Findings;
use crate::schema::{Extent, SchemaValidator};
use crate::{names, pod_template};

const MAX_CLUSTER_NAME: usize = 45;

static DEFINITIONS: LazyLock<Vec<Value>> =
    LazyLock::new(|| sakuin_crds::definitions().iter().map(|it| json!(it.spec)).collect());

pub(crate) fn kinds() -> impl Iterator<Item = &'static str> {
    DEFINITIONS.iter().filter_map(|it| it["names"]["kind"].as_str())
}

/// Also normalises the document as the API server would before storing it, but adds no defaults.
pub(crate) fn check(document: &mut Value, found: &mut Findings) {
    let definition = DEFINITIONS.iter().find(|it| it["names"]["kind"] == document["kind"]);
    let (Some(definition), Some(object)) = (definition, document.as_object_mut()) else { return };
    // The API server ignores the status in an apply.
    object.shift_remove("status");
    let mut schema = definition["versions"][0]["schema"]["openAPIV3Schema"].clone();
    if object.get("spec").is_none_or(Value::is_null)
        && !schema["properties"]["spec"]["default"].is_null()
    {
        object.insert("spec".into(), json!({}));
    }
    for key in ["apiVersion", "kind", "metadata"] {
        schema["properties"][key] = json!({});
    }
    let mut validator =
        SchemaValidator { root: &schema, rules: |_, _, _, _| {}, is_yaml: true, found };
    validator.check(&schema, document, "", Extent::Whole);
    check_metadata(&mut document["metadata"], found);
    check_rules(document, found);
}

fn check_metadata(metadata: &mut Value, found: &mut Findings) {
    if !metadata.is_null() {
        pod_template::check_as::<ObjectMeta>(metadata, "metadata", true, found);
    }
    if let (None, Some(prefix)) = (metadata.get("name"), metadata["generateName"].as_str()) {
        metadata["name"] = format!("{prefix}xxxxx").into();
    }
    match metadata.get("name").map(Value::as_str) {
        None => found.error("metadata.name", "is required"),
        Some(name) => {
            name.into_iter().for_each(|it| names::check_object(it, "metadata.name", found))
        }
    }
    if metadata["namespace"].as_str().is_some_and(|it| !it.is_empty() && !names::is_label(it)) {
        found.error("metadata.namespace", names::NOT_A_LABEL);
    }
}

/// The CRDs' CEL rules (`x-kubernetes-validations` in `sakuin-crds`), written again in Rust because
/// there is no CEL interpreter here. Rules that use `oldSelf` do not apply to a file.
///
/// The black-box test `every_rule_of_a_crd_is_checked_without_the_api_server` fails unless each
/// rule's message is also produced here.
fn check_rules(document: &Value, found: &mut Findings) {
    let spec = &document["spec"];
    if document["kind"] == "SearchIndex" {
        let (shards, most) = (&spec["shards"], u64::from(sakuin_cluster::MAX_SHARDS));
        let is_valid =
            shards == "auto" || shards.as_u64().is_some_and(|it| (1..=most).contains(&it));
        if (shards.is_string() || shards.is_number()) && !is_valid {
            found.error("spec.shards", format!("must be from 1 to {most}, or auto"));
        }
    }
    if document["kind"] != "SearchCluster" {
        return;
    }
    let is_valid = |name: &str| {
        names::is_label(name)
            && name.len() <= MAX_CLUSTER_NAME
            && name.starts_with(char::is_alphabetic)
    };
    if document["metadata"]["name"].as_str().is_some_and(|name| !is_valid(name)) {
        let rule = format!("a DNS label of at most {MAX_CLUSTER_NAME} characters");
        found.error("metadata.name", format!("the name must be {rule} that starts with a letter"));
    }
    let least = spec["pods"]["min"].as_i64().unwrap_or(1);
    if spec["pods"]["max"].as_i64().is_some_and(|most| (1..least).contains(&most)) {
        found.error("spec.pods.max", "max must not be below min");
    }
    for object in ["service", "serviceAccount"] {
        let path = format!("spec.{object}.annotations");
        names::check_keys(&spec[object]["annotations"], &path, found);
    }
}
