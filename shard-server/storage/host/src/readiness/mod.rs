//! The readiness probe: whether this pod should get client traffic. A pod is ready only once its
//! copies are in sync. The PodDisruptionBudget counts only ready pods, so it protects the data even
//! while the operator is down.

mod rules;
mod service;
#[cfg(test)]
mod tests;

use sakuin_cluster::{IndexMeta, PodName, ShardState};
use sakuin_cluster_store::PodList;

use self::rules::ServiceView;
use crate::Host;
use crate::failure_detector::Connectivity;

#[derive(Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Stopping,
    /// Some of its copies are not back in sync yet.
    CatchingUp,
    /// It cannot talk to these pods, which are ready.
    CutOff(Vec<PodName>),
}

impl Host {
    pub fn readiness(&self) -> Readiness {
        let is_deleted = self.cluster().members.get(&self.name).is_some_and(|it| it.terminating);
        if is_deleted || self.shutting_down.is_cancelled() {
            return Readiness::Stopping;
        }
        if self.is_catching_up() {
            return Readiness::CatchingUp;
        }
        let Some(view) = self.service_view(&self.store.pod_list()).filter(ServiceView::is_cut_off)
        else {
            return Readiness::Ready;
        };
        let missing =
            view.peers.iter().filter(|(it, to)| it.is_ready && *to != Connectivity::Confirmed);
        Readiness::CutOff(missing.map(|(it, _)| it.name.clone()).collect())
    }

    /// `None` if the state store has no object for this pod.
    fn service_view(&self, pod_list: &PodList) -> Option<ServiceView> {
        let me = pod_list.readiness().find(|it| it.name == self.name)?;
        let connectivity = self.failure_detector.connectivity().borrow().clone();
        let peers = pod_list.readiness().filter(|it| it.name != self.name).map(|peer| {
            let connectivity =
                connectivity.get(&peer.name).copied().unwrap_or(Connectivity::Unsure);
            (peer, connectivity)
        });
        let mut is_excluded = self.is_excluded.lock();
        let view = ServiceView::new(me, peers.collect(), *is_excluded);
        *is_excluded = view.is_excluded;
        Some(view)
    }

    /// Copies that are new to this pod do not count: the shard is no worse off for their absence.
    fn is_catching_up(&self) -> bool {
        let cluster = self.cluster();
        // If every pod is catching up, the first by name is ready anyway, so that the Service is
        // not empty.
        let mut others =
            cluster.members.values().filter(|it| it.name != self.name && self.is_live(&it.name));
        if others.clone().next().is_some() && others.all(|it| !it.ready && it.name > self.name) {
            return false;
        }
        let is_behind =
            |index: &IndexMeta| index.table.shards.iter().any(|it| self.is_behind(index, it));
        cluster.indices().any(|index| is_behind(index))
    }

    fn is_behind(&self, index: &IndexMeta, shard: &ShardState) -> bool {
        let key = index.key(shard.id);
        if !shard.assigned.contains(&self.name) || self.copy_table.read().new_copies.contains(&key)
        {
            return false;
        }
        let copy = self.copy(&key);
        let can_catch_up = |primary: &PodName| match *primary == self.name {
            true => !copy.as_ref().is_some_and(|copy| copy.has_failed()),
            false => self.is_live(primary),
        };
        copy.as_ref().is_none_or(|copy| copy.view().is_none())
            && shard.primary_pod().is_some_and(can_catch_up)
    }
}
