//! Meters the building of automata. A limit on states does not bound it, since a state under
//! construction is a set of others.

use super::AutomatonError;

/// What may still be spent. A unit is a few nanoseconds, and at most a quarter of a byte is kept
/// for it.
#[derive(Debug)]
pub struct Effort(usize);

impl Effort {
    pub const fn new(units: usize) -> Self {
        Self(units)
    }

    pub fn left(&self) -> usize {
        self.0
    }

    /// Pays for parsing so many bytes of a pattern.
    pub fn read(&mut self, bytes: usize) -> Result<(), AutomatonError> {
        self.spend(bytes.saturating_mul(256))
    }

    /// Pays for a transition that looked at so many states.
    pub(super) fn step(&mut self, states: usize) -> Result<(), AutomatonError> {
        self.spend(16 + states)
    }

    /// Pays for keeping a set of at most so many states.
    pub(super) fn keep(&mut self, states: usize) -> Result<(), AutomatonError> {
        self.spend(32 * states)
    }

    pub(super) fn spend(&mut self, units: usize) -> Result<(), AutomatonError> {
        self.0 = self.0.saturating_sub(units);
        if self.0 == 0 { Err(AutomatonError::TooMuchEffort) } else { Ok(()) }
    }
}
