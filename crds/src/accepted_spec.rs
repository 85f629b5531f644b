//! The last accepted spec of an alias or template, which stays in effect while an edit is refused,
//! and the priority that decides which object gets a name that several claim.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, Conditions, ObjectMeta, free_form, is_declared};

// The status fields that aliases and templates share. A doc comment here could reach their schemas.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct LastAccepted<Spec: Default> {
    /// The spec that was last accepted. It stays in effect while a later one is refused.
    #[schemars(schema_with = "free_form")]
    #[serde(rename = "accepted", skip_serializing_if = "Option::is_none")]
    pub spec: Option<Box<Spec>>,
    /// A digest of the other objects that the spec was last checked against.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub checked_against: String,
}

/// A kind whose manifests the operator accepts or refuses. An object that is created through REST
/// is validated during that request instead.
pub trait HasAcceptedSpec {
    type Spec;

    fn meta_and_spec(&self) -> (&ObjectMeta, &Self::Spec);
    fn conditions(&self) -> Option<&Conditions>;
    fn last_accepted(&self) -> Option<&Self::Spec>;
    #[must_use]
    fn with_spec(&self, spec: &Self::Spec) -> Self;

    /// Whether the current spec has passed validation.
    fn is_accepted(&self) -> bool {
        let metadata = self.meta_and_spec().0;
        let condition = self.conditions().and_then(|it| it.current(Condition::ACCEPTED, metadata));
        !is_declared(metadata) || condition.is_some_and(Condition::holds)
    }

    /// The spec to use. An edit takes effect only once it is accepted. A new object's spec takes
    /// effect at once, so that no write misses it.
    fn in_force(&self) -> Option<&Self::Spec> {
        let spec = self.meta_and_spec().1;
        if self.is_accepted() {
            return Some(spec);
        }
        let condition = self.conditions().and_then(|it| it.get(Condition::ACCEPTED));
        self.last_accepted().or(condition.is_none_or(Condition::holds).then_some(spec))
    }

    /// An accepted manifest comes first, then an object created through REST, then any other
    /// manifest.
    fn name_priority(&self) -> NamePriority {
        match self.in_force() {
            _ if !is_declared(self.meta_and_spec().0) => NamePriority::Undeclared,
            Some(_) if self.is_accepted() || self.last_accepted().is_some() => {
                NamePriority::Declared
            }
            Some(_) => NamePriority::Unchecked,
            None => NamePriority::Refused,
        }
    }
}

/// For a resource whose status has `conditions` and `last_accepted`.
macro_rules! impl_has_accepted_spec {
    ($kind:ty, $spec:ty) => {
        impl $crate::HasAcceptedSpec for $kind {
            type Spec = $spec;

            fn meta_and_spec(&self) -> (&$crate::ObjectMeta, &$spec) {
                (&self.metadata, &self.spec)
            }

            fn conditions(&self) -> Option<&$crate::Conditions> {
                Some(&self.status.as_ref()?.conditions)
            }

            fn last_accepted(&self) -> Option<&$spec> {
                self.status.as_ref()?.last_accepted.spec.as_deref()
            }

            fn with_spec(&self, spec: &$spec) -> Self {
                let (metadata, status) = (self.metadata.clone(), self.status.clone());
                Self { metadata, spec: spec.clone(), status }
            }
        }
    };
}
pub(crate) use impl_has_accepted_spec;

/// The strength of an object's claim to a name, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NamePriority {
    Declared,
    Undeclared,
    Unchecked,
    Refused,
}

impl NamePriority {
    /// For a kind that is not [`HasAcceptedSpec`].
    pub fn of(metadata: &ObjectMeta) -> Self {
        if is_declared(metadata) { Self::Declared } else { Self::Undeclared }
    }

    /// A sort key for the objects that claim one name. The least gets it: the oldest of those with
    /// the strongest claim.
    pub fn then_by_age(self, metadata: &ObjectMeta) -> impl Ord + use<> {
        (self, metadata.creation_timestamp.clone(), Reverse(metadata.name.clone()))
    }
}
