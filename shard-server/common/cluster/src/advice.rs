//! Tuning advice, such as "shards too large", as the status of a `SearchCluster` lists it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One suggestion.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Advice {
    /// The kind of problem.
    pub kind: AdviceKind,
    /// The index that it concerns, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
    /// What was measured.
    pub reason: String,
    /// What to change.
    pub edit: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum AdviceKind {
    IdlePods,
    HotShard,
    DeepPaging,
    ShardsTooLarge,
    TooManyShards,
    TooManyReplicas,
    OldAnalysis,
}

impl Advice {
    /// The maximum number in a status.
    pub const MAX_PER_STATUS: usize = 50;

    /// Whether both have the same kind and index, whatever was measured.
    pub fn has_same_subject(&self, other: &Self) -> bool {
        (self.kind, &self.index) == (other.kind, &other.index)
    }
}
