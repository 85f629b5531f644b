//! Counts distinct values.

use std::rc::Rc;

use sakuin_plan::aggs::{self, Partial, Source};

use crate::aggs::values::Values;
use crate::aggs::{Aggregator, BATCH, Budget, Part, Rows, Site};
use crate::search::{Result, Searcher};

pub struct Distinct<'a> {
    values: Values<'a>,
    blank: aggs::Distinct,
    states: Vec<aggs::Distinct>,
    budget: Rc<Budget>,
}

impl<'a> Distinct<'a> {
    pub fn new(site: &Site<'a>, source: &'a Source, threshold: u32) -> Result<Self> {
        let (values, blank) = (Values::hashed(site, source)?, aggs::Distinct::new(threshold));
        Ok(Self { values, blank, states: Vec::new(), budget: site.budget.clone() })
    }
}

impl<'a> Aggregator<'a> for Distinct<'a> {
    fn enter(&mut self, _: &Searcher<'a>, ord: usize) -> Result<()> {
        self.values.enter(ord)
    }

    fn part(&self, rows: &Rows) -> Part {
        self.values.part(rows)
    }

    fn trim(&mut self, kept: usize) {
        self.values.batch.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.budget.grow(&mut self.states, rows.owner_count, &self.blank)?;
        self.values.read(rows);
        self.values.hashes();
        let (owners, hashes) = self.values.batch.owned(rows);
        owners.chunks(BATCH).zip(hashes.chunks(BATCH)).try_for_each(|(owners, hashes)| {
            let owned = owners.iter().zip(hashes);
            let grown = owned.map(|(&owner, &hash)| self.states[owner as usize].insert(hash)).sum();
            self.budget.step(hashes.len())?;
            self.budget.take(grown)
        })
    }

    fn finish(&mut self, _: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        super::results(&self.states, owners, &self.budget, |state| Partial::Distinct(state.clone()))
    }
}
