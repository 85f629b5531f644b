//! Endpoints for watching a cluster: metrics, and the console.

mod console;
mod overview;
mod reasons;

use std::sync::Arc;

use hyper::header::CONTENT_TYPE;
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_telemetry::Scrape;

use crate::frame::{Action, Need, Reply, Request, Routes, act};

pub(crate) fn routes(routes: &mut Routes) {
    routes.add("GET", "/_metrics", Need::MonitorCluster, metrics);
    routes.add("GET", "/_ui", Need::Login, console::file);
    routes.add("GET", "/_ui/{file}", Need::Login, console::file);
    routes.add("GET", "/_ui/overview", Need::MonitorCluster, overview::overview);
}

fn metrics(node: Arc<Node>, _: &Request) -> Result<Action> {
    act(async move {
        // Not on a pool: a scrape must not queue behind the overload that it is to show.
        let text = tokio::task::block_in_place(|| node.stats().metrics().into_text());
        let text = text.map_err(|_| Error::internal("cannot write the metrics"))?;
        Ok(Reply::text(text).with_header(CONTENT_TYPE, Scrape::CONTENT_TYPE))
    })
}
