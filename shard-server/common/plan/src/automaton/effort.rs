//! The work limit for determinizing automata, like Lucene's `determinizeWorkLimit`. A limit on
//! states is not enough, since each DFA state under construction is a set of NFA states.

use super::AutomatonError;

/// The remaining work budget. A unit stands for a few nanoseconds and at most a quarter of a byte.
#[derive(Debug)]
pub struct Effort(usize);

impl Effort {
    pub const fn new(units: usize) -> Self {
        Self(units)
    }

    pub fn left(&self) -> usize {
        self.0
    }

    /// Charges for parsing `bytes` bytes of a pattern.
    pub fn read(&mut self, bytes: usize) -> Result<(), AutomatonError> {
        self.spend(bytes.saturating_mul(256))
    }

    /// Charges for a transition that visited `states` states.
    pub(super) fn step(&mut self, states: usize) -> Result<(), AutomatonError> {
        self.spend(16 + states)
    }

    /// Charges for storing a set of at most `states` states.
    pub(super) fn keep(&mut self, states: usize) -> Result<(), AutomatonError> {
        self.spend(32 * states)
    }

    pub(super) fn spend(&mut self, units: usize) -> Result<(), AutomatonError> {
        self.0 = self.0.saturating_sub(units);
        if self.0 == 0 { Err(AutomatonError::TooMuchEffort) } else { Ok(()) }
    }
}
