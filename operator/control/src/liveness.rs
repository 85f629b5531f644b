//! Tracks which pods are up, and how long each of the others has been down.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use sakuin_cluster::PodName;
use sakuin_crds::Pod;

/// Kept in memory only. A new operator restarts every timer, which can only delay a rebuild.
pub struct PodLiveness {
    started: Timestamp,
    now: Timestamp,
    up: HashSet<PodName>,
    left_at: HashMap<PodName, Timestamp>,
}

impl PodLiveness {
    pub fn new(now: Timestamp) -> Self {
        Self { started: now, now, up: HashSet::new(), left_at: HashMap::new() }
    }

    pub fn observe(&mut self, pods: &[&Pod], now: Timestamp) {
        let up = pods.iter().filter(|pod| pod.is_running() && !pod.is_terminating());
        let up: HashSet<_> = up.map(|pod| pod.name()).collect();
        self.left_at.extend(self.up.difference(&up).map(|pod| (pod.clone(), now)));
        self.left_at.retain(|pod, _| !up.contains(pod));
        (self.up, self.now) = (up, now);
    }

    /// The time until the next pod will have been down for `seconds`, if any.
    pub fn until_next_expiry(&self, seconds: u32) -> Option<SignedDuration> {
        let since = self.left_at.values().chain([&self.started]);
        since.map(|since| self.remaining(*since, seconds)).filter(|it| it.is_positive()).min()
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.now
    }

    pub(crate) fn is_up(&self, pod: &PodName) -> bool {
        self.up.contains(pod)
    }

    pub(crate) fn has_been_away_for(&self, pod: &PodName, seconds: u32) -> bool {
        let since = self.left_at.get(pod).unwrap_or(&self.started);
        !self.is_up(pod) && !self.remaining(*since, seconds).is_positive()
    }

    fn remaining(&self, since: Timestamp, seconds: u32) -> SignedDuration {
        SignedDuration::from_secs(seconds.into()) - self.now.duration_since(since)
    }
}
