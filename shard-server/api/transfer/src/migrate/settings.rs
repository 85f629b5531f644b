//! The settings of an index that the target already has. They may have been changed there on
//! purpose, so only `--delete` overwrites them.

use anyhow::Result;
use sakuin_cluster::marks;
use sakuin_dsl::settings::flatten;
use serde_json::{Map, Value};

use super::Migration;
use super::survey::Index;
use crate::client::{escape, members};

pub(super) type Settings = Map<String, Value>;

/// These suit a cluster, and say nothing of the data.
const LAYOUT: [&str; 3] =
    ["index.number_of_shards", "index.number_of_replicas", "index.auto_expand_replicas"];

pub(super) fn is_block(key: &str) -> bool {
    key.starts_with("index.blocks.")
}

pub(super) fn is_analysis(key: &str) -> bool {
    key.starts_with("index.analysis.")
}

/// The update that would give the source's settings to an index with the flat settings `held`.
pub(super) fn differences(index: &Index, held: &Value) -> Result<Settings> {
    let mut wanted = flatten(&index.definition.settings)?;
    for (key, _) in members(held).filter(|(key, value)| is_block(key) && *value == "true") {
        wanted.entry(key).or_insert(Value::Null);
    }
    wanted.retain(|key, value| {
        held[key] != *value && !LAYOUT.contains(&&**key) && key != marks::ORIGINATION_DATE
    });
    Ok(wanted)
}

pub(super) fn names(settings: &Settings) -> String {
    settings.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
}

impl Migration<'_> {
    pub(super) fn put_settings(&self, copy: &str, settings: Settings) -> Result<()> {
        if settings.is_empty() {
            return Ok(());
        }
        self.target.change("PUT", &format!("/{}/_settings", escape(copy)), &settings.into())
    }

    /// Lifts the blocks that the source has too, or with `--delete` all of them, since they would
    /// refuse the documents. Returns those to put in place afterwards.
    pub(super) fn lift_blocks(&self, index: &Index, copy: &str, held: &Value) -> Result<Settings> {
        let mut wanted = flatten(&index.definition.settings)?;
        wanted.retain(|key, value| is_block(key) && (self.deletes || held[key] == *value));
        let lifted = members(held).filter(|(key, value)| {
            is_block(key) && *value == "true" && (self.deletes || wanted.contains_key(*key))
        });
        self.put_settings(copy, lifted.map(|(key, _)| (key.clone(), Value::Null)).collect())?;
        Ok(wanted)
    }

    /// Those that are left differing are named. They change no document.
    pub(super) fn update_settings(&self, copy: &str, mut differing: Settings) {
        if !self.deletes && !differing.is_empty() {
            let names = names(&differing);
            return eprintln!(
                "{copy}: the source has other values for {names}; --delete takes them"
            );
        }
        differing.retain(|key, _| !is_block(key));
        for setting in differing {
            let key = setting.0.clone();
            if let Err(error) = self.put_settings(copy, Settings::from_iter([setting])) {
                eprintln!("{copy}: it keeps its own {key}: {error:#}");
            }
        }
    }
}
