//! An average in which each document counts by its weight.

use std::rc::Rc;

use sakuin_plan::aggs::{Partial, Source, Sum};

use crate::aggs::values::Values;
use crate::aggs::{Aggregator, Budget, Part, Rows, Site};
use crate::search::{Result, SearchError, Searcher};

pub struct WeightedAverage<'a> {
    values: Values<'a>,
    weights: Values<'a>,
    /// The sums of the products and of the weights.
    states: Vec<(Sum, Sum)>,
    budget: Rc<Budget>,
}

impl<'a> WeightedAverage<'a> {
    pub fn new(site: &Site<'a>, value: &'a Source, weight: &'a Source) -> Result<Self> {
        let (values, weights) = (Values::new(site, value)?, Values::new(site, weight)?);
        Ok(Self { values, weights, states: Vec::new(), budget: site.budget.clone() })
    }
}

impl<'a> Aggregator<'a> for WeightedAverage<'a> {
    fn enter(&mut self, _: &Searcher<'a>, ord: usize) -> Result<()> {
        self.values.enter(ord)?;
        self.weights.enter(ord)
    }

    fn part(&self, rows: &Rows) -> Part {
        self.values.part(rows).with(self.weights.part(rows))
    }

    fn trim(&mut self, kept: usize) {
        self.values.batch.trim(kept);
        self.weights.batch.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.budget.grow(&mut self.states, rows.owner_count, &Default::default())?;
        self.values.read(rows);
        self.weights.read(rows);
        for (place, value) in self.values.batch.entries() {
            let weight = match self.weights.batch.of_row(place) {
                [] => continue,
                &[weight] => self.weights.format().to_f64(weight),
                _ => {
                    let reason = "Encountered more than one weight for a single document";
                    return Err(SearchError::Invalid(reason.into()));
                }
            };
            let (products, weights) = &mut self.states[rows.owners[place as usize] as usize];
            products.add(self.values.format().to_f64(value) * weight);
            weights.add(weight);
        }
        Ok(())
    }

    fn finish(&mut self, _: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        let result = |&(products, weights): &_| Partial::Weighted { products, weights };
        super::results(&self.states, owners, &self.budget, result)
    }
}
