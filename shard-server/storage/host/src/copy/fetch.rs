//! Segment replication: downloads segment files from another copy in chunks, and serves such
//! downloads. Refreshes, merges, recovery and rebalancing all use it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use sakuin_cluster::{PodName, ShardKey};
use sakuin_engine::Error;
use sakuin_engine::shard::{Download, FileCheck, FileId, FileInfo, SegmentList, ShardReader};
use sakuin_replication::PublishedList;

use super::{Host, LocalCopy};
use crate::calls::{Chunk, MaintenanceRequest, MaintenanceTask, ReadChunk};

const CHUNK_BYTES: u64 = 1 << 20;
const CHUNK_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a prefetched segment is kept while no list includes it.
const KEEP_PREFETCHED: Duration = Duration::from_secs(120);

/// Why a download is incomplete.
#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error("the source does not answer, or no longer has the file")]
    Source,
    #[error("the volume is nearly full")]
    NoSpace,
    #[error("cannot read the list: {0}")]
    List(#[from] postcard::Error),
    #[error(transparent)]
    Engine(#[from] Error),
}

impl Host {
    pub(crate) async fn ask_for_chunk(
        &self,
        from: &PodName,
        shard: &ShardKey,
        file: FileId,
        offset: u64,
    ) -> Option<Bytes> {
        let request = ReadChunk {
            shard: shard.clone(),
            file,
            offset,
            #[cfg(feature = "next-release")]
            is_next: sakuin_version::AddedField(sakuin_version::current() >= sakuin_version::NEXT),
        };
        let ask = async {
            let _permit = self.throttle.chunk_permit(from).await;
            self.call(from, &request, CHUNK_TIMEOUT).await
        };
        tokio::select! {
            reply = ask => reply.ok()?.map(|Chunk(it)| it),
            () = self.lost(from) => None,
        }
    }
}

impl LocalCopy {
    pub(super) async fn fetch(self: Arc<Self>, list: PublishedList, from: PodName, durably: bool) {
        match self.fetch_list(&list, &from, durably).await {
            Ok(reader) => self.drive(|inner, now| {
                if inner.machine.segments_fetched(now, list) {
                    self.install(inner, reader);
                }
            }),
            Err(error) => {
                self.fetch_failed(&error);
                self.drive(|inner, now| inner.machine.fetch_failed(now));
            }
        }
    }

    async fn fetch_list(
        self: &Arc<Self>,
        list: &PublishedList,
        from: &PodName,
        durably: bool,
    ) -> Result<Arc<ShardReader>, FetchError> {
        let list: SegmentList = sakuin_transport::decode(&list.contents)?;
        let download = self.download(&list.files(), from).await?;
        let opened = self.on_disk(move |copy, shard| {
            let reader = shard.open_list(list)?;
            drop(download);
            if durably {
                copy.flush_reader(shard, &reader)?;
            }
            Ok(reader)
        });
        Ok(opened.await?)
    }

    pub async fn prefetch(self: &Arc<Self>, file: FileInfo, from: &PodName) {
        match self.closed.run_until_cancelled(self.download(&[file], from)).await {
            Some(Ok(download)) => self.spawn(self.clone().keep_until_listed(file, download)),
            Some(Err(error)) => self.fetch_failed(&error),
            None => {}
        }
    }

    async fn keep_until_listed(self: Arc<Self>, file: FileInfo, download: Download) {
        let is_listed = || self.current().is_ok_and(|it| it.list().files().contains(&file));
        for _ in (0..KEEP_PREFETCHED.as_secs()).take_while(|_| !is_listed()) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        drop(download);
        self.start_housekeeping(&mut self.inner.lock());
    }

    fn fetch_failed(self: &Arc<Self>, error: &FetchError) {
        match error {
            FetchError::Engine(error) if !matches!(error, Error::DamagedInTransit(_)) => {
                self.fail_unless_full(error);
            }
            _ => tracing::debug!(shard = %self.key, %error, "cannot copy a list yet"),
        }
    }

    /// Downloads whichever of `files` are not here. They are kept for as long as the result lives.
    async fn download(
        self: &Arc<Self>,
        files: &[FileInfo],
        from: &PodName,
    ) -> Result<Download, FetchError> {
        let is_recovery = self.inner.lock().begin_download(files, from);
        let _permit = if is_recovery { self.host.throttle.recovery_permit().await } else { None };
        let (mut download, mut chunk, mut last_requested) =
            (self.shard()?.download(files), None::<Bytes>, None);
        loop {
            let step = self.on_disk(move |_, _| download.advance(chunk.as_deref()));
            let next;
            (next, download) = step.await.inspect_err(|error| {
                self.ask_sender_to_verify(error, files, last_requested, from)
            })?;
            if is_recovery {
                self.inner.lock().counters.downloaded(download.progress());
            }
            let Some((file, offset)) = next else { return Ok(download) };
            if is_recovery && self.host.volume.free_bytes() == 0 {
                return Err(FetchError::NoSpace);
            }
            let bytes = self.host.ask_for_chunk(from, &self.key, file, offset).await;
            let bytes = bytes.ok_or(FetchError::Source)?;
            if is_recovery {
                self.inner.lock().counters.recovery.bytes_copied += bytes.len() as u64;
                let rate = self.host.cluster().rules.copy_bytes_per_second;
                self.host.throttle.admit(bytes.len(), rate).await;
            }
            (chunk, last_requested) = (Some(bytes), Some(file));
        }
    }

    /// Asks the sender to verify a file that arrived damaged, since the damage may be on its disk.
    fn ask_sender_to_verify(
        &self,
        error: &Error,
        files: &[FileInfo],
        last_requested: Option<FileId>,
        sender: &PodName,
    ) {
        let file = files.iter().find(|file| Some(file.id) == last_requested);
        if let (Error::DamagedInTransit(_), Some(file)) = (error, file) {
            let request = MaintenanceRequest {
                shard: self.key.clone(),
                task: MaintenanceTask::Verify(*file),
            };
            let call = self.host.call(sender, &request, CHUNK_TIMEOUT);
            self.spawn(async { drop(call.await) });
        }
    }

    pub async fn read_chunk(self: &Arc<Self>, file: FileId, offset: u64) -> Option<Bytes> {
        match self.on_disk(move |_, shard| shard.read_chunk(file, offset, CHUNK_BYTES)).await {
            Ok(bytes) => return Some(bytes),
            Err(Error::NotHeld(_)) => {}
            Err(error) => self.fail(&error),
        }
        None
    }

    pub async fn verify(self: &Arc<Self>, file: FileInfo) {
        let check = self.on_disk(move |copy, shard| {
            shard.check(&mut FileCheck::new(file), u64::MAX).inspect_err(|error| copy.fail(error))
        });
        drop(check.await);
    }
}
