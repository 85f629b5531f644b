//! Validates the parts of a spec that are Kubernetes' own types, such as the pod template. The
//! CRD's schema accepts any JSON there.

use sakuin_crds::Pod;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::Value;

use crate::finding::{Findings, member};
use crate::schema::{Extent, SchemaValidator, not_among};
use crate::{names, resources};

/// Enum fields, as (type, field, allowed values). Kubernetes' schemas do not list the values.
const CHOICES: [(&str, &str, &[&str]); 11] = [
    ("Container", "imagePullPolicy", &["Always", "IfNotPresent", "Never"]),
    ("ContainerPort", "protocol", &["TCP", "UDP", "SCTP"]),
    ("LabelSelectorRequirement", "operator", &["In", "NotIn", "Exists", "DoesNotExist"]),
    ("NodeSelectorRequirement", "operator", &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]),
    ("PodSecurityContext", "fsGroupChangePolicy", &["Always", "OnRootMismatch"]),
    ("PodSpec", "dnsPolicy", &["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]),
    ("PodSpec", "restartPolicy", &["Always"]),
    ("SeccompProfile", "type", &["Localhost", "RuntimeDefault", "Unconfined"]),
    ("Toleration", "effect", &["NoSchedule", "PreferNoSchedule", "NoExecute"]),
    ("Toleration", "operator", &["Equal", "Exists", "Gt", "Lt"]),
    ("TopologySpreadConstraint", "whenUnsatisfiable", &["DoNotSchedule", "ScheduleAnyway"]),
];

/// Checks a value that is merged over a `T`.
pub(crate) fn check_as<T: JsonSchema>(
    value: &mut Value,
    path: &str,
    is_yaml: bool,
    found: &mut Findings,
) {
    let mut generator = SchemaGenerator::default();
    let mut schema = generator.subschema_for::<T>().to_value();
    schema["$defs"] = generator.take_definitions(false).into();
    SchemaValidator { root: &schema, rules, is_yaml, found }.check(
        &schema,
        value,
        path,
        Extent::Patch,
    );
}

fn rules(name: &str, value: &Value, path: &str, found: &mut Findings) {
    for (_, field, allowed) in CHOICES.iter().filter(|it| it.0 == name) {
        if value[field].as_str().is_some_and(|it| !it.is_empty() && !allowed.contains(&it)) {
            found.error(&member(path, field), not_among(allowed, &value[field]));
        }
    }
    match name {
        "ObjectMeta" => {
            names::check_labels(&value["labels"], &member(path, "labels"), found);
            names::check_keys(&value["annotations"], &member(path, "annotations"), found);
        }
        "LabelSelector" => {
            names::check_labels(&value["matchLabels"], &member(path, "matchLabels"), found);
        }
        "PodSpec" => {
            names::check_labels(&value["nodeSelector"], &member(path, "nodeSelector"), found);
        }
        "Container" => check_container(value, path, found),
        "Toleration" => check_toleration(value, path, found),
        "Quantity" => resources::check_quantity(value, path, found),
        "ResourceRequirements" => resources::check(value, path, found),
        _ => {}
    }
}

fn check_container(container: &Value, path: &str, found: &mut Findings) {
    let Some(name) = container["name"].as_str() else { return };
    if !names::is_label(name) {
        found.error(&member(path, "name"), names::NOT_A_LABEL);
    } else if name != Pod::CONTAINER && container["image"].is_null() {
        let own = Pod::CONTAINER;
        let problem = format!("is required of a new container; sakuin's own is named [{own}]");
        found.error(&member(path, "image"), problem);
    }
}

fn check_toleration(toleration: &Value, path: &str, found: &mut Findings) {
    let has = |field: &str| toleration[field].as_str().is_some_and(|it| !it.is_empty());
    let is_any_value = toleration["operator"] == "Exists";
    if is_any_value && has("value") {
        found.error(&member(path, "value"), "must be empty when the operator is Exists");
    } else if !is_any_value && !has("key") && toleration.is_object() {
        found.error(&member(path, "key"), "is required unless the operator is Exists");
    }
}
