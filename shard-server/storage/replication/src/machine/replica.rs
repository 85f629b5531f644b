//! The replica role (Raft's follower): appends and acknowledges the primary's log entries, grants
//! read leases, and fetches the segment lists that the primary publishes.

use sakuin_cluster::CopyRef;

use super::{Core, Role, StateMachine, election::Election};
use crate::{
    Effect, Entry, ListVersion, LogIndex, Position, PublishedList, Time,
    message::Body,
    timing::{FIRST_NOTIFY_INTERVAL, LEASE_GRANT, NOTIFY_INTERVAL, RetryTimer},
};

/// Following the primary would mean giving up a committed entry.
pub(super) struct Diverged;

#[derive(Debug)]
pub(super) struct Replica {
    pub election: Election,
    /// How far the log is known to match the current primary's. `None` until the first match.
    verified: Option<LogIndex>,
    /// What the last acknowledgement to the primary said.
    reported: Option<(LogIndex, Option<ListVersion>)>,
    /// The next list to fetch, and whether it is for a file-based recovery, which resets the log.
    pending_list: Option<(PublishedList, bool)>,
    /// The same for the list that is being fetched.
    fetching: Option<(ListVersion, bool)>,
    fetch_backoff: RetryTimer,
    heard_at: Time,
    notify_at: Time,
    has_notified: bool,
}

impl Replica {
    pub fn new(now: Time) -> Self {
        Self {
            election: Election::default(),
            verified: None,
            reported: None,
            pending_list: None,
            fetching: None,
            fetch_backoff: RetryTimer::default(),
            heard_at: now,
            notify_at: now,
            has_notified: false,
        }
    }

    pub fn start_term(&mut self, now: Time) {
        *self = Self { fetching: self.fetching, ..Self::new(now) };
    }

    pub fn receive(&mut self, core: &mut Core, from: &CopyRef, body: Body) -> Result<(), Diverged> {
        if matches!(body, Body::Append { .. } | Body::Publish(_) | Body::RecoverFromFiles { .. }) {
            self.heard_at = core.now;
            self.notify_at = core.now + NOTIFY_INTERVAL;
        }
        if let (Body::Append { .. }, None, Some(check)) =
            (&body, self.verified, &mut core.log_check)
        {
            // An earlier request may have arrived before the primary knew that it was elected.
            check.request_soon();
        }
        match body {
            Body::Append { after, entries, committed, lease } => {
                self.append(core, from, after, entries, lease)?;
                core.log.commit(committed.min(self.verified.unwrap_or_default()));
            }
            Body::Publish(list) => self.queue_fetch(core, list, false),
            Body::RecoverFromFiles { list, end_at_promotion } => {
                self.start_file_recovery(core, from, list, end_at_promotion)?
            }
            Body::TakeOver => self.election.request_takeover(),
            Body::PreVote => {
                let primary_is_lost = self.election.has_lost_primary(core);
                core.send_to(from, Body::PreVoteReply { primary_is_lost });
            }
            Body::PreVoteReply { primary_is_lost } => {
                self.election.on_pre_vote_reply(core.now, from, primary_is_lost);
            }
            _ => {}
        }
        Ok(())
    }

    fn append(
        &mut self,
        core: &mut Core,
        primary: &CopyRef,
        after: Position,
        entries: Vec<Entry>,
        lease: Option<Time>,
    ) -> Result<(), Diverged> {
        let log = &mut core.log;
        let follows = || (1..).zip(&entries).all(|(n, e)| e.position.index.0 == after.index.0 + n);
        if !log.summary().contains(after) || !follows() {
            core.send_handshake(primary);
            return Ok(());
        }
        let end = entries.last().map_or(after.index, |entry| entry.position.index);
        let already_held =
            entries.iter().take_while(|entry| log.summary().contains(entry.position)).count();
        let has_new_entries = already_held < entries.len();
        if has_new_entries {
            let agreed = LogIndex(after.index.0 + already_held as u64);
            if agreed < log.committed() {
                return Err(Diverged);
            }
            if agreed < log.last().index {
                log.truncate_after(agreed, &mut core.effects);
            }
            for entry in entries.into_iter().skip(already_held) {
                log.append(entry, &mut core.effects);
            }
            log.sync(core.now, &mut core.effects);
        }
        self.verified = self.verified.max(Some(end));
        if lease.is_some() {
            core.lease_granted_until = core.now + LEASE_GRANT;
        }
        if lease.is_some() || !has_new_entries {
            self.acknowledge(core, primary, lease);
        }
        Ok(())
    }

    fn start_file_recovery(
        &mut self,
        core: &mut Core,
        primary: &CopyRef,
        list: PublishedList,
        end_at_promotion: LogIndex,
    ) -> Result<(), Diverged> {
        let (covers, committed, last) =
            (list.version.covers, core.log.committed(), core.log.last());
        // A legitimate primary started with every entry that was committed in earlier terms.
        let was_lost = committed > end_at_promotion && last.term < core.state().term;
        if was_lost || (committed >= covers.index && last.term < core.state().forced_term) {
            return Err(Diverged);
        }
        if covers.index > committed && !core.log.summary().contains(covers) {
            self.queue_fetch(core, list, true);
        }
        core.send_handshake(primary);
        Ok(())
    }

    fn queue_fetch(&mut self, core: &mut Core, list: PublishedList, is_recovery: bool) {
        if !is_recovery && list.version <= core.list.version {
            core.list_is_current = true;
            self.reported = None;
        } else if self
            .pending_list
            .as_ref()
            .is_none_or(|(pending, _)| pending.version <= list.version)
        {
            self.pending_list = Some((list, is_recovery));
        }
    }

    fn progress(&self, core: &Core) -> Option<(LogIndex, Option<ListVersion>)> {
        let (matched, list) = (self.matched(core)?, core.list.version);
        core.shard_state.is_persisted().then(|| (matched, core.has_current_list().then_some(list)))
    }

    /// How much of the primary's log is on the disk.
    fn matched(&self, core: &Core) -> Option<LogIndex> {
        Some(self.verified?.min(core.log.durable()))
    }

    fn acknowledge(&mut self, core: &mut Core, primary: &CopyRef, lease: Option<Time>) {
        self.reported = self.progress(core);
        if self.reported.is_some() || lease.is_some() {
            let (matched, list) = self.reported.unwrap_or_default();
            core.send_to(primary, Body::Ack { matched, list, lease });
        }
    }

    pub fn advance(&mut self, core: &mut Core) {
        self.election.advance(core, self.fetching.is_none().then_some(self.heard_at));
        if core.seems_deletable() && core.shard_state.may_propose(core.now) {
            core.propose(|_| {});
        }
        let Some(primary) = core.state().primary.clone().filter(|copy| *copy != core.me) else {
            return;
        };
        if self.needs_to_notify(core) {
            core.check_log_with_primary(self.matched(core));
        }
        if self.progress(core) != self.reported {
            self.acknowledge(core, &primary, None);
        }
        self.fetch(core, &primary);
        if core.now >= self.notify_at && self.needs_to_notify(core) {
            let is_first = !std::mem::replace(&mut self.has_notified, true);
            self.notify_at =
                core.now + if is_first { FIRST_NOTIFY_INTERVAL } else { NOTIFY_INTERVAL };
            if primary.pod == core.me.pod {
                core.ask_replicas_to_take_over();
            } else {
                core.send_handshake(&primary);
            }
        }
    }

    fn fetch(&mut self, core: &mut Core, primary: &CopyRef) {
        if self.fetching.is_some() || !self.fetch_backoff.is_over(core.now) {
            return;
        }
        let verified = self.verified;
        let is_due = |(list, is_recovery): &mut (PublishedList, bool)| {
            *is_recovery || verified >= Some(list.version.covers.index)
        };
        if let Some((list, durably)) = self.pending_list.take_if(is_due) {
            self.fetching = Some((list.version, durably));
            core.effects.push(Effect::FetchSegments { list, from: primary.pod.clone(), durably });
        }
    }

    /// Whether this copy must contact the primary because it is lagging or, if the primary should
    /// be on this pod, ask the other replicas to take over.
    fn needs_to_notify(&self, core: &Core) -> bool {
        let Some(pod) = core.state().primary_pod() else { return false };
        if *pod == core.me.pod {
            return true;
        }
        let is_lagging = !core.is_in_sync() || !core.has_current_list();
        let belongs =
            core.is_assigned(&core.me.pod) || core.state().in_sync_on(&core.me.pod).is_some();
        core.liveness.is_live(pod) && is_lagging && belongs
    }

    pub fn is_quiescent(&self, core: &Core) -> bool {
        let has_fetch_to_retry =
            self.pending_list.is_some() && !self.fetch_backoff.is_over(core.now);
        !(self.election.is_pending(core)
            || self.needs_to_notify(core)
            || core.seems_deletable()
            || has_fetch_to_retry)
    }
}

impl Core {
    fn send_handshake(&mut self, primary: &CopyRef) {
        self.send_to(primary, Body::Handshake(self.log.summary().clone()));
    }
}

impl StateMachine {
    /// The files of `list` are here. Returns whether it is now the copy's list.
    pub fn segments_fetched(&mut self, now: Time, list: PublishedList) -> bool {
        self.input(now, |Self { core, role }| {
            let Role::Replica(replica) = role else { return false };
            let fetching = replica.fetching.take_if(|(version, _)| *version == list.version);
            let Some((_, is_recovery)) = fetching else { return false };
            replica.fetch_backoff = RetryTimer::default();
            let covers = list.version.covers;
            if list.version <= core.list.version {
                return false;
            }
            if is_recovery && !core.log.summary().contains(covers) {
                core.log.reset(covers, &mut core.effects);
                replica.start_term(now);
            }
            replica.pending_list.take_if(|(pending, _)| pending.version <= list.version);
            core.log.commit(covers.index);
            core.list_is_current = !is_recovery;
            core.list = list;
            true
        })
    }

    /// The files could not be downloaded. The primary will send its list again.
    pub fn fetch_failed(&mut self, now: Time) {
        self.input(now, |machine| {
            if let Role::Replica(replica) = &mut machine.role {
                replica.fetching = None;
                replica.fetch_backoff.fail(now);
            }
        });
    }
}
