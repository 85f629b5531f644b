//! Holds a primary's files while a snapshot reads them.

use std::sync::Arc;

use bytes::Bytes;
use sakuin_cluster::ShardKey;
use sakuin_engine::shard::{FileInfo, SegmentList, ShardReader};
use sakuin_replication::LogIndex;

use super::LocalCopy;
use crate::{Host, HostError};

/// A list whose files stay on the disk. The copy cannot be removed until this is dropped.
pub struct HeldList {
    copy: Arc<LocalCopy>,
    snapshot: Arc<ShardReader>,
}

impl Host {
    /// A list that has every write acknowledged before the call, and none that could be lost.
    pub async fn hold_acknowledged(&self, shard: &ShardKey) -> Result<HeldList, HostError> {
        let primary = self.primary(shard).await?;
        // One that has been replaced, and does not know it yet, lacks its successor's writes.
        primary.confirm_read(LogIndex(0)).await?;
        primary.refresh().await?;
        Ok(HeldList { copy: primary.copy.clone(), snapshot: primary.copy.current()? })
    }
}

impl HeldList {
    pub fn list(&self) -> &SegmentList {
        self.snapshot.list()
    }

    pub async fn read(&self, file: &FileInfo, offset: u64, length: u64) -> Option<Bytes> {
        let mut chunk = self.copy.read_chunk(file.id, offset).await?;
        chunk.truncate(length as usize);
        Some(chunk)
    }

    /// Fails the copy if the file has decayed, so that another takes over.
    pub async fn suspect(&self, file: FileInfo) {
        self.copy.verify(file).await;
    }

    pub async fn closed(&self) {
        self.copy.closed.cancelled().await;
    }
}

impl Drop for HeldList {
    fn drop(&mut self) {
        // Merges may have replaced some of its files.
        self.copy.start_housekeeping(&mut self.copy.inner.lock());
    }
}
