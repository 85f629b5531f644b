//! Finds the shard of one document.

use std::sync::Arc;

use sakuin_cluster::ShardId;
use sakuin_dsl::{Error, Result};

use crate::Destination;

/// The shard, and the routing value once an alias has had its say. An empty value is no value.
pub fn route(
    destination: &Destination<'_>,
    id: &str,
    requested: Option<&str>,
) -> Result<(ShardId, Option<Arc<str>>)> {
    let index = destination.index;
    let routing = destination.routing(requested.filter(|routing| !routing.is_empty()))?;
    if routing.is_none() && index.requires_routing() {
        let reason = format!("routing is required for [{}]/[{id}]", index.name());
        return Err(index.blame(Error::new(400, "routing_missing_exception", reason)));
    }
    Ok((index.meta.table.route(id, routing).id, routing.map(Arc::from)))
}
