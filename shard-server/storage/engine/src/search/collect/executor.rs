//! Runs a query over a shard's segments with one of three strategies: visit every match, prune by
//! score (block-max), or, for a sort by field, visit the most promising zones first and skip the
//! rest.

use std::cmp::Reverse;
use std::ops::Range;

use sakuin_plan::number::decode_f64;
use sakuin_plan::{DocId, Plan, ShardQuery, SortSource, TermMatcher, Total};

use super::hits::{RankedHits, ShardHits};
use super::{Collector, HitCollector, HitOrder, SortKeyReader};
use crate::search::queries::Weight;
use crate::search::scorers::{
    BoxScorer, ScoredDocs, Scorer, WINDOW_DOCS, Within, next_window, retain_matches, window,
};
use crate::search::{FEW_TERMS, Result, Searcher};

/// In a sort by field, each round visits this many times more extra zones than the one before.
const ROUND_GROWTH: usize = 4;
/// Sparse matches are gathered from several windows, since each batch has a fixed cost.
const MIN_BATCH: usize = 256;
/// Reading the clock costs as much as a sparse window does.
const WINDOWS_BETWEEN_CHECKS: usize = 8;

pub(super) struct Executor<'s, 'view> {
    searcher: &'s Searcher<'view>,
    query: &'s ShardQuery,
    order: HitOrder<'s>,
    count: u64,
    /// What this shard must count before the total is past `count_up_to`.
    count_needed: u64,
    /// Set if the count was known without visiting the matches.
    known: Option<Total>,
    max_score: Option<f32>,
    terminated_early: bool,
    shares_scores: bool,
    /// The current window's matches.
    matches: ScoredDocs,
    scores: Vec<f32>,
    windows_read: usize,
}

impl<'s, 'view> Executor<'s, 'view> {
    pub fn new(searcher: &'s Searcher<'view>, query: &'s ShardQuery, order: HitOrder<'s>) -> Self {
        let count_needed = match query.count_up_to {
            0 => 0,
            most => most.saturating_add(1).saturating_sub(searcher.control().counted()),
        };
        Self {
            searcher,
            query,
            order,
            count: 0,
            count_needed,
            known: None,
            max_score: None,
            terminated_early: false,
            shares_scores: false,
            matches: ScoredDocs::default(),
            scores: Vec::new(),
            windows_read: 0,
        }
    }

    pub fn run(
        &mut self,
        top_hits: Option<&mut (dyn HitCollector + 's)>,
        collector: Option<&mut dyn Collector<'view>>,
    ) -> Result<()> {
        let (searcher, query) = (self.searcher, self.query);
        let (has_scores, has_hits) = (self.order.has_scores, top_hits.is_some());
        let collects_scores = collector.as_ref().is_some_and(|collector| collector.needs_scores());
        let needs_scores = has_scores || query.min_score.is_some() || collects_scores;
        let weight = searcher.weight(&query.plan, needs_scores.then_some(1.0))?;
        // A search that times out returns the hits so far, so it must rank them as it goes.
        let may_rank_later = || {
            has_hits
                && is_cheap(&query.plan)
                && searcher.breaker().cancellation().time_left().is_none()
        };
        let visits_all = self.filters_matches()
            || collects_scores
            || has_scores && !(self.sorts_first_by_score() && has_hits)
            || collector.is_some() && !may_rank_later();
        if visits_all || collector.is_some() {
            self.count_needed = u64::MAX;
        }
        if visits_all {
            return self.all_matches(&*weight, needs_scores, top_hits, collector);
        }
        self.known = match collector {
            // The hits then get a pass of their own, which can skip most matches.
            Some(_) => {
                let unscored =
                    has_scores.then(|| searcher.weight(&query.plan, None)).transpose()?;
                self.all_matches(&**unscored.as_ref().unwrap_or(&weight), false, None, collector)?;
                Some(Total { count: self.count, is_lower_bound: false })
            }
            None => self.count_from_statistics(&*weight),
        };
        match top_hits {
            Some(top_hits) if has_scores => self.pruned_by_score(&*weight, top_hits),
            Some(top_hits) => self.best_zones_first(&*weight, top_hits),
            None => {
                (0..self.segment_count()).try_for_each(|ord| self.count_rest(&*weight, ord, &[]))
            }
        }
    }

    pub fn finish(self, ranking: Box<dyn RankedHits>, timed_out: bool) -> ShardHits {
        let is_lower_bound = !self.is_counting();
        let total = self.known.unwrap_or(Total { count: self.count, is_lower_bound });
        let control = self.searcher.control();
        control.add_counted(total.count);
        if self.shares_scores {
            control.add_scores((0..ranking.len()).filter_map(|at| ranking.score(at)));
        }
        let best =
            (self.sorts_first_by_score() && ranking.len() > 0).then(|| ranking.score(0)).flatten();
        let max_score = best.or(self.max_score.filter(|_| self.query.track_scores));
        let (terminated_early, memory) = (self.terminated_early, Default::default());
        ShardHits { total, max_score, terminated_early, timed_out, ranking, memory }
    }

    fn sorts_first_by_score(&self) -> bool {
        self.order.keys[0].source == SortSource::Score && self.order.keys[0].descending
    }

    /// Whether some matches may not be hits, or not be counted.
    fn filters_matches(&self) -> bool {
        let ShardQuery { post_filter, min_score, terminate_after, .. } = self.query;
        post_filter.is_some() || min_score.is_some() || terminate_after.is_some()
    }

    fn is_counting(&self) -> bool {
        self.known.is_none() && self.count < self.count_needed
    }

    fn segment_count(&self) -> usize {
        self.searcher.view().segments().len()
    }

    fn max_doc(&self, ord: usize) -> DocId {
        self.searcher.view().segment(ord).max_doc()
    }

    fn count_from_statistics(&self, weight: &dyn Weight) -> Option<Total> {
        let view = self.searcher.view();
        let (mut count, mut is_exact) = (0, weight.knows_matches());
        for ord in 0..self.segment_count() {
            let (rows, matches) = (self.max_doc(ord), weight.min_matches(ord));
            let hidden = if matches == 0 { 0 } else { rows - view.visible_count(ord) };
            count += u64::from(matches.saturating_sub(hidden));
            is_exact &= hidden == 0 || matches == rows;
        }
        (is_exact || count >= self.count_needed)
            .then_some(Total { count, is_lower_bound: !is_exact })
    }

    fn scorer<'w>(&self, weight: &'w dyn Weight, ord: usize) -> Result<Option<BoxScorer<'w>>>
    where
        'view: 'w,
    {
        let view = self.searcher.view();
        let visible = view.visible(ord).filter(|_| view.segment(ord).rows_at(None).is_some());
        Ok(weight.scorer(ord)?.map(|scorer| match visible {
            Some(visible) => Within::if_costly(scorer, visible, self.max_doc(ord)),
            None => scorer,
        }))
    }

    /// Reads the visible matches in a window. With a `threshold` it scores them, and may skip those
    /// that score less.
    fn read(
        &mut self,
        scorer: &mut dyn Scorer,
        ord: usize,
        range: Range<DocId>,
        threshold: Option<f32>,
    ) -> Result<()> {
        self.matches.reset_for_window();
        self.scores.clear();
        let visible = self.searcher.view().visible(ord);
        if let Some(threshold) = threshold {
            scorer.fill_scored(range, threshold, &mut self.matches);
            if let Some(visible) = visible {
                self.matches.retain(|doc, _| visible.contains(doc));
            }
        } else {
            scorer.fill(range, &mut self.matches.docs);
            visible.iter().for_each(|visible| visible.retain(&mut self.matches.docs));
        }
        self.windows_read += 1;
        match self.windows_read % WINDOWS_BETWEEN_CHECKS {
            1 => self.searcher.check(),
            _ => self.searcher.check_intact(),
        }
    }

    /// Reads windows from `from` on until it has a batch of matches. False if there are none left.
    fn read_batch(
        &mut self,
        scorer: &mut dyn Scorer,
        ord: usize,
        from: &mut DocId,
        needs_scores: bool,
    ) -> Result<bool> {
        // A script must not fail for a document past the one that ends the search.
        let least = if self.query.terminate_after.is_some() { 1 } else { MIN_BATCH };
        let mut batch = ScoredDocs::default();
        while batch.docs.len() < least
            && let Some(range) = next_window(scorer, from, self.max_doc(ord))
        {
            self.read(scorer, ord, range, needs_scores.then_some(f32::NEG_INFINITY))?;
            if batch.docs.is_empty() && self.matches.docs.len() >= least {
                return Ok(true);
            }
            batch.append(&mut self.matches);
        }
        self.matches.clear();
        self.matches.append(&mut batch);
        Ok(!self.matches.docs.is_empty())
    }

    fn narrow_scores(&mut self) {
        self.scores.clear();
        self.scores.extend(self.matches.scores.iter().map(|score| *score as f32));
    }

    fn all_matches(
        &mut self,
        weight: &dyn Weight,
        needs_scores: bool,
        mut top_hits: Option<&mut (dyn HitCollector + 's)>,
        mut collector: Option<&mut dyn Collector<'view>>,
    ) -> Result<()> {
        let (searcher, query) = (self.searcher, self.query);
        let post_filter =
            query.post_filter.as_ref().map(|plan| searcher.weight(plan, None)).transpose()?;
        let mut hits = Vec::new();
        for ord in 0..self.segment_count() {
            let Some(mut scorer) = self.scorer(weight, ord)? else { continue };
            let mut post_filter = post_filter
                .as_ref()
                .map(|weight| weight.scorer_for(ord, scorer.cost()))
                .transpose()?;
            top_hits.iter_mut().try_for_each(|top_hits| top_hits.enter_segment(ord))?;
            collector
                .iter_mut()
                .try_for_each(|collector| collector.enter_segment(searcher, ord))?;
            let is_whole = !(needs_scores || top_hits.is_some() || self.filters_matches())
                && searcher.view().visible(ord).is_none()
                && scorer.matches_all(0..self.max_doc(ord));
            if is_whole && collector.as_mut().map_or(Ok(true), |it| it.collect_segment())? {
                self.count += u64::from(self.max_doc(ord));
                searcher.check()?;
                continue;
            }
            let mut from = 0;
            while self.read_batch(&mut *scorer, ord, &mut from, needs_scores)? {
                if let Some(min) = query.min_score {
                    self.matches.retain(|_, score| *score as f32 >= min);
                }
                if top_hits.is_none() && !needs_scores && !self.filters_matches() {
                    collector.iter_mut().try_for_each(|it| it.collect(&self.matches.docs, &[]))?;
                    self.count += self.matches.docs.len() as u64;
                    continue;
                }
                hits.clone_from(&self.matches.docs);
                match &mut post_filter {
                    Some(Some(filter)) => retain_matches(&mut **filter, &mut hits),
                    Some(None) => hits.clear(),
                    None => {}
                }
                searcher.breaker().check_intact()?;
                self.stop_at_terminate_after(&mut hits);
                self.narrow_scores();
                if let Some(collector) =
                    collector.as_mut().filter(|_| !self.matches.docs.is_empty())
                {
                    collector.collect(&self.matches.docs, &self.scores)?;
                }
                if needs_scores {
                    self.matches.keep_only(&hits);
                    self.narrow_scores();
                    self.max_score =
                        self.scores.iter().copied().chain(self.max_score).reduce(f32::max);
                }
                self.count += hits.len() as u64;
                top_hits.iter_mut().for_each(|top_hits| top_hits.collect(&hits, &self.scores));
                if self.terminated_early {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn stop_at_terminate_after(&mut self, hits: &mut Vec<DocId>) {
        let Some(room) = self.query.terminate_after.map(|most| (most - self.count) as usize) else {
            return;
        };
        let Some(&first_dropped) = hits.get(room) else { return };
        hits.truncate(room);
        let kept = self.matches.docs.partition_point(|doc| *doc < first_dropped);
        self.matches.docs.truncate(kept);
        self.matches.scores.truncate(kept);
        self.terminated_early = true;
    }

    /// Scores prune only once enough matches have been counted.
    fn pruned_by_score(
        &mut self,
        weight: &dyn Weight,
        top_hits: &mut dyn HitCollector,
    ) -> Result<()> {
        self.shares_scores = self.query.rescore.is_empty() && self.query.collapse.is_none();
        let shared = self.shares_scores.then(|| self.searcher.control().score_threshold());
        let shared = shared.unwrap_or(f32::NEG_INFINITY);
        for ord in 0..self.segment_count() {
            let Some(mut scorer) = self.scorer(weight, ord)? else { continue };
            top_hits.enter_segment(ord)?;
            let (mut from, mut skipped, max_doc) = (0, 0, self.max_doc(ord));
            while let Some(range) = next_window(&mut *scorer, &mut from, max_doc) {
                let mut threshold = f32::NEG_INFINITY;
                if !self.is_counting() {
                    threshold = self.own_threshold(top_hits).max(shared);
                    if threshold > f32::NEG_INFINITY && scorer.max_score(range.clone()) < threshold
                    {
                        // Where scores are constant, one bound rules out the rest of the segment.
                        skipped += 1;
                        if skipped == 2 && scorer.max_score(range.start..max_doc) < threshold {
                            break;
                        }
                        continue;
                    }
                }
                self.read(&mut *scorer, ord, range, Some(threshold))?;
                self.count += self.matches.docs.len() as u64;
                self.narrow_scores();
                top_hits.collect(&self.matches.docs, &self.scores);
            }
        }
        Ok(())
    }

    fn own_threshold(&self, top_hits: &mut dyn HitCollector) -> f32 {
        match top_hits.competitive_keys().1 {
            u64::MAX => f32::NEG_INFINITY,
            // With no other key, a later document has to score more to be competitive.
            worst if self.order.keys.len() == 1 => (decode_f64(!worst) as f32).next_up(),
            worst => decode_f64(!worst) as f32,
        }
    }

    /// Visits the zones whose first key may be best, so that the others can soon be ruled out.
    fn best_zones_first(
        &mut self,
        weight: &dyn Weight,
        top_hits: &mut dyn HitCollector,
    ) -> Result<()> {
        let mut segments = Vec::new();
        for ord in 0..self.segment_count() {
            let reader = SortKeyReader::new(self.searcher, &self.order.keys[0], ord)?;
            segments.push((reader.bounds_in(0..self.max_doc(ord)), ord));
        }
        segments.sort_unstable();
        for (bounds, ord) in segments {
            top_hits.enter_segment(ord)?;
            let mut visited = match can_compete(bounds, top_hits.competitive_keys()) {
                true => self.sort_segment(weight, ord, top_hits)?,
                false => Vec::new(),
            };
            visited.sort_unstable();
            self.count_rest(weight, ord, &visited)?;
        }
        Ok(())
    }

    /// The zones that may have a match, each with the bounds on its first key.
    fn possible_zones(&self, weight: &dyn Weight, ord: usize) -> Result<Vec<((u64, u64), u32)>> {
        let Some(mut scorer) = self.scorer(weight, ord)? else { return Ok(Vec::new()) };
        let (reader, mut from) = (SortKeyReader::new(self.searcher, &self.order.keys[0], ord)?, 0);
        let windows =
            std::iter::from_fn(|| next_window(&mut *scorer, &mut from, self.max_doc(ord)));
        let zones = windows
            .map(|docs| (reader.bounds_in(docs.clone()), docs.start / WINDOW_DOCS))
            .collect();
        self.searcher.check_intact().map(|()| zones)
    }

    /// Collects a segment's hits from its best zones, and returns the zones that it has counted.
    fn sort_segment(
        &mut self,
        weight: &dyn Weight,
        ord: usize,
        top_hits: &mut dyn HitCollector,
    ) -> Result<Vec<u32>> {
        let (mut zones, mut visited) = (self.possible_zones(weight, ord)?, Vec::new());
        let (mut spare, is_sorted) = (2, self.is_in_hit_order(ord)?);
        let roots = self.searcher.view().segment(ord).rows_at(None);
        // In a sorted segment, no document is better than the first of its zone.
        let is_beaten = |top_hits: &mut dyn HitCollector, zone: u32| {
            let first = || roots.map_or(Some(zone * WINDOW_DOCS), |it| it.next(zone * WINDOW_DOCS));
            is_sorted && first().is_none_or(|first| top_hits.is_past_bottom(first))
        };
        loop {
            let competitive = top_hits.competitive_keys();
            zones.retain(|(bounds, _)| can_compete(*bounds, competitive));
            let lacking = self.order.limit.saturating_sub(top_hits.buffered_hits());
            let Some(later) = zones
                .len()
                .checked_sub(1)
                .map(|last| last.saturating_sub(lacking / WINDOW_DOCS as usize + spare - 1))
            else {
                return Ok(visited);
            };
            zones.select_nth_unstable_by_key(later, |((best, _), zone)| Reverse((*best, *zone)));
            let mut round = zones.split_off(later);
            let Some(mut scorer) = self.scorer(weight, ord)? else { return Ok(visited) };
            round.sort_unstable_by_key(|(_, zone)| *zone);
            for ((best, _), zone) in round {
                if best <= top_hits.competitive_keys().1 && !is_beaten(top_hits, zone) {
                    self.read(&mut *scorer, ord, window(zone, self.max_doc(ord)), None)?;
                    self.count += self.matches.docs.len() as u64;
                    top_hits.collect(&self.matches.docs, &[]);
                    visited.push(zone);
                }
            }
            spare = (spare * ROUND_GROWTH).min(DocId::MAX as usize);
        }
    }

    /// Whether the index's sort has put a segment's documents in the order of the hits.
    fn is_in_hit_order(&self, ord: usize) -> Result<bool> {
        let sort = self.searcher.view().segment(ord).sort();
        if sort.len() < self.order.keys.len() {
            return Ok(false);
        }
        let readers = SortKeyReader::all(self.searcher, self.order.keys, ord)?;
        Ok(readers.iter().zip(sort).all(|(reader, key)| reader.sorts_like(key)))
    }

    /// Counts a segment's matches outside the `counted` zones, which ascend, as far as is needed.
    fn count_rest(&mut self, weight: &dyn Weight, ord: usize, counted: &[u32]) -> Result<()> {
        let scorer = self.is_counting().then(|| self.scorer(weight, ord)).transpose()?;
        let Some(mut scorer) = scorer.flatten() else { return Ok(()) };
        let (visible, mut from) = (self.searcher.view().visible(ord), 0);
        while self.is_counting()
            && let Some(docs) = next_window(&mut *scorer, &mut from, self.max_doc(ord))
        {
            if counted.binary_search(&(docs.start / WINDOW_DOCS)).is_ok() {
                continue;
            }
            self.count += if scorer.matches_all(docs.clone()) {
                visible.map_or(docs.len() as u64, |visible| visible.count_in(docs).into())
            } else {
                self.read(&mut *scorer, ord, docs, None)?;
                self.matches.docs.len() as u64
            };
        }
        Ok(())
    }
}

/// Whether some key between a best and a worst is in the competitive range.
fn can_compete((best, worst): (u64, u64), (start, bottom): (u64, u64)) -> bool {
    best <= bottom && worst >= start
}

/// Whether finding a plan's matches twice costs less than ranking them all once.
fn is_cheap(plan: &Plan) -> bool {
    match plan {
        Plan::MatchAll
        | Plan::Term { .. }
        | Plan::NumberRange { .. }
        | Plan::FieldExists { .. } => true,
        Plan::Terms { matcher: TermMatcher::AnyOf(terms), .. } => terms.len() <= FEW_TERMS,
        Plan::Bool(it) => {
            [&it.must, &it.filter, &it.should, &it.must_not].into_iter().flatten().all(is_cheap)
        }
        Plan::DisMax { plans, .. } => plans.iter().all(is_cheap),
        Plan::ConstantScore(plan) | Plan::Boost { plan, .. } => is_cheap(plan),
        _ => false,
    }
}
