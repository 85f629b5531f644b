//! Counts the rows in each bucket of a terms or histogram aggregation, where a bucket is a
//! combination of keys from one or more fields.

use std::rc::Rc;

use foldhash::HashMap;
use sakuin_plan::aggs::KeySource;
use sakuin_plan::{SortValue, SortValues};
use smallvec::SmallVec;

use super::bucket_ords::BucketOrds;
use super::doc_counts::DocCounts;
use crate::aggs::values::Keys;
use crate::aggs::{AggContext, BATCH, Budget, Chunk, Rows, trim};
use crate::search::Result;
use crate::simd::select::count_runs;

pub type KeyTuple = SmallVec<[u64; 2]>;

/// A callback that takes the indexes of some rows (`None` for all), their buckets, and the bucket
/// count.
pub trait OnBuckets: FnMut(Option<&[u32]>, &[u32], usize) -> Result<()> {}

impl<F: FnMut(Option<&[u32]>, &[u32], usize) -> Result<()>> OnBuckets for F {}

pub struct CountedBucket {
    pub keys: KeyTuple,
    pub bucket: u32,
    pub count: u64,
}

/// There is a level for each key. A level's buckets are the owners of the next level's, and only
/// the last level's are counted.
pub struct BucketCounter<'a> {
    levels: Vec<(Keys<'a>, BucketOrds)>,
    counts: DocCounts<'a>,
    /// The last batch's buckets of the first key.
    buckets: Vec<u32>,
    budget: Rc<Budget>,
}

impl<'a> BucketCounter<'a> {
    pub fn new(
        context: &AggContext<'a>,
        sources: &'a [KeySource],
        dense_limit: usize,
    ) -> Result<Self> {
        let (mut levels, mut owners) = (Vec::new(), context.max_owners);
        for source in sources {
            let mut keys = Keys::new(context, source)?;
            let bucket_ords = BucketOrds::new(owners, keys.bounds()?, dense_limit);
            owners = bucket_ords.max_count();
            levels.push((keys, bucket_ords));
        }
        let (counts, buckets) = (DocCounts::new(context), Vec::new());
        Ok(Self { levels, counts, buckets, budget: context.budget.clone() })
    }

    pub fn max_buckets(&self) -> Option<usize> {
        self.levels.last()?.1.max_count()
    }

    pub fn missing_term(&self) -> Option<KeyTuple> {
        let [(keys, _)] = &self.levels[..] else { return None };
        keys.missing_term().map(|key| KeyTuple::from_elem(key, 1))
    }

    pub fn enter_segment(&mut self, ord: usize) -> Result<()> {
        self.counts.enter_segment(ord)?;
        self.levels.iter_mut().try_for_each(|(keys, _)| keys.enter_segment(ord))
    }

    pub fn next_chunk(&self, rows: &Rows) -> Chunk {
        self.levels
            .iter()
            .fold(Chunk::all(rows), |chunk, (keys, _)| chunk.with(keys.next_chunk(rows)))
    }

    /// Whether a row may have over `count` keys of one source.
    pub fn may_have_over(&self, count: usize) -> Result<bool> {
        self.levels.iter().try_fold(false, |any, (keys, _)| Ok(any || keys.may_have_over(count)?))
    }

    pub fn trim(&mut self, kept: usize) {
        self.levels.iter_mut().for_each(|(keys, _)| keys.trim(kept));
        trim(&mut self.buckets, kept);
    }

    /// An exclusive upper bound on the bucket ordinals so far.
    pub fn bucket_count(&self) -> usize {
        self.counts.bucket_count()
    }

    /// How many buckets have rows.
    pub fn filled_buckets(&self) -> usize {
        self.counts.filled().count()
    }

    #[inline]
    pub fn count(&mut self, rows: &Rows, mut on_buckets: impl OnBuckets) -> Result<()> {
        let Self { levels, counts, buckets, budget } = self;
        if let [(keys, bucket_ords)] = &mut levels[..]
            && counts.are_unweighted()
            && keys.bounds_of(rows).is_some_and(|(min, max)| min == max)
            && (rows.owner_count == 1 || count_runs(rows.owners) == 1)
        {
            // The zone map shows that all are in one bucket, so only the first is read.
            let first = rows.first();
            bucket_ords.number(keys.read(&first, budget)?.owned(&first), buckets, budget)?;
            let Some(&bucket) = buckets.first() else { return Ok(()) };
            counts.add_many(bucket, rows.docs.len(), bucket_ords.count())?;
            buckets.resize(rows.docs.len(), bucket);
            return on_buckets(None, buckets, bucket_ords.count());
        }
        assign_buckets(
            levels,
            rows,
            buckets,
            budget,
            &mut |indexes: Option<&[u32]>, buckets: &[u32], bucket_count| {
                counts.add(rows, indexes, buckets, bucket_count)?;
                on_buckets(indexes, buckets, bucket_count)
            },
        )
    }

    /// Counts every row of the segment from its dictionary, if it can. There is one owner.
    pub fn count_segment(&mut self) -> Result<bool> {
        let [(keys, bucket_ords)] = &mut self.levels[..] else { return Ok(false) };
        let counts = self.counts.are_unweighted().then(|| keys.read_terms()).transpose()?;
        let Some(counts) = counts.flatten() else { return Ok(false) };
        let batch = keys.batch();
        bucket_ords.number(
            (&vec![0; batch.keys.len()], &batch.keys),
            &mut self.buckets,
            &self.budget,
        )?;
        for ((index, _), bucket) in batch.entries().zip(&self.buckets) {
            self.counts.add_many(*bucket, counts[index as usize] as usize, bucket_ords.count())?;
        }
        Ok(true)
    }

    /// Counts rows that go to no sub-aggregation.
    pub fn count_only(&mut self, mut rest: Rows) -> Result<()> {
        let budget = self.budget.clone();
        while !rest.docs.is_empty() {
            let (rows, _memory) = rest.split_off(self.next_chunk(&rest), &budget)?;
            self.count(&rows, |_: Option<&[u32]>, _: &[u32], _| Ok(()))?;
            self.trim(budget.kept_values);
        }
        Ok(())
    }

    /// Finds the buckets of rows that have been counted before.
    pub fn find_buckets(&mut self, rows: &Rows, mut on_buckets: impl OnBuckets) -> Result<()> {
        assign_buckets(&mut self.levels, rows, &mut self.buckets, &self.budget, &mut on_buckets)
    }

    /// For each of `owners`, its buckets that have rows.
    pub fn counted(&self, owners: &[u32]) -> Result<Vec<Vec<CountedBucket>>> {
        let indexes: HashMap<u32, usize> = owners.iter().copied().zip(0..).collect();
        let mut counted: Vec<_> = owners.iter().map(|_| Vec::new()).collect();
        let mut last = (None, None);
        for (bucket, count) in self.counts.filled() {
            self.budget.step(self.levels.len())?;
            let (mut owner, mut keys) = (bucket, KeyTuple::from_elem(0, self.levels.len()));
            for ((_, bucket_ords), key) in self.levels.iter().zip(&mut keys).rev() {
                (owner, *key) = bucket_ords.pair(owner);
            }
            if last.0 != Some(owner) {
                last = (Some(owner), indexes.get(&owner).copied());
            }
            if let Some(index) = last.1 {
                counted[index].push(CountedBucket { keys, bucket, count });
            }
        }
        Ok(counted)
    }

    /// The values that the keys of each bucket stand for.
    pub fn resolve(&self, counted: &[CountedBucket]) -> Result<Vec<SortValues>> {
        if self.levels.len() > 1 {
            let values = counted.len().saturating_mul(self.levels.len());
            self.budget.take_for_result(values * size_of::<SortValue>())?;
        }
        let mut resolved = vec![SortValues::new(); counted.len()];
        for (level, (reader, _)) in self.levels.iter().enumerate() {
            let keys: Vec<_> = counted.iter().map(|it| it.keys[level]).collect();
            let values = reader.resolve(&keys)?;
            resolved.iter_mut().zip(values).for_each(|(key, value)| key.push(value));
        }
        Ok(resolved)
    }
}

#[inline]
fn assign_buckets(
    levels: &mut [(Keys, BucketOrds)],
    rows: &Rows,
    buckets: &mut Vec<u32>,
    budget: &Budget,
    on_buckets: &mut impl OnBuckets,
) -> Result<()> {
    let Some(((first, bucket_ords), rest)) = levels.split_first_mut() else { return Ok(()) };
    bucket_ords.number(first.read(rows, budget)?.owned(rows), buckets, budget)?;
    if rest.is_empty() {
        return on_buckets(first.batch().indexes(), buckets, bucket_ords.count());
    }
    for (keys, _) in rest.iter_mut() {
        keys.read(rows, budget)?;
    }
    if first.batch().indexes().is_none()
        && rest.iter().all(|(keys, _)| keys.batch().indexes().is_none())
    {
        let mut count = 0;
        for (keys, bucket_ords) in rest {
            bucket_ords.number((&std::mem::take(buckets), &keys.batch().keys), buckets, budget)?;
            count = bucket_ords.count();
        }
        return on_buckets(None, buckets, count);
    }
    let indexes = first.batch().entries().map(|(index, _)| index).collect();
    combine(rest, Pending::new(indexes, std::mem::take(buckets)), budget, on_buckets)
}

/// Rows with their buckets at one level, and how far their keys at the next have been read.
struct Pending {
    indexes: Vec<u32>,
    buckets: Vec<u32>,
    next_row: usize,
    next_key: usize,
}

impl Pending {
    fn new(indexes: Vec<u32>, buckets: Vec<u32>) -> Self {
        Self { indexes, buckets, next_row: 0, next_key: 0 }
    }

    /// The next batch of rows at the level below.
    fn descend(
        &mut self,
        (reader, bucket_ords): &mut (Keys, BucketOrds),
        budget: &Budget,
    ) -> Result<Self> {
        let (mut indexes, mut owners, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(&index) = self.indexes.get(self.next_row).filter(|_| keys.len() < BATCH) {
            let unread = &reader.batch().of_row(index)[self.next_key..];
            let taken = unread.len().min(BATCH - keys.len());
            keys.extend_from_slice(&unread[..taken]);
            indexes.resize(keys.len(), index);
            owners.resize(keys.len(), self.buckets[self.next_row]);
            (self.next_row, self.next_key) = match taken == unread.len() {
                true => (self.next_row + 1, 0),
                false => (self.next_row, self.next_key + taken),
            };
        }
        budget.step(BATCH)?;
        let mut buckets = Vec::new();
        bucket_ords.number((&owners, &keys), &mut buckets, budget)?;
        Ok(Self::new(indexes, buckets))
    }
}

/// Goes depth first, so that only one batch of each level's combinations is in memory.
fn combine(
    levels: &mut [(Keys, BucketOrds)],
    first: Pending,
    budget: &Budget,
    on_buckets: &mut impl OnBuckets,
) -> Result<()> {
    let _memory = budget.scratch(levels.len() * BATCH * 2 * size_of::<u32>())?;
    let mut stack = vec![first];
    while let Some(depth) = stack.len().checked_sub(1) {
        let pending = &mut stack[depth];
        if pending.next_row == pending.indexes.len() {
            stack.pop();
            continue;
        }
        let below = pending.descend(&mut levels[depth], budget)?;
        if depth + 1 < levels.len() {
            stack.push(below);
        } else {
            on_buckets(Some(&below.indexes), &below.buckets, levels[depth].1.count())?;
        }
    }
    Ok(())
}
