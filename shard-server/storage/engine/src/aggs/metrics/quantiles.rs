//! Sketches from which percentiles are read.

use std::rc::Rc;

use sakuin_plan::aggs::{Digest, HdrHistogram, Partial, Source};

use crate::aggs::values::Values;
use crate::aggs::{Aggregator, BATCH, Budget, Part, Rows, Site, trim};
use crate::search::{Result, SearchError, Searcher};

pub struct Quantiles<'a> {
    values: Values<'a>,
    blank: Partial,
    states: Vec<Partial>,
    floats: Vec<f64>,
    budget: Rc<Budget>,
}

impl<'a> Quantiles<'a> {
    pub fn digest(site: &Site<'a>, source: &'a Source, compression: f64) -> Result<Self> {
        Self::new(site, source, Partial::Digest(Digest::new(compression)))
    }

    pub fn histogram(site: &Site<'a>, source: &'a Source, digits: u8) -> Result<Self> {
        Self::new(site, source, Partial::HdrHistogram(HdrHistogram::new(digits)))
    }

    fn new(site: &Site<'a>, source: &'a Source, blank: Partial) -> Result<Self> {
        let (values, budget) = (Values::new(site, source)?, site.budget.clone());
        Ok(Self { values, blank, states: Vec::new(), floats: Vec::new(), budget })
    }
}

impl<'a> Aggregator<'a> for Quantiles<'a> {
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
        self.budget.grow(&mut self.states, rows.owner_count, &self.blank)?;
        self.values.read(rows);
        self.values.floats(&mut self.floats);
        let owners = self.values.batch.owned(rows).0;
        for (owners, values) in owners.chunks(BATCH).zip(self.floats.chunks(BATCH)) {
            let mut grown = 0;
            for (&owner, &value) in owners.iter().zip(values) {
                grown += match &mut self.states[owner as usize] {
                    Partial::Digest(digest) => digest.add(value),
                    Partial::HdrHistogram(histogram) if value >= 0.0 => histogram.add(value),
                    _ => {
                        let reason = "Negative values are not supported by HDR aggregation";
                        return Err(SearchError::Invalid(reason.into()));
                    }
                };
            }
            self.budget.step(values.len())?;
            self.budget.take(grown)?;
        }
        Ok(())
    }

    fn finish(&mut self, _: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        super::results(&self.states, owners, &self.budget, |state| {
            let mut result = state.clone();
            if let Partial::Digest(digest) = &mut result {
                digest.settle();
            }
            result
        })
    }
}
