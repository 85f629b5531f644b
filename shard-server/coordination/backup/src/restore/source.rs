//! Downloads a shard's files from a snapshot repository, for the pod that is restoring the shard.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::future::BoxFuture;
use sakuin_cluster::backup::RestoreOrigin;
use sakuin_cluster::{IndexMeta, ShardId, ShardKey};
use sakuin_cluster_store::{ClusterStore, RestoreState, StoreError};
use sakuin_engine::shard::{FileId, SegmentList};
use sakuin_host::{RestoreError, SavedFiles, SnapshotSource};
use sakuin_snapshot::{Repository, RepositoryAccess, SavedShard};

/// The cluster's registered repositories, as a source of shards.
pub struct RepositorySource {
    pub store: ClusterStore,
    pub access: Arc<RepositoryAccess>,
}

struct ShardInRepository {
    repository: Arc<Repository>,
    saved: SavedShard,
    list: SegmentList,
}

#[derive(Debug, thiserror::Error)]
enum SourceError {
    #[error("repository [{0}] is not registered")]
    NoRepository(String),
    #[error("the snapshot does not have the shard, or one of its files")]
    NotSaved,
    #[error(transparent)]
    Repository(#[from] sakuin_snapshot::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<SourceError> for RestoreError {
    fn from(error: SourceError) -> Self {
        Self::Source(Box::new(error))
    }
}

impl RepositorySource {
    async fn find(
        &self,
        index: &IndexMeta,
        shard: ShardId,
        origin: &RestoreOrigin,
    ) -> Result<(Arc<Repository>, SavedShard), SourceError> {
        self.store.backups_listed().await;
        let settings = match self.store.fetch_repository(&origin.repository).await {
            Err(StoreError::NotFound) => {
                return Err(SourceError::NoRepository(origin.repository.clone()));
            }
            found => found?,
        };
        let repository = self.access.open(&settings).await?;
        let manifest = repository.shared_manifest(&origin.manifest).await?;
        let range = index.table.get(shard).map(|shard| shard.range);
        let indices = manifest.indices.iter();
        let same =
            indices.filter(|it| it.uuid == origin.index && it.routing == index.table.routing);
        let saved =
            same.flat_map(|it| &it.shards).find(|it| it.id == shard && Some(it.range) == range);
        Ok((repository, saved.cloned().ok_or(SourceError::NotSaved)?))
    }
}

impl SnapshotSource for RepositorySource {
    fn open<'a>(
        &'a self,
        index: &'a IndexMeta,
        shard: ShardId,
        origin: &'a RestoreOrigin,
    ) -> BoxFuture<'a, Result<Box<dyn SavedFiles>, RestoreError>> {
        Box::pin(async move {
            let (repository, saved) = self.find(index, shard, origin).await?;
            let encoded = BASE64_STANDARD.decode(&saved.list).map_err(|_| SourceError::NotSaved)?;
            let list = SegmentList::import(&encoded)?;
            Ok(Box::new(ShardInRepository { repository, saved, list }) as Box<dyn SavedFiles>)
        })
    }

    fn report_failure<'a>(
        &'a self,
        key: &'a ShardKey,
        error: &'a RestoreError,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            tracing::warn!(shard = %key, %error, "cannot restore the shard");
            let why = format!(
                "Shard {} cannot be restored, and will be tried again: {error}.",
                key.shard
            );
            if let Err(error) =
                self.store.report_restore(&key.index, &RestoreState::Failing(why)).await
            {
                tracing::debug!(%error, "cannot report a failing restore");
            }
        })
    }
}

impl SavedFiles for ShardInRepository {
    fn list(&self) -> &SegmentList {
        &self.list
    }

    fn read(&self, file: FileId, offset: u64) -> BoxFuture<'_, Result<Bytes, RestoreError>> {
        Box::pin(async move {
            let name = file.to_string();
            let file =
                self.saved.files.iter().find(|it| it.name == name).ok_or(SourceError::NotSaved)?;
            Ok(self.repository.download(file, offset).await.map_err(SourceError::from)?)
        })
    }
}
