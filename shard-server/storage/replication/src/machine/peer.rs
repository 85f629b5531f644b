//! What a primary knows of one replica, and how it keeps that replica supplied.

use sakuin_cluster::CopyRef;

use super::Core;
use crate::{
    Effect, Entry, ListMark, LogIndex, LogOp, LogShape, Position, Read, Time, Version,
    message::Body,
    timing::{ABSENCE, ACK_DEADLINE, LEASE, LIST_DEADLINE, RESEND},
};

#[derive(Debug)]
pub(super) struct Peer {
    pub copy: CopyRef,
    pub standing: Standing,
    /// How much of the log it has on disk.
    pub matched: LogIndex,
    /// The list that it searches.
    pub list: Option<ListMark>,
    /// Until when it has promised not to replace this primary.
    pub lease_until: Time,
    /// It has failed, or its pod now holds another copy.
    pub gone: bool,
    /// The last entry sent, or that a list being restored covers.
    pub sent: LogIndex,
    restoring: bool,
    reading: bool,
    /// The next read from the log waits until this much has been acknowledged.
    window: LogIndex,
    /// Where its last greeting led, and when.
    greeted: Option<(Option<Position>, Time)>,
    resend_at: Time,
    /// Since when it has owed an acknowledgement, or a list, without getting any nearer.
    owes_ack_since: Option<Time>,
    owes_list_since: Option<Time>,
    lost_since: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// Nothing waits for it.
    Recovering,
    /// Writes wait for it, so that it can catch up for good.
    Joining,
    /// The Store has been asked to add it. That can land for as long as this is the version.
    Proposed(Version),
    InSync,
}

impl Peer {
    pub fn new(core: &Core, copy: CopyRef, standing: Standing) -> Self {
        Self {
            copy,
            standing,
            matched: LogIndex(0),
            list: None,
            lease_until: Time::ZERO,
            gone: false,
            sent: core.journal.last().index,
            restoring: false,
            reading: false,
            window: LogIndex(0),
            greeted: None,
            resend_at: core.now + RESEND,
            owes_ack_since: None,
            owes_list_since: None,
            lost_since: None,
        }
    }

    pub fn is_restoring(&self) -> bool {
        self.restoring
    }

    /// Sends a new entry at once, if the peer has been sent all those before it.
    pub fn offer(&mut self, core: &mut Core, after: Position, entry: &Entry) {
        if self.sent == after.index && !self.restoring && self.is_reachable(core) {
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
        let committed = core.journal.committed();
        core.send_to(&self.copy, Body::Append { after, entries, committed, lease });
    }

    /// Asks for an acknowledgement, or for a greeting if something sent has been lost.
    pub fn probe(&mut self, core: &mut Core, lease: Option<Time>) {
        match core.journal.shape().at(self.sent) {
            Some(after) if !self.restoring => self.send_entries(core, after, Vec::new(), lease),
            _ => self.send_restore(core),
        }
    }

    fn send_restore(&mut self, core: &mut Core) {
        if !self.restoring {
            self.restoring = true;
            self.sent = core.list.mark.covers.index;
        }
        core.send_to(
            &self.copy,
            Body::Restore { list: core.list.clone(), inherited: core.inherited },
        );
    }

    pub fn send_list(&self, core: &mut Core) {
        if core.list_is_current && !self.restoring && self.is_reachable(core) {
            core.send_to(&self.copy, Body::Publish(core.list.clone()));
        }
    }

    pub fn greet(&mut self, core: &mut Core, log: &LogShape) {
        self.gone = false;
        let common = core.journal.shape().common(log);
        if self.restoring {
            self.owes_ack_since = None;
        }
        // Every message in flight after a lost one draws the same greeting.
        if self.greeted.is_some_and(|(last, at)| last == common && core.now < at + RESEND) {
            return;
        }
        self.greeted = Some((common, core.now));
        // A volume that was rolled back has less than it acknowledged.
        self.matched = self.matched.min(common.unwrap_or_default().index);
        let Some(common) = common else { return self.send_restore(core) };
        self.restoring = false;
        self.sent = common.index;
        self.window = LogIndex(0);
        self.probe(core, None);
        self.send_list(core);
    }

    pub fn acknowledge(
        &mut self,
        core: &Core,
        matched: LogIndex,
        list: Option<ListMark>,
        lease: Option<Time>,
    ) {
        let lease_until = lease.map_or(Time::ZERO, |asked| asked.min(core.now) + LEASE);
        let matched = matched.min(core.journal.last().index);
        if matched > self.matched || lease_until > self.lease_until {
            self.owes_ack_since = None;
            self.resend_at = core.now + RESEND;
        }
        if list > self.list {
            self.owes_list_since = None;
        }
        if self.restoring && core.journal.shape().at(matched).is_some() && matched >= self.sent {
            self.restoring = false;
        }
        self.gone = false;
        self.matched = self.matched.max(matched);
        self.sent = self.sent.max(self.matched);
        self.lease_until = self.lease_until.max(lease_until);
        self.list = list;
    }

    pub fn was_read(&mut self, core: &mut Core, after: Position, entries: Vec<Entry>) {
        self.reading = false;
        if self.sent == after.index && !self.restoring {
            self.window = after.index;
            self.send_entries(core, after, entries, None);
        }
    }

    fn is_reachable(&self, core: &Core) -> bool {
        !self.gone && core.reach.is_live(&self.copy.pod)
    }

    fn owes_list(&self, core: &Core) -> bool {
        core.list_is_current && self.list < Some(core.list.mark)
    }

    /// `read_at` is when the primary last read something that needs a lease.
    fn owes_ack(&self, core: &Core, read_at: Option<Time>) -> bool {
        self.matched < core.journal.last().index || self.owes_lease(read_at)
    }

    fn owes_lease(&self, read_at: Option<Time>) -> bool {
        self.standing != Standing::Recovering && read_at >= Some(self.lease_until)
    }

    /// Reads ahead for a peer that is catching up, and repeats what has had no answer.
    pub fn advance(&mut self, core: &mut Core, read_at: Option<Time>) {
        let now = core.now;
        let since = |holds: bool, since: Option<Time>| holds.then(|| since.unwrap_or(now));
        if self.is_content() {
            self.resend_at = now + RESEND;
        }
        self.owes_ack_since = since(self.owes_ack(core, read_at), self.owes_ack_since);
        self.owes_list_since = since(self.owes_list(core), self.owes_list_since);
        self.lost_since = since(!core.reach.is_live(&self.copy.pod), self.lost_since);
        if !self.is_reachable(core) {
            return;
        }
        let is_behind = self.sent < core.journal.last().index && !self.restoring;
        if is_behind && !self.reading && self.matched >= self.window {
            self.read(core);
        }
        if !self.is_content() && now >= self.resend_at {
            self.resend_at = now + RESEND;
            self.probe(core, self.owes_lease(read_at).then_some(now));
            if self.owes_list(core) {
                self.send_list(core);
            }
        }
    }

    fn read(&mut self, core: &mut Core) {
        let Some(after) = core.journal.shape().at(self.sent) else {
            return self.send_restore(core);
        };
        self.reading = true;
        let read = Read { peer: self.copy.clone(), term: core.state().term, after };
        core.effects.push(Effect::Log(LogOp::Read(read)));
    }

    /// Whether it owes nothing.
    pub fn is_content(&self) -> bool {
        self.owes_ack_since.is_none() && self.owes_list_since.is_none()
    }

    /// Whether it is there and keeping up.
    pub fn is_well(&self, core: &Core) -> bool {
        let is_overdue = |since: Option<Time>, limit| since.is_some_and(|t| core.now >= t + limit);
        let is_copying = self.standing == Standing::Recovering;
        // Only a volume that was rolled back needs files while in sync. Writes must not wait for it.
        let is_rolled_back = self.restoring && self.standing == Standing::InSync;
        self.is_reachable(core)
            && !is_rolled_back
            && !is_overdue(self.owes_ack_since, ACK_DEADLINE)
            && (is_copying || !is_overdue(self.owes_list_since, LIST_DEADLINE))
    }

    /// Whether the primary should go on without it. A pod that restarts while its shard is idle
    /// is given a moment, which saves two decisions.
    pub fn should_go(&self, core: &Core) -> bool {
        let may_return =
            self.is_content() && self.lost_since.is_some_and(|t| core.now < t + ABSENCE);
        self.gone || (core.reach.quorate && !self.is_well(core) && !may_return)
    }
}
