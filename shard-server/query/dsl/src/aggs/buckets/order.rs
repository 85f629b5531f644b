//! The `order` parameter of the `terms` and histogram aggregations: parses it, and sorts buckets by
//! it.

use sakuin_plan::aggs::{Bucket, Order, OrderBy};

use crate::aggs::parse::AggInput;
use crate::aggs::path;
use crate::json::{self, Object};
use crate::{Error, Result};

const MAX_STEPS: usize = 32;

/// Returns no criteria if the request has no `order`.
pub fn read(args: &mut Object, input: &AggInput) -> Result<Vec<Order>> {
    let mut order = Vec::new();
    for step in args.get("order").map_or(&[][..], json::one_or_many) {
        for (name, direction) in json::object("order", step)? {
            let descending = match &*json::string(name, direction)?.to_ascii_lowercase() {
                "asc" => false,
                "desc" => true,
                other => return Err(Error::parsing(format!("Unknown order direction [{other}]"))),
            };
            let by = match &**name {
                "_count" => OrderBy::Count,
                "_key" | "_term" | "_time" => OrderBy::Key,
                _ => OrderBy::Metric(path::metric(input.children, name)?),
            };
            order.push(Order { by, descending });
        }
    }
    if order.len() > MAX_STEPS {
        return Err(Error::illegal_argument(format!(
            "[order] can have at most [{MAX_STEPS}] keys"
        )));
    }
    Ok(order)
}

/// The top `size` buckets in `order`. `buckets` must be sorted by key.
pub fn first(buckets: Vec<Bucket>, order: &[Order], size: usize) -> Vec<Bucket> {
    let number = |step: &Order, bucket: &Bucket| match &step.by {
        OrderBy::Metric(path) => path.read(bucket.children.get(path.child)),
        _ => bucket.doc_count as f64,
    };
    let numbers = order.iter().map(|step| buckets.iter().map(|it| number(step, it)).collect());
    let numbers: Vec<_> = numbers.collect();
    let indices =
        Order::first(order, (buckets.len(), size), &numbers, |left, right| left.cmp(&right));
    let mut buckets = buckets;
    indices.into_iter().map(|index| std::mem::take(&mut buckets[index])).collect()
}
