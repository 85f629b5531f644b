//! Opens and closes points in time, with both Elasticsearch's API (`_pit`) and OpenSearch's
//! (`_search/point_in_time`).

use std::sync::Arc;

use sakuin_dsl::json::Object;
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_search::CursorKind::PointInTime;
use serde_json::{Value, json};

use super::{params, response, scroll};
use crate::auth::Privilege;
use crate::endpoint::{JsonWriter, PendingReply, Reply, Request, defer};
use crate::router::Routes;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Elasticsearch,
    OpenSearch,
}

pub(super) fn routes(routes: &mut Routes) {
    routes.add("POST", "/{index}/_pit", Privilege::Read, |node, http| {
        open(node, http, Dialect::Elasticsearch)
    });
    routes.add("DELETE", "/_pit", Privilege::Read, close);
    routes.add("POST", "/{index}/_search/point_in_time", Privilege::Read, |node, http| {
        open(node, http, Dialect::OpenSearch)
    });
    routes.add("DELETE", "/_search/point_in_time", Privilege::Read, delete);
    routes.add("GET", "/_search/point_in_time/_all", Privilege::ManageCluster, list);
    routes.add("DELETE", "/_search/point_in_time/_all", Privilege::ManageCluster, delete_all);
}

fn open(node: Arc<Node>, http: &Request, dialect: Dialect) -> Result<PendingReply> {
    let selection = params::selection(http)?;
    let keep_alive = http
        .duration("keep_alive")?
        .ok_or_else(|| Error::validation("[keep_alive] is not specified"))?;
    params::at_least(http, "max_concurrent_shard_requests", 1)?;
    let allow_partial = match dialect {
        Dialect::Elasticsearch => http.flag("allow_partial_search_results")?,
        Dialect::OpenSearch => http.boolean("allow_partial_pit_creation")?.unwrap_or(true),
    };
    if let Some(body) = http.json()? {
        let body = Object::new("open_point_in_time_request", &body)?;
        body.refuse(&["index_filter"])?;
        body.finish()?;
    }
    defer(async move {
        let opened =
            node.search().open_point_in_time(&selection, keep_alive, allow_partial).await?;
        let mut out = JsonWriter::default();
        match dialect {
            Dialect::Elasticsearch => out.begin_object().field("id", &opened.id),
            Dialect::OpenSearch => out
                .begin_object()
                .field("pit_id", &opened.id)
                .field("creation_time", &opened.opened_at),
        };
        response::write_shards(&mut out, &opened.shards);
        out.end_object();
        Ok(out.into())
    })
}

fn read_ids(http: &Request, key: &str) -> Result<Vec<String>> {
    let body = http.required_json()?;
    let mut body = Object::new("point_in_time", &body)?;
    let ids = body.strings(key)?.filter(|ids| !ids.is_empty());
    body.finish()?;
    ids.ok_or_else(|| Error::validation(format_args!("no [{key}] is specified")))
}

fn close(node: Arc<Node>, http: &Request) -> Result<PendingReply> {
    let ids = read_ids(http, "id")?;
    defer(async move {
        Ok(scroll::freed_reply(&node.search().close_cursors(PointInTime, Some(&ids)).await?, true))
    })
}

fn delete(node: Arc<Node>, http: &Request) -> Result<PendingReply> {
    let ids = read_ids(http, "pit_id")?;
    defer(async move { delete_ids(&node, &ids).await })
}

fn delete_all(node: Arc<Node>, _: &Request) -> Result<PendingReply> {
    defer(async move {
        let ids: Vec<_> =
            node.search().points_in_time().await.into_iter().map(|pit| pit.id).collect();
        delete_ids(&node, &ids).await
    })
}

/// One that has expired already counts as deleted.
async fn delete_ids(node: &Arc<Node>, ids: &[String]) -> Result<Reply> {
    node.search().close_cursors(PointInTime, Some(ids)).await?;
    let pits: Vec<Value> = ids.iter().map(|id| json!({"successful": true, "pit_id": id})).collect();
    Ok(Reply::json(&json!({"pits": pits})))
}

fn list(node: Arc<Node>, _: &Request) -> Result<PendingReply> {
    defer(async move {
        let pits = node.search().points_in_time().await.into_iter().map(|pit| {
            json!({"pit_id": pit.id, "creation_time": pit.opened_at, "keep_alive": pit.keep_alive.as_millis() as u64})
        });
        Ok(Reply::json(&json!({"pits": pits.collect::<Value>()})))
    })
}
