//! The `range`, `date_range`, `ip_range` and `geo_distance` aggregations: one bucket for each
//! range.

use std::ops::Range;
use std::rc::Rc;

use sakuin_plan::SortValue;
use sakuin_plan::aggs::{AggPlan, Partial, Source};

use super::fixed_buckets::FixedBuckets;
use crate::aggs::values::Values;
use crate::aggs::{AggContext, Aggregator, Budget, Chunk, Rows};
use crate::search::{Result, Searcher};

pub struct Ranges<'a> {
    values: Values<'a>,
    keys: Vec<Range<u128>>,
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
        let keys = |(from, to): &_| Ok(values.locate(from)?.start..values.locate(to)?.start);
        let keys = ranges.iter().map(keys).collect::<Result<_>>()?;
        Ok(Self {
            values,
            keys,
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
        self.slots.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.values.read(rows);
        for (slot, keys) in self.keys.iter().enumerate() {
            self.budget.step(self.values.batch.keys.len())?;
            let inside = self.values.batch.entries().filter(|&(_, key)| keys.contains(&key.into()));
            self.slots.fill(slot, rows, inside.map(|(index, _)| index))?;
        }
        Ok(())
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        self.slots.finish(searcher, owners)
    }
}
