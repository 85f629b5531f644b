//! `_search/scroll`: gets the next page of a scroll, and clears scrolls.

use std::sync::Arc;

use sakuin_dsl::aggs::RenderOptions;
use sakuin_dsl::json::Object;
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_search::CursorKind;
use serde_json::json;

use super::response;
use crate::endpoint::{PendingReply, Reply, Request, defer};

fn unknown_parameter(key: &str) -> Error {
    Error::illegal_argument(format!(
        "Unknown parameter [{key}] in request body or parameter is of the wrong type"
    ))
}

pub(super) fn next_page(node: Arc<Node>, http: &Request) -> Result<PendingReply> {
    let (mut id, mut keep_alive) = (http.string("scroll_id"), http.duration("scroll")?);
    if let Some(body) = http.json()? {
        let mut body = Object::new("scroll", &body)?;
        id = body.string("scroll_id")?.map(Into::into).or(id);
        keep_alive = body
            .string("scroll")?
            .map(|text| sakuin_units::parse_duration("scroll", text))
            .transpose()?
            .or(keep_alive);
        body.finish_with(unknown_parameter)?;
    }
    let id = id.ok_or_else(|| Error::validation("scrollId is missing"))?;
    let style = RenderOptions {
        total_hits_as_int: http.flag("rest_total_hits_as_int")?,
        ..Default::default()
    };
    defer(async move { Ok(response::reply(node.search().scroll(&id, keep_alive).await?, style)) })
}

pub(super) fn clear(node: Arc<Node>, http: &Request) -> Result<PendingReply> {
    let mut ids = http.list("scroll_id");
    if let Some(body) = http.json()? {
        let mut body = Object::new("clear_scroll", &body)?;
        ids = body.strings("scroll_id")?.or(ids);
        body.finish_with(unknown_parameter)?;
    }
    let ids = ids
        .filter(|ids| !ids.is_empty())
        .ok_or_else(|| Error::validation("no scroll ids specified"))?;
    defer(async move {
        let named = Some(&ids[..]).filter(|ids| *ids != ["_all"]);
        let closed = node.search().close_cursors(CursorKind::Scroll, named).await?;
        Ok(freed_reply(&closed, named.is_some()))
    })
}

/// The answer to closing cursors. It is a 404 if they were named and none was open.
pub(super) fn freed_reply(shards: &[usize], were_named: bool) -> Reply {
    let count: usize = shards.iter().sum();
    let status = if count == 0 && were_named { 404 } else { 200 };
    Reply::json(&json!({"succeeded": true, "num_freed": count})).with_status(status)
}
