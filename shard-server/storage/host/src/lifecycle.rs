//! The lifecycle of this pod's shard copies: watches the cluster state, and opens, reopens and
//! deletes copies to match it.
//!
//! Data is deleted for four reasons only: a tombstone names its index; the state store confirms
//! that the copy is neither assigned nor in sync; it confirms that a reshard has retired the shard;
//! or the copy has failed and the primary allows it to rebuild.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use sakuin_cluster::{ClusterState, IndexMeta, IndexUuid, ShardKey, Term};
use sakuin_engine::disk::FsDir;
use sakuin_engine::shard::Shard;
use tokio::time::sleep;

use crate::{CloseAction, Host, LocalCopy, blocking};

/// The delay before retrying after an error from the disk or the state store.
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// How often to check whether a deleted index's copies have closed.
const CLOSE_POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct CopyTable {
    /// The shards that have a supervisor task, each with its copy while that is open.
    supervised: HashMap<ShardKey, Option<Arc<LocalCopy>>>,
    pub on_disk: HashSet<ShardKey>,
    purging: HashSet<IndexUuid>,
    /// The copies that were assigned while this process ran, and have not been in sync yet.
    pub new_copies: HashSet<ShardKey>,
    /// The pod is draining and was found empty, so it must stay empty.
    pub refuses_copies: bool,
}

impl CopyTable {
    pub fn new(on_disk: Vec<ShardKey>) -> Self {
        Self { on_disk: on_disk.into_iter().collect(), ..Self::default() }
    }

    pub fn get(&self, shard: &ShardKey) -> Option<&Arc<LocalCopy>> {
        self.supervised.get(shard)?.as_ref()
    }

    pub fn open(&self) -> impl Iterator<Item = &Arc<LocalCopy>> {
        self.supervised.values().flatten()
    }
}

impl Host {
    pub(crate) async fn watch_cluster(self: Arc<Self>) {
        let (mut states, mut last) = (self.store.state(), Arc::new(ClusterState::default()));
        loop {
            let cluster = states.borrow_and_update().clone();
            let is_drain_cancelled = self.accept_copies_if_undrained(&cluster);
            for index in cluster.hosted() {
                let old = last.hosted_by_uuid(&index.uuid);
                if is_drain_cancelled || !old.is_some_and(|old| Arc::ptr_eq(old, index)) {
                    self.reconcile_index(index, old.map(Arc::as_ref), last.version == 0);
                }
            }
            for index in last.hosted().filter(|it| cluster.hosted_by_uuid(&it.uuid).is_none()) {
                self.reconcile_index(index, Some(index), false);
            }
            for index in &cluster.tombstones {
                if self.copy_table.write().purging.insert(index.clone()) {
                    self.spawn(self.clone().purge(index.clone()));
                }
            }
            last = cluster;
            if states.changed().await.is_err() {
                return;
            }
        }
    }

    fn reconcile_index(
        self: &Arc<Self>,
        index: &IndexMeta,
        old: Option<&IndexMeta>,
        is_start: bool,
    ) {
        let mut keys: Vec<_> = index.table.all().map(|shard| index.key(shard.id)).collect();
        let may_have_retired =
            |old: &IndexMeta| old.table.all().any(|it| index.table.has_retired(it.id));
        if index.table.last_generation > 0 && old.is_none_or(may_have_retired) {
            let copy_table = self.copy_table.read();
            let ours = copy_table.on_disk.iter().filter(|key| key.index == index.uuid);
            keys.extend(ours.filter(|key| index.table.has_retired(key.shard)).cloned());
        }
        for key in keys {
            let mut copy_table = self.copy_table.write();
            if index.table.get(key.shard).is_some_and(|it| it.in_sync_on(&self.name).is_some()) {
                copy_table.new_copies.remove(&key);
            }
            if let Some(copy) = copy_table.get(&key).cloned() {
                drop(copy_table);
                copy.observe_cluster();
            } else if !copy_table.supervised.contains_key(&key)
                && self.index_to_open(&copy_table, &key).is_some()
            {
                if copy_table.on_disk.insert(key.clone()) && !is_start {
                    copy_table.new_copies.insert(key.clone());
                }
                copy_table.supervised.insert(key.clone(), None);
                self.spawn(self.clone().supervise(key));
            }
        }
    }

    /// The shard's index, if this pod has a copy of the shard or is expected to.
    fn index_to_open(&self, copy_table: &CopyTable, key: &ShardKey) -> Option<Arc<IndexMeta>> {
        let index = self.cluster().hosted_by_uuid(&key.index).cloned()?;
        let is_here = copy_table.on_disk.contains(key);
        let is_wanted = match index.table.get(key.shard) {
            Some(shard) => {
                let is_expected =
                    shard.assigned.contains(&self.name) || shard.in_sync_on(&self.name).is_some();
                is_here || (is_expected && !copy_table.refuses_copies)
            }
            None => is_here && index.table.has_retired(key.shard),
        };
        let is_safe = key.index.is_well_formed() && !copy_table.purging.contains(&key.index);
        (is_wanted && is_safe).then_some(index)
    }

    /// Keeps one copy open. Only this task builds, opens or removes it, so never two at a time.
    async fn supervise(self: Arc<Self>, key: ShardKey) {
        while let Some(index) = self.keep_supervising(&key) {
            let outcome = match index.table.get(key.shard) {
                None => self.remove_retired(&key).await,
                Some(shard)
                    if shard.term == Term(0) && index.table.target_shard(key.shard).is_some() =>
                {
                    self.await_build(&key).await;
                    Ok(())
                }
                Some(_) => self.run_copy(index.clone(), &key).await,
            };
            if let Err(error) = outcome {
                tracing::error!(shard = %key, %error, "cannot open or remove the copy");
                sleep(RETRY_DELAY).await;
            }
        }
    }

    /// The shard's index, if there is still a copy to open or delete. If not, ends the supervision.
    fn keep_supervising(&self, key: &ShardKey) -> Option<Arc<IndexMeta>> {
        let mut copy_table = self.copy_table.write();
        let index = self.index_to_open(&copy_table, key).filter(|_| !self.stopped.is_cancelled());
        match index {
            Some(_) => drop(copy_table.on_disk.insert(key.clone())),
            None => drop(copy_table.supervised.remove(key)),
        }
        index
    }

    async fn run_copy(
        self: &Arc<Self>,
        index: Arc<IndexMeta>,
        key: &ShardKey,
    ) -> sakuin_engine::Result<()> {
        if !self.restore_if_due(&index, key).await {
            return Ok(());
        }
        let (host, shard) = (self.clone(), key.clone());
        let permit = self.opening.acquire().await;
        let (copy, signals) = blocking(move || LocalCopy::open(host, index, shard)).await?;
        drop(permit);
        self.copy_table.write().supervised.insert(key.clone(), Some(copy.clone()));
        copy.start();
        drop(copy);
        let action = signals.action.await.unwrap_or(CloseAction::Keep);
        self.copy_table.write().supervised.insert(key.clone(), None);
        let _ = signals.released.await;

        let (host, key) = (self.clone(), key.clone());
        match action {
            CloseAction::Keep => Ok(()),
            CloseAction::Rebuild => blocking(move || host.wipe_for_rebuild(&key)).await,
            CloseAction::Delete => blocking(move || host.delete_copy(&key)).await,
        }
    }

    fn wipe_for_rebuild(&self, key: &ShardKey) -> sakuin_engine::Result<()> {
        tracing::warn!(shard = %key, "rebuilding the copy from its primary");
        Shard::start_over(&*FsDir::open(self.volume.path(key))?)
    }

    pub(crate) fn delete_copy(&self, key: &ShardKey) -> sakuin_engine::Result<()> {
        tracing::info!(shard = %key, "removing a copy that is no longer assigned here");
        self.volume.remove_copy(key)?;
        self.forget(key);
        Ok(())
    }

    /// Records that the volume no longer holds the shard.
    pub(crate) fn forget(&self, key: &ShardKey) {
        let mut copy_table = self.copy_table.write();
        copy_table.on_disk.remove(key);
        copy_table.new_copies.remove(key);
    }

    async fn purge(self: Arc<Self>, index: IndexUuid) {
        while self.copy_table.read().supervised.keys().any(|key| key.index == index) {
            sleep(CLOSE_POLL_INTERVAL).await;
        }
        while self.cluster().tombstones.contains(&index) {
            if let Err(error) = self.remove_index(&index).await {
                tracing::warn!(%index, %error, "cannot purge a deleted index");
            }
            sleep(RETRY_DELAY).await;
        }
        self.copy_table.write().purging.remove(&index);
    }

    async fn remove_index(self: &Arc<Self>, index: &IndexUuid) -> io::Result<()> {
        let (host, uuid) = (self.clone(), index.clone());
        tokio::task::spawn_blocking(move || host.volume.remove_index(&uuid)).await??;
        self.copy_table.write().on_disk.retain(|key| key.index != *index);
        self.copy_table.write().new_copies.retain(|key| key.index != *index);
        self.store.confirm_purged(index).await.map_err(io::Error::other)
    }
}
