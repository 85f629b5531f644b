//! One shard's result of the query phase: its top hits and its total, with their memory accounted
//! for.

use sakuin_limits::memory::Reservation;
use sakuin_plan::{Hit, SortValue, Total};

use crate::search::Result;

/// Sort values up to this length are not counted: the limits on page size bound their memory.
const SHORT_VALUE_BYTES: usize = 128;
/// A sort value is held three times: in its shard's hits, in the pod's response, and in a message
/// or the page.
const COPIES: usize = 3;

/// The size of a value that is long enough to be counted, or else 0.
pub(super) fn long_bytes(value: &SortValue) -> usize {
    match value {
        SortValue::Bytes(bytes) if bytes.len() > SHORT_VALUE_BYTES => bytes.len(),
        _ => 0,
    }
}

/// Hits, best first.
pub(super) trait RankedHits: Send + Sync {
    fn len(&self) -> usize;
    fn hit(&self, rank: usize) -> Hit;
    fn score(&self, rank: usize) -> Option<f32>;
    fn memory_used(&self) -> usize;
    /// The sum of [`long_bytes`] over the values of every hit.
    fn long_bytes(&self) -> usize;
}

impl RankedHits for Vec<Hit> {
    fn len(&self) -> usize {
        self.len()
    }

    fn hit(&self, rank: usize) -> Hit {
        self[rank].clone()
    }

    fn score(&self, rank: usize) -> Option<f32> {
        self[rank].score
    }

    fn memory_used(&self) -> usize {
        size_of_val(self.as_slice())
    }

    fn long_bytes(&self) -> usize {
        self.iter().flat_map(|hit| hit.sort.iter().chain(&hit.group)).map(long_bytes).sum()
    }
}

/// The hits stay packed until asked for, so a deep page builds few of them.
pub struct ShardHits {
    pub total: Total,
    /// Set if scores lead the sort or are tracked.
    pub max_score: Option<f32>,
    pub terminated_early: bool,
    /// The deadline passed, so these are the hits found until then.
    pub timed_out: bool,
    pub(super) ranking: Box<dyn RankedHits>,
    pub(super) memory: Reservation,
}

impl ShardHits {
    pub(super) fn reserve_long_values(&mut self) -> Result<()> {
        Ok(self.memory.cover(COPIES * self.ranking.long_bytes())?)
    }

    pub fn len(&self) -> usize {
        self.ranking.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `rank` counts from 0, and must be below `len`.
    pub fn hit(&self, rank: usize) -> Hit {
        self.ranking.hit(rank)
    }

    pub fn hits(&self) -> impl ExactSizeIterator<Item = Hit> + '_ {
        (0..self.len()).map(|rank| self.hit(rank))
    }

    pub fn memory_used(&self) -> usize {
        self.ranking.memory_used()
    }
}
