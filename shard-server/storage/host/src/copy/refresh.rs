//! Refresh: schedules when a primary turns its indexing buffer into a segment, and publishes the
//! new segment list to searches and replicas.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use sakuin_cluster::IndexMeta;
use sakuin_engine::shard::ShardReader;
use sakuin_replication::{ListVersion, LogIndex};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::Primary;
use super::housekeeping::flush_threshold;
use super::lists::encode_list;
use super::log::from_engine;
use crate::HostError;
use crate::calls::{MaintenanceRequest, MaintenanceTask};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
/// One shard's buffer is sealed at this size, even with refreshes turned off.
const MAX_BUFFER_BYTES: u64 = 48 << 20;
/// How long a refresh waits for the replicas to have its segment list. It is longer than it takes
/// to drop a replica that has stopped fetching lists.
const LIST_WAIT: Duration = Duration::from_secs(150);
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// Says when the next refresh is due.
pub(super) struct RefreshSchedule {
    /// `None` if refreshes are turned off.
    interval: Mutex<Option<Duration>>,
    buffer_limit: AtomicUsize,
    is_dirty: AtomicBool,
    is_urgent: AtomicBool,
    changed: Notify,
}

impl RefreshSchedule {
    /// The first refresh of a term is urgent: until then the copy may not be searchable.
    pub fn new(index: &IndexMeta) -> Self {
        let schedule = Self {
            interval: Mutex::new(None),
            buffer_limit: AtomicUsize::new(0),
            is_dirty: AtomicBool::new(true),
            is_urgent: AtomicBool::new(true),
            changed: Notify::new(),
        };
        schedule.configure(index);
        schedule
    }

    fn configure(&self, index: &IndexMeta) {
        const NAME: &str = "index.refresh_interval";
        let text = index.definition.settings.get(NAME).and_then(|value| value.as_str());
        let interval = text.and_then(|text| sakuin_units::parse_optional_duration(NAME, text).ok());
        *self.interval.lock() = interval.unwrap_or(Some(DEFAULT_INTERVAL));
        self.buffer_limit.store(flush_threshold(index).min(MAX_BUFFER_BYTES) as usize, Relaxed);
        self.changed.notify_one();
    }

    pub fn is_slower_than(&self, limit: Duration) -> bool {
        self.interval.lock().is_none_or(|interval| interval > limit)
    }

    fn note_write(&self, buffered: usize) {
        if buffered >= self.buffer_limit.load(Relaxed) {
            self.refresh_now();
        } else if !self.is_dirty.swap(true, Relaxed) {
            self.changed.notify_one();
        }
    }

    fn refresh_now(&self) {
        self.is_dirty.store(true, Relaxed);
        self.is_urgent.store(true, Relaxed);
        self.changed.notify_one();
    }

    /// Waits, with no timer while there is nothing to refresh.
    async fn due(&self) {
        while !self.is_dirty.load(Relaxed) {
            self.changed.notified().await;
        }
        let dirty_since = Instant::now();
        while !self.is_urgent.swap(false, Relaxed) {
            let due_at = self.interval.lock().and_then(|it| dirty_since.checked_add(it));
            match due_at {
                Some(at) if timeout_at(at, self.changed.notified()).await.is_err() => break,
                Some(_) => {}
                None => self.changed.notified().await,
            }
        }
        self.is_dirty.store(false, Relaxed);
    }
}

impl Primary {
    pub(super) fn reconfigure(&self, index: &IndexMeta) {
        self.schedule.configure(index);
        if self.writer.configure((self.copy.host.documents.segment_settings)(&index.definition)) {
            self.needs_reclaim.notify_one();
        }
    }

    pub(super) fn note_write(&self) {
        self.schedule.note_write(self.account());
        self.needs_reclaim.notify_one();
    }

    pub fn refresh_soon(&self) {
        self.schedule.refresh_now();
    }

    pub(super) async fn refresh_on_schedule(self: &Arc<Self>) {
        loop {
            self.schedule.due().await;
            let last = self.copy.inner.lock().machine.log().last().index;
            if self.publish_through(last).await.is_err() {
                let _ =
                    self.copy.progress.subscribe().wait_for(|it| !it.is_below_min_in_sync).await;
                sleep(RETRY_DELAY).await;
                self.schedule.refresh_now();
            }
        }
    }

    pub async fn refresh(self: &Arc<Self>) -> Result<(), HostError> {
        let last = self.copy.inner.lock().machine.log().last().index;
        self.refresh_through(last).await
    }

    /// Makes the log searchable up to `index`, on every searchable copy.
    pub async fn refresh_through(self: &Arc<Self>, index: LogIndex) -> Result<(), HostError> {
        self.publish_through(index).await?;
        self.visible(index).await
    }

    pub async fn visible(&self, index: LogIndex) -> Result<(), HostError> {
        self.wait(LIST_WAIT, &|it| it.visible_list.is_some_and(|list| list.covers.index >= index))
            .await
    }

    pub(super) async fn list_visible(&self, list: ListVersion) -> Result<(), HostError> {
        self.wait(LIST_WAIT, &|progress| progress.visible_list >= Some(list)).await
    }

    /// Concurrent callers share one refresh: the first publishes a list that covers them all.
    async fn publish_through(self: &Arc<Self>, index: LogIndex) -> Result<(), HostError> {
        let is_published = || self.copy.inner.lock().machine.list().version.covers.index >= index;
        if is_published() {
            return Ok(());
        }
        self.let_merges_catch_up().await;
        let _in_order = self.publishing.lock().await;
        if !is_published() {
            let started = Instant::now();
            self.publish(self.seal().await?).await?;
            self.copy.inner.lock().counters.refresh_nanos += started.elapsed().as_nanos() as u64;
            self.start_merges();
        }
        Ok(())
    }

    pub async fn seal(self: &Arc<Self>) -> Result<Arc<ShardReader>, HostError> {
        let primary = self.clone();
        let sealing = self.copy.host.pools.refresh.run(move || {
            let sealed = primary.writer.seal().inspect_err(|error| primary.fail(error));
            primary.account();
            sealed
        });
        Ok(sealing.await??)
    }

    /// Searches never see a write that a failover could take back, so this waits for the commit.
    pub(super) async fn publish(&self, reader: Arc<ShardReader>) -> Result<ListVersion, HostError> {
        let (covers, contents) = (from_engine(reader.list().covers), encode_list(&reader)?);
        let has_deletes = reader.list().segments.iter().any(|segment| segment.deleted > 0);
        self.committed(covers.index).await?;
        let published = self.copy.drive(|inner, now| {
            let is_primary = !self.deposed.is_cancelled();
            let version = is_primary.then(|| inner.machine.publish(now, covers, contents))??;
            self.copy.install(inner, reader);
            Some(version)
        });
        self.published.notify_one();
        if has_deletes || self.writer.has_segments_to_compress() {
            self.needs_reclaim.notify_one();
        }
        published.ok_or(HostError::NotPrimary)
    }

    pub async fn flush_all(self: &Arc<Self>) -> Result<(), HostError> {
        self.refresh().await?;
        let (flushed, ()) =
            tokio::join!(self.copy.flush(), self.ask_replicas(MaintenanceTask::Flush, LIST_WAIT));
        flushed
    }

    /// Sends the in-sync replicas a maintenance task, and waits for those that stay live.
    pub(super) async fn ask_replicas(&self, task: MaintenanceTask, limit: Duration) {
        let (host, request) =
            (&self.copy.host, &MaintenanceRequest { shard: self.copy.key.clone(), task });
        let in_sync = self.copy.inner.lock().machine.state().in_sync.clone();
        let asked = in_sync.iter().filter(|copy| copy.pod != host.name).map(|copy| async move {
            tokio::select! {
                _ = host.call(&copy.pod, request, limit) => {}
                () = host.lost(&copy.pod) => {}
            }
        });
        join_all(asked).await;
    }
}
