//! The minimum and maximum `_id` of a segment, so that a lookup by id can skip it. Ids often
//! increase with time, so a new one is outside most segments' ranges.

use std::io;

use super::Terms;

/// The first 24 bytes of an id. Prefixes sort in the same order as their ids, apart from ties.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct IdPrefix([u64; 3]);

impl IdPrefix {
    pub fn of(id: &[u8]) -> Self {
        let mut words = [[0; 8]; 3];
        words.as_flattened_mut().iter_mut().zip(id).for_each(|(slot, byte)| *slot = *byte);
        Self(words.map(u64::from_be_bytes))
    }
}

#[derive(Clone, Copy)]
pub(super) struct IdRange {
    first: IdPrefix,
    last: IdPrefix,
}

impl IdRange {
    pub fn read(ids: Option<&Terms>) -> io::Result<Self> {
        let count = ids.map_or(0, Terms::count);
        let nth = |ordinal| {
            let id = ids.filter(|_| count > 0).map(|ids| ids.term_at(ordinal)).transpose()?;
            io::Result::Ok(IdPrefix::of(&id.unwrap_or_default()))
        };
        Ok(Self { first: nth(0)?, last: nth(count.saturating_sub(1))? })
    }

    #[inline]
    pub fn contains(&self, id: IdPrefix) -> bool {
        self.first <= id && id <= self.last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_sort_as_their_ids_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut id = || {
            let byte = |_| random.choice([0, 0, 0, 0, 0, 0, 1, 255]).unwrap();
            let id: Vec<u8> = (0..30).map(byte).collect();
            id[..random.usize(..=30)].to_vec()
        };
        let mut ids: Vec<_> = (0..10_000).map(|_| id()).collect();
        ids.sort();
        assert!(ids.iter().map(|id| IdPrefix::of(id)).is_sorted());
    }
}
