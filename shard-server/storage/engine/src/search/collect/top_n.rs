//! Top-N collector, like tantivy's `TopNComputer`: buffers hits as packed sort keys, and truncates
//! the buffer to the best N whenever it doubles.

use std::ops::RangeInclusive;

use sakuin_plan::number::encode_f64;
use sakuin_plan::{DocId, Hit, SearchAfter, SortKey, SortSource, SortValue};

use super::hits::{RankedHits, long_bytes};
use super::keys::{SortKeyReader, first_after, number_at};
use super::{HitCollector, HitOrder};
use crate::search::{Result, Searcher};
use crate::simd::select::{count_in_range, push_in_range};

/// Up to this limit, `bottom` is kept exact: the better pruning outweighs the cost.
const EXACT_BOTTOM_UP_TO: usize = 128;
const BUCKET_SORT_FROM: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry<const N: usize> {
    keys: [u64; N],
    doc: DocId,
    score_bits: u32,
}

impl<const N: usize> Entry<N> {
    const FIRST: Self = Self { keys: [0; N], doc: 0, score_bits: 0 };
    const LAST: Self = Self { keys: [u64::MAX; N], doc: DocId::MAX, score_bits: 0 };
}

/// Sorts the entries. Many are first bucket-sorted by their first key, which leaves little to
/// compare.
fn sort<const N: usize>(entries: &mut Vec<Entry<N>>) {
    if entries.len() < BUCKET_SORT_FROM {
        return entries.sort_unstable();
    }
    let firsts = entries.iter().map(|entry| entry.keys[0]);
    let (min, max) = firsts.fold((u64::MAX, 0), |(min, max), key| (min.min(key), max.max(key)));
    let bucket_bits = (entries.len() / 2).ilog2();
    let shift = (u64::BITS - (max - min).leading_zeros()).saturating_sub(bucket_bits);
    let bucket = |entry: &Entry<N>| ((entry.keys[0] - min) >> shift) as usize;

    let mut ends = vec![0u32; (1 << bucket_bits) + 1];
    entries.iter().for_each(|entry| ends[bucket(entry) + 1] += 1);
    for at in 1..ends.len() {
        ends[at] += ends[at - 1];
    }
    let mut bucketed = vec![Entry::FIRST; entries.len()];
    for entry in entries.iter() {
        let end = &mut ends[bucket(entry)];
        bucketed[*end as usize] = *entry;
        *end += 1;
    }
    let mut start = 0;
    for end in ends {
        bucketed[start..end as usize].sort_unstable();
        start = end as usize;
    }
    *entries = bucketed;
}

/// Finished hits, in order. Their keys of byte strings are indexes into `strings`.
struct Ranked<const N: usize> {
    entries: Vec<Entry<N>>,
    sort: Vec<SortKey>,
    strings: Vec<Vec<SortValue>>,
    has_scores: bool,
}

impl<const N: usize> Ranked<N> {
    fn value(&self, entry: &Entry<N>, at: usize) -> SortValue {
        match self.sort[at].source {
            SortSource::Bytes { .. } => self.strings[at][entry.keys[at] as usize].clone(),
            _ => number_at(&self.sort[at], entry.keys[at]),
        }
    }

    /// Brings one key of a segment's entries into the numbering of `strings`, which it extends.
    fn renumber(
        &mut self,
        at: usize,
        reader: &SortKeyReader<'_>,
        new: &mut [Entry<N>],
    ) -> Result<()> {
        let mut keys: Vec<u64> = new.iter().map(|entry| entry.keys[at]).collect();
        keys.sort_unstable();
        keys.dedup();
        let old_count = self.strings[at].len();
        let all = std::mem::take(&mut self.strings[at]).into_iter().chain(reader.values(&keys)?);
        let mut all: Vec<_> = all.zip(0..).collect();
        let descending = self.sort[at].descending;
        all.sort_by(|a, b| if descending { b.0.cmp(&a.0) } else { a.0.cmp(&b.0) });

        let (strings, mut indexes) = (&mut self.strings[at], vec![0; all.len()]);
        for (value, origin) in all {
            if strings.last() != Some(&value) {
                strings.push(value);
            }
            indexes[origin] = strings.len() as u64 - 1;
        }
        for entry in &mut self.entries {
            entry.keys[at] = indexes[entry.keys[at] as usize];
        }
        for entry in new {
            entry.keys[at] = indexes[old_count + keys.partition_point(|key| *key < entry.keys[at])];
        }
        Ok(())
    }
}

impl<const N: usize> RankedHits for Ranked<N> {
    fn len(&self) -> usize {
        self.entries.len()
    }

    fn hit(&self, rank: usize) -> Hit {
        let entry = &self.entries[rank];
        let sort = (0..self.sort.len()).map(|at| self.value(entry, at)).collect();
        Hit { doc: entry.doc, score: self.score(rank), sort, group: None }
    }

    fn score(&self, rank: usize) -> Option<f32> {
        self.has_scores.then(|| f32::from_bits(self.entries[rank].score_bits))
    }

    fn memory_used(&self) -> usize {
        let heap =
            |value: &SortValue| if let SortValue::Bytes(bytes) = value { bytes.len() } else { 0 };
        let strings = self.strings.iter().flatten().map(|value| size_of_val(value) + heap(value));
        self.entries.capacity() * size_of::<Entry<N>>() + strings.sum::<usize>()
    }

    fn long_bytes(&self) -> usize {
        let keys = self.strings.iter().enumerate();
        let long = keys.filter(|(_, strings)| strings.iter().any(|it| long_bytes(it) > 0));
        let values = long.flat_map(|(at, strings)| {
            self.entries.iter().map(move |entry| &strings[entry.keys[at] as usize])
        });
        values.map(long_bytes).sum()
    }
}

/// Reusable buffers: one sort key for a batch, and the documents whose first key is competitive.
#[derive(Default)]
struct Batch {
    keys: Vec<u64>,
    candidates: Vec<u64>,
    indexes: Vec<u32>,
    docs: Vec<DocId>,
    scores: Vec<f32>,
}

pub(super) struct TopN<'s, 'view, const N: usize> {
    searcher: &'s Searcher<'view>,
    order: HitOrder<'s>,
    after: Option<&'s SearchAfter>,
    has_strings: bool,
    readers: Vec<SortKeyReader<'s>>,
    base: DocId,
    /// An entry is competitive if it is in `start..bottom`.
    start: Entry<N>,
    bottom: Entry<N>,
    /// With string keys, the entries of this segment only; otherwise all of them.
    buffer: Vec<Entry<N>>,
    is_truncated: bool,
    batch: Batch,
    ranked: Ranked<N>,
}

impl<'s, 'view, const N: usize> TopN<'s, 'view, N> {
    pub fn new(
        searcher: &'s Searcher<'view>,
        order: HitOrder<'s>,
        after: Option<&'s SearchAfter>,
    ) -> Self {
        let sort = if order.has_values { order.keys.to_vec() } else { Vec::new() };
        let strings = vec![Vec::new(); sort.len()];
        Self {
            searcher,
            order,
            after,
            has_strings: sort.iter().any(|key| matches!(key.source, SortSource::Bytes { .. })),
            readers: Vec::new(),
            base: 0,
            start: Entry::FIRST,
            bottom: Entry::LAST,
            buffer: Vec::new(),
            is_truncated: true,
            batch: Batch::default(),
            ranked: Ranked { entries: Vec::new(), sort, strings, has_scores: order.has_scores },
        }
    }

    fn truncate_to_limit(&mut self) {
        if !self.is_truncated && self.buffer.len() >= self.order.limit {
            self.bottom = *self.buffer.select_nth_unstable(self.order.limit - 1).1;
            self.buffer.truncate(self.order.limit);
            self.is_truncated = true;
        }
    }

    /// The range of first keys in the batch that may be competitive, if any. If there are many, it
    /// is narrowed to the best of them, which is cheaper than making entries for all.
    fn competitive_in_batch(&mut self) -> Option<RangeInclusive<u64>> {
        let (least, most, limit) = (self.start.keys[0], self.bottom.keys[0], self.order.limit);
        let Batch { keys, candidates, .. } = &mut self.batch;
        let count = count_in_range(keys, least, most);
        if count / 2 > limit {
            candidates.clear();
            candidates.reserve(count);
            // A key that ties with the start may yet be dropped.
            candidates.extend(keys.iter().filter(|key| **key > least && **key <= most));
            if candidates.len() >= limit {
                return Some(least..=*candidates.select_nth_unstable(limit - 1).1);
            }
        }
        self.buffer.reserve(count);
        (count > 0).then_some(least..=most)
    }

    /// Scores have no trend, so one at a time, nearly all fail their first comparison.
    fn collect_by_score(&mut self, docs: &[DocId], scores: &[f32]) {
        for (doc, &score) in docs.iter().zip(scores) {
            let keys = [!encode_f64(score.into()); N];
            let entry = Entry { keys, doc: self.base + doc, score_bits: score.to_bits() };
            if entry < self.bottom && entry >= self.start {
                self.buffer.push(entry);
                self.is_truncated = false;
                if self.buffer.len() / 2 >= self.order.limit.max(16) {
                    self.truncate_to_limit();
                }
            }
        }
    }

    /// Moves the buffer into the finished hits.
    fn drain(&mut self) -> Result<()> {
        if self.buffer.len() / 2 > self.order.limit * 3 / 4 {
            self.truncate_to_limit();
        }
        if self.buffer.is_empty() {
            return Ok(());
        }
        for (at, reader) in self.readers.iter().enumerate() {
            if matches!(self.order.keys[at].source, SortSource::Bytes { .. }) {
                self.ranked.renumber(at, reader, &mut self.buffer)?;
            }
        }
        self.buffer.append(&mut self.ranked.entries);
        sort(&mut self.buffer);
        self.buffer.truncate(self.order.limit);
        self.ranked.entries = std::mem::take(&mut self.buffer);
        Ok(())
    }

    /// The worst finished hit, in this segment's keys.
    fn bottom_in_segment(&self) -> Result<Entry<N>> {
        let Some(worst) = self.ranked.entries.get(self.order.limit - 1) else {
            return Ok(Entry::LAST);
        };
        let mut bottom = *worst;
        for (at, reader) in self.readers.iter().enumerate() {
            bottom.keys[at] = reader.locate(&self.ranked.value(worst, at))?.0;
        }
        Ok(bottom)
    }
}

impl<const N: usize> HitCollector for TopN<'_, '_, N> {
    fn enter_segment(&mut self, ord: usize) -> Result<()> {
        if self.has_strings {
            self.drain()?;
        }
        self.readers.clear();
        for key in self.order.keys {
            self.readers.push(SortKeyReader::new(self.searcher, key, ord)?);
        }
        self.base = self.searcher.view().base(ord);
        if self.has_strings {
            self.bottom = self.bottom_in_segment()?;
        }
        if let Some(after) = self.after {
            self.start = Entry::FIRST;
            self.start.doc = first_after(&self.readers, after, &mut self.start.keys)?;
        }
        Ok(())
    }

    fn collect(&mut self, docs: &[DocId], scores: &[f32]) {
        if N == 1 && self.order.keys[0].source == SortSource::Score && self.order.keys[0].descending
        {
            return self.collect_by_score(docs, scores);
        }
        let (Some(&first), Some(&last)) = (docs.first(), docs.last()) else { return };
        if self.readers[0].bounds_in(first..last + 1).0 > self.bottom.keys[0] {
            return;
        }
        self.readers[0].read_up_to(self.bottom.keys[0], docs, scores, &mut self.batch.keys);
        let Some(competitive) = self.competitive_in_batch() else { return };
        let Batch { keys, indexes, docs: kept_docs, scores: kept_scores, .. } = &mut self.batch;
        kept_docs.clear();
        kept_scores.clear();
        let first_new = self.buffer.len();
        indexes.clear();
        push_in_range(keys, *competitive.start(), *competitive.end(), 0, indexes);
        for at in indexes.iter().map(|at| *at as usize) {
            let (key, doc, score) = (keys[at], docs[at], scores.get(at).copied().unwrap_or(0.0));
            self.buffer.push(Entry {
                keys: [key; N],
                doc: self.base + doc,
                score_bits: score.to_bits(),
            });
            if N > 1 {
                kept_docs.push(doc);
                kept_scores.push(score);
            }
        }
        if self.buffer.len() == first_new {
            return;
        }
        for at in 1..N {
            let new = self.buffer[first_new..].iter_mut();
            match self.readers.get(at) {
                Some(reader) => {
                    reader.read_many(kept_docs, kept_scores, keys);
                    new.zip(&*keys).for_each(|(entry, key)| entry.keys[at] = *key);
                }
                None => new.for_each(|entry| entry.keys[at] = 0),
            }
        }
        let competitive = self.start..self.bottom;
        self.buffer.extract_if(first_new.., |entry| !competitive.contains(entry)).for_each(drop);
        self.is_truncated &= self.buffer.len() == first_new;
        if self.buffer.len() / 2 >= self.order.limit.max(16) {
            self.truncate_to_limit();
        }
    }

    fn buffered_hits(&self) -> usize {
        self.buffer.len() + self.ranked.entries.len()
    }

    fn competitive_keys(&mut self) -> (u64, u64) {
        let limit = self.order.limit;
        let has_grown = self.buffer.len().saturating_sub(limit) > limit / 4;
        if limit <= EXACT_BOTTOM_UP_TO || has_grown || self.bottom == Entry::LAST {
            self.truncate_to_limit();
        }
        (self.start.keys[0], self.bottom.keys[0])
    }

    fn is_past_bottom(&mut self, doc: DocId) -> bool {
        let keys = std::array::from_fn(|at| self.readers.get(at).map_or(0, |it| it.key(doc, 0.0)));
        Entry { keys, doc: self.base + doc, score_bits: 0 } > self.bottom
    }

    fn finish(mut self: Box<Self>) -> Result<Box<dyn RankedHits>> {
        self.drain()?;
        Ok(Box::new(self.ranked))
    }
}
