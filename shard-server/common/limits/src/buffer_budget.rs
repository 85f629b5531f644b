//! Memory accounting for buffers that can grow to many times the size of their input, such as the
//! tokens of an n-gram analyzer.

use crate::Cancellation;
use crate::memory::{BudgetError, Reservation};

/// The bytes that parsing may take for each byte of input, enough for the tokens of short words.
pub const PARSING_FACTOR: usize = 16;
/// A thread works on few buffers at a time, so this much of each need not be counted.
const UNCOUNTED_BYTES: usize = 1 << 20;
const BYTES_BETWEEN_CHECKS: usize = 256 << 10;

/// Reserves what a buffer takes beyond the estimate for its input, until this is dropped.
#[derive(Debug)]
pub struct BufferBudget {
    expected: usize,
    allowance: usize,
    /// The size at which the allowance and the cancellation are next checked.
    next_check: usize,
    excess: Reservation,
    cancellation: Cancellation,
}

impl BufferBudget {
    /// The caller has reserved the estimate, which is `PARSING_FACTOR` times `bytes`.
    pub fn from_input(bytes: usize) -> Self {
        Self::expecting(UNCOUNTED_BYTES + bytes * PARSING_FACTOR)
    }

    /// For work that must not be refused.
    pub fn unlimited() -> Self {
        Self::expecting(usize::MAX)
    }

    fn expecting(bytes: usize) -> Self {
        let (excess, cancellation) = Default::default();
        Self {
            expected: bytes,
            allowance: bytes,
            next_check: BYTES_BETWEEN_CHECKS,
            excess,
            cancellation,
        }
    }

    /// After a cancellation, the buffer is soon refused any more memory.
    pub fn cancelled_by(self, cancellation: &Cancellation) -> Self {
        Self { cancellation: cancellation.clone(), ..self }
    }

    /// The same allowance, for another buffer.
    pub fn another(&self) -> Self {
        Self::expecting(self.expected).cancelled_by(&self.cancellation)
    }

    pub fn is_beyond_the_estimate(&self) -> bool {
        self.allowance > self.expected
    }

    /// Checks that the buffer may grow to `bytes`, and reserves the memory if need be.
    #[inline]
    pub fn allow(&mut self, bytes: usize) -> Result<(), BudgetError> {
        if bytes <= self.next_check { Ok(()) } else { self.check(bytes) }
    }

    #[cold]
    fn check(&mut self, bytes: usize) -> Result<(), BudgetError> {
        self.cancellation.check()?;
        if bytes > self.allowance {
            let allowance = bytes + bytes / 8;
            // Counts twice, since a buffer that grows is copied.
            self.excess.cover(2 * (allowance - self.expected))?;
            self.allowance = allowance;
        }
        self.next_check = self.allowance.min(bytes + BYTES_BETWEEN_CHECKS);
        Ok(())
    }
}

impl Default for BufferBudget {
    fn default() -> Self {
        Self::from_input(0)
    }
}
