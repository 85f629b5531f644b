//! Index retention: applies a lifecycle policy's actions (read-only, fewer replicas, force merge,
//! delete) to an index as it ages.

use jiff::{SignedDuration, Timestamp};
use sakuin_cluster::{NextStep, internal_settings};
use sakuin_crds::ObjectEvent;
use sakuin_series::{LifecycleAction, Policy};

use super::{LifecyclePlanner, next_step, waiting};
use crate::{Action, Step, binding::BoundIndex, view::name};

const WRITE_BLOCK: &str = "index.blocks.write";
const DELETE_BLOCKS: [&str; 2] = ["index.blocks.read_only", "index.blocks.metadata"];
/// The grace period for writes that were in flight at a rollover.
const WRITE_GRACE_PERIOD: SignedDuration = SignedDuration::from_secs(10);

impl<'a> LifecyclePlanner<'a> {
    /// When the index stopped being a write index. If that is not yet recorded, this plans to
    /// record it and returns `None`.
    pub(super) fn mark_as_retired(&mut self, bound: &BoundIndex<'a>) -> Option<Timestamp> {
        let recorded = time(bound, internal_settings::RETIRED_AT);
        if recorded.is_none() {
            let action = self.set(bound, internal_settings::RETIRED_AT, self.now.as_millisecond());
            self.plan.actions.push(action);
        }
        recorded
    }

    /// Records that the index is a write index, so that its age counts from when it next stops
    /// being one.
    pub(super) fn mark_as_write_index(&mut self, bound: &BoundIndex<'a>) {
        let has = |mark| internal_settings::text(bound.settings(), mark).is_some();
        let action = match (has(internal_settings::TOOK_WRITES), has(internal_settings::RETIRED_AT))
        {
            (false, _) => self.set(bound, internal_settings::TOOK_WRITES, true),
            (true, true) => self.set(bound, internal_settings::RETIRED_AT, ""),
            (true, false) => return,
        };
        self.plan.actions.push(action);
    }

    /// Plans the first action that is due, and returns the next unfinished action for the status.
    pub(super) fn age(
        &mut self,
        bound: &BoundIndex<'a>,
        policy: &Policy,
        since: Timestamp,
    ) -> Option<NextStep> {
        let origin = time(bound, internal_settings::ORIGINATION_DATE).unwrap_or(since);
        let has_rolled = time(bound, internal_settings::RETIRED_AT).is_some();
        let undone = policy.steps.iter().filter(|(_, step)| !is_done(bound, *step));
        let timed = undone.filter_map(|&(age, step)| {
            let at = origin.checked_add(age).ok()?;
            let stops_writes =
                step == LifecycleAction::ReadOnly || step == LifecycleAction::Delete && has_rolled;
            let earliest = since.checked_add(WRITE_GRACE_PERIOD).ok().filter(|_| stops_writes);
            Some((earliest.map_or(at, |earliest| at.max(earliest)), step))
        });
        // A deletion that is due comes before any other action.
        let now = self.now;
        let (at, step) =
            timed.min_by_key(|&(at, step)| (step != LifecycleAction::Delete || at > now, at))?;
        let index = bound.name();
        let block = DELETE_BLOCKS
            .iter()
            .find(|it| internal_settings::text(bound.settings(), it) == Some("true"));
        if let Some(block) = block {
            return Some(waiting(format!("{index} does not age while {block} is set.")));
        }
        if self.cluster.spec.paused {
            return Some(waiting(format!("{index} does not age while the cluster is paused.")));
        }
        if let Some(wait) = self.wait_for_acceptance(bound) {
            return Some(wait);
        }
        if at > now {
            self.plan.wake_at(Some(at));
        } else {
            self.perform(bound, step, origin);
        }
        let (action, what) = match step {
            LifecycleAction::ReadOnly => ("ReadOnly", "stops taking writes".into()),
            LifecycleAction::ReduceReplicas(to) => {
                ("ReduceReplicas", format!("drops to {to} replicas"))
            }
            LifecycleAction::Merge(to) => ("Merge", format!("is merged to {to} segments a shard")),
            LifecycleAction::Delete => ("Delete", "is deleted".into()),
        };
        Some(next_step(action, Some(at), format!("{index} {what}.")))
    }

    pub(super) fn wait_for_acceptance(&self, bound: &BoundIndex<'a>) -> Option<NextStep> {
        let (index, manifest) = (bound.name(), self.unaccepted_manifest(bound)?);
        Some(waiting(format!("{index} does not age until {manifest} is accepted.")))
    }

    fn perform(&mut self, bound: &BoundIndex<'a>, step: LifecycleAction, origin: Timestamp) {
        let recorded = |action: Action, reason, message| {
            action.with_event(bound.index, ObjectEvent::normal(reason, message))
        };
        let action = match step {
            LifecycleAction::ReadOnly => {
                recorded(self.set(bound, WRITE_BLOCK, true), "ReadOnly", "Blocked writes.".into())
            }
            LifecycleAction::ReduceReplicas(to) => {
                let step = Step::SetReplicas(name(&bound.index.metadata).into(), to);
                recorded(step.into(), "ReducedReplicas", format!("Dropped to {to} replicas."))
            }
            LifecycleAction::Merge(to) => {
                let message = format!("Merging each shard down to {to} segments.");
                recorded(self.set(bound, internal_settings::MERGE_TO, to), "Merging", message)
            }
            LifecycleAction::Delete => {
                self.leave_aliases(bound);
                let message =
                    format!("Deleted {}, whose age counts from {origin:.0}.", bound.name());
                let tombstone = Action::set_map(bound.map, |status| status.deleted = true);
                let event_subjects = self.event_subjects(bound).into_iter();
                event_subjects.fold(tombstone, |tombstone, it| {
                    tombstone.with_event(it, ObjectEvent::normal("Expired", message.clone()))
                })
            }
        };
        self.plan.actions.push(action);
    }
}

fn time(bound: &BoundIndex<'_>, key: &str) -> Option<Timestamp> {
    let millis =
        internal_settings::number::<i64>(bound.settings(), key).filter(|millis| *millis >= 0)?;
    Some(Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX))
}

fn is_done(bound: &BoundIndex<'_>, step: LifecycleAction) -> bool {
    match step {
        LifecycleAction::ReadOnly => {
            internal_settings::text(bound.settings(), WRITE_BLOCK).is_some()
        }
        LifecycleAction::ReduceReplicas(to) => bound.index.spec.replicas <= to,
        LifecycleAction::Merge(to) => {
            internal_settings::number::<usize>(bound.settings(), internal_settings::MERGE_TO)
                .is_some_and(|it| it <= to)
        }
        LifecycleAction::Delete => false,
    }
}
