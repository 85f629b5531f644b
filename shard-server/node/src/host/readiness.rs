//! Whether the pod's copies are in sync. The disruption budget counts only pods whose copies are,
//! which holds even while there is no operator.

use sakuin_cluster::{IndexMeta, PodName, ShardState};

use super::Host;

impl Host {
    /// Copies that are new to this pod do not count: the shard is no worse off for their absence.
    pub(crate) fn is_catching_up(&self) -> bool {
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
