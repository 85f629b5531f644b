//! Validates the aliases and data streams that manifests declare, and sets their `Accepted` and
//! `Ready` conditions.

use std::{borrow::Cow, collections::HashMap};

use sakuin_cluster::{AliasMember, AliasTarget, Definition};
use sakuin_crds::{
    Condition, HasAcceptedSpec, NamePriority, SearchAlias, SearchIndex, is_declared,
};
use sakuin_dsl::{Schema, names::check_alias_name};
use sakuin_series::{
    AliasField, Policy, check_alias_members, check_alias_properties, check_stream_name,
    misplaced_alias_field,
};

use super::{
    Claim, as_in_force, check_cluster, claim_priority, digest, last_accepted, refused,
    share_a_cluster,
};
use crate::{
    Action, Step, definition,
    status::ConditionValue,
    view::{NamespaceView, list, name},
};

/// The aliases with their specs in effect, by alias name.
struct Aliases<'a> {
    view: &'a NamespaceView<'a>,
    claims: HashMap<String, Vec<Cow<'a, SearchAlias>>>,
}

pub(super) fn validate(view: &NamespaceView<'_>) -> Vec<Action> {
    let all = &view.objects.aliases;
    let declared: Vec<_> = all.iter().filter(|it| is_declared(&it.metadata)).collect();
    if declared.is_empty() {
        return Vec::new();
    }
    let mut aliases = Aliases { view, claims: HashMap::new() };
    for object in all.iter().map(|it| as_in_force(*it)) {
        aliases.claims.entry(object.alias_name().into()).or_default().push(object);
    }
    declared.into_iter().filter_map(|object| aliases.validate(object)).collect()
}

fn claim(object: &SearchAlias, priority: NamePriority) -> Claim<'_> {
    Claim { metadata: &object.metadata, cluster: object.spec.cluster.as_deref(), priority }
}

fn is_stream(object: &SearchAlias) -> bool {
    object.spec.target.data_stream.is_some()
}

impl<'a> Aliases<'a> {
    fn validate(&self, object: &SearchAlias) -> Option<Action> {
        let (view, mut status) = (self.view, object.status.clone().unwrap_or_default());
        let filtered =
            object.spec.target.members.iter().filter(|it| !it.properties.filter.is_empty());
        let indices = filtered.filter_map(|member| self.index(object, &member.index));
        let inputs = digest(indices.map(|it| (it.uuid(), it.accepted().map(|it| it.version))));
        let checked = self.check_claim(object).and_then(|()| {
            if !object.is_accepted() || status.last_accepted.checked_against != inputs {
                self.check(object)?;
                status.last_accepted = last_accepted(&object.spec, inputs);
            }
            Ok(())
        });
        let earlier = object.last_accepted().map(|spec| object.with_spec(spec));
        let ready = match (&checked, &earlier) {
            (Ok(()), _) => self.ready(object),
            (Err(_), Some(earlier)) => self.ready(earlier),
            (Err(refusal), None) => Some(refusal.clone()),
        };
        let (of, conditions) = (&object.metadata, &mut status.conditions);
        let condition = checked.err().unwrap_or_else(definition::in_force);
        let events = [
            condition.record(view, Condition::ACCEPTED, of, conditions),
            ready.and_then(|it| it.quiet_at_first().record(view, Condition::READY, of, conditions)),
        ];
        (object.status.as_ref() != Some(&status)).then(|| {
            let action = Action::from(Step::SetAlias(name(of).into(), status));
            events
                .into_iter()
                .flatten()
                .fold(action, |action, event| action.with_event(object, event))
        })
    }

    /// The objects that claim a name in some cluster that `object` is in.
    fn named<'s>(
        &'s self,
        object: &'s SearchAlias,
        name: &str,
    ) -> impl Iterator<Item = &'s SearchAlias> + use<'s, 'a> {
        let all = self.claims.get(name).into_iter().flatten().map(|it| &**it);
        all.filter(|it| share_a_cluster(&it.spec.cluster, &object.spec.cluster))
    }

    fn index(&self, object: &SearchAlias, name: &str) -> Option<&'a SearchIndex> {
        let cluster = object.spec.cluster.as_deref();
        let mut existing = self.view.claimants(name).filter(|it| it.uuid().is_some());
        existing.find(|it| cluster.is_none() || self.view.cluster_of(it) == cluster)
    }

    fn check_claim(&self, object: &SearchAlias) -> Result<(), ConditionValue> {
        let wanted = object.alias_name();
        let claimants = || self.named(object, wanted);
        let priority =
            claim_priority(object, claimants().any(|it| it.metadata.name == object.metadata.name));
        let claims = claimants().map(|it| claim(it, it.name_priority()));
        claim(object, priority).check(self.view, ("SearchAlias", wanted), claims)?;
        let is_other_kind =
            |it: &&SearchAlias| !is_declared(&it.metadata) && is_stream(it) != is_stream(object);
        match claimants().find(is_other_kind).filter(|_| priority != NamePriority::Declared) {
            Some(other) => {
                let sort = if is_stream(other) { "a data stream" } else { "an alias" };
                let message = format!("REST made {sort} named {wanted}. Delete that first.");
                Err(ConditionValue::failed("NameTaken", message))
            }
            None => Ok(()),
        }
    }

    fn check(&self, object: &SearchAlias) -> Result<(), ConditionValue> {
        let AliasTarget { members, retention, .. } = &object.spec.target;
        match misplaced_alias_field(&object.spec.target) {
            Some(AliasField::Members) => {
                return Err(refused("A data stream cannot have spec.members."));
            }
            Some(AliasField::Retention) => {
                return Err(refused("Only a data stream can have spec.retention."));
            }
            None => {}
        }
        if is_stream(object) {
            retention
                .iter()
                .try_for_each(|it| Policy::from_retention(it).map(drop))
                .map_err(refused)?;
            return check_stream_name(object.alias_name()).map_err(refused);
        }
        check_alias_name(object.alias_name()).map_err(refused)?;
        check_alias_members(object.alias_name(), members).map_err(refused)?;
        members.iter().enumerate().try_for_each(|(at, member)| {
            self.check_member(object, member)
                .map_err(|why| refused(format!("spec.members[{at}]: {why}")))
        })
    }

    fn check_member(&self, object: &SearchAlias, member: &AliasMember) -> sakuin_dsl::Result<()> {
        let (mut properties, none) = (member.properties.clone(), Definition::default());
        let index = self.index(object, &member.index).filter(|_| !properties.filter.is_empty());
        let known = index.and_then(SearchIndex::accepted);
        if known.is_none() && !properties.filter.is_empty() {
            // The index does not exist yet and may bring the filter's fields, so only the syntax is
            // checked.
            sakuin_dsl::query::Query::parse(&std::mem::take(&mut properties.filter).into())?;
        }
        let Definition { settings, mappings, .. } = known.unwrap_or(&none);
        check_alias_properties(&properties, &member.index, &Schema::new(settings, mappings)?)
    }

    /// The `Ready` condition. It is `None` for a data stream, whose condition the lifecycle planner
    /// sets.
    fn ready(&self, object: &SearchAlias) -> Option<ConditionValue> {
        let own_name = object.alias_name();
        if let Err(absent) = check_cluster(self.view, object.spec.cluster.as_deref()) {
            return Some(absent);
        }
        if is_stream(object) {
            return None;
        }
        if let Some(index) = self.index(object, own_name) {
            let index = name(&index.metadata);
            let message =
                format!("SearchIndex {index} has the name {own_name}, and outranks an alias.");
            return Some(ConditionValue::failed("Outranked", message));
        }
        let exists = |member: &&AliasMember| match self.index(object, &member.index) {
            Some(index) => member.uuid.is_none() || member.uuid.as_ref() == index.uuid(),
            None => self.named(object, &member.index).any(is_stream),
        };
        let (found, missing): (Vec<_>, Vec<_>) =
            object.spec.target.members.iter().partition(exists);
        let [found, missing] = [found, missing].map(|it| list(it.iter().map(|it| &it.index)));
        Some(match (found.is_empty(), missing.is_empty()) {
            (true, true) => ConditionValue::failed("NoIndex", "The alias has no members."),
            (true, false) => {
                ConditionValue::failed("NoIndex", format!("There is no index {missing}."))
            }
            (false, true) => {
                ConditionValue::satisfied("Serving", format!("The alias points to {found}."))
            }
            (false, false) => ConditionValue::satisfied(
                "Serving",
                format!("The alias points to {found}. There is no index {missing}."),
            ),
        })
    }
}
