//! Peer liveness: the failure detector's view of which pods are up, as input to the state machine.

use std::collections::BTreeSet;

use sakuin_cluster::PodName;

/// One pod's view of the others. It may be wrong: only availability depends on it, not safety.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PeerLiveness {
    /// The pods that are not known to be lost, including this one.
    pub live: BTreeSet<PodName>,
    /// Whether enough pods answer for this one to conclude that it is not itself the one cut off.
    pub has_quorum: bool,
}

impl PeerLiveness {
    /// Whether `answering` of `running` pods, counting this one, are a quorum. Of two pods either
    /// may act, and the state store's compare-and-swap breaks the tie.
    pub fn is_quorum(answering: usize, running: usize) -> bool {
        running <= 2 || answering * 2 > running
    }

    pub fn is_live(&self, pod: &PodName) -> bool {
        self.live.contains(pod)
    }
}
