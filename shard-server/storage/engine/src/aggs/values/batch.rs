//! A buffer of the keys (encoded column values) that an aggregator has read for a batch of rows,
//! with the row of each.

use crate::aggs::{Rows, trim};
use crate::search::{Breaker, Evaluator};
use crate::segment::NumericColumn;
use crate::simd::select::{ascends, compact, push_in_range};

/// The end of a row with more keys than this is found by binary search.
const FEW_KEYS: usize = 16;

#[derive(Default)]
pub struct Batch {
    /// In the order of their rows, and then ascending.
    pub keys: Vec<u64>,
    /// Each row has exactly one key, so `indexes` is not kept.
    is_aligned: bool,
    /// For each key, its row's index in the batch.
    indexes: Vec<u32>,
    owners: Vec<u32>,
}

impl Batch {
    #[inline]
    pub(super) fn read(&mut self, column: Option<&NumericColumn>, rows: &Rows) {
        self.clear();
        match column {
            Some(column) if column.is_dense() && rows.ascends => {
                column.read_dense(rows.docs, &mut self.keys);
                self.is_aligned = true;
            }
            Some(column) => {
                column.read_all(rows.docs, &mut self.indexes, &mut self.keys);
                self.is_aligned = column.is_dense();
            }
            None => self.keys.clear(),
        }
    }

    /// If the script fails, the batch is left empty, and the search fails at its next check.
    pub(super) fn compute(&mut self, evaluator: &mut Evaluator, rows: &Rows, breaker: &Breaker) {
        let scores: Vec<_> = rows.scores.iter().map(|score| f64::from(*score)).collect();
        let stop = &mut |_, failure| {
            breaker.fail(failure);
            breaker.check_intact()
        };
        let read = breaker.check_intact().and_then(|()| {
            evaluator.read((rows.docs, &scores), (&mut self.indexes, &mut self.keys), stop)
        });
        match read {
            Ok(is_aligned) => self.is_aligned = is_aligned,
            Err(_) => self.replace(Vec::new()),
        }
    }

    /// Keeps `keys`, so that a dense read need not fill it twice.
    fn clear(&mut self) {
        self.is_aligned = false;
        self.indexes.clear();
    }

    #[inline]
    pub fn trim(&mut self, kept: usize) {
        trim(&mut self.keys, kept);
        trim(&mut self.indexes, kept);
        trim(&mut self.owners, kept);
    }

    /// `None` if each row has exactly one key.
    #[inline]
    pub fn indexes(&self) -> Option<&[u32]> {
        (!self.is_aligned).then_some(&self.indexes)
    }

    /// Each key, with the index of its row first.
    pub fn entries(&self) -> impl Iterator<Item = (u32, u64)> {
        let index = |at: usize| if self.is_aligned { at as u32 } else { self.indexes[at] };
        self.keys.iter().enumerate().map(move |(at, &key)| (index(at), key))
    }

    /// The keys of one row.
    #[inline]
    pub fn of_row(&self, index: u32) -> &[u64] {
        if self.is_aligned {
            return std::slice::from_ref(&self.keys[index as usize]);
        }
        let start = self.indexes.partition_point(|&it| it < index);
        let rest = &self.indexes[start..];
        let len = match rest.get(FEW_KEYS) {
            Some(&later) if later == index => rest.partition_point(|&it| it == index),
            _ => rest.iter().take_while(|&&it| it == index).count(),
        };
        &self.keys[start..start + len]
    }

    /// The owner of each key's row, and the keys.
    #[inline]
    pub fn owned<'s>(&'s mut self, rows: &Rows<'s>) -> (&'s [u32], &'s [u64]) {
        if self.is_aligned {
            return (rows.owners, &self.keys);
        }
        self.owners.clear();
        match rows.owner_count {
            1 => self.owners.resize(self.indexes.len(), 0),
            _ => self.owners.extend(self.indexes.iter().map(|&index| rows.owners[index as usize])),
        }
        (&self.owners, &self.keys)
    }

    /// Gives `missing` to each of the `rows` that has no key.
    pub(super) fn fill_gaps(&mut self, rows: usize, missing: u64) {
        if self.is_aligned || (rows == 1 && !self.keys.is_empty()) {
            return;
        }
        if ascends(&self.indexes) {
            let mut keys = vec![missing; rows];
            self.indexes.iter().zip(&self.keys).for_each(|(at, key)| keys[*at as usize] = *key);
            return self.set_aligned(keys);
        }
        let mut present = self.entries().peekable();
        let mut entries = Vec::with_capacity(rows);
        for index in 0..rows as u32 {
            let before = entries.len();
            entries.extend(std::iter::from_fn(|| present.next_if(|entry| entry.0 == index)));
            entries.extend((entries.len() == before).then_some((index, missing)));
        }
        drop(present);
        self.replace(entries);
    }

    /// One key for each row.
    pub(super) fn set_aligned(&mut self, keys: Vec<u64>) {
        (self.keys, self.is_aligned) = (keys, true);
    }

    pub(super) fn replace(&mut self, entries: Vec<(u32, u64)>) {
        self.is_aligned = false;
        (self.indexes, self.keys) = entries.into_iter().unzip();
    }

    /// Restores the order of each row's keys, after a change that did not keep it.
    pub(super) fn sort_rows(&mut self) {
        if self.is_aligned {
            return;
        }
        let mut start = 0;
        for row in self.indexes.chunk_by(|left, right| left == right) {
            self.keys[start..start + row.len()].sort_unstable();
            start += row.len();
        }
    }

    /// Keeps each key once for a row.
    #[inline]
    pub fn dedup(&mut self) {
        if !self.is_aligned && !ascends(&self.indexes) {
            self.retain_distinct(|_| true);
        }
    }

    /// Replaces `indexes` with those of the rows that have a key in `min..=max`.
    #[inline]
    pub fn find_rows(&self, min: u64, max: u64, indexes: &mut Vec<u32>) {
        indexes.clear();
        push_in_range(&self.keys, min, max, 0, indexes);
        if !self.is_aligned {
            indexes.iter_mut().for_each(|at| *at = self.indexes[*at as usize]);
            indexes.dedup();
        }
    }

    /// The indexes, below `rows`, of the rows that have no key.
    pub fn empty_rows(&self, rows: usize) -> Vec<u32> {
        let mut has_key = vec![self.is_aligned; rows];
        self.indexes().into_iter().flatten().for_each(|index| has_key[*index as usize] = true);
        let mut indexes = (0..rows as u32).collect();
        compact(&mut indexes, |at, _| !has_key[at]);
        indexes
    }

    /// Keeps the keys that pass, each once for a row.
    #[inline]
    pub fn retain_distinct(&mut self, passes: impl Fn(u64) -> bool) {
        if self.is_aligned {
            if self.keys.iter().all(|&key| passes(key)) {
                return;
            }
            self.clear();
            self.indexes.extend(0..self.keys.len() as u32);
        }
        let (mut kept, mut last) = (0, None);
        for at in 0..self.keys.len() {
            let (index, key) = (self.indexes[at], self.keys[at]);
            (self.indexes[kept], self.keys[kept]) = (index, key);
            kept += usize::from(last != Some((index, key)) && passes(key));
            last = Some((index, key));
        }
        self.indexes.truncate(kept);
        self.keys.truncate(kept);
    }
}
