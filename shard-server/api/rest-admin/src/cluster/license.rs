//! `_license` and `_xpack`, which log shippers read to learn what they may use.

use std::sync::Arc;

use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use serde_json::{Value, json};

/// No feature needs a licence. `basic` is the licence type that clients accept for that.
fn license_json(node: &Node) -> Value {
    let cluster = &node.state().cluster;
    json!({
        "status": "active",
        "uid": cluster.uuid,
        "type": "basic",
        "mode": "basic",
        "issued_to": cluster.name,
        "issuer": "sakuin",
    })
}

pub(super) fn license(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.skip_master_options()?;
    request.flag("accept_enterprise")?;
    defer(async move { Ok(Reply::json(&json!({"license": license_json(&node)}))) })
}

pub(super) fn features(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.flag("accept_enterprise")?;
    let on = json!({"available": true, "enabled": true});
    let features = json!({"data_streams": on, "ilm": on});
    defer(
        async move { Ok(Reply::json(&json!({"license": license_json(&node), "features": features}))) },
    )
}
