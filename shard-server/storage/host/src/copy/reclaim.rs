//! Reclaims a primary's disk and memory when no later write may come to do so: drops expired files,
//! merges away deleted documents, and compresses. Each task has a timer only while it has work left.

use std::sync::Arc;
use std::time::Duration;

use sakuin_engine::segment::ReduceSource;
use tokio::time::{sleep, timeout};

use super::Primary;
use crate::{HostError, now_ms};

/// Under steady writes, a refresh drops an expired file before this has passed.
const EXPIRY_GRACE: Duration = Duration::from_secs(2);
/// How long after a write the shard is checked for space to reclaim.
const RECLAIM_DELAY: Duration = Duration::from_secs(20);
/// Unrefreshed deletes and updates that hold this much trigger a refresh, whatever the interval.
const MAX_GARBAGE_BYTES: u64 = 1 << 20;

impl Primary {
    pub(super) async fn reclaim_on_schedule(self: &Arc<Self>) {
        tokio::join!(self.expire_on_schedule(), self.reclaim_after_writes());
    }

    async fn expire_on_schedule(self: &Arc<Self>) {
        let mut serving_since_ms = now_ms();
        loop {
            let Some(due_ms) = self.writer.next_expiry_ms(serving_since_ms) else {
                self.published.notified().await;
                continue;
            };
            let left = Duration::from_millis(due_ms.saturating_sub(now_ms()));
            let is_overdue = due_ms.saturating_add(EXPIRY_GRACE.as_millis() as u64) <= now_ms();
            if !is_overdue && timeout(left + EXPIRY_GRACE, self.published.notified()).await.is_ok()
            {
                continue;
            }
            let mut progress = self.copy.progress.subscribe();
            if progress.borrow().is_below_min_in_sync {
                let _ = progress.wait_for(|it| !it.is_below_min_in_sync).await;
                serving_since_ms = now_ms();
            }
            if self.expire(serving_since_ms).await.is_err() {
                sleep(EXPIRY_GRACE).await;
            }
        }
    }

    async fn expire(self: &Arc<Self>, serving_since_ms: u64) -> Result<(), HostError> {
        let _in_order = self.publishing.lock().await;
        let primary = self.clone();
        let expiring = self.copy.host.pools.refresh.run(move || {
            let expired = primary.writer.expire(serving_since_ms, now_ms());
            expired.inspect_err(|error| primary.fail(error))
        });
        if let Some(reader) = expiring.await?? {
            self.publish(reader).await?;
        }
        Ok(())
    }

    async fn reclaim_after_writes(self: &Arc<Self>) {
        // An earlier primary may have left something.
        if self.deleted_docs() == 0
            && !self.disables_source()
            && !self.writer.has_segments_to_compress()
        {
            self.needs_reclaim.notified().await;
        }
        loop {
            let last_write = || self.copy.inner.lock().machine.log().last().index;
            let before = last_write();
            sleep(RECLAIM_DELAY).await;
            match self.reclaim(last_write() == before).await {
                Ok(()) => self.needs_reclaim.notified().await,
                Err(error) => {
                    tracing::debug!(shard = %self.copy.key, %error, "cannot free space yet")
                }
            }
        }
    }

    async fn reclaim(self: &Arc<Self>, is_idle: bool) -> Result<(), HostError> {
        let primary = self.clone();
        // Until a refresh, the log has the whole sources, and searches hold the replaced documents.
        if self.writer.has_changes()
            && self.schedule.is_slower_than(RECLAIM_DELAY)
            && (self.disables_source()
                || self
                    .copy
                    .on_disk(move |_, _| Ok(primary.writer.unsealed_garbage_bytes()))
                    .await?
                    >= MAX_GARBAGE_BYTES)
        {
            self.refresh().await?;
        }
        self.start_merges();
        self.reclaim_segments().await?;
        self.compress_segments(is_idle).await
    }

    async fn compress_segments(self: &Arc<Self>, is_idle: bool) -> Result<(), HostError> {
        if is_idle && self.writer.has_segments_to_compress() {
            // A small merge that is under way would leave the fast form behind.
            let _ = self.merges.subscribe().wait_for(|running| *running == 0).await;
        }
        // Under writes there may always be more, so only what is here now is rewritten.
        for _ in 0..self.writer.sealed().list().segments.len() {
            let Some(merge) = self.writer.plan_compression(is_idle) else { break };
            self.merge_now(merge).await?;
        }
        Ok(())
    }

    /// Rewrites the segments that the merge policy, which goes by counts, would leave alone.
    pub(super) async fn reclaim_segments(self: &Arc<Self>) -> Result<(), HostError> {
        while self.deleted_docs() > 0 || self.has_unwanted_sources() {
            let primary = self.clone();
            let planning = self.copy.host.pools.background.run(move || {
                let reduces = primary.has_unwanted_sources() && primary.source_reducer().is_some();
                primary.writer.plan_reclaim(reduces).inspect_err(|error| primary.fail(error))
            });
            let Some(merge) = planning.await?? else { break };
            self.merge_now(merge).await?;
        }
        Ok(())
    }

    fn deleted_docs(&self) -> u64 {
        self.writer.sealed().list().segments.iter().map(|it| u64::from(it.deleted)).sum()
    }

    /// Reads the mapping without compiling it.
    fn disables_source(&self) -> bool {
        let index = self.copy.inner.lock().index.clone();
        let source = index.definition.mappings.get("_source");
        source.is_some_and(|it| it["enabled"] == false)
    }

    /// Release 0.1 stored whole sources even where `_source` was disabled.
    pub(super) fn has_unwanted_sources(&self) -> bool {
        let sealed = self.writer.sealed();
        self.disables_source()
            && sealed.view().segments().iter().any(|it| it.segment.has_whole_sources())
    }

    /// Blocks, to compile the mapping.
    pub(super) fn source_reducer(&self) -> Option<Box<ReduceSource>> {
        let definition =
            self.disables_source().then(|| self.copy.inner.lock().index.definition.clone())?;
        (self.copy.host.documents.source_reducer)(&definition)
    }
}
