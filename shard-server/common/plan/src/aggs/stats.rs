//! The state of `stats` and related metrics: count, compensated sums, minimum and maximum, from
//! which average and variance follow.

use serde::{Deserialize, Serialize};

use super::Measure;

const LANES: usize = 8;

/// A compensated sum: it tracks the rounding error, so it hardly depends on the order of its terms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sum {
    rounded: f64,
    compensation: f64,
}

impl Sum {
    fn of(value: f64) -> Self {
        Self { rounded: value, compensation: 0.0 }
    }

    /// Knuth's two-sum: unlike Kahan's, the next term waits for only one addition.
    #[inline]
    pub fn add(&mut self, term: f64) {
        let sum = self.rounded + term;
        self.compensation += rounding_error(self.rounded, term, sum);
        self.rounded = sum;
    }

    /// Adds a term for each value, in several lanes, so that no term waits for the one before it.
    #[inline(always)]
    pub fn add_all(&mut self, values: &[f64], term: impl Fn(f64) -> f64) {
        let (groups, rest) = values.as_chunks::<LANES>();
        if !groups.is_empty() {
            let (mut rounded, mut compensation) = ([0.0; LANES], [0.0; LANES]);
            for group in groups {
                let terms: [_; LANES] = std::array::from_fn(|lane| term(group[lane]));
                let sums: [_; LANES] = std::array::from_fn(|lane| rounded[lane] + terms[lane]);
                compensation = std::array::from_fn(|lane| {
                    compensation[lane] + rounding_error(rounded[lane], terms[lane], sums[lane])
                });
                rounded = sums;
            }
            self.merge_lanes(&rounded, &compensation);
        }
        rest.iter().for_each(|value| self.add(term(*value)));
    }

    /// If this were inlined, the compiler would keep each lane in a register of its own.
    #[inline(never)]
    fn merge_lanes(&mut self, rounded: &[f64; LANES], compensation: &[f64; LANES]) {
        (0..LANES).for_each(|lane| {
            self.merge(Self { rounded: rounded[lane], compensation: compensation[lane] })
        });
    }

    pub fn merge(&mut self, other: Self) {
        self.add(other.rounded);
        self.compensation += other.compensation;
    }

    pub fn value(self) -> f64 {
        if self.rounded.is_finite() { self.rounded + self.compensation } else { self.rounded }
    }
}

#[inline(always)]
fn rounding_error(left: f64, right: f64, sum: f64) -> f64 {
    let kept = sum - left;
    (left - (sum - kept)) + (right - kept)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    pub count: u64,
    pub sum: Sum,
    pub squares: Sum,
    pub min: f64,
    pub max: f64,
}

/// Population variance divides by n, and sample variance by n - 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum VarianceKind {
    Population,
    Sampling,
}

impl Default for Stats {
    fn default() -> Self {
        let zero = Sum::default();
        Self { count: 0, sum: zero, squares: zero, min: f64::INFINITY, max: f64::NEG_INFINITY }
    }
}

impl Stats {
    #[inline]
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        self.sum.add(value);
        self.squares.add(value * value);
        self.update_min_max(value);
    }

    #[inline]
    pub fn update_min_max(&mut self, value: f64) {
        self.min = if value < self.min { value } else { self.min };
        self.max = if value > self.max { value } else { self.max };
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.sum.merge(other.sum);
        self.squares.merge(other.squares);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }

    pub(super) fn measure(&self, measure: Measure) -> f64 {
        let average = self.sum.value() / self.count as f64;
        match measure {
            Measure::Count => self.count as f64,
            Measure::Sum => self.sum.value(),
            Measure::Min => self.min,
            Measure::Max => self.max,
            Measure::Average => average,
            Measure::SumOfSquares => self.squares.value(),
            Measure::Variance(kind) => self.variance(kind),
            Measure::Deviation(kind) => self.variance(kind).sqrt(),
            Measure::Bound(kind, sigma) => average + self.variance(kind).sqrt() * sigma,
            _ => f64::NAN,
        }
    }

    /// Multiplies the count and the sums, and keeps the average.
    pub(super) fn scale(&mut self, factor: f64) {
        let count = (self.count as f64 * factor).round();
        let factor = count / self.count.max(1) as f64;
        self.count = count as u64;
        self.sum = Sum::of(self.sum.value() * factor);
        self.squares = Sum::of(self.squares.value() * factor);
    }

    fn variance(&self, kind: VarianceKind) -> f64 {
        let (count, sum) = (self.count as f64, self.sum.value());
        let freedom = if kind == VarianceKind::Sampling { count - 1.0 } else { count };
        let variance = (self.squares.value() - sum * sum / count) / freedom;
        if variance < 0.0 { 0.0 } else { variance }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(terms: &[f64]) -> f64 {
        let mut sum = Sum::default();
        terms.iter().for_each(|&term| sum.add(term));
        sum.value()
    }

    #[test]
    fn a_sum_keeps_small_terms_and_infinities() {
        assert_eq!(sum(&[0.1; 10]), 1.0);
        assert_eq!(sum(&[1e100, 1.0, -1e100]), 1.0);
        assert_eq!(sum(&[f64::MAX, f64::MAX, 1.0]), f64::INFINITY);
    }
}
