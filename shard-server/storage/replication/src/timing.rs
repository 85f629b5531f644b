//! The replication protocol's timeouts and intervals. Safety depends on the read lease and, if a
//! volume has been rolled back, on the waits for other copies' logs.

use std::time::Duration;

use sakuin_backoff::Backoff;

/// A reading of one process's monotonic clock.
pub type Time = Duration;

/// How long a primary relies on a read lease from a replica, counted from when it asked.
pub(crate) const LEASE: Duration = Duration::from_millis(100);
/// How long the replica honours that lease, counted from when the request arrived. The extra time
/// allows for clock drift.
pub(crate) const LEASE_GRANT: Duration = Duration::from_millis(110);

/// The interval between retransmissions of an unanswered message.
pub(crate) const RESEND_INTERVAL: Duration = Duration::from_millis(250);
/// The interval between repeats of a handshake, a failure notice or a takeover request.
pub(crate) const NOTIFY_INTERVAL: Duration = Duration::from_millis(500);
/// The interval after the first attempt in a term, which may arrive before the primary knows that
/// it was elected.
pub(crate) const FIRST_NOTIFY_INTERVAL: Duration = Duration::from_millis(40);
/// How long a candidate waits for pre-vote replies.
pub(crate) const PRE_VOTE_TIMEOUT: Duration = Duration::from_millis(300);
/// How long a primary that was deposed by a pod that it cannot reach waits before it starts a
/// pre-vote.
pub(crate) const DEPOSED_ELECTION_DELAY: Duration = Duration::from_secs(3);
/// How long the primary must have been silent before a stale copy acts on `promote_stale`.
pub(crate) const STALE_PROMOTION_DELAY: Duration = Duration::from_secs(2);

/// How long a copy that has just opened waits for a lost pod's log before it promotes itself.
pub(crate) const LOST_POD_LOG_WAIT: Duration = Duration::from_secs(30);
/// The same wait if that pod is live, or if there is a sign that its log is more up to date.
pub(crate) const MAX_LOG_WAIT: Duration = Duration::from_secs(300);

/// How long a copy on a lost pod stays in sync while nothing waits for it.
pub(crate) const LOST_POD_GRACE: Duration = Duration::from_secs(3);
/// How long a copy on a live pod may hold up a write.
pub(crate) const ACK_DEADLINE: Duration = Duration::from_secs(20);
/// How long a copy on a live pod may hold up a refresh.
pub(crate) const LIST_DEADLINE: Duration = Duration::from_secs(120);
/// How long an fsync may take before the copy fails, if another is in sync.
pub(crate) const SYNC_DEADLINE: Duration = Duration::from_secs(15);
/// How long the watch may show an old state before the state store is assumed to be rolled back.
pub(crate) const MAX_WATCH_LAG: Duration = Duration::from_secs(3);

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
