//! Aggregations that sort rows into buckets, and hand them down to their children.

mod auto_dates;
mod composite;
mod deferred;
mod filters;
mod global;
mod groups;
mod missing;
mod nested;
mod numbering;
mod ranges;
mod slots;
mod tally;

use sakuin_plan::aggs::{Bucket, Buckets, Partial, Partials};

use super::Budget;
use crate::search::Result;
pub(super) use auto_dates::AutoDates;
pub(super) use composite::Composite;
pub(super) use filters::Filters;
pub(super) use global::Global;
pub(super) use groups::Groups;
pub(super) use missing::Missing;
pub(super) use nested::Nested;
pub(super) use ranges::Ranges;

/// Fails unless there is room to return so many buckets.
fn reserve(budget: &Budget, buckets: usize) -> Result<()> {
    budget.take_for_result(buckets.saturating_mul(size_of::<Bucket>()))
}

/// Gives each bucket in turn its children's results.
fn with_children(mut results: Vec<Buckets>, children: Vec<Partials>) -> Vec<Partial> {
    let buckets = results.iter_mut().flat_map(|result| &mut result.list);
    buckets.zip(children).for_each(|(bucket, partials)| bucket.children = partials);
    results.into_iter().map(Partial::Buckets).collect()
}
