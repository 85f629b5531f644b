//! Membership changes: how a primary adds replicas to the in-sync set and removes them, and when it
//! hands off the primary role.

use sakuin_cluster::{CopyRef, PodName};

use super::{
    Core,
    peer::{Peer, PeerState},
    primary::Primary,
};
use crate::{message::Body, timing::NOTIFY_INTERVAL};

impl Primary {
    /// Updates the peers after a new decision, and forwards it to the shard's other pods.
    pub fn on_decision(&mut self, core: &mut Core) {
        let state = core.state().clone();
        // The decision fences every earlier proposal, so peers that it did not add need not be
        // awaited.
        self.peers.retain(|p| p.state != PeerState::InSync || state.in_sync.contains(&p.copy));
        self.revert_proposed_peers(core);
        for copy in state.in_sync.iter().filter(|copy| **copy != core.me) {
            match self.peer(copy) {
                Some(peer) => peer.state = PeerState::InSync,
                None => self.peers.push(Peer::new(core, copy.clone(), PeerState::InSync)),
            }
        }
        let unassigned = state.in_sync.iter().map(|copy| &copy.pod);
        for pod in unassigned.filter(|pod| !state.assigned.contains(pod)).chain(&state.assigned) {
            if *pod != core.me.pod && core.liveness.is_live(pod) {
                core.send_state(pod);
            }
        }
    }

    /// Reverts the peers whose addition to the in-sync set was proposed.
    pub fn revert_proposed_peers(&mut self, core: &Core) {
        for peer in self.peers.iter_mut().filter(|p| matches!(p.state, PeerState::Proposed(_))) {
            peer.state =
                if peer.is_healthy(core) { PeerState::Joining } else { PeerState::Recovering };
        }
    }

    /// Finds or adds the peer for a copy that has sent a handshake, if it belongs to the shard.
    pub fn admit(&mut self, core: &mut Core, copy: CopyRef) -> Option<&mut Peer> {
        self.replace_others_on_pod(&copy);
        if self.peer(&copy).is_none() {
            // It may not know that it was removed from the in-sync set.
            core.send_state(&copy.pod);
            let is_live_peer = core.liveness.is_live(&copy.pod) && copy.pod != core.me.pod;
            if !is_live_peer || !core.is_assigned(&copy.pod) {
                return None;
            }
            self.peers.push(Peer::new(core, copy.clone(), PeerState::Recovering));
        }
        self.peer(&copy)
    }

    fn replace_others_on_pod(&mut self, copy: &CopyRef) {
        for peer in &mut self.peers {
            peer.is_gone |= peer.copy.pod == copy.pod && peer.copy.id != copy.id;
        }
    }

    /// A failed copy may discard its data once it is out of the in-sync set, or if the shard cannot
    /// take writes until it is rebuilt.
    pub fn on_copy_failed(&mut self, core: &mut Core, copy: &CopyRef) {
        self.replace_others_on_pod(copy);
        if let Some(peer) = self.peer(copy) {
            peer.is_gone = true;
        }
        if !core.state().in_sync.contains(copy) || self.is_below_min_in_sync(core) {
            core.send_to(copy, Body::AllowRebuild);
        }
    }

    /// Starts waiting for peers that have nearly caught up, and drops unhealthy or unassigned peers
    /// that are not in sync.
    pub fn update_peer_states(&mut self, core: &Core) {
        self.peers.retain(|peer| match peer.state {
            PeerState::Recovering | PeerState::Joining => {
                peer.is_healthy(core) && core.is_assigned(&peer.copy.pod)
            }
            PeerState::Proposed(_) | PeerState::InSync => true,
        });
        for peer in self.peers.iter_mut().filter(|peer| peer.state == PeerState::Recovering) {
            if !peer.is_copying_files() && peer.list.is_some() && peer.sent >= core.log.committed()
            {
                peer.state = PeerState::Joining;
            }
        }
    }

    fn in_sync(&self) -> impl Iterator<Item = &Peer> {
        self.peers.iter().filter(|peer| peer.state == PeerState::InSync)
    }

    pub fn is_below_min_in_sync(&self, core: &Core) -> bool {
        let healthy = 1 + self.in_sync().filter(|peer| peer.is_healthy(core)).count();
        healthy < core.shard_state.min_in_sync()
            && self.in_sync().any(|peer| !peer.is_healthy(core))
    }

    /// Whether the peer holds everything that any primary has acknowledged or made searchable.
    fn may_add(&self, core: &Core, peer: &Peer) -> bool {
        matches!(peer.state, PeerState::Joining | PeerState::Proposed(_))
            && peer.is_healthy(core)
            && core.is_assigned(&peer.copy.pod)
            && peer.matched >= core.log.committed().max(core.end_at_promotion.next())
            && peer.list >= self.visible_list
            && self.may_acknowledge(core)
    }

    /// The replicas that should be in sync, if that needs a decision.
    fn desired_in_sync(&self, core: &Core) -> Option<Vec<CopyRef>> {
        let needs_no_change = |peer: &Peer| match peer.state {
            PeerState::Recovering => true,
            PeerState::InSync => peer.is_healthy(core) && core.is_assigned(&peer.copy.pod),
            PeerState::Joining | PeerState::Proposed(_) => false,
        };
        if self.peers.iter().all(needs_no_change) {
            return None;
        }
        let added: Vec<_> = self.peers.iter().filter(|peer| self.may_add(core, peer)).collect();
        let is_replaced = |peer: &&Peer| added.iter().any(|new| new.copy.pod == peer.copy.pod);
        let mut kept: Vec<_> = self.in_sync().filter(|peer| !is_replaced(peer)).collect();
        kept.extend(&added);

        let enough = |peers: &[&Peer]| {
            1 + peers.iter().filter(|peer| peer.is_healthy(core)).count()
                >= core.shard_state.min_in_sync()
        };
        if enough(&kept) {
            kept.retain(|peer| !peer.should_remove(core));
        }
        let assigned: Vec<_> =
            kept.iter().copied().filter(|p| core.is_assigned(&p.copy.pod)).collect();
        let is_served =
            |pod: &PodName| *pod == core.me.pod || assigned.iter().any(|p| p.copy.pod == *pod);
        let mut live_assigned =
            core.state().assigned.iter().filter(|pod| core.liveness.is_live(pod));
        if enough(&assigned) && live_assigned.all(is_served) && !core.state().assigned.is_empty() {
            kept = assigned;
        }

        let needs_fence = self.peers.iter().any(|p| matches!(p.state, PeerState::Proposed(_)));
        let is_change = !added.is_empty() || kept.len() < self.in_sync().count();
        (is_change || needs_fence).then(|| kept.iter().map(|peer| peer.copy.clone()).collect())
    }

    pub fn propose_in_sync_change(&mut self, core: &mut Core) {
        if !core.shard_state.may_propose(core.now) {
            return;
        }
        if let Some(mut in_sync) = self.desired_in_sync(core) {
            for peer in self.peers.iter_mut().filter(|peer| peer.state == PeerState::Joining) {
                if in_sync.contains(&peer.copy) {
                    peer.state = PeerState::Proposed(core.version());
                }
            }
            in_sync.insert(0, core.me.clone());
            core.propose(|next| next.in_sync = in_sync);
        } else if core.shard_state.store_needs_repair(core.now) {
            core.propose(|_| {});
        }
    }

    /// The replicas that could take over, in the operator's order of preference.
    pub fn handoff_candidates<'a>(&'a self, core: &'a Core) -> impl Iterator<Item = &'a Peer> {
        let on = |pod: &PodName| self.in_sync().find(|peer| peer.copy.pod == *pod);
        core.state().assigned.iter().filter_map(on).filter(|peer| peer.is_healthy(core))
    }

    /// The replicas to ask to take over: any if this copy is going away, or else only the preferred
    /// primary.
    fn due_handoff_candidates<'a>(&'a self, core: &'a Core) -> impl Iterator<Item = &'a Peer> {
        let is_going_away = core.is_shutting_down || !core.is_assigned(&core.me.pod);
        let preferred = core.state().assigned.first();
        self.handoff_candidates(core).filter(move |peer| {
            is_going_away || (Some(&peer.copy.pod) == preferred && peer.list.is_some())
        })
    }

    /// Sends `TakeOver` if a handoff is due. The primary keeps serving until the state store
    /// confirms the new one, so a refusal costs nothing.
    pub fn hand_off(&mut self, core: &mut Core) {
        if core.now < self.hand_off_at {
            return;
        }
        // Each retry goes to the next candidate, in case the last one is shutting down too.
        let rotation = (core.now.as_millis() / NOTIFY_INTERVAL.as_millis()) as usize;
        let is_first_attempt = core.now >= self.hand_off_at + NOTIFY_INTERVAL;
        let count = self.due_handoff_candidates(core).count().max(1);
        let choice = if is_first_attempt { 0 } else { rotation % count };
        let candidate = self.due_handoff_candidates(core).nth(choice);
        if let Some(candidate) = candidate.map(|peer| peer.copy.clone()) {
            self.hand_off_at = core.now + NOTIFY_INTERVAL;
            core.send_to(&candidate, Body::TakeOver);
        }
    }

    pub fn is_membership_quiescent(&self, core: &Core) -> bool {
        let is_stuck = !core.liveness.has_quorum || self.is_below_min_in_sync(core);
        let is_quiescent = |peer: &Peer| {
            let is_lost = !core.liveness.is_live(&peer.copy.pod);
            peer.state == PeerState::InSync
                && if is_lost || peer.is_gone { is_stuck } else { peer.is_caught_up() }
        };
        self.peers.iter().all(is_quiescent)
            && self.desired_in_sync(core).is_none()
            && self.due_handoff_candidates(core).next().is_none()
    }
}
