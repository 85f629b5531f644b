//! The `stats`, `extended_stats`, `sum`, `avg`, `min`, `max` and `value_count` aggregations. Each
//! computes only the statistics that it needs.

use sakuin_plan::aggs::{self, Partial, Source, StatsNeeded};
use sakuin_plan::number::{decode_f64, encode_f64};

use super::single_source::{Input, Metric, SingleSource};
use crate::aggs::values::Values;
use crate::aggs::{AggContext, Rows};
use crate::search::Result;
use crate::simd::select::long_runs;
use crate::simd::{count_each, vectorized};

pub struct Stats {
    needed: StatsNeeded,
    initial: aggs::Stats,
}

impl Stats {
    pub fn aggregator<'a>(
        context: &AggContext<'a>,
        source: &'a Source,
        needed: StatsNeeded,
    ) -> Result<SingleSource<'a, Self>> {
        let metric = Self { needed, initial: aggs::Stats::default() };
        Ok(SingleSource::new(context, Values::new(context, source)?, metric))
    }
}

impl Metric for Stats {
    type State = aggs::Stats;

    fn initial(&self) -> &Self::State {
        &self.initial
    }

    fn update(&self, states: &mut [Self::State], input: &mut Input, rows: &Rows) -> Result<()> {
        input.values.floats(&mut input.floats);
        let (owners, mut rest) = (input.values.batch.owned(rows).0, &input.floats[..]);
        let Some(runs) = long_runs(owners) else {
            add_scattered(states, self.needed, owners, rest);
            return Ok(());
        };
        for run in runs {
            add_run(
                &mut states[run[0] as usize],
                self.needed,
                rest.split_off(..run.len()).unwrap_or_default(),
            );
        }
        Ok(())
    }

    fn update_from_segment(&self, state: &mut Self::State, values: &Values) -> bool {
        let is_enough = matches!(self.needed, StatsNeeded::Count | StatsNeeded::MinMax);
        let Some((count, ends)) = is_enough.then(|| values.segment_summary()).flatten() else {
            return false;
        };
        state.count += count;
        if self.needed == StatsNeeded::MinMax {
            ends.into_iter().flatten().for_each(|end| state.update_min_max(end));
        }
        true
    }

    fn result(state: &Self::State) -> Partial {
        Partial::Stats(*state)
    }
}

fn add_scattered(states: &mut [aggs::Stats], needed: StatsNeeded, owners: &[u32], values: &[f64]) {
    count_each(owners, states.len(), |owner, count| states[owner].count += u64::from(count));
    let pairs = || owners.iter().map(|owner| *owner as usize).zip(values.iter().copied());
    match needed {
        StatsNeeded::Count | StatsNeeded::MinMax => {}
        StatsNeeded::Sum => pairs().for_each(|(owner, value)| states[owner].sum.add(value)),
        StatsNeeded::All => pairs().for_each(|(owner, value)| {
            states[owner].sum.add(value);
            states[owner].squares.add(value * value);
        }),
    }
    if matches!(needed, StatsNeeded::MinMax | StatsNeeded::All) {
        // Few values are new extremes, and the others then wait for no store.
        for (owner, value) in pairs() {
            let state = &mut states[owner];
            if (value < state.min) | (value > state.max) {
                std::hint::cold_path();
                state.update_min_max(value);
            }
        }
    }
}

vectorized! {
    fn add_run(state: &mut aggs::Stats, needed: StatsNeeded, values: &[f64]) {
        state.count += values.len() as u64;
        if matches!(needed, StatsNeeded::Sum | StatsNeeded::All) {
            state.sum.add_all(values, |value| value);
        }
        if needed == StatsNeeded::All {
            state.squares.add_all(values, |value| value * value);
        }
        if matches!(needed, StatsNeeded::MinMax | StatsNeeded::All) && !values.is_empty() {
            // Integers can be compared in any order, and so in vectors. Floats cannot.
            let keys = values.iter().map(|value| encode_f64(*value));
            let (min, max) = keys.fold((u64::MAX, 0), |(min, max), key| (min.min(key), max.max(key)));
            match [min, max].map(decode_f64) {
                ends if ends.iter().any(|end| end.is_nan()) => values.iter().for_each(|it| state.update_min_max(*it)),
                ends => ends.into_iter().for_each(|end| state.update_min_max(end)),
            }
        }
    }
}
