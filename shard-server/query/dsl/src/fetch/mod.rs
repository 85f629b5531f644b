//! The fetch phase of a search: parses the options that say what a hit contains, and writes each
//! hit as JSON from its stored document.

mod explain;
mod fields;
mod highlight;
mod hit;
mod nested;
mod options;
pub(crate) mod raw;
mod scripted;
mod source;
mod stored;
mod tokens;
mod top_hits;
mod values;

use std::borrow::Cow;
use std::sync::Arc;

pub use hit::{HitDocument, HitWriter};
pub(crate) use nested::NestedHits;
pub use options::{FetchOptions, FetchSpec};
use sakuin_limits::Tracker;
use sakuin_plan::{DocId, Explanation, Hit, Plan, ScriptValues, SortKey};
use serde_json::Value;
pub use source::SourceFilter;
pub use stored::StoredFields;
pub use tokens::tokenize_source;
pub use top_hits::TopHitsFetch;

use crate::mapping::ColumnValue;
use crate::{Result, Schema};

/// The memory for one value of a terms lookup: the parsed value, and the term made from it.
const LOOKUP_VALUE_BYTES: usize = 256;

/// The fetch phase's view of the shard that holds the hits. A `DocId` may be a nested document.
pub trait Shard {
    /// Tracks the memory and the work used in writing hits.
    fn tracker(&self) -> &Tracker;
    /// The shard's number and its node's name, which explanations show.
    fn shard_and_node(&self) -> (u32, &str);
    fn numbers(&self, field: &str, doc: DocId) -> Result<Vec<u64>>;
    fn bytes(&self, field: &str, doc: DocId) -> Result<Vec<Vec<u8>>>;
    /// A runtime field's values, as its column would hold them.
    fn script_values(&self, script: &Arc<ScriptValues>, doc: DocId) -> Result<Vec<ColumnValue>>;
    /// What a script returns, as JSON.
    fn script_json(&self, script: &Arc<ScriptValues>, doc: DocId) -> Result<Vec<u8>>;
    /// The nested documents at `path` inside `parent`, in order.
    fn objects(&self, parent: DocId, path: &str) -> Result<Vec<DocId>>;
    /// Runs `plan` on `docs`, which must be ascending. Returns those that match, with scores and
    /// sort values.
    fn evaluate(&self, plan: &Plan, sort: &[SortKey], docs: &[DocId]) -> Result<Vec<Hit>>;
    /// `None` if `plan` does not match the document.
    fn explain(&self, plan: &Plan, doc: DocId) -> Result<Option<Explanation>>;
}

/// The part of a stored `_source` that the mapping lets clients see; `None` if it is disabled.
pub fn visible_source<'a>(schema: &Schema, source: &'a [u8]) -> Result<Option<Cow<'a, [u8]>>> {
    mapping_filter(schema).apply("", source, &Tracker::default())
}

fn mapping_filter(schema: &Schema) -> SourceFilter {
    match schema.source() {
        spec if spec.enabled => SourceFilter::new(spec.includes.clone(), spec.excludes.clone()),
        _ => SourceFilter::hidden(),
    }
}

/// The non-object values at `path` in a `_source`, with arrays flattened.
pub(crate) fn values_at(source: &[u8], path: &str) -> Result<Vec<Value>> {
    let tracker = Tracker::default();
    let paths = raw::SourcePaths::of("", raw::parse(source)?, &tracker)?;
    let parse = |item: &serde_json::value::RawValue| {
        tracker.take(LOOKUP_VALUE_BYTES + 2 * item.get().len())?;
        Ok(crate::json::exact_from_source(item.get())?)
    };
    paths.items(path).filter(|item| !item.get().starts_with('{')).map(parse).collect()
}
