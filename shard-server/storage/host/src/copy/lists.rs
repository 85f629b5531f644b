//! The segment lists that a copy has open for searches: the current one, and recently replaced ones
//! that a fetch phase or a replica may still need.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use bytes::Bytes;
use foldhash::HashSet;
use parking_lot::RwLockWriteGuard;
use sakuin_engine::segment::View;
use sakuin_engine::shard::{FileId, ListId, ListedSegment, ShardReader};
use sakuin_limits::memory::{self, Reservation};

use super::{Inner, LocalCopy};

/// How long a replaced list stays open for the fetch phase of a search.
const LINGER: Duration = Duration::from_secs(10);
/// The same in a copy that has not been searched for that long, for replicas still copying the list.
/// It bounds the disk that merged segments hold during a bulk load.
const UNSEARCHED_LINGER: Duration = Duration::from_secs(1);
const MAX_REPLACED: usize = 256;

pub(super) struct OpenLists {
    pub is_serving: bool,
    /// Its files may be damaged, so not even a search that has begun may go on with them.
    pub has_failed: bool,
    /// The segment list that the replication state machine last accepted. Only a copy that could
    /// not be opened has none.
    current: Option<Arc<ShardReader>>,
    replaced: VecDeque<ReplacedList>,
    changed_at: Instant,
    /// Set by searches, which share the lock, and moved to `searched_at` by `expire`.
    is_searched: AtomicBool,
    searched_at: Option<Instant>,
}

pub(super) struct ReplacedList {
    at: Instant,
    reader: Arc<ShardReader>,
    memory: Reservation,
}

impl ReplacedList {
    /// Accounts for the memory that only this list holds: two bitsets for each segment whose
    /// deletes have changed.
    fn new(reader: Arc<ShardReader>, next: &ShardReader) -> Self {
        let is_own = |it: &&ListedSegment| it.deleted > 0 && !next.list().segments.contains(it);
        let own = reader.list().segments.iter().filter(is_own);
        let mut memory = Reservation::default();
        memory.set(own.map(|segment| segment.max_doc as usize / 4).sum());
        Self { at: Instant::now(), reader, memory }
    }
}

impl OpenLists {
    pub fn new(current: Option<Arc<ShardReader>>) -> Self {
        Self {
            is_serving: false,
            has_failed: false,
            current,
            replaced: VecDeque::new(),
            changed_at: Instant::now(),
            is_searched: AtomicBool::new(false),
            searched_at: None,
        }
    }

    /// Removes the lists that were replaced long enough ago.
    pub fn expire(&mut self) -> Vec<ReplacedList> {
        if std::mem::take(self.is_searched.get_mut()) {
            self.searched_at = Some(Instant::now());
        }
        let is_searched = self.searched_at.is_some_and(|at| at.elapsed() < LINGER);
        let linger = if is_searched { LINGER } else { UNSEARCHED_LINGER };
        let old = self.replaced.iter().take_while(|it| it.at.elapsed() >= linger).count();
        self.replaced.drain(..old).collect()
    }

    /// Takes out the oldest lists while there are too many, but never the latest.
    fn take_excess(&mut self) -> Vec<ReplacedList> {
        let mut bytes = 0;
        let fitting = self.replaced.iter().rev().take(MAX_REPLACED).take_while(|it| {
            bytes += it.memory.bytes();
            bytes <= memory::budget() / 16
        });
        let excess = self.replaced.len().saturating_sub(fitting.count().max(1));
        self.replaced.drain(..excess).collect()
    }

    /// The files of the replaced lists that are still open.
    pub fn replaced_files(&self) -> HashSet<FileId> {
        self.replaced.iter().flat_map(|it| it.reader.list().files()).map(|it| it.id).collect()
    }

    pub fn has_replaced(&self) -> bool {
        !self.replaced.is_empty()
    }

    pub fn unchanged_for(&self) -> Duration {
        self.changed_at.elapsed()
    }
}

pub(super) fn encode_list(reader: &ShardReader) -> sakuin_engine::Result<Bytes> {
    Ok(postcard::to_stdvec(reader.list())?.into())
}

impl LocalCopy {
    pub fn view(&self) -> Option<(ListId, Arc<View>)> {
        let lists = self.lists.read();
        let current = lists.current.as_ref().filter(|_| lists.is_serving)?;
        Some((current.list().id, current.view().clone()))
    }

    /// The list with this id, or with none the current one.
    pub fn search_view(&self, id: Option<ListId>) -> Option<(ListId, Arc<View>)> {
        let lists = self.lists.read();
        if !lists.is_searched.load(Relaxed) {
            lists.is_searched.store(true, Relaxed);
        }
        let mut open = lists.current.iter().chain(lists.replaced.iter().rev().map(|it| &it.reader));
        let reader = match id {
            Some(id) => open.find(|reader| reader.list().id == id).filter(|_| !lists.has_failed),
            None => lists.current.as_ref().filter(|_| lists.is_serving),
        };
        reader.map(|reader| (reader.list().id, reader.view().clone()))
    }

    pub(super) fn current(&self) -> sakuin_engine::Result<Arc<ShardReader>> {
        self.lists.read().current.clone().ok_or(sakuin_engine::Error::Failed("copy"))
    }

    /// Locks the lists for a change that searches can see.
    pub(super) fn change_lists(&self) -> RwLockWriteGuard<'_, OpenLists> {
        let lists = self.lists.write();
        self.host.list_changes.fetch_add(1, SeqCst);
        lists
    }

    /// Makes searchable the list that the state machine has just accepted.
    pub(super) fn install(self: &Arc<Self>, inner: &mut Inner, reader: Arc<ShardReader>) {
        let mut lists = self.change_lists();
        lists.changed_at = Instant::now();
        let replaced = lists.current.replace(reader.clone());
        lists.replaced.extend(replaced.map(|replaced| ReplacedList::new(replaced, &reader)));
        let _closed_outside_the_lock = lists.take_excess();
        drop(lists);
        inner.counters.refreshes += 1;
        self.start_housekeeping(inner);
    }
}
