//! Bounds the memory that one search's aggregations take on one shard, and stops them on a cancel.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use sakuin_limits::Tracker;
use sakuin_limits::memory::{self, Reservation, Stage};

use crate::search::{Breaker, Result, SearchError};

const MOST_BYTES: usize = 256 << 20;
/// The node's budget is asked for this much at a time.
const STEP_BYTES: usize = 256 << 10;
/// Between batches, the buffers of all aggregators keep room for so many values in all.
const KEPT_VALUES: usize = 256 << 10;

pub(crate) struct Budget {
    breaker: Rc<Breaker>,
    /// What aggregators hold until they are dropped.
    state: Cell<usize>,
    granted: Cell<usize>,
    reservation: RefCell<Reservation>,
    results: Tracker,
    /// The rows that are kept for deferred children.
    pub recorded: Tracker,
    /// Even one bucket's children did not fit, so it is no use to try fewer at a time.
    pub is_exhausted: Cell<bool>,
    /// How long a buffer an aggregator may keep between batches.
    pub kept_values: usize,
}

/// What was in use at some moment.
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

    /// It bounds the state, and also the results.
    pub fn limit() -> usize {
        MOST_BYTES.min(memory::budget() / 4)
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

    /// Fails unless there is room for so many more bytes.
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

    /// Counts a result, and the work of making it.
    pub fn take_for_result(&self, bytes: usize) -> Result<()> {
        let limit = Self::limit();
        if self.results.used().saturating_add(bytes) > limit {
            return Err(SearchError::AggregationMemory { limit });
        }
        self.results.take(bytes)?;
        self.step(bytes)
    }

    /// Room for buffers that are freed when it is dropped.
    #[inline]
    pub fn scratch(&self, bytes: usize) -> Result<Option<Reservation>> {
        Ok((bytes > STEP_BYTES).then(|| Reservation::of(Stage::Admitted, bytes)).transpose()?)
    }

    pub fn usage(&self) -> Usage {
        Usage { state: self.state.get(), results: self.results.used() }
    }

    /// For when the aggregators that were built since then have been dropped.
    pub fn release_state_to(&self, Usage { state, .. }: Usage) {
        self.state.set(state);
        self.granted.set(state);
        self.reservation.borrow_mut().set(2 * state);
    }

    /// Likewise for the results that were made since then.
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
