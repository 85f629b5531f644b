//! Aggregations that sort rows into buckets, and hand them down to their children.

mod auto_dates;
mod composite;
mod filters;
mod global;
mod groups;
mod missing;
mod nested;
mod numbering;
mod ranges;
mod slots;
mod tally;

use sakuin_plan::aggs::{Bucket, Buckets, Partial};

use super::{Budget, Children};
use crate::search::{Result, Searcher};
pub(super) use auto_dates::AutoDates;
pub(super) use composite::Composite;
pub(super) use filters::Filters;
pub(super) use global::Global;
pub(super) use groups::Groups;
pub(super) use missing::Missing;
pub(super) use nested::Nested;
pub(super) use ranges::Ranges;

/// Fails unless there is room to return so many buckets.
fn reserve(budget: &Budget, children: &Children, buckets: usize) -> Result<()> {
    budget.take(buckets.saturating_mul(size_of::<Bucket>() + children.result_bytes()))
}

/// Gives each bucket its children's results. `numbers` has the number of each bucket in turn.
fn with_children<'a>(
    mut results: Vec<Buckets>,
    numbers: &[u32],
    children: &mut Children<'a>,
    searcher: &Searcher<'a>,
) -> Result<Vec<Partial>> {
    let buckets = results.iter_mut().flat_map(|result| &mut result.list);
    for (bucket, partials) in buckets.zip(children.finish(searcher, numbers)?) {
        bucket.children = partials;
    }
    Ok(results.into_iter().map(Partial::Buckets).collect())
}
