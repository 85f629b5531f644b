//! The replication state machine of one shard copy: its roles (primary, replica, failed), the state
//! that they share, and its inputs and accessors.
//!
//! Each input updates the state and then calls `advance`, which emits whatever effects that state
//! now requires. So a tick is an input that updates nothing, and a lost message needs no special
//! handling.

mod election;
mod failed;
mod log_check;
mod log_state;
mod membership;
mod pause;
mod peer;
mod primary;
mod replica;
mod shard_state;

use std::sync::Arc;

use sakuin_cluster::{CopyId, CopyRef, PodName, ShardState, Term};

use self::{
    failed::Failed, log_check::LogCheck, log_state::LogState, primary::Primary, replica::Replica,
    shard_state::ShardStateTracker,
};
use crate::{
    Effect, Failure, LogIndex, LogSummary, Message, PeerLiveness, PublishedList, Rule,
    StateVersion, SyncBarrier, Time,
    message::Body,
    timing::{LEASE_GRANT, SYNC_DEADLINE},
};

/// The state that a copy reads from disk when it opens. All of it must be durable, and the log must
/// reach the list.
#[derive(Debug)]
pub struct RecoveredState {
    pub copy: CopyRef,
    pub state: ShardState,
    pub log: LogSummary,
    pub list: PublishedList,
    /// Differs each time that the copy opens. It must not come from the disk.
    pub nonce: u64,
}

#[derive(Debug)]
pub struct StateMachine {
    core: Core,
    role: Role,
}

#[derive(Debug)]
enum Role {
    Replica(Box<Replica>),
    Primary(Primary),
    Failed(Failed),
}

/// The state that is common to all roles.
#[derive(Debug)]
struct Core {
    me: CopyRef,
    now: Time,
    liveness: Arc<PeerLiveness>,
    shard_state: ShardStateTracker,
    log: LogState,
    log_check: Option<LogCheck>,
    /// The segment list whose files are all on this copy.
    list: PublishedList,
    /// Whether `list` is known to be at least as new as any that searches have seen.
    list_is_current: bool,
    /// When the last read lease that this copy granted expires.
    lease_granted_until: Time,
    /// The end of the log when this copy last became primary. The next entry is its term's first.
    end_at_promotion: LogIndex,
    /// Whether the pod is about to stop.
    is_shutting_down: bool,
    /// The latest attempt to switch to a reshard's target shards that the watch has shown.
    switch_attempt: u64,
    effects: Vec<Effect>,
    #[cfg(test)]
    disabled_rule: Option<Rule>,
}

impl StateMachine {
    /// Starts as a replica, whatever it was before. It acts only after [`Self::observe_state`] is
    /// called.
    pub fn new(now: Time, disk: RecoveredState, liveness: Arc<PeerLiveness>) -> Self {
        // Lease grants are not persisted, so assume that one was made just before the restart.
        let may_have_granted_lease = disk.state.in_sync.len() > 1 || disk.log.last().term > Term(0);
        let core = Core {
            me: disk.copy,
            now,
            liveness,
            shard_state: ShardStateTracker::new(disk.state),
            log: LogState::new(disk.log, disk.list.version.covers.index),
            log_check: Some(LogCheck::new(disk.nonce)),
            list: disk.list,
            list_is_current: false,
            lease_granted_until: if may_have_granted_lease { now + LEASE_GRANT } else { now },
            end_at_promotion: LogIndex(0),
            is_shutting_down: false,
            switch_attempt: 0,
            effects: Vec::new(),
            #[cfg(test)]
            disabled_rule: None,
        };
        Self { role: Role::Replica(Box::new(Replica::new(now))), core }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.core.effects)
    }

    /// Time has passed. Needed only while [`Self::is_quiescent`] is false.
    pub fn tick(&mut self, now: Time) {
        self.input(now, |_| {});
    }

    pub fn set_liveness(&mut self, now: Time, liveness: Arc<PeerLiveness>) {
        self.input(now, |machine| machine.core.liveness = liveness);
    }

    /// The pod is about to stop: hand off to another copy if primary, and accept no promotion.
    pub fn begin_shutdown(&mut self, now: Time) {
        self.input(now, |machine| machine.core.is_shutting_down = true);
    }

    /// The disk has failed, or what it holds is damaged.
    pub fn fail(&mut self, now: Time) {
        self.input(now, |machine| machine.become_failed(true));
    }

    /// What the disk holds cannot be read by this release, and must be left as it is.
    pub fn fail_without_rebuild(&mut self, now: Time) {
        self.input(now, |machine| machine.become_failed(false));
    }

    pub fn synced(&mut self, now: Time, barrier: SyncBarrier) {
        self.input(now, |machine| machine.core.log.synced(now, barrier));
    }

    /// A list that covers the log up to `covered` has been flushed, so that much of the log can be
    /// trimmed. With `has_spare_space`, a primary keeps the entries that a recovering copy still
    /// needs. Without it, that copy starts again from a later list.
    pub fn flushed(&mut self, now: Time, covered: LogIndex, has_spare_space: bool) {
        self.input(now, |machine| {
            let needed = machine.primary().and_then(Primary::oldest_needed);
            let needed = needed.filter(|_| has_spare_space).unwrap_or(covered);
            machine.core.log.trim_through(covered.min(needed), &mut machine.core.effects);
        });
    }

    pub fn receive(&mut self, now: Time, message: Message) {
        self.input(now, |machine| machine.dispatch(message));
    }

    fn dispatch(&mut self, Message { from, to, term, body }: Message) {
        // The persisted term may have been rolled back, so wait for the state store's.
        if !self.core.shard_state.has_seen_watch() {
            return;
        }
        let body = match body {
            Body::StateUpdate(state) => return self.apply_decision(&state),
            body => body,
        };
        let core = &mut self.core;
        if term < core.state().term && core.enforces(Rule::RefuseOldTerms) {
            return core.send_state(&from.pod);
        }
        if term > core.state().term || to.is_some_and(|id| id != core.me.id) {
            // The sender replies to a handshake from an old term with its newer shard state.
            return core.send(&from.pod, None, Body::Handshake(core.log.summary().clone()));
        }
        let body = match body {
            Body::LogEndRequest { nonce } => return self.reply_with_log_end(&from, nonce),
            Body::LogEndReply { nonce, last, role } => {
                return core.on_log_end_reply(&from, nonce, last, role);
            }
            body => body,
        };
        let outcome = match &mut self.role {
            Role::Primary(primary) => return primary.receive(core, from, body),
            Role::Failed(failed) => return failed.receive(core, &from, &body),
            Role::Replica(replica) => replica.receive(core, &from, body),
        };
        if let Err(replica::Diverged) = outcome {
            self.fail_as_diverged();
        }
    }

    /// Fails the copy, because the primary's log lacks an entry that is committed here.
    fn fail_as_diverged(&mut self) {
        let was_allowed = self.core.log.last().term < self.core.state().forced_term;
        self.become_failed(was_allowed);
        if !was_allowed {
            self.core.effects.push(Effect::Failed(Failure::Diverged));
        }
    }

    fn become_failed(&mut self, may_rebuild: bool) {
        match self.role {
            Role::Failed(_) => return,
            Role::Primary(_) => self.core.effects.push(Effect::StepDown),
            Role::Replica(_) => {}
        }
        self.core.list_is_current = false;
        self.role = Role::Failed(Failed::new(may_rebuild));
    }

    fn input<T>(&mut self, now: Time, update: impl FnOnce(&mut Self) -> T) -> T {
        self.core.now = self.core.now.max(now);
        let result = update(self);
        self.advance();
        result
    }

    fn advance(&mut self) {
        let has_other_copies = self.core.state().in_sync.len() > 1;
        let stalled = self.core.log.is_sync_overdue(self.core.now, SYNC_DEADLINE);
        if stalled && has_other_copies && !matches!(self.role, Role::Failed(_)) {
            self.become_failed(true);
            self.core.effects.push(Effect::Failed(Failure::DiskStalled));
        }
        if matches!(&self.role, Role::Replica(_)) && self.core.may_become_primary() {
            self.role = Role::Primary(Primary::start(&mut self.core));
        }
        match &mut self.role {
            Role::Replica(replica) => replica.advance(&mut self.core),
            Role::Primary(primary) => primary.advance(&mut self.core),
            Role::Failed(failed) => failed.advance(&mut self.core),
        }
    }

    /// Whether it needs no ticks: nothing will happen until a write, a message or another input.
    pub fn is_quiescent(&self) -> bool {
        let core = &self.core;
        core.log.is_synced()
            && match &self.role {
                Role::Replica(replica) => replica.is_quiescent(core),
                Role::Primary(primary) => primary.is_quiescent(core),
                Role::Failed(_) => false,
            }
    }

    pub fn copy(&self) -> &CopyRef {
        &self.core.me
    }

    /// The latest shard state that this copy knows.
    pub fn state(&self) -> &ShardState {
        self.core.state()
    }

    pub fn log(&self) -> &LogSummary {
        self.core.log.summary()
    }

    /// The last entry known to be on every in-sync copy.
    pub fn committed(&self) -> LogIndex {
        self.core.log.committed()
    }

    pub fn list(&self) -> &PublishedList {
        &self.core.list
    }

    /// Whether the copy's list may be searched.
    pub fn is_serving(&self) -> bool {
        self.core.has_current_list() && self.core.is_in_sync()
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.role, Role::Failed(_))
    }

    fn primary(&self) -> Option<&Primary> {
        match &self.role {
            Role::Primary(primary) => Some(primary),
            _ => None,
        }
    }

    #[cfg(test)]
    pub(crate) fn has_checked_log(&self) -> bool {
        self.core.log_check.is_none()
    }

    #[cfg(test)]
    pub(crate) fn disable_rule(&mut self, rule: Option<Rule>) {
        self.core.disabled_rule = rule;
    }
}

impl Core {
    fn state(&self) -> &ShardState {
        self.shard_state.state()
    }

    fn version(&self) -> StateVersion {
        StateVersion::of(self.state())
    }

    fn is_in_sync(&self) -> bool {
        self.state().in_sync.contains(&self.me)
    }

    /// A delayed message could make an old list look current, so the log check must pass first.
    fn has_current_list(&self) -> bool {
        self.list_is_current && self.is_log_checked()
    }

    fn is_assigned(&self, pod: &PodName) -> bool {
        self.state().assigned.contains(pod)
    }

    fn is_named_primary(&self) -> bool {
        self.state().primary.as_ref() == Some(&self.me)
    }

    fn send(&mut self, pod: &PodName, to: Option<&CopyId>, body: Body) {
        let (from, term) = (self.me.clone(), self.state().term);
        self.effects.push(Effect::Send(pod.clone(), Message { from, to: to.cloned(), term, body }));
    }

    fn send_to(&mut self, copy: &CopyRef, body: Body) {
        self.send(&copy.pod, Some(&copy.id), body);
    }

    fn send_state(&mut self, pod: &PodName) {
        self.send(pod, None, Body::StateUpdate(Box::new(self.state().clone())));
    }

    /// The in-sync copies on other pods that seem to be running.
    fn live_others(&self) -> Vec<CopyRef> {
        let others = self.state().in_sync.iter().filter(|copy| copy.pod != self.me.pod);
        others.filter(|copy| self.liveness.is_live(&copy.pod)).cloned().collect()
    }

    #[cfg(test)]
    fn enforces(&self, rule: Rule) -> bool {
        self.disabled_rule != Some(rule)
    }

    #[cfg(not(test))]
    fn enforces(&self, _: Rule) -> bool {
        true
    }
}
