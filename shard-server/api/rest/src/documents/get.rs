//! `GET /{index}/_doc/{id}` and `GET /{index}/_source/{id}`: get one document by id.

use std::sync::Arc;

use sakuin_documents::{Get, GetOptions, GetResult, Versioning};
use sakuin_dsl::fetch::{SourceFilter, StoredFields, visible_source};
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;

use super::options::{VersionType, source_filter};
use crate::endpoint::{JsonWriter, PendingReply, Reply, Request, defer};

/// Which parts of a document to return.
#[derive(Clone)]
pub(super) struct FetchOptions {
    pub source: Option<SourceFilter>,
    pub stored_fields: Option<StoredFields>,
}

impl FetchOptions {
    pub fn read(request: &Request) -> Result<Self> {
        let stored_fields = request.list("stored_fields").map(StoredFields::new).transpose()?;
        Ok(Self { source: source_filter(request), stored_fields })
    }

    /// Asking for stored fields leaves the source out, unless it is asked for too.
    fn source(&self) -> Option<SourceFilter> {
        let by_default = self.stored_fields.as_ref().is_none_or(StoredFields::wants_source);
        let filter = self.source.clone().or_else(|| by_default.then(SourceFilter::default));
        filter.filter(|filter| !filter.is_hidden())
    }

    pub fn render(
        &self,
        id: &str,
        GetResult { index, document }: &GetResult,
    ) -> Result<JsonWriter> {
        let size = document.as_ref().map_or(0, |found| found.source.len());
        let mut out = JsonWriter::with_capacity(size + 200);
        out.begin_object().field("_index", index.name()).field("_id", id);
        let Some(found) = document else {
            out.field("found", &false).end_object();
            return Ok(out);
        };
        let Versioning { version, seq_no, primary_term } = found.versioning;
        out.field("_version", &version).field("_seq_no", &seq_no);
        out.field("_primary_term", &primary_term);
        if let Some(routing) = &found.routing {
            out.field("_routing", routing);
        }
        out.field("found", &true);
        let schema = index.schema()?;
        if let Some(filter) = self.source()
            && let Some(source) = visible_source(schema, &found.source)?
        {
            filter.write(&source, out.key("_source").slot())?;
        }
        let fields = self.stored_fields.as_ref().map(|it| it.values(schema, &found.source));
        if let Some(fields) = fields.transpose()?.filter(|fields| !fields.is_empty()) {
            fields.write(out.key("fields").slot());
        }
        out.end_object();
        Ok(out)
    }
}

pub(super) fn options(request: &Request) -> Result<GetOptions> {
    // Only the primary knows of the latest writes, so it answers whichever copy is preferred.
    request.param("preference");
    let realtime = request.boolean("realtime")?.unwrap_or(true);
    Ok(GetOptions { realtime, refresh: request.flag("refresh")? })
}

fn target(request: &Request) -> Result<Get> {
    // Every type of version is compared for equality on a read.
    request.param("version_type").map(VersionType::parse).transpose()?;
    Ok(Get {
        index: request.path("index"),
        id: request.path("id"),
        routing: request.string("routing"),
        version: request.number("version")?,
    })
}

pub(super) fn document(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (get, options, fetch_options) =
        (target(request)?, options(request)?, FetchOptions::read(request)?);
    defer(async move {
        let fetched = node.documents().get(&get, options).await?;
        let status = if fetched.document.is_some() { 200 } else { 404 };
        Ok(Reply::from(fetch_options.render(&get.id, &fetched)?).with_status(status))
    })
}

pub(super) fn source(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (get, options) = (target(request)?, options(request)?);
    let filter = source_filter(request).unwrap_or_default();
    if filter.is_hidden() {
        return Err(Error::validation("fetching source can not be disabled"));
    }
    defer(async move {
        let GetResult { index, document } = node.documents().get(&get, options).await?;
        let missing = |what| {
            Error::resource_not_found(format!("{what} not found [{}]/[{}]", index.name(), get.id))
        };
        let found = document.ok_or_else(|| missing("Document"))?;
        let source = visible_source(index.schema()?, &found.source)?;
        let mut out = Vec::new();
        filter.write(&source.ok_or_else(|| missing("Source"))?, &mut out)?;
        Ok(Reply::raw_json(out))
    })
}
