//! A semaphore weighted by bytes, for work on large documents. Concurrent requests wait for a
//! permit, where the memory budget would refuse them.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::memory::{self, BudgetError};
use crate::{Cancellation, block_in_place_if};

const CHECK_EVERY: Duration = Duration::from_millis(10);

/// The bytes of all the permits that are held.
static GRANTED: Mutex<usize> = Mutex::new(0);
static RELEASED: Condvar = Condvar::new();
/// Held by the first waiter, so that smaller work cannot keep overtaking it.
static NEXT: Mutex<()> = Mutex::new(());

/// A permit for work that needs much memory for a short time. It reserves nothing by itself.
/// A thread must not ask for one while it holds another.
pub struct MemoryPermit(usize);

impl MemoryPermit {
    /// Blocks until `bytes` fit in half the budget beside the other permits, or no other is held.
    pub fn acquire(bytes: usize, cancellation: &Cancellation) -> Result<Self, BudgetError> {
        block_in_place_if(true, || {
            let _next = loop {
                match NEXT.try_lock_for(CHECK_EVERY) {
                    Some(next) => break next,
                    None => cancellation.check()?,
                }
            };
            let mut granted = GRANTED.lock();
            while *granted > 0 && *granted + bytes > memory::budget() / 2 {
                RELEASED.wait_for(&mut granted, CHECK_EVERY);
                cancellation.check()?;
            }
            *granted += bytes;
            Ok(Self(bytes))
        })
    }
}

impl Drop for MemoryPermit {
    fn drop(&mut self) {
        *GRANTED.lock() -= self.0;
        RELEASED.notify_all();
    }
}
