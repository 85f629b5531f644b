//! Work on large documents takes turns, so that several such requests wait and are not refused.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::memory::{self, Shortage};
use crate::{Cancellation, off_the_workers};

const CHECK_EVERY: Duration = Duration::from_millis(10);

/// What the work under way expects to need.
static EXPECTED: Mutex<usize> = Mutex::new(0);
static ENDED: Condvar = Condvar::new();
/// Held by the work that goes next, so that smaller work cannot keep overtaking it.
static NEXT: Mutex<()> = Mutex::new(());

/// A permit for work that needs much memory for a short time. It reserves nothing by itself.
/// A thread must not ask for one while it holds another.
pub struct Turn(usize);

impl Turn {
    /// Blocks until `bytes` fit in half the budget beside the other turns, or there is no other.
    pub fn wait(bytes: usize, cancellation: &Cancellation) -> Result<Self, Shortage> {
        off_the_workers(true, || {
            let _next = loop {
                match NEXT.try_lock_for(CHECK_EVERY) {
                    Some(next) => break next,
                    None => cancellation.check()?,
                }
            };
            let mut expected = EXPECTED.lock();
            while *expected > 0 && *expected + bytes > memory::budget() / 2 {
                ENDED.wait_for(&mut expected, CHECK_EVERY);
                cancellation.check()?;
            }
            *expected += bytes;
            Ok(Self(bytes))
        })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *EXPECTED.lock() -= self.0;
        ENDED.notify_all();
    }
}
