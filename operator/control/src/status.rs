//! Helpers that set status conditions and build an index's next status. A condition's change of
//! reason also gives a Kubernetes event.

use sakuin_cluster::Health;
use sakuin_crds::{Condition, Conditions, ObjectEvent, ObjectMeta, SearchIndex, SearchIndexStatus};

use crate::{
    Action, EventSubject, Step,
    view::{NamespaceView, name},
};

/// A condition's status, reason and message.
#[derive(Clone, Debug)]
pub(crate) struct ConditionValue {
    holds: bool,
    /// Whether the user may have to act. Its event is then a warning.
    is_warning: bool,
    /// Whether to record no event if the condition is new and true.
    is_quiet_at_first: bool,
    reason: &'static str,
    pub message: String,
}

impl ConditionValue {
    /// True.
    pub fn satisfied(reason: &'static str, message: impl Into<String>) -> Self {
        Self { holds: true, ..Self::pending(reason, message) }
    }

    /// False, and expected to become true by itself.
    pub fn pending(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            holds: false,
            is_warning: false,
            is_quiet_at_first: false,
            reason,
            message: message.into(),
        }
    }

    /// False, and the user may have to act.
    pub fn failed(reason: &'static str, message: impl Into<String>) -> Self {
        Self { is_warning: true, ..Self::pending(reason, message) }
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
        view: &NamespaceView<'_>,
        kind: &str,
        of: &ObjectMeta,
        conditions: &mut Conditions,
    ) -> Option<ObjectEvent> {
        let is_new = conditions.iter().all(|old| old.reason != self.reason);
        let is_quiet = self.is_quiet_at_first && self.holds && conditions.get(kind).is_none();
        let event = (is_new && !is_quiet).then(|| ObjectEvent {
            warning: self.is_warning,
            reason: self.reason.into(),
            message: self.message.clone(),
        });
        conditions.set(Condition {
            kind: kind.into(),
            status: if self.holds { "True" } else { "False" }.into(),
            reason: self.reason.into(),
            message: self.message,
            observed_generation: of.generation.unwrap_or_default(),
            last_transition_time: format!("{:.0}", view.liveness.now()),
        });
        event
    }
}

/// Builds the next status of an index, and the events that go with it.
pub(crate) struct IndexStatusBuilder<'a> {
    view: &'a NamespaceView<'a>,
    index: &'a SearchIndex,
    pub status: SearchIndexStatus,
    pub events: Vec<ObjectEvent>,
}

impl<'a> IndexStatusBuilder<'a> {
    pub fn new(view: &'a NamespaceView<'a>, index: &'a SearchIndex) -> Self {
        Self { view, index, status: index.status.clone().unwrap_or_default(), events: Vec::new() }
    }

    /// For an index that is waiting to start, so that an earlier refusal no longer applies.
    pub fn for_waiting(view: &'a NamespaceView<'a>, index: &'a SearchIndex) -> Self {
        let mut builder = Self::new(view, index);
        if index.uuid().is_none() {
            builder.status.conditions.remove(Condition::ACCEPTED);
        }
        builder
    }

    pub fn set(&mut self, kind: &str, condition: ConditionValue) {
        let conditions = &mut self.status.conditions;
        self.events.extend(condition.record(self.view, kind, &self.index.metadata, conditions));
    }

    /// The status of an index that is not in service.
    pub fn unavailable(mut self, why: ConditionValue) -> Option<Action> {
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
        let events =
            self.events.into_iter().map(|event| (EventSubject::from(self.index), event)).collect();
        let step = Step::SetIndex(name(&self.index.metadata).into(), self.status);
        Some(Action { events, ..step.into() })
    }
}
