//! Recovery throttling: limits the concurrency and bandwidth of file copying, so that it does not
//! starve requests of disk and network.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::PodName;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

const CONCURRENT_RECOVERIES: usize = 8;
/// Building a reshard's target shard takes long, so builds have their own permits and never hold up
/// a recovery.
const CONCURRENT_BUILDS: usize = 4;
/// The limit for each peer. Each request takes a connection, and hundreds of shards can refresh at
/// once.
const CONCURRENT_CHUNKS: usize = 24;

/// Shared by all the recoveries onto one pod.
pub(crate) struct Throttle {
    recoveries: Semaphore,
    builds: Semaphore,
    chunks: Mutex<HashMap<PodName, Arc<Semaphore>>>,
    /// When the bytes received so far will have fitted under the rate limit.
    next_start: Mutex<Instant>,
}

impl Default for Throttle {
    fn default() -> Self {
        Self {
            recoveries: Semaphore::new(CONCURRENT_RECOVERIES),
            builds: Semaphore::new(CONCURRENT_BUILDS),
            chunks: Mutex::default(),
            next_start: Mutex::new(Instant::now()),
        }
    }
}

impl Throttle {
    pub async fn recovery_permit(&self) -> Option<SemaphorePermit<'_>> {
        self.recoveries.acquire().await.ok()
    }

    pub async fn build_permit(&self) -> Option<SemaphorePermit<'_>> {
        self.builds.acquire().await.ok()
    }

    pub async fn chunk_permit(&self, from: &PodName) -> Option<OwnedSemaphorePermit> {
        let new = || Arc::new(Semaphore::new(CONCURRENT_CHUNKS));
        let permits = self.chunks.lock().entry(from.clone()).or_insert_with(new).clone();
        permits.acquire_owned().await.ok()
    }

    /// Waits until `bytes` more fit under the rate. A rate of zero is no limit.
    pub async fn admit(&self, bytes: usize, per_second: u64) {
        if per_second > 0 {
            sleep_until(self.reserve(Instant::now(), bytes, per_second)).await;
        }
    }

    fn reserve(&self, now: Instant, bytes: usize, per_second: u64) -> Instant {
        let mut next_start = self.next_start.lock();
        let start = now.max(*next_start);
        *next_start = start + Duration::from_secs_f64(bytes as f64 / per_second as f64);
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
        let permit = |from| throttle.chunk_permit(from).now_or_never().flatten();
        let taken: Vec<_> = std::iter::from_fn(|| permit(&slow)).collect();
        assert_eq!(taken.len(), CONCURRENT_CHUNKS);
        assert!(permit(&other).is_some());
        drop(taken);
        assert!(permit(&slow).is_some());
    }
}
