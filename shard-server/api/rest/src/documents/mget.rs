//! `_mget`: gets many documents by id in one request.

use std::sync::Arc;

use sakuin_documents::Get;
use sakuin_dsl::fetch::{SourceFilter, StoredFields};
use sakuin_dsl::json::{self, Object};
use sakuin_dsl::{Error, Result};
use sakuin_limits::memory::Reservation;
use sakuin_node::Node;
use serde_json::Value;
use tokio::task::coop::consume_budget;

use super::get::{FetchOptions, options};
use super::options::VersionType;
use crate::endpoint::{JsonWriter, PendingReply, Request, defer};

/// Documents are fetched in batches, so that only the reply grows with their number.
const BATCH_SIZE: usize = 1_000;

pub(super) fn mget(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (gets, fetch_options): (Vec<_>, Vec<_>) = parse(request)?.into_iter().unzip();
    let options = options(request)?;
    defer(async move {
        let (mut out, mut memory) = (JsonWriter::default(), Reservation::default());
        out.begin_object().key("docs").begin_array();
        for (gets, fetch_options) in gets.chunks(BATCH_SIZE).zip(fetch_options.chunks(BATCH_SIZE)) {
            let fetched = node.documents().get_many(gets, options).await;
            for ((get, fetch_options), fetched) in gets.iter().zip(fetch_options).zip(fetched) {
                match fetched.and_then(|fetched| fetch_options.render(&get.id, &fetched)) {
                    Ok(document) => {
                        let json = document.into_bytes();
                        memory.cover(out.capacity_with(json.len()))?;
                        out.raw(&json)
                    }
                    Err(error) => {
                        out.begin_object().field("_index", &get.index).field("_id", &get.id);
                        out.field("error", &error.to_response()["error"]).end_object()
                    }
                };
                memory.cover(out.capacity_with(0))?;
                consume_budget().await;
            }
        }
        out.end_array().end_object();
        Ok(out.into())
    })
}

fn parse(request: &Request) -> Result<Vec<(Get, FetchOptions)>> {
    let (index, routing) = (request.path("index"), request.string("routing"));
    let get = Get { index, id: String::new(), routing, version: None };
    let (fetch_options, body) = (FetchOptions::read(request)?, request.required_json()?);
    let mut body = Object::new("mget", &body)?;
    let docs = body.read("docs", json::array)?.unwrap_or_default();
    let ids = body.read("ids", json::array)?.unwrap_or_default();
    body.finish_with(|key| {
        Error::parsing(format!("unknown key [{key}], expected [docs] or [ids]"))
    })?;
    if docs.is_empty() && ids.is_empty() {
        return Err(Error::validation("no documents to get"));
    }
    // Each document gets its own copy of the URL's parameters.
    let each = size_of::<(Get, FetchOptions)>() + request.parameter_bytes(|_| true);
    request.reserve((docs.len() + ids.len()) * each)?;
    let docs = docs.iter().enumerate().map(|(at, doc)| parse_doc(at, doc, &get, &fetch_options));
    let ids = ids.iter().map(|id| {
        Ok((Get { id: json::text("ids", id)?.into_owned(), ..get.clone() }, fetch_options.clone()))
    });
    let all: Vec<_> = docs.chain(ids).collect::<Result<_>>()?;
    match all.iter().position(|(get, _)| get.index.is_empty()) {
        Some(at) => Err(Error::validation(format_args!("index is missing for doc {at}"))),
        None => Ok(all),
    }
}

fn parse_doc(
    at: usize,
    doc: &Value,
    default: &Get,
    fetch_options: &FetchOptions,
) -> Result<(Get, FetchOptions)> {
    let mut doc = Object::new("docs", doc)?;
    let mut text = |key| doc.text(key).map(|text| text.map(String::from));
    let (index, id, routing) = (text("_index")?, text("_id")?, text("routing")?);
    let version = doc.integer("version")?;
    doc.string("version_type")?.map(VersionType::parse).transpose()?;
    let source = doc.get("_source").map(SourceFilter::from_json).transpose()?;
    let stored_fields = doc.strings("stored_fields")?.map(StoredFields::new).transpose()?;
    doc.finish_with(|key| {
        Error::parse(format!("failed to parse multi get request. unknown field [{key}]"))
    })?;
    let get = Get {
        index: index.unwrap_or_else(|| default.index.clone()),
        id: id.ok_or_else(|| Error::validation(format_args!("id is missing for doc {at}")))?,
        routing: routing.or_else(|| default.routing.clone()),
        version,
    };
    let fetch_options = FetchOptions {
        source: source.or_else(|| fetch_options.source.clone()),
        stored_fields: stored_fields.or_else(|| fetch_options.stored_fields.clone()),
    };
    Ok((get, fetch_options))
}
