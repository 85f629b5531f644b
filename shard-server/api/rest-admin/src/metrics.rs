//! `_metrics`: this node's metrics in the Prometheus text format.

use std::sync::Arc;

use hyper::header::CONTENT_TYPE;
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_rest::{Privilege, Routes};
use sakuin_telemetry::Scrape;

pub(crate) fn routes(routes: &mut Routes) {
    routes.add("GET", "/_metrics", Privilege::MonitorCluster, metrics);
}

fn metrics(node: Arc<Node>, _: &Request) -> Result<PendingReply> {
    defer(async move {
        // Not on a thread pool: a scrape must not queue behind the overload that it reports.
        let text = tokio::task::block_in_place(|| node.stats().metrics().into_text());
        let text = text.map_err(|_| Error::internal("cannot write the metrics"))?;
        Ok(Reply::text(text).with_header(CONTENT_TYPE, Scrape::CONTENT_TYPE))
    })
}
