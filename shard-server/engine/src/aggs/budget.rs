//! Bounds the memory that one search's aggregations take on one shard.

use std::cell::{Cell, RefCell};

use sakuin_limits::memory::{self, Reservation};

use crate::search::{Result, SearchError};

const MOST_BYTES: usize = 256 << 20;
/// The node's budget is asked for this much at a time.
const STEP_BYTES: usize = 256 << 10;

/// Nothing is given back, since aggregators keep their state to the end.
#[derive(Default)]
pub(crate) struct Budget {
    used: Cell<usize>,
    granted: Cell<usize>,
    reservation: RefCell<Reservation>,
}

impl Budget {
    #[inline]
    pub fn take(&self, bytes: usize) -> Result<()> {
        self.used.set(self.used.get().saturating_add(bytes));
        self.check(0)
    }

    /// Fails unless there is room for so many more bytes.
    #[inline]
    pub fn check(&self, bytes: usize) -> Result<()> {
        let needed = self.used.get().saturating_add(bytes);
        if needed > self.granted.get() { self.reserve(needed) } else { Ok(()) }
    }

    #[cold]
    fn reserve(&self, needed: usize) -> Result<()> {
        let limit = MOST_BYTES.min(memory::budget() / 4);
        if needed > limit {
            return Err(SearchError::AggregationMemory { limit });
        }
        let granted = limit.min(needed + STEP_BYTES);
        // A vector that grows is briefly there twice.
        self.reservation.borrow_mut().cover(2 * granted)?;
        self.granted.set(granted);
        Ok(())
    }

    /// Makes `states` at least `len` long.
    #[inline]
    pub fn grow<T: Clone>(&self, states: &mut Vec<T>, len: usize, blank: &T) -> Result<()> {
        if len > states.len() {
            self.take((len - states.len()).saturating_mul(size_of::<T>()))?;
            states.resize(len, blank.clone());
        }
        Ok(())
    }
}
