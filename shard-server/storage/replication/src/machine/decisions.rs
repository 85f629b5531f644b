//! What a copy knows of the Store: the latest decision, and its own request for the next one.

use sakuin_cluster::{ShardState, Term};

use super::{Core, Machine, Role, follower::Follower};
use crate::{
    Effect, Proposal, Rule, Time, Version,
    timing::{DEPOSED, RetryTimer, WATCH_LAG},
};

#[derive(Debug)]
pub(super) struct Decisions {
    /// Its term never falls: this is the highest term that the copy has seen.
    state: ShardState,
    /// The latest version that is on this copy's disk.
    saved: Version,
    /// Zero until the watch has spoken.
    min_in_sync: usize,
    /// The term that this run of the process has asked for.
    claimed: Option<Term>,
    proposing: bool,
    backoff: RetryTimer,
    /// Since when the watch has been showing something older than `state`.
    store_behind_since: Option<Time>,
}

impl Decisions {
    pub fn new(state: ShardState) -> Self {
        Self {
            saved: Version::of(&state),
            state,
            min_in_sync: 0,
            claimed: None,
            proposing: false,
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

    pub fn has_watched(&self) -> bool {
        self.min_in_sync > 0
    }

    /// Nothing is promised on the strength of a decision that a restart would forget.
    pub fn is_saved(&self) -> bool {
        self.saved >= Version::of(&self.state)
    }

    pub fn may_propose(&self, now: Time) -> bool {
        self.has_watched() && !self.proposing && self.backoff.is_over(now)
    }

    pub fn store_seems_behind(&self) -> bool {
        self.store_behind_since.is_some()
    }

    pub fn store_needs_repair(&self, now: Time) -> bool {
        self.store_behind_since.is_some_and(|since| now >= since + WATCH_LAG)
    }
}

impl Machine {
    /// The watch shows this state. It may be old.
    pub fn watched(&mut self, now: Time, state: &ShardState, min_in_sync: usize) {
        self.input(now, |machine| {
            machine.learn(state);
            let decisions = &mut machine.core.decisions;
            decisions.min_in_sync = min_in_sync.max(1);
            decisions.state.assigned.clone_from(&state.assigned);
            decisions.state.promote_stale.clone_from(&state.promote_stale);
            let is_behind = Version::of(state) < Version::of(&decisions.state);
            decisions.store_behind_since =
                is_behind.then(|| decisions.store_behind_since.unwrap_or(now));
        });
    }

    /// The Store's state after a proposal, applied or not; or nothing if it did not answer, in
    /// which case the proposal may yet land.
    pub fn answered(&mut self, now: Time, confirmed: Option<&ShardState>) {
        self.input(now, |machine| {
            machine.core.decisions.proposing = false;
            let Some(confirmed) = confirmed else { return machine.proposal_failed() };
            machine.learn(confirmed);
            let core = &mut machine.core;
            core.decisions.backoff = RetryTimer::default();
            core.decisions.store_behind_since = None;
            let is_unwanted =
                !confirmed.assigned.contains(&core.me.pod) && !confirmed.in_sync.contains(&core.me);
            if is_unwanted && core.may_retire() {
                core.effects.push(Effect::Retire);
            }
            if is_unwanted != core.may_retire() || !core.is_in_sync() {
                // The watch is behind, and would have the same question asked again at once.
                core.decisions.backoff = RetryTimer::until(now + WATCH_LAG);
            }
        });
    }

    fn proposal_failed(&mut self) {
        self.core.decisions.backoff.fail(self.core.now);
        if let (Role::Leader(leader), false) =
            (&mut self.role, self.core.keeps(Rule::AwaitUntilFenced))
        {
            leader.forget_joining(&self.core);
        }
    }

    pub fn saved(&mut self, now: Time, version: Version) {
        self.input(now, |machine| {
            machine.core.decisions.saved = machine.core.decisions.saved.max(version);
        });
    }

    /// Takes in a decision that the Store has made, unless a later one is known.
    pub(super) fn learn(&mut self, state: &ShardState) {
        let core = &mut self.core;
        if Version::of(state) <= core.version() {
            return;
        }
        let was_in_sync = core.is_in_sync();
        let known = &mut core.decisions.state;
        let is_new_term = state.term > known.term;
        let (assigned, promote_stale) = (known.assigned.clone(), known.promote_stale.take());
        *known = ShardState { assigned, promote_stale, ..state.clone() };
        core.effects.push(Effect::Save(Box::new(known.clone())));
        if is_new_term {
            core.decisions.backoff = RetryTimer::default();
        }
        if let Some(check) = core.log_check.as_mut().filter(|_| is_new_term) {
            check.start_term();
            if !core.decisions.has_watched() {
                check.note_missed_term();
            }
        }
        if was_in_sync && !core.is_in_sync() {
            core.list_is_current = false;
        }
        match &mut self.role {
            Role::Leader(leader) if !is_new_term && core.is_named_primary() => leader.decided(core),
            Role::Leader(_) => {
                core.effects.push(Effect::StepDown);
                let mut follower = Follower::new(core.now);
                if state.primary_pod().is_some_and(|pod| !core.reach.is_live(pod)) {
                    // Two pods that cannot reach each other must not take turns at full speed.
                    follower.election.hold_until(core.now + DEPOSED);
                }
                self.role = Role::Follower(follower);
            }
            Role::Follower(follower) if is_new_term => follower.start_term(core.now),
            Role::Follower(_) | Role::Failed(_) => {}
        }
    }
}

impl Core {
    /// Asks the Store for the next decision. With no `change` it only fences earlier requests.
    pub(super) fn propose(&mut self, change: impl FnOnce(&mut ShardState)) {
        let base = self.state().clone();
        let mut next = base.clone();
        change(&mut next);
        if next.term > base.term {
            self.decisions.claimed = Some(next.term);
        }
        self.decisions.proposing = true;
        self.effects.push(Effect::Propose(Box::new(Proposal { base, next })));
    }

    /// Whether the Store has granted the term that this run of the process asked for.
    pub(super) fn is_elected(&self) -> bool {
        let is_own_term = self.decisions.claimed == Some(self.state().term);
        self.is_named_primary() && (is_own_term || !self.keeps(Rule::NewTermOnRestart))
    }

    /// The term goes to disk before its first entry, so that no later run can claim it again.
    pub(super) fn has_won(&self) -> bool {
        self.is_elected() && self.decisions.is_saved()
    }

    /// Whether the shard seems to be doing well without this copy, and not to want it.
    pub(super) fn may_retire(&self) -> bool {
        let state = self.state();
        let in_sync_and_live = |pod| state.in_sync_on(pod).is_some() && self.reach.is_live(pod);
        !self.is_in_sync()
            && !self.is_assigned(&self.me.pod)
            && state.assigned.iter().any(in_sync_and_live)
            && state.primary_pod().is_some_and(|pod| *pod != self.me.pod && self.reach.is_live(pod))
    }
}
