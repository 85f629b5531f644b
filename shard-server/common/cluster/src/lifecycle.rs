//! When indices roll over and age, as a manifest says it. Quantities are in Elasticsearch's units.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A name that takes appends, and divides them between indices by time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DataStream {
    /// Whether wildcards pass over the stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<bool>,
    /// Whether writes may give a routing value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_custom_routing: Option<bool>,
    /// The date that every document must have. The default is `@timestamp`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp_field: Option<String>,
}

impl DataStream {
    pub fn timestamp_field(&self) -> &str {
        self.timestamp_field.as_deref().unwrap_or("@timestamp")
    }
}

/// Writes move on to a new index when any one of these is reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Rollover {
    /// The time since the index was created, such as `7d`. An empty index waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_age: Option<String>,
    /// Its documents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_docs: Option<u64>,
    /// The size of its primaries together, such as `50gb`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_size: Option<String>,
    /// The documents of its largest shard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_shard_docs: Option<u64>,
    /// The size of its largest shard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_shard_size: Option<String>,
    /// The start of the next calendar day, ISO week or month.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<Period>,
    /// The zone of that calendar, and of the dates in names, such as `Asia/Tokyo`. UTC by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Period {
    Day,
    Week,
    Month,
}

/// Ages, such as `30d`, count from an index's rollover, or its creation if it never rolls over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Retention {
    /// When each shard is merged into one segment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge_after: Option<String>,
    /// When the index drops to fewer replicas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reduce_replicas: Option<ReduceReplicas>,
    /// When the index is deleted, with its data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delete_after: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReduceReplicas {
    /// The age.
    pub after: String,
    /// The most replicas from then on.
    pub to: u32,
}

/// What an index's primaries hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct IndexSize {
    /// Searchable documents.
    pub docs: u64,
    /// Bytes in segments.
    pub bytes: u64,
    /// The most documents in one shard.
    pub shard_docs: u64,
    /// The most bytes in one shard.
    pub shard_bytes: u64,
}

/// What will happen to an index next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NextStep {
    /// `Rollover`, `ReadOnly`, `Merge`, `ReduceReplicas`, `Delete`, or `Wait` if something is in
    /// the way.
    pub action: String,
    /// When, if time decides it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    /// The details.
    pub message: String,
}
