//! Sketches from which percentiles are read.

use std::rc::Rc;

use sakuin_plan::aggs::{Digest, HdrHistogram, Partial, Source};

use crate::aggs::values::Values;
use crate::aggs::{Aggregator, Budget, Rows, Site};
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
        let (values, budget) = (Values::new(site.view, source)?, site.budget.clone());
        Ok(Self { values, blank, states: Vec::new(), floats: Vec::new(), budget })
    }
}

impl<'a> Aggregator<'a> for Quantiles<'a> {
    fn enter(&mut self, _: &Searcher<'a>, ord: usize) -> Result<()> {
        self.values.enter(ord)
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.budget.grow(&mut self.states, rows.owner_count, &self.blank)?;
        self.values.read(rows);
        self.values.floats(&mut self.floats);
        let mut grown = 0;
        for (&owner, &value) in self.values.batch.owned(rows).0.iter().zip(&self.floats) {
            grown += match &mut self.states[owner as usize] {
                Partial::Digest(digest) => digest.add(value),
                Partial::HdrHistogram(histogram) if value >= 0.0 => histogram.add(value),
                _ => {
                    let reason = "Negative values are not supported by HDR aggregation";
                    return Err(SearchError::Invalid(reason.into()));
                }
            };
        }
        self.budget.take(grown)
    }

    fn finish(&mut self, _: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        Ok(super::results(&self.states, owners, |state| {
            let mut result = state.clone();
            if let Partial::Digest(digest) = &mut result {
                digest.settle();
            }
            result
        }))
    }
}
