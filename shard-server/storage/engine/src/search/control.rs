//! State that the shards of one search on one pod share: cancellation, the hit count so far, and
//! the minimum competitive score.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use sakuin_limits::Cancellation;

use super::Result;

/// Deeper pages would spend more on sharing scores than they would save.
const MAX_SHARED_SCORES: usize = 1000;

/// Each shard may be queried under one control only once, and all their hits must go to the same
/// page: a shard skips counting and scoring that earlier shards' results make unnecessary.
#[derive(Debug)]
pub struct SearchControl {
    cancellation: Cancellation,
    counted: AtomicU64,
    /// How many hits the shards must find between them, if they share scores.
    page_end: Option<usize>,
    /// Descending.
    best_scores: Mutex<Vec<f32>>,
}

impl Default for SearchControl {
    fn default() -> Self {
        Self::new(None)
    }
}

impl SearchControl {
    pub fn new(deadline: Option<Instant>) -> Self {
        let (counted, page_end, best_scores) = Default::default();
        Self { cancellation: Cancellation::new(deadline), counted, page_end, best_scores }
    }

    pub fn cancellation(&self) -> &Cancellation {
        &self.cancellation
    }

    /// Lets the shards share their scores, to find the best `hits` between them.
    pub fn sharing(self, hits: usize) -> Self {
        Self { page_end: (1..=MAX_SHARED_SCORES).contains(&hits).then_some(hits), ..self }
    }

    /// Adds the count and the scores that shards on other pods have found for the same page.
    pub fn follow(&self, counted: u64, scores: impl Iterator<Item = f32>) {
        self.add_counted(counted);
        self.add_scores(scores);
    }

    pub fn cancel(&self) {
        self.cancellation.cancel();
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        Ok(self.cancellation.check()?)
    }

    /// Matches that finished shards have counted.
    pub(super) fn counted(&self) -> u64 {
        self.counted.load(Relaxed)
    }

    pub(super) fn add_counted(&self, count: u64) {
        self.counted.fetch_add(count, Relaxed);
    }

    /// The minimum competitive score: a lower one cannot be on the page.
    pub(super) fn score_threshold(&self) -> f32 {
        let last = self.page_end.and_then(|end| self.best_scores.lock().get(end - 1).copied());
        last.unwrap_or(f32::NEG_INFINITY)
    }

    pub(super) fn add_scores(&self, scores: impl Iterator<Item = f32>) {
        if let Some(end) = self.page_end {
            let mut best = self.best_scores.lock();
            best.extend(scores);
            best.sort_by(|left, right| right.total_cmp(left));
            best.truncate(end);
        }
    }
}
