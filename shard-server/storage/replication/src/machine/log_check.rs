//! Protects against a volume that was put back to an older snapshot. Its copy keeps its id, so the
//! Store still lists it as in sync. A copy that has just opened therefore neither serves nor
//! promotes itself until it has compared its log with the primary's, or with every in-sync copy's.

use std::collections::BTreeMap;

use sakuin_cluster::{CopyRef, PodName};

use super::{Core, Machine, Role};
use crate::{
    LogIndex, Position, Rule, Time,
    message::{Body, LogOwner},
    timing::{ABSENT_LOG_WAIT, LONGEST_LOG_WAIT, REMIND_FIRST, RESEND},
};

/// Exists from when a copy opens until its log is known to hold every committed entry.
#[derive(Debug)]
pub(super) struct LogCheck {
    /// Tells answers to this opening of the copy from late answers to an earlier one.
    nonce: u64,
    /// There is a sign that the copy is behind, though a crash can leave the same signs.
    seems_behind: bool,
    round: Round,
}

/// What has been asked and answered in the current term.
#[derive(Debug, Default)]
struct Round {
    /// The end of each pod's log.
    answers: BTreeMap<PodName, Position>,
    /// The end of the primary's log when it first answered.
    primary_end: Option<LogIndex>,
    ask_at: Option<Time>,
    /// Since when the copy would have promoted itself, and has not heard of a better candidate.
    waiting_since: Option<Time>,
}

impl LogCheck {
    pub fn new(nonce: u64) -> Self {
        Self { nonce, seems_behind: false, round: Round::default() }
    }

    /// A term began while the copy was closed, or its volume is from before that term.
    pub fn note_missed_term(&mut self) {
        self.seems_behind = true;
    }

    pub fn start_term(&mut self) {
        self.round = Round::default();
    }

    /// Has the next question go out at once.
    pub fn ask_soon(&mut self) {
        self.round.ask_at = None;
    }
}

impl Machine {
    /// Every role answers, and so does a copy that has replaced the one that was meant.
    pub(super) fn tell_log_end(&mut self, to: &CopyRef, nonce: u64) {
        let owner = match self.role {
            Role::Leader(_) => LogOwner::Primary,
            Role::Follower(_) => LogOwner::Replica,
            Role::Failed(_) => LogOwner::Failed,
        };
        let last = self.core.journal.last();
        self.core.send_to(to, Body::LogEnd { nonce, last, owner });
    }
}

impl Core {
    pub(super) fn is_log_checked(&self) -> bool {
        self.log_check.is_none() || !self.keeps(Rule::CompareLogsAfterOpening)
    }

    pub(super) fn hear_log_end(
        &mut self,
        from: &CopyRef,
        nonce: u64,
        last: Position,
        owner: LogOwner,
    ) {
        let is_candidate = self.state().in_sync.contains(from);
        let last = if is_candidate { last } else { Position::default() };
        let is_ahead = last.is_later_than(self.journal.last());
        let Some(check) = self.log_check.as_mut().filter(|check| check.nonce == nonce) else {
            return;
        };
        // The latest counts, not the longest: the other volume may have been rolled back since.
        check.round.answers.insert(from.pod.clone(), last);
        check.seems_behind |= is_ahead;
        if is_ahead && owner != LogOwner::Failed {
            check.round.waiting_since = None;
        }
        if owner == LogOwner::Primary {
            check.round.primary_end.get_or_insert(last.index);
        }
    }

    /// Ends the check once the primary's log, as it was after this copy opened, is on the disk.
    pub(super) fn check_log_with_primary(&mut self, matched: Option<LogIndex>) {
        let Some(check) = &self.log_check else { return };
        match check.round.primary_end {
            Some(end) if matched >= Some(end) => self.log_check = None,
            Some(_) => {}
            None => self.ask_for_log_ends(),
        }
    }

    /// Whether the copy may promote itself: no in-sync copy has a later log, or the wait for the
    /// ones that might is over.
    pub(super) fn check_log_with_peers(&mut self) -> bool {
        let (Some(check), false) = (&self.log_check, self.is_log_checked()) else { return true };
        // What a primary has just sent counts only once a crash would not lose it again.
        if !self.journal.is_synced() {
            return false;
        }
        let answer = |copy: &CopyRef| check.round.answers.get(&copy.pod);
        let might_be_ahead = |copy: &&CopyRef| {
            copy.pod != self.me.pod
                && answer(copy).is_none_or(|last| last.is_later_than(self.journal.last()))
        };
        let mut awaited = self.state().in_sync.iter().filter(might_be_ahead).peekable();
        if awaited.peek().is_none() {
            return true;
        }
        let is_likely = check.seems_behind || awaited.any(|copy| self.reach.is_live(&copy.pod));
        let limit = if is_likely { LONGEST_LOG_WAIT } else { ABSENT_LOG_WAIT };
        self.ask_for_log_ends();
        let now = self.now;
        let since = self.log_check.as_mut().map(|it| *it.round.waiting_since.get_or_insert(now));
        since.is_some_and(|since| now >= since + limit)
    }

    fn ask_for_log_ends(&mut self) {
        let now = self.now;
        let Some(check) = &mut self.log_check else { return };
        if check.round.ask_at.is_some_and(|at| now < at) {
            return;
        }
        let (nonce, is_repeat) = (check.nonce, check.round.ask_at.is_some());
        check.round.ask_at = Some(now + if is_repeat { RESEND } else { REMIND_FIRST });
        for copy in self.live_others() {
            self.send(&copy.pod, None, Body::AskLogEnd { nonce });
            // The others see no vacancy while the primary's pod is up.
            if is_repeat && self.is_named_primary() && !self.is_elected() {
                self.send_to(&copy, Body::TakeOver);
            }
        }
    }
}
