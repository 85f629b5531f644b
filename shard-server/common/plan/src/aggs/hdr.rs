//! HDR histogram: percentiles of non-negative numbers to a fixed number of significant digits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// The memory of one map entry, overhead included.
const CELL_BYTES: usize = 4 * size_of::<u64>();

/// Counts values by their exponent and the first bits of their mantissa.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HdrHistogram {
    kept_bits: u32,
    counts: BTreeMap<u64, u64>,
}

impl HdrHistogram {
    pub fn new(digits: u8) -> Self {
        let kept_bits = 10u64.pow(digits.min(5).into()).next_power_of_two().ilog2();
        Self { kept_bits, counts: BTreeMap::new() }
    }

    /// Returns how many bytes the histogram grew by.
    pub fn add(&mut self, value: f64) -> usize {
        let count = self.counts.entry(self.cell(value)).or_default();
        *count += 1;
        if *count == 1 { CELL_BYTES } else { 0 }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.counts.len() * CELL_BYTES
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (cell, count) in other.counts {
            *self.counts.entry(cell).or_default() += count;
        }
    }

    fn dropped_bits(&self) -> u32 {
        MANTISSA_BITS.saturating_sub(self.kept_bits)
    }

    fn cell(&self, value: f64) -> u64 {
        value.abs().to_bits() >> self.dropped_bits()
    }

    fn start(&self, cell: u64) -> f64 {
        f64::from_bits(cell << self.dropped_bits())
    }

    /// The top of the cell that holds the percentile, less the width of the narrowest cell.
    pub(super) fn percentile(&self, percent: f64) -> f64 {
        let total: u64 = self.counts.values().sum();
        let wanted = (percent.next_down() / 100.0 * total as f64).ceil() as u64;
        let mut seen = 0;
        let found = self.counts.iter().find(|(_, count)| {
            seen += *count;
            seen >= wanted
        });
        let Some((&cell, _)) = found else { return f64::NAN };
        match self.counts.range(1..).next() {
            Some((&least, _)) if percent > 0.0 && cell > 0 => {
                let narrowest = self.start(least.wrapping_add(1)) - self.start(least);
                self.start(cell.wrapping_add(1)) - narrowest
            }
            _ => self.start(cell),
        }
    }

    pub(super) fn rank(&self, value: f64) -> f64 {
        let total: u64 = self.counts.values().sum();
        let cells = self.counts.range(..=self.cell(value)).filter(|_| value >= 0.0);
        100.0 * cells.map(|(_, count)| count).sum::<u64>() as f64 / total as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_keep_the_digits_asked_for() {
        let mut histogram = HdrHistogram::new(3);
        for value in 1..=10_000 {
            histogram.add(value.into());
        }
        for percent in [1.0, 50.0, 99.9] {
            assert!((histogram.percentile(percent) / (percent * 100.0) - 1.0).abs() < 0.001);
        }
        assert_eq!((histogram.percentile(0.0), histogram.rank(1000.0)), (1.0, 10.0));
    }
}
