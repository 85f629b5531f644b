//! The `cardinality` aggregation's state: an exact set of hashes up to a threshold, then a
//! HyperLogLog sketch.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cardinality {
    threshold: u32,
    state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum State {
    Hashes(HashSet<u64>),
    /// For the hashes that start with each prefix, the longest run of zeros after it, plus one.
    Registers(Vec<u8>),
}

impl Cardinality {
    pub fn new(threshold: u32) -> Self {
        Self { threshold, state: State::Hashes(HashSet::default()) }
    }

    /// Takes a well mixed hash of the value, and returns how many bytes the state grew by.
    #[inline]
    pub fn insert(&mut self, hash: u64) -> usize {
        let hashes = match &mut self.state {
            State::Hashes(hashes) => hashes,
            State::Registers(registers) => {
                record(registers, hash);
                return 0;
            }
        };
        if !hashes.insert(hash) {
            return 0;
        }
        if hashes.len() > self.threshold as usize {
            // A sketch as large as the exact count was allowed to be.
            let len = (self.threshold as usize * 16 / 3).next_power_of_two().clamp(16, 1 << 18);
            let mut registers = vec![0; len];
            hashes.iter().for_each(|&hash| record(&mut registers, hash));
            self.state = State::Registers(registers);
        }
        2 * size_of::<u64>()
    }

    /// Like [`Self::insert`] for each.
    pub fn insert_all(&mut self, hashes: &[u64]) -> usize {
        let State::Registers(registers) = &mut self.state else {
            return hashes.iter().map(|hash| self.insert(*hash)).sum();
        };
        hashes.iter().for_each(|hash| record(registers, *hash));
        0
    }

    pub(super) fn heap_bytes(&self) -> usize {
        match &self.state {
            State::Hashes(hashes) => hashes.capacity() * (size_of::<u64>() + 2),
            State::Registers(registers) => registers.len(),
        }
    }

    pub(super) fn merge(&mut self, mut other: Self) {
        if matches!(self.state, State::Hashes(_)) && matches!(other.state, State::Registers(_)) {
            std::mem::swap(self, &mut other);
        }
        match (&mut self.state, other.state) {
            (State::Registers(ours), State::Registers(theirs)) => {
                ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours = theirs.max(*ours));
            }
            (_, State::Hashes(hashes)) => {
                for hash in hashes {
                    self.insert(hash);
                }
            }
            (State::Hashes(_), State::Registers(_)) => {}
        }
    }

    pub(super) fn estimate(&self) -> u64 {
        match &self.state {
            State::Hashes(hashes) => hashes.len() as u64,
            State::Registers(registers) => estimate(registers).round() as u64,
        }
    }
}

#[inline]
fn record(registers: &mut [u8], hash: u64) {
    let bits = registers.len().trailing_zeros().clamp(1, 32);
    let run = ((hash << bits) | 1 << (bits - 1)).leading_zeros() as u8 + 1;
    if let Some(register) = registers.get_mut((hash >> (64 - bits)) as usize) {
        *register = run.max(*register);
    }
}

/// Ertl's improved estimator, which needs no table of corrections for small counts.
fn estimate(registers: &[u8]) -> f64 {
    let len = registers.len() as f64;
    let zeros = registers.iter().filter(|&&run| run == 0).count() as f64;
    let filled = registers.iter().filter(|&&run| run > 0);
    // Lowering the exponent of 1 by `run` gives 2 to the power of `-run`.
    let harmonic: f64 =
        filled.map(|&run| f64::from_bits(1f64.to_bits() - (u64::from(run) << 52))).sum();
    let (mut power, mut weight, mut correction) = (zeros / len, 1.0, zeros / len);
    for _ in 0..40 {
        power *= power;
        correction += power * weight;
        weight *= 2.0;
    }
    len * len / (2.0 * std::f64::consts::LN_2 * (len * correction + harmonic))
}

#[cfg(test)]
mod tests {
    use std::hash::{DefaultHasher, Hash, Hasher};
    use std::ops::Range;

    use super::*;

    fn sketch(values: Range<u64>) -> Cardinality {
        let mut distinct = Cardinality::new(3000);
        for value in values {
            let mut hasher = DefaultHasher::new();
            value.hash(&mut hasher);
            distinct.insert(hasher.finish());
        }
        distinct
    }

    #[test]
    fn counts_are_exact_up_to_the_threshold_and_close_beyond() {
        for (first, total) in [(2000, 3000), (2000, 4000), (100, 40_000), (90_000, 100_000)] {
            let mut merged = sketch(0..first);
            merged.merge(sketch(first / 2..total));
            let allowed = if total <= 3000 { 0 } else { total / 40 };
            assert!(merged.estimate().abs_diff(total) <= allowed, "{}", merged.estimate());
            assert_eq!(merged, sketch(0..total));
        }
    }
}
