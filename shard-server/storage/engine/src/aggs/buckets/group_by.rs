//! The `terms`, `multi_terms`, histogram and geo grid aggregations: one bucket for each
//! key or combination of keys, and the choice of a shard's top buckets.

use foldhash::HashSet;
use sakuin_plan::aggs::{
    AggPlan, Bucket, BucketSelection, Buckets, KeySource, Order, OrderBy, Partial, Partials,
};

use super::bucket_counter::{BucketCounter, CountedBucket, KeyTuple};
use super::deferred::DeferredRows;
use crate::aggs::{AggContext, Aggregator, Chunk, NO_BUCKET, Rows, SubAggregators};
use crate::search::{Result, Searcher};
use crate::segment::Bits;

/// The most buckets to allocate as a dense array: without sub-aggregations, and with them.
pub(super) const DENSE_COUNTS: usize = 1 << 20;
pub(super) const DENSE_PARENTS: usize = 1 << 13;
/// Sub-aggregations are deferred if a row may have more keys than this.
const MANY_KEYS: usize = 256;
/// The memory that selecting the top buckets needs for each, besides its keys and its sort values.
const SELECTION_BYTES: usize = 48;

pub struct GroupBy<'a> {
    context: AggContext<'a>,
    sources: &'a [KeySource],
    selection: Option<&'a BucketSelection>,
    pub(super) counter: BucketCounter<'a>,
    plans: &'a [AggPlan],
    sub_aggs: SubAggState<'a>,
}

enum SubAggState<'a> {
    Collecting(SubAggregators<'a>),
    Deferred(DeferredRows),
}

impl<'a> GroupBy<'a> {
    pub fn new(
        context: &AggContext<'a>,
        sources: &'a [KeySource],
        selection: Option<&'a BucketSelection>,
        plans: &'a [AggPlan],
    ) -> Result<Self> {
        let dense_limit = if plans.is_empty() { DENSE_COUNTS } else { DENSE_PARENTS };
        let counter = BucketCounter::new(context, sources, dense_limit)?;
        let sub_aggs = match !plans.is_empty() && counter.may_have_over(MANY_KEYS)? {
            true => SubAggState::Deferred(DeferredRows::new(context.budget.clone())),
            false => {
                SubAggState::Collecting(SubAggregators::new(context, plans, counter.max_buckets())?)
            }
        };
        Ok(Self { context: context.clone(), sources, selection, counter, plans, sub_aggs })
    }

    /// The memory needed to list and order the buckets of `counter`.
    pub(super) fn selection_bytes(&self, counter: &BucketCounter) -> usize {
        let steps = self.selection.map_or(0, |selection| selection.order.len());
        counter.filled_buckets()
            * (SELECTION_BYTES + (self.sources.len() + steps) * size_of::<u64>())
    }

    fn children_of(&mut self, searcher: &Searcher<'a>, buckets: &[u32]) -> Result<Vec<Partials>> {
        match &mut self.sub_aggs {
            SubAggState::Collecting(children) => children.finish(searcher, buckets),
            SubAggState::Deferred(recording) => {
                let mut all = Vec::with_capacity(buckets.len());
                let add = |results| all.extend(results);
                recording.finish(&self.context, self.plans, &mut self.counter, buckets, add)?;
                Ok(all)
            }
        }
    }

    /// The metric that `read` takes from one sub-aggregation's result, for each of `buckets`.
    fn measure(
        &mut self,
        searcher: &Searcher<'a>,
        child: usize,
        buckets: &[u32],
        read: impl Fn(&Partial) -> f64,
    ) -> Result<Vec<f64>> {
        let (budget, mut numbers) = (&self.context.budget, Vec::with_capacity(buckets.len()));
        let before = budget.usage();
        match &mut self.sub_aggs {
            SubAggState::Collecting(children) => {
                numbers.extend(children.finish_one(child, searcher, buckets)?.iter().map(read));
                budget.release_results_to(before);
            }
            SubAggState::Deferred(recording) => {
                let plans = self.plans.get(child..=child).unwrap_or_default();
                recording.finish(&self.context, plans, &mut self.counter, buckets, |results| {
                    numbers.extend(results.iter().map(|partials| read(partials.get(0))));
                    budget.release_results_to(before);
                })?;
            }
        }
        Ok(numbers)
    }

    /// Every combination that a live row has, whether or not it matches, in order.
    fn all_keys(&self, searcher: &Searcher<'a>) -> Result<Vec<KeyTuple>> {
        let context = AggContext { max_owners: Some(1), ..self.context.clone() };
        let mut counter = BucketCounter::new(&context, self.sources, DENSE_COUNTS)?;
        for (ord, segment) in searcher.view().segments().iter().enumerate() {
            counter.enter_segment(ord)?;
            let mut live = Bits::full(segment.segment.max_doc());
            segment.live.deleted().iter().for_each(|deleted| live.subtract(deleted));
            if segment.live.deleted().is_some() || !counter.count_segment()? {
                Rows::scan(searcher, &live, |rows| counter.count_only(*rows))?;
            }
        }
        let _memory = context.budget.scratch(self.selection_bytes(&counter))?;
        let mut keys: Vec<_> =
            counter.counted(&[0])?.into_iter().flatten().map(|it| it.keys).collect();
        // As in Elasticsearch, `missing` is one of a field's terms even if every row has a value.
        keys.extend(counter.missing_term().filter(|_| !searcher.view().segments().is_empty()));
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }

    /// Adds empty buckets, for `min_doc_count: 0`. They tie on everything but their keys, so only
    /// the first and last `size` can be selected.
    fn add_empty(
        &self,
        counted: &mut Vec<CountedBucket>,
        all: &[KeyTuple],
        size: usize,
    ) -> Result<()> {
        self.context.budget.step(counted.len() + size.min(all.len()))?;
        let present: HashSet<_> = counted.iter().map(|it| it.keys.clone()).collect();
        let mut absent = all.iter().filter(|keys| !present.contains(*keys));
        let mut ends: Vec<_> = absent.by_ref().take(size).collect();
        ends.extend(absent.rev().take(size));
        let empty =
            |keys: &KeyTuple| CountedBucket { keys: keys.clone(), bucket: NO_BUCKET, count: 0 };
        self.context.budget.take(ends.len() * size_of::<CountedBucket>())?;
        counted.extend(ends.into_iter().map(empty));
        Ok(())
    }

    /// For each sort criterion, the value of every bucket, owner after owner.
    fn order_numbers(
        &mut self,
        searcher: &Searcher<'a>,
        order: &[Order],
        counted: &[Vec<CountedBucket>],
    ) -> Result<Vec<Vec<f64>>> {
        let all = || counted.iter().flatten();
        let numbers = |step: &Order| match &step.by {
            OrderBy::Metric(path) => {
                let buckets: Vec<_> = all().map(|it| it.bucket).collect();
                self.measure(searcher, path.child, &buckets, |partial| path.read(partial))
            }
            _ => Ok(all().map(|it| it.count as f64).collect()),
        };
        order.iter().map(numbers).collect()
    }

    /// Keeps each owner's top buckets, and returns the count and error bound of what was dropped.
    fn select(
        &mut self,
        searcher: &Searcher<'a>,
        selection: &BucketSelection,
        counted: &mut [Vec<CountedBucket>],
    ) -> Result<Vec<Buckets>> {
        let &BucketSelection { ref order, size, min_doc_count } = selection;
        let docs = |counted: &[CountedBucket]| counted.iter().map(|it| it.count).sum::<u64>();
        let totals: Vec<_> = counted.iter().map(|counted| docs(counted)).collect();
        let all = if min_doc_count == 0 { self.all_keys(searcher)? } else { Vec::new() };
        for counted in counted.iter_mut() {
            counted.retain(|it| it.count >= min_doc_count);
            if !all.is_empty() {
                self.add_empty(counted, &all, size)?;
            }
        }
        if counted.iter().any(|counted| counted.len() > size) {
            let (numbers, mut start) = (self.order_numbers(searcher, order, counted)?, 0);
            for counted in counted.iter_mut() {
                self.context.budget.step(counted.len())?;
                let own = numbers.iter().map(|all| all[start..][..counted.len()].to_vec());
                let by_key =
                    |left: usize, right: usize| counted[left].keys.cmp(&counted[right].keys);
                let mut is_chosen = vec![false; counted.len()];
                let first =
                    Order::first(order, (counted.len(), size), &own.collect::<Vec<_>>(), by_key);
                first.into_iter().for_each(|index| is_chosen[index] = true);
                start += counted.len();
                let mut is_chosen = is_chosen.into_iter();
                counted.retain(|_| is_chosen.next().unwrap_or(false));
            }
        }
        let result = |(counted, total): (&Vec<CountedBucket>, u64)| {
            selection_result(selection, counted.iter().map(|it| it.count), total)
        };
        Ok(counted.iter().zip(totals).map(result).collect())
    }

    /// Gives each owner's result its chosen buckets, in order of key, with their sub-aggregations.
    pub(super) fn build_results(
        &mut self,
        searcher: &Searcher<'a>,
        mut results: Vec<Buckets>,
        mut counted: Vec<Vec<CountedBucket>>,
    ) -> Result<Vec<Partial>> {
        super::reserve(&self.context.budget, counted.iter().map(Vec::len).sum())?;
        counted.iter_mut().for_each(|it| it.sort_unstable_by(|l, r| l.keys.cmp(&r.keys)));
        let lens: Vec<_> = counted.iter().map(Vec::len).collect();
        let counted: Vec<_> = counted.into_iter().flatten().collect();

        let mut resolved = self.counter.resolve(&counted)?.into_iter().zip(&counted);
        for (result, len) in results.iter_mut().zip(lens) {
            let error_of_reporting_shards = result.error;
            let bucket = |(key, it): (_, &CountedBucket)| Bucket {
                error_of_reporting_shards,
                ..Bucket::new(key, it.count)
            };
            result.list = resolved.by_ref().take(len).map(bucket).collect();
        }
        let numbers: Vec<_> = counted.iter().map(|it| it.bucket).collect();
        Ok(super::with_children(results, self.children_of(searcher, &numbers)?))
    }
}

impl<'a> Aggregator<'a> for GroupBy<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.counter.enter_segment(ord)?;
        match &mut self.sub_aggs {
            SubAggState::Collecting(children) => children.enter_segment(searcher, ord)?,
            SubAggState::Deferred(recording) => recording.enter_segment(ord),
        }
        Ok(())
    }

    fn collect_segment(&mut self) -> Result<bool> {
        Ok(self.plans.is_empty() && self.counter.count_segment()?)
    }

    fn next_chunk(&self, rows: &Rows) -> Chunk {
        self.counter.next_chunk(rows)
    }

    fn trim(&mut self, kept: usize) {
        self.counter.trim(kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        if let SubAggState::Deferred(recording) = &mut self.sub_aggs
            && !recording.add(rows)?
        {
            let children = recording.replay_all(&self.context, self.plans, &mut self.counter)?;
            self.sub_aggs = SubAggState::Collecting(children);
        }
        self.counter.count(rows, |indexes: Option<&[u32]>, buckets: &[u32], count| match &mut self
            .sub_aggs
        {
            SubAggState::Collecting(children) => {
                children.collect_in_buckets(rows, indexes, buckets, count)
            }
            SubAggState::Deferred(_) => Ok(()),
        })
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        let memory = self.context.budget.scratch(self.selection_bytes(&self.counter))?;
        let mut counted = self.counter.counted(owners)?;
        let results = match self.selection {
            Some(selection) => self.select(searcher, selection, &mut counted)?,
            None => vec![Buckets::complete(Vec::new()); owners.len()],
        };
        drop(memory);
        self.build_results(searcher, results, counted)
    }
}

/// A result without its buckets: how many of `total` documents the `chosen` counts leave out, and the
/// error that this may cause.
pub(super) fn selection_result(
    selection: &BucketSelection,
    chosen: impl ExactSizeIterator<Item = u64> + Clone,
    total: u64,
) -> Buckets {
    let mut result = Buckets::complete(Vec::new());
    result.other_docs = total - chosen.clone().sum::<u64>();
    match selection.order.first().filter(|_| chosen.len() >= selection.size) {
        None | Some(Order { by: OrderBy::Key, .. }) => {}
        Some(Order { by: OrderBy::Count, descending: true }) => {
            result.error = chosen.min().unwrap_or(0)
        }
        Some(_) => result.error_unbounded = true,
    }
    result
}
