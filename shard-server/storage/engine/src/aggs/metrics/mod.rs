//! Aggregations that sum up the rows of each bucket above them.

mod distinct;
mod quantiles;
mod stats;
mod top_hits;
mod weighted_average;

use sakuin_plan::aggs::Partial;

use super::Budget;
use crate::search::Result;
pub(super) use distinct::Distinct;
pub(super) use quantiles::Quantiles;
pub(super) use stats::Stats;
pub(super) use top_hits::{TopHits, wants_scores};
pub(super) use weighted_average::WeightedAverage;

/// What `result` makes of the state of each of `owners` that has one.
fn results<T>(
    states: &[T],
    owners: &[u32],
    budget: &Budget,
    result: impl Fn(&T) -> Partial,
) -> Result<Vec<Partial>> {
    let counted = |&owner: &u32| {
        let partial = states.get(owner as usize).map_or(Partial::Empty, &result);
        budget.take_for_result(partial.heap_bytes()).map(|()| partial)
    };
    owners.iter().map(counted).collect()
}
