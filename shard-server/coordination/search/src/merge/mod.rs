//! Top-k merging: orders hits, and selects a page from several shards' sorted hits. It does no I/O,
//! and both the coordinator and the data nodes use it.

mod deep_paging;
#[cfg(test)]
mod tests;

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Range;

pub(crate) use deep_paging::{PageBounds, Sampling};
use sakuin_plan::{DocId, Hit, SearchAfter, SortKey};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A shard's position among those that one search covers, by index name and then by shard.
pub(crate) type ShardOrdinal = u32;

/// A document reference: a hit's shard and document number. It is valid for one segment list, so
/// every copy that has that list can fetch the hit.
pub(crate) type DocRef = (ShardOrdinal, DocId);

/// A hit's document reference and sort values. No two keys of one search are equal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HitKey {
    pub(crate) ordinal: ShardOrdinal,
    pub(crate) hit: Hit,
}

impl HitKey {
    pub(crate) fn doc_ref(&self) -> DocRef {
        (self.ordinal, self.hit.doc)
    }

    /// The `search_after` position for the shard at `ordinal`, if this key ended the previous page.
    pub(crate) fn resume(&self, ordinal: ShardOrdinal) -> SearchAfter {
        let mut values = self.hit.sort.clone();
        if values.is_empty() {
            values.push(sakuin_plan::SortValue::Float(self.hit.score.unwrap_or(0.0).into()));
        }
        let ties_from = match ordinal.cmp(&self.ordinal) {
            Ordering::Less => DocId::MAX,
            Ordering::Equal => self.hit.doc.saturating_add(1),
            Ordering::Greater => 0,
        };
        SearchAfter { values, ties_from }
    }
}

/// A shard's top hits, sorted. Each key is built only when it is requested.
pub(crate) trait RankedHits {
    fn len(&self) -> usize;
    fn key(&self, rank: usize) -> HitKey;
}

impl<L: RankedHits> RankedHits for &L {
    fn len(&self) -> usize {
        L::len(self)
    }

    fn key(&self, rank: usize) -> HitKey {
        L::key(self, rank)
    }
}

/// The order of one search's hits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct HitOrder {
    /// One for each sort key. With none, hits go by descending score.
    descending: SmallVec<[bool; 8]>,
    /// Only the best hit of each group counts.
    pub(crate) collapses: bool,
}

impl HitOrder {
    pub(crate) fn new(keys: &[SortKey], collapses: bool) -> Self {
        Self { descending: keys.iter().map(|key| key.descending).collect(), collapses }
    }

    pub(crate) fn compare(&self, left: &HitKey, right: &HitKey) -> Ordering {
        let by_values = if self.descending.is_empty() {
            right.hit.score.unwrap_or(0.0).total_cmp(&left.hit.score.unwrap_or(0.0))
        } else {
            let pairs = self.descending.iter().zip(left.hit.sort.iter().zip(&right.hit.sort));
            let mut orders = pairs.map(|(&descending, (left, right))| match descending {
                true => right.cmp(left),
                false => left.cmp(right),
            });
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        by_values.then_with(|| left.doc_ref().cmp(&right.doc_ref()))
    }

    /// Adds sorted `more` to sorted `best`, and keeps the first `limit`.
    pub(crate) fn merge_into<K: Borrow<HitKey>>(
        &self,
        best: &mut Vec<K>,
        mut more: Vec<K>,
        limit: usize,
    ) {
        if best.is_empty() {
            *best = more;
        } else {
            best.append(&mut more);
            // The standard sort finds the two runs and merges them.
            best.sort_by(|left, right| self.compare(left.borrow(), right.borrow()));
        }
        if self.collapses {
            let mut groups = BTreeSet::new();
            best.retain(|key| groups.insert(key.borrow().hit.group.clone()));
        }
        best.truncate(limit);
    }

    /// A k-way merge: the first `limit` keys among the given ranks of each list. It builds keys
    /// lazily.
    pub(crate) fn merge<'a, L: RankedHits>(
        &self,
        lists: &'a [L],
        ranks: impl Fn(usize) -> Range<usize>,
        limit: usize,
    ) -> Vec<HitKey> {
        let head = |(number, list): (usize, &'a L)| {
            let ranks = ranks(number);
            let mut ranks = ranks.start..ranks.end.min(list.len());
            Some((list.key(ranks.next()?), list, ranks))
        };
        // Each list's next key. Keys are large, so `queue` sorts their positions, with the best
        // last.
        let mut heads: Vec<_> = lists.iter().enumerate().filter_map(head).collect();
        let mut queue: Vec<_> = (0..heads.len()).collect();
        queue.sort_unstable_by(|left, right| self.compare(&heads[*right].0, &heads[*left].0));
        let available: usize = heads.iter().map(|(.., ranks)| ranks.len() + 1).sum();
        let (mut merged, mut groups) = (Vec::with_capacity(limit.min(available)), BTreeSet::new());
        while merged.len() < limit
            && let Some(best) = queue.pop()
        {
            let (head, list, ranks) = &mut heads[best];
            let next = ranks.next().map(|rank| list.key(rank));
            let has_more = next.is_some();
            let key = match next {
                Some(next) => std::mem::replace(head, next),
                None => head.clone(),
            };
            if !self.collapses || groups.insert(key.hit.group.clone()) {
                merged.push(key);
            }
            if has_more {
                let is_later =
                    |other: &usize| self.compare(&heads[*other].0, &heads[best].0).is_gt();
                queue.insert(queue.partition_point(is_later), best);
            }
        }
        merged
    }
}

/// The keys whose positions lie in `window`.
pub(crate) fn take_range<K>(mut keys: Vec<K>, window: Range<usize>) -> Vec<K> {
    keys.truncate(window.end);
    keys.drain(..window.start.min(keys.len()));
    keys
}
