//! Copies aliases for `sakuin migrate`. All changes go in one `_aliases` request, so an alias moves
//! atomically.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use sakuin_series::requests::read_alias;
use serde_json::{Value, json};

use super::inventory::Inventory;
use super::{Failures, Migration};
use crate::client::{escape, members};
use crate::data_stream;

impl Migration<'_> {
    /// Skips the indices that failed to copy, so that no alias points at an incomplete index.
    pub(super) fn copy_aliases(
        &self,
        inventory: &Inventory,
        failures: &mut Failures,
    ) -> Result<()> {
        let mut actions = self.alias_actions(inventory, &failures.0)?;
        let alias_in = |action: &Value, action_kind: &str| {
            action[action_kind]["alias"].as_str().map(String::from)
        };
        let added: BTreeSet<_> = actions.iter().filter_map(|it| alias_in(it, "add")).collect();
        for alias in added {
            match self.removals_elsewhere(&alias) {
                Ok(removals) => {
                    actions.retain(|action| !removals.contains(action));
                    actions.extend(removals);
                }
                conflict => {
                    let is_about_it = |action: &Value| {
                        ["add", "remove"]
                            .iter()
                            .any(|action_kind| action[action_kind]["alias"] == alias)
                    };
                    actions.retain(|action| !is_about_it(action));
                    failures.record(&alias, conflict.map(drop));
                }
            }
        }
        match actions.is_empty() {
            true => Ok(()),
            false => self.target.change("POST", "/_aliases", &json!({"actions": actions})),
        }
    }

    pub(super) fn alias_actions(
        &self,
        inventory: &Inventory,
        failed: &BTreeSet<String>,
    ) -> Result<Vec<Value>> {
        let indices = inventory.indices.iter().map(|it| (&it.name, &it.aliases));
        let owners: Vec<_> =
            indices.chain(inventory.streams.iter().map(|it| (&it.name, &it.aliases))).collect();
        let copied = || owners.iter().filter(|(name, _)| !failed.contains(*name));
        let known: BTreeSet<_> = copied().flat_map(|(_, aliases)| aliases.keys()).collect();
        let mut actions = Vec::new();
        for (name, wanted) in copied() {
            let existing = data_stream::aliases(self.target, name)?;
            for (alias, _) in members(&existing).filter(|(alias, _)| !wanted.contains_key(*alias)) {
                // An alias that the source does not have at all may have been created on the
                // target.
                if known.contains(alias) || self.may_delete {
                    actions.push(removal(name, alias));
                }
            }
            for (alias, body) in *wanted {
                let read = |body: &Value| read_alias(alias, body).ok();
                if existing.get(alias).and_then(read) != read(body) {
                    let mut add = body.clone();
                    (add["index"], add["alias"]) = (name.as_str().into(), alias.as_str().into());
                    actions.push(json!({"add": add}));
                }
            }
        }
        Ok(actions)
    }

    /// The actions that remove an alias from copied indices that no longer have it on the source.
    /// Fails if it points to an index that was created on the target, since it would then cover
    /// both.
    fn removals_elsewhere(&self, alias: &str) -> Result<Vec<Value>> {
        let path = format!("/_alias/{}", escape(alias));
        let (wanted, existing) =
            (self.source.get_optional(&path)?, self.target.get_optional(&path)?);
        let others = members(&existing).filter(|(name, _)| wanted.get(name).is_none());
        let remove = |(name, _): (&String, _)| {
            ensure!(
                self.target_indices(name)?.iter().any(|existing| existing.origin.is_some()),
                "on the target this alias points to [{name}], which is no copy; change it there, or leave its indices out"
            );
            Ok(removal(name, alias))
        };
        others.map(remove).collect()
    }
}

fn removal(index: &str, alias: &str) -> Value {
    json!({"remove": {"index": index, "alias": alias}})
}
