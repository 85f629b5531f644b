//! A bucket for each range of numbers, dates, addresses or distances.

use std::ops::Range;
use std::rc::Rc;

use sakuin_plan::SortValue;
use sakuin_plan::aggs::{AggPlan, Partial, Source};

use super::slots::Slots;
use crate::aggs::values::Values;
use crate::aggs::{Aggregator, Budget, Part, Rows, Site};
use crate::search::{Result, Searcher};

pub struct Ranges<'a> {
    values: Values<'a>,
    keys: Vec<Range<u128>>,
    slots: Slots<'a>,
    budget: Rc<Budget>,
}

impl<'a> Ranges<'a> {
    pub fn new(
        site: &Site<'a>,
        source: &'a Source,
        ranges: &[(SortValue, SortValue)],
        below: &'a [AggPlan],
    ) -> Result<Self> {
        let values = Values::new(site, source)?;
        let keys = |(from, to): &_| Ok(values.locate(from)?.start..values.locate(to)?.start);
        let keys = ranges.iter().map(keys).collect::<Result<_>>()?;
        Ok(Self {
            values,
            keys,
            slots: Slots::new(site, ranges.len(), below)?,
            budget: site.budget.clone(),
        })
    }
}

impl<'a> Aggregator<'a> for Ranges<'a> {
    fn enter(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.values.enter(ord)?;
        self.slots.enter(searcher, ord)
    }

    fn part(&self, rows: &Rows) -> Part {
        self.values.part(rows)
    }

    fn trim(&mut self, kept: usize) {
        self.values.batch.trim(kept);
        self.slots.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.values.read(rows);
        for (slot, keys) in self.keys.iter().enumerate() {
            self.budget.step(self.values.batch.keys.len())?;
            let inside = self.values.batch.entries().filter(|&(_, key)| keys.contains(&key.into()));
            self.slots.fill(slot, rows, inside.map(|(place, _)| place))?;
        }
        Ok(())
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        self.slots.finish(searcher, owners)
    }
}
