//! Mappings: validates and merges their JSON, and compiles it to the [`Schema`] that indexing and
//! searching use. Each field type has a module in `types`.

mod additions;
mod canonical;
mod compile;
mod decimal;
mod dynamic_templates;
mod field;
mod ignored;
mod merge;
mod params;
mod plans;
pub(crate) mod runtime;
mod scalar;
mod schema;
mod subobjects;
mod timestamp;
mod types;
mod values;

pub(crate) use additions::Additions;
pub(crate) use canonical::check_name;
pub(crate) use dynamic_templates::FirstValue;
pub use field::{Field, FieldKind};
pub(crate) use field::{IndexOutcome, Sink};
pub use ignored::warnings;
pub use plans::Bounds;
pub(crate) use scalar::{Scalar, ScalarKind};
pub(crate) use schema::analysis_config;
pub(crate) use schema::{Child, Dynamic, Fields};
pub use schema::{ObjectField, Schema, SourceSpec, requires_routing};
pub(crate) use types::completion::{
    Cell, Completion, CompletionValue, ContextKind, ContextMapping,
};
pub use types::date::Date;
pub use types::flattened::Flattened;
pub use types::geo_point::{geo_point, geohash_cell, unchecked_geo_point, wrapped_geo_point};
pub use types::ip::{ip_bytes, ip_network, ip_text};
pub use types::keyword::Keyword;
pub use types::number::Number;
pub use types::range::Range;
pub use types::rank_feature::Feature;
pub(crate) use types::text::MatchOnly;
pub use types::text::Text;
pub use types::version::{version_bytes, version_text};
pub use values::{Column, ColumnValue, ValueFormat};

/// The metadata field that lists a document's fields whose values were malformed or too long to
/// index.
pub const IGNORED_FIELD: &str = "_ignored";
/// How many documents a pre-aggregated one stands for in a bucket.
pub const DOC_COUNT_FIELD: &str = "_doc_count";
pub const ROUTING_FIELD: &str = "_routing";
/// The metadata field that `exists` queries use for fields without a column. Its terms are the
/// names of such fields that have a value.
const FIELD_NAMES: &str = "_field_names";

/// Names that neither a mapping nor a document may use at the top level.
pub const METADATA_FIELDS: [&str; 11] = [
    DOC_COUNT_FIELD,
    FIELD_NAMES,
    sakuin_plan::ID_FIELD,
    IGNORED_FIELD,
    "_index",
    sakuin_plan::NESTED_PATH_FIELD,
    sakuin_plan::PRIMARY_TERM_FIELD,
    ROUTING_FIELD,
    sakuin_plan::SEQ_NO_FIELD,
    "_source",
    sakuin_plan::VERSION_FIELD,
];

/// The full name of the field `name` in the object at `parent`.
pub(crate) fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}
