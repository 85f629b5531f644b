//! Bucket aggregations: they assign rows to buckets, and pass them on to their sub-aggregations.

mod auto_date_histogram;
mod bucket_counter;
mod bucket_ords;
mod composite;
mod deferred;
mod filters;
mod fixed_buckets;
mod global;
mod group_by;
mod missing;
mod nested;
mod ranges;

use sakuin_plan::aggs::{Bucket, Buckets, Partial, Partials};

use super::Budget;
use crate::search::Result;
pub(super) use auto_date_histogram::AutoDateHistogram;
pub(super) use composite::Composite;
pub(super) use filters::Filters;
pub(super) use global::Global;
pub(super) use group_by::GroupBy;
pub(super) use missing::Missing;
pub(super) use nested::Nested;
pub(super) use ranges::Ranges;

/// Fails unless there is room to return this many buckets.
fn reserve(budget: &Budget, buckets: usize) -> Result<()> {
    budget.take_for_result(buckets.saturating_mul(size_of::<Bucket>()))
}

/// Attaches the sub-aggregations' results to the buckets, in order.
fn with_children(mut results: Vec<Buckets>, children: Vec<Partials>) -> Vec<Partial> {
    let buckets = results.iter_mut().flat_map(|result| &mut result.list);
    buckets.zip(children).for_each(|(bucket, partials)| bucket.children = partials);
    results.into_iter().map(Partial::Buckets).collect()
}
