//! Automatic rollover: checks whether a write index has met its conditions, and rolls an alias over
//! to its next index.

use sakuin_cluster::{AliasMember, AliasProperties, IndexConfig, NextStep, internal_settings};
use sakuin_crds::{ObjectEvent, SearchAlias, is_declared};
use sakuin_series::{PlannedIndex, RolloverTrigger, next_name};

use super::{LifecyclePlanner, next_step, settings, waiting};
use crate::binding::BoundIndex;

impl<'a> LifecyclePlanner<'a> {
    /// Why the index should roll over now, if it should, and what its status says until then.
    pub(super) fn rollover_of(
        &mut self,
        bound: &BoundIndex<'a>,
        trigger: &RolloverTrigger,
    ) -> (Option<String>, NextStep) {
        let size = bound.index.status.as_ref().and_then(|status| status.size).unwrap_or_default();
        let created = bound.created();
        self.plan.wake_at(trigger.next_change(created, self.now));
        let message = format!("{} rolls over at {}.", bound.name(), trigger.describe());
        let deadline = trigger.deadline(created).filter(|at| *at > self.now);
        (trigger.reason(created, self.now, &size), next_step("Rollover", deadline, message))
    }

    /// What happens next to an index that rolls over by an alias. `None` once it has rolled over.
    pub(super) fn plan_alias_rollover(
        &mut self,
        bound: &'a BoundIndex<'a>,
        trigger: &RolloverTrigger,
    ) -> Option<NextStep> {
        let blocked = |why: String| waiting(format!("{} cannot roll over: {why}.", bound.name()));
        let is_retired =
            internal_settings::text(bound.settings(), internal_settings::RETIRED_AT).is_some();
        let Some(alias_name) =
            internal_settings::text(bound.settings(), internal_settings::ROLLOVER_ALIAS)
        else {
            let why =
                format!("it backs no stream, and has no {}", internal_settings::ROLLOVER_ALIAS);
            return (!is_retired).then(|| blocked(why));
        };
        let alias = self.aliases.get(alias_name).copied();
        match alias.and_then(|alias| Some((alias, self.write_member(alias)?))) {
            Some((alias, (writing, member))) if std::ptr::eq(writing, bound) => {
                Some(self.roll_alias(alias, bound, member, trigger).unwrap_or_else(blocked))
            }
            Some((_, (writing, _))) if writing.created() > bound.created() => None,
            _ => {
                (!is_retired).then(|| blocked(format!("it is not the write index of {alias_name}")))
            }
        }
    }

    /// Creates the next index, waits for it to start, adds it to its template's aliases, and only
    /// then makes it the write index.
    fn roll_alias(
        &mut self,
        alias: &'a SearchAlias,
        old: &'a BoundIndex<'a>,
        member: &AliasMember,
        trigger: &RolloverTrigger,
    ) -> Result<NextStep, String> {
        if is_declared(&alias.metadata) {
            return Err(format!("the members of {} are in a manifest", alias.alias_name()));
        }
        let (reason, next) = self.rollover_of(old, trigger);
        let uuid = old.map.uuid();
        let mut indices = self.view.objects.indices.iter();
        let successor = indices.find(|it| {
            internal_settings::text(settings(it), internal_settings::FOLLOWS) == Some(uuid.as_str())
        });
        match (successor, reason) {
            (Some(successor), _) => {
                let successor =
                    self.serving.get(successor.claimed_name()).filter(|it| it.table.has_started());
                if let Some(&successor) = successor {
                    self.switch_write_index(alias, member, successor)?;
                }
            }
            (None, Some(reason)) => {
                let name =
                    next_name(old.name(), old.settings()).map_err(|it| it.reason().to_owned())?;
                let mut new = self.plan_successor(alias, &name)?.index;
                internal_settings::set(&mut new.settings, internal_settings::FOLLOWS, uuid);
                let message =
                    format!("{} has reached {reason}. Writes move on to {}.", old.name(), new.name);
                self.create(new, alias, ObjectEvent::normal("RolledOver", message))?;
            }
            (None, None) => {}
        }
        Ok(next)
    }

    fn plan_successor(&self, alias: &SearchAlias, name: &str) -> Result<PlannedIndex, String> {
        let planned = self.templates.plan_rollover_index(
            alias.alias_name(),
            name,
            &IndexConfig::default(),
            self.now,
        );
        planned.map_err(|error| error.reason().to_owned())
    }

    fn switch_write_index(
        &mut self,
        alias: &SearchAlias,
        old: &AliasMember,
        successor: &BoundIndex<'a>,
    ) -> Result<(), String> {
        let member = |properties| AliasMember {
            index: successor.name().into(),
            uuid: Some(successor.map.uuid()),
            properties,
        };
        let mut is_joining = false;
        for (other, properties) in self.plan_successor(alias, successor.name())?.aliases {
            is_joining |= self.join(&other, member(properties));
        }
        if is_joining {
            return Ok(());
        }
        // An alias with `is_write_index` keeps the old index for searches. Any other alias drops
        // it.
        let kept = (old.properties.is_write_index == Some(true)).then(|| AliasMember {
            properties: AliasProperties { is_write_index: Some(false), ..old.properties.clone() },
            ..old.clone()
        });
        let members = self.members_mut(alias.alias_name());
        members.retain(|it| it.index != old.index && it.index != successor.name());
        members.extend(kept.into_iter().chain([member(old.properties.clone())]));
        Ok(())
    }
}
