//! The `global` aggregation: one bucket of all documents, whatever the query matched.

use sakuin_plan::Plan;
use sakuin_plan::aggs::{AggPlan, Partial};

use super::fixed_buckets::FixedBuckets;
use crate::aggs::{AggContext, Aggregator, Rows};
use crate::search::{Result, Searcher};
use crate::segment::Bits;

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
            let mut rows = view
                .visible(ord)
                .cloned()
                .unwrap_or_else(|| Bits::full(view.segment(ord).max_doc()));
            if let Some(filter) = self.filter {
                rows.intersect(&searcher.matches(filter, ord)?);
            }
            Rows::scan(searcher, &rows, |rows| self.slots.fill(0, rows, None))?;
        }
        self.slots.finish(searcher, owners)
    }
}
