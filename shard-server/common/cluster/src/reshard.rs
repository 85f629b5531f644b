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
    #[serde(rename = "heirs")]
    pub targets: Vec<TargetShard>,
    /// Why the target shards can never catch up, and must be built again.
    #[serde(default)]
    pub failure: Option<String>,
}

/// A target shard: one of the new shards that a reshard builds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetShard {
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
pub struct ShardLayout {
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

impl ShardLayout {
    /// The shards of this layout, not yet assigned to pods.
    pub fn new_shards(self) -> impl Iterator<Item = ShardState> {
        let ids = (0..).map(move |number| ShardId::new(self.generation, number));
        ids.zip(self.routing.ranges(self.shards)).map(|(id, range)| ShardState::new(id, range))
    }
}

impl Reshard {
    pub fn waiting_for(&self) -> Option<&str> {
        self.targets.iter().find_map(|target| target.waiting_for.as_deref())
    }

    pub fn phase(&self) -> ReshardPhase {
        if self.waiting_for().is_some() {
            ReshardPhase::Waiting
        } else if self.targets.iter().any(|target| target.shard.term == Term(0)) {
            ReshardPhase::Building
        } else {
            ReshardPhase::CatchingUp
        }
    }

    pub fn percent(&self) -> usize {
        let sum: usize = self.targets.iter().map(|target| usize::from(target.percent)).sum();
        sum / self.targets.len().max(1)
    }

    /// Whether every assigned copy of every target shard is in sync, so that a switch loses no
    /// copy.
    pub fn is_replicated(&self) -> bool {
        self.targets.iter().all(|TargetShard { shard, .. }| {
            shard.primary.is_some()
                && shard.assigned.iter().all(|it| shard.in_sync_on(it).is_some())
        })
    }
}

impl ShardTable {
    pub fn layout(&self) -> ShardLayout {
        let generation = self.shards.first().map_or(0, |shard| shard.id.generation());
        ShardLayout { routing: self.routing, generation, shards: self.shards.len() as u32 }
    }

    pub fn target_shards(&self) -> &[TargetShard] {
        self.reshard.as_ref().map_or(&[], |reshard| &reshard.targets)
    }

    pub fn target_shard(&self, id: ShardId) -> Option<&TargetShard> {
        self.target_shards().get(id.number() as usize).filter(|target| target.shard.id == id)
    }

    pub fn target_shard_mut(&mut self, id: ShardId) -> Option<&mut TargetShard> {
        let target = self.reshard.as_mut()?.targets.get_mut(id.number() as usize);
        target.filter(|target| target.shard.id == id)
    }

    /// Whether the shard was replaced by a reshard, or was a target of one that was cancelled.
    pub fn has_retired(&self, id: ShardId) -> bool {
        id.generation() <= self.last_generation && self.get(id).is_none()
    }

    /// The source shards of a target, each with the fraction of its documents that the target
    /// takes.
    pub fn sources_of(&self, target: &ShardState) -> impl Iterator<Item = (&ShardState, f64)> {
        let slots = self.reshard.as_ref().map_or(0, |reshard| reshard.routing.slots);
        let range = target.range;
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
        let new = ShardLayout { routing, generation: self.last_generation, shards }.new_shards();
        self.reshard = Some(Reshard { routing, targets: Vec::new(), failure: None });
        let targets = new.map(|shard| {
            let taken = self.sources_of(&shard).map(|(source, share)| source.bytes as f64 * share);
            let shard = ShardState { bytes: taken.sum::<f64>() as u64, ..shard };
            TargetShard { shard, percent: 0, waiting_for: None }
        });
        self.reshard = Some(Reshard { routing, targets: targets.collect(), failure: None });
    }

    pub fn cancel_reshard(&mut self) {
        self.reshard = None;
        self.switch_attempt += 1;
    }

    /// Begins an attempt to switch to this generation of target shards, unless it has been
    /// cancelled.
    pub fn begin_switch(&mut self, generation: u32) -> Option<u64> {
        self.target_shard(ShardId::new(generation, 0))?;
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
        self.shards = reshard.targets.into_iter().map(|target| target.shard).collect();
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
        for target in &mut table.reshard.as_mut().unwrap().targets {
            target.shard.primary = Some(CopyRef { pod: "a".into(), id: "1".into() });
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
            |table| {
                table.target_shard_mut(ShardId::new(1, 0)).unwrap().shard.assigned.push("b".into())
            },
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
