//! A primary: it orders writes, says which are committed, publishes lists and holds the lease.

use bytes::Bytes;
use sakuin_cluster::{CopyRef, Term};

use super::{
    Core, Machine, Role,
    peer::{Peer, Standing},
};
use crate::{
    Effect, Entry, List, ListMark, LogIndex, Position, Read, Rule, Time, message::Body,
    timing::LEASE,
};

#[derive(Debug)]
pub(super) struct Leader {
    pub peers: Vec<Peer>,
    /// The attempt to switch to new shards that it has paused for.
    pub paused_for: Option<u64>,
    /// The newest list that every searchable copy has had.
    pub visible: Option<ListMark>,
    pub hand_over_at: Time,
    lists_published: u64,
    /// When the latest read was made, and when leases were last asked for.
    read_at: Option<Time>,
    lease_asked_at: Option<Time>,
}

impl Leader {
    pub fn start(core: &mut Core) -> Self {
        core.log_check = None;
        core.inherited = core.journal.last().index;
        let mut leader = Self {
            peers: Vec::new(),
            paused_for: None,
            visible: None,
            hand_over_at: core.now,
            lists_published: 0,
            read_at: None,
            lease_asked_at: None,
        };
        leader.decided(core);
        leader.append(core, Bytes::new());
        core.effects.push(Effect::Lead(core.state().term));
        leader
    }

    fn append(&mut self, core: &mut Core, payload: Bytes) -> LogIndex {
        let after = core.journal.last();
        let position = Position { index: after.index.next(), term: core.state().term };
        let entry = Entry { position, payload };
        for peer in &mut self.peers {
            peer.offer(core, after, &entry);
        }
        core.journal.append(entry, &mut core.effects);
        core.journal.sync(core.now, &mut core.effects);
        position.index
    }

    pub fn receive(&mut self, core: &mut Core, from: CopyRef, body: Body) {
        match body {
            Body::Hello(log) => {
                if let Some(peer) = self.admit(core, from) {
                    peer.greet(core, &log);
                }
            }
            Body::Ack { matched, list, lease } => {
                if let Some(peer) = self.peer(&from) {
                    peer.acknowledge(core, matched, list, lease);
                }
            }
            Body::Leave => self.release(core, &from),
            Body::Canvass => core.send_to(&from, Body::Opinion { primary_is_lost: false }),
            _ => {}
        }
    }

    pub fn peer(&mut self, copy: &CopyRef) -> Option<&mut Peer> {
        self.peers.iter_mut().find(|peer| peer.copy == *copy)
    }

    /// The peers that writes, refreshes and reads wait for.
    fn awaited<'a>(&'a self, core: &'a Core) -> impl Iterator<Item = &'a Peer> {
        self.peers.iter().filter(|peer| match peer.standing {
            Standing::Recovering => false,
            Standing::Joining | Standing::Proposed(_) => core.keeps(Rule::AwaitBeforeAdding),
            Standing::InSync => core.keeps(Rule::AwaitEveryInSyncCopy) || peer.is_well(core),
        })
    }

    /// Whether an earlier primary's lease has run out, and this one's decisions are on disk.
    pub fn may_acknowledge(&self, core: &Core) -> bool {
        core.now >= core.promised_until && core.decisions.is_saved()
    }

    pub fn advance(&mut self, core: &mut Core) {
        for peer in &mut self.peers {
            peer.advance(core, self.read_at);
        }
        self.review_peers(core);
        if self.may_acknowledge(core) {
            let matched = self.awaited(core).map(|peer| peer.matched);
            let everywhere = matched.fold(core.journal.durable(), LogIndex::min);
            core.journal.commit(everywhere);
        }
        if !core.list_is_current && self.is_short_of_copies(core) {
            // No newer list can be published for now, and an old answer is better than none.
            core.list_is_current = true;
        }
        let own = core.list_is_current.then_some(core.list.mark);
        self.visible =
            self.visible.max(self.awaited(core).map(|peer| peer.list).fold(own, Ord::min));
        self.review_in_sync(core);
        self.hand_over(core);
    }

    /// The entry after which a recovering peer still needs the log.
    pub fn oldest_needed(&self) -> Option<LogIndex> {
        let recovering = self.peers.iter().filter(|peer| peer.standing == Standing::Recovering);
        recovering.map(|peer| peer.sent).min()
    }

    pub fn is_settled(&self, core: &Core) -> bool {
        core.now >= core.promised_until
            && !core.decisions.store_seems_behind()
            && self.is_membership_settled(core)
    }

    fn lease_until(&self, core: &Core) -> Time {
        self.awaited(core).map(|peer| peer.lease_until).fold(Time::MAX, Time::min)
    }
}

impl Machine {
    /// The term in which this copy is primary, if it is.
    pub fn leading(&self) -> Option<Term> {
        self.leader().map(|_| self.core.state().term)
    }

    /// Whether it is a primary that cannot acknowledge anything until another copy is back.
    pub fn is_short_of_copies(&self) -> bool {
        self.leader().is_some_and(|leader| leader.is_short_of_copies(&self.core))
    }

    /// Whether it is a primary with another copy to hand over to.
    pub fn has_successor(&self) -> bool {
        self.leader().is_some_and(|leader| leader.successors(&self.core).next().is_some())
    }

    /// The newest list that every searchable copy has.
    pub fn visible(&self) -> Option<ListMark> {
        self.leader()?.visible
    }

    /// What the primary reads before this time cannot have been outdated by another primary.
    pub fn lease_until(&self) -> Time {
        let serving = self.leader().filter(|leader| leader.paused_for.is_none());
        serving.map_or(Time::ZERO, |leader| leader.lease_until(&self.core))
    }

    /// Logs a batch. It is acknowledged once [`Self::committed`] reaches it within the same term.
    pub fn append(&mut self, now: Time, payload: Bytes) -> Option<LogIndex> {
        let append = |leader: &mut Leader, core: &mut Core| {
            leader.paused_for.is_none().then(|| leader.append(core, payload))
        };
        self.as_leader(now, append).flatten()
    }

    /// The primary has read its own state: have the lease cover `now`, and renew it early.
    pub fn renew_lease(&mut self, now: Time) {
        self.as_leader(now, |leader, core| {
            leader.read_at = Some(core.now);
            let is_recent = |asked: Time| core.now < asked + LEASE / 2;
            if !leader.lease_asked_at.is_some_and(is_recent) {
                leader.lease_asked_at = Some(core.now);
                for peer in leader.peers.iter_mut().filter(|p| p.standing != Standing::Recovering) {
                    peer.probe(core, Some(core.now));
                }
            }
        });
    }

    /// Makes a list searchable, unless it covers what is not committed or less than the last.
    pub fn publish(&mut self, now: Time, covers: Position, manifest: Bytes) -> Option<ListMark> {
        let published = self.as_leader(now, |leader, core| {
            if covers.index > core.journal.committed() || covers < core.list.mark.covers {
                return None;
            }
            leader.lists_published += 1;
            let mark = ListMark { covers, term: core.state().term, number: leader.lists_published };
            core.list = List { mark, manifest };
            core.list_is_current = true;
            leader.peers.iter().for_each(|peer| peer.send_list(core));
            Some(mark)
        });
        published.flatten()
    }

    /// Hands over the entries that a [`crate::LogOp::Read`] asked for: at least one, if it can.
    pub fn was_read(&mut self, now: Time, read: &Read, entries: Vec<Entry>) {
        self.as_leader(now, |leader, core| {
            if let Some(peer) = leader.peer(&read.peer).filter(|_| read.term == core.state().term) {
                peer.was_read(core, read.after, entries);
            }
        });
    }

    pub(super) fn as_leader<T>(
        &mut self,
        now: Time,
        act: impl FnOnce(&mut Leader, &mut Core) -> T,
    ) -> Option<T> {
        self.input(now, |machine| match &mut machine.role {
            Role::Leader(leader) => Some(act(leader, &mut machine.core)),
            _ => None,
        })
    }
}
