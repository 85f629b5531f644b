//! Primary election: decides when a replica proposes itself as primary, after a pre-vote if it only
//! suspects that the primary is down. The state store's compare-and-swap picks the winner, so this
//! only avoids needless attempts.

use sakuin_cluster::{CopyRef, Term};

use super::Core;
use crate::{
    Rule, Time,
    message::Body,
    timing::{PRE_VOTE_TIMEOUT, RetryTimer, STALE_PROMOTION_DELAY},
};

#[derive(Debug, Default)]
pub(super) struct Election {
    /// The primary's pod has sent `TakeOver`.
    takeover_requested: bool,
    pre_vote: Option<PreVote>,
    backoff: RetryTimer,
}

#[derive(Debug)]
struct PreVote {
    unanswered: Vec<CopyRef>,
    deadline: Time,
}

/// Why a shard needs a new primary.
enum Reason {
    /// The shard has never had a primary.
    NewShard,
    /// Its primary has restarted, stepped down, or asked this copy to take over.
    PrimaryGone,
    /// Its primary does not answer this pod.
    PrimarySuspected,
    /// A user has set `promote_stale`, accepting that this copy may lack acknowledged writes.
    StalePromotion,
}

impl Election {
    pub fn delay_until(&mut self, time: Time) {
        self.backoff = RetryTimer::until(time);
    }

    pub fn request_takeover(&mut self) {
        self.takeover_requested = true;
    }

    pub fn has_lost_primary(&self, core: &Core) -> bool {
        self.takeover_requested
            || !core.state().primary_pod().is_some_and(|pod| core.liveness.is_live(pod))
    }

    pub fn on_pre_vote_reply(&mut self, now: Time, from: &CopyRef, primary_is_lost: bool) {
        let Some(pre_vote) = &mut self.pre_vote else { return };
        pre_vote.unanswered.retain(|copy| copy != from);
        if !primary_is_lost {
            self.pre_vote = None;
            self.backoff.fail(now);
        }
    }

    pub fn is_pending(&self, core: &Core) -> bool {
        self.reason(core).is_some()
    }

    /// `quiet_since` is when the copy last heard from a primary, or `None` while it fetches files.
    pub fn advance(&mut self, core: &mut Core, quiet_since: Option<Time>) {
        let Some(reason) = self.reason(core) else {
            self.pre_vote = None;
            return;
        };
        if !core.shard_state.may_propose(core.now) {
            return;
        }
        let needs_whole_log = matches!(reason, Reason::PrimaryGone | Reason::PrimarySuspected);
        if needs_whole_log && !core.check_log_with_peers() {
            return;
        }
        match reason {
            Reason::NewShard => core.campaign(vec![core.me.clone()], false),
            Reason::PrimaryGone => core.campaign(core.surviving_in_sync(), false),
            Reason::PrimarySuspected if self.pre_vote_passes(core) => {
                core.campaign(core.surviving_in_sync(), false)
            }
            Reason::StalePromotion
                if quiet_since.is_some_and(|since| core.now >= since + STALE_PROMOTION_DELAY) =>
            {
                core.campaign(vec![core.me.clone()], true);
            }
            Reason::PrimarySuspected | Reason::StalePromotion => {}
        }
    }

    fn reason(&self, core: &Core) -> Option<Reason> {
        let state = core.state();
        if core.is_shutting_down || core.is_elected() {
            return None;
        }
        if state.term == Term(0) {
            let may_skip = |pod| core.liveness.has_quorum && !core.liveness.is_live(pod);
            let starter = state.assigned.iter().find(|pod| !may_skip(pod));
            return (starter == Some(&core.me.pod)).then_some(Reason::NewShard);
        }
        if !core.is_in_sync() && core.enforces(Rule::PromoteOnlyInSync) {
            return (state.promote_stale.as_ref() == Some(&core.me.pod))
                .then_some(Reason::StalePromotion);
        }
        if self.takeover_requested || state.primary.is_none() || core.is_named_primary() {
            return Some(Reason::PrimaryGone);
        }
        (core.liveness.has_quorum && self.has_lost_primary(core))
            .then_some(Reason::PrimarySuspected)
    }

    /// Asks the other replicas whether the primary is lost. Passes once all have replied or the
    /// time is up, unless one still hears the primary.
    fn pre_vote_passes(&mut self, core: &mut Core) -> bool {
        if !self.backoff.is_over(core.now) {
            return false;
        }
        let pre_vote = self.pre_vote.get_or_insert_with(|| {
            let unanswered = core.live_others();
            unanswered.iter().for_each(|copy| core.send_to(copy, Body::PreVote));
            PreVote { unanswered, deadline: core.now + PRE_VOTE_TIMEOUT }
        });
        let is_finished = pre_vote.unanswered.is_empty() || core.now >= pre_vote.deadline;
        if is_finished {
            self.pre_vote = None;
        }
        is_finished
    }
}

impl Core {
    fn campaign(&mut self, in_sync: Vec<CopyRef>, forced: bool) {
        let me = self.me.clone();
        self.propose(|next| {
            next.term = next.term.next();
            next.primary = Some(me);
            next.in_sync = in_sync;
            if forced {
                next.forced_term = next.term;
            }
        });
    }

    /// The in-sync set of the new term. Leaving the lost copies out now saves a second decision.
    fn surviving_in_sync(&self) -> Vec<CopyRef> {
        let mut live = self.live_others();
        live.push(self.me.clone());
        let may_shrink = self.liveness.has_quorum && live.len() >= self.shard_state.min_in_sync();
        if may_shrink { live } else { self.state().in_sync.clone() }
    }

    /// Asks the replicas to take over, because the primary's pod is up but its copy is not primary.
    /// With no live replica, it clears `primary` in the state store, so that users see the outage.
    pub(super) fn ask_replicas_to_take_over(&mut self) {
        let others = self.live_others();
        others.iter().for_each(|copy| self.send_to(copy, Body::TakeOver));
        if others.is_empty() && self.shard_state.may_propose(self.now) {
            self.propose(|next| next.primary = None);
        }
    }
}
