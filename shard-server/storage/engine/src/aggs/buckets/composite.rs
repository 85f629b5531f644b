//! The `composite` aggregation: collects one page of all the combinations of its sources' keys, in
//! order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use sakuin_plan::aggs::{self, AggPlan, Bucket, Buckets, CompositeKey, Partial};
use sakuin_plan::{DocId, SortValue, SortValues};
use smallvec::SmallVec;

use super::doc_counts::DocWeights;
use crate::aggs::values::Keys;
use crate::aggs::{AggContext, Aggregator, BATCH, Budget, Chunk, Rows, SubAggregators, trim};
use crate::search::{Result, Searcher};
use crate::simd::select::compact;

/// A key's position in its source's sort order. Key `k` has rank `2k + 2` ascending, which leaves
/// room for missing values at both ends, and for an `after` that lies between two keys.
type Rank = u128;
type Ranks = SmallVec<[Rank; 2]>;

const LAST_RANK: Rank = (1 << 65) + 4;
const MAX_DEFERRED_BATCHES: usize = 256;

/// Only aggregations with a single bucket lie above it, so all rows have one owner.
pub struct Composite<'a> {
    plan: &'a aggs::Composite,
    readers: Vec<Keys<'a>>,
    page: Page,
    /// Batches of this segment, each with the greatest key of its first source. Keys such as times
    /// mostly ascend, so a descending page is best filled from the last batch.
    deferred: Vec<(u64, Vec<DocId>)>,
    weights: DocWeights<'a>,
    children: SubAggregators<'a>,
    budget: Rc<Budget>,
}

#[derive(Default)]
struct Page {
    size: usize,
    after: Option<Ranks>,
    /// The bucket and count of the first combinations so far. An evicted combination can never
    /// return, so the counts of the others are complete.
    first: BTreeMap<Ranks, (u32, u64)>,
    bucket_count: u32,
    /// How many documents the current row stands for.
    weight: u64,
    /// The rows of this batch that were counted, and their buckets.
    indexes: Vec<u32>,
    buckets: Vec<u32>,
}

fn directed(key: &CompositeKey, rank: Rank) -> Rank {
    if key.descending { LAST_RANK - rank } else { rank }
}

fn rank_of(key: &CompositeKey, reader: &Keys, value: &SortValue) -> Result<Rank> {
    let rank = match value {
        SortValue::Lowest => 0,
        SortValue::Highest => LAST_RANK,
        _ => {
            let found = reader.locate(value)?;
            2 * found.start + if found.is_empty() { 1 } else { 2 }
        }
    };
    Ok(directed(key, rank))
}

impl<'a> Composite<'a> {
    pub fn new(
        context: &AggContext<'a>,
        plan: &'a aggs::Composite,
        sub_aggs: &'a [AggPlan],
    ) -> Result<Self> {
        let readers = plan.keys.iter().map(|key| Keys::new(context, &key.key));
        let readers = readers.collect::<Result<Vec<_>>>()?;
        let ranks = |values: &SortValues| {
            let sources = plan.keys.iter().zip(&readers).zip(values);
            sources.map(|((key, reader), value)| rank_of(key, reader, value)).collect::<Result<_>>()
        };
        let after = plan.after.as_ref().map(ranks).transpose()?;
        let page = Page { size: plan.size, after, ..Page::default() };
        let (children, budget) =
            (SubAggregators::new(context, sub_aggs, None)?, context.budget.clone());
        let (deferred, weights) = (Vec::new(), DocWeights::new(context));
        Ok(Self { plan, readers, page, deferred, weights, children, budget })
    }

    fn visit_deferred(&mut self) -> Result<()> {
        self.deferred.sort_unstable_by_key(|(greatest, _)| Reverse(*greatest));
        for (_, docs) in std::mem::take(&mut self.deferred) {
            let owners = &vec![0; docs.len()];
            self.visit_batch(&Rows {
                docs: &docs,
                owners,
                scores: &[],
                owner_count: 1,
                ascends: true,
            })?;
        }
        Ok(())
    }

    fn visit_batch(&mut self, rows: &Rows) -> Result<()> {
        let bounds: SmallVec<[_; 4]> =
            self.readers.iter_mut().map(|it| it.bounds_of(rows)).collect();
        let Some((min, max)) = self.page.first_keys(&self.plan.keys[0]) else {
            return self.visit_rows(rows, None);
        };
        if bounds[0].is_some_and(|(low, high)| low > max || high < min) {
            return Ok(());
        }
        if self.weights.are_all_one()
            && bounds.iter().all(|it| it.is_some_and(|(low, high)| low == high))
        {
            return self.visit_alike(rows);
        }
        self.visit_rows(rows, Some((min, max)))
    }

    /// For rows that the zone maps show to have the same keys, so that only the first is read.
    fn visit_alike(&mut self, rows: &Rows) -> Result<()> {
        for reader in &mut self.readers {
            reader.read(&rows.first(), &self.budget)?;
        }
        let Some(bucket) = self.visit_single(0, rows.docs.len())? else { return Ok(()) };
        self.children.collect_in_buckets(
            rows,
            None,
            &vec![bucket; rows.docs.len()],
            self.page.bucket_count as usize,
        )
    }

    /// Counts a row that has at most one combination as `weight` rows, and returns its bucket.
    fn visit_single(&mut self, index: u32, weight: usize) -> Result<Option<u32>> {
        self.page.weight = weight as u64;
        self.page.visit(
            (&self.plan.keys, &self.readers),
            index,
            &mut Ranks::new(),
            &self.budget,
        )?;
        self.page.indexes.clear();
        Ok(self.page.buckets.pop())
    }

    /// `first_keys` bounds those of the rows that can be on the page.
    fn visit_rows(&mut self, rows: &Rows, first_keys: Option<(u64, u64)>) -> Result<()> {
        let mut candidates = Vec::new();
        let first = self.readers[0].read(rows, &self.budget)?;
        match first_keys
            .filter(|_| self.plan.keys[0].missing.is_none() || first.indexes().is_none())
        {
            Some((min, max)) => first.find_rows(min, max, &mut candidates),
            None => candidates.extend(0..rows.docs.len() as u32),
        }
        if candidates.is_empty() {
            return Ok(());
        }
        for reader in &mut self.readers[1..] {
            reader.read(rows, &self.budget)?;
        }
        if self.weights.are_all_one()
            && self.readers.iter().all(|it| it.batch().indexes().is_none())
        {
            return self.visit_distinct(rows, candidates);
        }
        let (sources, prefix) = ((&self.plan.keys[..], &self.readers[..]), &mut Ranks::new());
        for (&index, left) in candidates.iter().zip((0..candidates.len()).rev()) {
            self.page.weight = self.weights.of(rows.docs[index as usize]);
            self.page.visit(sources, index, prefix, &self.budget)?;
            let Page { indexes, buckets, bucket_count, .. } = &mut self.page;
            if indexes.len() >= BATCH || left == 0 {
                self.children.collect_in_buckets(
                    rows,
                    Some(indexes),
                    buckets,
                    *bucket_count as usize,
                )?;
                indexes.clear();
                buckets.clear();
            }
        }
        Ok(())
    }

    /// For rows that each have one combination. The page is searched once for each distinct one.
    fn visit_distinct(&mut self, rows: &Rows, mut candidates: Vec<u32>) -> Result<()> {
        let (columns, hasher): (Vec<_>, _) =
            (self.readers.iter().map(|it| &it.batch().keys[..]).collect(), FixedState::default());
        let keys = |index: u32| columns.iter().map(move |keys| keys[index as usize]);
        let hash = |index: u32| keys(index).fold(0, |hash: u64, key| hasher.hash_one((hash, key)));
        // Each distinct combination's first row and count, and each candidate's place among those.
        let (mut table, mut distinct) = (HashTable::<usize>::new(), Vec::<(u32, usize)>::new());
        let (mut places, mut place) = (Vec::with_capacity(candidates.len()), 0);
        self.budget.step(candidates.len() * columns.len())?;
        for &index in &candidates {
            if distinct.get(place).is_none_or(|(first, _)| keys(*first).ne(keys(index))) {
                let entry = table.entry(
                    hash(index),
                    |at| keys(distinct[*at].0).eq(keys(index)),
                    |at| hash(distinct[*at].0),
                );
                place = *entry.or_insert(distinct.len()).get();
                distinct.extend((place == distinct.len()).then_some((index, 0)));
            }
            distinct[place].1 += 1;
            places.push(place);
        }
        let found = distinct.into_iter().map(|(index, count)| self.visit_single(index, count));
        let found = found.collect::<Result<Vec<_>>>()?;
        if self.children.is_empty() {
            return Ok(());
        }
        let buckets: Vec<_> = places.iter().filter_map(|place| found[*place]).collect();
        compact(&mut candidates, |at, _| found[places[at]].is_some());
        self.children.collect_in_buckets(
            rows,
            Some(&candidates),
            &buckets,
            self.page.bucket_count as usize,
        )
    }

    /// The value of one source in each combination on the page.
    fn resolve(&self, level: usize) -> Result<Vec<SortValue>> {
        let key = &self.plan.keys[level];
        let ranks = || self.page.first.keys().map(|ranks| directed(key, ranks[level]));
        let is_key = |rank: &Rank| (1..LAST_RANK).contains(rank);
        let keys: Vec<_> = ranks().filter(is_key).map(|rank| (rank / 2 - 1) as u64).collect();
        let mut values = self.readers[level].resolve(&keys)?.into_iter();
        let value = |rank| if is_key(&rank) { values.next() } else { key.missing.clone() };
        Ok(ranks().filter_map(value).collect())
    }
}

impl Page {
    /// The least and greatest key of the first source that a combination on the page can have. `None`
    /// if only a missing value can be on it.
    fn first_keys(&self, key: &CompositeKey) -> Option<(u64, u64)> {
        let last = self.first.last_key_value().filter(|_| self.first.len() >= self.size);
        let start = self.after.as_ref().and_then(|after| after.first().copied());
        let ends = [start.unwrap_or(0), last.map_or(LAST_RANK, |(ranks, _)| ranks[0])]
            .map(|it| directed(key, it));
        let (low, high) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
        let min = u64::try_from(low.div_ceil(2).saturating_sub(1)).ok()?;
        Some((min, u64::try_from((high / 2).checked_sub(1)?).unwrap_or(u64::MAX)))
    }

    /// Counts each combination of a row's keys that starts with `prefix` and could be on the page.
    /// `keys` and `readers` are those of the sources after the prefix.
    fn visit(
        &mut self,
        (keys, readers): (&[CompositeKey], &[Keys]),
        index: u32,
        prefix: &mut Ranks,
        budget: &Budget,
    ) -> Result<()> {
        let ([key, keys @ ..], [reader, readers @ ..]) = (keys, readers) else {
            return self.count(index, prefix, budget);
        };
        let values = reader.batch().of_row(index);
        if values.len() > 1 {
            budget.step(values.len())?;
        }
        let missing = key.missing.as_ref().filter(|_| values.is_empty());
        let missing = missing.map(|missing| rank_of(key, reader, missing)).transpose()?;
        let nth = |at: usize| values[if key.descending { values.len() - 1 - at } else { at }];
        let ranks = (0..values.len()).map(|at| directed(key, 2 * Rank::from(nth(at)) + 2));
        for rank in ranks.chain(missing) {
            prefix.push(rank);
            let is_past = self.ends_before(prefix);
            if !is_past && !self.starts_after(prefix) {
                self.visit((keys, readers), index, prefix, budget)?;
            }
            prefix.pop();
            if is_past {
                break;
            }
        }
        Ok(())
    }

    #[inline]
    fn ends_before(&self, prefix: &[Rank]) -> bool {
        let last = self.first.last_key_value().filter(|_| self.first.len() >= self.size);
        last.is_some_and(|(last, _)| prefix > &last[..prefix.len()])
    }

    #[inline]
    fn starts_after(&self, prefix: &[Rank]) -> bool {
        self.after.as_ref().and_then(|it| it.get(..prefix.len())).is_some_and(|it| prefix < it)
    }

    fn count(&mut self, index: u32, ranks: &Ranks, budget: &Budget) -> Result<()> {
        if self.after.as_ref() == Some(ranks) {
            return Ok(());
        }
        let known = self.first.len();
        let (bucket, count) = self.first.entry(ranks.clone()).or_insert((self.bucket_count, 0));
        self.bucket_count += u32::from(*count == 0);
        *count += self.weight;
        self.indexes.push(index);
        self.buckets.push(*bucket);
        if self.first.len() > self.size {
            self.first.pop_last();
        }
        if self.first.len() > known {
            budget.take(2 * size_of::<Ranks>() + size_of_val(&ranks[..]))?;
        }
        Ok(())
    }
}

impl<'a> Aggregator<'a> for Composite<'a> {
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()> {
        self.visit_deferred()?;
        self.readers.iter_mut().try_for_each(|reader| reader.enter_segment(ord))?;
        self.weights.enter_segment(ord)?;
        self.children.enter_segment(searcher, ord)
    }

    fn next_chunk(&self, rows: &Rows) -> Chunk {
        self.readers
            .iter()
            .fold(Chunk::all(rows), |chunk, reader| chunk.with(reader.next_chunk(rows)))
    }

    fn trim(&mut self, kept: usize) {
        self.readers.iter_mut().for_each(|reader| reader.trim(kept));
        trim(&mut self.page.indexes, kept);
        trim(&mut self.page.buckets, kept);
    }

    fn collect(&mut self, rows: &Rows) -> Result<()> {
        // Sub-aggregations need their rows in order.
        let may_defer = self.plan.keys[0].descending
            && self.children.is_empty()
            && rows.ascends
            && rows.scores.is_empty();
        let Some((_, greatest)) = may_defer.then(|| self.readers[0].bounds_of(rows)).flatten()
        else {
            return self.visit_batch(rows);
        };
        self.deferred.push((greatest, rows.docs.to_vec()));
        if self.deferred.len() < MAX_DEFERRED_BATCHES { Ok(()) } else { self.visit_deferred() }
    }

    fn finish(&mut self, searcher: &Searcher<'a>, owners: &[u32]) -> Result<Vec<Partial>> {
        self.visit_deferred()?;
        super::reserve(&self.budget, self.page.first.len())?;
        let placeholder =
            |&(number, count): &(u32, u64)| (Bucket::new(SortValues::new(), count), number);
        let mut numbered: Vec<_> = self.page.first.values().map(placeholder).collect();
        for level in 0..self.readers.len() {
            let values = self.resolve(level)?;
            numbered.iter_mut().zip(values).for_each(|((bucket, _), value)| bucket.key.push(value));
        }
        numbered.sort_unstable_by(|left, right| left.0.key.cmp(&right.0.key));
        let (list, numbers): (Vec<_>, Vec<_>) = numbered.into_iter().unzip();
        let mut results = vec![Buckets::complete(list)];
        results.resize(owners.len(), Buckets::default());
        Ok(super::with_children(results, self.children.finish(searcher, &numbers)?))
    }
}
