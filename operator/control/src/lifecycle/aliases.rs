//! Finds the write indices of aliases, and collects the changes that rollover and retention make to
//! alias members.

use std::collections::HashMap;

use sakuin_cluster::{AliasMember, AliasTarget};
use sakuin_crds::{SearchAlias, is_declared};

use super::LifecyclePlanner;
use crate::{Step, binding::BoundIndex, view::name};

impl<'a> LifecyclePlanner<'a> {
    /// The index that a write to the alias goes to.
    pub(super) fn write_member(
        &self,
        alias: &'a SearchAlias,
    ) -> Option<(&'a BoundIndex<'a>, &'a AliasMember)> {
        let live = alias.spec.target.members.iter().filter_map(|member| {
            let bound = *self.serving.get(member.index.as_str())?;
            let is_same = member.uuid.as_ref().is_none_or(|uuid| bound.index.uuid() == Some(uuid));
            is_same.then_some((bound, member))
        });
        let live: Vec<_> = live.collect();
        let is_written = |it: &AliasMember| it.properties.is_write_index.unwrap_or(live.len() == 1);
        live.iter().copied().find(|(_, member)| is_written(member))
    }

    /// Each index that some alias writes to, with that alias.
    pub(super) fn written_through_aliases(&self) -> HashMap<&'a str, &'a str> {
        let aliases = self.aliases.iter();
        aliases
            .filter_map(|(name, alias)| Some((self.write_member(alias)?.0.name(), *name)))
            .collect()
    }

    /// The members that an alias will have once this pass is over.
    pub(super) fn members_mut(&mut self, alias: &str) -> &mut Vec<AliasMember> {
        let current = || self.aliases.get(alias).map(|it| it.spec.target.members.clone());
        self.new_members.entry(alias.into()).or_insert_with(|| current().unwrap_or_default())
    }

    /// Adds a member, unless the alias already has it, is a data stream or is declared in a
    /// manifest. Returns whether it was added.
    pub(super) fn join(&mut self, alias: &str, member: AliasMember) -> bool {
        let is_closed = self.aliases.get(alias).is_some_and(|alias| {
            let AliasTarget { members, data_stream, .. } = &alias.spec.target;
            is_declared(&alias.metadata)
                || data_stream.is_some()
                || members.iter().any(|it| it.uuid == member.uuid)
        });
        if !is_closed {
            let members = self.members_mut(alias);
            members.retain(|it| it.index != member.index);
            members.push(member);
        }
        !is_closed
    }

    /// Removes a deleted index from its aliases, which would otherwise grow for ever.
    pub(super) fn leave_aliases(&mut self, bound: &BoundIndex<'a>) {
        let is_it = |member: &AliasMember| member.uuid.as_ref() == bound.index.uuid();
        let holding = self.aliases.iter().filter(|(_, alias)| {
            !is_declared(&alias.metadata) && alias.spec.target.members.iter().any(is_it)
        });
        for alias in holding.map(|(name, _)| *name).collect::<Vec<_>>() {
            self.members_mut(alias).retain(|member| !is_it(member));
        }
    }

    pub(super) fn write_aliases(&mut self) {
        for (alias, mut members) in std::mem::take(&mut self.new_members) {
            members.sort_by(|a, b| a.index.cmp(&b.index));
            let step = match self.aliases.get(alias.as_str()).map(|it| name(&it.metadata).into()) {
                Some(object) if members.is_empty() => Step::DeleteAlias(object),
                Some(object) => Step::SetMembers(object, members),
                None => {
                    let target = AliasTarget { members, ..AliasTarget::default() };
                    Step::CreateAlias(
                        SearchAlias::undeclared(self.cluster_name(), &alias, target).into(),
                    )
                }
            };
            self.plan.actions.push(step.into());
        }
    }
}
