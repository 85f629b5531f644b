//! The merge scheduler: starts a primary's segment merges and force merges, within limits of
//! concurrency and disk space. Replicas copy the merged segments.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use sakuin_engine::shard::{Merge, MergeGoal};
use sakuin_replication::ListVersion;

use super::Primary;
use crate::HostError;
use crate::calls::MaintenanceTask;
use crate::volume::SpaceReservation;

/// The most background merges of one shard at once. Several, so that a large one does not hold up
/// small ones.
const MAX_CONCURRENT: usize = 3;
/// Smaller merges are quick, so they skip the background pool and the replicas' prefetch.
const BACKGROUND_FROM_BYTES: u64 = 4 << 20;
/// With this many segments, refreshes wait for merges, and writers for refreshes.
const MAX_SEGMENTS: usize = 100;
const MAX_STALL: Duration = Duration::from_secs(5);
const PREFETCH_WAIT: Duration = Duration::from_secs(600);

/// Counts a merge for as long as it runs.
struct RunningMerge(Arc<Primary>);

impl RunningMerge {
    fn new(primary: &Arc<Primary>) -> Self {
        primary.merges.send_modify(|count| *count += 1);
        Self(primary.clone())
    }
}

impl Drop for RunningMerge {
    fn drop(&mut self) {
        self.0.merges.send_modify(|count| *count -= 1);
    }
}

impl Primary {
    pub(super) fn start_merges(self: &Arc<Self>) {
        while *self.merges.borrow() < MAX_CONCURRENT {
            let Some(merge) = self.writer.plan_merge(MergeGoal::Background) else { return };
            let Some(reservation) = self.reserve_space(&merge) else {
                return self.needs_reclaim.notify_one();
            };
            let (primary, running) = (self.clone(), RunningMerge::new(self));
            self.copy.spawn(async move {
                let merged =
                    primary.deposed.run_until_cancelled(primary.merge(merge).boxed()).await;
                drop((running, reservation));
                if matches!(merged, Some(Ok(_))) {
                    primary.start_merges();
                } else {
                    primary.needs_reclaim.notify_one();
                }
            });
        }
    }

    /// A merge that filled a volume would fail the log of every copy on it. It needs space for its
    /// output on each replica, and here for its temporary files as well.
    fn reserve_space(&self, merge: &Merge) -> Option<SpaceReservation> {
        let bytes = merge.output_bytes();
        self.copy.host.volume.reserve(bytes * 2).filter(|_| bytes < self.free_bytes_on_replicas())
    }

    pub(super) async fn merge_now(self: &Arc<Self>, merge: Merge) -> Result<(), HostError> {
        let _reservation = self.reserve_space(&merge).ok_or(HostError::DiskFull)?;
        let _running = RunningMerge::new(self);
        self.merge(merge).await.map(drop)
    }

    async fn merge(self: &Arc<Self>, mut merge: Merge) -> Result<ListVersion, HostError> {
        let (started, input_bytes) = (Instant::now(), merge.input_bytes());
        let (host, is_large) = (&self.copy.host, input_bytes >= BACKGROUND_FROM_BYTES);
        let pool =
            if is_large || merge.is_slow() { &host.pools.background } else { &host.pools.refresh };
        let primary = self.clone();
        let merging = pool.run(move || {
            if merge.has_whole_sources() {
                merge.reduce_sources(primary.source_reducer());
            }
            merge.run(&primary.cancelled).inspect_err(|error| {
                primary.fail(error);
                // To remove what it has written.
                primary.copy.start_housekeeping(&mut primary.copy.inner.lock());
            })
        });
        let merged = merging.await??;
        if is_large {
            // Otherwise every refresh would wait while the replicas copied it.
            let prefetch =
                MaintenanceTask::Prefetch { file: merged.file(), from: host.name.clone() };
            self.ask_replicas(prefetch, PREFETCH_WAIT).await;
        }
        let _in_order = self.publishing.lock().await;
        let primary = self.clone();
        let finishing = host.pools.refresh.run(move || {
            primary.writer.finish_merge(merged).inspect_err(|error| primary.fail(error))
        });
        let list = self.publish(finishing.await??).await?;
        let counters = &mut self.copy.inner.lock().counters;
        counters.merges += 1;
        counters.merged_bytes += input_bytes;
        counters.merge_nanos += started.elapsed().as_nanos() as u64;
        Ok(list)
    }

    pub(super) async fn let_merges_catch_up(&self) {
        let has_too_many = || self.writer.sealed().list().segments.len() >= MAX_SEGMENTS;
        if has_too_many() {
            let mut merges = self.merges.subscribe();
            let caught_up = merges.wait_for(|running| *running == 0 || !has_too_many());
            let _ = tokio::time::timeout(MAX_STALL, caught_up).await;
        }
    }

    pub async fn force_merge(self: Arc<Self>, goal: MergeGoal) -> Result<(), HostError> {
        let merged = self.deposed.run_until_cancelled(self.merge_until(goal).boxed()).await;
        merged.unwrap_or(Err(HostError::NotPrimary))
    }

    async fn merge_until(self: &Arc<Self>, goal: MergeGoal) -> Result<(), HostError> {
        self.refresh().await?;
        // Under steady writes the goal may never be met, so only what is here now is merged.
        for _ in 0..self.writer.sealed().list().segments.len() {
            let _ = self.merges.subscribe().wait_for(|running| *running == 0).await;
            let is_forced = matches!(goal, MergeGoal::MaxSegments(_));
            let upgrade = || is_forced.then(|| self.writer.plan_upgrade()).flatten();
            let Some(merge) = self.writer.plan_merge(goal).or_else(upgrade) else { break };
            self.merge_now(merge).await?;
        }
        if self.has_unwanted_sources() {
            self.reclaim_segments().await?;
        }
        let list = self.copy.inner.lock().machine.list().version;
        self.list_visible(list).await?;
        self.flush_all().await
    }
}
