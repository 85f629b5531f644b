//! Fills a shard of a restored index from its snapshot, before it has had a primary.
//!
//! An open copy of such a shard may elect itself, so none is opened until it has been filled. The
//! first pod does that, and the others then recover from it as any new replica would.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use sakuin_cluster::backup::Origin;
use sakuin_cluster::{IndexMeta, ShardKey};
use sakuin_cluster_store::{RestoreState, StoreError};
use sakuin_engine::disk::FsDir;
use sakuin_engine::shard::{SegmentList, Shard};
use sakuin_snapshot::{Repository, SavedShard};
use tokio::time::{sleep, timeout};

use super::{Host, blocking};

/// Which pods are live changes without a new state of the cluster.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error("another pod is to fill the shard")]
    Relieved,
    #[error("repository [{0}] is not registered")]
    NoRepository(String),
    #[error("the snapshot does not have the shard, or one of its files")]
    NotSaved,
    #[error("the volume is nearly full")]
    NoRoom,
    #[error("[{0}] in the repository is damaged: its checksum does not match")]
    Damaged(String),
    #[error(transparent)]
    Repository(#[from] sakuin_snapshot::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Engine(sakuin_engine::Error),
}

impl From<sakuin_engine::Error> for Stop {
    fn from(error: sakuin_engine::Error) -> Self {
        match error {
            sakuin_engine::Error::DamagedInTransit(file) => Self::Damaged(file),
            other => Self::Engine(other),
        }
    }
}

impl Host {
    /// Whether this pod hears from most of the running pods.
    pub(crate) fn is_quorate(&self) -> bool {
        self.liveness.reach().quorate
    }

    /// Whether the copy may be opened. If not, this has waited, and is to be asked again.
    pub(super) async fn restore_if_due(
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
        let mut pause = FIRST_PAUSE;
        while self.is_to_fill(key) {
            match self.fill(index, key, &origin).await {
                Ok(()) => return true,
                Err(Stop::Relieved) => return false,
                Err(error) => self.report_failure(key, &error).await,
            }
            let _ = self.unless_relieved(key, sleep(pause)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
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
    ) -> Result<T, Stop> {
        let relieved = async {
            while self.is_to_fill(key) {
                sleep(LOOK_EVERY).await;
            }
        };
        tokio::select! {
            biased;
            () = relieved => Err(Stop::Relieved),
            output = work => Ok(output),
        }
    }

    async fn fill(&self, index: &IndexMeta, key: &ShardKey, origin: &Origin) -> Result<(), Stop> {
        let _turn = self.unless_relieved(key, self.throttle.turn()).await?;
        let (repository, saved) =
            self.unless_relieved(key, self.find_saved(index, key, origin)).await??;
        let list =
            SegmentList::import(&BASE64_STANDARD.decode(&saved.list).map_err(|_| Stop::NotSaved)?)?;
        let path = self.volume.path(key);
        let shard = blocking(move || {
            let dir = FsDir::open(path)?;
            // What an earlier attempt has downloaded stays, and is checked.
            Shard::start_over(&*dir)?;
            Shard::open(dir)
        });
        let shard = shard.await?;
        let (mut download, mut part) = (shard.download(&list.files()), None::<bytes::Bytes>);
        loop {
            let step = blocking(move || download.advance(part.as_deref()));
            let next;
            (next, download) = step.await?;
            let Some((file, offset)) = next else { break };
            if self.volume.room() == 0 {
                return Err(Stop::NoRoom);
            }
            let name = file.to_string();
            let file = saved.files.iter().find(|it| it.name == name).ok_or(Stop::NotSaved)?;
            part = Some(self.unless_relieved(key, repository.download(file, offset)).await??);
        }
        Ok(blocking(move || shard.start_from(list).map(|()| drop(download))).await?)
    }

    async fn find_saved(
        &self,
        index: &IndexMeta,
        key: &ShardKey,
        origin: &Origin,
    ) -> Result<(Arc<Repository>, SavedShard), Stop> {
        self.store.backups_listed().await;
        let settings = match self.store.fetch_repository(&origin.repository).await {
            Err(StoreError::NotFound) => return Err(Stop::NoRepository(origin.repository.clone())),
            found => found?,
        };
        let repository = self.repositories.open(&settings).await?;
        let manifest = repository.shared_manifest(&origin.manifest).await?;
        let range = index.table.get(key.shard).map(|shard| shard.range);
        let indices = manifest.indices.iter();
        let same =
            indices.filter(|it| it.uuid == origin.index && it.routing == index.table.routing);
        let saved =
            same.flat_map(|it| &it.shards).find(|it| it.id == key.shard && Some(it.range) == range);
        Ok((repository, saved.cloned().ok_or(Stop::NotSaved)?))
    }

    async fn report_failure(&self, key: &ShardKey, error: &Stop) {
        tracing::warn!(shard = %key, %error, "cannot restore the shard");
        let why =
            format!("Shard {} cannot be restored, and will be tried again: {error}.", key.shard);
        if let Err(error) = self.store.report_restore(&key.index, &RestoreState::Failing(why)).await
        {
            tracing::debug!(%error, "cannot report a failing restore");
        }
    }
}

fn awaited(index: &IndexMeta, key: &ShardKey) -> Option<Origin> {
    let shard = index.table.get(key.shard)?;
    Origin::of(&index.definition).filter(|origin| origin.is_awaited_by(shard))
}
