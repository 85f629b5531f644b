//! The shard table: each shard's hash range, assigned pods, primary term, primary and in-sync
//! copies.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CopyId, HashRange, PodName, Reshard, Routing, ShardId, Term};

/// One copy of a shard.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct CopyRef {
    /// The pod whose volume holds the copy.
    pub pod: PodName,
    /// The random id written beside the copy's files.
    pub id: CopyId,
}

/// The placement and replication state of one shard.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShardState {
    /// The shard's number, plus 10,000 for each reshard that was begun before it.
    pub id: ShardId,
    /// The hash slots of its documents.
    pub range: HashRange,
    /// Where its copies belong, the preferred primary first. The operator writes this.
    pub assigned: Vec<PodName>,
    /// Rises with each new primary. At zero, the first assigned pod starts the shard empty.
    pub term: Term,
    /// The copy that orders writes in this term.
    #[serde(default)]
    pub primary: Option<CopyRef>,
    /// The copies that hold every acknowledged write, the primary among them.
    pub in_sync: Vec<CopyRef>,
    /// Rises with each decision about the term, primary or in-sync copies, so that every decision
    /// is a real write, even one that changes nothing else.
    pub decisions: u64,
    /// A manual override: this pod's copy becomes primary, though it is stale or empty. The
    /// operator writes it, and that pod clears it.
    #[serde(default)]
    pub promote_stale: Option<PodName>,
    /// The last term that began with such a promotion, and so may lack acknowledged writes.
    #[serde(default)]
    pub forced_term: Term,
    /// Roughly the size of one copy, or zero until its primary has reported it.
    #[serde(default)]
    pub bytes: u64,
}

/// Elasticsearch's three colours, the worst first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Red,
    Yellow,
    Green,
}

impl Health {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Red => "red",
            Self::Yellow => "yellow",
            Self::Green => "green",
        }
    }
}

impl ShardState {
    /// A shard that has never been placed or written to.
    pub fn new(id: ShardId, range: HashRange) -> Self {
        let (assigned, in_sync) = (Vec::new(), Vec::new());
        Self {
            id,
            range,
            assigned,
            term: Term(0),
            primary: None,
            in_sync,
            decisions: 0,
            promote_stale: None,
            forced_term: Term(0),
            bytes: 0,
        }
    }

    pub fn primary_pod(&self) -> Option<&PodName> {
        self.primary.as_ref().map(|copy| &copy.pod)
    }

    pub fn in_sync_on(&self, pod: &PodName) -> Option<&CopyRef> {
        self.in_sync.iter().find(|copy| copy.pod == *pod)
    }

    /// The shard's health, given which pods are up.
    pub fn health(&self, replicas: u32, is_up: impl Fn(&PodName) -> bool) -> Health {
        if !self.primary_pod().is_some_and(&is_up) {
            return Health::Red;
        }
        let serving = self.in_sync.iter().filter(|copy| is_up(&copy.pod)).count();
        if serving > replicas as usize { Health::Green } else { Health::Yellow }
    }
}

/// All the shards of an index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShardTable {
    /// How documents are hashed.
    pub routing: Routing,
    /// The shards in the order of their ranges, which cover every slot.
    pub shards: Vec<ShardState>,
    /// The reshard in progress, with the target shards that will replace these.
    #[serde(default)]
    pub reshard: Option<Reshard>,
    /// The latest generation of shard ids that has been used.
    #[serde(default)]
    pub last_generation: u32,
    /// Numbers the attempts to switch to the target shards. Raising it aborts the attempt before.
    #[serde(default)]
    pub switch_attempt: u64,
}

impl ShardTable {
    pub fn new(routing: Routing, shards: u32) -> Self {
        let numbered = (0..).map(ShardId).zip(routing.ranges(shards));
        Self::of(routing, numbered.map(|(id, range)| ShardState::new(id, range)).collect())
    }

    pub fn of(routing: Routing, shards: Vec<ShardState>) -> Self {
        let last_generation = shards.iter().map(|it| it.id.generation()).max().unwrap_or(0);
        Self { routing, shards, reshard: None, last_generation, switch_attempt: 0 }
    }

    /// Whether every slot has exactly one shard. Routing relies on it, so readers check it first.
    pub fn is_complete(&self) -> bool {
        let end = self.shards.iter().try_fold(0, |next, shard| {
            (shard.range.start == next && shard.range.end > next).then_some(shard.range.end)
        });
        !self.shards.is_empty() && end == Some(self.routing.slots)
    }

    /// Whether every shard has had a primary.
    pub fn has_started(&self) -> bool {
        self.shards.iter().all(|shard| shard.term > Term(0))
    }

    /// The serving shards, followed by the target shards of any reshard.
    pub fn all(&self) -> impl Iterator<Item = &ShardState> {
        self.shards.iter().chain(self.target_shards().iter().map(|target| &target.shard))
    }

    pub fn get(&self, id: ShardId) -> Option<&ShardState> {
        let found = self.shards.get(id.number() as usize).filter(|shard| shard.id == id);
        let found = found.or_else(|| self.target_shard(id).map(|target| &target.shard));
        found.or_else(|| self.all().find(|shard| shard.id == id))
    }

    pub fn get_mut(&mut self, id: ShardId) -> Option<&mut ShardState> {
        let position = id.number() as usize;
        if self.shards.get(position).is_some_and(|shard| shard.id == id) {
            return self.shards.get_mut(position);
        }
        if self.target_shard(id).is_some() {
            return self.target_shard_mut(id).map(|target| &mut target.shard);
        }
        let targets =
            self.reshard.iter_mut().flat_map(|it| &mut it.targets).map(|it| &mut it.shard);
        self.shards.iter_mut().chain(targets).find(|shard| shard.id == id)
    }

    /// Roughly the size of one copy of every shard.
    pub fn bytes(&self) -> u64 {
        self.shards.iter().map(|shard| shard.bytes).fold(0, u64::saturating_add)
    }

    /// The shard that has a slot. One past the last slot wraps around.
    pub fn at_slot(&self, slot: u32) -> &ShardState {
        &self.shards[self.position_of(slot % self.routing.slots.max(1))]
    }

    /// The shard that a document belongs to.
    pub fn route(&self, id: &str, routing: Option<&str>) -> &ShardState {
        &self.shards[self.position_of(self.routing.slot(id, routing))]
    }

    /// The shards that can hold documents with this routing value.
    pub fn route_search(&self, routing: &str) -> impl Iterator<Item = &ShardState> + use<'_> {
        let mut positions: Vec<_> =
            self.routing.slots_of(routing).map(|slot| self.position_of(slot)).collect();
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().map(|position| &self.shards[position])
    }

    fn position_of(&self, slot: u32) -> usize {
        self.shards.partition_point(|shard| shard.range.end <= slot)
    }
}
