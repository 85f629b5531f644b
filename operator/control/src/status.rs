//! Helpers that set status conditions and build an index's next status. A condition's change of
//! reason also gives a Kubernetes event.

use sakuin_cluster::Health;
use sakuin_crds::{Condition, Conditions, Note, ObjectMeta, SearchIndex, SearchIndexStatus};

use crate::{
    Action, Step, Subject,
    world::{World, name},
};

/// A condition's status, reason and message.
#[derive(Clone, Debug)]
pub(crate) struct Verdict {
    holds: bool,
    /// Whether the user may have to act. Its event is then a warning.
    alarming: bool,
    /// Whether to record no event if the condition is new and true.
    is_quiet_at_first: bool,
    reason: &'static str,
    pub message: String,
}

impl Verdict {
    /// True.
    pub fn yes(reason: &'static str, message: impl Into<String>) -> Self {
        Self { holds: true, ..Self::not_yet(reason, message) }
    }

    /// False, and expected to become true by itself.
    pub fn not_yet(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            holds: false,
            alarming: false,
            is_quiet_at_first: false,
            reason,
            message: message.into(),
        }
    }

    /// False, and the user may have to act.
    pub fn no(reason: &'static str, message: impl Into<String>) -> Self {
        Self { alarming: true, ..Self::not_yet(reason, message) }
    }

    /// For a condition that needs no event if it is true from the start.
    pub fn quiet_at_first(self) -> Self {
        Self { is_quiet_at_first: true, ..self }
    }

    pub fn holds(&self) -> bool {
        self.holds
    }

    /// Sets the condition, and returns an event if its reason is new.
    pub fn record(
        self,
        world: &World<'_>,
        kind: &str,
        of: &ObjectMeta,
        conditions: &mut Conditions,
    ) -> Option<Note> {
        let is_new = conditions.iter().all(|old| old.reason != self.reason);
        let is_quiet = self.is_quiet_at_first && self.holds && conditions.get(kind).is_none();
        let note = (is_new && !is_quiet).then(|| Note {
            warning: self.alarming,
            reason: self.reason.into(),
            message: self.message.clone(),
        });
        conditions.set(Condition {
            kind: kind.into(),
            status: if self.holds { "True" } else { "False" }.into(),
            reason: self.reason.into(),
            message: self.message,
            observed_generation: of.generation.unwrap_or_default(),
            last_transition_time: format!("{:.0}", world.presence.now()),
        });
        note
    }
}

/// Builds the next status of an index, and the events that go with it.
pub(crate) struct Draft<'a> {
    world: &'a World<'a>,
    index: &'a SearchIndex,
    pub status: SearchIndexStatus,
    pub notes: Vec<Note>,
}

impl<'a> Draft<'a> {
    pub fn new(world: &'a World<'a>, index: &'a SearchIndex) -> Self {
        Self { world, index, status: index.status.clone().unwrap_or_default(), notes: Vec::new() }
    }

    /// For an index that is waiting to start, so that an earlier refusal no longer applies.
    pub fn of_waiting(world: &'a World<'a>, index: &'a SearchIndex) -> Self {
        let mut draft = Self::new(world, index);
        if index.uuid().is_none() {
            draft.status.conditions.remove(Condition::ACCEPTED);
        }
        draft
    }

    pub fn set(&mut self, kind: &str, verdict: Verdict) {
        let conditions = &mut self.status.conditions;
        self.notes.extend(verdict.record(self.world, kind, &self.index.metadata, conditions));
    }

    /// The status of an index that is not in service.
    pub fn unavailable(mut self, why: Verdict) -> Option<Action> {
        self.status.health = Some(Health::Red);
        self.status.conditions.remove(Condition::SHARDED);
        self.set(Condition::READY, why.clone());
        self.set(Condition::REPLICATED, why);
        self.finish()
    }

    /// The write, unless nothing has changed.
    pub fn finish(self) -> Option<Action> {
        if self.index.status.as_ref() == Some(&self.status) {
            return None;
        }
        let notes = self.notes.into_iter().map(|note| (Subject::from(self.index), note)).collect();
        let step = Step::SetIndex(name(&self.index.metadata).into(), self.status);
        Some(Action { notes, ..step.into() })
    }
}
