//! The `percentiles`, `percentile_ranks` and `median_absolute_deviation` aggregations: adds each
//! bucket's values to a t-digest or an HDR histogram.

use sakuin_plan::aggs::{HdrHistogram, Partial, Source, TDigest};

use super::single_source::{Input, Metric, SingleSource};
use crate::aggs::values::Values;
use crate::aggs::{AggContext, BATCH, Rows};
use crate::search::{Result, SearchError};

pub struct Quantiles {
    initial: Partial,
}

impl Quantiles {
    pub fn digest<'a>(
        context: &AggContext<'a>,
        source: &'a Source,
        compression: f64,
    ) -> Result<SingleSource<'a, Self>> {
        let metric = Self { initial: Partial::TDigest(TDigest::new(compression)) };
        Ok(SingleSource::new(context, Values::new(context, source)?, metric))
    }

    pub fn histogram<'a>(
        context: &AggContext<'a>,
        source: &'a Source,
        digits: u8,
    ) -> Result<SingleSource<'a, Self>> {
        let metric = Self { initial: Partial::HdrHistogram(HdrHistogram::new(digits)) };
        Ok(SingleSource::new(context, Values::new(context, source)?, metric))
    }
}

impl Metric for Quantiles {
    type State = Partial;

    fn initial(&self) -> &Partial {
        &self.initial
    }

    fn update(&self, states: &mut [Partial], input: &mut Input, rows: &Rows) -> Result<()> {
        input.values.floats(&mut input.floats);
        let owners = input.values.batch.owned(rows).0;
        for (owners, values) in owners.chunks(BATCH).zip(input.floats.chunks(BATCH)) {
            let mut grown = 0;
            for (&owner, &value) in owners.iter().zip(values) {
                grown += match &mut states[owner as usize] {
                    Partial::TDigest(digest) => digest.add(value),
                    Partial::HdrHistogram(histogram) if value >= 0.0 => histogram.add(value),
                    _ => {
                        let reason = "Negative values are not supported by HDR aggregation";
                        return Err(SearchError::Invalid(reason.into()));
                    }
                };
            }
            input.budget.step(values.len())?;
            input.budget.take(grown)?;
        }
        Ok(())
    }

    fn result(state: &Partial) -> Partial {
        let mut result = state.clone();
        if let Partial::TDigest(digest) = &mut result {
            digest.sort_centroids();
        }
        result
    }
}
