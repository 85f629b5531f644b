//! Deferred (`breadth_first`) collection: runs sub-aggregations only for the buckets that will be
//! returned.
//!
//! A row with a thousand keys would feed the sub-aggregations of a thousand buckets. Instead, such
//! rows are recorded, and later replayed for the selected buckets, as many buckets at a time as fit
//! in memory.

use std::rc::Rc;

use sakuin_plan::DocId;
use sakuin_plan::aggs::{AggPlan, Partials};

use super::bucket_counter::BucketCounter;
use crate::aggs::{AggContext, BATCH, Budget, NO_BUCKET, Rows, SubAggregators};
use crate::search::{Result, SearchError};

/// The memory of a row's document, owner and score, doubled for the vectors' spare capacity.
const ROW_BYTES: usize = 24;

pub struct DeferredRows {
    segments: Vec<SegmentRows>,
    owner_count: usize,
    budget: Rc<Budget>,
}

#[derive(Default)]
struct SegmentRows {
    ord: usize,
    docs: Vec<DocId>,
    owners: Vec<u32>,
    scores: Vec<f32>,
}

impl DeferredRows {
    pub fn new(budget: Rc<Budget>) -> Self {
        Self { segments: Vec::new(), owner_count: 0, budget }
    }

    pub fn enter_segment(&mut self, ord: usize) {
        self.segments.push(SegmentRows { ord, ..SegmentRows::default() });
    }

    /// Records the rows. Returns false if that would exceed the search's limit on recorded rows.
    pub fn add(&mut self, rows: &Rows) -> Result<bool> {
        let (tracker, bytes) = (&self.budget.recorded, rows.docs.len() * ROW_BYTES);
        let has_room = tracker.used() + bytes <= Budget::limit() / 4;
        let Some(segment) = self.segments.last_mut().filter(|_| has_room) else { return Ok(false) };
        tracker.take(bytes)?;
        segment.docs.extend_from_slice(rows.docs);
        segment.owners.extend_from_slice(rows.owners);
        segment.scores.extend_from_slice(rows.scores);
        segment.scores.resize(segment.docs.len(), 0.0);
        self.owner_count = rows.owner_count;
        Ok(true)
    }

    /// Stops deferring: builds the sub-aggregators for every bucket and replays all rows into them.
    /// They can then collect more rows of the last segment.
    pub fn replay_all<'a>(
        &self,
        context: &AggContext<'a>,
        plans: &'a [AggPlan],
        counter: &mut BucketCounter<'a>,
    ) -> Result<SubAggregators<'a>> {
        let mut children = SubAggregators::new(context, plans, counter.max_buckets())?;
        self.replay(context, counter, &mut children, |children, rows, indexes, buckets, count| {
            children.collect_in_buckets(rows, indexes, buckets, count)
        })?;
        Ok(children)
    }

    /// Gives `each` the results of `plans` for `buckets`, in order, one group of buckets at a time.
    pub fn finish<'a>(
        &self,
        context: &AggContext<'a>,
        plans: &'a [AggPlan],
        counter: &mut BucketCounter<'a>,
        mut buckets: &[u32],
        mut each: impl FnMut(Vec<Partials>),
    ) -> Result<()> {
        let (budget, mut at_once) = (&*self.budget, buckets.len());
        let _memory = budget.scratch(counter.bucket_count() * size_of::<u32>())?;
        while !buckets.is_empty() {
            let (group, rest) = buckets.split_at(at_once.min(buckets.len()));
            let before = budget.usage();
            let outcome = self.finish_group(context, plans, counter, group);
            budget.release_state_to(before);
            match outcome {
                Ok(results) => {
                    each(results);
                    buckets = rest;
                }
                Err(error @ (SearchError::AggregationMemory { .. } | SearchError::Memory(_))) => {
                    if group.len() == 1 || budget.is_exhausted.get() {
                        budget.is_exhausted.set(true);
                        return Err(error);
                    }
                    budget.release_results_to(before);
                    at_once = group.len().div_ceil(4);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn finish_group<'a>(
        &self,
        context: &AggContext<'a>,
        plans: &'a [AggPlan],
        counter: &mut BucketCounter<'a>,
        group: &[u32],
    ) -> Result<Vec<Partials>> {
        self.budget.step(counter.bucket_count())?;
        // A bucket's index in the group is its ordinal for the sub-aggregators.
        let mut owner_of = vec![NO_BUCKET; counter.bucket_count()];
        let number = |(owner, &bucket): (u32, &u32)| {
            owner_of.get_mut(bucket as usize).map_or(NO_BUCKET, |slot| {
                *slot = owner;
                owner
            })
        };
        let numbers: Vec<_> = (0..).zip(group).map(number).collect();
        let mut children = SubAggregators::new(context, plans, Some(group.len()))?;
        self.replay(context, counter, &mut children, |children, rows, indexes, buckets, _| {
            let indexed = buckets.iter().enumerate().map(|(at, &bucket)| {
                (indexes.map_or(at as u32, |indexes| indexes[at]), owner_of[bucket as usize])
            });
            let (indexes, owners): (Vec<_>, Vec<_>) =
                indexed.filter(|(_, owner)| *owner != NO_BUCKET).unzip();
            children.collect_in_buckets(rows, Some(&indexes), &owners, group.len())
        })?;
        children.finish(&context.searcher, &numbers)
    }

    fn replay<'a>(
        &self,
        context: &AggContext<'a>,
        counter: &mut BucketCounter<'a>,
        children: &mut SubAggregators<'a>,
        collect_in_buckets: impl Fn(
            &mut SubAggregators<'a>,
            &Rows,
            Option<&[u32]>,
            &[u32],
            usize,
        ) -> Result<()>,
    ) -> Result<()> {
        for SegmentRows { ord, docs, owners, scores } in &self.segments {
            counter.enter_segment(*ord)?;
            children.enter_segment(&context.searcher, *ord)?;
            let batches = docs.chunks(BATCH).zip(owners.chunks(BATCH)).zip(scores.chunks(BATCH));
            for ((docs, owners), scores) in batches {
                let ascends = docs.is_sorted_by(|left, right| left < right);
                let mut rest =
                    Rows { docs, owners, scores, owner_count: self.owner_count, ascends };
                while !rest.docs.is_empty() {
                    let (rows, _memory) =
                        rest.split_off(counter.next_chunk(&rest), &self.budget)?;
                    counter.find_buckets(
                        &rows,
                        |indexes: Option<&[u32]>, buckets: &[u32], count| {
                            collect_in_buckets(children, &rows, indexes, buckets, count)
                        },
                    )?;
                    counter.trim(self.budget.kept_values);
                }
            }
        }
        Ok(())
    }
}

impl Drop for DeferredRows {
    fn drop(&mut self) {
        let rows: usize = self.segments.iter().map(|segment| segment.docs.len()).sum();
        self.budget.recorded.release_to(self.budget.recorded.used() - rows * ROW_BYTES);
    }
}
