//! Counts distinct values.

use std::rc::Rc;

use sakuin_plan::aggs::{self, Partial, Source};

use crate::aggs::values::Values;
use crate::aggs::{Aggregator, Budget, Rows, Site};
use crate::search::{Result, Searcher};

pub struct Distinct<'a> {
    values: Values<'a>,
    blank: aggs::Distinct,
    states: Vec<aggs::Distinct>,
    hashes: Vec<u64>,
    budget: Rc<Budget>,
}

impl<'a> Distinct<'a> {
    pub fn new(site: &Site<'a>, source: &'a Source, threshold: u32) -> Result<Self> {
        let (values, blank) = (Values::new(site.view, source)?, aggs::Distinct::new(threshold));
        let (states, hashes) = Default::default();
        Ok(Self { values, blank, states, hashes, budget: site.budget.clone() })
    }
}

impl<'a> Aggregator<'a> for Distinct<'a> {
    fn enter(&mut self, _: &Searcher<'a>, ord: usize) -> Result<()> {
        self.values.enter(ord)
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.budget.grow(&mut self.states, rows.owner_count, &self.blank)?;
        self.values.read(rows);
        self.values.hashes(&mut self.hashes)?;
        let owned = self.values.batch.owned(rows).0.iter().zip(&self.hashes);
        let grown = owned.map(|(&owner, &hash)| self.states[owner as usize].insert(hash)).sum();
        self.budget.take(grown)
    }

    fn finish(&mut self, _: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        Ok(super::results(&self.states, owners, |state| Partial::Distinct(state.clone())))
    }
}
