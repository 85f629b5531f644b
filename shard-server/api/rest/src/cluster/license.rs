//! `_license` and `_xpack`, which log shippers read to learn what they may use.

use std::sync::Arc;

use sakuin_dsl::Result;
use sakuin_node::Node;
use serde_json::{Value, json};

use crate::frame::{Action, Reply, Request, act};

/// Nothing here needs a licence. `basic` is the word for that which clients accept.
fn terms(node: &Node) -> Value {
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

pub(super) fn license(node: Arc<Node>, request: &Request) -> Result<Action> {
    request.skip_master_options()?;
    request.flag("accept_enterprise")?;
    act(async move { Ok(Reply::json(&json!({"license": terms(&node)}))) })
}

pub(super) fn features(node: Arc<Node>, request: &Request) -> Result<Action> {
    request.flag("accept_enterprise")?;
    let on = json!({"available": true, "enabled": true});
    let features = json!({"data_streams": on, "ilm": on});
    act(async move { Ok(Reply::json(&json!({"license": terms(&node), "features": features}))) })
}
