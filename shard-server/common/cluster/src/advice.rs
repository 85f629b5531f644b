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

/// A size for a message, such as `1.5 GiB`.
pub fn readable_bytes(bytes: u64) -> String {
    let units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match bytes.max(1).ilog(1024) {
        0 => format!("{bytes} B"),
        power => {
            format!("{:.1} {}", bytes as f64 / 1024_f64.powi(power as i32), units[power as usize])
        }
    }
}
