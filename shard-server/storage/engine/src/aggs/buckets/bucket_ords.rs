//! Bucket ordinals: assigns one to each pair of a parent bucket (the owner) and a key, like
//! Elasticsearch's `LongKeyedBucketOrds`.

use foldhash::HashMap;

use crate::aggs::{BATCH, Budget};
use crate::search::Result;
use crate::simd::select::{bounds, count_runs};
use crate::simd::vectorized;

/// The memory of a pair in the map, overhead included, and in the list.
const HASHED_PAIR_BYTES: usize = 64;

pub enum BucketOrds {
    /// Every possible pair has a number, whether or not any row has it.
    Dense { min_key: u64, keys: usize, owners: usize },
    /// Pairs are numbered as they come.
    Hashed { numbers: HashMap<(u32, u64), u32>, pairs: Vec<(u32, u64)> },
}

impl BucketOrds {
    /// Dense if that takes at most `limit` numbers.
    pub fn new(owners: Option<usize>, bounds: Option<(u64, u64)>, limit: usize) -> Self {
        let dense = owners.zip(bounds).and_then(|(owners, (min_key, greatest))| {
            let keys = usize::try_from(greatest.checked_sub(min_key)?).ok()?.checked_add(1)?;
            (owners.checked_mul(keys)? <= limit).then_some(Self::Dense { min_key, keys, owners })
        });
        dense.unwrap_or_else(Self::hashed)
    }

    pub fn hashed() -> Self {
        Self::Hashed { numbers: HashMap::default(), pairs: Vec::new() }
    }

    /// An exclusive upper bound on the ordinals assigned so far.
    pub fn count(&self) -> usize {
        match self {
            Self::Dense { keys, owners, .. } => keys * owners,
            Self::Hashed { pairs, .. } => pairs.len(),
        }
    }

    /// How many numbers there can be, if that is known in advance.
    pub fn max_count(&self) -> Option<usize> {
        matches!(self, Self::Dense { .. }).then(|| self.count())
    }

    /// Replaces `buckets` with the number of each pair.
    #[inline]
    pub fn number(
        &mut self,
        (owners, keys): (&[u32], &[u64]),
        buckets: &mut Vec<u32>,
        budget: &Budget,
    ) -> Result<()> {
        match self {
            &mut Self::Dense { min_key, keys: width, .. } => {
                buckets.resize(keys.len(), 0);
                number_densely(owners, keys, min_key, width as u32, buckets);
                Ok(())
            }
            Self::Hashed { numbers, pairs } => {
                buckets.clear();
                owners.chunks(BATCH).zip(keys.chunks(BATCH)).try_for_each(|(owners, keys)| {
                    budget.step(keys.len())?;
                    let (len, (min, max)) = (buckets.len() + keys.len(), bounds(keys));
                    let keys =
                        if min == max && count_runs(owners) == 1 { &keys[..1] } else { keys };
                    let given = owners.iter().copied().zip(keys.iter().copied());
                    let (before, mut last) = (pairs.len(), None);
                    buckets.extend(given.map(|pair| match last {
                        Some((same, number)) if same == pair => number,
                        _ => {
                            let number = numbers.entry(pair).or_insert_with(|| {
                                pairs.push(pair);
                                pairs.len() as u32 - 1
                            });
                            last.insert((pair, *number)).1
                        }
                    }));
                    buckets.resize(len, last.map_or(0, |(_, number)| number));
                    budget.take((pairs.len() - before) * HASHED_PAIR_BYTES)
                })
            }
        }
    }

    /// The owner and key that have a number.
    pub fn pair(&self, number: u32) -> (u32, u64) {
        match self {
            &Self::Dense { min_key, keys, .. } => {
                (number / keys as u32, min_key + u64::from(number % keys as u32))
            }
            Self::Hashed { pairs, .. } => pairs[number as usize],
        }
    }
}

vectorized! {
    fn number_densely(owners: &[u32], keys: &[u64], min_key: u64, width: u32, buckets: &mut [u32]) {
        for (bucket, (owner, key)) in buckets.iter_mut().zip(owners.iter().zip(keys)) {
            *bucket = owner * width + (key - min_key) as u32;
        }
    }
}
