//! Every interval that the protocol uses. The lease matters to safety, and so do the waits for
//! other copies' logs if a volume has been rolled back.

use std::time::Duration;

use sakuin_backoff::Backoff;

/// A reading of one process's monotonic clock.
pub type Time = Duration;

/// How long a primary trusts a replica's promise not to replace it, from when it asked.
pub(crate) const LEASE: Duration = Duration::from_millis(100);
/// How long the replica keeps that promise, from when it was asked. The rest is for clock drift.
pub(crate) const PROMISE: Duration = Duration::from_millis(110);

/// Between repeats of a message that has had no answer.
pub(crate) const RESEND: Duration = Duration::from_millis(250);
/// Between a copy's attempts to get the attention of a primary, or of a successor.
pub(crate) const REMIND: Duration = Duration::from_millis(500);
/// The same after the first attempt in a term, which may come before the primary knows that it won.
pub(crate) const REMIND_FIRST: Duration = Duration::from_millis(40);
/// How long a candidate waits for the other copies' opinion.
pub(crate) const CANVASS: Duration = Duration::from_millis(300);
/// How long a primary deposed by a pod that it cannot reach leaves that pod alone.
pub(crate) const DEPOSED: Duration = Duration::from_secs(3);
/// How long a primary must have been silent before a stale copy takes a person's word.
pub(crate) const ABANDONED: Duration = Duration::from_secs(2);

/// How long a copy that has just opened waits for a lost pod's log before it promotes itself.
pub(crate) const ABSENT_LOG_WAIT: Duration = Duration::from_secs(30);
/// The same if that pod is live, or if there is a sign that its log is the later one.
pub(crate) const LONGEST_LOG_WAIT: Duration = Duration::from_secs(300);

/// How long a copy on a lost pod stays in sync while nothing waits for it.
pub(crate) const ABSENCE: Duration = Duration::from_secs(3);
/// How long a copy on a live pod may hold up a write.
pub(crate) const ACK_DEADLINE: Duration = Duration::from_secs(20);
/// How long it may hold up a refresh.
pub(crate) const LIST_DEADLINE: Duration = Duration::from_secs(120);
/// How long an fsync may take before the copy gives way to another.
pub(crate) const SYNC_DEADLINE: Duration = Duration::from_secs(15);
/// How long the watch may show an old state before the Store is taken to have been rolled back.
pub(crate) const WATCH_LAG: Duration = Duration::from_secs(3);

/// When a failed step may be retried, with exponential back-off.
#[derive(Debug)]
pub(crate) struct RetryTimer {
    backoff: Backoff,
    not_before: Time,
}

impl Default for RetryTimer {
    fn default() -> Self {
        Self::until(Time::ZERO)
    }
}

impl RetryTimer {
    pub fn until(not_before: Time) -> Self {
        let backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(1280));
        Self { backoff, not_before }
    }

    pub fn is_over(&self, now: Time) -> bool {
        now >= self.not_before
    }

    pub fn fail(&mut self, now: Time) {
        self.not_before = now + self.backoff.next_delay();
    }
}
