//! What the shards of one search on one pod share.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use parking_lot::Mutex;

use super::{Result, SearchError};

/// Deeper pages would spend more on sharing scores than they would save.
const MOST_SHARED_SCORES: usize = 1000;

/// Each shard may be queried under one `Control` only once, and all their hits must go to the
/// same page: a shard skips what earlier ones have made needless.
#[derive(Debug, Default)]
pub struct Control {
    deadline: Option<Instant>,
    is_cancelled: AtomicBool,
    counted: AtomicU64,
    /// Descending.
    best_scores: Mutex<Vec<f32>>,
}

impl Control {
    pub fn new(deadline: Option<Instant>) -> Self {
        Self { deadline, ..Self::default() }
    }

    /// Takes in what shards on other pods have found for the same page of `limit` hits.
    pub fn follow(&self, counted: u64, scores: impl Iterator<Item = f32>, limit: usize) {
        self.add_counted(counted);
        self.add_scores(scores, limit);
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled.load(Relaxed) {
            return Err(SearchError::Cancelled);
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(SearchError::TimedOut);
        }
        Ok(())
    }

    /// Matches that finished shards have counted.
    pub(super) fn counted(&self) -> u64 {
        self.counted.load(Relaxed)
    }

    pub(super) fn add_counted(&self, count: u64) {
        self.counted.fetch_add(count, Relaxed);
    }

    /// A lower score cannot be among the best `limit`.
    pub(super) fn score_floor(&self, limit: usize) -> f32 {
        self.best_scores.lock().get(limit.wrapping_sub(1)).copied().unwrap_or(f32::NEG_INFINITY)
    }

    pub(super) fn add_scores(&self, scores: impl Iterator<Item = f32>, limit: usize) {
        if limit <= MOST_SHARED_SCORES {
            let mut best = self.best_scores.lock();
            best.extend(scores);
            best.sort_by(|left, right| right.total_cmp(left));
            best.truncate(limit);
        }
    }
}
