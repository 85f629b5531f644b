//! Renders the result of one write, for the single-document APIs and for the items of a `_bulk`
//! response.

use sakuin_documents::{CopyCounts, Refresh, Versioning, WriteEffect, WriteOutcome, WriteResult};
use sakuin_dsl::fetch::{SourceFilter, visible_source};
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;

use crate::endpoint::JsonWriter;

pub(super) fn status(effect: WriteEffect) -> u16 {
    match effect {
        WriteEffect::Created => 201,
        WriteEffect::NotFound => 404,
        WriteEffect::Updated | WriteEffect::Deleted | WriteEffect::Noop => 200,
    }
}

/// Writes the members that follow `_index` and `_id`.
pub(super) fn write_success(
    out: &mut JsonWriter,
    copies: CopyCounts,
    written: &WriteResult,
    refresh: Refresh,
) {
    let Versioning { version, seq_no, primary_term } = written.versioning;
    out.field("_version", &version).field("result", &written.effect);
    let is_noop = written.effect == WriteEffect::Noop;
    if matches!(refresh, Refresh::Now) && !is_noop {
        out.field("forced_refresh", &true);
    }
    let CopyCounts { total, successful } = if is_noop { CopyCounts::default() } else { copies };
    out.key("_shards").begin_object().field("total", &total).field("successful", &successful);
    out.field("failed", &0).end_object();
    out.field("_seq_no", &seq_no).field("_primary_term", &primary_term);
}

/// Writes the `get` member of an update that asked for its source.
pub(super) fn write_updated(
    out: &mut JsonWriter,
    node: &Node,
    outcome: &WriteOutcome,
    filter: Option<&SourceFilter>,
) {
    let (Ok(WriteResult { source: Some(source), versioning, .. }), Some(filter)) =
        (&outcome.result, filter)
    else {
        return;
    };
    out.key("get").begin_object().field("_seq_no", &versioning.seq_no);
    out.field("_primary_term", &versioning.primary_term).field("found", &true);
    // The write has happened, so a source that cannot be shown must not make it look failed.
    match filtered_source(node, &outcome.index, source, filter) {
        Ok(Some(source)) => out.key("_source").raw(&source),
        Ok(None) => out,
        Err(error) => out.field("error", &error.to_json()),
    }
    .end_object();
}

fn filtered_source(
    node: &Node,
    index: &str,
    source: &[u8],
    filter: &SourceFilter,
) -> Result<Option<Vec<u8>>> {
    let state = node.state();
    let schema = state.index(index).ok_or_else(|| Error::index_not_found(index))?.schema()?;
    let Some(source) = visible_source(schema, source)? else { return Ok(None) };
    let mut filtered = Vec::new();
    filter.write(&source, &mut filtered).map(|()| Some(filtered))
}
