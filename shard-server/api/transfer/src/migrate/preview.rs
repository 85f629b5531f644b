//! What `--delete` would remove or overwrite on the target. Nothing is changed.

use std::collections::BTreeSet;

use anyhow::Result;

use super::documents::count;
use super::survey::Survey;
use super::{Migration, settings};

impl Migration<'_> {
    pub(super) fn preview(&self, survey: &Survey, expression: &str) -> Result<()> {
        let mut changes = Vec::new();
        let indices = survey.indices.iter().chain(survey.streams.iter().flat_map(|it| &it.indices));
        for held in self.held(expression)? {
            let (copy, name) = (&held.name, held.origin.as_ref().map_or(&held.name, |it| &it.0));
            if self.is_orphan(&held)? {
                let documents = count(self.target, copy)?;
                changes.push(format!("{copy}: delete the index, with {documents} documents"));
            } else if let Some(index) = indices.clone().find(|index| index.name == *name) {
                let (differing, absent) = self.count_unmatched(name, copy)?;
                if differing + absent > 0 {
                    changes.push(format!(
                        "{copy}: delete {absent} documents, and overwrite {differing}"
                    ));
                }
                let differing = settings::differences(index, &held.settings)?;
                if !differing.is_empty() {
                    changes.push(format!("{copy}: change {}", settings::names(&differing)));
                }
            }
        }
        for template in survey.templates.iter().chain(&survey.policies) {
            if template.is_on(self.target)? == Some(false) {
                changes.push(format!("{template}: replace it"));
            }
        }
        for action in self.alias_actions(survey, &BTreeSet::new())? {
            if let [Some(index), Some(alias)] =
                ["index", "alias"].map(|it| action["remove"][it].as_str())
            {
                changes.push(format!("{index}: remove its alias {alias}"));
            }
        }
        eprintln!(
            "On the target, --delete would{}",
            if changes.is_empty() { " change nothing that is there." } else { ":" }
        );
        changes.iter().for_each(|change| eprintln!("  {change}"));
        Ok(())
    }
}
