//! Conditional changes to a shard's state in the Store.

use sakuin_cluster::{ShardState, Term};

/// Orders the states that a shard has had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(Term, u64);

impl Version {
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
    /// Changes `stored` if the proposal still holds, and says whether it did.
    ///
    /// A Store that is *behind* `base` has been restored from a backup, and is put right.
    pub fn apply(&self, stored: &mut ShardState) -> bool {
        if Version::of(stored) > Version::of(&self.base) {
            return false;
        }
        // Even a refusal counts as a decision, so that no repeat of the request can land later.
        let decided = if self.is_wanted(stored) { &self.next } else { &self.base };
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

    /// Whether the promotion in it, if any, should go before other changes.
    pub fn is_promotion(&self) -> bool {
        self.next.term > self.base.term
    }

    /// The proposer knew the operator's and people's wishes only from a watch.
    fn is_wanted(&self, stored: &ShardState) -> bool {
        if self.next.forced_term > self.base.forced_term {
            return stored.promote_stale.as_ref() == self.next.primary_pod();
        }
        let mut added = self.next.in_sync.iter().filter(|copy| !self.base.in_sync.contains(copy));
        added.all(|copy| stored.assigned.contains(&copy.pod))
    }
}
