//! The model test's simulated shard servers: they update shard state by the rules of the
//! replication protocol.

use sakuin_cluster::{CopyRef, PodName, ShardState, Term, min_in_sync};

use super::Model;

impl Model {
    pub(super) fn run_servers(&mut self) {
        for me in self.some_pods() {
            if self.pods[&me].is_running {
                self.serve(&me);
            }
        }
    }

    fn serve(&mut self, me: &PodName) {
        let mut is_behind = false;
        for uuid in self.maps.keys().cloned().collect::<Vec<_>>() {
            let Some(mut status) = self.maps[&uuid].status.clone() else { continue };
            let mut indices = self.indices.values();
            let index = indices.find(|it| it.uuid().is_some_and(|it| it.as_str() == uuid));
            if status.deleted {
                self.volumes.get_mut(me).unwrap().copies.retain(|(index, _), _| *index != uuid);
                status.purged.insert(me.clone());
            } else if let Some(needed) = index.map(|index| min_in_sync(index.replicas())) {
                for shard in status.table.iter_mut().flat_map(|table| &mut table.shards) {
                    is_behind |= self.host(me, &uuid, shard, needed);
                }
            }
            self.maps.get_mut(&uuid).unwrap().status = Some(status);
        }
        self.pods.get_mut(me).unwrap().is_ready |= !is_behind;
        let Some(status) = &mut self.cluster.status else { return };
        status.survey.reported.insert(me.clone());
        if status.draining.contains(me) && self.volumes[me].copies.is_empty() {
            status.emptied.insert(me.clone());
        }
    }

    /// Whether the copy is on its pod's volume.
    pub(super) fn exists(&self, uuid: &str, shard: &ShardState, copy: &CopyRef) -> bool {
        let volume = self.volumes.get(&copy.pod).filter(|it| !it.claim.is_terminating);
        volume.is_some_and(|it| it.copies.get(&(uuid.into(), shard.id)) == Some(&copy.id))
    }

    /// The in-sync copies that answer.
    pub(super) fn live_copies(&self, uuid: &str, shard: &ShardState) -> Vec<CopyRef> {
        let is_live =
            |copy: &&CopyRef| self.is_running(&copy.pod) && self.exists(uuid, shard, copy);
        shard.in_sync.iter().filter(is_live).cloned().collect()
    }

    fn is_running(&self, pod: &PodName) -> bool {
        self.pods.get(pod).is_some_and(|pod| pod.is_running)
    }

    /// One step for one shard. Returns whether the pod's copy has yet to catch up.
    fn host(&mut self, me: &PodName, uuid: &str, shard: &mut ShardState, needed: usize) -> bool {
        let (key, live) = ((uuid.to_owned(), shard.id), self.live_copies(uuid, shard));
        let has_primary = shard.primary.as_ref().is_some_and(|it| live.contains(it));
        if let Some(mine) = live.iter().find(|copy| copy.pod == *me).cloned() {
            let is_preferred =
                shard.assigned.iter().find(|pod| live.iter().any(|it| it.pod == **pod));
            if !has_primary || (is_preferred == Some(me) && shard.primary_pod() != Some(me)) {
                (shard.primary, shard.term) = (Some(mine), shard.term.next());
            }
            if shard.primary_pod() == Some(me) && live.len() >= needed {
                let is_wanted =
                    |copy: &&CopyRef| copy.pod == *me || shard.assigned.contains(&copy.pod);
                let wanted: Vec<_> = live.iter().filter(is_wanted).cloned().collect();
                let mut up = shard.assigned.iter().filter(|pod| self.is_running(pod));
                let is_served = up.all(|pod| wanted.iter().any(|copy| copy.pod == *pod));
                shard.in_sync = if is_served && wanted.len() >= needed { wanted } else { live };
            }
            return false;
        }
        if !shard.assigned.contains(me) {
            if shard.in_sync_on(me).is_none() {
                self.volumes.get_mut(me).unwrap().copies.remove(&key);
            }
            return false;
        }
        let starts = shard.term == Term(0) && shard.assigned.first() == Some(me);
        let is_emptied = self.cluster.status.as_ref().is_some_and(|it| it.emptied.contains(me));
        if !(starts || has_primary) || is_emptied || self.rng.bool() {
            return has_primary && self.volumes[me].copies.contains_key(&key);
        }
        let copy = CopyRef { pod: me.clone(), id: self.new_id().as_str().into() };
        self.volumes.get_mut(me).unwrap().copies.insert(key, copy.id.clone());
        shard.in_sync.retain(|old| old.pod != *me);
        shard.in_sync.push(copy.clone());
        if starts {
            (shard.primary, shard.term) = (Some(copy), Term(1));
        }
        false
    }
}
