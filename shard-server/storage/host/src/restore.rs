//! Restores a shard from a snapshot: downloads its files from the repository before the shard has
//! its first primary.
//!
//! An open copy of such a shard could elect itself while empty, so none is opened until the
//! download is done. The first assigned pod downloads, and the others then recover from it like any
//! new replica.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use sakuin_backoff::Backoff;
use sakuin_cluster::backup::RestoreOrigin;
use sakuin_cluster::{IndexMeta, ShardId, ShardKey};
use sakuin_engine::disk::FsDir;
use sakuin_engine::shard::{FileId, SegmentList, Shard};
use tokio::time::{sleep, timeout};

use crate::{Host, blocking};

/// Peer liveness changes without a new cluster state, so it is polled.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_BACKOFF: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(60));

/// Where a shard's files come from when it is restored. The host knows nothing of repositories.
pub trait SnapshotSource: Send + Sync {
    /// Finds what the snapshot that `origin` names has of a shard.
    fn open<'a>(
        &'a self,
        index: &'a IndexMeta,
        shard: ShardId,
        origin: &'a RestoreOrigin,
    ) -> BoxFuture<'a, Result<Box<dyn SavedFiles>, RestoreError>>;

    /// Tells users that an attempt has failed.
    fn report_failure<'a>(
        &'a self,
        shard: &'a ShardKey,
        error: &'a RestoreError,
    ) -> BoxFuture<'a, ()>;
}

/// One shard of a snapshot.
pub trait SavedFiles: Send + Sync {
    fn list(&self) -> &SegmentList;

    /// The part of a file that starts at `offset`.
    fn read(&self, file: FileId, offset: u64) -> BoxFuture<'_, Result<Bytes, RestoreError>>;
}

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("another pod is to restore the shard")]
    Reassigned,
    #[error("the volume is nearly full")]
    NoSpace,
    #[error("[{0}] in the repository is damaged: its checksum does not match")]
    Damaged(String),
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    Engine(sakuin_engine::Error),
}

impl From<sakuin_engine::Error> for RestoreError {
    fn from(error: sakuin_engine::Error) -> Self {
        match error {
            sakuin_engine::Error::DamagedInTransit(file) => Self::Damaged(file),
            other => Self::Engine(other),
        }
    }
}

impl Host {
    /// Returns whether the copy may be opened. If not, it has already waited, and should be called
    /// again.
    pub(crate) async fn restore_if_due(
        self: &Arc<Self>,
        index: &IndexMeta,
        key: &ShardKey,
    ) -> bool {
        let Some(origin) = pending_restore(index, key) else { return true };
        let (host, copy) = (self.clone(), key.clone());
        let record = blocking(move || host.volume.record(&copy)).await;
        // It has been open before, and may hold writes that an old ShardMap knows nothing of.
        if !matches!(record, Ok(None)) {
            return true;
        }
        let mut backoff = RETRY_BACKOFF;
        while self.is_restorer(key) {
            match self.restore_shard(index, key, &origin).await {
                Ok(()) => return true,
                Err(RestoreError::Reassigned) => return false,
                Err(error) => self.snapshots.report_failure(key, &error).await,
            }
            let _ = self.unless_reassigned(key, sleep(backoff.next_delay())).await;
        }
        let mut states = self.store.state();
        let has_changed =
            states.wait_for(|it| it.hosted_by_uuid(&key.index).map(Arc::as_ref) != Some(index));
        let _ = timeout(POLL_INTERVAL, has_changed).await;
        false
    }

    /// Whether this pod downloads the shard. It is the pod that would start an empty shard.
    fn is_restorer(&self, key: &ShardKey) -> bool {
        let (cluster, liveness) = (self.cluster(), self.failure_detector.liveness());
        let is_awaited =
            cluster.index_by_uuid(&key.index).and_then(|it| pending_restore(it, key)).is_some();
        let assigned = cluster.shard(key).map_or(&[][..], |shard| &shard.assigned);
        is_awaited
            && assigned.iter().find(|pod| !liveness.has_quorum || liveness.is_live(pod))
                == Some(&self.name)
    }

    /// Abandons `work` if another pod becomes the one to restore. Not for disk work, which would
    /// continue after being dropped.
    async fn unless_reassigned<T>(
        &self,
        key: &ShardKey,
        work: impl Future<Output = T>,
    ) -> Result<T, RestoreError> {
        let reassigned = async {
            while self.is_restorer(key) {
                sleep(POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            biased;
            () = reassigned => Err(RestoreError::Reassigned),
            output = work => Ok(output),
        }
    }

    async fn restore_shard(
        &self,
        index: &IndexMeta,
        key: &ShardKey,
        origin: &RestoreOrigin,
    ) -> Result<(), RestoreError> {
        let _permit = self.unless_reassigned(key, self.throttle.recovery_permit()).await?;
        let saved =
            self.unless_reassigned(key, self.snapshots.open(index, key.shard, origin)).await??;
        let list = saved.list().clone();
        let path = self.volume.path(key);
        let shard = blocking(move || {
            let dir = FsDir::open(path)?;
            // What an earlier attempt has downloaded stays, and is checked.
            Shard::start_over(&*dir)?;
            Shard::open(dir)
        });
        let shard = shard.await?;
        let (mut download, mut part) = (shard.download(&list.files()), None::<Bytes>);
        loop {
            let step = blocking(move || download.advance(part.as_deref()));
            let next;
            (next, download) = step.await?;
            let Some((file, offset)) = next else { break };
            if self.volume.free_bytes() == 0 {
                return Err(RestoreError::NoSpace);
            }
            part = Some(self.unless_reassigned(key, saved.read(file, offset)).await??);
        }
        Ok(blocking(move || shard.start_from(list).map(|()| drop(download))).await?)
    }
}

fn pending_restore(index: &IndexMeta, key: &ShardKey) -> Option<RestoreOrigin> {
    let shard = index.table.get(key.shard)?;
    RestoreOrigin::of(&index.definition).filter(|origin| origin.has_yet_to_fill(shard))
}
