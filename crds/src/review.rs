//! Which spec of an alias or template is in force, and which object holds a name that several claim.

use std::cmp::Reverse;

use crate::{Condition, Conditions, ObjectMeta, is_declared};

/// A kind whose manifests the operator accepts or refuses. REST checks its own objects.
pub trait Reviewed {
    type Spec;

    fn meta_and_spec(&self) -> (&ObjectMeta, &Self::Spec);
    fn conditions(&self) -> Option<&Conditions>;
    fn last_accepted(&self) -> Option<&Self::Spec>;
    #[must_use]
    fn with_spec(&self, spec: &Self::Spec) -> Self;

    /// Whether the spec as it now is has passed its check.
    fn is_accepted(&self) -> bool {
        let metadata = self.meta_and_spec().0;
        let verdict = self.conditions().and_then(|it| it.current(Condition::ACCEPTED, metadata));
        !is_declared(metadata) || verdict.is_some_and(Condition::holds)
    }

    /// An edit waits until it is accepted. A new object does not, so that no write misses it.
    fn in_force(&self) -> Option<&Self::Spec> {
        let spec = self.meta_and_spec().1;
        if self.is_accepted() {
            return Some(spec);
        }
        let verdict = self.conditions().and_then(|it| it.get(Condition::ACCEPTED));
        self.last_accepted().or(verdict.is_none_or(Condition::holds).then_some(spec))
    }

    /// An accepted manifest outranks what REST made, which outranks any other manifest.
    fn rank(&self) -> Rank {
        match self.in_force() {
            _ if !is_declared(self.meta_and_spec().0) => Rank::Undeclared,
            Some(_) if self.is_accepted() || self.last_accepted().is_some() => Rank::Declared,
            Some(_) => Rank::Unreviewed,
            None => Rank::Refused,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Declared,
    Undeclared,
    Unreviewed,
    Refused,
}

impl Rank {
    /// For a kind that is not [`Reviewed`].
    pub fn of(metadata: &ObjectMeta) -> Self {
        if is_declared(metadata) { Self::Declared } else { Self::Undeclared }
    }

    /// Of the objects that claim a name, the least holds it: the oldest of the first rank.
    pub fn then_age(self, metadata: &ObjectMeta) -> impl Ord + use<> {
        (self, metadata.creation_timestamp.clone(), Reverse(metadata.name.clone()))
    }
}
