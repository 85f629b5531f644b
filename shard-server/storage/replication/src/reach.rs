//! Which pods this one can talk to.

use std::collections::BTreeSet;

use sakuin_cluster::PodName;

/// One pod's opinion of the others. It may be wrong: nothing but availability depends on it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    /// The pods that are not known to be lost, this one among them.
    pub live: BTreeSet<PodName>,
    /// Whether enough of them answer for this pod to blame the rest rather than itself.
    pub quorate: bool,
}

impl Reach {
    /// Whether `answering` of `running` pods, counting this one, are enough. Of two pods either
    /// may act, and the Store breaks the tie.
    pub fn is_quorum(answering: usize, running: usize) -> bool {
        running <= 2 || answering * 2 > running
    }

    pub fn is_live(&self, pod: &PodName) -> bool {
        self.live.contains(pod)
    }
}
