//! Field collapsing (`collapse`): keeps the best hit for each value of a field, for the top groups.

use std::collections::BTreeSet;
use std::iter::once;

use foldhash::HashMap;
use sakuin_plan::{DocId, Hit, SearchAfter, SortKey, SortValues};
use smallvec::SmallVec;

use super::hits::RankedHits;
use super::keys::{SortKeyReader, first_after};
use super::{HitCollector, HitOrder};
use crate::search::{Result, Searcher};
use crate::simd::select::{keep_at, push_in_range};

/// A hit's keys and its number in the view.
type HitKey = (SmallVec<[u64; 2]>, DocId);

pub(super) struct Collapse<'s, 'view> {
    searcher: &'s Searcher<'view>,
    order: HitOrder<'s>,
    group_by: &'s SortKey,
    after: Option<&'s SearchAfter>,
    /// The readers of the sort keys, and of the group, for the current segment.
    readers: Option<(Vec<SortKeyReader<'s>>, SortKeyReader<'s>)>,
    base: DocId,
    start: HitKey,
    /// This segment's best hit and its score, by group.
    groups: HashMap<u64, (HitKey, f32)>,
    /// A hit whose first key is above this is in none of the top groups.
    bottom: u64,
    /// How many groups have changed since `bottom` was worked out.
    changes: usize,
    hits: Vec<Hit>,
}

impl<'s, 'view> Collapse<'s, 'view> {
    pub fn new(
        searcher: &'s Searcher<'view>,
        order: HitOrder<'s>,
        group_by: &'s SortKey,
        after: Option<&'s SearchAfter>,
    ) -> Self {
        let (readers, base, start, groups, changes, hits) = Default::default();
        Self {
            searcher,
            order,
            group_by,
            after,
            readers,
            base,
            start,
            groups,
            bottom: u64::MAX,
            changes,
            hits,
        }
    }

    /// It takes a pass over the groups, so if they are many it waits for a share of them to change.
    fn tighten_bottom(&mut self) {
        if self.groups.len() >= self.order.limit && self.changes * 32 > self.groups.len() {
            let mut firsts: Vec<_> = self.groups.values().map(|((keys, _), _)| keys[0]).collect();
            self.bottom = self.bottom.min(*firsts.select_nth_unstable(self.order.limit - 1).1);
            self.groups.retain(|_, ((keys, _), _)| keys[0] <= self.bottom);
            self.changes = 0;
        }
    }

    fn leave_segment(&mut self) -> Result<()> {
        let Some((readers, group_reader)) = self.readers.take() else { return Ok(()) };
        for (group, ((keys, doc), score)) in best_groups(&mut self.groups, self.order.limit) {
            self.searcher.breaker().tracker.step(readers.len())?;
            let sort = readers.iter().zip(keys).map(|(reader, key)| reader.value(key));
            self.hits.push(Hit {
                doc,
                score: self.order.has_scores.then_some(score),
                sort: sort.collect::<Result<SortValues>>()?,
                group: Some(group_reader.value(group)?),
            });
        }
        let keys = self.order.keys;
        self.hits.sort_by(|a, b| SortKey::compare(keys, &a.sort, &b.sort).then(a.doc.cmp(&b.doc)));
        let mut seen = BTreeSet::new();
        self.hits.retain(|hit| seen.len() < self.order.limit && seen.insert(hit.group.clone()));
        Ok(())
    }
}

fn best_groups(
    groups: &mut HashMap<u64, (HitKey, f32)>,
    limit: usize,
) -> Vec<(u64, (HitKey, f32))> {
    let mut best: Vec<_> = groups.drain().collect();
    best.sort_unstable_by(|a, b| a.1.0.cmp(&b.1.0));
    best.truncate(limit);
    best
}

impl HitCollector for Collapse<'_, '_> {
    fn enter_segment(&mut self, ord: usize) -> Result<()> {
        self.leave_segment()?;
        let readers = SortKeyReader::all(self.searcher, self.order.keys, ord)?;
        if let Some(after) = self.after {
            self.start.0 = SmallVec::from_elem(0, readers.len());
            self.start.1 = first_after(&readers, after, &mut self.start.0)?;
        }
        let last = self.hits.get(self.order.limit - 1).map(|hit| readers[0].locate(&hit.sort[0]));
        self.bottom = last.transpose()?.map_or(u64::MAX, |(key, _)| key);
        self.readers = Some((readers, SortKeyReader::new(self.searcher, self.group_by, ord)?));
        self.base = self.searcher.view().base(ord);
        Ok(())
    }

    fn collect(&mut self, docs: &[DocId], scores: &[f32]) {
        let Some((readers, group_reader)) = &self.readers else { return };
        let (mut firsts, mut indexes, mut groups) = Default::default();
        readers[0].read_many(docs, scores, &mut firsts);
        push_in_range(&firsts, 0, self.bottom, 0, &mut indexes);
        let mut docs = docs.to_vec();
        keep_at(&mut docs, &indexes);
        group_reader.read_many(&docs, &[], &mut groups);
        // From the better end, so that with a trend in the keys, few hits replace another.
        let is_improving = firsts.first() > firsts.last();
        for at in (0..docs.len()).map(|at| if is_improving { docs.len() - 1 - at } else { at }) {
            let (index, doc, best) = (indexes[at] as usize, docs[at], self.groups.get(&groups[at]));
            if best.is_some_and(|((keys, _), _)| keys[0] < firsts[index]) {
                continue;
            }
            let score = scores.get(index).copied().unwrap_or(0.0);
            let others = readers[1..].iter().map(|reader| reader.key(doc, score));
            let hit_key = (once(firsts[index]).chain(others).collect(), self.base + doc);
            if hit_key >= self.start && best.is_none_or(|best| hit_key < best.0) {
                self.groups.insert(groups[at], (hit_key, score));
                self.changes += 1;
            }
        }
        self.tighten_bottom();
        // A group dropped here can only come back with a better hit than the one it loses.
        if self.groups.len() / 2 > self.order.limit.max(1024) {
            let best = best_groups(&mut self.groups, self.order.limit);
            self.groups.extend(best);
        }
    }

    fn buffered_hits(&self) -> usize {
        self.groups.len() + self.hits.len()
    }

    fn competitive_keys(&mut self) -> (u64, u64) {
        (self.start.0.first().copied().unwrap_or(0), self.bottom)
    }

    fn finish(mut self: Box<Self>) -> Result<Box<dyn RankedHits>> {
        self.leave_segment()?;
        if !self.order.has_values {
            self.hits.iter_mut().for_each(|hit| hit.sort.clear());
        }
        Ok(Box::new(self.hits))
    }
}
