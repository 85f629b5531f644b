//! The `order` of a terms aggregation's buckets: by count, key or sub-aggregation. Shards and the
//! coordinator both sort with it.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::{Measure, Partial};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub by: OrderBy,
    pub descending: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum OrderBy {
    Count,
    Key,
    Metric(MetricPath),
}

/// The path to a metric in a sub-aggregation, perhaps through further single-bucket aggregations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricPath {
    pub child: usize,
    pub below: Vec<usize>,
    pub measure: Measure,
}

impl MetricPath {
    /// Reads the number from the result of `self.child`.
    pub fn read(&self, child: &Partial) -> f64 {
        let end = self.below.iter().fold(child, |partial, &step| match partial {
            Partial::Buckets(buckets) if !buckets.list.is_empty() => {
                buckets.list[0].children.get(step)
            }
            _ => &Partial::Empty,
        });
        end.measure(self.measure)
    }
}

impl Order {
    /// The indexes of the first `size` of `len` buckets, in order.
    ///
    /// For each sort criterion other than the key, `numbers` has every bucket's value. `keys`
    /// compares the keys of two buckets. NaN comes last in both directions.
    pub fn first(
        order: &[Self],
        (len, size): (usize, usize),
        numbers: &[Vec<f64>],
        keys: impl Fn(usize, usize) -> Ordering,
    ) -> Vec<usize> {
        let compare = |&left: &usize, &right: &usize| {
            let steps = order.iter().zip(numbers).map(|(step, numbers)| match step.by {
                OrderBy::Key => step.directed(keys(left, right)),
                _ => step.compare(numbers[left], numbers[right]),
            });
            steps.into_iter().find(|order| order.is_ne()).unwrap_or_else(|| keys(left, right))
        };
        let mut indexes: Vec<usize> = (0..len).collect();
        if size < len {
            indexes.select_nth_unstable_by(size, compare);
            indexes.truncate(size);
        }
        indexes.sort_unstable_by(compare);
        indexes
    }

    fn compare(&self, left: f64, right: f64) -> Ordering {
        match left.partial_cmp(&right) {
            Some(order) => self.directed(order),
            None => left.is_nan().cmp(&right.is_nan()),
        }
    }

    fn directed(&self, order: Ordering) -> Ordering {
        if self.descending { order.reverse() } else { order }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn undefined_numbers_come_last_and_ties_go_by_key() {
        let numbers = [vec![f64::NAN, 2.0, 1.0, 2.0]];
        let first = |descending| {
            let order = [Order { by: OrderBy::Count, descending }];
            Order::first(&order, (4, 3), &numbers, |left, right| left.cmp(&right))
        };
        assert_eq!(first(true), [1, 3, 2]);
        assert_eq!(first(false), [2, 1, 3]);
    }
}
