//! Partial results of bucket aggregations: the buckets, and the error bounds of their counts.

use serde::{Deserialize, Serialize};

use super::Partials;
use crate::SortValues;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Buckets {
    /// In ascending order of key.
    pub list: Vec<Bucket>,
    /// The sum of the counts of the buckets that shards left out.
    pub other_docs: u64,
    /// `doc_count_error_upper_bound`: the most documents that a bucket could have if every shard
    /// left it out.
    pub error: u64,
    /// A shard dropped buckets under an order other than by key or by descending count, so the
    /// error is unknown.
    pub error_unbounded: bool,
    /// How many shards' results have been merged into this one.
    pub shards: u32,
    /// For `AutoDateHistogram`, the coarsest rounding that any key was made with.
    pub coarsest: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    pub key: SortValues,
    pub doc_count: u64,
    /// The part of [`Buckets::error`] that comes from shards which did return this bucket.
    pub error_of_reporting_shards: u64,
    pub children: Partials,
}

impl Buckets {
    /// One shard's buckets, with none left out.
    pub fn complete(list: Vec<Bucket>) -> Self {
        Self { list, shards: 1, ..Self::default() }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.other_docs += other.other_docs;
        self.error += other.error;
        self.error_unbounded |= other.error_unbounded;
        self.shards += other.shards;
        self.coarsest = self.coarsest.max(other.coarsest);

        let mut merged = Vec::with_capacity(self.list.len().max(other.list.len()));
        let mut theirs = other.list.into_iter().peekable();
        for mut ours in self.list.drain(..) {
            while let Some(earlier) = theirs.next_if(|bucket| bucket.key < ours.key) {
                merged.push(earlier);
            }
            if let Some(same) = theirs.next_if(|bucket| bucket.key == ours.key) {
                ours.merge(same);
            }
            merged.push(ours);
        }
        merged.extend(theirs);
        self.list = merged;
    }
}

impl Bucket {
    pub fn new(key: SortValues, doc_count: u64) -> Self {
        Self { key, doc_count, ..Self::default() }
    }

    pub fn merge(&mut self, other: Self) {
        self.doc_count += other.doc_count;
        self.error_of_reporting_shards += other.error_of_reporting_shards;
        self.children.merge(other.children);
    }
}

#[cfg(test)]
mod tests {
    use smallvec::smallvec;

    use super::*;
    use crate::SortValue::{self, Float, Integer};

    fn buckets(counts: Vec<(SortValue, u64)>) -> Buckets {
        let list = counts.into_iter().map(|(key, count)| Bucket::new(smallvec![key], count));
        Buckets::complete(list.collect())
    }

    #[test]
    fn equal_integers_and_floats_share_a_bucket() {
        let mut merged = buckets(vec![(Integer(10), 1), (Integer(100), 2)]);
        merged.merge(buckets(vec![(Float(0.5), 3), (Float(10.0), 4), (Float(200.0), 5)]));
        let expected =
            vec![(Float(0.5), 3), (Integer(10), 5), (Integer(100), 2), (Float(200.0), 5)];
        assert_eq!(merged.list, buckets(expected).list);
    }
}
