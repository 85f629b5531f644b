//! Status conditions, in the standard form that `kubectl wait` reads, and Kubernetes events.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ObjectMeta;

/// One aspect of an object's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The condition's type, such as `Ready`.
    #[serde(rename = "type")]
    pub kind: String,
    /// `True` or `False`.
    pub status: String,
    /// The reason for the status, as one CamelCase word.
    pub reason: String,
    /// The reason in full, and what to do about it.
    pub message: String,
    /// The generation of the spec that the condition was computed from.
    pub observed_generation: i64,
    /// When the status last changed.
    pub last_transition_time: String,
}

impl Condition {
    pub const ACCEPTED: &str = "Accepted";
    pub const READY: &str = "Ready";
    pub const REPLICATED: &str = "Replicated";
    pub const SHARDED: &str = "Sharded";
    pub const SCALED: &str = "Scaled";
    pub const UP_TO_DATE: &str = "UpToDate";
    pub const STORAGE: &str = "Storage";
    pub const RESTORED: &str = "Restored";

    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Conditions(Vec<Condition>);

impl Conditions {
    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.kind == kind)
    }

    /// The condition, if it was computed from the object's current generation.
    pub fn current(&self, kind: &str, of: &ObjectMeta) -> Option<&Condition> {
        self.get(kind).filter(|it| it.observed_generation == of.generation.unwrap_or_default())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Condition> {
        self.0.iter()
    }

    pub fn remove(&mut self, kind: &str) {
        self.0.retain(|condition| condition.kind != kind);
    }

    /// Replaces the condition of the same type, keeping its time if its status is the same.
    pub fn set(&mut self, mut new: Condition) {
        let Some(old) = self.0.iter_mut().find(|old| old.kind == new.kind) else {
            return self.0.push(new);
        };
        if old.status == new.status {
            new.last_transition_time = std::mem::take(&mut old.last_transition_time);
        }
        *old = new;
    }
}

/// The contents of a Kubernetes event that explains a decision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectEvent {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

impl ObjectEvent {
    pub fn normal(reason: &str, message: String) -> Self {
        Self { warning: false, reason: reason.into(), message }
    }
}
