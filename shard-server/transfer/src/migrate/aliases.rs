//! Gives the copies the aliases that their sources have, in one request so that a move is atomic.

use std::collections::BTreeSet;

use anyhow::Result;
use sakuin_series::requests::read_alias;
use serde_json::{Value, json};

use super::Migration;
use super::survey::Survey;
use crate::client::{escape, members};

impl Migration<'_> {
    /// `failed` are left as they are, so that no alias comes to point at part of an index.
    pub(super) fn copy_aliases(&self, survey: &Survey, failed: &BTreeSet<String>) -> Result<()> {
        let indices = survey.indices.iter().map(|it| (&it.name, &it.aliases));
        let owners: Vec<_> =
            indices.chain(survey.streams.iter().map(|it| (&it.name, &it.aliases))).collect();
        let copied = || owners.iter().filter(|(name, _)| !failed.contains(*name));
        let known: BTreeSet<_> = copied().flat_map(|(_, aliases)| aliases.keys()).collect();
        let mut actions = Vec::new();
        for (name, wanted) in copied() {
            let held =
                self.target.get(&format!("/{}/_alias", escape(name)))?[name]["aliases"].take();
            for (alias, _) in members(&held).filter(|(alias, _)| !wanted.contains_key(*alias)) {
                // One that the source does not have at all may be the target's own.
                if known.contains(alias) || self.deletes {
                    actions.push(json!({"remove": {"index": name, "alias": alias}}));
                }
            }
            for (alias, body) in *wanted {
                let read = |body: &Value| read_alias(alias, body).ok();
                if held.get(alias).and_then(read) != read(body) {
                    let mut add = body.clone();
                    (add["index"], add["alias"]) = (name.as_str().into(), alias.as_str().into());
                    actions.push(json!({"add": add}));
                }
            }
        }
        match actions.is_empty() {
            true => Ok(()),
            false => self.target.change("POST", "/_aliases", &json!({"actions": actions})),
        }
    }
}
