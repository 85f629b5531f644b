//! `_explain`, which shows how one document matches and scores, and `_validate/query`, which checks
//! a query without running it.

use std::sync::Arc;

use sakuin_dsl::fetch::{SourceFilter, StoredFields, visible_source};
use sakuin_dsl::search::SearchRequest;
use sakuin_dsl::{Error, Result, Schema};
use sakuin_node::Node;
use sakuin_plan::Explanation;
use sakuin_search::{ExplainedDoc, Preference};
use serde_json::{Value, json};

use super::params;
use crate::endpoint::{JsonWriter, PendingReply, Reply, Request, defer};

pub(super) fn explain(node: Arc<Node>, http: &Request) -> Result<PendingReply> {
    let body = http.body_to_parse()?;
    if http.param("q").is_none() && http.json()?.is_none_or(|body| body == json!({})) {
        return Err(Error::validation("query is missing"));
    }
    let request = SearchRequest::parse_query_only(&body, &mut |name| http.string(name))?;
    let (name, id, routing) = (http.path("index"), http.path("id"), http.string("routing"));
    let preference =
        http.param("preference").map(Preference::parse).transpose()?.unwrap_or_default();
    let source = SourceFilter::from_params(&mut |name| http.string(name));
    let stored = http.list("stored_fields").map(StoredFields::new).transpose()?;
    defer(async move {
        let (index, found) =
            node.search().explain(&name, &id, routing.as_deref(), preference, &request).await?;
        let mut out = JsonWriter::default();
        out.begin_object().field("_index", index.name()).field("_id", &id);
        out.field("matched", &found.as_ref().is_some_and(|found| found.explanation.is_some()));
        if let Some(found) = &found {
            let no_match =
                Explanation::new(0.0, "the query does not match the document", Vec::new());
            out.field("explanation", found.explanation.as_ref().unwrap_or(&no_match));
            if source.is_some() || stored.is_some() {
                write_document(&mut out, index.schema()?, found, source.as_ref(), stored.as_ref())?;
            }
        }
        out.end_object();
        Ok(Reply::from(out).with_status(if found.is_some() { 200 } else { 404 }))
    })
}

fn write_document(
    out: &mut JsonWriter,
    schema: &Schema,
    found: &ExplainedDoc,
    source: Option<&SourceFilter>,
    stored: Option<&StoredFields>,
) -> Result<()> {
    out.key("get").begin_object().field("_seq_no", &found.versioning.seq_no);
    out.field("_primary_term", &found.versioning.primary_term);
    if let Some(routing) = &found.routing {
        out.field("_routing", routing);
    }
    out.field("found", &true);
    let whole = stored.is_some_and(StoredFields::wants_source).then(SourceFilter::default);
    if let Some(filter) = source.or(whole.as_ref()).filter(|filter| !filter.is_hidden())
        && let Some(visible) = visible_source(schema, &found.source)?
    {
        filter.write(&visible, out.key("_source").slot())?;
    }
    let fields = stored.map(|stored| stored.values(schema, &found.source)).transpose()?;
    if let Some(fields) = fields.filter(|fields| !fields.is_empty()) {
        fields.write(out.key("fields").slot());
    }
    out.end_object();
    Ok(())
}

pub(super) fn validate(node: Arc<Node>, http: &Request) -> Result<PendingReply> {
    let selection = params::selection(http)?;
    let parsed =
        SearchRequest::parse_query_only(&http.body_to_parse()?, &mut |name| http.string(name));
    // A body that does not parse leaves these unread.
    for name in ["q", "df", "analyzer", "analyze_wildcard", "default_operator", "lenient"] {
        http.param(name);
    }
    let explains = http.flag("explain")? | http.flag("rewrite")?;
    // A query is bound to an index, so all of its shards would say the same.
    http.flag("all_shards")?;
    defer(async move {
        let request = match parsed {
            Ok(request) => request,
            Err(error) if explains => {
                return Ok(Reply::json(&json!({"valid": false, "error": error.to_string()})));
            }
            Err(_) => return Ok(Reply::json(&json!({"valid": false}))),
        };
        let results = node.search().validate_search(&selection, &request).await?;
        let mut reply = json!({
            "_shards": {"total": results.len(), "successful": results.len(), "failed": 0},
            "valid": results.iter().all(|(_, result)| result.is_ok()),
        });
        let explanation = |(index, result): (String, Result<String>)| match result {
            Ok(plan) => json!({"index": index, "valid": true, "explanation": plan}),
            Err(error) => json!({"index": index, "valid": false, "error": error.to_string()}),
        };
        if explains {
            reply["explanations"] = results.into_iter().map(explanation).collect::<Value>();
        }
        Ok(Reply::json(&reply))
    })
}
