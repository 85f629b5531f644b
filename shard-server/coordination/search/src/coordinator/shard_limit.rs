//! Asks each shard for only its likely share of a long page's hits, and checks that this was enough.
//!
//! Documents are dealt to an index's shards by hash, so each holds nearly the same share of the best
//! `from + size`. The page is exact if it ends before any shard's list was cut off.

use std::sync::Arc;

use sakuin_plan::{Plan, SortSource};

use super::{Program, Scope};
use crate::merge::Key;
use crate::messages::IndexSearch;

/// The margin over an even share, in standard deviations.
const DEVIATIONS: usize = 5;

fn ration(hits: usize, shards: usize) -> usize {
    let share = hits.div_ceil(shards.max(1));
    share + DEVIATIONS * (share.isqrt() + 1)
}

impl Program {
    pub(super) fn ration(&mut self, scope: &Scope) {
        let mut shards = vec![0; self.searches.len()];
        self.places.iter().for_each(|place| shards[scope.shard(*place).target] += 1);
        for (search, shards) in self.searches.iter_mut().zip(shards) {
            let Some(search) = search else { continue };
            let ration = ration(self.rules.page.end, shards);
            let is_spread = match search.query.sort.first().map(|key| &key.source) {
                // Scores of a shallow page prune better than a ration would.
                None | Some(SortSource::Score) => {
                    self.rules.is_deep() && scores_vary(&search.query.plan)
                }
                Some(SortSource::Doc { .. } | SortSource::Constant) => false,
                Some(_) => true,
            };
            if ration < self.rules.page.end * 2 / 3 && is_spread && ranks_plainly(search) {
                Arc::make_mut(search).query.limit = ration;
            }
        }
    }

    pub(super) fn unrationed(&self) -> Self {
        let mut whole = self.clone();
        for search in whole.searches.iter_mut().flatten() {
            Arc::make_mut(search).query.limit = self.rules.page.end;
        }
        whole
    }

    /// `horizon` is the first key at which any shard's list was cut off.
    pub(super) fn is_exact(&self, page: &[Key], horizon: Option<&Key>) -> bool {
        let last = page.last().filter(|_| page.len() == self.rules.page.len());
        let is_before =
            |horizon| last.is_some_and(|it| self.rules.order.compare(it, horizon).is_le());
        horizon.is_none_or(is_before)
    }
}

fn ranks_plainly(IndexSearch { query, aggs, .. }: &IndexSearch) -> bool {
    aggs.is_none()
        && query.collapse.is_none()
        && query.rescore.is_empty()
        && query.terminate_after.is_none()
}

/// Ties go to the first shard, which would then hold the whole page.
fn scores_vary(plan: &Plan) -> bool {
    match plan {
        Plan::Term { .. } | Plan::Synonyms { .. } | Plan::Blended { .. } | Plan::Phrase(_) => true,
        Plan::Bool(clauses) => clauses.must.iter().chain(&clauses.should).any(scores_vary),
        Plan::DisMax { plans, .. } => plans.iter().any(scores_vary),
        Plan::Boost { plan, .. } => scores_vary(plan),
        _ => false,
    }
}
