//! Keeps the copying of files from taking the disk and network away from requests.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::PodName;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

const CONCURRENT_RECOVERIES: usize = 8;
/// Builds take long, so they have turns of their own and never hold up a recovery.
const CONCURRENT_BUILDS: usize = 4;
/// From one peer. Each takes a connection, and hundreds of shards can refresh at one moment.
const CONCURRENT_CHUNKS: usize = 24;

/// Shared by all the recoveries onto one pod.
pub(crate) struct Throttle {
    turns: Semaphore,
    build_turns: Semaphore,
    chunk_turns: Mutex<HashMap<PodName, Arc<Semaphore>>>,
    /// When the bytes received so far will have been paid for.
    paid_at: Mutex<Instant>,
}

impl Default for Throttle {
    fn default() -> Self {
        Self {
            turns: Semaphore::new(CONCURRENT_RECOVERIES),
            build_turns: Semaphore::new(CONCURRENT_BUILDS),
            chunk_turns: Mutex::default(),
            paid_at: Mutex::new(Instant::now()),
        }
    }
}

impl Throttle {
    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.turns.acquire().await.ok()
    }

    pub async fn build_turn(&self) -> Option<SemaphorePermit<'_>> {
        self.build_turns.acquire().await.ok()
    }

    pub async fn chunk_turn(&self, from: &PodName) -> Option<OwnedSemaphorePermit> {
        let new = || Arc::new(Semaphore::new(CONCURRENT_CHUNKS));
        let turns = self.chunk_turns.lock().entry(from.clone()).or_insert_with(new).clone();
        turns.acquire_owned().await.ok()
    }

    /// Waits until `bytes` more fit under the rate. A rate of zero is no limit.
    pub async fn admit(&self, bytes: usize, per_second: u64) {
        if per_second > 0 {
            sleep_until(self.reserve(Instant::now(), bytes, per_second)).await;
        }
    }

    fn reserve(&self, now: Instant, bytes: usize, per_second: u64) -> Instant {
        let mut paid_at = self.paid_at.lock();
        let start = now.max(*paid_at);
        *paid_at = start + Duration::from_secs_f64(bytes as f64 / per_second as f64);
        start
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn bytes_are_spread_out_and_idle_time_is_not_saved_up() {
        let (throttle, now) = (Throttle::default(), Instant::now());
        let starts = [(); 3].map(|()| throttle.reserve(now, 50 << 20, 100 << 20) - now);
        assert_eq!(starts, [0, 500, 1_000].map(Duration::from_millis));

        let later = now + Duration::from_secs(60);
        assert_eq!(throttle.reserve(later, 100 << 20, 100 << 20), later);
        assert_eq!(throttle.reserve(later, 1, 100 << 20), later + Duration::from_secs(1));
    }

    #[tokio::test]
    async fn a_slow_peer_holds_up_only_its_own_chunks() {
        let (throttle, [slow, other]) = (Throttle::default(), ["a", "b"].map(PodName::from));
        let turn = |from| throttle.chunk_turn(from).now_or_never().flatten();
        let taken: Vec<_> = std::iter::from_fn(|| turn(&slow)).collect();
        assert_eq!(taken.len(), CONCURRENT_CHUNKS);
        assert!(turn(&other).is_some());
        drop(taken);
        assert!(turn(&slow).is_some());
    }
}
