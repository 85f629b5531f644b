//! Bounds the memory that one search's aggregations take on one shard.

use std::cell::Cell;

use crate::search::{Result, SearchError};

const MOST_BYTES: usize = 256 << 20;

/// Nothing is given back, since aggregators keep their state to the end.
#[derive(Default)]
pub(crate) struct Budget {
    used: Cell<usize>,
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
        if self.used.get().saturating_add(bytes) > MOST_BYTES {
            return Err(SearchError::AggregationMemory { limit: MOST_BYTES });
        }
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
