//! The primary role (Raft's leader): appends writes to the log, advances the commit index,
//! publishes segment lists and holds the read lease.

use bytes::Bytes;
use sakuin_cluster::{CopyRef, Term};

use super::{
    Core, Role, StateMachine,
    peer::{Peer, PeerState},
};
use crate::{
    Effect, Entry, ListVersion, LogIndex, Position, PublishedList, ReadRequest, Rule, Time,
    message::Body, timing::LEASE,
};

#[derive(Debug)]
pub(super) struct Primary {
    pub peers: Vec<Peer>,
    /// The attempt to switch to a reshard's target shards for which it has paused.
    pub paused_for: Option<u64>,
    /// The newest list that every searchable copy has had.
    pub visible_list: Option<ListVersion>,
    pub hand_off_at: Time,
    lists_published: u64,
    /// When the latest read was made, and when leases were last asked for.
    read_at: Option<Time>,
    lease_asked_at: Option<Time>,
}

impl Primary {
    pub fn start(core: &mut Core) -> Self {
        core.log_check = None;
        core.end_at_promotion = core.log.last().index;
        let mut primary = Self {
            peers: Vec::new(),
            paused_for: None,
            visible_list: None,
            hand_off_at: core.now,
            lists_published: 0,
            read_at: None,
            lease_asked_at: None,
        };
        primary.on_decision(core);
        primary.append(core, Bytes::new());
        core.effects.push(Effect::BecomePrimary(core.state().term));
        primary
    }

    fn append(&mut self, core: &mut Core, payload: Bytes) -> LogIndex {
        let after = core.log.last();
        let position = Position { index: after.index.next(), term: core.state().term };
        let entry = Entry { position, payload };
        for peer in &mut self.peers {
            peer.send_new_entry(core, after, &entry);
        }
        core.log.append(entry, &mut core.effects);
        core.log.sync(core.now, &mut core.effects);
        position.index
    }

    pub fn receive(&mut self, core: &mut Core, from: CopyRef, body: Body) {
        match body {
            Body::Handshake(log) => {
                if let Some(peer) = self.admit(core, from) {
                    peer.on_handshake(core, &log);
                }
            }
            Body::Ack { matched, list, lease } => {
                if let Some(peer) = self.peer(&from) {
                    peer.on_ack(core, matched, list, lease);
                }
            }
            Body::CopyFailed => self.on_copy_failed(core, &from),
            Body::PreVote => core.send_to(&from, Body::PreVoteReply { primary_is_lost: false }),
            _ => {}
        }
    }

    pub fn peer(&mut self, copy: &CopyRef) -> Option<&mut Peer> {
        self.peers.iter_mut().find(|peer| peer.copy == *copy)
    }

    /// The peers that writes, refreshes and reads wait for.
    fn awaited<'a>(&'a self, core: &'a Core) -> impl Iterator<Item = &'a Peer> {
        self.peers.iter().filter(|peer| match peer.state {
            PeerState::Recovering => false,
            PeerState::Joining | PeerState::Proposed(_) => core.enforces(Rule::AwaitBeforeAdding),
            PeerState::InSync => core.enforces(Rule::AwaitEveryInSyncCopy) || peer.is_healthy(core),
        })
    }

    /// Whether an earlier primary's lease has expired, and the current shard state is persisted.
    pub fn may_acknowledge(&self, core: &Core) -> bool {
        core.now >= core.lease_granted_until && core.shard_state.is_persisted()
    }

    pub fn advance(&mut self, core: &mut Core) {
        for peer in &mut self.peers {
            peer.advance(core, self.read_at);
        }
        self.update_peer_states(core);
        if self.may_acknowledge(core) {
            let matched = self.awaited(core).map(|peer| peer.matched);
            let on_every_copy = matched.fold(core.log.durable(), LogIndex::min);
            core.log.commit(on_every_copy);
        }
        if !core.list_is_current && self.is_below_min_in_sync(core) {
            // No newer list can be published for now, and an old answer is better than none.
            core.list_is_current = true;
        }
        let own = core.list_is_current.then_some(core.list.version);
        self.visible_list =
            self.visible_list.max(self.awaited(core).map(|peer| peer.list).fold(own, Ord::min));
        self.propose_in_sync_change(core);
        self.hand_off(core);
    }

    /// The entry after which a recovering peer still needs the log.
    pub fn oldest_needed(&self) -> Option<LogIndex> {
        let recovering = self.peers.iter().filter(|peer| peer.state == PeerState::Recovering);
        recovering.map(|peer| peer.sent).min()
    }

    pub fn is_quiescent(&self, core: &Core) -> bool {
        core.now >= core.lease_granted_until
            && !core.shard_state.store_seems_behind()
            && self.is_membership_quiescent(core)
    }

    fn lease_until(&self, core: &Core) -> Time {
        self.awaited(core).map(|peer| peer.lease_until).fold(Time::MAX, Time::min)
    }
}

impl StateMachine {
    /// The term in which this copy is primary, if it is.
    pub fn primary_term(&self) -> Option<Term> {
        self.primary().map(|_| self.core.state().term)
    }

    /// Whether it is a primary with too few healthy in-sync copies to acknowledge anything.
    pub fn is_below_min_in_sync(&self) -> bool {
        self.primary().is_some_and(|primary| primary.is_below_min_in_sync(&self.core))
    }

    /// Whether it is a primary with a replica to hand off to.
    pub fn can_hand_off(&self) -> bool {
        self.primary()
            .is_some_and(|primary| primary.handoff_candidates(&self.core).next().is_some())
    }

    /// The newest list that every searchable copy has.
    pub fn visible_list(&self) -> Option<ListVersion> {
        self.primary()?.visible_list
    }

    /// When the read lease expires. No other primary can have made an earlier read stale.
    pub fn lease_until(&self) -> Time {
        let serving = self.primary().filter(|primary| primary.paused_for.is_none());
        serving.map_or(Time::ZERO, |primary| primary.lease_until(&self.core))
    }

    /// Logs a batch. It is acknowledged once [`Self::committed`] reaches it within the same term.
    pub fn append(&mut self, now: Time, payload: Bytes) -> Option<LogIndex> {
        let append = |primary: &mut Primary, core: &mut Core| {
            primary.paused_for.is_none().then(|| primary.append(core, payload))
        };
        self.with_primary(now, append).flatten()
    }

    /// Call after a real-time read. Asks the replicas for a lease that covers `now`, at most twice
    /// in each lease period.
    pub fn renew_lease(&mut self, now: Time) {
        self.with_primary(now, |primary, core| {
            primary.read_at = Some(core.now);
            let is_recent = |asked: Time| core.now < asked + LEASE / 2;
            if !primary.lease_asked_at.is_some_and(is_recent) {
                primary.lease_asked_at = Some(core.now);
                for peer in primary.peers.iter_mut().filter(|p| p.state != PeerState::Recovering) {
                    peer.probe(core, Some(core.now));
                }
            }
        });
    }

    /// Publishes a segment list, unless it covers uncommitted entries or fewer than the current
    /// list.
    pub fn publish(&mut self, now: Time, covers: Position, contents: Bytes) -> Option<ListVersion> {
        let published = self.with_primary(now, |primary, core| {
            if covers.index > core.log.committed() || covers < core.list.version.covers {
                return None;
            }
            primary.lists_published += 1;
            let version =
                ListVersion { covers, term: core.state().term, number: primary.lists_published };
            core.list = PublishedList { version, contents };
            core.list_is_current = true;
            primary.peers.iter().for_each(|peer| peer.send_list(core));
            Some(version)
        });
        published.flatten()
    }

    /// Delivers the entries that a [`crate::LogOp::Read`] asked for: at least one, if any exist.
    pub fn entries_read(&mut self, now: Time, read: &ReadRequest, entries: Vec<Entry>) {
        self.with_primary(now, |primary, core| {
            if let Some(peer) = primary.peer(&read.peer).filter(|_| read.term == core.state().term)
            {
                peer.entries_read(core, read.after, entries);
            }
        });
    }

    pub(super) fn with_primary<T>(
        &mut self,
        now: Time,
        act: impl FnOnce(&mut Primary, &mut Core) -> T,
    ) -> Option<T> {
        self.input(now, |machine| match &mut machine.role {
            Role::Primary(primary) => Some(act(primary, &mut machine.core)),
            _ => None,
        })
    }
}
