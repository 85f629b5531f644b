//! Counts, sums and extremes.

use std::rc::Rc;

use sakuin_plan::aggs::{self, Moments, Partial, Source};

use crate::aggs::values::Values;
use crate::aggs::{Aggregator, Budget, Part, Rows, Site, trim};
use crate::search::{Result, Searcher};

pub struct Stats<'a> {
    values: Values<'a>,
    moments: Moments,
    states: Vec<aggs::Stats>,
    floats: Vec<f64>,
    budget: Rc<Budget>,
}

impl<'a> Stats<'a> {
    pub fn new(site: &Site<'a>, source: &'a Source, moments: Moments) -> Result<Self> {
        let (values, budget) = (Values::new(site, source)?, site.budget.clone());
        Ok(Self { values, moments, states: Vec::new(), floats: Vec::new(), budget })
    }
}

impl<'a> Aggregator<'a> for Stats<'a> {
    fn enter(&mut self, _: &Searcher<'a>, ord: usize) -> Result<()> {
        self.values.enter(ord)
    }

    fn part(&self, rows: &Rows) -> Part {
        self.values.part(rows)
    }

    fn trim(&mut self, kept: usize) {
        self.values.batch.trim(kept);
        trim(&mut self.floats, kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.budget.grow(&mut self.states, rows.owner_count, &aggs::Stats::default())?;
        self.values.read(rows);
        self.values.floats(&mut self.floats);
        let mut rest = &self.floats[..];
        // A run of one owner is summed in registers.
        for run in runs(self.values.batch.owned(rows).0) {
            let values;
            (values, rest) = rest.split_at(run.len());
            let mut state = self.states[run[0] as usize];
            match self.moments {
                Moments::Count => {}
                Moments::Sum => state.sum.add_all(values),
                Moments::Extremes => values.iter().for_each(|&value| state.widen(value)),
                Moments::All => values.iter().for_each(|&value| state.add(value)),
            }
            if self.moments != Moments::All {
                state.count += run.len() as u64;
            }
            self.states[run[0] as usize] = state;
        }
        Ok(())
    }

    fn finish(&mut self, _: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        super::results(&self.states, owners, &self.budget, |state| Partial::Stats(*state))
    }
}

/// The runs of equal owners. A long one is measured many at a time.
fn runs(mut owners: &[u32]) -> impl Iterator<Item = &[u32]> {
    std::iter::from_fn(move || {
        let (first, mut len) = (*owners.first()?, 1);
        if owners.get(1) == Some(&first) {
            let is_same =
                |group: &&[u32; 16]| group.iter().fold(0, |bits, it| bits | it ^ first) == 0;
            len = 16 * owners.as_chunks().0.iter().take_while(is_same).count();
            len += owners[len..].iter().take_while(|owner| **owner == first).count();
        }
        owners.split_off(..len)
    })
}
