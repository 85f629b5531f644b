//! Skips shards in a search that is sorted by a date or an integer: orders a node's shards by their
//! best possible sort value, and skips those that can no longer change the page.

use parking_lot::Mutex;
use sakuin_plan::SortValue;

use super::ListView;
use super::can_match::best_sort_value;
use super::shard_search::ShardOutcome;
use crate::merge::RankedHits;
use crate::messages::{IndexSearch, QueryCall, Round};

/// The most hits for which shards are skipped. Tracking the best of more would cost more than it
/// saves.
const MAX_HITS: usize = 1_000;

pub(super) struct SortPruner {
    /// Each shard's position in the input and its best possible sort value, best first.
    order: Vec<(usize, Option<SortValue>)>,
    descending: bool,
    hits: usize,
    count_up_to: u64,
    top: Mutex<TopValues>,
}

#[derive(Default)]
struct TopValues {
    /// The first sort values of the best hits so far, in order.
    best: Vec<SortValue>,
    hit_count: u64,
}

impl SortPruner {
    /// `None` unless the call covers several indices, and sorts them by a number or date.
    pub(super) fn new<'a>(
        call: &QueryCall,
        shards: impl Iterator<Item = (&'a IndexSearch, &'a ListView)>,
    ) -> Option<Self> {
        let ([first, _, ..], hits) = (&call.shards.specs[..], call.params.page.end) else {
            return None;
        };
        let descending = first.query.sort.first()?.descending;
        if !(1..=MAX_HITS).contains(&hits) || call.params.is_deep() || !call.params.may_skip {
            return None;
        }
        let mut order: Vec<_> = shards
            .map(|(search, list_view)| best_sort_value(search, list_view.view()))
            .enumerate()
            .collect();
        order.sort_by(
            |(_, left), (_, right)| if descending { right.cmp(left) } else { left.cmp(right) },
        );
        let pruner = Self {
            order,
            descending,
            hits,
            count_up_to: first.query.count_up_to,
            top: Mutex::default(),
        };
        if let Round::QueryAndFetch { top_k, hit_count } = &call.round {
            pruner.add(top_k.iter().filter_map(|key| key.hit.sort.first().cloned()), *hit_count);
        }
        Some(pruner)
    }

    /// The shard for this step, and whether it can be skipped.
    pub(super) fn step(&self, number: usize) -> Option<(usize, bool)> {
        let ((shard, best), top) = (self.order.get(number)?, self.top.lock());
        let is_counted = self.count_up_to == 0 || top.hit_count > self.count_up_to;
        // A tie is not enough: later sort keys could still decide it.
        let cannot_reach_page =
            best.as_ref().zip(top.best.get(self.hits - 1)).is_some_and(|(best, last)| {
                if self.descending { best < last } else { best > last }
            });
        Some((*shard, is_counted && cannot_reach_page))
    }

    pub(super) fn record(&self, outcome: &ShardOutcome) {
        let keys = outcome.hits.iter().flat_map(|hits| (0..hits.len()).map(|rank| hits.key(rank)));
        self.add(
            keys.filter_map(|key| key.hit.sort.into_iter().next()),
            outcome.summary.total.count,
        );
    }

    fn add(&self, values: impl Iterator<Item = SortValue>, count: u64) {
        let mut top = self.top.lock();
        top.hit_count += count;
        let known = top.best.len();
        top.best.extend(values);
        if top.best.len() > known {
            top.best.sort_by(
                |left, right| if self.descending { right.cmp(left) } else { left.cmp(right) },
            );
            top.best.truncate(self.hits);
        }
    }
}
