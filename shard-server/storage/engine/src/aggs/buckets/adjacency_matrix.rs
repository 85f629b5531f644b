//! The `adjacency_matrix` aggregation: a bucket for each filter, and each pair of filters, that
//! some row matches.

use std::rc::Rc;

use foldhash::HashMap;
use sakuin_plan::aggs::{AggPlan, Bucket, Buckets, Partial};
use sakuin_plan::{Plan, SortValue};
use smallvec::smallvec;

use super::bucket_ords::BucketOrds;
use super::doc_counts::DocCounts;
use super::filters::FilterMatches;
use super::group_by::DENSE_PARENTS;
use crate::aggs::{AggContext, Aggregator, BATCH, Budget, Rows, SubAggregators};
use crate::search::{Result, Searcher};

pub struct AdjacencyMatrix<'a> {
    matches: FilterMatches<'a>,
    bucket_ords: BucketOrds,
    counts: DocCounts<'a>,
    children: SubAggregators<'a>,
    budget: Rc<Budget>,
}

impl<'a> AdjacencyMatrix<'a> {
    pub fn new(
        context: &AggContext<'a>,
        filters: &'a [Plan],
        sub_aggs: &'a [AggPlan],
    ) -> Result<Self> {
        let keys = (0, (filters.len() as u64).pow(2));
        let bucket_ords = BucketOrds::new(context.max_owners, Some(keys), DENSE_PARENTS);
        Ok(Self {
            matches: FilterMatches::new(context, filters),
            children: SubAggregators::new(context, sub_aggs, bucket_ords.max_count())?,
            bucket_ords,
            counts: DocCounts::new(context),
            budget: context.budget.clone(),
        })
    }

    /// Counts the rows at `indexes`, each under its key, and empties both lists.
    fn flush(&mut self, rows: &Rows, indexes: &mut Vec<u32>, keys: &mut Vec<u64>) -> Result<()> {
        self.budget.step(keys.len())?;
        let owners: Vec<_> = indexes.iter().map(|&index| rows.owners[index as usize]).collect();
        let mut buckets = Vec::new();
        self.bucket_ords.number((&owners, keys), &mut buckets, &self.budget)?;
        let count = self.bucket_ords.count();
        self.counts.add(rows, Some(indexes), &buckets, count)?;
        self.children.collect_in_buckets(rows, Some(indexes), &buckets, count)?;
        indexes.clear();
        keys.clear();
        Ok(())
    }
}

impl<'a> Aggregator<'a> for AdjacencyMatrix<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.matches.enter_segment(ord);
        self.counts.enter_segment(ord)?;
        self.children.enter_segment(searcher, ord)
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        let (width, count) = (self.matches.count, rows.docs.len());
        let mut is_matched = vec![false; count * width];
        self.matches.test(rows, |filter, indexes| {
            indexes.iter().for_each(|index| is_matched[*index as usize * width + filter] = true);
            Ok(())
        })?;
        self.budget.step(rows.docs.len() * width)?;
        let (mut matched, mut indexes, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        for index in 0..count as u32 {
            matched.clear();
            matched.extend((0..width).filter(|&at| is_matched[index as usize * width + at]));
            for (at, first) in matched.iter().enumerate() {
                keys.extend(matched[at..].iter().map(|second| (first * width + second) as u64));
                indexes.resize(keys.len(), index);
                if keys.len() >= BATCH {
                    self.flush(rows, &mut indexes, &mut keys)?;
                }
            }
        }
        self.flush(rows, &mut indexes, &mut keys)
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        let indexes: HashMap<u32, usize> = owners.iter().copied().zip(0..).collect();
        let wanted = self.counts.filled().filter_map(|(number, count)| {
            let (owner, key) = self.bucket_ords.pair(number);
            Some((*indexes.get(&owner)?, key, number, count))
        });
        let mut wanted: Vec<_> = wanted.collect();
        super::reserve(&self.budget, wanted.len())?;
        wanted.sort_unstable();
        let mut results = vec![Buckets::complete(Vec::new()); owners.len()];
        for &(index, key, _, count) in &wanted {
            results[index].list.push(Bucket::new(smallvec![SortValue::Integer(key.into())], count));
        }
        let numbers: Vec<_> = wanted.iter().map(|&(_, _, number, _)| number).collect();
        Ok(super::with_children(results, self.children.finish(searcher, &numbers)?))
    }
}
