//! Fills a shard of a restored index from its snapshot, before it has had a primary.
//!
//! An open copy of such a shard may elect itself, so none is opened until it has been filled. The
//! first pod does that, and the others then recover from it as any new replica would.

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

/// Which pods are live changes without a new state of the cluster.
const LOOK_EVERY: Duration = Duration::from_secs(1);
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
    #[error("another pod is to fill the shard")]
    Relieved,
    #[error("the volume is nearly full")]
    NoRoom,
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
    /// Whether the copy may be opened. If not, this has waited, and is to be asked again.
    pub(crate) async fn restore_if_due(
        self: &Arc<Self>,
        index: &IndexMeta,
        key: &ShardKey,
    ) -> bool {
        let Some(origin) = awaited(index, key) else { return true };
        let (host, copy) = (self.clone(), key.clone());
        let record = blocking(move || host.volume.record(&copy)).await;
        // It has been open before, and may hold writes that an old ShardMap knows nothing of.
        if !matches!(record, Ok(None)) {
            return true;
        }
        let mut backoff = RETRY_BACKOFF;
        while self.is_to_fill(key) {
            match self.fill(index, key, &origin).await {
                Ok(()) => return true,
                Err(RestoreError::Relieved) => return false,
                Err(error) => self.snapshots.report_failure(key, &error).await,
            }
            let _ = self.unless_relieved(key, sleep(backoff.next_delay())).await;
        }
        let mut states = self.store.state();
        let has_changed =
            states.wait_for(|it| it.hosted_by_uuid(&key.index).map(Arc::as_ref) != Some(index));
        let _ = timeout(LOOK_EVERY, has_changed).await;
        false
    }

    /// The same pod that would start the shard if it were an empty one.
    fn is_to_fill(&self, key: &ShardKey) -> bool {
        let (cluster, reach) = (self.cluster(), self.liveness.reach());
        let is_awaited =
            cluster.index_by_uuid(&key.index).and_then(|it| awaited(it, key)).is_some();
        let assigned = cluster.shard(key).map_or(&[][..], |shard| &shard.assigned);
        is_awaited
            && assigned.iter().find(|pod| !reach.quorate || reach.is_live(pod)) == Some(&self.name)
    }

    /// Never for work on the disk, which would go on after it was dropped.
    async fn unless_relieved<T>(
        &self,
        key: &ShardKey,
        work: impl Future<Output = T>,
    ) -> Result<T, RestoreError> {
        let relieved = async {
            while self.is_to_fill(key) {
                sleep(LOOK_EVERY).await;
            }
        };
        tokio::select! {
            biased;
            () = relieved => Err(RestoreError::Relieved),
            output = work => Ok(output),
        }
    }

    async fn fill(
        &self,
        index: &IndexMeta,
        key: &ShardKey,
        origin: &RestoreOrigin,
    ) -> Result<(), RestoreError> {
        let _turn = self.unless_relieved(key, self.throttle.turn()).await?;
        let saved =
            self.unless_relieved(key, self.snapshots.open(index, key.shard, origin)).await??;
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
            if self.volume.room() == 0 {
                return Err(RestoreError::NoRoom);
            }
            part = Some(self.unless_relieved(key, saved.read(file, offset)).await??);
        }
        Ok(blocking(move || shard.start_from(list).map(|()| drop(download))).await?)
    }
}

fn awaited(index: &IndexMeta, key: &ShardKey) -> Option<RestoreOrigin> {
    let shard = index.table.get(key.shard)?;
    RestoreOrigin::of(&index.definition).filter(|origin| origin.has_yet_to_fill(shard))
}
