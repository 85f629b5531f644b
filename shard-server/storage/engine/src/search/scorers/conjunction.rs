//! The conjunction (AND) scorer: matches the documents that every clause does. `must_not` and
//! optional `should` clauses are wrapped as clauses too.

use std::ops::Range;

use sakuin_plan::DocId;

use super::{BoxScorer, ScoredDocs, Scorer, WINDOW_DOCS, retain_matches, threshold_without};
use crate::simd::select::compact;

/// When scores can prune, a scoring clause leads unless another is this many times rarer.
const PRUNING_ADVANTAGE: u64 = 8;

pub(in crate::search) struct Conjunction<'a> {
    /// Cheapest first.
    clauses: Vec<Clause<'a>>,
}

struct Clause<'a> {
    scorer: BoxScorer<'a>,
    cost: u64,
    max_score: f32,
}

impl<'a> Conjunction<'a> {
    /// `None` if there are no clauses.
    pub fn boxed(mut scorers: Vec<BoxScorer<'a>>) -> Option<BoxScorer<'a>> {
        if scorers.len() <= 1 {
            return scorers.pop();
        }
        let clause = |scorer: BoxScorer<'a>| Clause { cost: scorer.cost(), scorer, max_score: 0.0 };
        let mut clauses: Vec<_> = scorers.into_iter().map(clause).collect();
        clauses.sort_by_key(|clause| clause.cost);
        Some(Box::new(Self { clauses }))
    }

    /// The most that the clauses from index `from` on, other than `lead`, may add to a score.
    fn bound_from(&self, from: usize, lead: usize) -> f64 {
        let rest = self.clauses.iter().enumerate().skip(from).filter(|(at, _)| *at != lead);
        rest.map(|(_, clause)| f64::from(clause.max_score)).sum()
    }
}

impl Scorer for Conjunction<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        let mut answers = self.clauses.iter_mut().map(|clause| clause.scorer.probe(target));
        answers.find(|found| *found != target).unwrap_or(target)
    }

    /// It asks only the clauses that can lead, and stops at one that rules the window out.
    fn next_candidate(&mut self, target: DocId) -> DocId {
        let mut next = target;
        for clause in self.clauses.iter_mut().take_while(|it| it.cost <= DocId::MAX.into()) {
            next = next.max(clause.scorer.next_candidate(target));
            if next / WINDOW_DOCS != target / WINDOW_DOCS {
                break;
            }
        }
        next
    }

    fn matches_all(&self, range: Range<DocId>) -> bool {
        self.clauses.iter().all(|clause| clause.scorer.matches_all(range.clone()))
    }

    fn score(&mut self, doc: DocId) -> f32 {
        self.clauses.iter_mut().map(|c| f64::from(c.scorer.score(doc))).sum::<f64>() as f32
    }

    fn cost(&self) -> u64 {
        self.clauses[0].cost
    }

    fn max_score(&mut self, range: Range<DocId>) -> f32 {
        let bounds = self.clauses.iter_mut().map(|clause| {
            clause.max_score = clause.scorer.max_score(range.clone());
            f64::from(clause.max_score)
        });
        bounds.sum::<f64>() as f32
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        let mut selective =
            self.clauses.iter_mut().filter(|it| !it.scorer.matches_all(range.clone()));
        match selective.next() {
            Some(lead) => lead.scorer.fill(range.clone(), docs),
            None => docs.extend(range.clone()),
        }
        selective.for_each(|clause| clause.scorer.retain(docs));
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        self.clauses.iter_mut().for_each(|clause| clause.scorer.retain(docs));
    }

    fn add_scores(&mut self, scored: &mut ScoredDocs, required: bool) {
        let mut own =
            ScoredDocs { docs: scored.docs.clone(), scores: vec![0.0; scored.docs.len()] };
        self.clauses.iter_mut().for_each(|clause| clause.scorer.add_scores(&mut own, true));
        own.round();
        scored.add(&own, required);
    }

    fn fill_scored(&mut self, range: Range<DocId>, threshold: f32, scored: &mut ScoredDocs) {
        let prunes = threshold > 0.0;
        if prunes && self.max_score(range.clone()) < threshold {
            return;
        }
        let affordable = self.cost().saturating_mul(PRUNING_ADVANTAGE);
        let can_lead = |c: &Clause<'_>| prunes && c.max_score > 0.0 && c.cost <= affordable;
        let lead = self.clauses.iter().position(can_lead).unwrap_or(0);
        let threshold_before = |this: &Self, index| match prunes {
            true => threshold_without(threshold, this.bound_from(index, lead)),
            false => threshold,
        };

        let lead_threshold = threshold_before(self, 0);
        self.clauses[lead].scorer.fill_scored(range, lead_threshold, scored);
        for index in (0..self.clauses.len()).filter(|index| *index != lead) {
            scored.drop_below(threshold_before(self, index));
            if scored.docs.is_empty() {
                return;
            }
            self.clauses[index].scorer.add_scores(scored, true);
        }
        scored.round();
    }
}

/// Matches what another scorer does not. It cannot lead.
pub(in crate::search) struct Excluded<'a> {
    inner: BoxScorer<'a>,
    matching: Vec<DocId>,
}

impl<'a> Excluded<'a> {
    pub fn boxed(inner: BoxScorer<'a>) -> BoxScorer<'a> {
        Box::new(Self { inner, matching: Vec::new() })
    }

    /// A test that must be given each of `docs` in turn, and is true of those that stay.
    fn filter(&mut self, docs: &[DocId]) -> impl FnMut(DocId) -> bool + use<'_> {
        docs.clone_into(&mut self.matching);
        retain_matches(&mut *self.inner, &mut self.matching);
        let (matching, mut at) = (&self.matching[..], 0);
        move |doc| {
            let is_excluded = matching.get(at) == Some(&doc);
            at += usize::from(is_excluded);
            !is_excluded
        }
    }
}

impl Scorer for Excluded<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        target + DocId::from(self.inner.probe(target) == target)
    }

    fn cost(&self) -> u64 {
        u64::MAX
    }

    fn max_score(&mut self, _: Range<DocId>) -> f32 {
        0.0
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        docs.extend(range);
        self.retain(docs);
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        let mut stays = self.filter(docs);
        compact(docs, |_, doc| stays(doc));
    }

    fn add_scores(&mut self, scored: &mut ScoredDocs, required: bool) {
        let mut stays = self.filter(&scored.docs);
        scored.retain(|doc, _| stays(doc) || !required);
    }
}

/// Matches everything, and adds another scorer's score where that matches. It cannot lead.
pub(in crate::search) struct Optional<'a>(pub BoxScorer<'a>);

impl Scorer for Optional<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        target
    }

    fn matches_all(&self, _: Range<DocId>) -> bool {
        true
    }

    fn score(&mut self, doc: DocId) -> f32 {
        if self.0.probe(doc) == doc { self.0.score(doc) } else { 0.0 }
    }

    fn cost(&self) -> u64 {
        u64::MAX
    }

    fn max_score(&mut self, range: Range<DocId>) -> f32 {
        self.0.max_score(range)
    }

    fn retain(&mut self, _: &mut Vec<DocId>) {}

    fn add_scores(&mut self, scored: &mut ScoredDocs, _: bool) {
        self.0.add_scores(scored, false);
    }
}
