//! The `doc_count` of buckets. A document with a `_doc_count` field counts as that many.

use std::rc::Rc;

use sakuin_plan::DocId;
use sakuin_plan::number::decode_i64;

use crate::aggs::{AggContext, Budget, Rows};
use crate::search::Result;
use crate::segment::{NumericColumn, View};
use crate::simd::count_each;
use crate::simd::select::push_bits;
use crate::simd::vectorized;

const DOC_COUNT_FIELD: &str = "_doc_count";

/// Reads how many documents each row stands for.
pub struct DocWeights<'a> {
    view: &'a View,
    column: Option<&'a NumericColumn>,
}

impl<'a> DocWeights<'a> {
    pub fn new(context: &AggContext<'a>) -> Self {
        Self { view: context.searcher.view(), column: None }
    }

    pub fn enter_segment(&mut self, ord: usize) -> Result<()> {
        self.column = self.view.segment(ord).numbers(DOC_COUNT_FIELD)?;
        Ok(())
    }

    pub fn are_all_one(&self) -> bool {
        self.column.is_none()
    }

    /// At least 1, and small enough that sums cannot overflow.
    #[inline]
    pub fn of(&self, doc: DocId) -> u64 {
        let given = self.column.and_then(|column| column.values(doc).next());
        given.map_or(1, |count| decode_i64(count).clamp(1, i32::MAX.into()) as u64)
    }
}

pub struct DocCounts<'a> {
    weights: DocWeights<'a>,
    rows: Vec<u32>,
    /// What `_doc_count` adds to `rows`. Empty until a segment has that field.
    extra: Vec<u64>,
    budget: Rc<Budget>,
}

impl<'a> DocCounts<'a> {
    pub fn new(context: &AggContext<'a>) -> Self {
        let (weights, budget) = (DocWeights::new(context), context.budget.clone());
        Self { weights, rows: Vec::new(), extra: Vec::new(), budget }
    }

    pub fn enter_segment(&mut self, ord: usize) -> Result<()> {
        self.weights.enter_segment(ord)
    }

    /// Counts the rows at `indexes`, or else all of them, each in its bucket.
    #[inline]
    pub fn add(
        &mut self,
        rows: &Rows,
        indexes: Option<&[u32]>,
        buckets: &[u32],
        bucket_count: usize,
    ) -> Result<()> {
        self.budget.grow(&mut self.rows, bucket_count, &0)?;
        count_each(buckets, self.rows.len(), |bucket, count| self.rows[bucket] += count);
        if !self.weights.are_all_one() {
            self.budget.grow(&mut self.extra, bucket_count, &0)?;
            for (at, &bucket) in buckets.iter().enumerate() {
                let index = indexes.map_or(at, |indexes| indexes[at] as usize);
                self.extra[bucket as usize] += self.weights.of(rows.docs[index]) - 1;
            }
        }
        Ok(())
    }

    /// Whether the segment's rows can be counted without being looked at.
    pub fn are_unweighted(&self) -> bool {
        self.weights.are_all_one()
    }

    /// Counts some rows in one bucket. They must be [unweighted](Self::are_unweighted).
    pub fn add_many(&mut self, bucket: u32, rows: usize, bucket_count: usize) -> Result<()> {
        self.budget.grow(&mut self.rows, bucket_count, &0)?;
        self.rows[bucket as usize] += rows as u32;
        Ok(())
    }

    /// An exclusive upper bound on the bucket ordinals so far.
    pub fn bucket_count(&self) -> usize {
        self.rows.len()
    }

    /// `None` beyond [`Self::bucket_count`].
    #[inline]
    pub fn get(&self, bucket: usize) -> Option<u64> {
        Some(u64::from(*self.rows.get(bucket)?) + self.extra.get(bucket).unwrap_or(&0))
    }

    /// Each bucket that has rows, and its count.
    pub fn filled(&self) -> impl Iterator<Item = (u32, u64)> {
        let mut filled = Vec::new();
        push_non_zero(&self.rows, &mut filled);
        filled.into_iter().map(|bucket| (bucket, self.get(bucket as usize).unwrap_or(0)))
    }
}

vectorized! {
    fn push_non_zero(counts: &[u32], indexes: &mut Vec<u32>) {
        for (first, counts) in (0..).step_by(64).zip(counts.chunks(64)) {
            let bits = counts.iter().enumerate();
            push_bits(bits.fold(0, |mask, (at, count)| mask | u64::from(*count > 0) << at), first, indexes);
        }
    }
}
