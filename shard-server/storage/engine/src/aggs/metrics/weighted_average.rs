//! The `weighted_avg` aggregation: an average in which each document counts by its weight.

use std::rc::Rc;

use sakuin_plan::aggs::{Partial, Source, Sum};

use crate::aggs::values::Values;
use crate::aggs::{AggContext, Aggregator, Budget, Chunk, Rows};
use crate::search::{Result, SearchError, Searcher};

pub struct WeightedAverage<'a> {
    values: Values<'a>,
    weights: Values<'a>,
    /// The sums of the products and of the weights.
    states: Vec<(Sum, Sum)>,
    budget: Rc<Budget>,
}

impl<'a> WeightedAverage<'a> {
    pub fn new(context: &AggContext<'a>, value: &'a Source, weight: &'a Source) -> Result<Self> {
        let (values, weights) = (Values::new(context, value)?, Values::new(context, weight)?);
        Ok(Self { values, weights, states: Vec::new(), budget: context.budget.clone() })
    }
}

impl<'a> Aggregator<'a> for WeightedAverage<'a> {
    fn enter_segment(&mut self, _: &Searcher<'a>, ord: usize) -> Result<()> {
        self.values.enter_segment(ord)?;
        self.weights.enter_segment(ord)
    }

    fn next_chunk(&self, rows: &Rows) -> Chunk {
        self.values.next_chunk(rows).with(self.weights.next_chunk(rows))
    }

    fn trim(&mut self, kept: usize) {
        self.values.batch.trim(kept);
        self.weights.batch.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        self.budget.grow(&mut self.states, rows.owner_count, &Default::default())?;
        self.values.read(rows);
        self.weights.read(rows);
        for (index, value) in self.values.batch.entries() {
            let weight = match self.weights.batch.of_row(index) {
                [] => continue,
                &[weight] => self.weights.format().to_f64(weight),
                _ => {
                    let reason = "Encountered more than one weight for a single document";
                    return Err(SearchError::Invalid(reason.into()));
                }
            };
            let (products, weights) = &mut self.states[rows.owners[index as usize] as usize];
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
