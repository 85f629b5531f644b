//! Bounds the memory that writes in flight hold, so that overload is a quick 429.

use std::sync::Arc;

use sakuin_dsl::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const LIMIT_BYTES: usize = 256 << 20;
/// What an operation and its outcome take besides the source.
const OPERATION_BYTES: usize = 400;

pub(super) struct Budget {
    role: &'static str,
    free: Arc<Semaphore>,
}

/// A share of the budget, given back when dropped.
pub struct Admission {
    _permit: OwnedSemaphorePermit,
}

impl Budget {
    pub fn new(role: &'static str) -> Self {
        Self { role, free: Arc::new(Semaphore::new(LIMIT_BYTES)) }
    }

    pub fn admit(&self, source_bytes: usize, operations: usize) -> Result<Admission> {
        let needed = source_bytes + operations * OPERATION_BYTES;
        if needed > LIMIT_BYTES {
            let reason = format!(
                "the request needs about {needed} bytes of memory, and the limit is \
                 {LIMIT_BYTES}; send fewer operations at a time"
            );
            return Err(Error::illegal_argument(reason).with_status(413));
        }
        let permit = self.free.clone().try_acquire_many_owned(needed as u32).map_err(|_| {
            Error::rejected(format!(
                "rejected execution of {} operation: it needs {needed} bytes, and writes in \
                 flight leave {} of {LIMIT_BYTES}",
                self.role,
                self.free.available_permits()
            ))
        })?;
        Ok(Admission { _permit: permit })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_request_that_could_fit_later_is_told_to_retry() {
        let budget = Budget::new("test");
        let status = |bytes, operations| budget.admit(bytes, operations).err().map(|e| e.status());
        let held = budget.admit(200 << 20, 1).unwrap();
        assert_eq!([status(1, 1), status(100 << 20, 1)], [None, Some(429)]);
        drop(held);
        assert_eq!([status(100 << 20, 1), status(0, 1_000_000)], [None, Some(413)]);
    }
}
