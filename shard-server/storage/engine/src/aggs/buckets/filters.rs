//! The `filter` and `filters` aggregations: one bucket for each filter, and optionally one for the
//! rows that match none.

use std::rc::Rc;

use sakuin_plan::Plan;
use sakuin_plan::aggs::{AggPlan, Partial};

use super::fixed_buckets::FixedBuckets;
use crate::aggs::{AggContext, Aggregator, Budget, Rows};
use crate::search::{FilterSet, Result, Searcher};
use crate::simd::select::compact;

/// Finds the rows that each of some filters matches.
pub(super) struct FilterMatches<'a> {
    filters: FilterSet<'a>,
    pub count: usize,
    /// The most memory that the filters have needed for one segment.
    bytes: usize,
    budget: Rc<Budget>,
}

impl<'a> FilterMatches<'a> {
    pub fn new(context: &AggContext<'a>, plans: &'a [Plan]) -> Self {
        let filters = FilterSet::new(context.searcher.clone(), plans);
        Self { filters, count: plans.len(), bytes: 0, budget: context.budget.clone() }
    }

    pub fn enter_segment(&mut self, ord: usize) {
        self.filters.enter_segment(ord);
    }

    /// Calls `each` with every filter's number, and the indexes of the rows that it matches.
    pub fn test(
        &mut self,
        rows: &Rows,
        each: impl FnMut(usize, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let reserve = |bytes: usize| {
            self.budget.take(bytes.saturating_sub(self.bytes))?;
            self.bytes = self.bytes.max(bytes);
            Ok(())
        };
        self.filters.test(rows.docs, reserve, each)
    }
}

pub struct Filters<'a> {
    matches: FilterMatches<'a>,
    has_other: bool,
    slots: FixedBuckets<'a>,
}

impl<'a> Filters<'a> {
    pub fn new(
        context: &AggContext<'a>,
        plans: &'a [Plan],
        has_other: bool,
        sub_aggs: &'a [AggPlan],
    ) -> Result<Self> {
        let slots = FixedBuckets::new(context, plans.len() + usize::from(has_other), sub_aggs)?;
        Ok(Self { matches: FilterMatches::new(context, plans), has_other, slots })
    }
}

impl<'a> Aggregator<'a> for Filters<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.matches.enter_segment(ord);
        self.slots.enter_segment(searcher, ord)
    }

    fn trim(&mut self, kept: usize) {
        self.slots.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        let mut is_matched = vec![false; if self.has_other { rows.docs.len() } else { 0 }];
        self.matches.test(rows, |slot, indexes| {
            if self.has_other {
                indexes.iter().for_each(|index| is_matched[*index as usize] = true);
            }
            self.slots.fill(slot, rows, Some(indexes))
        })?;
        if self.has_other {
            let mut others = (0..rows.docs.len() as u32).collect();
            compact(&mut others, |at, _| !is_matched[at]);
            self.slots.fill(self.matches.count, rows, Some(&others))?;
        }
        Ok(())
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        self.slots.finish(searcher, owners)
    }
}
