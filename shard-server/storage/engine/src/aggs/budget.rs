//! Memory accounting for one search's aggregations on one shard, like Elasticsearch's request
//! circuit breaker. It also checks for cancellation.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use sakuin_limits::Tracker;
use sakuin_limits::memory::{self, Reservation, Stage};

use crate::search::{Breaker, Result, SearchError};

const MAX_BYTES: usize = 256 << 20;
/// Memory is reserved from the node's budget in steps of this size.
const STEP_BYTES: usize = 256 << 10;
/// Between batches, the buffers of all aggregators keep room for this many values in total.
const KEPT_VALUES: usize = 256 << 10;

pub(crate) struct Budget {
    breaker: Rc<Breaker>,
    /// The bytes of aggregator state, held until the aggregators are dropped.
    state: Cell<usize>,
    granted: Cell<usize>,
    reservation: RefCell<Reservation>,
    results: Tracker,
    /// The memory of the rows that are recorded for deferred sub-aggregations.
    pub recorded: Tracker,
    /// Even one bucket's sub-aggregations did not fit, so retrying with fewer buckets cannot help.
    pub is_exhausted: Cell<bool>,
    /// The largest buffer, in values, that an aggregator may keep between batches.
    pub kept_values: usize,
}

/// The memory in use at one moment, to roll back to.
#[derive(Clone, Copy)]
pub struct Usage {
    state: usize,
    results: usize,
}

impl Budget {
    pub fn new(breaker: Rc<Breaker>, aggregations: usize) -> Self {
        let (state, granted, reservation, results, recorded, is_exhausted) = Default::default();
        let kept_values = KEPT_VALUES / aggregations.max(1);
        Self { breaker, state, granted, reservation, results, recorded, is_exhausted, kept_values }
    }

    /// The limit in bytes. It applies to the state and to the results separately.
    pub fn limit() -> usize {
        MAX_BYTES.min(memory::budget() / 4)
    }

    /// Counts work, such as values read, and fails soon after a cancel.
    #[inline]
    pub fn step(&self, steps: usize) -> Result<()> {
        self.breaker.tracker.step(steps)?;
        self.breaker.check_intact()
    }

    #[inline]
    pub fn take(&self, bytes: usize) -> Result<()> {
        self.state.set(self.state.get().saturating_add(bytes));
        self.check(0)
    }

    /// Fails unless there is room for `bytes` more.
    #[inline]
    pub fn check(&self, bytes: usize) -> Result<()> {
        let needed = self.state.get().saturating_add(bytes);
        if needed > self.granted.get() { self.reserve(needed) } else { Ok(()) }
    }

    #[cold]
    fn reserve(&self, needed: usize) -> Result<()> {
        let limit = Self::limit();
        if needed > limit {
            return Err(SearchError::AggregationMemory { limit });
        }
        let granted = limit.min(needed + STEP_BYTES);
        // While a vector grows, its old and new allocations both exist.
        self.reservation.borrow_mut().cover(2 * granted)?;
        self.granted.set(granted);
        Ok(())
    }

    /// Makes `states` at least `len` long.
    #[inline]
    pub fn grow<T: Clone>(&self, states: &mut Vec<T>, len: usize, initial: &T) -> Result<()> {
        if len > states.len() {
            self.take((len - states.len()).saturating_mul(size_of::<T>()))?;
            states.resize(len, initial.clone());
        }
        Ok(())
    }

    /// Accounts for a result's memory, and for the work of building it.
    pub fn take_for_result(&self, bytes: usize) -> Result<()> {
        let limit = Self::limit();
        if self.results.used().saturating_add(bytes) > limit {
            return Err(SearchError::AggregationMemory { limit });
        }
        self.results.take(bytes)?;
        self.step(bytes)
    }

    /// Reserves memory for temporary buffers, until the reservation is dropped.
    #[inline]
    pub fn scratch(&self, bytes: usize) -> Result<Option<Reservation>> {
        Ok((bytes > STEP_BYTES).then(|| Reservation::of(Stage::Admitted, bytes)).transpose()?)
    }

    pub fn usage(&self) -> Usage {
        Usage { state: self.state.get(), results: self.results.used() }
    }

    /// Releases the state of the aggregators that were built after `usage` returned this, and have
    /// been dropped.
    pub fn release_state_to(&self, Usage { state, .. }: Usage) {
        self.state.set(state);
        self.granted.set(state);
        self.reservation.borrow_mut().set(2 * state);
    }

    /// Releases the results that were built after `usage` returned this.
    pub fn release_results_to(&self, Usage { results, .. }: Usage) {
        self.results.release_to(results);
    }
}

/// Frees a buffer that has room for more than `kept` values.
#[inline]
pub fn trim<T>(buffer: &mut Vec<T>, kept: usize) {
    if buffer.capacity() > kept {
        *buffer = Vec::new();
    }
}
