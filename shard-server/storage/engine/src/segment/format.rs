//! What a segment's footer says of its contents: its rows, its form, its order and its fields.

use sakuin_plan::{DocId, IndexSortKey, PostingsOptions};
use serde::{Deserialize, Serialize};

/// A field with no values. It marks a segment that holds only the part of each source that a
/// mapping with `_source` disabled keeps.
pub(super) const REDUCED_SOURCE_FIELD: &str = "_source";

/// How a segment trades speed for size. Both forms have the same readers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    #[default]
    Fast,
    /// Smaller, and slower to write and to fetch from.
    Dense,
}

/// How an index asks for its segments to be written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SegmentSettings {
    /// Only merges write the dense form, so that refreshes stay quick.
    pub form: Form,
    pub sort: Vec<IndexSortKey>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Contents {
    pub max_doc: DocId,
    pub form: Form,
    /// The order of the documents. Empty if they are in the order of their writes.
    pub sort: Vec<IndexSortKey>,
    /// Sorted by name.
    pub fields: Vec<FieldInfo>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FieldInfo {
    pub name: String,
    pub indexed: Option<IndexedInfo>,
    pub has_column: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct IndexedInfo {
    pub postings: PostingsOptions,
    /// Documents with at least one term.
    pub docs: u32,
    pub tokens: u64,
    /// The average length that block maxima were chosen for. Unset in a field without norms.
    pub block_average: Option<f32>,
}
