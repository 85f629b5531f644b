//! The `random_sampler` aggregation: one bucket of rows that a seeded hash picks.

use sakuin_plan::aggs::{AggPlan, Partial};

use super::fixed_buckets::FixedBuckets;
use crate::aggs::values::mix;
use crate::aggs::{AggContext, Aggregator, Rows};
use crate::search::{Result, Searcher};

pub struct RandomSampler<'a> {
    /// The greatest hash of a row that is picked.
    threshold: u64,
    seed: u64,
    /// What is added to a row's number before it is hashed.
    offset: u64,
    slots: FixedBuckets<'a>,
}

impl<'a> RandomSampler<'a> {
    pub fn new(
        context: &AggContext<'a>,
        probability: f64,
        seed: u64,
        sub_aggs: &'a [AggPlan],
    ) -> Result<Self> {
        let threshold = (probability * u64::MAX as f64) as u64;
        Ok(Self { threshold, seed, offset: 0, slots: FixedBuckets::new(context, 1, sub_aggs)? })
    }
}

impl<'a> Aggregator<'a> for RandomSampler<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        // The segment's size is mixed in so that shards do not all pick the same row numbers.
        let (view, size) = (searcher.view(), searcher.view().segment(ord).size_bytes());
        self.offset = mix(mix(self.seed) ^ size).wrapping_add(view.base(ord).into());
        self.slots.enter_segment(searcher, ord)
    }

    fn trim(&mut self, kept: usize) {
        self.slots.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        let hash = |index: u32| mix(self.offset.wrapping_add(rows.docs[index as usize].into()));
        let picked = (0..rows.docs.len() as u32).filter(|&index| hash(index) <= self.threshold);
        self.slots.fill(0, rows, Some(&Vec::from_iter(picked)))
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        self.slots.finish(searcher, owners)
    }
}
