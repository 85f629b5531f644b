//! Detects a volume that was rolled back to an older snapshot of itself. Its copy keeps its id, so
//! the state store still lists it as in sync. A copy that has just opened therefore neither serves
//! nor promotes itself until it has compared its log with the primary's, or with every in-sync
//! copy's.

use std::collections::BTreeMap;

use sakuin_cluster::{CopyRef, PodName};

use super::{Core, Role, StateMachine};
use crate::{
    LogIndex, Position, Rule, Time,
    message::{Body, SenderRole},
    timing::{FIRST_NOTIFY_INTERVAL, LOST_POD_LOG_WAIT, MAX_LOG_WAIT, RESEND_INTERVAL},
};

/// Exists from when a copy opens until its log is known to hold every committed entry.
#[derive(Debug)]
pub(super) struct LogCheck {
    /// Distinguishes replies to this opening of the copy from late replies to an earlier one.
    nonce: u64,
    /// There is a sign that the copy is behind, though a crash can leave the same signs.
    seems_behind: bool,
    round: Round,
}

/// The requests and replies of the current term.
#[derive(Debug, Default)]
struct Round {
    /// The end of each pod's log.
    replies: BTreeMap<PodName, Position>,
    /// The end of the primary's log when it first answered.
    primary_end: Option<LogIndex>,
    next_request_at: Option<Time>,
    /// Since when the copy has been waiting to promote itself without hearing of a better
    /// candidate.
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

    /// Makes the next request go out at once.
    pub fn request_soon(&mut self) {
        self.round.next_request_at = None;
    }
}

impl StateMachine {
    /// Every role replies, and so does a copy that has replaced the intended one on this pod.
    pub(super) fn reply_with_log_end(&mut self, to: &CopyRef, nonce: u64) {
        let role = match self.role {
            Role::Primary(_) => SenderRole::Primary,
            Role::Replica(_) => SenderRole::Replica,
            Role::Failed(_) => SenderRole::Failed,
        };
        let last = self.core.log.last();
        self.core.send_to(to, Body::LogEndReply { nonce, last, role });
    }
}

impl Core {
    pub(super) fn is_log_checked(&self) -> bool {
        self.log_check.is_none() || !self.enforces(Rule::CompareLogsAfterOpening)
    }

    pub(super) fn on_log_end_reply(
        &mut self,
        from: &CopyRef,
        nonce: u64,
        last: Position,
        role: SenderRole,
    ) {
        let is_candidate = self.state().in_sync.contains(from);
        let last = if is_candidate { last } else { Position::default() };
        let is_ahead = last.is_more_up_to_date_than(self.log.last());
        let Some(check) = self.log_check.as_mut().filter(|check| check.nonce == nonce) else {
            return;
        };
        // Keep the latest reply, not the longest log: the other volume may have been rolled back
        // since.
        check.round.replies.insert(from.pod.clone(), last);
        check.seems_behind |= is_ahead;
        if is_ahead && role != SenderRole::Failed {
            check.round.waiting_since = None;
        }
        if role == SenderRole::Primary {
            check.round.primary_end.get_or_insert(last.index);
        }
    }

    /// Ends the check once the primary's log, as it was after this copy opened, is on the disk.
    pub(super) fn check_log_with_primary(&mut self, matched: Option<LogIndex>) {
        let Some(check) = &self.log_check else { return };
        match check.round.primary_end {
            Some(end) if matched >= Some(end) => self.log_check = None,
            Some(_) => {}
            None => self.request_log_ends(),
        }
    }

    /// Whether the copy may promote itself: no in-sync copy has a more up-to-date log, or the wait
    /// for those that might has timed out.
    pub(super) fn check_log_with_peers(&mut self) -> bool {
        let (Some(check), false) = (&self.log_check, self.is_log_checked()) else { return true };
        // Entries just received count only once they are durable.
        if !self.log.is_synced() {
            return false;
        }
        let reply = |copy: &CopyRef| check.round.replies.get(&copy.pod);
        let might_be_ahead = |copy: &&CopyRef| {
            copy.pod != self.me.pod
                && reply(copy).is_none_or(|last| last.is_more_up_to_date_than(self.log.last()))
        };
        let mut awaited = self.state().in_sync.iter().filter(might_be_ahead).peekable();
        if awaited.peek().is_none() {
            return true;
        }
        let is_likely = check.seems_behind || awaited.any(|copy| self.liveness.is_live(&copy.pod));
        let limit = if is_likely { MAX_LOG_WAIT } else { LOST_POD_LOG_WAIT };
        self.request_log_ends();
        let now = self.now;
        let since = self.log_check.as_mut().map(|it| *it.round.waiting_since.get_or_insert(now));
        since.is_some_and(|since| now >= since + limit)
    }

    fn request_log_ends(&mut self) {
        let now = self.now;
        let Some(check) = &mut self.log_check else { return };
        if check.round.next_request_at.is_some_and(|at| now < at) {
            return;
        }
        let (nonce, is_repeat) = (check.nonce, check.round.next_request_at.is_some());
        check.round.next_request_at =
            Some(now + if is_repeat { RESEND_INTERVAL } else { FIRST_NOTIFY_INTERVAL });
        for copy in self.live_others() {
            self.send(&copy.pod, None, Body::LogEndRequest { nonce });
            // The others start no election by themselves while the primary's pod is up.
            if is_repeat && self.is_named_primary() && !self.is_elected() {
                self.send_to(&copy, Body::TakeOver);
            }
        }
    }
}
