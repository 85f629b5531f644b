//! Shard-level plans: the documents, queries, sorts and aggregations that a shard is given, with
//! mappings already applied, and the results that it returns.
//!
//! This crate is the interface between `dsl` and `engine`. It knows terms, columns (doc values) and
//! scores, and nothing of JSON, analyzers or tantivy.

pub mod aggs;
pub mod automaton;
pub mod completion;
mod document;
pub mod geo;
mod intervals;
pub mod number;
mod query;
mod relevance;
mod scoring;
mod script;
mod search;
mod similarity;
mod sort;

pub use automaton::{Automaton, AutomatonError, BuildLimits, Effort};
pub use document::{Entry, IndexedDoc, PostingsOptions, TextOptions, Token, Value};
pub use intervals::{IntervalFilter, IntervalSource, IntervalTerms, Intervals};
pub use number::NumberFormat;
pub use query::{
    BlendedTerm, Bool, Fuzzy, Interval, Nested, NestedScore, Phrase, PhraseSlot, Plan, Relation,
    TermMatcher, TermScoring,
};
pub use relevance::{
    CandidateTerms, CombinedFields, Covering, FeatureFunction, MoreLikeThis, RankFeature,
    RequiredMatches,
};
pub use scoring::{
    Combine, Curve, Decay, Distance, Function, FunctionScore, Modifier, ScoreFunction,
};
pub use script::{DocField, ScriptFilter, ScriptValues, ValueType, VisibleSource};
pub use search::{
    Explanation, FieldStatistics, Hit, Rescore, SearchAfter, ShardQuery, Statistics, Total,
};
pub use similarity::{Similarities, Similarity};
pub use sort::{
    Cast, IndexSortKey, MAX_SORT_KEYS, NestedSort, SortKey, SortMode, SortSource, SortValue,
    SortValues,
};

/// A document's number within a segment, or within a view of several segments.
pub type DocId = u32;

/// Lucene's limit on the length of a term. Applications rely on the error for exceeding it.
pub const MAX_TERM_BYTES: usize = 32_766;

/// The engine indexes each document's id as a term of this field.
pub const ID_FIELD: &str = "_id";
/// The engine indexes each nested object's path as a term of this field.
pub const NESTED_PATH_FIELD: &str = "_nested_path";
/// Has the terms that [`IndexedDoc::origin`] adds. No mapping can have a field of this name.
pub const ORIGINS_FIELD: &str = "_origins.";
/// Ends a field's name in a term of [`ORIGINS_FIELD`]. UTF-8 never has it.
pub const ORIGIN_SEPARATOR: u8 = 0xff;
/// The engine keeps this column, encoded by [`number::encode_i64`].
pub const SEQ_NO_FIELD: &str = "_seq_no";
/// The engine keeps this column, encoded by [`number::encode_i64`].
pub const VERSION_FIELD: &str = "_version";
/// The engine keeps this column, encoded by [`number::encode_i64`].
pub const PRIMARY_TERM_FIELD: &str = "_primary_term";
