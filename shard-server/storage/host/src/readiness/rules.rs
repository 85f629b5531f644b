//! Which pods stay in the Service when some cannot talk to each other. Pure.
//!
//! A pod becomes ready only if it can talk to every ready pod. A ready pod that loses another first
//! reports on its own object how many pods it reaches, and then marks the other as not ready. Both
//! writes are compare-and-swaps, so of two pods that blame each other at least one sees the other's
//! report. The one with the best report is never marked, so the Service is never left empty.

use std::cmp::Reverse;

use sakuin_cluster::PodName;
use sakuin_cluster_store::PodReadiness;

use crate::liveness::Contact;

/// What one pod knows.
pub(super) struct View {
    pub me: PodReadiness,
    pub peers: Vec<(PodReadiness, Contact)>,
    /// It is not ready for lack of contact with a ready pod, or was not and still lacks it. A
    /// kubelet can undo a mark before its probe has failed often enough.
    pub is_excluded: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// `None` takes the report back.
    Report(Option<usize>),
    Mark(PodName),
}

impl View {
    pub fn new(me: PodReadiness, peers: Vec<(PodReadiness, Contact)>, was_excluded: bool) -> Self {
        let lacks_contact = peers.iter().any(|(it, to)| it.is_ready && *to != Contact::Confirmed);
        let is_excluded = lacks_contact && (was_excluded || !me.is_ready);
        Self { me, peers, is_excluded }
    }

    /// A minority that has reported and is not marked stays: its peers are gone, or have no API.
    pub fn is_cut_off(&self) -> bool {
        let is_alone = self.lost().next().is_some() && self.is_minority();
        self.is_excluded || (is_alone && self.me.reaches.is_none())
    }

    pub fn next_step(&self) -> Option<Step> {
        let may_mark = self.me.is_ready && !self.is_excluded && self.lost().next().is_some();
        let report = may_mark.then(|| self.reached());
        if report != self.me.reaches {
            return Some(Step::Report(report));
        }
        if !may_mark || self.lost().any(|peer| rank(peer) > rank(&self.me)) {
            return None;
        }
        // A peer with no report may only be slow to write one, so a minority leaves it alone.
        let peer = self.lost().find(|peer| peer.reaches.is_some() || !self.is_minority())?;
        Some(Step::Mark(peer.name.clone()))
    }

    /// How many of the pods that it reaches have their turn to report before it.
    pub fn turn(&self) -> usize {
        self.ready_with(Contact::Confirmed).filter(|peer| peer.name < self.me.name).count()
    }

    pub fn lost(&self) -> impl Iterator<Item = &PodReadiness> {
        self.ready_with(Contact::Lost)
    }

    fn ready_with(&self, contact: Contact) -> impl Iterator<Item = &PodReadiness> {
        self.peers.iter().filter(move |(it, to)| it.is_ready && *to == contact).map(|(it, _)| it)
    }

    fn reached(&self) -> usize {
        1 + self.peers.iter().filter(|(_, to)| *to == Contact::Confirmed).count()
    }

    fn is_minority(&self) -> bool {
        let others =
            self.peers.iter().filter(|(it, to)| it.is_running && *to != Contact::Confirmed);
        self.reached() < others.count()
    }
}

fn rank(pod: &PodReadiness) -> (Option<usize>, Reverse<&PodName>) {
    (pod.reaches, Reverse(&pod.name))
}
