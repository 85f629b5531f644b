//! Gives the copies the aliases that their sources have, in one request so that a move is atomic.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use sakuin_series::requests::read_alias;
use serde_json::{Value, json};

use super::survey::Survey;
use super::{Failures, Migration};
use crate::client::{escape, members};
use crate::stream;

impl Migration<'_> {
    /// What has failed is left as it is, so that no alias comes to point at part of an index.
    pub(super) fn copy_aliases(&self, survey: &Survey, failures: &mut Failures) -> Result<()> {
        let mut actions = self.alias_actions(survey, &failures.0)?;
        let alias_in =
            |action: &Value, verb: &str| action[verb]["alias"].as_str().map(String::from);
        let added: BTreeSet<_> = actions.iter().filter_map(|it| alias_in(it, "add")).collect();
        for alias in added {
            match self.removals_elsewhere(&alias) {
                Ok(removals) => {
                    actions.retain(|action| !removals.contains(action));
                    actions.extend(removals);
                }
                conflict => {
                    let is_about_it = |action: &Value| {
                        ["add", "remove"].iter().any(|verb| action[verb]["alias"] == alias)
                    };
                    actions.retain(|action| !is_about_it(action));
                    failures.note(&alias, conflict.map(drop));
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
        survey: &Survey,
        failed: &BTreeSet<String>,
    ) -> Result<Vec<Value>> {
        let indices = survey.indices.iter().map(|it| (&it.name, &it.aliases));
        let owners: Vec<_> =
            indices.chain(survey.streams.iter().map(|it| (&it.name, &it.aliases))).collect();
        let copied = || owners.iter().filter(|(name, _)| !failed.contains(*name));
        let known: BTreeSet<_> = copied().flat_map(|(_, aliases)| aliases.keys()).collect();
        let mut actions = Vec::new();
        for (name, wanted) in copied() {
            let held = stream::aliases(self.target, name)?;
            for (alias, _) in members(&held).filter(|(alias, _)| !wanted.contains_key(*alias)) {
                // One that the source does not have at all may be the target's own.
                if known.contains(alias) || self.deletes {
                    actions.push(removal(name, alias));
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
        Ok(actions)
    }

    /// Takes an alias off the copies that it has left on the source. Fails if the target has put it
    /// on an index of its own, since the alias would then cover both.
    fn removals_elsewhere(&self, alias: &str) -> Result<Vec<Value>> {
        let path = format!("/_alias/{}", escape(alias));
        let (wanted, held) = (self.source.get_optional(&path)?, self.target.get_optional(&path)?);
        let others = members(&held).filter(|(name, _)| wanted.get(name).is_none());
        let remove = |(name, _): (&String, _)| {
            ensure!(
                self.held(name)?.iter().any(|held| held.origin.is_some()),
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
