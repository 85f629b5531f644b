//! Index retention: applies a lifecycle policy's actions (read-only, fewer replicas, force merge,
//! delete) to an index as it ages.

use jiff::{SignedDuration, Timestamp};
use sakuin_cluster::{NextStep, marks};
use sakuin_crds::Note;
use sakuin_series::{Ageing, Policy};

use super::{Agenda, next_step, waiting};
use crate::{Action, Step, binding::Placed, world::name};

const WRITE_BLOCK: &str = "index.blocks.write";
const DELETE_BLOCKS: [&str; 2] = ["index.blocks.read_only", "index.blocks.metadata"];
/// The grace period for writes that were in flight at a rollover.
const LAST_WRITES: SignedDuration = SignedDuration::from_secs(10);

impl<'a> Agenda<'a> {
    /// When the index stopped being a write index. If that is not yet recorded, this plans to
    /// record it and returns `None`.
    pub(super) fn retire(&mut self, placed: &Placed<'a>) -> Option<Timestamp> {
        let noted = time(placed, marks::RETIRED_AT);
        if noted.is_none() {
            let action = self.set(placed, marks::RETIRED_AT, self.now.as_millisecond());
            self.plan.actions.push(action);
        }
        noted
    }

    /// Records that the index is a write index, so that its age counts from when it next stops
    /// being one.
    pub(super) fn note_writes(&mut self, placed: &Placed<'a>) {
        let has = |mark| marks::text(placed.settings(), mark).is_some();
        let action = match (has(marks::TOOK_WRITES), has(marks::RETIRED_AT)) {
            (false, _) => self.set(placed, marks::TOOK_WRITES, true),
            (true, true) => self.set(placed, marks::RETIRED_AT, ""),
            (true, false) => return,
        };
        self.plan.actions.push(action);
    }

    /// Plans the first action that is due, and returns the next unfinished action for the status.
    pub(super) fn age(
        &mut self,
        placed: &Placed<'a>,
        policy: &Policy,
        since: Timestamp,
    ) -> Option<NextStep> {
        let origin = time(placed, marks::ORIGINATION_DATE).unwrap_or(since);
        let has_rolled = time(placed, marks::RETIRED_AT).is_some();
        let undone = policy.steps.iter().filter(|(_, step)| !is_done(placed, *step));
        let timed = undone.filter_map(|&(age, step)| {
            let at = origin.checked_add(age).ok()?;
            let stops_writes = step == Ageing::ReadOnly || step == Ageing::Delete && has_rolled;
            let earliest = since.checked_add(LAST_WRITES).ok().filter(|_| stops_writes);
            Some((earliest.map_or(at, |earliest| at.max(earliest)), step))
        });
        // A deletion that is due comes before any other action.
        let now = self.now;
        let (at, step) =
            timed.min_by_key(|&(at, step)| (step != Ageing::Delete || at > now, at))?;
        let index = placed.name();
        let block =
            DELETE_BLOCKS.iter().find(|it| marks::text(placed.settings(), it) == Some("true"));
        if let Some(block) = block {
            return Some(waiting(format!("{index} does not age while {block} is set.")));
        }
        if self.cluster.spec.paused {
            return Some(waiting(format!("{index} does not age while the cluster is paused.")));
        }
        if let Some(wait) = self.wait_for_acceptance(placed) {
            return Some(wait);
        }
        if at > now {
            self.plan.wake_at(Some(at));
        } else {
            self.take(placed, step, origin);
        }
        let (action, what) = match step {
            Ageing::ReadOnly => ("ReadOnly", "stops taking writes".into()),
            Ageing::ReduceReplicas(to) => ("ReduceReplicas", format!("drops to {to} replicas")),
            Ageing::Merge(to) => ("Merge", format!("is merged to {to} segments a shard")),
            Ageing::Delete => ("Delete", "is deleted".into()),
        };
        Some(next_step(action, Some(at), format!("{index} {what}.")))
    }

    pub(super) fn wait_for_acceptance(&self, placed: &Placed<'a>) -> Option<NextStep> {
        let (index, manifest) = (placed.name(), self.unaccepted_manifest(placed)?);
        Some(waiting(format!("{index} does not age until {manifest} is accepted.")))
    }

    fn take(&mut self, placed: &Placed<'a>, step: Ageing, origin: Timestamp) {
        let noted = |action: Action, reason, message| {
            action.noting(placed.index, Note::normal(reason, message))
        };
        let action = match step {
            Ageing::ReadOnly => {
                noted(self.set(placed, WRITE_BLOCK, true), "ReadOnly", "Blocked writes.".into())
            }
            Ageing::ReduceReplicas(to) => {
                let step = Step::SetReplicas(name(&placed.index.metadata).into(), to);
                noted(step.into(), "ReducedReplicas", format!("Dropped to {to} replicas."))
            }
            Ageing::Merge(to) => {
                let message = format!("Merging each shard down to {to} segments.");
                noted(self.set(placed, marks::MERGE_TO, to), "Merging", message)
            }
            Ageing::Delete => {
                self.leave_aliases(placed);
                let message =
                    format!("Deleted {}, whose age counts from {origin:.0}.", placed.name());
                let bury = Action::set_map(placed.map, |status| status.deleted = true);
                let witnesses = self.witnesses(placed).into_iter();
                witnesses.fold(bury, |bury, it| {
                    bury.noting(it, Note::normal("Expired", message.clone()))
                })
            }
        };
        self.plan.actions.push(action);
    }
}

fn time(placed: &Placed<'_>, key: &str) -> Option<Timestamp> {
    let millis = marks::number::<i64>(placed.settings(), key).filter(|millis| *millis >= 0)?;
    Some(Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX))
}

fn is_done(placed: &Placed<'_>, step: Ageing) -> bool {
    match step {
        Ageing::ReadOnly => marks::text(placed.settings(), WRITE_BLOCK).is_some(),
        Ageing::ReduceReplicas(to) => placed.index.spec.replicas <= to,
        Ageing::Merge(to) => {
            marks::number::<usize>(placed.settings(), marks::MERGE_TO).is_some_and(|it| it <= to)
        }
        Ageing::Delete => false,
    }
}
