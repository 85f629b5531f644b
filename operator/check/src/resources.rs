//! Validates a container's resource requests and limits.

use sakuin_crds::quantity;
use serde_json::Value;

use crate::finding::{Findings, member};
use crate::names;

fn amount(quantity: &Value) -> Option<f64> {
    quantity.as_str().map_or(quantity.as_f64(), quantity::parse)
}

pub(crate) fn check_quantity(quantity: &Value, path: &str, found: &mut Findings) {
    match amount(quantity) {
        Some(amount) if amount < 0.0 => found.error(path, format!("{quantity} is negative")),
        None if quantity.is_string() => {
            found.error(path, format!("{quantity} is not a quantity, such as 2Gi, 512Mi or 250m"));
        }
        _ => {}
    }
}

pub(crate) fn check(resources: &Value, path: &str, found: &mut Findings) {
    for part in ["requests", "limits"] {
        for (name, quantity) in resources[part].as_object().into_iter().flatten() {
            let path = member(&member(path, part), name);
            let limit = &resources["limits"][name];
            if !is_resource(name) {
                let known = "cpu, memory, ephemeral-storage, hugepages-SIZE, or DOMAIN/NAME";
                found.error(&path, format!("unknown resource; there are {known}"));
            } else if name == "memory" && amount(quantity).is_some_and(is_meant_as_mebibytes) {
                found.error(&path, format!("{quantity} is under 1Mi; a size is written as 512Mi"));
            } else if amount(limit).is_some_and(|limit| amount(quantity) > Some(limit)) {
                found.error(&path, format!("{quantity} is above the limit of {limit}"));
            }
        }
    }
}

/// Kubernetes takes `512` as bytes, and `512m` as half of one.
fn is_meant_as_mebibytes(bytes: f64) -> bool {
    bytes > 0.0 && bytes < 1e6
}

fn is_resource(name: &str) -> bool {
    matches!(name, "cpu" | "memory" | "ephemeral-storage")
        || name.starts_with("hugepages-")
        || (name.contains('/') && names::is_key(name))
}
