//! Settings of the whole cluster, which a manifest declares or REST sets.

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
    /// They stay until they are reset.
    pub persistent: Settings,
    /// They outrank the persistent ones, and go when every pod has stopped.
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

    /// These, and `fallback`'s where they are unset.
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
