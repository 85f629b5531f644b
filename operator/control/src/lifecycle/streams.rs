//! Plans for data streams: creates the first backing index, rolls over, and writes the stream's
//! status.

use std::collections::BTreeMap;

use sakuin_cluster::{NextStep, Retention, internal_settings};
use sakuin_crds::{
    Condition, HasAcceptedSpec, NamePriority, ObjectEvent, SearchAlias, SearchAliasStatus,
    SearchIndex, ShardMap, is_declared,
};

use super::{LifecyclePlanner, settings, waiting};
use crate::{
    Action, Step,
    binding::BoundIndex,
    readiness::{SERVING, STARTING, starting},
    status::ConditionValue,
    view::name,
};

const UPCOMING_SHOWN: usize = 5;

/// A stream's indices by generation and name, in service or not.
pub(super) type Members<'a> = BTreeMap<(u64, &'a str), &'a SearchIndex>;

impl<'a> LifecyclePlanner<'a> {
    pub(super) fn plan_streams(&mut self) {
        let mut streams = BTreeMap::<&str, Members<'a>>::new();
        let objects = self.aliases.iter().filter(|(_, it)| it.spec.target.data_stream.is_some());
        streams.extend(objects.map(|(stream, _)| (*stream, Members::new())));
        for index in &self.view.objects.indices {
            let is_deleted = || {
                index.uuid().and_then(|it| self.view.map(it)).is_some_and(|it| it.is_tombstone())
            };
            if let Some((stream, generation)) = internal_settings::membership(settings(index))
                && self.view.cluster_of(index) == Some(self.cluster_name())
                && !is_deleted()
            {
                streams
                    .entry(stream)
                    .or_default()
                    .insert((generation, index.claimed_name()), index);
            }
        }
        let orphaned_maps = self.orphaned_maps();
        for (stream, members) in streams {
            let object = self.aliases.get(stream).filter(|it| it.spec.target.data_stream.is_some());
            let Some(&object) = object else {
                // The stream's object is gone. Retention still applies to all its indices but the
                // last.
                self.age_members(None, &members);
                continue;
            };
            if object.name_priority() > NamePriority::Undeclared {
                // Its manifest has never been accepted.
                continue;
            }
            let lost = orphaned_maps.get(stream).map_or(&[][..], Vec::as_slice);
            self.plan_stream(object, &members, lost);
        }
    }

    fn plan_stream(
        &mut self,
        stream: &'a SearchAlias,
        members: &Members<'a>,
        lost: &[&'a ShardMap],
    ) {
        let (writing, mut upcoming) = self.age_members(Some(stream), members);
        let newest = members.last_key_value().map(|((generation, _), index)| (*generation, *index));
        let condition = match (newest, writing) {
            _ if !self.view.is_surveyed(self.cluster) => {
                ConditionValue::pending("WaitingForPods", "Waiting to hear what the volumes hold.")
            }
            _ if !lost.is_empty() => self.recreate_indices(stream, lost),
            (None, _) => match self.add_generation(stream, 1, "Created", "Started with".into()) {
                Ok(()) => starting(),
                Err(why) => ConditionValue::failed(
                    "NoIndex",
                    format!("Cannot make its first index: {why}."),
                ),
            },
            (Some((generation, newest)), Some(writing)) if std::ptr::eq(newest, writing.index) => {
                let (condition, next) = self.plan_write_index(stream, writing, generation);
                upcoming.extend(next.clone());
                self.report_next_step(writing, next);
                condition
            }
            (Some(_), Some(writing)) => serving(writing),
            (Some(_), None) => starting(),
        };
        upcoming.sort_by(|a, b| (a.at.is_none(), &a.at).cmp(&(b.at.is_none(), &b.at)));
        upcoming.truncate(UPCOMING_SHOWN);
        let mut status = SearchAliasStatus {
            write_index: writing.map(|bound| bound.name().into()),
            indices: members.values().map(|index| index.claimed_name().into()).collect(),
            upcoming,
            ..stream.status.clone().unwrap_or_default()
        };
        let event =
            condition.record(self.view, Condition::READY, &stream.metadata, &mut status.conditions);
        if stream.status.as_ref() != Some(&status) {
            let action = Action::from(Step::SetAlias(name(&stream.metadata).into(), status));
            self.plan
                .actions
                .push(event.into_iter().fold(action, |it, event| it.with_event(stream, event)));
        }
    }

    /// Applies retention to the indices before the write index, which is the last that has started.
    /// Returns the write index, and the next action of each of the others.
    fn age_members(
        &mut self,
        stream: Option<&SearchAlias>,
        members: &Members<'a>,
    ) -> (Option<&'a BoundIndex<'a>>, Vec<NextStep>) {
        let bound = members.values().filter_map(|index| {
            self.serving
                .get(index.claimed_name())
                .filter(|it| std::ptr::eq(it.index, *index))
                .copied()
        });
        let mut bound: Vec<_> = bound.collect();
        self.record_retention(stream, &bound);
        bound.truncate(
            bound.iter().rposition(|it| it.table.has_started()).map_or(0, |last| last + 1),
        );
        let mut upcoming = Vec::new();
        let view = self.view;
        for pair in bound.windows(2).filter(|pair| !view.is_declared(pair[0].index)) {
            let (older, newer) = (pair[0], pair[1]);
            // If its successor is lost it takes writes again, so its age counts from its current
            // successor's creation at the earliest.
            let Some(since) = self.mark_as_retired(older).map(|at| at.max(newer.created())) else {
                continue;
            };
            let next = match self.policy_of(older, stream) {
                Ok(policy) => policy.and_then(|policy| self.age(older, &policy, since)),
                Err(why) => Some(waiting(format!("{} does not age: {why}.", older.name()))),
            };
            upcoming.extend(next.clone());
            self.report_next_step(older, next);
        }
        (bound.pop(), upcoming)
    }

    fn record_retention(&mut self, stream: Option<&SearchAlias>, members: &[&BoundIndex<'a>]) {
        let own = own_retention(stream, members.iter().rev().copied());
        for bound in members.iter().filter(|it| internal_settings::retention(it.settings()) != own)
        {
            let json = own.as_ref().and_then(|own| serde_json::to_string(own).ok());
            let action = self.set(bound, internal_settings::RETENTION, json.unwrap_or_default());
            self.plan.actions.push(action);
        }
    }

    fn plan_write_index(
        &mut self,
        stream: &SearchAlias,
        bound: &BoundIndex<'a>,
        generation: u64,
    ) -> (ConditionValue, Option<NextStep>) {
        let rolled = self.policy_of(bound, Some(stream)).and_then(|policy| {
            let Some(trigger) = policy.as_ref().and_then(|it| it.rollover.as_ref()) else {
                return Ok(None);
            };
            let (reason, next) = self.rollover_of(bound, trigger);
            if let Some(reason) = reason {
                let lead = format!("{} has reached {reason}. Writes move on to", bound.name());
                self.add_generation(stream, generation.saturating_add(1), "RolledOver", lead)?;
            }
            Ok(Some(next))
        });
        match rolled {
            Ok(next) => (serving(bound), next),
            Err(why) => {
                let message =
                    format!("{} takes writes, but cannot roll over: {why}.", bound.name());
                (ConditionValue::failed("RolloverBlocked", message.clone()), Some(waiting(message)))
            }
        }
    }

    /// Creates the stream's backing index of this generation. The event's message is `lead`, and
    /// then the new index's name.
    fn add_generation(
        &mut self,
        stream: &SearchAlias,
        generation: u64,
        reason: &str,
        lead: String,
    ) -> Result<(), String> {
        let planned = self.templates.plan_backing_index(stream.alias_name(), generation, self.now);
        let new = planned.map_err(|error| error.reason().to_owned())?.index;
        let event = ObjectEvent::normal(reason, format!("{lead} {}.", new.name));
        self.create(new, stream, event)
    }
}

/// The data stream's own retention: from its object, or else, unless a manifest declares the
/// stream, from the settings of its indices.
pub(super) fn own_retention<'p, 'a: 'p>(
    stream: Option<&SearchAlias>,
    members: impl IntoIterator<Item = &'p BoundIndex<'a>>,
) -> Option<Retention> {
    let stated = stream.and_then(|stream| stream.spec.target.retention.clone());
    if stated.is_some() || stream.is_some_and(|stream| is_declared(&stream.metadata)) {
        return stated;
    }
    members.into_iter().find_map(|bound| internal_settings::retention(bound.settings()))
}

/// The stream's `Ready` condition. It follows the write index's own, whose updates are debounced
/// during a failover.
fn serving(writing: &BoundIndex<'_>) -> ConditionValue {
    let ready = writing.index.status.as_ref().and_then(|it| it.conditions.get(Condition::READY));
    match ready.filter(|it| ![SERVING, STARTING].contains(&it.reason.as_str())) {
        Some(why) => ConditionValue::failed(
            "WriteIndexNotReady",
            format!("{}: {}", writing.name(), why.message),
        ),
        None => ConditionValue::satisfied(SERVING, "The stream takes writes."),
    }
}
