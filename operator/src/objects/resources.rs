//! Fills in the default resource requests and limits of a shard-server container.
//!
//! The defaults are not in the CRD's schema: the API server would store a default limit, and keep
//! it beside a larger request that is applied later.

use sakuin_crds::quantity;
use serde_json::Value;

/// The chart has these too.
const CPU: &str = "100m";
const MEMORY: &str = "1Gi";

/// Always sets a memory limit. A pod sizes its memory budget from that, and would otherwise use the
/// whole node's memory.
pub(super) fn complete(resources: &mut Value) {
    let given = |kind: &str, name: &str| resources[kind].get(name).cloned();
    let has_cpu = given("requests", "cpu").or(given("limits", "cpu")).is_some();
    let (request, limit) = match (given("requests", "memory"), given("limits", "memory")) {
        (Some(request), Some(limit)) => (request, limit),
        (None, Some(limit)) => (limit.clone(), limit),
        (Some(request), None) if bytes(&request) < quantity::bytes(MEMORY) => {
            (request, MEMORY.into())
        }
        (Some(request), None) => (request.clone(), request),
        (None, None) => (MEMORY.into(), MEMORY.into()),
    };
    let mut defaults = serde_json::json!({
        "requests": {"memory": request},
        "limits": {"memory": limit},
    });
    if !has_cpu {
        defaults["requests"]["cpu"] = CPU.into();
    }
    super::pod::merge(resources, &defaults);
}

fn bytes(quantity: &Value) -> Option<u64> {
    quantity.as_str().map_or(quantity.as_f64().map(|number| number as u64), quantity::bytes)
}
