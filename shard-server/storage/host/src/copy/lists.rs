//! The segment lists that a copy has open: the current one, and those that it just replaced.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use bytes::Bytes;
use foldhash::HashSet;
use parking_lot::RwLockWriteGuard;
use sakuin_engine::segment::View;
use sakuin_engine::shard::{FileId, ListId, ListedSegment, ShardReader};
use sakuin_limits::memory::{self, Reservation};

use super::{Inner, LocalCopy};

/// How long a replaced list stays open for the fetch phase, and for replicas still copying it.
const LINGER: Duration = Duration::from_secs(10);
const MAX_REPLACED: usize = 256;

pub(super) struct Lists {
    pub is_serving: bool,
    /// Its files may be damaged, so not even a search that has begun may go on with them.
    pub has_failed: bool,
    /// The machine's list. Only a copy that could not be opened has none.
    current: Option<Arc<ShardReader>>,
    replaced: VecDeque<Replaced>,
    changed_at: Instant,
}

pub(super) struct Replaced {
    at: Instant,
    snapshot: Arc<ShardReader>,
    memory: Reservation,
}

impl Replaced {
    /// A segment whose deletes have changed has two sets of bits that the next list does not share.
    fn new(snapshot: Arc<ShardReader>, next: &ShardReader) -> Self {
        let is_own = |it: &&ListedSegment| it.deleted > 0 && !next.list().segments.contains(it);
        let own = snapshot.list().segments.iter().filter(is_own);
        let mut memory = Reservation::default();
        memory.set(own.map(|segment| segment.max_doc as usize / 4).sum());
        Self { at: Instant::now(), snapshot, memory }
    }
}

impl Lists {
    pub fn new(current: Option<Arc<ShardReader>>) -> Self {
        Self {
            is_serving: false,
            has_failed: false,
            current,
            replaced: VecDeque::new(),
            changed_at: Instant::now(),
        }
    }

    /// Takes out the lists that have lingered enough.
    pub fn expire(&mut self) -> Vec<Replaced> {
        let old = self.replaced.iter().take_while(|it| it.at.elapsed() >= LINGER).count();
        self.replaced.drain(..old).collect()
    }

    /// Takes out the oldest lists while there are too many, but never the latest.
    fn take_excess(&mut self) -> Vec<Replaced> {
        let mut bytes = 0;
        let fitting = self.replaced.iter().rev().take(MAX_REPLACED).take_while(|it| {
            bytes += it.memory.bytes();
            bytes <= memory::budget() / 16
        });
        let excess = self.replaced.len().saturating_sub(fitting.count().max(1));
        self.replaced.drain(..excess).collect()
    }

    /// The files of the lists that linger.
    pub fn replaced_files(&self) -> HashSet<FileId> {
        self.replaced.iter().flat_map(|it| it.snapshot.list().files()).map(|it| it.id).collect()
    }

    pub fn has_replaced(&self) -> bool {
        !self.replaced.is_empty()
    }

    pub fn unchanged_for(&self) -> Duration {
        self.changed_at.elapsed()
    }
}

pub(super) fn manifest_of(snapshot: &ShardReader) -> sakuin_engine::Result<Bytes> {
    Ok(postcard::to_stdvec(snapshot.list())?.into())
}

impl LocalCopy {
    pub fn view(&self) -> Option<(ListId, Arc<View>)> {
        let lists = self.lists.read();
        let current = lists.current.as_ref().filter(|_| lists.is_serving)?;
        Some((current.list().id, current.view().clone()))
    }

    pub fn view_of(&self, id: ListId) -> Option<Arc<View>> {
        let lists = Some(self.lists.read()).filter(|lists| !lists.has_failed)?;
        let mut open =
            lists.current.iter().chain(lists.replaced.iter().rev().map(|it| &it.snapshot));
        open.find(|snapshot| snapshot.list().id == id).map(|snapshot| snapshot.view().clone())
    }

    pub(super) fn current(&self) -> sakuin_engine::Result<Arc<ShardReader>> {
        self.lists.read().current.clone().ok_or(sakuin_engine::Error::Failed("copy"))
    }

    /// For a change that searches can see.
    pub(super) fn change_lists(&self) -> RwLockWriteGuard<'_, Lists> {
        let lists = self.lists.write();
        self.host.list_changes.fetch_add(1, SeqCst);
        lists
    }

    /// Shows searches the list that the machine has just accepted.
    pub(super) fn install(self: &Arc<Self>, inner: &mut Inner, snapshot: Arc<ShardReader>) {
        let mut lists = self.change_lists();
        lists.changed_at = Instant::now();
        let replaced = lists.current.replace(snapshot.clone());
        lists.replaced.extend(replaced.map(|replaced| Replaced::new(replaced, &snapshot)));
        let _closed_outside_the_lock = lists.take_excess();
        drop(lists);
        inner.tally.refreshes += 1;
        self.start_housekeeping(inner);
    }
}
