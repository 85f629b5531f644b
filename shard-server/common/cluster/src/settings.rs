//! Cluster settings, which a manifest declares or `PUT /_cluster/settings` sets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Elasticsearch's cluster settings, each of which may be left unset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// Whether wildcards are refused in deleting, closing, opening and blocking. By default they are.
    #[serde(rename = "action.destructive_requires_name", skip_serializing_if = "Option::is_none")]
    pub destructive_requires_name: Option<bool>,
}

/// What `PUT /_cluster/settings` has set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RestSettings {
    /// Rises with each such request that changes something.
    pub version: u64,
    /// Settings that stay until they are reset.
    pub persistent: Settings,
    /// Settings that override the persistent ones, and are cleared when every pod has stopped.
    pub transient: Settings,
}

/// The settings from every source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClusterSettings {
    pub declared: Settings,
    pub rest: RestSettings,
}

impl Settings {
    pub const DESTRUCTIVE_REQUIRES_NAME: &str = "action.destructive_requires_name";
    pub const DEFAULTS: Self = Self { destructive_requires_name: Some(true) };

    /// Fills the unset settings from `fallback`.
    #[must_use]
    pub fn or(self, fallback: Self) -> Self {
        let destructive_requires_name =
            self.destructive_requires_name.or(fallback.destructive_requires_name);
        Self { destructive_requires_name }
    }
}

impl ClusterSettings {
    pub fn destructive_requires_name(&self) -> bool {
        let sources = [self.rest.transient, self.rest.persistent, Settings::DEFAULTS];
        sources.into_iter().fold(self.declared, Settings::or).destructive_requires_name
            == Some(true)
    }
}
