//! The `nested` and `reverse_nested` aggregations: one bucket of each row's nested objects, or of
//! its enclosing object or document.

use std::rc::Rc;

use sakuin_plan::DocId;
use sakuin_plan::aggs::{AggPlan, Partial};

use super::fixed_buckets::FixedBuckets;
use crate::aggs::{AggContext, Aggregator, BATCH, Budget, Rows};
use crate::search::{Result, Searcher};
use crate::segment::{Bits, NO_MORE_DOCS};

pub struct Nested<'a> {
    /// The path of the enclosing objects, or none for documents.
    outer_path: Option<&'a str>,
    /// The path of a `nested` aggregation. `None` for `reverse_nested`.
    inner_path: Option<&'a str>,
    outer: Option<&'a Bits>,
    inner: Option<&'a Bits>,
    base: DocId,
    /// For each owner, the last enclosing row that it collected, numbered across the view, so that
    /// none counts twice.
    last_reached: Vec<DocId>,
    slots: FixedBuckets<'a>,
    budget: Rc<Budget>,
}

impl<'a> Nested<'a> {
    pub fn down(
        context: &AggContext<'a>,
        from: Option<&'a str>,
        to: &'a str,
        sub_aggs: &'a [AggPlan],
    ) -> Result<Self> {
        Ok(Self { inner_path: Some(to), ..Self::up(context, from, sub_aggs)? })
    }

    pub fn up(
        context: &AggContext<'a>,
        to: Option<&'a str>,
        sub_aggs: &'a [AggPlan],
    ) -> Result<Self> {
        let (inner_path, outer, inner, base, last_reached) = Default::default();
        let (slots, budget) = (FixedBuckets::new(context, 1, sub_aggs)?, context.budget.clone());
        Ok(Self { outer_path: to, inner_path, outer, inner, base, last_reached, slots, budget })
    }
}

impl<'a> Aggregator<'a> for Nested<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        let segment = searcher.view().segment(ord);
        self.outer = segment.rows_at(self.outer_path);
        self.inner = self.inner_path.and_then(|path| segment.rows_at(Some(path)));
        self.base = searcher.view().base(ord);
        self.slots.enter_segment(searcher, ord)
    }

    fn trim(&mut self, kept: usize) {
        self.slots.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        let Some(outer) = self.outer else { return Ok(()) };
        self.budget.grow(&mut self.last_reached, rows.owner_count, &NO_MORE_DOCS)?;
        let (mut docs, mut owners, mut scores) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (&doc, &owner)) in rows.docs.iter().zip(rows.owners).enumerate() {
            if self.inner_path.is_some() {
                self.inner
                    .iter()
                    .for_each(|inner| inner.push_members(outer.gap_before(doc), &mut docs));
            } else if let Some(around) = outer.next(doc) {
                let last = &mut self.last_reached[owner as usize];
                docs.extend((*last != self.base + around).then_some(around));
                *last = self.base + around;
            }
            owners.resize(docs.len(), owner);
            if let Some(&score) = rows.scores.get(index) {
                scores.resize(docs.len(), score);
            }
            if docs.len() >= BATCH || index + 1 == rows.docs.len() {
                let _memory = self.budget.scratch(8 * size_of_val(&docs[..]))?;
                let reached =
                    Rows { docs: &docs, owners: &owners, scores: &scores, ascends: false, ..*rows };
                self.slots.fill(0, &reached, Some(&Vec::from_iter(0..docs.len() as u32)))?;
                docs.clear();
                owners.clear();
                scores.clear();
            }
        }
        Ok(())
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        self.slots.finish(searcher, owners)
    }
}
