//! Opens, reopens and removes copies as the cluster's state calls for.
//!
//! Data is removed for four reasons only: a tombstone names its index, the Store confirms that
//! the copy is neither wanted nor in sync, or that its shard has retired, or the copy has failed
//! and a primary dismisses it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use sakuin_cluster::{ClusterState, IndexMeta, IndexUuid, ShardKey, Term};
use sakuin_engine::disk::FsDir;
use sakuin_engine::shard::Shard;
use tokio::time::sleep;

use crate::{Ending, Host, LocalCopy, blocking};

/// Between attempts at something that the disk or the Store has refused.
const RETRY: Duration = Duration::from_secs(1);
/// Between looks at whether a deleted index's copies have closed.
const CLOSING: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct Slots {
    /// The shards that have a task looking after them, with their copy while it is open.
    tended: HashMap<ShardKey, Option<Arc<LocalCopy>>>,
    pub on_disk: HashSet<ShardKey>,
    purging: HashSet<IndexUuid>,
    /// The copies that were given to this process, and have yet to be in sync.
    pub newcomers: HashSet<ShardKey>,
    /// The pod is draining and has been found empty, which must stay true.
    pub is_sealed: bool,
}

impl Slots {
    pub fn new(on_disk: Vec<ShardKey>) -> Self {
        Self { on_disk: on_disk.into_iter().collect(), ..Self::default() }
    }

    pub fn get(&self, shard: &ShardKey) -> Option<&Arc<LocalCopy>> {
        self.tended.get(shard)?.as_ref()
    }

    pub fn open(&self) -> impl Iterator<Item = &Arc<LocalCopy>> {
        self.tended.values().flatten()
    }
}

impl Host {
    pub(crate) async fn follow_cluster(self: Arc<Self>) {
        let (mut states, mut last) = (self.store.state(), Arc::new(ClusterState::default()));
        loop {
            let cluster = states.borrow_and_update().clone();
            let is_reopened = self.review_seal(&cluster);
            for index in cluster.hosted() {
                let old = last.hosted_by_uuid(&index.uuid);
                if is_reopened || !old.is_some_and(|old| Arc::ptr_eq(old, index)) {
                    self.tend_index(index, old.map(Arc::as_ref), last.version == 0);
                }
            }
            for index in last.hosted().filter(|it| cluster.hosted_by_uuid(&it.uuid).is_none()) {
                self.tend_index(index, Some(index), false);
            }
            for index in &cluster.tombstones {
                if self.slots.write().purging.insert(index.clone()) {
                    self.spawn(self.clone().purge(index.clone()));
                }
            }
            last = cluster;
            if states.changed().await.is_err() {
                return;
            }
        }
    }

    fn tend_index(self: &Arc<Self>, index: &IndexMeta, old: Option<&IndexMeta>, is_start: bool) {
        let mut keys: Vec<_> = index.table.all().map(|shard| index.key(shard.id)).collect();
        let may_have_retired =
            |old: &IndexMeta| old.table.all().any(|it| index.table.has_retired(it.id));
        if index.table.last_generation > 0 && old.is_none_or(may_have_retired) {
            let slots = self.slots.read();
            let ours = slots.on_disk.iter().filter(|key| key.index == index.uuid);
            keys.extend(ours.filter(|key| index.table.has_retired(key.shard)).cloned());
        }
        for key in keys {
            let mut slots = self.slots.write();
            if index.table.get(key.shard).is_some_and(|it| it.in_sync_on(&self.name).is_some()) {
                slots.newcomers.remove(&key);
            }
            if let Some(copy) = slots.get(&key).cloned() {
                drop(slots);
                copy.observe_cluster();
            } else if !slots.tended.contains_key(&key) && self.index_to_open(&slots, &key).is_some()
            {
                if slots.on_disk.insert(key.clone()) && !is_start {
                    slots.newcomers.insert(key.clone());
                }
                slots.tended.insert(key.clone(), None);
                self.spawn(self.clone().tend(key));
            }
        }
    }

    /// The shard's index, if this pod has a copy of the shard or is expected to.
    fn index_to_open(&self, slots: &Slots, key: &ShardKey) -> Option<Arc<IndexMeta>> {
        let index = self.cluster().hosted_by_uuid(&key.index).cloned()?;
        let is_here = slots.on_disk.contains(key);
        let is_wanted = match index.table.get(key.shard) {
            Some(shard) => {
                let is_expected =
                    shard.assigned.contains(&self.name) || shard.in_sync_on(&self.name).is_some();
                is_here || (is_expected && !slots.is_sealed)
            }
            None => is_here && index.table.has_retired(key.shard),
        };
        let is_safe = key.index.is_well_formed() && !slots.purging.contains(&key.index);
        (is_wanted && is_safe).then_some(index)
    }

    /// Keeps one copy open. Only this task builds, opens or removes it, so never two at a time.
    async fn tend(self: Arc<Self>, key: ShardKey) {
        while let Some(index) = self.claim(&key) {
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
                sleep(RETRY).await;
            }
        }
    }

    fn claim(&self, key: &ShardKey) -> Option<Arc<IndexMeta>> {
        let mut slots = self.slots.write();
        let index = self.index_to_open(&slots, key).filter(|_| !self.stopped.is_cancelled());
        match index {
            Some(_) => drop(slots.on_disk.insert(key.clone())),
            None => drop(slots.tended.remove(key)),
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
        let turn = self.opening.acquire().await;
        let (copy, life) = blocking(move || LocalCopy::open(host, index, shard)).await?;
        drop(turn);
        self.slots.write().tended.insert(key.clone(), Some(copy.clone()));
        copy.start();
        drop(copy);
        let ending = life.ending.await.unwrap_or(Ending::Close);
        self.slots.write().tended.insert(key.clone(), None);
        let _ = life.released.await;

        let (host, key) = (self.clone(), key.clone());
        match ending {
            Ending::Close => Ok(()),
            Ending::Rebuild => blocking(move || host.start_over(&key)).await,
            Ending::Retire => blocking(move || host.retire(&key)).await,
        }
    }

    fn start_over(&self, key: &ShardKey) -> sakuin_engine::Result<()> {
        tracing::warn!(shard = %key, "rebuilding the copy from its primary");
        Shard::start_over(&*FsDir::open(self.volume.path(key))?)
    }

    pub(crate) fn retire(&self, key: &ShardKey) -> sakuin_engine::Result<()> {
        tracing::info!(shard = %key, "removing a copy that is no longer assigned here");
        self.volume.remove_copy(key)?;
        self.forget(key);
        Ok(())
    }

    /// Notes that the volume has nothing of the shard.
    pub(crate) fn forget(&self, key: &ShardKey) {
        let mut slots = self.slots.write();
        slots.on_disk.remove(key);
        slots.newcomers.remove(key);
    }

    async fn purge(self: Arc<Self>, index: IndexUuid) {
        while self.slots.read().tended.keys().any(|key| key.index == index) {
            sleep(CLOSING).await;
        }
        while self.cluster().tombstones.contains(&index) {
            if let Err(error) = self.remove_index(&index).await {
                tracing::warn!(%index, %error, "cannot purge a deleted index");
            }
            sleep(RETRY).await;
        }
        self.slots.write().purging.remove(&index);
    }

    async fn remove_index(self: &Arc<Self>, index: &IndexUuid) -> io::Result<()> {
        let (host, uuid) = (self.clone(), index.clone());
        tokio::task::spawn_blocking(move || host.volume.remove_index(&uuid)).await??;
        self.slots.write().on_disk.retain(|key| key.index != *index);
        self.slots.write().newcomers.retain(|key| key.index != *index);
        self.store.confirm_purged(index).await.map_err(io::Error::other)
    }
}
