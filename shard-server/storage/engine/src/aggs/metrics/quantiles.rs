//! The `percentiles`, `percentile_ranks` and `median_absolute_deviation` aggregations: adds each
//! bucket's values to a t-digest or an HDR histogram.

use sakuin_plan::aggs::{HdrHistogram, Partial, Source, TDigest};
use sakuin_plan::number::{decode_f64, encode_f64};

use super::single_source::{Input, Metric, SingleSource};
use crate::aggs::values::Values;
use crate::aggs::{AggContext, BATCH, Rows};
use crate::radix_sort;
use crate::search::{Result, SearchError};

/// A t-digest takes this many values at once, or more, since a long radix sort is quickest.
const MIN_PENDING: usize = 8192;

pub struct Quantiles {
    initial: State,
}

#[derive(Clone)]
pub struct State {
    sketch: Partial,
    /// The encoded values that a t-digest has not been given yet.
    pending: Vec<u64>,
}

impl Quantiles {
    fn of(sketch: Partial) -> Self {
        Self { initial: State { sketch, pending: Vec::new() } }
    }

    pub fn digest<'a>(
        context: &AggContext<'a>,
        source: &'a Source,
        compression: f64,
    ) -> Result<SingleSource<'a, Self>> {
        let metric = Self::of(Partial::TDigest(TDigest::new(compression)));
        Ok(SingleSource::new(context, Values::new(context, source)?, metric))
    }

    pub fn histogram<'a>(
        context: &AggContext<'a>,
        source: &'a Source,
        digits: u8,
    ) -> Result<SingleSource<'a, Self>> {
        let metric = Self::of(Partial::HdrHistogram(HdrHistogram::new(digits)));
        Ok(SingleSource::new(context, Values::new(context, source)?, metric))
    }
}

impl Metric for Quantiles {
    type State = State;

    fn initial(&self) -> &State {
        &self.initial
    }

    fn update(&self, states: &mut [State], input: &mut Input, rows: &Rows) -> Result<()> {
        input.values.floats(&mut input.floats);
        let owners = input.values.batch.owned(rows).0;
        for (owners, values) in owners.chunks(BATCH).zip(input.floats.chunks(BATCH)) {
            let mut grown = 0;
            for (&owner, &value) in owners.iter().zip(values) {
                let State { sketch, pending } = &mut states[owner as usize];
                grown += match sketch {
                    Partial::TDigest(_) if pending.len() < pending.capacity() => {
                        pending.push(encode_f64(value));
                        0
                    }
                    Partial::TDigest(digest) => make_room(digest, pending, value),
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

    fn result(state: &State) -> Partial {
        let mut result = state.sketch.clone();
        if let Partial::TDigest(digest) = &mut result {
            state.pending.iter().for_each(|key| _ = digest.add(decode_f64(*key)));
            digest.sort_centroids();
        }
        result
    }
}

/// Adds a value to a full `pending`, which either grows or is emptied into the digest. Returns how
/// many bytes the two grew by.
#[cold]
fn make_room(digest: &mut TDigest, pending: &mut Vec<u64>, value: f64) -> usize {
    let (before, mut grown) = (pending.capacity(), 0);
    if pending.len() >= MIN_PENDING.max(digest.batch_len()) {
        radix_sort::sort_by_key(pending, |key| *key);
        grown = digest.add_sorted(&Vec::from_iter(pending.drain(..).map(decode_f64)));
    }
    pending.push(encode_f64(value));
    grown + pending.capacity().saturating_sub(before) * size_of::<u64>()
}
