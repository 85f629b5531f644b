//! One bucket, of the rows that have no value.

use sakuin_plan::aggs::{AggPlan, Partial, Source};

use super::slots::Slots;
use crate::aggs::values::Values;
use crate::aggs::{Aggregator, Part, Rows, Site};
use crate::search::{Result, Searcher};

pub struct Missing<'a> {
    values: Values<'a>,
    slots: Slots<'a>,
}

impl<'a> Missing<'a> {
    pub fn new(site: &Site<'a>, source: &'a Source, below: &'a [AggPlan]) -> Result<Self> {
        Ok(Self { values: Values::new(site, source)?, slots: Slots::new(site, 1, below)? })
    }
}

impl<'a> Aggregator<'a> for Missing<'a> {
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
        let lacks_value = |&place: &u32| self.values.batch.of_row(place).is_empty();
        self.slots.fill(0, rows, (0..rows.docs.len() as u32).filter(lacks_value))
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        self.slots.finish(searcher, owners)
    }
}
