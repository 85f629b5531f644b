//! Document routing: finds the shard of a document from its id and routing value.

use std::sync::Arc;

use sakuin_cluster::ShardId;
use sakuin_dsl::{Error, Result};

use crate::Destination;

/// Returns the shard and the routing value, which may be the alias's. An empty value counts as
/// none.
pub fn route(
    destination: &Destination<'_>,
    id: &str,
    requested: Option<&str>,
) -> Result<(ShardId, Option<Arc<str>>)> {
    let index = destination.index;
    let routing = destination.routing(requested.filter(|routing| !routing.is_empty()))?;
    if routing.is_none() && index.requires_routing() {
        let reason = format!("routing is required for [{}]/[{id}]", index.name());
        return Err(index.annotate_error(Error::new(400, "routing_missing_exception", reason)));
    }
    Ok((index.meta.table.route(id, routing).id, routing.map(Arc::from)))
}
