//! Index lifecycle settings of a manifest: data streams, rollover conditions and retention. Sizes
//! and times are in Elasticsearch's units.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A data stream: an append-only name whose documents are divided between indices by time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DataStream {
    /// Whether wildcards skip the stream.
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

/// Rollover conditions. Writes move to a new index when any one of them is met.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Rollover {
    /// The time since the index was created, such as `7d`. An empty index waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_age: Option<String>,
    /// The number of documents in the index.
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

/// What happens to an index as it ages. An age, such as `30d`, counts from the index's rollover, or
/// from its creation if it never rolls over.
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
    /// The maximum number of replicas from then on.
    pub to: u32,
}

/// The size of an index's primary shards.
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
    /// `Rollover`, `ReadOnly`, `Merge`, `ReduceReplicas`, `Delete`, or `Wait` if something blocks
    /// the next step.
    pub action: String,
    /// When, if time decides it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    /// The details.
    pub message: String,
}
