//! Roles and rights (Elasticsearch's privileges) of users and API keys.

use serde::Deserialize;

/// Every right implies `Monitor`, and no other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    /// To see definitions, health and statistics.
    Monitor,
    Read,
    Write,
    Manage,
}

impl Right {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Monitor => "monitor",
            Self::Read => "read",
            Self::Write => "write",
            Self::Manage => "manage",
        }
    }
}

/// Rights over the indices and data streams whose names match a pattern.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Role {
    pub indices: Vec<String>,
    pub rights: Vec<Right>,
}
