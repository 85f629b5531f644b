//! An LRU cache of values that can be rebuilt, such as global ordinals. They count against the
//! memory budget, may use a quarter of it, and are evicted before any request is refused.

use std::ops::Deref;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::memory::{self, BudgetError, Reservation};
use crate::{Cancellation, Tracker};

const CHECK_EVERY: Duration = Duration::from_millis(10);
/// How long a build continues after its search has timed out. Otherwise searches with short
/// timeouts would each start it, and none would finish it.
const GRACE: Duration = Duration::from_millis(500);

static SLOTS: Mutex<Vec<Weak<dyn Evict>>> = Mutex::new(Vec::new());
static BYTES: AtomicUsize = AtomicUsize::new(0);
/// Counts builds, which is all the precision that the order of eviction needs.
static CLOCK: AtomicU64 = AtomicU64::new(0);

/// A slot for one lazily built value, which is freed on eviction or when this is dropped.
pub struct Cached<T>(OnceLock<Arc<Slot<T>>>);

struct Slot<T> {
    /// Locked during a build, so that concurrent searches build the value once.
    value: Mutex<Option<Arc<Entry<T>>>>,
    used_at: AtomicU64,
}

/// A cached value, and its memory reservation.
pub struct Entry<T> {
    value: T,
    memory: Reservation,
}

impl<T> Deref for Entry<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        BYTES.fetch_sub(self.memory.bytes(), Relaxed);
    }
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T: Send + Sync + 'static> Cached<T> {
    /// The bytes that `build` leaves counted in its tracker are taken as the size of the value.
    pub fn get_or_build<E: From<BudgetError>>(
        &self,
        cancellation: &Cancellation,
        build: impl FnOnce(&Tracker) -> Result<T, E>,
    ) -> Result<Arc<Entry<T>>, E> {
        let slot = self.0.get_or_init(register);
        let mut held = loop {
            match slot.value.try_lock_for(CHECK_EVERY) {
                Some(held) => break held,
                None => cancellation.check()?,
            }
        };
        if let Some(entry) = &*held {
            slot.used_at.store(CLOCK.load(Relaxed), Relaxed);
            return Ok(Arc::clone(entry));
        }
        let tracker = Tracker::new(cancellation.with_grace(GRACE));
        let entry = Entry { value: build(&tracker)?, memory: tracker.into_reservation() };
        BYTES.fetch_add(entry.memory.bytes(), Relaxed);
        slot.used_at.store(CLOCK.fetch_add(1, Relaxed), Relaxed);
        let entry = Arc::clone(held.insert(Arc::new(entry)));
        drop(held);
        if bytes() > memory::budget() / 4 {
            shrink_to(memory::budget() / 5);
        }
        Ok(entry)
    }

    /// The value, unless it has been evicted or is being built.
    pub fn get(&self) -> Option<Arc<Entry<T>>> {
        let slot = self.0.get()?;
        slot.used_at.store(CLOCK.load(Relaxed), Relaxed);
        slot.value.try_lock_for(CHECK_EVERY)?.clone()
    }

    /// The memory of the value: 0 if there is none, or if it is being built.
    pub fn bytes(&self) -> usize {
        let held = self.0.get().and_then(|slot| slot.value.try_lock_for(CHECK_EVERY)?.clone());
        held.map_or(0, |entry| size_of::<Entry<T>>() + entry.memory.bytes())
    }

    /// Drops the value, unless it is being built.
    pub fn clear(&self) {
        drop(self.0.get().and_then(|slot| slot.value.try_lock()?.take()));
    }
}

fn register<T: Send + Sync + 'static>() -> Arc<Slot<T>> {
    let slot = Arc::new(Slot { value: Mutex::new(None), used_at: AtomicU64::new(0) });
    let mut slots = SLOTS.lock();
    if slots.len() == slots.capacity() {
        slots.retain(|slot| slot.strong_count() > 0);
        let live = slots.len();
        slots.reserve(live);
    }
    slots.push(Arc::downgrade(&slot) as Weak<dyn Evict>);
    slot
}

trait Evict: Send + Sync {
    fn used_at(&self) -> u64;

    /// Says whether that freed anything. A value that is in use stays.
    fn evict(&self) -> bool;
}

impl<T: Send + Sync> Evict for Slot<T> {
    fn used_at(&self) -> u64 {
        self.used_at.load(Relaxed)
    }

    fn evict(&self) -> bool {
        let is_idle = |entry: &mut Arc<Entry<T>>| Arc::strong_count(entry) == 1;
        self.value.try_lock().and_then(|mut held| held.take_if(is_idle)).is_some()
    }
}

pub fn bytes() -> usize {
    BYTES.load(Relaxed)
}

/// Evicts the least recently used values, and says whether there were any.
pub(crate) fn shrink_to(max_bytes: usize) -> bool {
    if bytes() <= max_bytes {
        return false;
    }
    let mut slots: Vec<_> = SLOTS.lock().iter().filter_map(Weak::upgrade).collect();
    slots.sort_by_cached_key(|slot| slot.used_at());
    slots.iter().take_while(|_| bytes() > max_bytes).filter(|slot| slot.evict()).count() > 0
}
