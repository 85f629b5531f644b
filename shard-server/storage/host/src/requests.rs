//! What the rest of the node may ask of the copies on this pod.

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

/// When a write is answered, with respect to becoming searchable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refresh {
    #[default]
    No,
    /// After the next scheduled refresh.
    WaitFor,
    /// After a refresh of its own, or one shared with other writes.
    Now,
}

/// Logs and replicates a batch, and says where it is in the log.
pub type Propose<'a> = &'a mut dyn FnMut(Bytes) -> Result<Position, HostError>;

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
            match tokio::time::timeout(MAX_REFRESH_WAIT, primary.shown(index)).await {
                Ok(shown) => shown,
                Err(_) => primary.refresh_through(index).await,
            }
        }
    }
}

impl Host {
    /// Runs `work` on the write pool. It may propose an entry in each turn with the writer,
    /// and must then apply it. Returns once they are on the disk of every in-sync copy.
    pub async fn write<T: Send + 'static>(
        &self,
        shard: &ShardKey,
        refresh: Refresh,
        work: impl FnOnce(&Writer, Propose) -> Result<T, HostError> + Send + 'static,
    ) -> Result<T, HostError> {
        let primary = self.primary(shard).await?;
        primary.admit()?;
        self.relieve_buffers().await;
        let writing = primary.clone();
        let (logged, output) = self.pools.write.try_run(move || writing.run(work)).await??;
        let Some(index) = logged else { return Ok(output) };
        await_visibility(&primary, index, refresh).await.map_err(HostError::after_logging)?;
        Ok(output)
    }

    /// Returns once every write that has had its turn with the writer is committed. It needs no
    /// room on the disk beyond the reserve, and is not refused under load.
    pub async fn commit_all(&self, shard: &ShardKey) -> Result<(), HostError> {
        let primary = self.primary(shard).await?;
        primary.check_not_paused()?;
        let logging = primary.clone();
        let log_empty_entry = |writer: &Writer, propose: Propose| {
            let turn = writer.begin()?;
            turn.apply(propose(Bytes::new())?, 0, &Bytes::new())?.finish();
            Ok(())
        };
        let (logged, ()) = self.pools.write.run(move || logging.run(log_empty_entry)).await??;
        primary.committed(logged.unwrap_or_default()).await
    }

    /// Reads the primary's latest state. `work` also says which log entry its answer rests on,
    /// and the answer is held until that is committed and no other primary can have outdated it.
    pub async fn read<T>(
        &self,
        shard: &ShardKey,
        work: impl FnOnce(&Writer) -> (u64, T),
    ) -> Result<T, HostError> {
        let primary = self.primary(shard).await?;
        let (rests_on, output) = work(&primary.writer);
        primary.confirm_read(LogIndex(rests_on)).await?;
        Ok(output)
    }

    /// Makes every acknowledged write searchable on every searchable copy.
    pub async fn refresh(&self, shard: &ShardKey) -> Result<(), HostError> {
        let primary = self.primary(shard).await?;
        primary.check_not_paused()?;
        primary.refresh().await
    }

    /// Refreshes, and has every copy put its segments on disk and trim its log.
    pub async fn flush(&self, shard: &ShardKey) -> Result<(), HostError> {
        self.primary(shard).await?.flush_all().await
    }

    pub async fn force_merge(&self, shard: &ShardKey, goal: MergeGoal) -> Result<(), HostError> {
        let primary = self.primary(shard).await?;
        // A merge goes on if its client gives up.
        let merged = self.runtime.spawn(primary.force_merge(goal));
        merged.await.unwrap_or(Err(HostError::NotPrimary))
    }

    /// The list that searches of this pod's copy should use.
    pub fn view(&self, shard: &ShardKey) -> Result<(ListId, Arc<View>), HostError> {
        self.slots.read().get(shard).and_then(|copy| copy.view()).ok_or(HostError::NoCopy)
    }

    /// The current list of every copy that serves.
    pub fn views(&self) -> Vec<(ShardKey, Arc<View>)> {
        self.slots
            .read()
            .open()
            .filter_map(|copy| Some((copy.key.clone(), copy.view()?.1)))
            .collect()
    }

    /// Stays the same for as long as [`Self::views`] does.
    pub fn list_changes(&self) -> u64 {
        self.list_changes.load(SeqCst)
    }

    /// A list that is current, or was until a few seconds ago.
    pub fn view_of(&self, shard: &ShardKey, list: ListId) -> Result<Arc<View>, HostError> {
        self.slots
            .read()
            .get(shard)
            .ok_or(HostError::NoCopy)?
            .view_of(list)
            .ok_or(HostError::ListGone)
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
