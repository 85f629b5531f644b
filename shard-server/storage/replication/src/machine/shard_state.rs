//! Tracks a copy's view of its shard state in the state store (term, primary and in-sync set):
//! applies updates from the watch and from peers, persists them, and proposes changes.

use sakuin_cluster::{ShardState, Term};

use super::{Core, Role, StateMachine, replica::Replica};
use crate::{
    Effect, Proposal, Rule, StateVersion, Time,
    timing::{DEPOSED_ELECTION_DELAY, MAX_WATCH_LAG, RetryTimer},
};

#[derive(Debug)]
pub(super) struct ShardStateTracker {
    /// Its term never falls: this is the highest term that the copy has seen.
    state: ShardState,
    /// The latest version that is on this copy's disk.
    persisted: StateVersion,
    /// Zero until the watch has delivered a state.
    min_in_sync: usize,
    /// The term that this run of the process has proposed for itself.
    proposed_term: Option<Term>,
    is_proposing: bool,
    backoff: RetryTimer,
    /// Since when the watch has been showing something older than `state`.
    store_behind_since: Option<Time>,
}

impl ShardStateTracker {
    pub fn new(state: ShardState) -> Self {
        Self {
            persisted: StateVersion::of(&state),
            state,
            min_in_sync: 0,
            proposed_term: None,
            is_proposing: false,
            backoff: RetryTimer::default(),
            store_behind_since: None,
        }
    }

    pub fn state(&self) -> &ShardState {
        &self.state
    }

    pub fn min_in_sync(&self) -> usize {
        self.min_in_sync
    }

    pub fn has_seen_watch(&self) -> bool {
        self.min_in_sync > 0
    }

    /// Nothing may be acknowledged on the basis of a decision that a restart would forget.
    pub fn is_persisted(&self) -> bool {
        self.persisted >= StateVersion::of(&self.state)
    }

    pub fn may_propose(&self, now: Time) -> bool {
        self.has_seen_watch() && !self.is_proposing && self.backoff.is_over(now)
    }

    pub fn store_seems_behind(&self) -> bool {
        self.store_behind_since.is_some()
    }

    pub fn store_needs_repair(&self, now: Time) -> bool {
        self.store_behind_since.is_some_and(|since| now >= since + MAX_WATCH_LAG)
    }
}

impl StateMachine {
    /// Takes a state from the watch on the state store. It may be stale.
    pub fn observe_state(&mut self, now: Time, state: &ShardState, min_in_sync: usize) {
        self.input(now, |machine| {
            machine.apply_decision(state);
            let shard_state = &mut machine.core.shard_state;
            shard_state.min_in_sync = min_in_sync.max(1);
            shard_state.state.assigned.clone_from(&state.assigned);
            shard_state.state.promote_stale.clone_from(&state.promote_stale);
            let is_behind = StateVersion::of(state) < StateVersion::of(&shard_state.state);
            shard_state.store_behind_since =
                is_behind.then(|| shard_state.store_behind_since.unwrap_or(now));
        });
    }

    /// Takes the stored state after a proposal, whether or not that was applied. `None` means that
    /// the state store did not answer, so the proposal may still be applied later.
    pub fn proposal_finished(&mut self, now: Time, confirmed: Option<&ShardState>) {
        self.input(now, |machine| {
            machine.core.shard_state.is_proposing = false;
            let Some(confirmed) = confirmed else { return machine.proposal_failed() };
            machine.apply_decision(confirmed);
            let core = &mut machine.core;
            core.shard_state.backoff = RetryTimer::default();
            core.shard_state.store_behind_since = None;
            let is_unassigned =
                !confirmed.assigned.contains(&core.me.pod) && !confirmed.in_sync.contains(&core.me);
            if is_unassigned && core.seems_deletable() {
                core.effects.push(Effect::Delete);
            }
            if is_unassigned != core.seems_deletable() || !core.is_in_sync() {
                // The watch is stale, and would cause the same proposal to be repeated at once.
                core.shard_state.backoff = RetryTimer::until(now + MAX_WATCH_LAG);
            }
        });
    }

    fn proposal_failed(&mut self) {
        self.core.shard_state.backoff.fail(self.core.now);
        if let (Role::Primary(primary), false) =
            (&mut self.role, self.core.enforces(Rule::AwaitUntilFenced))
        {
            primary.revert_proposed_peers(&self.core);
        }
    }

    pub fn state_persisted(&mut self, now: Time, version: StateVersion) {
        self.input(now, |machine| {
            machine.core.shard_state.persisted = machine.core.shard_state.persisted.max(version);
        });
    }

    /// Adopts a state that the state store has confirmed, unless a later one is known.
    pub(super) fn apply_decision(&mut self, state: &ShardState) {
        let core = &mut self.core;
        if StateVersion::of(state) <= core.version() {
            return;
        }
        let was_in_sync = core.is_in_sync();
        let known = &mut core.shard_state.state;
        let is_new_term = state.term > known.term;
        let (assigned, promote_stale) = (known.assigned.clone(), known.promote_stale.take());
        *known = ShardState { assigned, promote_stale, ..state.clone() };
        core.effects.push(Effect::PersistState(Box::new(known.clone())));
        if is_new_term {
            core.shard_state.backoff = RetryTimer::default();
        }
        if let Some(check) = core.log_check.as_mut().filter(|_| is_new_term) {
            check.start_term();
            if !core.shard_state.has_seen_watch() {
                check.note_missed_term();
            }
        }
        if was_in_sync && !core.is_in_sync() {
            core.list_is_current = false;
        }
        match &mut self.role {
            Role::Primary(primary) if !is_new_term && core.is_named_primary() => {
                primary.on_decision(core)
            }
            Role::Primary(_) => {
                core.effects.push(Effect::StepDown);
                let mut replica = Replica::new(core.now);
                if state.primary_pod().is_some_and(|pod| !core.liveness.is_live(pod)) {
                    // Stops two pods that cannot reach each other from deposing each other in a
                    // tight loop.
                    replica.election.delay_until(core.now + DEPOSED_ELECTION_DELAY);
                }
                self.role = Role::Replica(Box::new(replica));
            }
            Role::Replica(replica) if is_new_term => replica.start_term(core.now),
            Role::Replica(_) | Role::Failed(_) => {}
        }
    }
}

impl Core {
    /// Proposes the next decision. An empty `change` only fences earlier proposals.
    pub(super) fn propose(&mut self, change: impl FnOnce(&mut ShardState)) {
        let base = self.state().clone();
        let mut next = base.clone();
        change(&mut next);
        if next.term > base.term {
            self.shard_state.proposed_term = Some(next.term);
        }
        self.shard_state.is_proposing = true;
        self.effects.push(Effect::Propose(Box::new(Proposal { base, next })));
    }

    /// Whether the state store has granted the term that this run of the process proposed.
    pub(super) fn is_elected(&self) -> bool {
        let is_own_term = self.shard_state.proposed_term == Some(self.state().term);
        self.is_named_primary() && (is_own_term || !self.enforces(Rule::NewTermOnRestart))
    }

    /// The term is persisted before its first entry, so that no later run can claim it again.
    pub(super) fn may_become_primary(&self) -> bool {
        self.is_elected() && self.shard_state.is_persisted()
    }

    /// Whether this copy seems safe to delete: it is neither assigned nor in sync, and the shard
    /// has a live primary and a live assigned copy in sync.
    pub(super) fn seems_deletable(&self) -> bool {
        let state = self.state();
        let in_sync_and_live = |pod| state.in_sync_on(pod).is_some() && self.liveness.is_live(pod);
        !self.is_in_sync()
            && !self.is_assigned(&self.me.pod)
            && state.assigned.iter().any(in_sync_and_live)
            && state
                .primary_pod()
                .is_some_and(|pod| *pod != self.me.pod && self.liveness.is_live(pod))
    }
}
