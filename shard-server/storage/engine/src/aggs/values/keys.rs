//! Turns a field's values into bucket keys: terms, the bins of a histogram, or a grid's cells.

use std::ops::{Range, RangeInclusive};

use sakuin_limits::BUCKETS;
use sakuin_plan::aggs::{Binning, Column, Grid, KeySource};
use sakuin_plan::geo::Area;
use sakuin_plan::number::{decode_f64, decode_i64, encode_i64};
use sakuin_plan::{NumberFormat, SortValue};

use super::filter::KeyFilter;
use super::{Batch, DateBins, Values, locate};
use crate::aggs::{AggContext, Budget, CHUNK_VALUES, Chunk, Rows};
use crate::search::{Result, SearchError};
use crate::simd::vectorized;

/// Above this, an `f64` cannot represent every integer.
const WHOLE_FLOATS: f64 = (1u64 << 53) as f64;

/// An interval can touch as many bins as a response can hold, so few rows are read at once.
const INTERVAL_ROWS: usize = 32;

pub struct Keys<'a> {
    values: Values<'a>,
    bins: Bins<'a>,
}

enum Bins<'a> {
    Terms(Option<KeyFilter>),
    Numbers { interval: f64, offset: f64, bounds: RangeInclusive<f64> },
    Dates { bins: DateBins<'a>, bounds: Range<i64> },
    Cells { grid: Grid, bounds: Option<Area> },
}

impl<'a> Keys<'a> {
    pub fn new(context: &AggContext<'a>, source: &'a KeySource) -> Result<Self> {
        let values = Values::new(context, &source.source)?;
        let bins = match &source.binning {
            Binning::Terms(filter) => Bins::Terms(KeyFilter::new(filter, &values)?),
            &Binning::Histogram { interval, offset, bounds } => {
                Bins::Numbers { interval, offset, bounds: bounds.0..=bounds.1 }
            }
            Binning::Dates { rounding, bounds } => {
                Bins::Dates { bins: DateBins::new(rounding), bounds: bounds.0..bounds.1 }
            }
            &Binning::Cells { grid, bounds } => Bins::Cells { grid, bounds },
        };
        Ok(Self { values, bins })
    }

    pub fn enter_segment(&mut self, ord: usize) -> Result<()> {
        self.values.enter_segment(ord)
    }

    #[inline]
    pub fn next_chunk(&self, rows: &Rows) -> Chunk {
        let chunk = self.values.next_chunk(rows);
        match self.values.source.column {
            Column::Intervals { .. } => Chunk { rows: chunk.rows.min(INTERVAL_ROWS), ..chunk },
            _ => chunk,
        }
    }

    /// Whether a row may have over `count` keys.
    pub fn may_have_over(&self, count: usize) -> Result<bool> {
        Ok(self.values.max_values()? > count)
    }

    #[inline]
    pub fn trim(&mut self, kept: usize) {
        self.values.batch.trim(kept);
    }

    pub fn batch(&self) -> &Batch {
        &self.values.batch
    }

    /// The key of `missing`, if it is one of a column's terms and passes the filter.
    pub fn missing_term(&self) -> Option<u64> {
        let Bins::Terms(filter) = &self.bins else { return None };
        let key = self
            .values
            .missing
            .filter(|_| matches!(self.values.source.column, Column::Bytes { .. }));
        key.filter(|key| filter.as_ref().is_none_or(|filter| filter.passes(*key)))
    }

    /// Gives each row its distinct keys.
    #[inline]
    pub fn read(&mut self, rows: &Rows, budget: &Budget) -> Result<&mut Batch> {
        self.values.read(rows);
        if let Column::Intervals { format, .. } = self.values.source.column {
            self.spread_intervals(format, budget)?;
            return Ok(&mut self.values.batch);
        }
        let (format, is_terms) = (self.values.format(), self.values.has_distinct_keys());
        let batch = &mut self.values.batch;
        for keys in batch.keys.chunks_mut(CHUNK_VALUES) {
            self.bins.bin_all(format, keys);
            budget.step(keys.len())?;
        }
        match &self.bins {
            Bins::Terms(Some(filter)) => batch.retain_distinct(|key| filter.passes(key)),
            Bins::Terms(None) if is_terms => {}
            Bins::Numbers { interval, bounds, .. }
                if *bounds != (f64::NEG_INFINITY..=f64::INFINITY) =>
            {
                batch.retain_distinct(|key| bounds.contains(&(step_at(key) * interval)));
            }
            Bins::Dates { bins, bounds } if *bounds != (i64::MIN..i64::MAX) => {
                batch.retain_distinct(|key| bounds.contains(&bins.start(decode_i64(key))));
            }
            Bins::Cells { grid, bounds } => {
                batch.sort_rows();
                batch.retain_distinct(|key| {
                    bounds.as_ref().is_none_or(|area| grid.overlaps(decode_i64(key), area))
                });
            }
            _ => batch.dedup(),
        }
        Ok(batch)
    }

    /// Bounds on the keys of `rows` from the zone map, if each has exactly one, unless it is filtered out.
    #[inline]
    pub fn bounds_of(&mut self, rows: &Rows) -> Option<(u64, u64)> {
        let (format, (min, max)) = (self.values.format(), self.values.bounds_of(rows)?);
        match &mut self.bins {
            Bins::Cells { .. } => return None,
            // Where clocks go back, a later date can be in an earlier bin.
            Bins::Dates { bins, .. } if !bins.are_consecutive() => {
                let [first, last] = [min, max].map(|key| format.to_f64(key) as i64);
                bins.is_one_bin(first, last).then_some(())?;
            }
            _ => {}
        }
        let mut ends = [min, max];
        self.bins.bin_all(format, &mut ends);
        Some(ends.into())
    }

    /// As [`Values::read_terms`]. The batch's indexes are into the counts.
    pub fn read_terms(&mut self) -> Result<Option<Vec<u32>>> {
        let Bins::Terms(filter) = &self.bins else { return Ok(None) };
        let counts = self.values.read_terms()?;
        if let Some(filter) = filter.as_ref().filter(|_| counts.is_some()) {
            self.values.batch.retain_distinct(|key| filter.passes(key));
        }
        Ok(counts)
    }

    /// The least and greatest key that any row can have, if that is known.
    pub fn bounds(&mut self) -> Result<Option<(u64, u64)>> {
        let has_gaps = matches!(&self.bins, Bins::Dates { bins, .. } if !bins.are_consecutive())
            || matches!(self.bins, Bins::Cells { .. });
        if has_gaps || matches!(self.values.source.column, Column::Intervals { .. }) {
            return Ok(None);
        }
        Ok(self.values.bounds()?.map(|(min, max)| {
            let mut ends = [min, max];
            self.bins.bin_all(self.values.format(), &mut ends);
            ends.into()
        }))
    }

    pub fn resolve(&self, keys: &[u64]) -> Result<Vec<SortValue>> {
        match self.bins {
            Bins::Terms(_) => self.values.resolve(keys),
            _ => Ok(keys.iter().map(|&key| self.bins.start(key)).collect()),
        }
    }

    /// As [`Values::locate`].
    pub fn locate(&self, value: &SortValue) -> Result<Range<u128>> {
        match self.bins {
            Bins::Terms(_) => self.values.locate(value),
            _ => Ok(locate(value, |key| self.bins.start(key))),
        }
    }

    /// Replaces each interval with all the bins that it touches.
    fn spread_intervals(&mut self, format: NumberFormat, budget: &Budget) -> Result<()> {
        let before = budget.usage();
        let intervals = self.values.resolve(&self.values.batch.keys)?;
        let mut spans = Vec::with_capacity(intervals.len());
        for ((index, _), interval) in self.values.batch.entries().zip(intervals) {
            let SortValue::Bytes(bytes) = interval else { continue };
            let (&[lower, upper], []) = bytes.as_chunks() else { continue };
            let ends = [lower, upper].map(|end| format.to_f64(u64::from_be_bytes(end)));
            spans.push((index, self.bins.span(ends)));
        }
        budget.release_results_to(before);
        spans.sort_unstable();
        let mut entries: Vec<(u32, u64)> = Vec::new();
        for (index, (mut key, last)) in spans {
            // A row's intervals may overlap.
            if let Some(&(_, reached)) = entries.last().filter(|it| **it >= (index, key)) {
                key = self.bins.next(reached);
            }
            let first_entry = entries.len();
            while key <= last {
                if entries.len() - first_entry > BUCKETS.get() {
                    return Err(SearchError::Invalid(format!(
                        "a range spans more buckets than {BUCKETS}; set [hard_bounds]"
                    )));
                }
                entries.push((index, key));
                key = self.bins.next(key);
            }
            budget.step(1 + entries.len() - first_entry)?;
            budget.check(2 * size_of_val(&entries[..]))?;
        }
        self.values.batch.replace(entries);
        Ok(())
    }
}

impl Bins<'_> {
    #[inline]
    fn bin_all(&mut self, format: NumberFormat, keys: &mut [u64]) {
        match self {
            Self::Terms(_) => {}
            Self::Cells { grid, .. } => {
                keys.iter_mut().for_each(|key| *key = encode_i64(grid.cell(*key)))
            }
            Self::Numbers { interval, offset, .. } => bin_numbers(format, *offset, *interval, keys),
            Self::Dates { bins, .. } if format == NumberFormat::Signed => bins.bin_all(keys),
            Self::Dates { bins, .. } => {
                keys.iter_mut()
                    .for_each(|key| *key = encode_i64(bins.bin(format.to_f64(*key) as i64)));
            }
        }
    }

    /// The first and last bin of an interval, cut to the bounds.
    fn span(&mut self, [lower, upper]: [f64; 2]) -> (u64, u64) {
        match self {
            Self::Terms(_) | Self::Cells { .. } => (1, 0),
            Self::Numbers { interval, offset, bounds } => {
                let ends = [lower.max(*bounds.start()), upper.min(*bounds.end())];
                ends.map(|end| step_key((end - *offset) / *interval)).into()
            }
            Self::Dates { bins, bounds } => {
                let ends = [bounds.start.max(lower as i64), bounds.end.min(upper as i64)];
                ends.map(|end| encode_i64(bins.bin(end))).into()
            }
        }
    }

    fn next(&self, key: u64) -> u64 {
        match self {
            Self::Dates { bins, .. } => encode_i64(bins.next(decode_i64(key))),
            _ => key.saturating_add(1),
        }
    }

    fn start(&self, key: u64) -> SortValue {
        match self {
            Self::Terms(_) => SortValue::Integer(key.into()),
            Self::Cells { .. } => SortValue::Integer(decode_i64(key).into()),
            Self::Numbers { interval, offset, .. } => {
                SortValue::Float(step_at(key) * interval + offset)
            }
            Self::Dates { bins, .. } => SortValue::Integer(bins.start(decode_i64(key)).into()),
        }
    }
}

vectorized! {
    fn bin_numbers(format: NumberFormat, offset: f64, interval: f64, keys: &mut [u64]) {
        // Adding this to a small whole number leaves the number in the low bits of the sum.
        const SHIFTER: f64 = (3u64 << 51) as f64;
        let steps = |value: f64| ((value - offset) / interval).to_bits();
        match format {
            NumberFormat::Float => keys.iter_mut().for_each(|key| *key = steps(decode_f64(*key))),
            NumberFormat::Signed => keys.iter_mut().for_each(|key| *key = steps(decode_i64(*key) as f64)),
            _ => keys.iter_mut().for_each(|key| *key = steps(format.to_f64(*key))),
        }
        if keys.iter().fold(true, |all, key| all & (f64::from_bits(*key).abs() < WHOLE_FLOATS / 8.0)) {
            let whole = |key: u64| (f64::from_bits(key).floor() + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits());
            keys.iter_mut().for_each(|key| *key = encode_i64(whole(*key) as i64));
        } else {
            keys.iter_mut().for_each(|key| *key = step_key(f64::from_bits(*key)));
        }
    }
}

/// Maps the integral floats to consecutive keys, so that adjacent bins have adjacent keys.
#[inline]
fn step_key(steps: f64) -> u64 {
    if steps.abs() < WHOLE_FLOATS {
        let cut = steps as i64;
        return encode_i64(cut - i64::from(cut as f64 > steps));
    }
    let beyond = (steps.abs().to_bits() - WHOLE_FLOATS.to_bits()) as i64;
    encode_i64((WHOLE_FLOATS as i64 + beyond) * if steps < 0.0 { -1 } else { 1 })
}

#[inline]
fn step_at(key: u64) -> f64 {
    let steps = decode_i64(key);
    let Some(beyond) = steps.unsigned_abs().checked_sub(WHOLE_FLOATS as u64) else {
        return steps as f64;
    };
    let bits = (WHOLE_FLOATS.to_bits() + beyond).min(f64::INFINITY.to_bits());
    f64::from_bits(bits).copysign(steps as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_of_any_size_keep_their_order_and_value() {
        let steps = [-1e300, -WHOLE_FLOATS, -2.5, -0.0, 0.5, 7.0, WHOLE_FLOATS + 2.0, f64::MAX];
        assert!(steps.map(step_key).is_sorted());
        assert_eq!(steps.map(step_key).map(step_at), steps.map(f64::floor));
        for steps in [&steps[..], &steps[2..6], &[-1e15, 1e15 + 0.5]] {
            let mut keys: Vec<_> =
                steps.iter().copied().map(sakuin_plan::number::encode_f64).collect();
            bin_numbers(NumberFormat::Float, 0.0, 1.0, &mut keys);
            assert_eq!(keys, Vec::from_iter(steps.iter().copied().map(step_key)));
        }
    }
}
