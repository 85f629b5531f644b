//! The `range`, `date_range`, `ip_range` and `geo_distance` aggregations: one bucket for each
//! range.

use std::rc::Rc;

use sakuin_plan::SortValue;
use sakuin_plan::aggs::{AggPlan, Partial, Source};

use super::fixed_buckets::FixedBuckets;
use crate::aggs::values::Values;
use crate::aggs::{AggContext, Aggregator, Budget, Chunk, Rows, trim};
use crate::search::{Result, Searcher};
use crate::simd::select::count_in_range;

pub struct Ranges<'a> {
    values: Values<'a>,
    /// The least and greatest key of each range, unless it is empty.
    keys: Vec<Option<(u64, u64)>>,
    indexes: Vec<u32>,
    slots: FixedBuckets<'a>,
    budget: Rc<Budget>,
}

impl<'a> Ranges<'a> {
    pub fn new(
        context: &AggContext<'a>,
        source: &'a Source,
        ranges: &[(SortValue, SortValue)],
        sub_aggs: &'a [AggPlan],
    ) -> Result<Self> {
        let values = Values::new(context, source)?;
        let keys = |(from, to): &_| {
            let (start, end) = (values.locate(from)?.start, values.locate(to)?.start);
            Ok((start < end).then(|| (start as u64, (end - 1) as u64)))
        };
        let keys = ranges.iter().map(keys).collect::<Result<_>>()?;
        Ok(Self {
            values,
            keys,
            indexes: Vec::new(),
            slots: FixedBuckets::new(context, ranges.len(), sub_aggs)?,
            budget: context.budget.clone(),
        })
    }
}

impl<'a> Aggregator<'a> for Ranges<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.values.enter_segment(ord)?;
        self.slots.enter_segment(searcher, ord)
    }

    fn next_chunk(&self, rows: &Rows) -> Chunk {
        self.values.next_chunk(rows)
    }

    fn trim(&mut self, kept: usize) {
        self.values.batch.trim(kept);
        trim(&mut self.indexes, kept);
        self.slots.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        let (bounds, mut is_read) = (self.values.bounds_of(rows), false);
        for (slot, keys) in self.keys.iter().enumerate() {
            self.budget.step(1)?;
            let overlaps =
                |(min, max): &_| bounds.is_none_or(|(low, high)| low <= *max && high >= *min);
            let Some((min, max)) = keys.filter(overlaps) else { continue };
            if bounds.is_some_and(|(low, high)| min <= low && high <= max) {
                self.slots.fill(slot, rows, None)?;
                continue;
            }
            if !std::mem::replace(&mut is_read, true) {
                self.values.read(rows);
            }
            let batch = &self.values.batch;
            self.budget.step(batch.keys.len())?;
            if self.slots.needs_only_counts(rows) && batch.indexes().is_none() {
                self.slots.add_count(slot, count_in_range(&batch.keys, min, max))?;
            } else {
                batch.find_rows(min, max, &mut self.indexes);
                self.slots.fill(slot, rows, Some(&self.indexes))?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        self.slots.finish(searcher, owners)
    }
}
