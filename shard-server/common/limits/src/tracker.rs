//! Tracks the memory of one operation, such as a search of one shard, against the node's budget,
//! and checks now and then whether it has been cancelled.

use std::cell::{Cell, RefCell};

use crate::Cancellation;
use crate::memory::{BudgetError, Reservation};

/// An operation may use this much without a reservation. Beyond it, this much extra is reserved at
/// a time.
const STEP_BYTES: usize = 256 << 10;
/// A step takes nanoseconds, so this is about a millisecond at most.
const STEPS_BETWEEN_CHECKS: usize = 1 << 15;

/// A small operation never touches the node's budget or the clock. All is released on drop.
#[derive(Debug)]
pub struct Tracker {
    cancellation: Cancellation,
    used: Cell<usize>,
    allowance: Cell<usize>,
    reservation: RefCell<Reservation>,
    steps: Cell<usize>,
}

impl Tracker {
    pub fn new(cancellation: Cancellation) -> Self {
        let (used, reservation, steps) = Default::default();
        Self { cancellation, used, allowance: Cell::new(STEP_BYTES), reservation, steps }
    }

    pub fn cancellation(&self) -> &Cancellation {
        &self.cancellation
    }

    pub fn used(&self) -> usize {
        self.used.get()
    }

    /// Counts bytes that are about to be allocated.
    #[inline]
    pub fn take(&self, bytes: usize) -> Result<(), BudgetError> {
        let used = self.used.get().saturating_add(bytes);
        if used > self.allowance.get() {
            self.reserve(used)?;
        }
        self.used.set(used);
        Ok(())
    }

    #[cold]
    fn reserve(&self, used: usize) -> Result<(), BudgetError> {
        self.cancellation.check()?;
        let allowance = used.saturating_add(STEP_BYTES);
        self.reservation.borrow_mut().cover(allowance)?;
        self.allowance.set(allowance);
        Ok(())
    }

    /// Records that no more than `bytes` are still in use.
    #[inline]
    pub fn release_to(&self, bytes: usize) {
        self.used.set(self.used.get().min(bytes));
        let allowance = self.used.get() + STEP_BYTES;
        if self.allowance.get() > allowance + 2 * STEP_BYTES {
            self.reservation.borrow_mut().set(allowance);
            self.allowance.set(allowance);
        }
    }

    /// Records that exactly `bytes` are in use.
    #[inline]
    pub fn set(&self, bytes: usize) -> Result<(), BudgetError> {
        self.release_to(bytes);
        self.take(bytes - self.used.get())
    }

    /// Releases the bytes that `work` takes, once it has ended.
    #[inline]
    pub fn scoped<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = self.used();
        let output = work();
        self.release_to(before);
        output
    }

    /// Counts work, such as values or bytes read, and now and then checks for a cancel.
    #[inline]
    pub fn step(&self, steps: usize) -> Result<(), BudgetError> {
        let steps = self.steps.get().saturating_add(steps);
        self.steps.set(steps);
        if steps < STEPS_BETWEEN_CHECKS {
            return Ok(());
        }
        // After a cancel the count stays high, so that every later step fails too.
        self.cancellation.check().map(|()| self.steps.set(0))
    }

    /// Turns the tracked bytes into a reservation, for a result that outlives the operation.
    pub fn into_reservation(self) -> Reservation {
        let mut reservation = self.reservation.into_inner();
        reservation.set(self.used.get());
        reservation
    }
}

impl Default for Tracker {
    fn default() -> Self {
        Self::new(Cancellation::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn once_a_cancel_is_seen_every_step_fails() {
        let tracker = Tracker::new(Cancellation::new(None));
        assert_eq!(tracker.step(STEPS_BETWEEN_CHECKS), Ok(()));
        drop(tracker.cancellation().on_drop());
        assert_eq!(tracker.step(1), Ok(()));
        assert_eq!(tracker.step(STEPS_BETWEEN_CHECKS), Err(BudgetError::Cancelled));
        assert_eq!(tracker.step(0), Err(BudgetError::Cancelled));
        assert_eq!(tracker.take(2 * STEP_BYTES), Err(BudgetError::Cancelled));
    }
}
