//! Maps dates to the buckets (bins) of a date histogram, caching their boundaries so that few dates
//! need time zone arithmetic.

use std::collections::BTreeMap;
use std::ops::Range;

use sakuin_limits::BUCKETS;
use sakuin_plan::aggs::Rounding;

pub struct DateBins<'a> {
    rounding: &'a Rounding,
    /// The start of bin 0 and the width of every bin. Without it, a bin's number is its start.
    steps: Option<(i64, i64)>,
    /// The end of each period worked out so far, by its start.
    known: BTreeMap<i64, i64>,
    /// Dates often come in order, so the last bin is likely to be the next.
    last: (Range<i64>, i64),
}

impl<'a> DateBins<'a> {
    pub fn new(rounding: &'a Rounding) -> Self {
        let steps = rounding.constant_millis().map(|width| (rounding.round(0), width));
        Self { rounding, steps, known: BTreeMap::new(), last: (0..0, 0) }
    }

    #[inline]
    pub fn bin(&mut self, millis: i64) -> i64 {
        if !self.last.0.contains(&millis) {
            self.last = self.find(millis);
        }
        self.last.1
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
        let known = self.known.range(..=millis).next_back().filter(|(_, end)| millis < **end);
        if let Some((&start, &end)) = known {
            return (start..end, start);
        }
        if self.known.len() >= BUCKETS.get() {
            self.known.clear();
        }
        let start = self.rounding.round(millis);
        (start..*self.known.entry(start).or_insert(self.rounding.next(start)), start)
    }
}
