//! The state of a reshard, and its transitions. Each is one compare-and-swap on the shard table.
//!
//! The target shards are built beside the source shards. To switch, the sources' primaries pause
//! writes under an attempt number, the targets catch up with the last writes, and
//! [`ShardTable::switch`] replaces the sources with the targets. A pause exists only in its
//! primary's memory, so the switch fails if any source has had a new primary since. A primary
//! resumes writes once it sees a later attempt, after which the switch fails as well.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Routing, ShardId, ShardState, ShardTable, Term};

/// A reshard in progress.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reshard {
    /// How documents will be hashed.
    pub routing: Routing,
    /// The target shards, in the order of their ranges.
    pub heirs: Vec<Heir>,
    /// Why the target shards can never catch up, and must be built again.
    #[serde(default)]
    pub failure: Option<String>,
}

/// A target shard: one of the new shards that a reshard builds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Heir {
    /// Its term is zero until its first pod has built it.
    pub shard: ShardState,
    /// How much of it has been built.
    pub percent: u8,
    /// What keeps it from being built.
    #[serde(default)]
    pub waiting_for: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReshardPhase {
    Waiting,
    Building,
    CatchingUp,
}

/// The serving shards of an index, in enough detail to recreate their ids and ranges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Layout {
    /// How documents are hashed.
    pub routing: Routing,
    /// The generation of their ids.
    pub generation: u32,
    /// How many there are.
    pub shards: u32,
}

impl ReshardPhase {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Building => "building",
            Self::CatchingUp => "catching_up",
        }
    }
}

impl Layout {
    /// The shards of this layout, not yet assigned to pods.
    pub fn new_shards(self) -> impl Iterator<Item = ShardState> {
        let ids = (0..).map(move |number| ShardId::new(self.generation, number));
        ids.zip(self.routing.ranges(self.shards)).map(|(id, range)| ShardState::new(id, range))
    }
}

impl Reshard {
    pub fn waiting_for(&self) -> Option<&str> {
        self.heirs.iter().find_map(|heir| heir.waiting_for.as_deref())
    }

    pub fn phase(&self) -> ReshardPhase {
        if self.waiting_for().is_some() {
            ReshardPhase::Waiting
        } else if self.heirs.iter().any(|heir| heir.shard.term == Term(0)) {
            ReshardPhase::Building
        } else {
            ReshardPhase::CatchingUp
        }
    }

    pub fn percent(&self) -> usize {
        let sum: usize = self.heirs.iter().map(|heir| usize::from(heir.percent)).sum();
        sum / self.heirs.len().max(1)
    }

    /// Whether every assigned copy of every target shard is in sync, so that a switch loses no
    /// copy.
    pub fn is_replicated(&self) -> bool {
        self.heirs.iter().all(|Heir { shard, .. }| {
            shard.primary.is_some()
                && shard.assigned.iter().all(|it| shard.in_sync_on(it).is_some())
        })
    }
}

impl ShardTable {
    pub fn layout(&self) -> Layout {
        let generation = self.shards.first().map_or(0, |shard| shard.id.generation());
        Layout { routing: self.routing, generation, shards: self.shards.len() as u32 }
    }

    pub fn heirs(&self) -> &[Heir] {
        self.reshard.as_ref().map_or(&[], |reshard| &reshard.heirs)
    }

    pub fn heir(&self, id: ShardId) -> Option<&Heir> {
        self.heirs().get(id.number() as usize).filter(|heir| heir.shard.id == id)
    }

    pub fn heir_mut(&mut self, id: ShardId) -> Option<&mut Heir> {
        let heir = self.reshard.as_mut()?.heirs.get_mut(id.number() as usize);
        heir.filter(|heir| heir.shard.id == id)
    }

    /// Whether the shard was replaced by a reshard, or was a target of one that was cancelled.
    pub fn has_retired(&self, id: ShardId) -> bool {
        id.generation() <= self.last_generation && self.get(id).is_none()
    }

    /// The source shards of a target, each with the fraction of its documents that the target
    /// takes.
    pub fn sources_of(&self, heir: &ShardState) -> impl Iterator<Item = (&ShardState, f64)> {
        let slots = self.reshard.as_ref().map_or(0, |reshard| reshard.routing.slots);
        let range = heir.range;
        self.shards.iter().filter_map(move |source| {
            let (part, whole) = match slots == self.routing.slots {
                true => (range.overlap(source.range), source.range.width()),
                false => (range.width(), slots),
            };
            (part > 0 && whole > 0).then(|| (source, f64::from(part) / f64::from(whole)))
        })
    }

    /// Starts to build this many shards, in place of any that were being built.
    pub fn begin_reshard(&mut self, shards: u32) {
        self.cancel_reshard();
        self.last_generation += 1;
        let routing = self.routing.for_shards(shards);
        let new = Layout { routing, generation: self.last_generation, shards }.new_shards();
        self.reshard = Some(Reshard { routing, heirs: Vec::new(), failure: None });
        let heirs = new.map(|shard| {
            let taken = self.sources_of(&shard).map(|(source, share)| source.bytes as f64 * share);
            let shard = ShardState { bytes: taken.sum::<f64>() as u64, ..shard };
            Heir { shard, percent: 0, waiting_for: None }
        });
        self.reshard = Some(Reshard { routing, heirs: heirs.collect(), failure: None });
    }

    pub fn cancel_reshard(&mut self) {
        self.reshard = None;
        self.switch_attempt += 1;
    }

    /// Begins an attempt to switch to this generation of target shards, unless it has been
    /// cancelled.
    pub fn begin_switch(&mut self, generation: u32) -> Option<u64> {
        self.heir(ShardId::new(generation, 0))?;
        self.switch_attempt += 1;
        Some(self.switch_attempt)
    }

    /// Makes sure that the attempt can no longer succeed.
    pub fn abandon_switch(&mut self, attempt: u64) {
        self.switch_attempt = self.switch_attempt.max(attempt + 1);
    }

    /// Replaces the source shards with the targets, or else abandons the attempt. `paused` has the
    /// term in which each source paused, and the targets must hold all that the sources had then.
    pub fn switch(&mut self, attempt: u64, paused: &[Term]) -> bool {
        let is_still_paused = self.switch_attempt == attempt
            && self.shards.iter().map(|shard| &shard.term).eq(paused);
        let Some(reshard) = self.reshard.take_if(|it| is_still_paused && it.is_replicated()) else {
            self.abandon_switch(attempt);
            return false;
        };
        self.routing = reshard.routing;
        self.shards = reshard.heirs.into_iter().map(|heir| heir.shard).collect();
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CopyRef;

    fn ready_to_switch(from: u32, to: u32) -> ShardTable {
        let mut table = ShardTable::new(Routing::new(from), from);
        table.begin_reshard(to);
        for heir in &mut table.reshard.as_mut().unwrap().heirs {
            heir.shard.primary = Some(CopyRef { pod: "a".into(), id: "1".into() });
        }
        table
    }

    #[test]
    fn every_document_of_a_target_shard_is_on_one_of_its_sources() {
        for (from, to) in [(3, 7), (7, 2), (6, 9), (1, 1024), (5, 1000), (1024, 3)] {
            let mut table = ready_to_switch(from, to);
            let (before, attempt) = (table.clone(), table.begin_switch(1).unwrap());
            assert!(table.switch(attempt, &vec![Term(0); from as usize]) && table.is_complete());
            for id in (0..300).map(|id| id.to_string()) {
                let (old, new) = (before.route(&id, None), table.route(&id, None));
                assert!(before.sources_of(new).any(|(source, _)| source.id == old.id));
                assert!(table.has_retired(old.id) && !before.has_retired(new.id));
            }
        }
    }

    #[test]
    fn a_switch_fails_once_a_source_may_have_taken_another_write() {
        let interruptions: [fn(&mut ShardTable); 4] = [
            |table| table.shards[1].term = Term(1),
            |table| table.abandon_switch(table.switch_attempt),
            |table| table.begin_reshard(5),
            |table| table.heir_mut(ShardId::new(1, 0)).unwrap().shard.assigned.push("b".into()),
        ];
        for interrupt in interruptions {
            let mut table = ready_to_switch(2, 3);
            let attempt = table.begin_switch(1).unwrap();
            interrupt(&mut table);
            assert!(!table.switch(attempt, &[Term(0); 2]));
            assert!(table.shards.len() == 2 && table.switch_attempt > attempt);
        }
    }
}
