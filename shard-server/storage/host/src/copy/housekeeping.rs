//! Flushing: after a copy's segment list changes, a background task makes the list durable, trims
//! the write-ahead log and deletes unused files.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sakuin_cluster::IndexMeta;
use sakuin_engine::Result;
use sakuin_engine::shard::{Shard, ShardReader};
use sakuin_replication::LogIndex;

use super::{Inner, LocalCopy};
use crate::HostError;

const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(1);
/// A list that has stayed the same for this long is flushed, so that a restart replays nothing.
const IDLE_FLUSH_AFTER: Duration = Duration::from_secs(5);
/// The flushed list pins its files and the log after it, so under steady writes it is replaced this
/// often.
const FLUSH_EVERY: Duration = Duration::from_secs(20);
/// How long a flush that was asked for waits for the log to be trimmed.
const TRIM_WAIT: Duration = Duration::from_secs(5);
/// Bounds what a restart replays, whatever the index's own threshold.
const MAX_UNFLUSHED_BYTES: u64 = 64 << 20;
/// Freeing less is not worth a flush.
const MIN_FREED_BYTES: u64 = 1 << 20;
/// Bounds the log that is kept for a recovery, which may be stuck on a full volume.
const MAX_KEPT_BYTES: u64 = 1 << 30;

/// The size of unflushed log that triggers a flush.
pub(super) fn flush_threshold(index: &IndexMeta) -> u64 {
    const NAME: &str = "index.translog.flush_threshold_size";
    let setting =
        || sakuin_units::parse_byte_size(NAME, index.definition.settings.get(NAME)?.as_str()?).ok();
    setting().map_or(MAX_UNFLUSHED_BYTES, |bytes| bytes.min(MAX_UNFLUSHED_BYTES))
}

/// Whether the segments that only the flushed list needs are over a tenth of the copy, as they may be
/// after a merge.
fn holds_much_disk(flushed: &ShardReader, current: &ShardReader) -> bool {
    let files = || current.list().segments.iter().map(|segment| segment.file);
    let replaced = flushed.list().segments.iter().filter(|it| files().all(|file| file != it.file));
    let tolerated = (files().map(|file| file.size).sum::<u64>() / 10).max(MIN_FREED_BYTES);
    replaced.map(|segment| segment.file.size).sum::<u64>() > tolerated
}

impl LocalCopy {
    pub(super) fn start_housekeeping(self: &Arc<Self>, inner: &mut Inner) {
        if !std::mem::replace(&mut inner.is_housekeeping, true) {
            self.spawn(self.clone().run_housekeeping());
        }
    }

    async fn run_housekeeping(self: Arc<Self>) {
        let mut flush_at = Instant::now() + FLUSH_EVERY;
        loop {
            tokio::time::sleep(HOUSEKEEPING_INTERVAL).await;
            let is_flush_due = Instant::now() >= flush_at;
            if is_flush_due {
                flush_at = Instant::now() + FLUSH_EVERY;
            }
            match self
                .on_disk(move |copy, shard| copy.flush_and_clean_up(shard, is_flush_due))
                .await
            {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => self.fail_unless_full(&error),
            }
        }
    }

    /// Returns whether there is nothing more to do until the next list.
    fn flush_and_clean_up(self: &Arc<Self>, shard: &Shard, is_flush_due: bool) -> Result<bool> {
        let expired = self.lists.write().expire();
        drop(expired);
        // What a recovery has fetched so far is in no list yet, and must be there to resume from.
        if self.lists.read().is_serving {
            shard.remove_unused_files()?;
        }
        let (current, flushed) = (self.current()?, shard.flushed());
        let after = |reader: &ShardReader| shard.log().bytes_after(reader.list().covers.index);
        let threshold = flush_threshold(&self.inner.lock().index);
        let is_idle = self.lists.read().unchanged_for() >= IDLE_FLUSH_AFTER;
        let is_long = after(&flushed).saturating_sub(after(&current)) >= threshold;
        if is_flush_due || is_idle || is_long || holds_much_disk(&flushed, &current) {
            self.flush_reader(shard, &current)?;
        }
        let mut inner = self.inner.lock();
        // A recovery or a reshard may hold on to the log until after the last write.
        let is_trimmed = inner.machine.log().base().index.0 >= flushed.list().covers.index;
        let is_flushed = Arc::ptr_eq(&self.current()?, &flushed);
        let is_done = is_flushed && is_trimmed && !self.lists.read().has_replaced();
        inner.is_housekeeping = !is_done && !inner.machine.has_failed();
        Ok(!inner.is_housekeeping)
    }

    pub async fn flush(self: &Arc<Self>) -> Result<(), HostError> {
        let flushed = self.on_disk(|copy, shard| copy.flush_reader(shard, &copy.current()?)).await;
        flushed.inspect_err(|error| self.fail_unless_full(error))?;
        let (log, deadline) = (self.shard()?.log(), Instant::now() + TRIM_WAIT);
        let base = self.inner.lock().machine.log().base().index.0;
        // Under writes the queue may never be empty.
        let is_trimming = || log.last().index <= base && self.inner.lock().log_queue.is_some();
        while is_trimming() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(())
    }

    /// Makes `reader` the list that the copy restarts from, unless a newer one is.
    pub(super) fn flush_reader(
        self: &Arc<Self>,
        shard: &Shard,
        reader: &Arc<ShardReader>,
    ) -> Result<()> {
        let _in_order = self.flushing.lock();
        let (covered, before) = (reader.list().covers.index, shard.flushed());
        if covered < before.list().covers.index {
            return Ok(());
        }
        let started = Instant::now();
        shard.flush(reader)?;
        let took = started.elapsed();
        let (kept, free_bytes) = (shard.log().bytes_after(0), self.host.volume.free_bytes());
        let has_spare_space = kept < free_bytes.min(MAX_KEPT_BYTES);
        self.drive(|inner, now| {
            inner.counters.flush_nanos += took.as_nanos() as u64;
            inner.counters.flushes += u64::from(!Arc::ptr_eq(&before, reader));
            // The shards that will replace this one catch up from its log.
            let is_needed_by_reshard = self.is_reshard_source(&inner.index) && kept < free_bytes;
            if !is_needed_by_reshard
                && inner.machine.log().contains(super::log::from_engine(reader.list().covers))
            {
                inner.machine.flushed(now, LogIndex(covered), has_spare_space);
            }
        });
        Ok(())
    }

    /// Work that ran out of disk space has lost nothing, and is tried again later.
    pub(super) fn fail_unless_full(self: &Arc<Self>, error: &sakuin_engine::Error) {
        if error.is_disk_full() {
            tracing::warn!(shard = %self.key, %error, "the volume is full");
        } else {
            self.fail(error);
        }
    }
}
