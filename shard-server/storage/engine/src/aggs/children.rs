//! The aggregators of one level, and how rows are handed down to them.

use std::rc::Rc;

use sakuin_plan::DocId;
use sakuin_plan::aggs::{AggPlan, Partial, Partials};

use super::{Aggregator, BATCH, Budget, Rows, Site, trim};
use crate::search::{Result, Searcher};

pub(super) struct Children<'a> {
    aggregators: Vec<Box<dyn Aggregator<'a> + 'a>>,
    docs: Vec<DocId>,
    scores: Vec<f32>,
    budget: Rc<Budget>,
}

impl<'a> Children<'a> {
    pub fn new(site: &Site<'a>, plans: &'a [AggPlan], most_owners: Option<usize>) -> Result<Self> {
        let site = Site { most_owners, ..site.clone() };
        let aggregators = plans.iter().map(|plan| site.build(plan)).collect::<Result<_>>()?;
        Ok(Self { aggregators, docs: Vec::new(), scores: Vec::new(), budget: site.budget })
    }

    pub fn enter(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.aggregators.iter_mut().try_for_each(|child| child.enter(searcher, ord))
    }

    pub fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.aggregators.iter_mut().try_for_each(|child| feed(&mut **child, *rows, &self.budget))
    }

    /// Hands down the rows at `places`, or else all of them, each with its bucket as its owner.
    pub fn hand_down(
        &mut self,
        rows: &Rows,
        places: Option<&[u32]>,
        buckets: &[u32],
        owner_count: usize,
    ) -> Result<()> {
        if self.aggregators.is_empty() {
            return Ok(());
        }
        let Some(places) = places else {
            return self.collect(&Rows { owners: buckets, owner_count, ..*rows });
        };
        for (places, owners) in places.chunks(BATCH).zip(buckets.chunks(BATCH)) {
            let (docs, scores) = (&mut self.docs, &mut self.scores);
            docs.clear();
            docs.extend(places.iter().map(|&place| rows.docs[place as usize]));
            scores.clear();
            scores.extend(places.iter().map_while(|&place| rows.scores.get(place as usize)));
            let ascends = docs.is_sorted_by(|left, right| left < right);
            let rows = Rows { docs, owners, scores, owner_count, ascends };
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
        let (rows, _memory) = rest.split_off(child.part(&rest), budget)?;
        child.collect(&rows)?;
        child.trim(budget.kept_values);
    }
    Ok(())
}
