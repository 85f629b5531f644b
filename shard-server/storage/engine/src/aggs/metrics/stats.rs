//! The `stats`, `extended_stats`, `sum`, `avg`, `min`, `max` and `value_count` aggregations. Each
//! computes only the statistics that it needs.

use sakuin_plan::aggs::{self, Partial, Source, StatsNeeded};

use super::single_source::{Input, Metric, SingleSource};
use crate::aggs::values::Values;
use crate::aggs::{AggContext, Rows};
use crate::search::Result;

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
        let mut rest = &input.floats[..];
        // A run of one owner is summed in registers.
        for run in runs(input.values.batch.owned(rows).0) {
            let values;
            (values, rest) = rest.split_at(run.len());
            let mut state = states[run[0] as usize];
            match self.needed {
                StatsNeeded::Count => {}
                StatsNeeded::Sum => state.sum.add_all(values),
                StatsNeeded::MinMax => values.iter().for_each(|&value| state.update_min_max(value)),
                StatsNeeded::All => values.iter().for_each(|&value| state.add(value)),
            }
            if self.needed != StatsNeeded::All {
                state.count += run.len() as u64;
            }
            states[run[0] as usize] = state;
        }
        Ok(())
    }

    fn result(state: &Self::State) -> Partial {
        Partial::Stats(*state)
    }
}

/// The runs of equal owners. A long run is scanned 16 owners at a time.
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
