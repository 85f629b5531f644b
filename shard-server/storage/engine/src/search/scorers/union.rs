//! The disjunction (OR) scorer, with `minimum_should_match` and `dis_max`. Sums of scores are
//! pruned by block-max MaxScore, a window at a time.

use std::ops::Range;

use sakuin_plan::DocId;

use super::{BoxScorer, ScoredDocs, Scorer, WINDOW_DOCS, each_match, threshold_without};
use crate::segment::{Bits, NO_MORE_DOCS};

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
            window: Accumulator { matched: Bits::new(WINDOW_DOCS), sums: Vec::new() },
            one_clause: ScoredDocs::default(),
        }))
    }

    fn combine(scores: impl Iterator<Item = f32>, tie_breaker: f32) -> f32 {
        let (sum, best) = scores
            .map(f64::from)
            .fold((0.0, 0.0), |(sum, best): (f64, f64), score| (sum + score, best.max(score)));
        if tie_breaker == 1.0 || sum.is_infinite() {
            return sum as f32;
        }
        (best + (sum - best) * f64::from(tie_breaker)) as f32
    }

    /// Sums MaxScore's essential clauses, from `first` on. A competitive document must match one of
    /// them.
    fn fill_essential(&mut self, first: usize, range: Range<DocId>, scored: &mut ScoredDocs) {
        let Accumulator { matched, sums } = &mut self.window;
        sums.resize(WINDOW_DOCS as usize, 0.0);
        for clause in self.clauses[first..].iter_mut().filter(|clause| clause.next < range.end) {
            self.one_clause.reset_for_window();
            clause.scorer.fill_scored(range.clone(), f32::NEG_INFINITY, &mut self.one_clause);
            for (doc, score) in self.one_clause.docs.iter().zip(&self.one_clause.scores) {
                matched.insert(doc - range.start);
                sums[(doc - range.start) as usize] += score;
            }
        }
        for offset in matched.iter() {
            scored.docs.push(range.start + offset);
            scored.scores.push(std::mem::take(&mut sums[offset as usize]));
        }
        matched.clear();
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
            return each_match(self, range, |_, doc| docs.push(doc));
        }
        let matched = &mut self.window.matched;
        for clause in self.clauses.iter_mut().filter(|clause| clause.next < range.end) {
            clause.scorer.fill(range.clone(), docs);
            docs.drain(..).for_each(|doc| matched.insert(doc - range.start));
        }
        docs.extend(matched.iter().map(|offset| range.start + offset));
        matched.clear();
    }

    fn fill_scored(&mut self, range: Range<DocId>, threshold: f32, scored: &mut ScoredDocs) {
        if self.minimum > 1 || self.tie_breaker != 1.0 {
            return each_match(self, range, |union, doc| scored.push(doc, union.score(doc)));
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
