//! Memory for buffers that can grow to many times the size of their input, as n-grams do.

use crate::memory::{Reservation, Shortage};

/// What parsing may take for each byte of a text: the tokens of one that has short words.
pub const PARSING_FACTOR: usize = 16;
/// A thread works on few buffers at a time, so this much of each need not be counted.
const UNCOUNTED_BYTES: usize = 1 << 20;

/// Reserves what a buffer takes beyond the estimate for its input, until this is dropped.
#[derive(Debug)]
pub struct Growth {
    expected: usize,
    room: usize,
    excess: Reservation,
}

impl Growth {
    pub fn from_input(bytes: usize) -> Self {
        Self::expecting(UNCOUNTED_BYTES + bytes * PARSING_FACTOR)
    }

    /// For work that must not be refused.
    pub fn unlimited() -> Self {
        Self::expecting(usize::MAX)
    }

    fn expecting(bytes: usize) -> Self {
        Self { expected: bytes, room: bytes, excess: Reservation::default() }
    }

    /// The same allowance, for another buffer.
    pub fn another(&self) -> Self {
        Self::expecting(self.expected)
    }

    pub fn is_beyond_the_estimate(&self) -> bool {
        self.room > self.expected
    }

    #[inline]
    pub fn allow(&mut self, bytes: usize) -> Result<(), Shortage> {
        if bytes <= self.room { Ok(()) } else { self.reserve(bytes + bytes / 8) }
    }

    /// Counts twice, since a buffer that grows is copied.
    #[cold]
    fn reserve(&mut self, room: usize) -> Result<(), Shortage> {
        self.excess.cover(2 * (room - self.expected)).map(|()| self.room = room)
    }
}

impl Default for Growth {
    fn default() -> Self {
        Self::from_input(0)
    }
}
