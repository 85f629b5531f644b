//! Searches a pod's indices in the order of a sort, and stops once the rest cannot change the page.

use parking_lot::Mutex;
use sakuin_plan::SortValue;

use super::Listed;
use super::can_match::best_possible;
use super::shard_search::Outcome;
use crate::merge::Ranked;
use crate::messages::{IndexSearch, QueryCall, Round};

/// Deeper pages would spend more on keeping track than they would save.
const MAX_HITS: usize = 1_000;

pub(super) struct Frontier {
    /// Positions among the shards given, the most promising first, with the best that each can do.
    order: Vec<(usize, Option<SortValue>)>,
    descending: bool,
    hits: usize,
    count_up_to: u64,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    /// The first sort values of the best hits so far, in order.
    best: Vec<SortValue>,
    counted: u64,
}

impl Frontier {
    /// `None` unless the call covers several indices, and sorts them by a number or date.
    pub(super) fn new<'a>(
        call: &QueryCall,
        shards: impl Iterator<Item = (&'a IndexSearch, &'a Listed)>,
    ) -> Option<Self> {
        let ([first, _, ..], hits) = (&call.shards.specs[..], call.rules.page.end) else {
            return None;
        };
        let descending = first.query.sort.first()?.descending;
        if !(1..=MAX_HITS).contains(&hits) || call.rules.is_deep() || !call.rules.may_skip {
            return None;
        }
        let mut order: Vec<_> = shards
            .map(|(search, listed)| best_possible(search, listed.view()))
            .enumerate()
            .collect();
        order.sort_by(
            |(_, left), (_, right)| if descending { right.cmp(left) } else { left.cmp(right) },
        );
        let frontier = Self {
            order,
            descending,
            hits,
            count_up_to: first.query.count_up_to,
            found: Mutex::default(),
        };
        if let Round::Last { rivals, counted } = &call.round {
            frontier.add(rivals.iter().filter_map(|key| key.hit.sort.first().cloned()), *counted);
        }
        Some(frontier)
    }

    /// The shard for this step, and whether it can be passed over.
    pub(super) fn step(&self, number: usize) -> Option<(usize, bool)> {
        let ((shard, best), found) = (self.order.get(number)?, self.found.lock());
        let is_counted = self.count_up_to == 0 || found.counted > self.count_up_to;
        // A tie is not enough: later sort keys could still decide it.
        let is_beaten =
            best.as_ref().zip(found.best.get(self.hits - 1)).is_some_and(|(best, last)| {
                if self.descending { best < last } else { best > last }
            });
        Some((*shard, is_counted && is_beaten))
    }

    pub(super) fn note(&self, outcome: &Outcome) {
        let keys = outcome.hits.iter().flat_map(|hits| (0..hits.len()).map(|rank| hits.key(rank)));
        self.add(
            keys.filter_map(|key| key.hit.sort.into_iter().next()),
            outcome.summary.total.count,
        );
    }

    fn add(&self, values: impl Iterator<Item = SortValue>, count: u64) {
        let mut found = self.found.lock();
        found.counted += count;
        let known = found.best.len();
        found.best.extend(values);
        if found.best.len() > known {
            found.best.sort_by(
                |left, right| if self.descending { right.cmp(left) } else { left.cmp(right) },
            );
            found.best.truncate(self.hits);
        }
    }
}
