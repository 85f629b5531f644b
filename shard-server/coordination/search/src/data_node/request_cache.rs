//! The shard request cache: stores the results of `size: 0` searches with aggregations. The key
//! includes the segment list, which never changes, so no entry needs invalidating.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::ShardKey;
use sakuin_limits::memory::{self, Reservation};

/// The cache's size limit, for keys and values together.
const MAX_BYTES: usize = 32 << 20;
const MAX_ENTRY_BYTES: usize = MAX_BYTES / 32;
/// What the tables and allocations of one entry cost.
const ENTRY_OVERHEAD: usize = 128;

/// The shard, and the encoded segment list id and request. It is compared whole, not by its hash.
pub(super) type CacheKey = (ShardKey, Vec<u8>);

/// An approximate LRU cache with two generations. When the young one is full, it replaces the old
/// one. A hit in the old one moves the entry to the young one.
#[derive(Default)]
pub(crate) struct RequestCache(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    young: HashMap<CacheKey, Arc<[u8]>>,
    young_memory: Reservation,
    old: HashMap<CacheKey, Arc<[u8]>>,
    old_memory: Reservation,
}

fn size(key: &CacheKey, value: &[u8]) -> usize {
    key.1.len() + value.len() + ENTRY_OVERHEAD
}

impl RequestCache {
    pub(super) fn get(&self, key: &CacheKey) -> Option<Arc<[u8]>> {
        let mut generations = self.0.lock();
        if let Some(value) = generations.young.get(key) {
            return Some(Arc::clone(value));
        }
        let (key, value) = generations.old.remove_entry(key)?;
        generations.insert(key, Arc::clone(&value));
        Some(value)
    }

    pub(super) fn put(&self, key: CacheKey, value: Vec<u8>) {
        if size(&key, &value) <= MAX_ENTRY_BYTES {
            self.0.lock().insert(key, value.into());
        }
    }

    pub(crate) fn clear(&self, is_cleared: impl Fn(&ShardKey) -> bool) {
        let generations = &mut *self.0.lock();
        generations.old.retain(|key, _| !is_cleared(&key.0));
        generations.young.retain(|key, _| !is_cleared(&key.0));
        let total = |all: &HashMap<_, Arc<[u8]>>| all.iter().map(|(key, it)| size(key, it)).sum();
        generations.old_memory.set(total(&generations.old));
        generations.young_memory.set(total(&generations.young));
    }

    pub(crate) fn bytes_of(&self, shard: &ShardKey) -> usize {
        let generations = self.0.lock();
        let entries = generations.young.iter().chain(&generations.old);
        entries.filter(|(key, _)| key.0 == *shard).map(|(key, value)| size(key, value)).sum()
    }
}

impl Generations {
    fn insert(&mut self, key: CacheKey, value: Arc<[u8]>) {
        let bytes = size(&key, &value);
        if self.young_memory.bytes() + bytes > MAX_BYTES.min(memory::budget() / 16) / 2 {
            self.old = std::mem::take(&mut self.young);
            self.old_memory = std::mem::take(&mut self.young_memory);
        }
        self.young_memory.set(self.young_memory.bytes() + bytes);
        self.young.insert(key, value);
    }
}

#[cfg(test)]
mod tests {
    use sakuin_cluster::ShardId;

    use super::*;

    #[test]
    fn it_stays_bounded_and_keeps_what_is_used() {
        let (cache, shard) =
            (RequestCache::default(), ShardKey { index: "i".into(), shard: ShardId(0) });
        let key = |number: u8| (shard.clone(), vec![number]);
        for number in 0..200 {
            cache.put(key(number), vec![0; MAX_ENTRY_BYTES / 2]);
            assert!(cache.get(&key(0)).is_some());
            assert!(cache.bytes_of(&shard) <= MAX_BYTES);
        }
        assert!(cache.get(&key(1)).is_none());
    }
}
