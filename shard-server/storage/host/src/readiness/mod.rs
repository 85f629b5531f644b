//! Whether the pod should get clients. The disruption budget counts only pods that are ready, so a
//! pod's copies must be in sync for that, which holds even while there is no operator.

mod rules;
mod service;
#[cfg(test)]
mod tests;

use sakuin_cluster::{IndexMeta, PodName, ShardState};
use sakuin_cluster_store::PodList;

use self::rules::View;
use crate::Host;
use crate::liveness::Contact;

#[derive(Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Stopping,
    /// Some of its copies are yet to be back in sync.
    CatchingUp,
    /// It cannot talk to these pods, which are ready.
    CutOff(Vec<PodName>),
}

impl Host {
    pub fn readiness(&self) -> Readiness {
        let is_deleted = self.cluster().members.get(&self.name).is_some_and(|it| it.terminating);
        if is_deleted || self.leaving.is_cancelled() {
            return Readiness::Stopping;
        }
        if self.is_catching_up() {
            return Readiness::CatchingUp;
        }
        let Some(view) = self.service_view(&self.store.pod_list()).filter(View::is_cut_off) else {
            return Readiness::Ready;
        };
        let missing = view.peers.iter().filter(|(it, to)| it.is_ready && *to != Contact::Confirmed);
        Readiness::CutOff(missing.map(|(it, _)| it.name.clone()).collect())
    }

    /// `None` if the Store has no object for this pod.
    fn service_view(&self, roster: &PodList) -> Option<View> {
        let me = roster.readiness().find(|it| it.name == self.name)?;
        let contacts = self.liveness.contacts().borrow().clone();
        let peers = roster.readiness().filter(|it| it.name != self.name).map(|peer| {
            let contact = contacts.get(&peer.name).copied().unwrap_or(Contact::Unsure);
            (peer, contact)
        });
        let mut is_excluded = self.is_excluded.lock();
        let view = View::new(me, peers.collect(), *is_excluded);
        *is_excluded = view.is_excluded;
        Some(view)
    }

    /// Copies that are new to this pod do not count: the shard is no worse off for their absence.
    fn is_catching_up(&self) -> bool {
        let cluster = self.cluster();
        // If every pod were catching up, none would get requests that all of them can answer.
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
        if !shard.assigned.contains(&self.name) || self.slots.read().newcomers.contains(&key) {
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
