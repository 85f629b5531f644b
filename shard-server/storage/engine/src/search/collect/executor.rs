//! Runs a query over a shard's segments with one of three strategies: visit every match, prune by
//! score (block-max), or, for a sort by field, visit the most promising zones first and skip the
//! rest.

use std::ops::Range;

use sakuin_plan::number::decode_f64;
use sakuin_plan::{DocId, Plan, ShardQuery, SortSource, Total};

use super::hits::{RankedHits, ShardHits};
use super::{Collector, HitCollector, HitOrder, SortKeyReader};
use crate::search::queries::Weight;
use crate::search::scorers::{ScoredDocs, Scorer, WINDOW_DOCS, window};
use crate::search::{Result, Searcher};

/// In a sort by field, each round visits this many times more extra zones than the one before.
const ROUND_GROWTH: usize = 4;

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
        }
    }

    pub fn run(
        &mut self,
        top_hits: Option<&mut (dyn HitCollector + 's)>,
        collector: Option<&mut dyn Collector<'view>>,
    ) -> Result<()> {
        let query = self.query;
        let needs_scores = self.order.has_scores
            || query.min_score.is_some()
            || collector.as_ref().is_some_and(|collector| collector.needs_scores());
        let weight = self.searcher.weight(&query.plan, needs_scores.then_some(1.0))?;
        let visits_all = collector.is_some()
            || query.post_filter.is_some()
            || query.min_score.is_some()
            || query.terminate_after.is_some()
            || query.collapse.is_some()
            || needs_scores && !(self.sorts_first_by_score() && top_hits.is_some());
        if visits_all {
            self.count_needed = u64::MAX;
            return self.all_matches(&*weight, needs_scores, top_hits, collector);
        }
        self.known = self.count_from_statistics(&*weight);
        match top_hits {
            Some(top_hits) if needs_scores => self.pruned_by_score(&*weight, top_hits),
            Some(top_hits) => self.best_zones_first(&*weight, top_hits),
            None => (0..self.segment_count())
                .try_for_each(|ord| self.count_zones(&*weight, ord, 0..self.zone_count(ord))),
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

    fn is_counting(&self) -> bool {
        self.known.is_none() && self.count < self.count_needed
    }

    fn segment_count(&self) -> usize {
        self.searcher.view().segments().len()
    }

    fn max_doc(&self, ord: usize) -> DocId {
        self.searcher.view().segment(ord).max_doc()
    }

    fn zone_count(&self, ord: usize) -> u32 {
        self.max_doc(ord).div_ceil(WINDOW_DOCS)
    }

    fn count_from_statistics(&self, weight: &dyn Weight) -> Option<Total> {
        let view = self.searcher.view();
        let surely_visible = |ord| {
            let hidden = self.max_doc(ord) - view.visible_count(ord);
            u64::from(weight.min_matches(ord).saturating_sub(hidden))
        };
        let count = (0..self.segment_count()).map(surely_visible).sum();
        let is_exact = self.query.plan == Plan::MatchAll;
        (is_exact || count >= self.count_needed)
            .then_some(Total { count, is_lower_bound: !is_exact })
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
            if let Some(visible) = visible {
                self.matches.docs.retain(|doc| visible.contains(*doc));
            }
        }
        self.searcher.check()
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
            let Some(mut scorer) = weight.scorer(ord)? else { continue };
            let mut post_filter =
                post_filter.as_ref().map(|weight| weight.scorer(ord)).transpose()?;
            top_hits.iter_mut().try_for_each(|top_hits| top_hits.enter_segment(ord))?;
            collector
                .iter_mut()
                .try_for_each(|collector| collector.enter_segment(searcher, ord))?;
            let mut from = 0;
            while let Some(range) = next_window(&mut *scorer, &mut from, self.max_doc(ord)) {
                self.read(&mut *scorer, ord, range, needs_scores.then_some(f32::NEG_INFINITY))?;
                if let Some(min) = query.min_score {
                    self.matches.retain(|_, score| *score as f32 >= min);
                }
                hits.clone_from(&self.matches.docs);
                match &mut post_filter {
                    Some(Some(filter)) => filter.retain(&mut hits),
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
        self.shares_scores = self.query.rescore.is_empty();
        let shared = self.shares_scores.then(|| self.searcher.control().score_threshold());
        let shared = shared.unwrap_or(f32::NEG_INFINITY);
        for ord in 0..self.segment_count() {
            let Some(mut scorer) = weight.scorer(ord)? else { continue };
            top_hits.enter_segment(ord)?;
            let mut from = 0;
            while let Some(range) = next_window(&mut *scorer, &mut from, self.max_doc(ord)) {
                let mut threshold = f32::NEG_INFINITY;
                if !self.is_counting() {
                    threshold = self.own_threshold(top_hits).max(shared);
                    if threshold > f32::NEG_INFINITY && scorer.max_score(range.clone()) < threshold
                    {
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
            let Some(mut scorer) = weight.scorer(ord)? else { continue };
            let zones = possible_zones(&mut *scorer, self.max_doc(ord));
            let bounds = zones.map(|zone| (reader.zone_bounds(zone), zone));
            let mut zones: Vec<_> = bounds.collect();
            zones.sort_unstable_by_key(|((best, _), zone)| (*best, *zone));
            segments.push((ord, zones));
        }
        segments.sort_by_key(|(_, zones)| zones.first().copied());
        for (ord, zones) in segments {
            let mut skipped = self.sort_segment(weight, ord, &zones, top_hits)?;
            skipped.sort_unstable();
            self.count_zones(weight, ord, skipped)?;
        }
        Ok(())
    }

    /// Collects a segment's hits from its best zones, and returns the zones that it skipped.
    fn sort_segment(
        &mut self,
        weight: &dyn Weight,
        ord: usize,
        zones: &[((u64, u64), u32)],
        top_hits: &mut dyn HitCollector,
    ) -> Result<Vec<u32>> {
        top_hits.enter_segment(ord)?;
        let (mut zones, mut skipped, mut round) = (zones.iter(), Vec::new(), Vec::new());
        let (mut spare, is_sorted) = (2, self.is_in_hit_order(ord)?);
        let roots = self.searcher.view().segment(ord).rows_at(None);
        // In a sorted segment, no document is better than the first of its zone.
        let is_beaten = |top_hits: &mut dyn HitCollector, zone: u32| {
            let first = || roots.map_or(Some(zone * WINDOW_DOCS), |it| it.next(zone * WINDOW_DOCS));
            is_sorted && first().is_none_or(|first| top_hits.is_past_bottom(first))
        };
        loop {
            let (start, bottom) = top_hits.competitive_keys();
            let lacking = self.order.limit.saturating_sub(top_hits.buffered_hits());
            let round_size = lacking / WINDOW_DOCS as usize + spare;
            round.clear();
            while round.len() < round_size
                && let Some(&((best, worst), zone)) = zones.next()
            {
                if best <= bottom && worst >= start {
                    round.push((zone, best))
                } else {
                    skipped.push(zone)
                }
            }
            if round.is_empty() {
                return Ok(skipped);
            }
            let Some(mut scorer) = weight.scorer(ord)? else { return Ok(Vec::new()) };
            round.sort_unstable();
            for &(zone, best) in &round {
                if best > top_hits.competitive_keys().1 || is_beaten(top_hits, zone) {
                    skipped.push(zone);
                    continue;
                }
                self.read(&mut *scorer, ord, window(zone, self.max_doc(ord)), None)?;
                self.count += self.matches.docs.len() as u64;
                top_hits.collect(&self.matches.docs, &[]);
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

    fn count_zones(
        &mut self,
        weight: &dyn Weight,
        ord: usize,
        zones: impl IntoIterator<Item = u32>,
    ) -> Result<()> {
        let mut zones = zones.into_iter().peekable();
        if !self.is_counting() || zones.peek().is_none() {
            return Ok(());
        }
        let Some(mut scorer) = weight.scorer(ord)? else { return Ok(()) };
        while self.is_counting()
            && let Some(zone) = zones.next()
        {
            self.read(&mut *scorer, ord, window(zone, self.max_doc(ord)), None)?;
            self.count += self.matches.docs.len() as u64;
        }
        Ok(())
    }
}

/// The next range from `from` that may have a match, up to the end of its window.
fn next_window(scorer: &mut dyn Scorer, from: &mut DocId, max_doc: DocId) -> Option<Range<DocId>> {
    let start = Some(*from).filter(|from| *from < max_doc).map(|from| scorer.probe(from));
    let start = start.filter(|start| *start < max_doc)?;
    *from = window(start / WINDOW_DOCS, max_doc).end;
    Some(start..*from)
}

/// The zones that two probes cannot rule out. The second lets a conjunction's next clause rule the
/// zone out too.
fn possible_zones(scorer: &mut dyn Scorer, max_doc: DocId) -> impl Iterator<Item = u32> {
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let range = next_window(scorer, &mut from, max_doc)?;
            match scorer.probe(range.start) {
                found if found < range.end => return Some(range.start / WINDOW_DOCS),
                found => from = found,
            }
        }
    })
}
