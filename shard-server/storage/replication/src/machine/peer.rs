//! The primary's record of one replica's progress (Raft's `matchIndex` and `nextIndex`): sends it
//! log entries and segment lists, retransmits them, and tracks whether it keeps up.

use sakuin_cluster::CopyRef;

use super::Core;
use crate::{
    Effect, Entry, ListVersion, LogIndex, LogOp, LogSummary, Position, ReadRequest, StateVersion,
    Time,
    message::Body,
    timing::{ACK_DEADLINE, LEASE, LIST_DEADLINE, LOST_POD_GRACE, RESEND_INTERVAL},
};

#[derive(Debug)]
pub(super) struct Peer {
    pub copy: CopyRef,
    pub state: PeerState,
    /// The last entry that is durable on the replica.
    pub matched: LogIndex,
    /// The list that it searches.
    pub list: Option<ListVersion>,
    /// When the read lease that it granted expires.
    pub lease_until: Time,
    /// It has failed, or its pod now holds another copy.
    pub is_gone: bool,
    /// The last entry sent or, in a file-based recovery, the last that the list covers.
    pub sent: LogIndex,
    is_copying_files: bool,
    is_reading_log: bool,
    /// Flow control: the next read from the log waits until this entry is acknowledged.
    flow_control_index: LogIndex,
    /// The last common position that its latest handshake gave, and when.
    last_handshake: Option<(Option<Position>, Time)>,
    resend_at: Time,
    /// Since when an acknowledgement, or a list, has been outstanding with no progress.
    ack_pending_since: Option<Time>,
    list_pending_since: Option<Time>,
    lost_since: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PeerState {
    /// It is catching up, and nothing waits for it.
    Recovering,
    /// It has nearly caught up. Writes wait for it, so that it cannot fall behind again.
    Joining,
    /// Its addition to the in-sync set was proposed, and can still be applied while the stored
    /// state has this version.
    Proposed(StateVersion),
    InSync,
}

impl Peer {
    pub fn new(core: &Core, copy: CopyRef, state: PeerState) -> Self {
        Self {
            copy,
            state,
            matched: LogIndex(0),
            list: None,
            lease_until: Time::ZERO,
            is_gone: false,
            sent: core.log.last().index,
            is_copying_files: false,
            is_reading_log: false,
            flow_control_index: LogIndex(0),
            last_handshake: None,
            resend_at: core.now + RESEND_INTERVAL,
            ack_pending_since: None,
            list_pending_since: None,
            lost_since: None,
        }
    }

    pub fn is_copying_files(&self) -> bool {
        self.is_copying_files
    }

    /// Sends a new entry at once, if the peer has been sent all those before it.
    pub fn send_new_entry(&mut self, core: &mut Core, after: Position, entry: &Entry) {
        if self.sent == after.index && !self.is_copying_files && self.is_reachable(core) {
            self.send_entries(core, after, vec![entry.clone()], None);
        }
    }

    fn send_entries(
        &mut self,
        core: &mut Core,
        after: Position,
        entries: Vec<Entry>,
        lease: Option<Time>,
    ) {
        self.sent = entries.last().map_or(after.index, |entry| entry.position.index);
        let committed = core.log.committed();
        core.send_to(&self.copy, Body::Append { after, entries, committed, lease });
    }

    /// Sends an empty `Append`. The replica acknowledges it, or sends a handshake if it has missed
    /// entries.
    pub fn probe(&mut self, core: &mut Core, lease: Option<Time>) {
        match core.log.summary().at(self.sent) {
            Some(after) if !self.is_copying_files => {
                self.send_entries(core, after, Vec::new(), lease)
            }
            _ => self.send_file_recovery(core),
        }
    }

    fn send_file_recovery(&mut self, core: &mut Core) {
        if !self.is_copying_files {
            self.is_copying_files = true;
            self.sent = core.list.version.covers.index;
        }
        core.send_to(
            &self.copy,
            Body::RecoverFromFiles {
                list: core.list.clone(),
                end_at_promotion: core.end_at_promotion,
            },
        );
    }

    pub fn send_list(&self, core: &mut Core) {
        if core.list_is_current && !self.is_copying_files && self.is_reachable(core) {
            core.send_to(&self.copy, Body::Publish(core.list.clone()));
        }
    }

    pub fn on_handshake(&mut self, core: &mut Core, log: &LogSummary) {
        self.is_gone = false;
        let common = core.log.summary().last_common(log);
        if self.is_copying_files {
            self.ack_pending_since = None;
        }
        // Every message in flight after a lost one triggers the same handshake.
        if self
            .last_handshake
            .is_some_and(|(last, at)| last == common && core.now < at + RESEND_INTERVAL)
        {
            return;
        }
        self.last_handshake = Some((common, core.now));
        // A volume that was rolled back has less than it acknowledged.
        self.matched = self.matched.min(common.unwrap_or_default().index);
        let Some(common) = common else { return self.send_file_recovery(core) };
        self.is_copying_files = false;
        self.sent = common.index;
        self.flow_control_index = LogIndex(0);
        self.probe(core, None);
        self.send_list(core);
    }

    pub fn on_ack(
        &mut self,
        core: &Core,
        matched: LogIndex,
        list: Option<ListVersion>,
        lease: Option<Time>,
    ) {
        let lease_until = lease.map_or(Time::ZERO, |asked| asked.min(core.now) + LEASE);
        let matched = matched.min(core.log.last().index);
        if matched > self.matched || lease_until > self.lease_until {
            self.ack_pending_since = None;
            self.resend_at = core.now + RESEND_INTERVAL;
        }
        if list > self.list {
            self.list_pending_since = None;
        }
        if self.is_copying_files && core.log.summary().at(matched).is_some() && matched >= self.sent
        {
            self.is_copying_files = false;
        }
        self.is_gone = false;
        self.matched = self.matched.max(matched);
        self.sent = self.sent.max(self.matched);
        self.lease_until = self.lease_until.max(lease_until);
        self.list = list;
    }

    pub fn entries_read(&mut self, core: &mut Core, after: Position, entries: Vec<Entry>) {
        self.is_reading_log = false;
        if self.sent == after.index && !self.is_copying_files {
            self.flow_control_index = after.index;
            self.send_entries(core, after, entries, None);
        }
    }

    fn is_reachable(&self, core: &Core) -> bool {
        !self.is_gone && core.liveness.is_live(&self.copy.pod)
    }

    fn is_list_pending(&self, core: &Core) -> bool {
        core.list_is_current && self.list < Some(core.list.version)
    }

    /// `read_at` is when the primary last read something that needs a lease.
    fn is_ack_pending(&self, core: &Core, read_at: Option<Time>) -> bool {
        self.matched < core.log.last().index || self.is_lease_pending(read_at)
    }

    fn is_lease_pending(&self, read_at: Option<Time>) -> bool {
        self.state != PeerState::Recovering && read_at >= Some(self.lease_until)
    }

    /// Reads the log for a peer that is catching up, and retransmits what is unanswered.
    pub fn advance(&mut self, core: &mut Core, read_at: Option<Time>) {
        let now = core.now;
        let since = |holds: bool, since: Option<Time>| holds.then(|| since.unwrap_or(now));
        if self.is_caught_up() {
            self.resend_at = now + RESEND_INTERVAL;
        }
        self.ack_pending_since = since(self.is_ack_pending(core, read_at), self.ack_pending_since);
        self.list_pending_since = since(self.is_list_pending(core), self.list_pending_since);
        self.lost_since = since(!core.liveness.is_live(&self.copy.pod), self.lost_since);
        if !self.is_reachable(core) {
            return;
        }
        let is_behind = self.sent < core.log.last().index && !self.is_copying_files;
        if is_behind && !self.is_reading_log && self.matched >= self.flow_control_index {
            self.read(core);
        }
        if !self.is_caught_up() && now >= self.resend_at {
            self.resend_at = now + RESEND_INTERVAL;
            self.probe(core, self.is_lease_pending(read_at).then_some(now));
            if self.is_list_pending(core) {
                self.send_list(core);
            }
        }
    }

    fn read(&mut self, core: &mut Core) {
        let Some(after) = core.log.summary().at(self.sent) else {
            return self.send_file_recovery(core);
        };
        self.is_reading_log = true;
        let read = ReadRequest { peer: self.copy.clone(), term: core.state().term, after };
        core.effects.push(Effect::Log(LogOp::Read(read)));
    }

    /// Whether no acknowledgement or list is outstanding.
    pub fn is_caught_up(&self) -> bool {
        self.ack_pending_since.is_none() && self.list_pending_since.is_none()
    }

    /// Whether it is reachable and keeping up.
    pub fn is_healthy(&self, core: &Core) -> bool {
        let is_overdue = |since: Option<Time>, limit| since.is_some_and(|t| core.now >= t + limit);
        let is_recovering = self.state == PeerState::Recovering;
        // Only a volume that was rolled back needs files while in sync. Writes must not wait for
        // it.
        let is_rolled_back = self.is_copying_files && self.state == PeerState::InSync;
        self.is_reachable(core)
            && !is_rolled_back
            && !is_overdue(self.ack_pending_since, ACK_DEADLINE)
            && (is_recovering || !is_overdue(self.list_pending_since, LIST_DEADLINE))
    }

    /// Whether to remove it from the in-sync set. A pod that restarts while its shard is idle gets
    /// a grace period, which saves two decisions.
    pub fn should_remove(&self, core: &Core) -> bool {
        let may_return =
            self.is_caught_up() && self.lost_since.is_some_and(|t| core.now < t + LOST_POD_GRACE);
        self.is_gone || (core.liveness.has_quorum && !self.is_healthy(core) && !may_return)
    }
}
