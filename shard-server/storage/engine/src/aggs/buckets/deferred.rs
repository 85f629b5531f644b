//! Collects the children of buckets only once the buckets to return are known: breadth first.
//!
//! A row with a thousand keys gives its values to the children of a thousand buckets. So such rows
//! are recorded, and then replayed for the chosen buckets, as many at a time as fit in memory.

use std::rc::Rc;

use sakuin_plan::DocId;
use sakuin_plan::aggs::{AggPlan, Partials};

use super::tally::Tally;
use crate::aggs::{BATCH, Budget, Children, NO_BUCKET, Rows, Site};
use crate::search::{Result, SearchError};

/// A row's document, owner and score, in vectors that double.
const ROW_BYTES: usize = 24;

pub struct Recording {
    segments: Vec<Recorded>,
    owner_count: usize,
    budget: Rc<Budget>,
}

#[derive(Default)]
struct Recorded {
    ord: usize,
    docs: Vec<DocId>,
    owners: Vec<u32>,
    scores: Vec<f32>,
}

impl Recording {
    pub fn new(budget: Rc<Budget>) -> Self {
        Self { segments: Vec::new(), owner_count: 0, budget }
    }

    pub fn enter(&mut self, ord: usize) {
        self.segments.push(Recorded { ord, ..Recorded::default() });
    }

    /// False if the search has recorded all the rows that it may.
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

    /// Builds the children of every bucket, ready to collect more rows of the last segment.
    pub fn replay_all<'a>(
        &self,
        site: &Site<'a>,
        plans: &'a [AggPlan],
        tally: &mut Tally<'a>,
    ) -> Result<Children<'a>> {
        let mut children = Children::new(site, plans, tally.most_buckets())?;
        self.replay(site, tally, &mut children, |children, rows, places, buckets, count| {
            children.hand_down(rows, places, buckets, count)
        })?;
        Ok(children)
    }

    /// Gives `each` the results of `plans` for `buckets`, in order and some at a time.
    pub fn finish<'a>(
        &self,
        site: &Site<'a>,
        plans: &'a [AggPlan],
        tally: &mut Tally<'a>,
        mut buckets: &[u32],
        mut each: impl FnMut(Vec<Partials>),
    ) -> Result<()> {
        let (budget, mut at_once) = (&*self.budget, buckets.len());
        let _memory = budget.scratch(tally.bucket_count() * size_of::<u32>())?;
        while !buckets.is_empty() {
            let (group, rest) = buckets.split_at(at_once.min(buckets.len()));
            let before = budget.usage();
            let outcome = self.finish_group(site, plans, tally, group);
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
        site: &Site<'a>,
        plans: &'a [AggPlan],
        tally: &mut Tally<'a>,
        group: &[u32],
    ) -> Result<Vec<Partials>> {
        self.budget.step(tally.bucket_count())?;
        // The children know each bucket by its place in the group.
        let mut owner_of = vec![NO_BUCKET; tally.bucket_count()];
        let number = |(owner, &bucket): (u32, &u32)| {
            owner_of.get_mut(bucket as usize).map_or(NO_BUCKET, |slot| {
                *slot = owner;
                owner
            })
        };
        let numbers: Vec<_> = (0..).zip(group).map(number).collect();
        let mut children = Children::new(site, plans, Some(group.len()))?;
        self.replay(site, tally, &mut children, |children, rows, places, buckets, _| {
            let placed = buckets.iter().enumerate().map(|(at, &bucket)| {
                (places.map_or(at as u32, |places| places[at]), owner_of[bucket as usize])
            });
            let (places, owners): (Vec<_>, Vec<_>) =
                placed.filter(|(_, owner)| *owner != NO_BUCKET).unzip();
            children.hand_down(rows, Some(&places), &owners, group.len())
        })?;
        children.finish(&site.searcher, &numbers)
    }

    fn replay<'a>(
        &self,
        site: &Site<'a>,
        tally: &mut Tally<'a>,
        children: &mut Children<'a>,
        hand_down: impl Fn(&mut Children<'a>, &Rows, Option<&[u32]>, &[u32], usize) -> Result<()>,
    ) -> Result<()> {
        for Recorded { ord, docs, owners, scores } in &self.segments {
            tally.enter(*ord)?;
            children.enter(&site.searcher, *ord)?;
            let batches = docs.chunks(BATCH).zip(owners.chunks(BATCH)).zip(scores.chunks(BATCH));
            for ((docs, owners), scores) in batches {
                let ascends = docs.is_sorted_by(|left, right| left < right);
                let mut rest =
                    Rows { docs, owners, scores, owner_count: self.owner_count, ascends };
                while !rest.docs.is_empty() {
                    let (rows, _memory) = rest.split_off(tally.part(&rest), &self.budget)?;
                    tally.place_again(
                        &rows,
                        |places: Option<&[u32]>, buckets: &[u32], count| {
                            hand_down(children, &rows, places, buckets, count)
                        },
                    )?;
                    tally.trim(self.budget.kept_values);
                }
            }
        }
        Ok(())
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let rows: usize = self.segments.iter().map(|segment| segment.docs.len()).sum();
        self.budget.recorded.release_to(self.budget.recorded.used() - rows * ROW_BYTES);
    }
}
