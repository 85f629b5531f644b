//! Uploads one shard's files to a snapshot repository. It runs on the shard's primary, and skips
//! the files that earlier snapshots have.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use sakuin_cluster::ShardKey;
use sakuin_context::host_error;
use sakuin_dsl::{Error, Result};
use sakuin_engine::shard::FileInfo;
use sakuin_host::PinnedList;
use sakuin_snapshot::{SavedFile, UploadSource};
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::BackupService;
use crate::repositories::{RepositoryHandle, RepositoryRef};

const CONCURRENT_FILES: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SaveShard {
    pub repository: RepositoryRef,
    pub snapshot: String,
    pub shard: ShardKey,
    /// The shard's files that earlier snapshots already have.
    pub known: Vec<SavedFile>,
    /// Whether an earlier attempt may have uploaded some of it.
    pub resumes: bool,
}

impl Call for SaveShard {
    const NAME: &'static str = "backup.save_shard";
    /// The shard's segment list, in base64, and its files.
    type Reply = Result<(String, Vec<SavedFile>)>;
}

impl Handle for SaveShard {
    type Service = BackupService;

    async fn handle(self, service: Arc<BackupService>) -> Self::Reply {
        let handle = self.repository.open(&service).await?;
        let pinned =
            service.context.host().pin_acknowledged(&self.shard).await.map_err(host_error)?;
        let (list, files) = pinned.list().export().map_err(|error| host_error(error.into()))?;
        let list = BASE64_STANDARD.encode(list);
        let files = stream::iter(files).map(|file| self.save(&handle, &pinned, file));
        tokio::select! {
            files = files.buffered(CONCURRENT_FILES).try_collect().boxed() => Ok((list, files?)),
            () = pinned.closed() => Err(Error::unavailable_shards("the copy has closed")),
        }
    }
}

impl SaveShard {
    async fn save(
        &self,
        handle: &RepositoryHandle,
        pinned: &PinnedList,
        info: FileInfo,
    ) -> Result<SavedFile> {
        let FileInfo { id, size, checksum } = info;
        let name = id.to_string();
        let is_same = |it: &&SavedFile| (&it.name, it.size, it.checksum) == (&name, size, checksum);
        if let Some(known) = self.known.iter().find(is_same) {
            return Ok(known.clone());
        }
        let key = format!("{}.{}.{name}", self.shard.index, self.shard.shard.0);
        let file = SavedFile { name, size, checksum, owner: self.snapshot.clone(), key };
        if self.resumes
            && handle.repository.has_uploaded(&file).await.map_err(handle.error_mapper())?
        {
            return Ok(file);
        }
        let uploaded = handle.repository.upload(&file, &PinnedFile(pinned, info)).await;
        if let Err(sakuin_snapshot::Error::Unreadable(_)) = uploaded {
            pinned.verify(info).await;
        }
        uploaded.map(|()| file).map_err(handle.error_mapper())
    }
}

struct PinnedFile<'a>(&'a PinnedList, FileInfo);

impl UploadSource for PinnedFile<'_> {
    async fn read(&self, offset: u64, length: u64) -> Option<Bytes> {
        self.0.read(&self.1, offset, length).await
    }
}
