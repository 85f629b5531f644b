//! The fetch phase: what a hit shows, and writing it as JSON from its stored document.

mod explain;
mod fields;
mod highlight;
mod hit;
mod nested;
mod options;
pub(crate) mod raw;
mod source;
mod stored;
mod top_hits;
mod values;

use std::borrow::Cow;

pub use hit::{HitWriter, Stored};
pub(crate) use nested::NestedHits;
pub use options::{FetchOptions, FetchSpec};
use sakuin_limits::Tracker;
use sakuin_plan::{DocId, Explanation, Hit, Plan, SortKey};
use serde_json::Value;
pub use source::SourceFilter;
pub use stored::StoredFields;
pub use top_hits::TopHitsFetch;

use crate::{Result, Schema};

/// What a parsed value takes, and then the term that is made of it.
const LOOKUP_VALUE_BYTES: usize = 256;

/// What fetching reads from the shard that holds the hits. A document may be a nested object.
pub trait Shard {
    /// Counts the memory and the work of writing a hit.
    fn tracker(&self) -> &Tracker;
    /// The shard's number and its node's name, which explanations show.
    fn origin(&self) -> (u32, &str);
    fn numbers(&self, field: &str, doc: DocId) -> Result<Vec<u64>>;
    fn bytes(&self, field: &str, doc: DocId) -> Result<Vec<Vec<u8>>>;
    /// The objects at `path` inside `parent`, in order.
    fn objects(&self, parent: DocId, path: &str) -> Result<Vec<DocId>>;
    /// Those of `docs`, which ascend, that `plan` matches, with their scores and sort values.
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

/// Every value at `path` in a `_source` that is not an object, with arrays taken apart.
pub(crate) fn values_at(source: &[u8], path: &str) -> Result<Vec<Value>> {
    let tracker = Tracker::default();
    let paths = raw::Paths::of("", raw::parse(source)?, &tracker)?;
    let parse = |item: &serde_json::value::RawValue| {
        tracker.take(LOOKUP_VALUE_BYTES + 2 * item.get().len())?;
        Ok(crate::json::exact_from_source(item.get())?)
    };
    paths.items(path).filter(|item| !item.get().starts_with('{')).map(parse).collect()
}
