//! The `global` aggregation: one bucket of all documents, whatever the query matched.

use sakuin_plan::Plan;
use sakuin_plan::aggs::{AggPlan, Partial};

use super::fixed_buckets::FixedBuckets;
use crate::aggs::{AggContext, Aggregator, Rows};
use crate::search::{Result, Searcher};

/// It is always at the top level, so it is finished once.
pub struct Global<'a> {
    filter: Option<&'a Plan>,
    slots: FixedBuckets<'a>,
}

impl<'a> Global<'a> {
    pub fn new(
        context: &AggContext<'a>,
        filter: Option<&'a Plan>,
        sub_aggs: &'a [AggPlan],
    ) -> Result<Self> {
        Ok(Self { filter, slots: FixedBuckets::new(context, 1, sub_aggs)? })
    }
}

impl<'a> Aggregator<'a> for Global<'a> {
    fn enter_segment(&mut self, _: &Searcher<'a>, _: usize) -> Result<()> {
        Ok(())
    }

    fn collect(&mut self, _: &Rows) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        let view = searcher.view();
        for ord in 0..view.segments().len() {
            self.slots.enter_segment(searcher, ord)?;
            let passing = self.filter.map(|filter| searcher.matches(filter, ord)).transpose()?;
            let sets = [view.visible(ord), passing.as_ref()];
            let is_wanted = |doc: &_| sets.iter().flatten().all(|set| set.contains(*doc));
            let docs = (0..view.segment(ord).max_doc()).filter(is_wanted);
            Rows::scan(searcher, docs, |rows| self.slots.fill(0, rows, 0..rows.docs.len() as u32))?;
        }
        self.slots.finish(searcher, owners)
    }
}
