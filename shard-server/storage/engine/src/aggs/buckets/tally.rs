//! Counts the rows that have each combination of keys.

use std::rc::Rc;

use foldhash::HashMap;
use sakuin_plan::aggs::KeySource;
use sakuin_plan::{SortValue, SortValues};
use smallvec::SmallVec;

use super::numbering::Numbering;
use crate::aggs::values::Keys;
use crate::aggs::{BATCH, Budget, Part, Rows, Site, trim};
use crate::search::Result;

pub type Combination = SmallVec<[u64; 2]>;

/// Takes the places of some rows, or none for all, their buckets, and the number of buckets.
pub trait Placed: FnMut(Option<&[u32]>, &[u32], usize) -> Result<()> {}

impl<F: FnMut(Option<&[u32]>, &[u32], usize) -> Result<()>> Placed for F {}

pub struct Counted {
    pub keys: Combination,
    pub bucket: u32,
    pub count: u32,
}

/// The buckets of each key own those of the next, and those of the last key are counted.
pub struct Tally<'a> {
    levels: Vec<(Keys<'a>, Numbering)>,
    counts: Vec<u32>,
    /// The last batch's buckets of the first key.
    buckets: Vec<u32>,
    budget: Rc<Budget>,
}

impl<'a> Tally<'a> {
    pub fn new(site: &Site<'a>, sources: &'a [KeySource], dense_limit: usize) -> Result<Self> {
        let (mut levels, mut owners) = (Vec::new(), site.most_owners);
        for source in sources {
            let mut keys = Keys::new(site, source)?;
            let numbering = Numbering::new(owners, keys.bounds()?, dense_limit);
            owners = numbering.most();
            levels.push((keys, numbering));
        }
        let (counts, buckets) = Default::default();
        Ok(Self { levels, counts, buckets, budget: site.budget.clone() })
    }

    pub fn most_buckets(&self) -> Option<usize> {
        self.levels.last()?.1.most()
    }

    pub fn missing_term(&self) -> Option<Combination> {
        let [(keys, _)] = &self.levels[..] else { return None };
        keys.missing_term().map(|key| Combination::from_elem(key, 1))
    }

    pub fn enter(&mut self, ord: usize) -> Result<()> {
        self.levels.iter_mut().try_for_each(|(keys, _)| keys.enter(ord))
    }

    pub fn part(&self, rows: &Rows) -> Part {
        self.levels.iter().fold(Part::all(rows), |part, (keys, _)| part.with(keys.part(rows)))
    }

    /// Whether a row may have over `count` keys of one source.
    pub fn may_have_over(&self, count: usize) -> Result<bool> {
        self.levels.iter().try_fold(false, |any, (keys, _)| Ok(any || keys.may_have_over(count)?))
    }

    pub fn trim(&mut self, kept: usize) {
        self.levels.iter_mut().for_each(|(keys, _)| keys.trim(kept));
        trim(&mut self.buckets, kept);
    }

    /// Every bucket so far is less.
    pub fn bucket_count(&self) -> usize {
        self.counts.len()
    }

    /// How many buckets have rows.
    pub fn filled_buckets(&self) -> usize {
        self.counts.iter().filter(|count| **count > 0).count()
    }

    #[inline]
    pub fn count(&mut self, rows: &Rows, mut placed: impl Placed) -> Result<()> {
        let Self { levels, counts, buckets, budget } = self;
        place(
            levels,
            rows,
            buckets,
            budget,
            &mut |places: Option<&[u32]>, buckets: &[u32], bucket_count| {
                budget.grow(counts, bucket_count, &0)?;
                buckets.iter().for_each(|&bucket| counts[bucket as usize] += 1);
                placed(places, buckets, bucket_count)
            },
        )
    }

    /// Finds the buckets of rows that have been counted before.
    pub fn place_again(&mut self, rows: &Rows, mut placed: impl Placed) -> Result<()> {
        place(&mut self.levels, rows, &mut self.buckets, &self.budget, &mut placed)
    }

    /// For each of `owners`, its buckets that have rows.
    pub fn counted(&self, owners: &[u32]) -> Result<Vec<Vec<Counted>>> {
        let places: HashMap<u32, usize> = owners.iter().copied().zip(0..).collect();
        let mut counted: Vec<_> = owners.iter().map(|_| Vec::new()).collect();
        for (bucket, &count) in (0..).zip(&self.counts).filter(|(_, count)| **count > 0) {
            self.budget.step(self.levels.len())?;
            let (mut owner, mut keys) = (bucket, Combination::from_elem(0, self.levels.len()));
            for ((_, numbering), key) in self.levels.iter().zip(&mut keys).rev() {
                (owner, *key) = numbering.pair(owner);
            }
            if let Some(&place) = places.get(&owner) {
                counted[place].push(Counted { keys, bucket, count });
            }
        }
        Ok(counted)
    }

    /// The values that the keys of each bucket stand for.
    pub fn resolve(&self, counted: &[Counted]) -> Result<Vec<SortValues>> {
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
fn place(
    levels: &mut [(Keys, Numbering)],
    rows: &Rows,
    buckets: &mut Vec<u32>,
    budget: &Budget,
    placed: &mut impl Placed,
) -> Result<()> {
    let Some(((first, numbering), rest)) = levels.split_first_mut() else { return Ok(()) };
    numbering.number(first.read(rows, budget)?.owned(rows), buckets, budget)?;
    if rest.is_empty() {
        return placed(first.batch().places(), buckets, numbering.count());
    }
    for (keys, _) in rest.iter_mut() {
        keys.read(rows, budget)?;
    }
    let places = first.batch().entries().map(|(place, _)| place).collect();
    combine(rest, Pending::new(places, std::mem::take(buckets)), budget, placed)
}

/// Rows with their buckets at one level, and how far their keys at the next have been read.
struct Pending {
    places: Vec<u32>,
    buckets: Vec<u32>,
    next_row: usize,
    next_key: usize,
}

impl Pending {
    fn new(places: Vec<u32>, buckets: Vec<u32>) -> Self {
        Self { places, buckets, next_row: 0, next_key: 0 }
    }

    /// The next batch of rows at the level below.
    fn descend(
        &mut self,
        (reader, numbering): &mut (Keys, Numbering),
        budget: &Budget,
    ) -> Result<Self> {
        let (mut places, mut owners, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(&place) = self.places.get(self.next_row).filter(|_| keys.len() < BATCH) {
            let unread = &reader.batch().of_row(place)[self.next_key..];
            let taken = unread.len().min(BATCH - keys.len());
            keys.extend_from_slice(&unread[..taken]);
            places.resize(keys.len(), place);
            owners.resize(keys.len(), self.buckets[self.next_row]);
            (self.next_row, self.next_key) = match taken == unread.len() {
                true => (self.next_row + 1, 0),
                false => (self.next_row, self.next_key + taken),
            };
        }
        budget.step(BATCH)?;
        let mut buckets = Vec::new();
        numbering.number((&owners, &keys), &mut buckets, budget)?;
        Ok(Self::new(places, buckets))
    }
}

/// Goes depth first, so that only one batch of each level's combinations is in memory.
fn combine(
    levels: &mut [(Keys, Numbering)],
    first: Pending,
    budget: &Budget,
    placed: &mut impl Placed,
) -> Result<()> {
    let _memory = budget.scratch(levels.len() * BATCH * 2 * size_of::<u32>())?;
    let mut stack = vec![first];
    while let Some(depth) = stack.len().checked_sub(1) {
        let pending = &mut stack[depth];
        if pending.next_row == pending.places.len() {
            stack.pop();
            continue;
        }
        let below = pending.descend(&mut levels[depth], budget)?;
        if depth + 1 < levels.len() {
            stack.push(below);
        } else {
            placed(Some(&below.places), &below.buckets, levels[depth].1.count())?;
        }
    }
    Ok(())
}
