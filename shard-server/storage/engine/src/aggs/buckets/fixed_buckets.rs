//! Shared state of the aggregations whose buckets are known in advance, such as `range` and
//! `filters`: a fixed number of buckets (slots) under each parent bucket.

use std::rc::Rc;

use sakuin_plan::SortValue;
use sakuin_plan::aggs::{AggPlan, Bucket, Buckets, Partial};
use smallvec::smallvec;

use super::doc_counts::DocCounts;
use crate::aggs::{AggContext, BATCH, Budget, NO_BUCKET, Rows, SubAggregators, trim};
use crate::search::{Result, Searcher};

pub struct FixedBuckets<'a> {
    width: usize,
    counts: DocCounts<'a>,
    buckets: Vec<u32>,
    children: SubAggregators<'a>,
    budget: Rc<Budget>,
}

impl<'a> FixedBuckets<'a> {
    pub fn new(context: &AggContext<'a>, width: usize, sub_aggs: &'a [AggPlan]) -> Result<Self> {
        let max_buckets = context.max_owners.and_then(|owners| owners.checked_mul(width));
        let (counts, buckets) = (DocCounts::new(context), Default::default());
        let (children, budget) =
            (SubAggregators::new(context, sub_aggs, max_buckets)?, context.budget.clone());
        Ok(Self { width, counts, buckets, children, budget })
    }

    pub fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.counts.enter_segment(ord)?;
        self.children.enter_segment(searcher, ord)
    }

    pub fn trim(&mut self, kept: usize) {
        trim(&mut self.buckets, kept);
    }

    /// Whether it is enough to know how many of these rows are in each slot.
    pub fn needs_only_counts(&self, rows: &Rows) -> bool {
        rows.owner_count == 1 && self.children.is_empty() && self.counts.are_unweighted()
    }

    /// For when it [needs only counts](Self::needs_only_counts).
    pub fn add_count(&mut self, slot: usize, count: usize) -> Result<()> {
        self.counts.add_many(slot as u32, count, self.width)
    }

    /// Counts the rows at `indexes`, or else all of them, in one slot of their owners.
    #[inline]
    pub fn fill(&mut self, slot: usize, rows: &Rows, indexes: Option<&[u32]>) -> Result<()> {
        self.budget.step(rows.docs.len())?;
        let count = indexes.map_or(rows.docs.len(), <[u32]>::len);
        if self.needs_only_counts(rows) {
            return self.add_count(slot, count);
        }
        let bucket = |owner: u32| (owner as usize * self.width + slot) as u32;
        self.buckets.clear();
        match indexes {
            _ if rows.owner_count == 1 => self.buckets.resize(count, slot as u32),
            Some(indexes) => {
                self.buckets.extend(indexes.iter().map(|at| bucket(rows.owners[*at as usize])))
            }
            None => self.buckets.extend(rows.owners.iter().copied().map(bucket)),
        }
        self.counts.add(
            rows,
            indexes,
            &self.buckets,
            rows.owner_count.saturating_mul(self.width),
        )?;
        // Indexes are also how a batch that is too long gets divided.
        let indexes = indexes.filter(|_| count < rows.docs.len() || count > BATCH || !rows.ascends);
        self.children.collect_in_buckets(rows, indexes, &self.buckets, self.counts.bucket_count())
    }

    pub fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        super::reserve(&self.budget, owners.len().saturating_mul(self.width))?;
        let mut numbers = Vec::new();
        let mut bucket = |owner: u32, slot: usize| {
            let number = owner as usize * self.width + slot;
            let count = self.counts.get(number);
            numbers.push(count.map_or(NO_BUCKET, |_| number as u32));
            Bucket::new(smallvec![SortValue::Integer(slot as i128)], count.unwrap_or(0))
        };
        let results = owners.iter().map(|&owner| {
            Buckets::complete((0..self.width).map(|slot| bucket(owner, slot)).collect())
        });
        Ok(super::with_children(results.collect(), self.children.finish(searcher, &numbers)?))
    }
}
