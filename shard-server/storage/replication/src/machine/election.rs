//! When a replica promotes itself. The Store picks the winner; this only keeps the attempts few.

use sakuin_cluster::{CopyRef, Term};

use super::Core;
use crate::{
    Rule, Time,
    message::Body,
    timing::{ABANDONED, CANVASS, RetryTimer},
};

#[derive(Debug, Default)]
pub(super) struct Election {
    /// The primary's pod has asked for a successor.
    invited: bool,
    canvass: Option<Canvass>,
    backoff: RetryTimer,
}

#[derive(Debug)]
struct Canvass {
    unanswered: Vec<CopyRef>,
    closes_at: Time,
}

/// Why a shard needs a new primary.
enum Vacancy {
    /// It is new.
    Unstarted,
    /// Its primary has restarted, or has asked for a successor.
    Certain,
    /// Its primary does not answer this pod.
    Suspected,
    /// A person has accepted that this copy may lack acknowledged writes.
    Forced,
}

impl Election {
    pub fn hold_until(&mut self, time: Time) {
        self.backoff = RetryTimer::until(time);
    }

    pub fn invite(&mut self) {
        self.invited = true;
    }

    pub fn has_lost_primary(&self, core: &Core) -> bool {
        self.invited || !core.state().primary_pod().is_some_and(|pod| core.reach.is_live(pod))
    }

    pub fn hear(&mut self, now: Time, from: &CopyRef, primary_is_lost: bool) {
        let Some(canvass) = &mut self.canvass else { return };
        canvass.unanswered.retain(|copy| copy != from);
        if !primary_is_lost {
            self.canvass = None;
            self.backoff.fail(now);
        }
    }

    pub fn is_pending(&self, core: &Core) -> bool {
        self.vacancy(core).is_some()
    }

    /// `quiet_since` is when the copy last heard from a primary, or `None` if it is busy.
    pub fn advance(&mut self, core: &mut Core, quiet_since: Option<Time>) {
        let Some(vacancy) = self.vacancy(core) else {
            self.canvass = None;
            return;
        };
        if !core.decisions.may_propose(core.now) {
            return;
        }
        let needs_whole_log = matches!(vacancy, Vacancy::Certain | Vacancy::Suspected);
        if needs_whole_log && !core.check_log_with_peers() {
            return;
        }
        match vacancy {
            Vacancy::Unstarted => core.stand(vec![core.me.clone()], false),
            Vacancy::Certain => core.stand(core.survivors(), false),
            Vacancy::Suspected if self.others_agree(core) => core.stand(core.survivors(), false),
            Vacancy::Forced if quiet_since.is_some_and(|since| core.now >= since + ABANDONED) => {
                core.stand(vec![core.me.clone()], true);
            }
            Vacancy::Suspected | Vacancy::Forced => {}
        }
    }

    fn vacancy(&self, core: &Core) -> Option<Vacancy> {
        let state = core.state();
        if core.leaving || core.is_elected() {
            return None;
        }
        if state.term == Term(0) {
            let may_pass_over = |pod| core.reach.quorate && !core.reach.is_live(pod);
            let starter = state.assigned.iter().find(|pod| !may_pass_over(pod));
            return (starter == Some(&core.me.pod)).then_some(Vacancy::Unstarted);
        }
        if !core.is_in_sync() && core.keeps(Rule::PromoteOnlyInSync) {
            return (state.promote_stale.as_ref() == Some(&core.me.pod)).then_some(Vacancy::Forced);
        }
        if self.invited || state.primary.is_none() || core.is_named_primary() {
            return Some(Vacancy::Certain);
        }
        (core.reach.quorate && self.has_lost_primary(core)).then_some(Vacancy::Suspected)
    }

    /// Asks the other replicas whether the primary is lost, and says yes unless one denies it.
    fn others_agree(&mut self, core: &mut Core) -> bool {
        if !self.backoff.is_over(core.now) {
            return false;
        }
        let canvass = self.canvass.get_or_insert_with(|| {
            let unanswered = core.live_others();
            unanswered.iter().for_each(|copy| core.send_to(copy, Body::Canvass));
            Canvass { unanswered, closes_at: core.now + CANVASS }
        });
        let is_closed = canvass.unanswered.is_empty() || core.now >= canvass.closes_at;
        if is_closed {
            self.canvass = None;
        }
        is_closed
    }
}

impl Core {
    fn stand(&mut self, in_sync: Vec<CopyRef>, forced: bool) {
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
    fn survivors(&self) -> Vec<CopyRef> {
        let mut live = self.live_others();
        live.push(self.me.clone());
        let may_shrink = self.reach.quorate && live.len() >= self.decisions.min_in_sync();
        if may_shrink { live } else { self.state().in_sync.clone() }
    }

    /// Tells the replicas that the primary's pod is up, but the primary is not. With none to
    /// tell, it tells the Store, so that people see it.
    pub(super) fn ask_for_successor(&mut self) {
        let others = self.live_others();
        others.iter().for_each(|copy| self.send_to(copy, Body::TakeOver));
        if others.is_empty() && self.decisions.may_propose(self.now) {
            self.propose(|next| next.primary = None);
        }
    }
}
