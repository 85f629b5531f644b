//! Proposals: compare-and-swap changes to a shard's term, primary and in-sync set in the state
//! store.

use sakuin_cluster::{ShardState, Term};

/// Orders a shard's states: by term, then by number of decisions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct StateVersion(Term, u64);

impl StateVersion {
    pub fn of(state: &ShardState) -> Self {
        Self(state.term, state.decisions)
    }
}

/// The next decision about a shard, valid only if no other has been taken since `base`.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub(crate) base: ShardState,
    pub(crate) next: ShardState,
}

impl Proposal {
    /// Updates `stored` unless it is newer than `base`, and returns whether it did.
    ///
    /// A stored state that is *older* than `base` was restored from a backup, and is overwritten.
    pub fn apply(&self, stored: &mut ShardState) -> bool {
        if StateVersion::of(stored) > StateVersion::of(&self.base) {
            return false;
        }
        // A refusal also counts as a decision, so that a duplicate of the request cannot apply
        // later.
        let decided = if self.is_still_allowed(stored) { &self.next } else { &self.base };
        stored.term = decided.term;
        stored.primary.clone_from(&decided.primary);
        stored.in_sync.clone_from(&decided.in_sync);
        stored.forced_term = decided.forced_term;
        stored.decisions = self.base.decisions + 1;
        if decided.term > self.base.term {
            stored.promote_stale = None;
        }
        true
    }

    /// Whether it starts a new term. Callers write such proposals before others.
    pub fn is_promotion(&self) -> bool {
        self.next.term > self.base.term
    }

    /// Rechecks `assigned` and `promote_stale`, which the proposer saw only through a watch that
    /// may be stale.
    fn is_still_allowed(&self, stored: &ShardState) -> bool {
        if self.next.forced_term > self.base.forced_term {
            return stored.promote_stale.as_ref() == self.next.primary_pod();
        }
        let mut added = self.next.in_sync.iter().filter(|copy| !self.base.in_sync.contains(copy));
        added.all(|copy| stored.assigned.contains(&copy.pod))
    }
}
