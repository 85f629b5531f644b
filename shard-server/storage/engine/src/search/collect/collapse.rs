//! Field collapsing (`collapse`): keeps the best hit for each value of a field, for the top groups.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sakuin_plan::{DocId, Hit, SearchAfter, SortKey, SortValues};
use smallvec::SmallVec;

use super::hits::RankedHits;
use super::keys::{SortKeyReader, first_after};
use super::{HitCollector, HitOrder};
use crate::search::{Result, Searcher};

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
    hits: Vec<Hit>,
}

impl<'s, 'view> Collapse<'s, 'view> {
    pub fn new(
        searcher: &'s Searcher<'view>,
        order: HitOrder<'s>,
        group_by: &'s SortKey,
        after: Option<&'s SearchAfter>,
    ) -> Self {
        let (start, groups, hits) = Default::default();
        Self { searcher, order, group_by, after, readers: None, base: 0, start, groups, hits }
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
        self.readers = Some((readers, SortKeyReader::new(self.searcher, self.group_by, ord)?));
        self.base = self.searcher.view().base(ord);
        Ok(())
    }

    fn collect(&mut self, docs: &[DocId], scores: &[f32]) {
        let Some((readers, group_reader)) = &self.readers else { return };
        for (at, &doc) in docs.iter().enumerate() {
            let score = scores.get(at).copied().unwrap_or(0.0);
            let hit_key = (readers.iter().map(|r| r.key(doc, score)).collect(), self.base + doc);
            let group = group_reader.key(doc, score);
            if hit_key >= self.start && self.groups.get(&group).is_none_or(|best| hit_key < best.0)
            {
                self.groups.insert(group, (hit_key, score));
            }
        }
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
        (0, u64::MAX)
    }

    fn finish(mut self: Box<Self>) -> Result<Box<dyn RankedHits>> {
        self.leave_segment()?;
        if !self.order.has_values {
            self.hits.iter_mut().for_each(|hit| hit.sort.clear());
        }
        Ok(Box::new(self.hits))
    }
}
