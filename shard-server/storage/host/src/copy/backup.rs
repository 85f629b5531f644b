//! Pins a primary's segment files on disk while a snapshot uploads them.

use std::sync::Arc;

use bytes::Bytes;
use sakuin_cluster::ShardKey;
use sakuin_engine::shard::{FileInfo, SegmentList, ShardReader};
use sakuin_replication::LogIndex;

use super::LocalCopy;
use crate::{Host, HostError};

/// A segment list whose files stay on disk. The copy cannot be deleted until this is dropped.
pub struct PinnedList {
    copy: Arc<LocalCopy>,
    reader: Arc<ShardReader>,
}

impl Host {
    /// Pins a list that has every write acknowledged before the call, and none that could be lost.
    pub async fn pin_acknowledged(&self, shard: &ShardKey) -> Result<PinnedList, HostError> {
        let primary = self.primary(shard).await?;
        // A primary that has been replaced, and does not know it yet, lacks the new primary's
        // writes.
        primary.confirm_read(LogIndex(0)).await?;
        primary.refresh().await?;
        Ok(PinnedList { copy: primary.copy.clone(), reader: primary.copy.current()? })
    }
}

impl PinnedList {
    pub fn list(&self) -> &SegmentList {
        self.reader.list()
    }

    pub async fn read(&self, file: &FileInfo, offset: u64, length: u64) -> Option<Bytes> {
        let mut chunk = self.copy.read_chunk(file.id, offset).await?;
        chunk.truncate(length as usize);
        Some(chunk)
    }

    /// Fails the copy if the file is corrupt, so that another takes over.
    pub async fn verify(&self, file: FileInfo) {
        self.copy.verify(file).await;
    }

    pub async fn closed(&self) {
        self.copy.closed.cancelled().await;
    }
}

impl Drop for PinnedList {
    fn drop(&mut self) {
        // Merges may have replaced some of its files.
        self.copy.start_housekeeping(&mut self.copy.inner.lock());
    }
}
