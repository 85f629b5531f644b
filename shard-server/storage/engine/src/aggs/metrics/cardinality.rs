//! The `cardinality` aggregation: counts a field's distinct values in each bucket, by their hashes.

use sakuin_plan::aggs::{self, Partial, Source};

use super::single_source::{Input, Metric, SingleSource};
use crate::aggs::values::Values;
use crate::aggs::{AggContext, BATCH, Rows};
use crate::search::Result;

pub struct Cardinality {
    initial: aggs::Cardinality,
}

impl Cardinality {
    pub fn aggregator<'a>(
        context: &AggContext<'a>,
        source: &'a Source,
        threshold: u32,
    ) -> Result<SingleSource<'a, Self>> {
        let metric = Self { initial: aggs::Cardinality::new(threshold) };
        Ok(SingleSource::new(context, Values::hashed(context, source)?, metric))
    }
}

impl Metric for Cardinality {
    type State = aggs::Cardinality;

    fn initial(&self) -> &Self::State {
        &self.initial
    }

    fn update(&self, states: &mut [Self::State], input: &mut Input, rows: &Rows) -> Result<()> {
        input.values.hashes();
        let (owners, hashes) = input.values.batch.owned(rows);
        owners.chunks(BATCH).zip(hashes.chunks(BATCH)).try_for_each(|(owners, hashes)| {
            let owned = owners.iter().zip(hashes);
            let grown = owned.map(|(&owner, &hash)| states[owner as usize].insert(hash)).sum();
            input.budget.step(hashes.len())?;
            input.budget.take(grown)
        })
    }

    fn result(state: &Self::State) -> Partial {
        Partial::Cardinality(state.clone())
    }
}
