//! The disjunction (OR) scorer, with `minimum_should_match` and `dis_max`. Sums of scores are
//! pruned by block-max MaxScore, a window at a time.

use std::mem::take;
use std::ops::Range;

use sakuin_plan::DocId;

use super::{
    BoxScorer, ScoredDocs, Scorer, WINDOW_DOCS, add_each_score, retain_matches, span_of_many,
    threshold_without,
};
use crate::segment::{Bits, NO_MORE_DOCS};
use crate::simd::select::compact;

pub(in crate::search) struct Union<'a> {
    clauses: Vec<Clause<'a>>,
    minimum: usize,
    /// What the clauses besides the best count for. 1 adds them all up.
    tie_breaker: f32,
    cost: u64,
    /// The window for which the clauses hold their `max_score`.
    bounded: Range<DocId>,
    window: Accumulator,
    one_clause: ScoredDocs,
}

struct Clause<'a> {
    scorer: BoxScorer<'a>,
    /// The clause has no match before this.
    next: DocId,
    max_score: f32,
}

/// Adds up clauses for the documents of one window, by their offset in it.
#[derive(Default)]
struct Accumulator {
    matched: Bits,
    sums: Vec<f64>,
    /// Kept only for `minimum_should_match` and `dis_max`: how many clauses match, and their best score.
    details: Vec<(u32, f64)>,
}

impl<'a> Union<'a> {
    /// `None` if there are too few clauses to match.
    pub fn boxed(
        mut scorers: Vec<BoxScorer<'a>>,
        minimum: usize,
        tie_breaker: f32,
    ) -> Option<BoxScorer<'a>> {
        let minimum = minimum.max(1);
        if scorers.len() < minimum {
            return None;
        }
        if scorers.len() == 1 {
            return scorers.pop();
        }
        let clause = |scorer| Clause { scorer, next: 0, max_score: 0.0 };
        Some(Box::new(Self {
            cost: scorers.iter().fold(0, |sum, scorer| sum.saturating_add(scorer.cost())),
            clauses: scorers.into_iter().map(clause).collect(),
            minimum,
            tie_breaker,
            bounded: 0..0,
            window: Accumulator { matched: Bits::new(WINDOW_DOCS), ..Default::default() },
            one_clause: ScoredDocs::default(),
        }))
    }

    fn combine(scores: impl Iterator<Item = f32>, tie_breaker: f32) -> f32 {
        let (sum, best) = scores
            .map(f64::from)
            .fold((0.0, 0.0), |(sum, best): (f64, f64), score| (sum + score, best.max(score)));
        Self::combined(sum, best, tie_breaker)
    }

    fn combined(sum: f64, best: f64, tie_breaker: f32) -> f32 {
        if tie_breaker == 1.0 || sum.is_infinite() {
            return sum as f32;
        }
        (best + (sum - best) * f64::from(tie_breaker)) as f32
    }

    /// Sums MaxScore's essential clauses, from `first` on. A competitive document must match one of
    /// them.
    fn fill_essential(&mut self, first: usize, range: Range<DocId>, scored: &mut ScoredDocs) {
        let Accumulator { matched, sums, .. } = &mut self.window;
        sums.resize(WINDOW_DOCS as usize, 0.0);
        for clause in self.clauses[first..].iter_mut().filter(|clause| clause.next < range.end) {
            self.one_clause.reset_for_window();
            clause.scorer.fill_scored(range.clone(), f32::NEG_INFINITY, &mut self.one_clause);
            for (doc, score) in self.one_clause.docs.iter().zip(&self.one_clause.scores) {
                matched.insert(doc - range.start);
                sums[(doc - range.start) as usize] += score;
            }
        }
        matched.push_members(0..WINDOW_DOCS, &mut scored.docs);
        scored.scores.extend(scored.docs.iter().map(|at| take(&mut sums[*at as usize])));
        scored.docs.iter_mut().for_each(|offset| *offset += range.start);
        matched.clear();
    }

    /// Puts the matches in a window into the empty `scored`, for any `minimum` and `tie_breaker`. `read`
    /// gives one clause's.
    fn accumulate(
        &mut self,
        range: Range<DocId>,
        scored: &mut ScoredDocs,
        read: impl Fn(&mut Clause<'a>, &mut ScoredDocs),
    ) {
        let Accumulator { matched, sums, details } = &mut self.window;
        sums.resize(WINDOW_DOCS as usize, 0.0);
        details.resize(WINDOW_DOCS as usize, (0, 0.0));
        for clause in self.clauses.iter_mut().filter(|clause| clause.next < range.end) {
            self.one_clause.reset_for_window();
            read(clause, &mut self.one_clause);
            for (doc, score) in self.one_clause.docs.iter().zip(&self.one_clause.scores) {
                let (offset, (count, best)) =
                    (doc - range.start, &mut details[(doc - range.start) as usize]);
                matched.insert(offset);
                sums[offset as usize] += score;
                (*count, *best) = (*count + 1, best.max(*score));
            }
        }
        for offset in matched.iter() {
            let (sum, (count, best)) =
                (take(&mut sums[offset as usize]), take(&mut details[offset as usize]));
            if count as usize >= self.minimum {
                scored.push(range.start + offset, Self::combined(sum, best, self.tie_breaker));
            }
        }
        matched.clear();
    }

    /// Drops those of `docs` that too few clauses match. They lie within a window's length.
    fn retain_in_window(&mut self, docs: &mut Vec<DocId>) {
        let (Some(&first), Some(&last)) = (docs.first(), docs.last()) else { return };
        let (mut counts, own) = ([0u32; WINDOW_DOCS as usize], &mut self.one_clause.docs);
        for clause in &mut self.clauses {
            if clause.next <= first {
                clause.next = clause.scorer.next_candidate(first);
            }
            if clause.next <= last {
                docs[docs.partition_point(|doc| *doc < clause.next)..].clone_into(own);
                retain_matches(&mut *clause.scorer, own);
                own.iter().for_each(|doc| counts[(doc % WINDOW_DOCS) as usize] += 1);
            }
        }
        compact(docs, |_, doc| counts[(doc % WINDOW_DOCS) as usize] as usize >= self.minimum);
    }

    fn bound_of_first(&self, count: usize) -> f64 {
        self.clauses[..count].iter().map(|clause| f64::from(clause.max_score)).sum()
    }
}

impl Scorer for Union<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        let (mut matching, mut next) = (0, NO_MORE_DOCS);
        for clause in &mut self.clauses {
            if clause.next <= target {
                clause.next = clause.scorer.probe(target);
            }
            if clause.next == target {
                matching += 1;
            } else {
                next = next.min(clause.next);
            }
        }
        // With too few here, the next match needs a clause that has not matched yet.
        if matching >= self.minimum { target } else { next }
    }

    fn next_candidate(&mut self, target: DocId) -> DocId {
        for clause in self.clauses.iter_mut().filter(|clause| clause.next <= target) {
            clause.next = clause.scorer.next_candidate(target);
        }
        self.clauses.iter().map(|clause| clause.next).min().unwrap_or(NO_MORE_DOCS)
    }

    fn score(&mut self, doc: DocId) -> f32 {
        let matching = self.clauses.iter_mut().filter(|clause| clause.next == doc);
        Self::combine(matching.map(|clause| clause.scorer.score(doc)), self.tie_breaker)
    }

    fn cost(&self) -> u64 {
        self.cost
    }

    fn max_score(&mut self, range: Range<DocId>) -> f32 {
        if range.start < self.bounded.start || range.end != self.bounded.end {
            for clause in &mut self.clauses {
                let is_absent = clause.next >= range.end;
                clause.max_score =
                    if is_absent { 0.0 } else { clause.scorer.max_score(range.clone()) };
            }
            self.bounded = range;
        }
        Self::combine(self.clauses.iter().map(|clause| clause.max_score), self.tie_breaker)
            .next_up()
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        if self.minimum > 1 {
            docs.extend(range);
            return self.retain_in_window(docs);
        }
        let matched = &mut self.window.matched;
        for clause in self.clauses.iter_mut().filter(|clause| clause.next < range.end) {
            clause.scorer.fill(range.clone(), docs);
            docs.drain(..).for_each(|doc| matched.insert(doc - range.start));
        }
        matched.push_members(0..WINDOW_DOCS, docs);
        docs.iter_mut().for_each(|offset| *offset += range.start);
        matched.clear();
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        match span_of_many(docs) {
            Some(_) => self.retain_in_window(docs),
            None => docs.retain(|doc| self.probe(*doc) == *doc),
        }
    }

    fn add_scores(&mut self, scored: &mut ScoredDocs, required: bool) {
        let Some(span) = span_of_many(&scored.docs) else {
            return add_each_score(self, scored, required);
        };
        let mut own = ScoredDocs::default();
        self.accumulate(span.clone(), &mut own, |clause, one| {
            if clause.next <= span.start {
                clause.next = clause.scorer.next_candidate(span.start);
            }
            one.docs.extend_from_slice(
                &scored.docs[scored.docs.partition_point(|doc| *doc < clause.next)..],
            );
            one.scores.resize(one.docs.len(), 0.0);
            clause.scorer.add_scores(one, true);
        });
        scored.add(&own, required);
    }

    fn fill_scored(&mut self, range: Range<DocId>, threshold: f32, scored: &mut ScoredDocs) {
        if self.minimum > 1 || self.tie_breaker != 1.0 {
            // If only the best clause counts, a competitive document has a competitive clause.
            let only_best = self.minimum == 1 && self.tie_breaker == 0.0;
            let least = if only_best { threshold } else { f32::NEG_INFINITY };
            self.accumulate(range.clone(), scored, |Clause { scorer, .. }, own| {
                if least <= 0.0 || scorer.max_score(range.clone()) >= least {
                    scorer.fill_scored(range.clone(), least, own);
                }
            });
            return scored.drop_below(threshold);
        }
        // The non-essential clauses together cannot reach the threshold, so they only add to other
        // clauses' matches.
        let mut non_essential = 0;
        if threshold > 0.0 {
            self.max_score(range.clone());
            self.clauses.sort_unstable_by(|left, right| left.max_score.total_cmp(&right.max_score));
            let mut bound = 0.0;
            let is_non_essential = |clause: &&Clause<'_>| {
                bound += f64::from(clause.max_score);
                threshold_without(threshold, bound) > 0.0
            };
            non_essential = self.clauses.iter().take_while(is_non_essential).count();
        }
        let mut bound = self.bound_of_first(non_essential);
        match &mut self.clauses[non_essential..] {
            [] => return,
            [only] => only.scorer.fill_scored(range, threshold_without(threshold, bound), scored),
            _ => self.fill_essential(non_essential, range, scored),
        }
        for clause in self.clauses[..non_essential].iter_mut().rev() {
            scored.drop_below(threshold_without(threshold, bound));
            if scored.docs.is_empty() {
                return;
            }
            clause.scorer.add_scores(scored, false);
            bound -= f64::from(clause.max_score);
        }
        scored.round();
    }
}
