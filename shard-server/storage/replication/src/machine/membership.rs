//! How a primary changes the in-sync set, and when it hands over to another copy.

use sakuin_cluster::{CopyRef, PodName};

use super::{
    Core,
    leader::Leader,
    peer::{Peer, Standing},
};
use crate::{message::Body, timing::REMIND};

impl Leader {
    /// Brings the peers into line with a new decision, and tells the shard's other pods of it.
    pub fn decided(&mut self, core: &mut Core) {
        let state = core.state().clone();
        // No earlier request can land any more, so those that the Store did not add are free.
        self.peers.retain(|p| p.standing != Standing::InSync || state.in_sync.contains(&p.copy));
        self.forget_joining(core);
        for copy in state.in_sync.iter().filter(|copy| **copy != core.me) {
            match self.peer(copy) {
                Some(peer) => peer.standing = Standing::InSync,
                None => self.peers.push(Peer::new(core, copy.clone(), Standing::InSync)),
            }
        }
        let unassigned = state.in_sync.iter().map(|copy| &copy.pod);
        for pod in unassigned.filter(|pod| !state.assigned.contains(pod)).chain(&state.assigned) {
            if *pod != core.me.pod && core.reach.is_live(pod) {
                core.send_state(pod);
            }
        }
    }

    /// Forgets having asked the Store to add anyone.
    pub fn forget_joining(&mut self, core: &Core) {
        for peer in self.peers.iter_mut().filter(|p| matches!(p.standing, Standing::Proposed(_))) {
            peer.standing =
                if peer.is_well(core) { Standing::Joining } else { Standing::Recovering };
        }
    }

    /// The peer for a copy that has said hello, if it belongs to the shard.
    pub fn admit(&mut self, core: &mut Core, copy: CopyRef) -> Option<&mut Peer> {
        self.replace_others_on_pod(&copy);
        if self.peer(&copy).is_none() {
            // It may have been dropped without hearing of it.
            core.send_state(&copy.pod);
            let is_there = core.reach.is_live(&copy.pod) && copy.pod != core.me.pod;
            if !is_there || !core.is_assigned(&copy.pod) {
                return None;
            }
            self.peers.push(Peer::new(core, copy.clone(), Standing::Recovering));
        }
        self.peer(&copy)
    }

    fn replace_others_on_pod(&mut self, copy: &CopyRef) {
        for peer in &mut self.peers {
            peer.gone |= peer.copy.pod == copy.pod && peer.copy.id != copy.id;
        }
    }

    /// A copy has failed. It may discard its data once it is out, or if that is the only way on.
    pub fn release(&mut self, core: &mut Core, copy: &CopyRef) {
        self.replace_others_on_pod(copy);
        if let Some(peer) = self.peer(copy) {
            peer.gone = true;
        }
        if !core.state().in_sync.contains(copy) || self.is_short_of_copies(core) {
            core.send_to(copy, Body::Dismiss);
        }
    }

    /// Starts waiting for peers that have nearly caught up, and gives up on those that will not.
    pub fn review_peers(&mut self, core: &Core) {
        self.peers.retain(|peer| match peer.standing {
            Standing::Recovering | Standing::Joining => {
                peer.is_well(core) && core.is_assigned(&peer.copy.pod)
            }
            Standing::Proposed(_) | Standing::InSync => true,
        });
        for peer in self.peers.iter_mut().filter(|peer| peer.standing == Standing::Recovering) {
            if !peer.is_restoring() && peer.list.is_some() && peer.sent >= core.journal.committed()
            {
                peer.standing = Standing::Joining;
            }
        }
    }

    fn in_sync(&self) -> impl Iterator<Item = &Peer> {
        self.peers.iter().filter(|peer| peer.standing == Standing::InSync)
    }

    pub fn is_short_of_copies(&self, core: &Core) -> bool {
        let well = 1 + self.in_sync().filter(|peer| peer.is_well(core)).count();
        well < core.decisions.min_in_sync() && self.in_sync().any(|peer| !peer.is_well(core))
    }

    /// Whether the peer holds everything that any primary has acknowledged or shown.
    fn may_add(&self, core: &Core, peer: &Peer) -> bool {
        matches!(peer.standing, Standing::Joining | Standing::Proposed(_))
            && peer.is_well(core)
            && core.is_assigned(&peer.copy.pod)
            && peer.matched >= core.journal.committed().max(core.inherited.next())
            && peer.list >= self.visible
            && self.may_acknowledge(core)
    }

    /// The replicas that should be in sync, if that needs a decision.
    fn wanted_in_sync(&self, core: &Core) -> Option<Vec<CopyRef>> {
        let is_routine = |peer: &Peer| match peer.standing {
            Standing::Recovering => true,
            Standing::InSync => peer.is_well(core) && core.is_assigned(&peer.copy.pod),
            Standing::Joining | Standing::Proposed(_) => false,
        };
        if self.peers.iter().all(is_routine) {
            return None;
        }
        let added: Vec<_> = self.peers.iter().filter(|peer| self.may_add(core, peer)).collect();
        let is_replaced = |peer: &&Peer| added.iter().any(|new| new.copy.pod == peer.copy.pod);
        let mut kept: Vec<_> = self.in_sync().filter(|peer| !is_replaced(peer)).collect();
        kept.extend(&added);

        let enough = |peers: &[&Peer]| {
            1 + peers.iter().filter(|peer| peer.is_well(core)).count()
                >= core.decisions.min_in_sync()
        };
        if enough(&kept) {
            kept.retain(|peer| !peer.should_go(core));
        }
        let assigned: Vec<_> =
            kept.iter().copied().filter(|p| core.is_assigned(&p.copy.pod)).collect();
        let is_served =
            |pod: &PodName| *pod == core.me.pod || assigned.iter().any(|p| p.copy.pod == *pod);
        let mut live_assigned = core.state().assigned.iter().filter(|pod| core.reach.is_live(pod));
        if enough(&assigned) && live_assigned.all(is_served) && !core.state().assigned.is_empty() {
            kept = assigned;
        }

        let needs_fence = self.peers.iter().any(|p| matches!(p.standing, Standing::Proposed(_)));
        let is_change = !added.is_empty() || kept.len() < self.in_sync().count();
        (is_change || needs_fence).then(|| kept.iter().map(|peer| peer.copy.clone()).collect())
    }

    pub fn review_in_sync(&mut self, core: &mut Core) {
        if !core.decisions.may_propose(core.now) {
            return;
        }
        if let Some(mut in_sync) = self.wanted_in_sync(core) {
            for peer in self.peers.iter_mut().filter(|peer| peer.standing == Standing::Joining) {
                if in_sync.contains(&peer.copy) {
                    peer.standing = Standing::Proposed(core.version());
                }
            }
            in_sync.insert(0, core.me.clone());
            core.propose(|next| next.in_sync = in_sync);
        } else if core.decisions.store_needs_repair(core.now) {
            core.propose(|_| {});
        }
    }

    /// The copies that could take over, the operator's favourite first.
    pub fn successors<'a>(&'a self, core: &'a Core) -> impl Iterator<Item = &'a Peer> {
        let on = |pod: &PodName| self.in_sync().find(|peer| peer.copy.pod == *pod);
        core.state().assigned.iter().filter_map(on).filter(|peer| peer.is_well(core))
    }

    /// The copies to invite: any if this one is going away, or else only the favourite.
    fn heirs<'a>(&'a self, core: &'a Core) -> impl Iterator<Item = &'a Peer> {
        let is_going = core.leaving || !core.is_assigned(&core.me.pod);
        let favourite = core.state().assigned.first();
        self.successors(core).filter(move |peer| {
            is_going || (Some(&peer.copy.pod) == favourite && peer.list.is_some())
        })
    }

    /// The primary carries on until the heir has the Store's word, so a refusal costs nothing.
    pub fn hand_over(&mut self, core: &mut Core) {
        if core.now < self.hand_over_at {
            return;
        }
        // Each reminder goes to the next heir, in case the last is leaving too.
        let turn = (core.now.as_millis() / REMIND.as_millis()) as usize;
        let is_first_attempt = core.now >= self.hand_over_at + REMIND;
        let count = self.heirs(core).count().max(1);
        let heir = self.heirs(core).nth(if is_first_attempt { 0 } else { turn % count });
        if let Some(heir) = heir.map(|peer| peer.copy.clone()) {
            self.hand_over_at = core.now + REMIND;
            core.send_to(&heir, Body::TakeOver);
        }
    }

    pub fn is_membership_settled(&self, core: &Core) -> bool {
        let is_stuck = !core.reach.quorate || self.is_short_of_copies(core);
        let is_at_rest = |peer: &Peer| {
            let is_lost = !core.reach.is_live(&peer.copy.pod);
            peer.standing == Standing::InSync
                && if is_lost || peer.gone { is_stuck } else { peer.is_content() }
        };
        self.peers.iter().all(is_at_rest)
            && self.wanted_in_sync(core).is_none()
            && self.heirs(core).next().is_none()
    }
}
