//! One shard's answer to the query phase.

use sakuin_plan::{Hit, Total};

/// Hits, best first.
pub(super) trait Ranking: Send + Sync {
    fn len(&self) -> usize;
    fn hit(&self, rank: usize) -> Hit;
    fn score(&self, rank: usize) -> Option<f32>;
    fn memory_used(&self) -> usize;
}

impl Ranking for Vec<Hit> {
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
}

/// The hits stay packed until asked for, so a deep page builds few of them.
pub struct ShardHits {
    pub total: Total,
    /// Set if scores lead the sort or are tracked.
    pub max_score: Option<f32>,
    pub terminated_early: bool,
    /// The deadline passed, so these are the hits found until then.
    pub timed_out: bool,
    pub(super) ranking: Box<dyn Ranking>,
}

impl ShardHits {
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
