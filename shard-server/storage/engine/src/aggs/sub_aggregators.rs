//! Sub-aggregations: the sibling aggregators under one parent, and how the parent passes its
//! buckets' rows to them.

use std::rc::Rc;

use sakuin_plan::DocId;
use sakuin_plan::aggs::{AggPlan, Partial, Partials};

use super::{AggContext, Aggregator, BATCH, Budget, Rows, trim};
use crate::search::{Result, Searcher};
use crate::simd::select::ascends;

pub(super) struct SubAggregators<'a> {
    aggregators: Vec<Box<dyn Aggregator<'a> + 'a>>,
    /// Which of them have collected all of the current segment.
    done: Vec<bool>,
    docs: Vec<DocId>,
    scores: Vec<f32>,
    budget: Rc<Budget>,
}

impl<'a> SubAggregators<'a> {
    pub fn new(
        context: &AggContext<'a>,
        plans: &'a [AggPlan],
        max_owners: Option<usize>,
    ) -> Result<Self> {
        let context = AggContext { max_owners, ..context.clone() };
        let aggregators = plans.iter().map(|plan| context.build(plan)).collect::<Result<_>>()?;
        Ok(Self {
            aggregators,
            done: vec![false; plans.len()],
            docs: Vec::new(),
            scores: Vec::new(),
            budget: context.budget,
        })
    }

    pub fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.done.fill(false);
        self.aggregators.iter_mut().try_for_each(|child| child.enter_segment(searcher, ord))
    }

    pub fn is_empty(&self) -> bool {
        self.aggregators.is_empty()
    }

    /// As [`Aggregator::collect_segment`]. Those that need no batches then get none.
    pub fn collect_segment(&mut self) -> Result<bool> {
        self.done = self
            .aggregators
            .iter_mut()
            .map(|child| child.collect_segment())
            .collect::<Result<_>>()?;
        Ok(self.done.iter().all(|is_done| *is_done))
    }

    pub fn collect(&mut self, rows: &Rows) -> Result<()> {
        let mut pending =
            self.aggregators.iter_mut().zip(&self.done).filter(|(_, is_done)| !**is_done);
        pending.try_for_each(|(child, _)| feed(&mut **child, *rows, &self.budget))
    }

    /// Collects the rows at `indexes`, or else all of them, each with its bucket as its owner.
    pub fn collect_in_buckets(
        &mut self,
        rows: &Rows,
        indexes: Option<&[u32]>,
        buckets: &[u32],
        owner_count: usize,
    ) -> Result<()> {
        if self.aggregators.is_empty() {
            return Ok(());
        }
        let Some(indexes) = indexes else {
            return self.collect(&Rows { owners: buckets, owner_count, ..*rows });
        };
        for (indexes, owners) in indexes.chunks(BATCH).zip(buckets.chunks(BATCH)) {
            let (docs, scores) = (&mut self.docs, &mut self.scores);
            docs.clear();
            docs.extend(indexes.iter().map(|&index| rows.docs[index as usize]));
            scores.clear();
            scores.extend(indexes.iter().map_while(|&index| rows.scores.get(index as usize)));
            let rows = Rows { docs, owners, scores, owner_count, ascends: ascends(docs) };
            self.aggregators
                .iter_mut()
                .try_for_each(|child| feed(&mut **child, rows, &self.budget))?;
        }
        trim(&mut self.docs, self.budget.kept_values);
        trim(&mut self.scores, self.budget.kept_values);
        Ok(())
    }

    pub fn finish(&mut self, searcher: &Searcher<'a>, buckets: &[u32]) -> Result<Vec<Partials>> {
        let room = self.aggregators.len();
        self.budget.take_for_result(buckets.len().saturating_mul(room * size_of::<Partial>()))?;
        let mut results: Vec<_> =
            buckets.iter().map(|_| Partials(Vec::with_capacity(room))).collect();
        for child in &mut self.aggregators {
            let partials = child.finish(searcher, buckets)?;
            results.iter_mut().zip(partials).for_each(|(result, partial)| result.0.push(partial));
            searcher.check()?;
        }
        Ok(results)
    }

    pub fn finish_one(
        &mut self,
        child: usize,
        searcher: &Searcher<'a>,
        buckets: &[u32],
    ) -> Result<Vec<Partial>> {
        self.budget.take_for_result(buckets.len() * size_of::<Partial>())?;
        match self.aggregators.get_mut(child) {
            Some(child) => child.finish(searcher, buckets),
            None => Ok(vec![Partial::Empty; buckets.len()]),
        }
    }
}

#[inline]
fn feed(child: &mut dyn Aggregator, mut rest: Rows, budget: &Budget) -> Result<()> {
    while !rest.docs.is_empty() {
        let (rows, _memory) = rest.split_off(child.next_chunk(&rest), budget)?;
        child.collect(&rows)?;
        child.trim(budget.kept_values);
    }
    Ok(())
}
