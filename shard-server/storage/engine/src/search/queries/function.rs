//! Weights that change another query's scores: `boosting` and `distance_feature`, and the part that
//! `function_score` shares with them.

use std::ops::Range;

use sakuin_plan::{Distance, DocId, Explanation, Plan};

use super::{BoxWeight, Scoring, Weight, column};
use crate::search::scorers::{BoxScorer, ScoredDocs, Scorer};
use crate::search::{Result, Searcher};
use crate::segment::{NO_MORE_DOCS, NumericColumn};

/// Replaces the scores of some documents, which ascend. The new ones are rounded to `f32`.
pub(super) type Adjust<'a> = Box<dyn FnMut(&[DocId], &mut [f64]) + 'a>;

pub(super) trait Adjustment {
    fn for_segment(&self, ord: usize) -> Result<Adjust<'_>>;
    fn description(&self) -> &'static str;
}

fn each<'a>(mut adjust: impl FnMut(DocId, f32) -> f32 + 'a) -> Adjust<'a> {
    Box::new(move |docs, scores| {
        docs.iter()
            .zip(scores)
            .for_each(|(doc, score)| *score = adjust(*doc, *score as f32).into());
    })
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
            min_score,
            boost,
            last: (NO_MORE_DOCS, 0.0),
            own: ScoredDocs::default(),
        })))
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
    min_score: Option<f32>,
    boost: f32,
    last: (DocId, f32),
    /// Its own matches and scores, among those that it adds to.
    own: ScoredDocs,
}

impl AdjustedScorer<'_> {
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
        self.inner.fill_scored(range, f32::NEG_INFINITY, scored);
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
        let mut matches = own.docs.iter().zip(&own.scores).peekable();
        scored.retain(|doc, score| {
            let added = matches.next_if(|(matched, _)| **matched == doc);
            added.inspect(|(_, added)| *score += **added).is_some() || !required
        });
        self.own = own;
    }
}

fn matches(filter: &mut Option<BoxScorer<'_>>, doc: DocId) -> bool {
    filter.as_mut().is_some_and(|filter| filter.probe(doc) == doc)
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
    fn for_segment(&self, ord: usize) -> Result<Adjust<'_>> {
        let mut negative = self.negative.scorer(ord)?;
        Ok(each(
            move |doc, score| if matches(&mut negative, doc) { score * self.factor } else { score },
        ))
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
    let adjustment = Box::new(DistanceFeature { searcher, distance, pivot });
    Box::new(Adjusted { inner, adjustment, min_score: None, boost })
}

struct DistanceFeature<'a, 'view> {
    searcher: &'a Searcher<'view>,
    distance: &'a Distance,
    pivot: f64,
}

impl Adjustment for DistanceFeature<'_, '_> {
    fn for_segment(&self, ord: usize) -> Result<Adjust<'_>> {
        let column = self.searcher.view().segment(ord).numbers(self.distance.field())?;
        Ok(each(move |doc, _| {
            let distances = values(self.searcher, column, doc).map(|value| self.distance.to(value));
            (self.pivot / (self.pivot + distances.fold(f64::INFINITY, f64::min))) as f32
        }))
    }

    fn description(&self) -> &'static str {
        "pivot / (pivot + distance), for:"
    }
}

/// A document's values, or none if the search must stop.
pub(super) fn values<'a>(
    searcher: &Searcher<'_>,
    column: Option<&'a NumericColumn>,
    doc: DocId,
) -> impl Iterator<Item = u64> + use<'a> {
    let values = column.map(|column| column.values(doc));
    values.filter(|values| !searcher.breaker().trips(values.len())).into_iter().flatten()
}
