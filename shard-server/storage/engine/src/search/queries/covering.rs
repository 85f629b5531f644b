//! The weight and scorer for `terms_set`: a disjunction in which each document says how many
//! clauses it must match. Like Lucene's `CoveringQuery`.

use std::ops::Range;

use sakuin_plan::number::decode_f64;
use sakuin_plan::{Covering, DocId, RequiredMatches};

use super::{BoxWeight, Scoring, Weight};
use crate::search::scorers::{
    BoxScorer, ScoredDocs, Scorer, WINDOW_DOCS, add_scores_by_filling, retain_by_filling,
};
use crate::search::{Evaluator, Result, Searcher};
use crate::segment::{Bits, NO_MORE_DOCS};

/// Sets how many clauses each document must match. It leaves [`NEVER`] for one that cannot match.
type RequiredCount<'a> = Box<dyn FnMut(&[DocId], &mut [usize]) + 'a>;
const NEVER: usize = usize::MAX;

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    plan: &'a Covering,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let clauses = plan.plans.iter().map(|plan| searcher.weight(plan, scoring));
    let clauses = clauses.collect::<Result<_>>()?;
    Ok(Box::new(CoveringWeight { searcher, clauses, required: &plan.required }))
}

struct CoveringWeight<'a, 'view> {
    searcher: &'a Searcher<'view>,
    clauses: Vec<BoxWeight<'a>>,
    required: &'a RequiredMatches,
}

impl CoveringWeight<'_, '_> {
    fn required_count(&self, ord: usize) -> Result<RequiredCount<'_>> {
        Ok(match self.required {
            RequiredMatches::Count(count) => {
                Box::new(move |_, counts| counts.fill(*count as usize))
            }
            RequiredMatches::Field { field, format } => {
                let column = self.searcher.view().segment(ord).numbers(field)?;
                let count = |value| format.to_f64(value) as usize;
                Box::new(move |docs, counts| match (column, docs) {
                    (None, _) => {}
                    (Some(column), [doc]) => {
                        counts[0] = column.values(*doc).next().map_or(NEVER, count)
                    }
                    (Some(column), _) => {
                        column.each_end(docs, false, |at, it| counts[at] = count(it))
                    }
                })
            }
            RequiredMatches::Script(values) => {
                let (mut evaluator, mut numbers) =
                    (Evaluator::new(self.searcher, values, ord)?, Vec::new());
                let mut count = move |doc| {
                    self.searcher.breaker().check_intact().ok()?;
                    numbers.clear();
                    let outcome = evaluator.numbers(doc, 0.0, &mut numbers);
                    outcome
                        .map_err(|failure| self.searcher.report(ord, doc, values, failure))
                        .ok()?;
                    Some(decode_f64(*numbers.first()?) as usize)
                };
                Box::new(move |docs, counts| {
                    counts
                        .iter_mut()
                        .zip(docs)
                        .for_each(|(it, doc)| *it = count(*doc).unwrap_or(NEVER));
                })
            }
        })
    }
}

impl Weight for CoveringWeight<'_, '_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        let mut clauses = Vec::new();
        for clause in &self.clauses {
            clauses.extend(clause.scorer(ord)?.map(|scorer| (scorer, 0)));
        }
        if clauses.is_empty() {
            return Ok(None);
        }
        Ok(Some(Box::new(CoveringScorer { clauses, required: self.required_count(ord)? })))
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        ("sum of:".into(), self.clauses.iter().map(|part| &**part as &dyn Weight).collect())
    }
}

struct CoveringScorer<'a> {
    /// Each scorer, and the document before which it has no match.
    clauses: Vec<(BoxScorer<'a>, DocId)>,
    required: RequiredCount<'a>,
}

impl CoveringScorer<'_> {
    fn fill_window(&mut self, range: Range<DocId>, is_scored: bool, scored: &mut ScoredDocs) {
        let (mut matched, mut one) = (Bits::new(WINDOW_DOCS), ScoredDocs::default());
        let mut totals = vec![(0, 0.0); range.len()];
        for (scorer, _) in self.clauses.iter_mut().filter(|(_, next)| *next < range.end) {
            one.clear();
            match is_scored {
                true => scorer.fill_scored(range.clone(), f32::NEG_INFINITY, &mut one),
                false => scorer.fill(range.clone(), &mut one.docs),
            }
            for (at, offset) in one.docs.iter().map(|doc| doc - range.start).enumerate() {
                let (count, sum) = &mut totals[offset as usize];
                (*count, *sum) = (*count + 1, *sum + one.scores.get(at).unwrap_or(&0.0));
                matched.insert(offset);
            }
        }
        let docs = Vec::from_iter(matched.iter().map(|offset| range.start + offset));
        let mut required = vec![NEVER; docs.len()];
        (self.required)(&docs, &mut required);
        for (doc, required) in docs.into_iter().zip(required) {
            let (count, sum) = totals[(doc - range.start) as usize];
            if count >= required {
                scored.push(doc, sum as f32);
            }
        }
    }
}

impl Scorer for CoveringScorer<'_> {
    fn next_candidate(&mut self, target: DocId) -> DocId {
        for (scorer, next) in self.clauses.iter_mut().filter(|(_, next)| *next <= target) {
            *next = scorer.next_candidate(target);
        }
        self.clauses.iter().map(|(_, next)| *next).min().unwrap_or(NO_MORE_DOCS)
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        let mut scored = ScoredDocs::default();
        self.fill_window(range, false, &mut scored);
        *docs = scored.docs;
    }

    fn fill_scored(&mut self, range: Range<DocId>, _: f32, scored: &mut ScoredDocs) {
        self.fill_window(range, true, scored);
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        retain_by_filling(self, docs);
    }

    fn add_scores(&mut self, scored: &mut ScoredDocs, required: bool) {
        add_scores_by_filling(self, scored, required);
    }

    fn probe(&mut self, target: DocId) -> DocId {
        let (mut matching, mut first) = (0, NO_MORE_DOCS);
        for (scorer, next) in &mut self.clauses {
            if *next <= target {
                *next = scorer.probe(target);
            }
            matching += usize::from(*next == target);
            first = first.min(*next);
        }
        if matching == 0 {
            return first;
        }
        let mut required = [NEVER];
        (self.required)(&[target], &mut required);
        target + DocId::from(matching < required[0])
    }

    fn score(&mut self, doc: DocId) -> f32 {
        let matching = self.clauses.iter_mut().filter(|(_, next)| *next == doc);
        matching.map(|(scorer, _)| f64::from(scorer.score(doc))).sum::<f64>() as f32
    }

    fn cost(&self) -> u64 {
        self.clauses.iter().fold(0, |sum, (scorer, _)| sum.saturating_add(scorer.cost()))
    }

    fn max_score(&mut self, range: Range<DocId>) -> f32 {
        let present = self.clauses.iter_mut().filter(|(_, next)| *next < range.end);
        let bounds = present.map(|(scorer, _)| f64::from(scorer.max_score(range.clone())));
        (bounds.sum::<f64>() as f32).next_up()
    }
}
