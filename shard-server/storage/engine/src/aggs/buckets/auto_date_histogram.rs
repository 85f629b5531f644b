//! The `auto_date_histogram` aggregation: a date histogram whose interval grows with the span of
//! its dates.
//!
//! Buckets that were created before the interval grew keep their finer keys. The coordinator merges
//! them.

use std::rc::Rc;

use foldhash::HashMap;
use sakuin_plan::aggs::{AggPlan, Bucket, Buckets, Partial, Rounding, Source};
use sakuin_plan::number::{decode_i64, encode_i64};
use sakuin_plan::{NumberFormat, SortValue};
use smallvec::smallvec;

use super::bucket_ords::BucketOrds;
use super::doc_counts::DocCounts;
use crate::aggs::values::{DateBins, Values};
use crate::aggs::{AggContext, Aggregator, BATCH, Budget, Chunk, Rows, SubAggregators, trim};
use crate::search::{Result, Searcher};
use crate::simd::select::{bounds, long_runs};

pub struct AutoDateHistogram<'a> {
    values: Values<'a>,
    /// Each rounding, and the widest span that it serves.
    levels: Vec<(DateBins<'a>, i64)>,
    spans: Vec<Span>,
    bucket_ords: BucketOrds,
    counts: DocCounts<'a>,
    buckets: Vec<u32>,
    children: SubAggregators<'a>,
    budget: Rc<Budget>,
}

#[derive(Clone)]
struct Span {
    first: i64,
    last: i64,
    level: usize,
}

impl<'a> AutoDateHistogram<'a> {
    pub fn new(
        context: &AggContext<'a>,
        source: &'a Source,
        roundings: &'a [(Rounding, usize)],
        sub_aggs: &'a [AggPlan],
    ) -> Result<Self> {
        let level = |(rounding, buckets): &'a (Rounding, usize)| {
            (DateBins::new(rounding), rounding.period.millis().saturating_mul(*buckets as i64))
        };
        Ok(Self {
            values: Values::new(context, source)?,
            levels: roundings.iter().map(level).collect(),
            spans: Vec::new(),
            bucket_ords: BucketOrds::hashed(),
            counts: DocCounts::new(context),
            buckets: Vec::new(),
            children: SubAggregators::new(context, sub_aggs, None)?,
            budget: context.budget.clone(),
        })
    }
}

impl<'a> Aggregator<'a> for AutoDateHistogram<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.values.enter_segment(ord)?;
        self.counts.enter_segment(ord)?;
        self.children.enter_segment(searcher, ord)
    }

    fn next_chunk(&self, rows: &Rows) -> Chunk {
        self.values.next_chunk(rows)
    }

    fn trim(&mut self, kept: usize) {
        self.values.batch.trim(kept);
        trim(&mut self.buckets, kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        let initial = Span { first: i64::MAX, last: i64::MIN, level: 0 };
        self.budget.grow(&mut self.spans, rows.owner_count, &initial)?;
        self.values.read(rows);
        let format = self.values.format();
        let batch = &mut self.values.batch;
        let owners = batch.owned(rows).0.to_vec();
        if format != NumberFormat::Signed {
            batch.keys.iter_mut().for_each(|key| *key = encode_i64(format.to_f64(*key) as i64));
        }
        let runs: Vec<_> = match long_runs(&owners) {
            Some(runs) => runs.collect(),
            None => owners.chunks(1).collect(),
        };
        let mut rest = &batch.keys[..];
        for run in &runs {
            let (min, max) = bounds(rest.split_off(..run.len()).unwrap_or_default());
            let span = &mut self.spans[run[0] as usize];
            (span.first, span.last) =
                (span.first.min(decode_i64(min)), span.last.max(decode_i64(max)));
            let width = span.last.saturating_sub(span.first);
            while span.level + 1 < self.levels.len() && width > self.levels[span.level].1 {
                span.level += 1;
            }
        }
        let mut rest = &mut batch.keys[..];
        for run in runs {
            let keys = rest.split_off_mut(..run.len()).unwrap_or_default();
            let Some((bins, _)) = self.levels.get_mut(self.spans[run[0] as usize].level) else {
                continue;
            };
            for keys in keys.chunks_mut(BATCH) {
                self.budget.step(keys.len())?;
                bins.round_all(keys);
            }
        }
        batch.dedup();
        self.bucket_ords.number(batch.owned(rows), &mut self.buckets, &self.budget)?;
        let count = self.bucket_ords.count();
        self.counts.add(rows, batch.indexes(), &self.buckets, count)?;
        self.children.collect_in_buckets(rows, batch.indexes(), &self.buckets, count)
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        let indexes: HashMap<u32, usize> = owners.iter().copied().zip(0..).collect();
        let wanted = (0..self.counts.bucket_count() as u32).filter_map(|number| {
            let (owner, key) = self.bucket_ords.pair(number);
            Some((*indexes.get(&owner)?, decode_i64(key), number))
        });
        let mut wanted: Vec<_> = wanted.collect();
        wanted.sort_unstable();
        super::reserve(&self.budget, wanted.len())?;
        let empty_result = |&owner: &u32| Buckets {
            coarsest: self.spans.get(owner as usize).map_or(0, |span| span.level as u8),
            ..Buckets::complete(Vec::new())
        };
        let mut results: Vec<_> = owners.iter().map(empty_result).collect();
        for &(index, start, number) in &wanted {
            let key = smallvec![SortValue::Integer(start.into())];
            let count = self.counts.get(number as usize).unwrap_or(0);
            results[index].list.push(Bucket::new(key, count));
        }
        let numbers: Vec<_> = wanted.iter().map(|&(_, _, number)| number).collect();
        Ok(super::with_children(results, self.children.finish(searcher, &numbers)?))
    }
}
