//! Maps dates to the buckets (bins) of a date histogram, caching their boundaries so that few dates
//! need time zone arithmetic.

use std::collections::BTreeMap;
use std::ops::Range;

use sakuin_limits::BUCKETS;
use sakuin_plan::aggs::Rounding;
use sakuin_plan::number::{decode_i64, encode_i64};

use crate::simd::vectorized;

const MANY_PERIODS: usize = 8;
/// This bounds `recent` to half a megabyte.
const MAX_RECENT: usize = 16 << 10;

pub struct DateBins<'a> {
    rounding: &'a Rounding,
    /// The start of bin 0 and the width of every bin. Without it, a bin's number is its start.
    steps: Option<(i64, i64)>,
    /// The end of each period worked out so far, by its start.
    known: BTreeMap<i64, i64>,
    /// The last two periods used in each stretch of time, since searching `known` is slow. A stretch is
    /// no longer than a period, so it seldom has a third. Empty until `known` is large.
    recent: Vec<[Range<i64>; 2]>,
    /// Dates often come in order, so the last bin is likely to be the next.
    last: (Range<i64>, i64),
}

impl<'a> DateBins<'a> {
    pub fn new(rounding: &'a Rounding) -> Self {
        let steps = rounding.constant_millis().map(|width| (rounding.round(0), width));
        Self { rounding, steps, known: BTreeMap::new(), recent: Vec::new(), last: (0..0, 0) }
    }

    #[inline(always)]
    pub fn bin(&mut self, millis: i64) -> i64 {
        if !self.last.0.contains(&millis) {
            self.last = self.find(millis);
        }
        self.last.1
    }

    /// Whether two dates, and so all between them, are in one bin.
    #[inline(always)]
    pub fn is_one_bin(&mut self, first: i64, last: i64) -> bool {
        self.bin(first);
        self.last.0.contains(&last)
    }

    /// Replaces each encoded date with its encoded bin.
    pub fn bin_all(&mut self, keys: &mut [u64]) {
        bin_all(self, false, keys);
    }

    /// Replaces each encoded date with the encoded start of its bin.
    pub fn round_all(&mut self, keys: &mut [u64]) {
        bin_all(self, true, keys);
    }

    #[inline(always)]
    fn key_of(&mut self, key: u64, is_start: bool) -> u64 {
        let bin = self.bin(decode_i64(key));
        encode_i64(if is_start { self.last.0.start } else { bin })
    }

    pub fn are_consecutive(&self) -> bool {
        self.steps.is_some()
    }

    pub fn start(&self, bin: i64) -> i64 {
        self.steps.map_or(bin, |(origin, width)| bin.saturating_mul(width).saturating_add(origin))
    }

    pub fn next(&self, bin: i64) -> i64 {
        if self.steps.is_some() { bin.saturating_add(1) } else { self.rounding.next(bin) }
    }

    fn find(&mut self, millis: i64) -> (Range<i64>, i64) {
        if let Some((origin, width)) = self.steps {
            let bin = millis.saturating_sub(origin).div_euclid(width);
            return (self.start(bin)..self.start(bin).saturating_add(width), bin);
        }
        if self.known.len() >= MANY_PERIODS
            && self.recent.len() < MAX_RECENT.min(2 * self.known.len())
        {
            self.recent = vec![
                Default::default();
                (4 * self.known.len()).next_power_of_two().min(MAX_RECENT)
            ];
        }
        let stretch = millis >> self.rounding.period.millis().max(1).ilog2();
        let slot = stretch as usize & self.recent.len().wrapping_sub(1);
        let recent =
            self.recent.get(slot).and_then(|pair| pair.iter().find(|it| it.contains(&millis)));
        let period = recent.cloned().unwrap_or_else(|| {
            let period = self.work_out(millis);
            self.recent
                .get_mut(slot)
                .into_iter()
                .for_each(|pair| *pair = [period.clone(), pair[0].clone()]);
            period
        });
        (period.clone(), period.start)
    }

    fn work_out(&mut self, millis: i64) -> Range<i64> {
        let known = self.known.range(..=millis).next_back().filter(|(_, end)| millis < **end);
        if let Some((&start, &end)) = known {
            return start..end;
        }
        if self.known.len() >= BUCKETS.get() {
            self.known.clear();
        }
        let start = self.rounding.round(millis);
        start..*self.known.entry(start).or_insert(self.rounding.next(start))
    }
}

vectorized! {
    fn bin_all(bins: &mut DateBins, to_start: bool, keys: &mut [u64]) {
        let (groups, rest) = keys.as_chunks_mut::<32>();
        for group in groups {
            let (Range { start, end }, bin) = bins.last;
            let is_inside = |key: &u64| (start <= decode_i64(*key)) & (decode_i64(*key) < end);
            if group.iter().fold(true, |all, key| all & is_inside(key)) {
                group.fill(encode_i64(if to_start { start } else { bin }));
            } else {
                group.iter_mut().for_each(|key| *key = bins.key_of(*key, to_start));
            }
        }
        rest.iter_mut().for_each(|key| *key = bins.key_of(*key, to_start));
    }
}
