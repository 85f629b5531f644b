//! The API of [`Host`] for the coordination crates: writes, real-time reads, refreshes, flushes,
//! force merges, search views and statistics of the copies on this pod.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use bytes::Bytes;
use sakuin_cluster::{IndexUuid, ShardKey};
use sakuin_engine::log::Position;
use sakuin_engine::segment::View;
use sakuin_engine::shard::{ListId, MergeGoal, Writer};
use sakuin_replication::LogIndex;
use serde::{Deserialize, Serialize};

use crate::copy::Primary;
use crate::{CopyStatus, Host, HostError, SegmentReport};

/// How long `wait_for` waits for a scheduled refresh before it forces one.
const MAX_REFRESH_WAIT: Duration = Duration::from_secs(30);

/// The `refresh` parameter of a write: whether its reply waits until it is searchable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refresh {
    #[default]
    No,
    /// After the next scheduled refresh.
    WaitFor,
    /// After a refresh of its own, or one shared with other writes.
    Now,
}

/// Appends a batch to the primary's log, starts to replicate it, and returns its position.
pub type AppendToLog<'a> = &'a mut dyn FnMut(Bytes) -> Result<Position, HostError>;

/// Waits until an entry is committed and, as `refresh` asks, searchable.
async fn await_visibility(
    primary: &Arc<Primary>,
    index: LogIndex,
    refresh: Refresh,
) -> Result<(), HostError> {
    primary.committed(index).await?;
    match refresh {
        Refresh::No => Ok(()),
        Refresh::Now => primary.refresh_through(index).await,
        Refresh::WaitFor => {
            match tokio::time::timeout(MAX_REFRESH_WAIT, primary.visible(index)).await {
                Ok(visible) => visible,
                Err(_) => primary.refresh_through(index).await,
            }
        }
    }
}

impl Host {
    /// Runs `work` on the write pool. Each time that it locks the writer, it may append one log
    /// entry, and must then apply it. Returns once those entries are durable on every in-sync copy.
    pub async fn write<T: Send + 'static>(
        &self,
        shard: &ShardKey,
        refresh: Refresh,
        work: impl FnOnce(&Writer, AppendToLog) -> Result<T, HostError> + Send + 'static,
    ) -> Result<T, HostError> {
        let primary = self.primary(shard).await?;
        primary.admit()?;
        self.enforce_buffer_limits().await;
        let writing = primary.clone();
        let (logged, output) = self.pools.write.try_run(move || writing.run(work)).await??;
        let Some(index) = logged else { return Ok(output) };
        await_visibility(&primary, index, refresh).await.map_err(HostError::after_logging)?;
        Ok(output)
    }

    /// Returns once every write that has already locked the writer is committed. It may use the
    /// volume's reserve, and is not refused under load.
    pub async fn commit_all(&self, shard: &ShardKey) -> Result<(), HostError> {
        let primary = self.primary(shard).await?;
        primary.check_not_paused()?;
        let logging = primary.clone();
        let log_empty_entry = |writer: &Writer, append: AppendToLog| {
            let guard = writer.begin()?;
            guard.apply(append(Bytes::new())?, 0, &Bytes::new())?.finish();
            Ok(())
        };
        let (logged, ()) = self.pools.write.run(move || logging.run(log_empty_entry)).await??;
        primary.committed(logged.unwrap_or_default()).await
    }

    /// A linearizable read of the primary's latest state. `work` also returns the log entry that
    /// its result depends on. The result is held until that entry is committed and the read lease
    /// covers the read.
    pub async fn read<T>(
        &self,
        shard: &ShardKey,
        work: impl FnOnce(&Writer) -> (u64, T),
    ) -> Result<T, HostError> {
        let primary = self.primary(shard).await?;
        let (depends_on, output) = work(&primary.writer);
        primary.confirm_read(LogIndex(depends_on)).await?;
        Ok(output)
    }

    /// Makes every acknowledged write searchable on every searchable copy.
    pub async fn refresh(&self, shard: &ShardKey) -> Result<(), HostError> {
        let primary = self.primary(shard).await?;
        primary.check_not_paused()?;
        primary.refresh().await
    }

    /// Refreshes, and makes every copy fsync its segments and trim its log.
    pub async fn flush(&self, shard: &ShardKey) -> Result<(), HostError> {
        self.primary(shard).await?.flush_all().await
    }

    pub async fn force_merge(&self, shard: &ShardKey, goal: MergeGoal) -> Result<(), HostError> {
        let primary = self.primary(shard).await?;
        // A merge goes on if its client gives up.
        let merged = self.runtime.spawn(primary.force_merge(goal));
        merged.await.unwrap_or(Err(HostError::NotPrimary))
    }

    /// The current list of this pod's copy.
    pub fn view(&self, shard: &ShardKey) -> Result<(ListId, Arc<View>), HostError> {
        self.copy_table.read().get(shard).and_then(|copy| copy.view()).ok_or(HostError::NoCopy)
    }

    /// The current list of every copy that serves.
    pub fn views(&self) -> Vec<(ShardKey, Arc<View>)> {
        self.copy_table
            .read()
            .open()
            .filter_map(|copy| Some((copy.key.clone(), copy.view()?.1)))
            .collect()
    }

    /// Stays the same for as long as [`Self::views`] does.
    pub fn list_changes(&self) -> u64 {
        self.list_changes.load(SeqCst)
    }

    /// A list that is current or was until a few seconds ago, or with none the current one. The copy
    /// then keeps its replaced lists for long enough for a fetch phase.
    pub fn search_view(
        &self,
        shard: &ShardKey,
        list: Option<ListId>,
    ) -> Result<(ListId, Arc<View>), HostError> {
        let view = self.copy_table.read().get(shard).ok_or(HostError::NoCopy)?.search_view(list);
        view.ok_or(if list.is_some() { HostError::ListGone } else { HostError::NoCopy })
    }

    pub fn statuses(&self, is_wanted: impl Fn(&IndexUuid) -> bool) -> Vec<(ShardKey, CopyStatus)> {
        let copies = self.open_copies().into_iter().filter(|copy| is_wanted(&copy.key.index));
        copies.map(|copy| (copy.key.clone(), copy.status())).collect()
    }

    pub fn segments(&self, shard: &ShardKey) -> Vec<SegmentReport> {
        self.copy(shard).and_then(|copy| copy.segments().ok()).unwrap_or_default()
    }

    pub(crate) async fn primary(&self, shard: &ShardKey) -> Result<Arc<Primary>, HostError> {
        let copy = self.copy(shard).ok_or(HostError::NotPrimary)?;
        match copy.primary() {
            Some(primary) => Ok(primary),
            None => copy.await_promotion().await.ok_or(HostError::NotPrimary),
        }
    }
}
