//! The rules, free of I/O, for which pods stay in the Kubernetes Service during a network
//! partition.
//!
//! A pod becomes ready only if it can talk to every ready pod. A ready pod that loses a peer first
//! reports, in its own annotation, how many pods it reaches, and then marks the peer as not ready.
//! Both writes are compare-and-swaps, so of two pods that blame each other at least one sees the
//! other's report. The pod that reaches the most is never marked, so the Service is never left
//! empty.

use std::cmp::Reverse;

use sakuin_cluster::PodName;
use sakuin_cluster_store::PodReadiness;

use crate::failure_detector::Connectivity;

/// One pod's view of every pod's readiness, and of its own connectivity to them.
pub(super) struct ServiceView {
    pub me: PodReadiness,
    pub peers: Vec<(PodReadiness, Connectivity)>,
    /// This pod cannot talk to some ready pod, and has been not ready at some time since. That is
    /// remembered because a kubelet can undo a mark before the probe has failed often enough.
    pub is_excluded: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Write how many pods this one reaches. `None` removes the annotation.
    ReportReachable(Option<usize>),
    MarkNotReady(PodName),
}

impl ServiceView {
    pub fn new(
        me: PodReadiness,
        peers: Vec<(PodReadiness, Connectivity)>,
        was_excluded: bool,
    ) -> Self {
        let lacks_connectivity =
            peers.iter().any(|(it, to)| it.is_ready && *to != Connectivity::Confirmed);
        let is_excluded = lacks_connectivity && (was_excluded || !me.is_ready);
        Self { me, peers, is_excluded }
    }

    /// Whether the probe should fail. A pod in a minority stays ready if it has reported and nobody
    /// has marked it: its peers are down, or cannot reach the API server.
    pub fn is_cut_off(&self) -> bool {
        let is_alone = self.lost().next().is_some() && self.is_minority();
        self.is_excluded || (is_alone && self.me.reaches.is_none())
    }

    pub fn next_step(&self) -> Option<Step> {
        let may_mark = self.me.is_ready && !self.is_excluded && self.lost().next().is_some();
        let report = may_mark.then(|| self.reached());
        if report != self.me.reaches {
            return Some(Step::ReportReachable(report));
        }
        if !may_mark || self.lost().any(|peer| rank(peer) > rank(&self.me)) {
            return None;
        }
        // A peer with no report may only be slow to write one, so a minority leaves it alone.
        let peer = self.lost().find(|peer| peer.reaches.is_some() || !self.is_minority())?;
        Some(Step::MarkNotReady(peer.name.clone()))
    }

    /// How many reachable ready pods report before this one, in order of name.
    pub fn report_order(&self) -> usize {
        self.ready_with(Connectivity::Confirmed).filter(|peer| peer.name < self.me.name).count()
    }

    pub fn lost(&self) -> impl Iterator<Item = &PodReadiness> {
        self.ready_with(Connectivity::Lost)
    }

    fn ready_with(&self, connectivity: Connectivity) -> impl Iterator<Item = &PodReadiness> {
        self.peers
            .iter()
            .filter(move |(it, to)| it.is_ready && *to == connectivity)
            .map(|(it, _)| it)
    }

    fn reached(&self) -> usize {
        1 + self.peers.iter().filter(|(_, to)| *to == Connectivity::Confirmed).count()
    }

    fn is_minority(&self) -> bool {
        let others =
            self.peers.iter().filter(|(it, to)| it.is_running && *to != Connectivity::Confirmed);
        self.reached() < others.count()
    }
}

fn rank(pod: &PodReadiness) -> (Option<usize>, Reverse<&PodName>) {
    (pod.reaches, Reverse(&pod.name))
}
