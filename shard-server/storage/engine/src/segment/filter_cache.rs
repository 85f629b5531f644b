//! One segment's filter cache, like Lucene's `LRUQueryCache`: the rows that match the costly filters
//! that searches repeat. Deleted rows are included, so an entry is valid for the segment's whole life.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use sakuin_limits::cache::{Cached, Entry};

use super::DocIdSet;

/// How many uncached filters are remembered, and how many are cached.
const MAX_RECENT: usize = 64;
const MAX_CACHED: usize = 256;

/// A filter's encoded plan, and the hash of that.
#[derive(Clone, PartialEq)]
pub(crate) struct FilterKey {
    pub hash: u64,
    pub plan: Arc<[u8]>,
}

pub(crate) struct CachedFilter {
    pub key: FilterKey,
    pub rows: DocIdSet,
}

#[derive(Default)]
pub(crate) struct FilterCache(Mutex<Filters>);

/// In each list the most recently used is last.
#[derive(Default)]
struct Filters {
    /// Each hash, and how many rows its filter has been asked about.
    recent: VecDeque<(u64, u64)>,
    cached: VecDeque<(u64, Cached<CachedFilter>)>,
}

fn take<T>(list: &mut VecDeque<(u64, T)>, hash: u64) -> Option<T> {
    let at = list.iter().rposition(|(known, _)| *known == hash)?;
    list.remove(at).map(|(_, value)| value)
}

fn push<T>(list: &mut VecDeque<(u64, T)>, hash: u64, value: T, max_len: usize) {
    if list.len() == max_len {
        list.pop_front();
    }
    list.push_back((hash, value));
}

impl FilterCache {
    pub fn get(&self, key: &FilterKey) -> Option<Arc<Entry<CachedFilter>>> {
        let cached = &mut self.0.lock().cached;
        let slot = take(cached, key.hash)?;
        let entry = slot.get()?;
        push(cached, key.hash, slot, MAX_CACHED);
        (entry.key == *key).then_some(entry)
    }

    /// Records that a filter is asked about this many rows, and returns how many it has been so far.
    pub fn note_use(&self, key: &FilterKey, rows: u64) -> u64 {
        let recent = &mut self.0.lock().recent;
        let total = take(recent, key.hash).unwrap_or(0) + rows;
        push(recent, key.hash, total, MAX_RECENT);
        total
    }

    /// `slot` is `None` if the filter could not be cached. It must then be repeated again first.
    pub fn insert(&self, key: &FilterKey, slot: Option<Cached<CachedFilter>>) {
        let Filters { recent, cached } = &mut *self.0.lock();
        take(recent, key.hash);
        take(cached, key.hash);
        slot.into_iter().for_each(|slot| push(cached, key.hash, slot, MAX_CACHED));
    }

    /// How many filters it holds, and their memory.
    pub fn size(&self) -> (usize, usize) {
        let filters = self.0.lock();
        let sizes = filters.cached.iter().map(|(_, slot)| slot.bytes()).filter(|bytes| *bytes > 0);
        sizes.fold((0, 0), |(count, sum), bytes| (count + 1, sum + bytes))
    }

    pub fn clear(&self) {
        *self.0.lock() = Filters::default();
    }
}
