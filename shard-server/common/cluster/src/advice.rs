//! What the cluster suggests that its owners change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One suggestion.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Advice {
    /// What is amiss.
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
    /// How many are kept in a status.
    pub const MOST: usize = 50;

    /// Whether both are about the same thing, whatever their figures.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.kind, &self.index) == (other.kind, &other.index)
    }
}
