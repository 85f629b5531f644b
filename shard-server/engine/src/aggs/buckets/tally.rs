//! Counts the rows that have each combination of keys.

use std::rc::Rc;

use foldhash::HashMap;
use sakuin_plan::SortValues;
use sakuin_plan::aggs::KeySource;
use smallvec::SmallVec;

use super::numbering::Numbering;
use crate::aggs::values::Keys;
use crate::aggs::{Budget, Rows, Site};
use crate::search::Result;

pub type Combination = SmallVec<[u64; 2]>;

/// The places of the rows that were counted, their buckets, and the number of buckets.
pub type Placed<'t> = (Option<&'t [u32]>, &'t [u32], usize);

pub struct Counted {
    pub keys: Combination,
    pub bucket: u32,
    pub count: u32,
}

/// The buckets of each key own those of the next, and those of the last key are counted.
pub struct Tally<'a> {
    levels: Vec<(Keys<'a>, Numbering)>,
    counts: Vec<u32>,
    /// The last batch's buckets, and with several keys the place of the row of each.
    buckets: Vec<u32>,
    places: Vec<u32>,
    budget: Rc<Budget>,
}

impl<'a> Tally<'a> {
    pub fn new(site: &Site<'a>, sources: &'a [KeySource], dense_limit: usize) -> Result<Self> {
        let (mut levels, mut owners) = (Vec::new(), site.most_owners);
        for source in sources {
            let mut keys = Keys::new(site.view, source)?;
            let numbering = Numbering::new(owners, keys.bounds()?, dense_limit);
            owners = numbering.most();
            levels.push((keys, numbering));
        }
        let (counts, buckets, places) = Default::default();
        Ok(Self { levels, counts, buckets, places, budget: site.budget.clone() })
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

    #[inline]
    pub fn count(&mut self, rows: &Rows) -> Result<Placed<'_>> {
        let Some(((first, numbering), rest)) = self.levels.split_first_mut() else {
            return Ok((Some(&[]), &[], 0));
        };
        let budget = &*self.budget;
        numbering.number(first.read(rows, budget)?.owned(rows), &mut self.buckets, budget)?;
        let (mut places, mut bucket_count) = (first.batch().places(), numbering.count());
        if !rest.is_empty() {
            self.places = first.batch().entries().map(|(place, _)| place).collect();
            for (keys, numbering) in rest {
                let batch = keys.read(rows, budget)?;
                let (mut places, mut owners, mut keys) = (Vec::new(), Vec::new(), Vec::new());
                for (&place, &owner) in self.places.iter().zip(&self.buckets) {
                    keys.extend_from_slice(batch.of_row(place));
                    places.resize(keys.len(), place);
                    owners.resize(keys.len(), owner);
                    budget.check(8 * size_of_val(&keys[..]))?;
                }
                numbering.number((&owners, &keys), &mut self.buckets, budget)?;
                (self.places, bucket_count) = (places, numbering.count());
            }
            places = Some(&self.places);
        }
        budget.grow(&mut self.counts, bucket_count, &0)?;
        self.buckets.iter().for_each(|&bucket| self.counts[bucket as usize] += 1);
        Ok((places, &self.buckets, bucket_count))
    }

    /// For each of `owners`, its buckets that have rows.
    pub fn counted(&self, owners: &[u32]) -> Vec<Vec<Counted>> {
        let places: HashMap<u32, usize> = owners.iter().copied().zip(0..).collect();
        let mut counted: Vec<_> = owners.iter().map(|_| Vec::new()).collect();
        for (bucket, &count) in (0..).zip(&self.counts).filter(|(_, count)| **count > 0) {
            let (mut owner, mut keys) = (bucket, Combination::from_elem(0, self.levels.len()));
            for ((_, numbering), key) in self.levels.iter().zip(&mut keys).rev() {
                (owner, *key) = numbering.pair(owner);
            }
            if let Some(&place) = places.get(&owner) {
                counted[place].push(Counted { keys, bucket, count });
            }
        }
        counted
    }

    /// The values that the keys of each bucket stand for.
    pub fn resolve(&self, counted: &[Counted]) -> Result<Vec<SortValues>> {
        let mut resolved = vec![SortValues::new(); counted.len()];
        for (level, (reader, _)) in self.levels.iter().enumerate() {
            let keys: Vec<_> = counted.iter().map(|it| it.keys[level]).collect();
            let values = reader.resolve(&keys)?;
            resolved.iter_mut().zip(values).for_each(|(key, value)| key.push(value));
        }
        Ok(resolved)
    }
}
