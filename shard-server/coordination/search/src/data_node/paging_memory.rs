//! The memory budget for ranked hits, and the lists that deep pages keep between their two rounds.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_dsl::{Error, Result};
use sakuin_limits::memory::{self, Stage};

use super::shard_search::HitList;

/// A second round that comes later than this searches again.
const KEEP_FOR: Duration = Duration::from_secs(5);

pub(crate) struct Memory {
    budget: usize,
    used: Arc<AtomicUsize>,
    kept: Arc<Mutex<HashMap<u64, Kept>>>,
}

pub(super) struct Kept {
    pub(super) lists: Vec<HitList>,
    pub(super) _reservation: Option<Arc<Reservation>>,
}

/// Part of the budget, given back on drop.
pub(super) struct Reservation {
    bytes: usize,
    used: Arc<AtomicUsize>,
    of_node: memory::Reservation,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}

impl Memory {
    pub(crate) fn new(budget: usize) -> Self {
        Self {
            budget: budget.min(memory::budget() / 2),
            used: Arc::default(),
            kept: Arc::default(),
        }
    }

    pub(super) fn reserve(&self, bytes: usize) -> Result<Reservation> {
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
        // Kept lists only save time, so they make way.
        let make_way = || drop(std::mem::take(&mut *self.kept.lock()));
        if !take() {
            make_way();
            if !take() {
                return Err(Error::rejected(format!(
                    "rejected execution: other deep pages hold this node's budget of [{budget}] \
                     bytes. Try again, or use [search_after]."
                )));
            }
        }
        let of_node = memory::Reservation::new(Stage::Admitted);
        let mut reservation = Reservation { bytes, used: Arc::clone(&self.used), of_node };
        reservation.of_node.grow(bytes)?;
        Ok(reservation)
    }

    /// Keeps a first round's lists, and returns the ticket to claim them with.
    pub(super) fn keep(&self, lists: Kept, runtime: &tokio::runtime::Handle) -> u64 {
        let (ticket, kept) = (fastrand::u64(..), Arc::clone(&self.kept));
        kept.lock().insert(ticket, lists);
        runtime.spawn(async move {
            tokio::time::sleep(KEEP_FOR).await;
            kept.lock().remove(&ticket)
        });
        ticket
    }

    pub(super) fn claim(&self, ticket: u64) -> Option<Kept> {
        self.kept.lock().remove(&ticket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_budget_refuses_what_never_fits_and_defers_what_does_not_fit_now() {
        let memory = Memory::new(100);
        let refused = memory.reserve(101).err().unwrap();
        assert_eq!(refused.status(), 400);
        assert!(refused.reason().contains("search_after"));

        let running = memory.reserve(60).unwrap();
        assert_eq!(memory.reserve(60).err().unwrap().status(), 429);

        let kept = Kept { lists: Vec::new(), _reservation: Some(Arc::new(running)) };
        let ticket = memory.keep(kept, &tokio::runtime::Handle::current());
        assert!(memory.reserve(60).is_ok());
        assert!(memory.claim(ticket).is_none());
    }
}
