//! Updates the settings of an index that already exists on the target of `sakuin migrate`. They may
//! have been changed there on purpose, so only `--delete` overwrites them.

use anyhow::Result;
use sakuin_cluster::internal_settings;
use sakuin_dsl::settings::flatten;
use serde_json::{Map, Value};

use super::Migration;
use super::inventory::Index;
use crate::client::{escape, members};

pub(super) type Settings = Map<String, Value>;

/// These depend on the cluster's size and not on the data, so they may differ.
const SHARD_COUNT_SETTINGS: [&str; 3] =
    ["index.number_of_shards", "index.number_of_replicas", "index.auto_expand_replicas"];

pub(super) fn is_block(key: &str) -> bool {
    key.starts_with("index.blocks.")
}

pub(super) fn is_analysis(key: &str) -> bool {
    key.starts_with("index.analysis.")
}

/// The update that would give the source's settings to an index with the flat settings `existing`.
pub(super) fn differences(index: &Index, existing: &Value) -> Result<Settings> {
    let mut wanted = flatten(&index.definition.settings)?;
    for (key, _) in members(existing).filter(|(key, value)| is_block(key) && *value == "true") {
        wanted.entry(key).or_insert(Value::Null);
    }
    wanted.retain(|key, value| {
        existing[key] != *value
            && !SHARD_COUNT_SETTINGS.contains(&&**key)
            && key != internal_settings::ORIGINATION_DATE
    });
    Ok(wanted)
}

pub(super) fn names(settings: &Settings) -> String {
    settings.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
}

impl Migration<'_> {
    pub(super) fn put_settings(&self, target_name: &str, settings: Settings) -> Result<()> {
        if settings.is_empty() {
            return Ok(());
        }
        self.target.change("PUT", &format!("/{}/_settings", escape(target_name)), &settings.into())
    }

    /// Lifts the blocks that the source also has, or with `--delete` all of them, since they would
    /// reject the documents. Returns the blocks to set afterwards.
    pub(super) fn lift_blocks(
        &self,
        index: &Index,
        target_name: &str,
        existing: &Value,
    ) -> Result<Settings> {
        let mut wanted = flatten(&index.definition.settings)?;
        wanted.retain(|key, value| is_block(key) && (self.may_delete || existing[key] == *value));
        let lifted = members(existing).filter(|(key, value)| {
            is_block(key) && *value == "true" && (self.may_delete || wanted.contains_key(*key))
        });
        self.put_settings(
            target_name,
            lifted.map(|(key, _)| (key.clone(), Value::Null)).collect(),
        )?;
        Ok(wanted)
    }

    /// Applies `differing` with `--delete`. A setting that still differs is printed and is not a
    /// failure, since it changes no document.
    pub(super) fn update_settings(&self, target_name: &str, mut differing: Settings) {
        if !self.may_delete && !differing.is_empty() {
            let names = names(&differing);
            return eprintln!(
                "{target_name}: the source has other values for {names}; --delete takes them"
            );
        }
        differing.retain(|key, _| !is_block(key));
        for setting in differing {
            let key = setting.0.clone();
            if let Err(error) = self.put_settings(target_name, Settings::from_iter([setting])) {
                eprintln!("{target_name}: it keeps its own {key}: {error:#}");
            }
        }
    }
}
