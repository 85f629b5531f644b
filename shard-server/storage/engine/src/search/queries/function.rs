//! Weights that change another query's scores: `boosting` and `distance_feature`, and the part that
//! `function_score` shares with them.

use std::ops::Range;

use sakuin_plan::{Distance, DocId, Explanation, Plan};

use super::{BoxWeight, Scoring, Weight, column, constant};
use crate::search::scorers::{BoxScorer, ScoredDocs, Scorer, retain_matches};
use crate::search::{Result, Searcher};
use crate::segment::{NO_MORE_DOCS, NumericColumn};

/// Replaces the scores of some documents, which ascend. The new ones are rounded to `f32`.
pub(super) type Adjust<'a> = Box<dyn FnMut(&[DocId], &mut [f64]) + 'a>;

/// No adjusted score is above `times` the original, and `plus`.
#[derive(Clone, Copy)]
pub(super) struct Ceiling {
    pub times: f64,
    pub plus: f64,
}

/// The ceiling for some of a segment's documents, if there is one.
pub(super) type Ceilings<'a> = Box<dyn Fn(Range<DocId>) -> Option<Ceiling> + 'a>;

/// Covers the rounding of a score, and of the functions that a ceiling is computed with.
const CEILING_MARGIN: f64 = 1.00001;

pub(super) trait Adjustment {
    fn ceilings(&self, ord: usize) -> Result<Ceilings<'_>>;
    fn for_segment(&self, ord: usize) -> Result<Adjust<'_>>;
    fn description(&self) -> &'static str;
}

pub(super) struct Adjusted<'a> {
    pub inner: BoxWeight<'a>,
    pub adjustment: Box<dyn Adjustment + 'a>,
    pub min_score: Option<f32>,
    pub boost: f32,
}

impl Weight for Adjusted<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        let Some(inner) = self.inner.scorer(ord)? else { return Ok(None) };
        let adjust = self.adjustment.for_segment(ord)?;
        let Self { min_score, boost, .. } = *self;
        Ok(Some(Box::new(AdjustedScorer {
            inner,
            adjust,
            ceilings: self.adjustment.ceilings(ord)?,
            min_score,
            boost,
            last: (NO_MORE_DOCS, 0.0),
            own: ScoredDocs::default(),
        })))
    }

    fn min_matches(&self, ord: usize) -> u32 {
        if self.min_score.is_none() { self.inner.min_matches(ord) } else { 0 }
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (self.adjustment.description().into(), vec![&*self.inner])
    }

    fn explain(&self, ord: usize, doc: DocId) -> Result<Option<Explanation>> {
        let Some(mut scorer) = self.scorer(ord)? else { return Ok(None) };
        if scorer.probe(doc) != doc {
            return Ok(None);
        }
        let boost = (self.boost != 1.0).then(|| Explanation::new(self.boost, "boost", Vec::new()));
        let details = boost.into_iter().chain(self.inner.explain(ord, doc)?).collect();
        Ok(Some(Explanation::new(scorer.score(doc), self.adjustment.description(), details)))
    }
}

struct AdjustedScorer<'a> {
    inner: BoxScorer<'a>,
    adjust: Adjust<'a>,
    ceilings: Ceilings<'a>,
    min_score: Option<f32>,
    boost: f32,
    last: (DocId, f32),
    /// Its own matches and scores, among those that it adds to.
    own: ScoredDocs,
}

impl AdjustedScorer<'_> {
    /// With the boost.
    fn ceiling(&self, range: Range<DocId>) -> Option<Ceiling> {
        let (Ceiling { times, plus }, boost) =
            ((self.ceilings)(range)?, f64::from(self.boost) * CEILING_MARGIN);
        Some(Ceiling { times: times * boost, plus: plus * boost })
    }

    fn adjust_all(&mut self, scored: &mut ScoredDocs) {
        (self.adjust)(&scored.docs, &mut scored.scores);
        if self.boost != 1.0 {
            scored.scores.iter_mut().for_each(|score| *score = (*score as f32 * self.boost).into());
        }
        if let Some(min) = self.min_score {
            scored.retain(|_, score| *score as f32 >= min);
        }
    }
}

impl Scorer for AdjustedScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        match (self.inner.probe(target), self.min_score) {
            (found, Some(min)) if found == target => target + DocId::from(self.score(target) < min),
            (found, _) => found,
        }
    }

    fn next_candidate(&mut self, target: DocId) -> DocId {
        self.inner.next_candidate(target)
    }

    fn max_score(&mut self, range: Range<DocId>) -> f32 {
        match self.ceiling(range.clone()) {
            Some(Ceiling { times: 0.0, plus }) => plus as f32,
            Some(Ceiling { times, plus }) => {
                (times * f64::from(self.inner.max_score(range)) + plus) as f32
            }
            None => f32::INFINITY,
        }
    }

    fn score(&mut self, doc: DocId) -> f32 {
        if self.last.0 != doc {
            let mut score = [self.inner.score(doc).into()];
            (self.adjust)(&[doc], &mut score);
            self.last = (doc, score[0] as f32 * self.boost);
        }
        self.last.1
    }

    fn cost(&self) -> u64 {
        self.inner.cost()
    }

    fn fill_scored(&mut self, range: Range<DocId>, threshold: f32, scored: &mut ScoredDocs) {
        // The margin is relative, so it does not cover the rounding of subnormal scores.
        let ceiling =
            (threshold >= f32::MIN_POSITIVE).then(|| self.ceiling(range.clone())).flatten();
        let least = ceiling.filter(|it| it.times > 0.0).map_or(
            f32::NEG_INFINITY,
            |Ceiling { times, plus }| {
                ((f64::from(threshold) / CEILING_MARGIN - plus) / times) as f32
            },
        );
        self.inner.fill_scored(range, least, scored);
        scored.drop_below(least);
        self.adjust_all(scored);
        // Once the top hits are full, most windows have no competitive score.
        if !scored.scores.iter().fold(false, |any, score| any | (*score >= f64::from(threshold))) {
            scored.clear();
        }
    }

    fn add_scores(&mut self, scored: &mut ScoredDocs, required: bool) {
        let mut own = std::mem::take(&mut self.own);
        own.clear();
        scored.docs.iter().for_each(|doc| own.push(*doc, 0.0));
        self.inner.add_scores(&mut own, true);
        self.adjust_all(&mut own);
        scored.add(&own, required);
        self.own = own;
    }
}

pub(super) fn boosting<'a>(
    searcher: &'a Searcher<'_>,
    positive: &'a Plan,
    negative: &'a Plan,
    factor: f32,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let Some(boost) = scoring else { return searcher.weight(positive, None) };
    let adjustment = Box::new(Boosting { negative: searcher.weight(negative, None)?, factor });
    let inner = searcher.weight(positive, Some(1.0))?;
    Ok(Box::new(Adjusted { inner, adjustment, min_score: None, boost }))
}

struct Boosting<'a> {
    negative: BoxWeight<'a>,
    factor: f32,
}

impl Adjustment for Boosting<'_> {
    fn ceilings(&self, _: usize) -> Result<Ceilings<'_>> {
        Ok(Box::new(|_| Some(Ceiling { times: self.factor.max(1.0).into(), plus: 0.0 })))
    }

    fn for_segment(&self, ord: usize) -> Result<Adjust<'_>> {
        let mut negative = self.negative.scorer(ord)?;
        Ok(Box::new(move |docs, scores| {
            let Some(negative) = &mut negative else { return };
            let (mut lowered, mut next) = (docs.to_vec(), 0);
            retain_matches(&mut **negative, &mut lowered);
            for (doc, score) in docs.iter().zip(scores) {
                let is_lowered = lowered.get(next) == Some(doc);
                *score = (*score as f32 * if is_lowered { self.factor } else { 1.0 }).into();
                next += usize::from(is_lowered);
            }
        }))
    }

    fn description(&self) -> &'static str {
        "lowered where the negative query matches, from:"
    }
}

pub(super) fn distance_feature<'a>(
    searcher: &'a Searcher<'_>,
    distance: &'a Distance,
    pivot: f64,
    scoring: Scoring,
) -> BoxWeight<'a> {
    let inner = column::range(searcher, distance.field(), 0, u64::MAX);
    let Some(boost) = scoring else { return inner };
    let inner = constant::scored(inner, Some(0.0));
    let adjustment = Box::new(DistanceFeature { searcher, distance, pivot });
    Box::new(Adjusted { inner, adjustment, min_score: None, boost })
}

struct DistanceFeature<'a, 'view> {
    searcher: &'a Searcher<'view>,
    distance: &'a Distance,
    pivot: f64,
}

impl Adjustment for DistanceFeature<'_, '_> {
    fn ceilings(&self, ord: usize) -> Result<Ceilings<'_>> {
        let column = self.searcher.view().segment(ord).numbers(self.distance.field())?;
        Ok(Box::new(move |docs| {
            let least = column?.bounds_in(docs).map_or(0.0, |it| self.distance.least_to(it));
            Some(Ceiling { times: 0.0, plus: self.pivot / (self.pivot + least) })
        }))
    }

    fn for_segment(&self, ord: usize) -> Result<Adjust<'_>> {
        let column = self.searcher.view().segment(ord).numbers(self.distance.field())?;
        let mut read = DocValues::default();
        Ok(Box::new(move |docs, scores| {
            read.for_each(self.searcher, column, docs, |at, values| {
                let distances = values.iter().map(|value| self.distance.to(*value));
                let score = self.pivot / (self.pivot + distances.fold(f64::INFINITY, f64::min));
                scores[at] = (score as f32).into();
            });
        }))
    }

    fn description(&self) -> &'static str {
        "pivot / (pivot + distance), for:"
    }
}

/// Buffers for reading documents' values.
#[derive(Default)]
pub(super) struct DocValues {
    owners: Vec<u32>,
    values: Vec<u64>,
}

impl DocValues {
    /// Calls `each` with every index into `docs`, and that document's values. It gives none once the
    /// search must stop.
    #[inline]
    pub fn for_each(
        &mut self,
        searcher: &Searcher<'_>,
        column: Option<&NumericColumn>,
        docs: &[DocId],
        mut each: impl FnMut(usize, &[u64]),
    ) {
        match column {
            None => (0..docs.len()).for_each(|at| each(at, &[])),
            Some(column) if column.is_multivalued() => {
                let mut own = Vec::new();
                for (at, values) in docs.iter().map(|doc| column.values(*doc)).enumerate() {
                    own.clear();
                    if !searcher.breaker().trips(values.len()) {
                        own.extend(values);
                    }
                    each(at, &own);
                }
            }
            Some(column) => {
                column.read_all(docs, &mut self.owners, &mut self.values);
                let mut next = 0;
                for at in 0..docs.len() {
                    let start = next;
                    next += usize::from(self.owners.get(next) == Some(&(at as u32)));
                    each(at, &self.values[start..next]);
                }
            }
        }
    }
}
