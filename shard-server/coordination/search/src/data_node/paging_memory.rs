//! Memory for deep paging: limits the bytes that a node spends on ranking many hits, and saves a
//! deep page's hits between its two rounds.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_dsl::{Error, Result};
use sakuin_limits::memory::{self, Stage};

use super::shard_search::HitList;

/// Saved hits expire after this long. A second round that comes later repeats the search.
const SAVE_FOR: Duration = Duration::from_secs(5);

pub(crate) struct PagingMemory {
    budget: usize,
    used: Arc<AtomicUsize>,
    saved: Arc<Mutex<HashMap<u64, SavedHits>>>,
}

pub(super) struct SavedHits {
    pub(super) lists: Vec<HitList>,
    pub(super) _reservation: Option<Arc<PagingReservation>>,
}

/// Part of the budget, given back on drop.
pub(super) struct PagingReservation {
    bytes: usize,
    used: Arc<AtomicUsize>,
    node_memory: memory::Reservation,
}

impl Drop for PagingReservation {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}

impl PagingMemory {
    pub(crate) fn new(budget: usize) -> Self {
        Self {
            budget: budget.min(memory::budget() / 2),
            used: Arc::default(),
            saved: Arc::default(),
        }
    }

    pub(super) fn reserve(&self, bytes: usize) -> Result<PagingReservation> {
        let budget = self.budget;
        if bytes > budget {
            return Err(Error::illegal_argument(format!(
                "Result window is too large: ranking from + size hits needs [{bytes}] bytes on one \
                 node, and the budget is [{budget}] ([--paging-memory-mib], and [node.memory_limit]). \
                 Use [search_after], which costs the same at any depth."
            )));
        }
        let take = || {
            let add = |used: usize| Some(used + bytes).filter(|&sum| sum <= budget);
            self.used.fetch_update(Relaxed, Relaxed, add).is_ok()
        };
        // Saved hits only save time, so they are evicted to free memory.
        let evict_saved = || drop(std::mem::take(&mut *self.saved.lock()));
        if !take() {
            evict_saved();
            if !take() {
                return Err(Error::rejected(format!(
                    "rejected execution: other deep pages hold this node's budget of [{budget}] \
                     bytes. Try again, or use [search_after]."
                )));
            }
        }
        let node_memory = memory::Reservation::new(Stage::Admitted);
        let mut reservation =
            PagingReservation { bytes, used: Arc::clone(&self.used), node_memory };
        reservation.node_memory.grow(bytes)?;
        Ok(reservation)
    }

    /// Saves a first round's hits, and returns the id for [`Self::take_saved`].
    pub(super) fn save(&self, lists: SavedHits, runtime: &tokio::runtime::Handle) -> u64 {
        let (saved_id, saved) = (rand::random(), Arc::clone(&self.saved));
        saved.lock().insert(saved_id, lists);
        runtime.spawn(async move {
            tokio::time::sleep(SAVE_FOR).await;
            saved.lock().remove(&saved_id)
        });
        saved_id
    }

    pub(super) fn take_saved(&self, saved_id: u64) -> Option<SavedHits> {
        self.saved.lock().remove(&saved_id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_budget_refuses_what_never_fits_and_defers_what_does_not_fit_now() {
        let memory = PagingMemory::new(100);
        let refused = memory.reserve(101).err().unwrap();
        assert_eq!(refused.status(), 400);
        assert!(refused.reason().contains("search_after"));

        let running = memory.reserve(60).unwrap();
        assert_eq!(memory.reserve(60).err().unwrap().status(), 429);

        let saved = SavedHits { lists: Vec::new(), _reservation: Some(Arc::new(running)) };
        let saved_id = memory.save(saved, &tokio::runtime::Handle::current());
        assert!(memory.reserve(60).is_ok());
        assert!(memory.take_saved(saved_id).is_none());
    }
}
