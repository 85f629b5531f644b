//! The `missing` aggregation: one bucket of the rows that have no value for a field.

use sakuin_plan::aggs::{AggPlan, Partial, Source};

use super::fixed_buckets::FixedBuckets;
use crate::aggs::values::Values;
use crate::aggs::{AggContext, Aggregator, Chunk, Rows};
use crate::search::{Result, Searcher};

pub struct Missing<'a> {
    values: Values<'a>,
    slots: FixedBuckets<'a>,
}

impl<'a> Missing<'a> {
    pub fn new(
        context: &AggContext<'a>,
        source: &'a Source,
        sub_aggs: &'a [AggPlan],
    ) -> Result<Self> {
        Ok(Self {
            values: Values::new(context, source)?,
            slots: FixedBuckets::new(context, 1, sub_aggs)?,
        })
    }
}

impl<'a> Aggregator<'a> for Missing<'a> {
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
        self.slots.fill(0, rows, Some(&self.values.batch.empty_rows(rows.docs.len())))
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        self.slots.finish(searcher, owners)
    }
}
