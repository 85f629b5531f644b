//! One copy's part in the protocol: its state, its inputs, and what its driver may ask of it.
//!
//! Each input records a fact and then calls `advance`, which does whatever the facts now call
//! for. So a tick is an input with no fact, and a lost message needs no special handling.

mod decisions;
mod election;
mod failed;
mod follower;
mod journal;
mod leader;
mod log_check;
mod membership;
mod pause;
mod peer;

use std::sync::Arc;

use sakuin_cluster::{CopyId, CopyRef, PodName, ShardState, Term};

use self::{
    decisions::Decisions, failed::Failed, follower::Follower, journal::Journal, leader::Leader,
    log_check::LogCheck,
};
use crate::{
    Barrier, Effect, Failure, List, LogIndex, LogShape, Message, Reach, Rule, Time, Version,
    message::Body,
    timing::{PROMISE, SYNC_DEADLINE},
};

/// What a copy finds on its disk. All of it must be durable, and the log must reach the list.
#[derive(Debug)]
pub struct Recovered {
    pub copy: CopyRef,
    pub state: ShardState,
    pub log: LogShape,
    pub list: List,
    /// Differs each time that the copy opens. It must not come from the disk.
    pub nonce: u64,
}

#[derive(Debug)]
pub struct Machine {
    core: Core,
    role: Role,
}

#[derive(Debug)]
enum Role {
    Follower(Follower),
    Leader(Leader),
    Failed(Failed),
}

/// What a copy has in every role.
#[derive(Debug)]
struct Core {
    me: CopyRef,
    now: Time,
    reach: Arc<Reach>,
    decisions: Decisions,
    journal: Journal,
    log_check: Option<LogCheck>,
    /// The list that this copy has all the files of.
    list: List,
    /// Whether `list` is known to be as new as what searches were last shown.
    list_is_current: bool,
    /// Until when a primary may be answering reads on the strength of this copy's promise.
    promised_until: Time,
    /// The end of the log when this copy last became primary. The next entry opened its term.
    inherited: LogIndex,
    /// Whether the pod is about to stop.
    leaving: bool,
    /// The latest attempt to switch to new shards that the watch has shown.
    switch_attempt: u64,
    effects: Vec<Effect>,
    #[cfg(test)]
    broken: Option<Rule>,
}

impl Machine {
    /// Starts as a replica, whatever it was before. It acts once it has heard from the watch.
    pub fn new(now: Time, disk: Recovered, reach: Arc<Reach>) -> Self {
        // Promises are not kept on disk, so assume that one was made just before the restart.
        let may_have_promised = disk.state.in_sync.len() > 1 || disk.log.last().term > Term(0);
        let core = Core {
            me: disk.copy,
            now,
            reach,
            decisions: Decisions::new(disk.state),
            journal: Journal::new(disk.log, disk.list.mark.covers.index),
            log_check: Some(LogCheck::new(disk.nonce)),
            list: disk.list,
            list_is_current: false,
            promised_until: if may_have_promised { now + PROMISE } else { now },
            inherited: LogIndex(0),
            leaving: false,
            switch_attempt: 0,
            effects: Vec::new(),
            #[cfg(test)]
            broken: None,
        };
        Self { role: Role::Follower(Follower::new(now)), core }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.core.effects)
    }

    /// Time has passed. Needed only while [`Self::is_settled`] is false.
    pub fn tick(&mut self, now: Time) {
        self.input(now, |_| {});
    }

    pub fn set_reach(&mut self, now: Time, reach: Arc<Reach>) {
        self.input(now, |machine| machine.core.reach = reach);
    }

    /// The pod is about to stop: hand over to another copy, and accept no promotion.
    pub fn leave(&mut self, now: Time) {
        self.input(now, |machine| machine.core.leaving = true);
    }

    /// The disk has failed, or what it holds is damaged.
    pub fn fail(&mut self, now: Time) {
        self.input(now, |machine| machine.stop(true));
    }

    /// What the disk holds cannot be read by this release, and must be left as it is.
    pub fn stand_aside(&mut self, now: Time) {
        self.input(now, |machine| machine.stop(false));
    }

    pub fn synced(&mut self, now: Time, barrier: Barrier) {
        self.input(now, |machine| machine.core.journal.synced(now, barrier));
    }

    /// A list that covers the log up to `covered` is on disk, so that much of the log can go.
    /// With `spare_room`, a primary keeps what a recovering copy still needs. Without, that copy
    /// starts again from a later list.
    pub fn flushed(&mut self, now: Time, covered: LogIndex, spare_room: bool) {
        self.input(now, |machine| {
            let needed = machine.leader().and_then(Leader::oldest_needed);
            let needed = needed.filter(|_| spare_room).unwrap_or(covered);
            machine.core.journal.trim_through(covered.min(needed), &mut machine.core.effects);
        });
    }

    pub fn receive(&mut self, now: Time, message: Message) {
        self.input(now, |machine| machine.dispatch(message));
    }

    fn dispatch(&mut self, Message { from, to, term, body }: Message) {
        // The term on the disk may have been rolled back.
        if !self.core.decisions.has_watched() {
            return;
        }
        let body = match body {
            Body::Decided(state) => return self.learn(&state),
            body => body,
        };
        let core = &mut self.core;
        if term < core.state().term && core.keeps(Rule::RefuseOldTerms) {
            return core.send_state(&from.pod);
        }
        if term > core.state().term || to.is_some_and(|id| id != core.me.id) {
            // The answer to this is the state that explains the new term.
            return core.send(&from.pod, None, Body::Hello(core.journal.shape().clone()));
        }
        let body = match body {
            Body::AskLogEnd { nonce } => return self.tell_log_end(&from, nonce),
            Body::LogEnd { nonce, last, owner } => {
                return core.hear_log_end(&from, nonce, last, owner);
            }
            body => body,
        };
        let outcome = match &mut self.role {
            Role::Leader(leader) => return leader.receive(core, from, body),
            Role::Failed(failed) => return failed.receive(core, &from, &body),
            Role::Follower(follower) => follower.receive(core, &from, body),
        };
        if let Err(follower::Diverged) = outcome {
            self.diverge();
        }
    }

    /// The primary's history lacks something that is committed here.
    fn diverge(&mut self) {
        let was_allowed = self.core.journal.last().term < self.core.state().forced_term;
        self.stop(was_allowed);
        if !was_allowed {
            self.core.effects.push(Effect::Failed(Failure::Diverged));
        }
    }

    fn stop(&mut self, may_rebuild: bool) {
        match self.role {
            Role::Failed(_) => return,
            Role::Leader(_) => self.core.effects.push(Effect::StepDown),
            Role::Follower(_) => {}
        }
        self.core.list_is_current = false;
        self.role = Role::Failed(Failed::new(may_rebuild));
    }

    fn input<T>(&mut self, now: Time, record: impl FnOnce(&mut Self) -> T) -> T {
        self.core.now = self.core.now.max(now);
        let result = record(self);
        self.advance();
        result
    }

    fn advance(&mut self) {
        let has_other_copies = self.core.state().in_sync.len() > 1;
        let stalled = self.core.journal.has_waited(self.core.now, SYNC_DEADLINE);
        if stalled && has_other_copies && !matches!(self.role, Role::Failed(_)) {
            self.stop(true);
            self.core.effects.push(Effect::Failed(Failure::DiskStalled));
        }
        if matches!(&self.role, Role::Follower(_)) && self.core.has_won() {
            self.role = Role::Leader(Leader::start(&mut self.core));
        }
        match &mut self.role {
            Role::Follower(follower) => follower.advance(&mut self.core),
            Role::Leader(leader) => leader.advance(&mut self.core),
            Role::Failed(failed) => failed.advance(&mut self.core),
        }
    }

    /// Whether nothing more will happen until there is a write, a message or other news.
    pub fn is_settled(&self) -> bool {
        let core = &self.core;
        core.journal.is_synced()
            && match &self.role {
                Role::Follower(follower) => follower.is_settled(core),
                Role::Leader(leader) => leader.is_settled(core),
                Role::Failed(_) => false,
            }
    }

    pub fn copy(&self) -> &CopyRef {
        &self.core.me
    }

    /// The latest state that this copy has heard of.
    pub fn state(&self) -> &ShardState {
        self.core.state()
    }

    pub fn log(&self) -> &LogShape {
        self.core.journal.shape()
    }

    /// The last entry known to be on every in-sync copy.
    pub fn committed(&self) -> LogIndex {
        self.core.journal.committed()
    }

    pub fn list(&self) -> &List {
        &self.core.list
    }

    /// Whether the copy's list may be searched.
    pub fn is_serving(&self) -> bool {
        self.core.has_current_list() && self.core.is_in_sync()
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.role, Role::Failed(_))
    }

    fn leader(&self) -> Option<&Leader> {
        match &self.role {
            Role::Leader(leader) => Some(leader),
            _ => None,
        }
    }

    #[cfg(test)]
    pub(crate) fn has_checked_log(&self) -> bool {
        self.core.log_check.is_none()
    }

    #[cfg(test)]
    pub(crate) fn break_rule(&mut self, rule: Option<Rule>) {
        self.core.broken = rule;
    }
}

impl Core {
    fn state(&self) -> &ShardState {
        self.decisions.state()
    }

    fn version(&self) -> Version {
        Version::of(self.state())
    }

    fn is_in_sync(&self) -> bool {
        self.state().in_sync.contains(&self.me)
    }

    /// A late message could pass off an old list as current, so the log is checked first.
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
        self.send(pod, None, Body::Decided(Box::new(self.state().clone())));
    }

    /// The in-sync copies on other pods that seem to be running.
    fn live_others(&self) -> Vec<CopyRef> {
        let others = self.state().in_sync.iter().filter(|copy| copy.pod != self.me.pod);
        others.filter(|copy| self.reach.is_live(&copy.pod)).cloned().collect()
    }

    #[cfg(test)]
    fn keeps(&self, rule: Rule) -> bool {
        self.broken != Some(rule)
    }

    #[cfg(not(test))]
    fn keeps(&self, _: Rule) -> bool {
        true
    }
}
