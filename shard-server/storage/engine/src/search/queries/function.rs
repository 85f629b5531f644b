//! Weights for the queries that compute scores or modify another query's: `function_score`,
//! `boosting` and `distance_feature`.

use sakuin_plan::{Combine, Distance, DocId, Function, FunctionScore, Plan, ScoreFunction};

use super::{BoxWeight, Scoring, Weight, column};
use crate::search::collect::select_by_mode;
use crate::search::scorers::{BoxScorer, Scorer};
use crate::search::{Result, Searcher};
use crate::segment::{NO_MORE_DOCS, NumericColumn};

/// Gives a document's new score from its old one.
type Adjust<'a> = Box<dyn FnMut(DocId, f32) -> f32 + 'a>;

trait Adjustment {
    fn for_segment(&self, ord: usize) -> Result<Adjust<'_>>;
    fn description(&self) -> &'static str;
}

struct Adjusted<'a> {
    inner: BoxWeight<'a>,
    adjustment: Box<dyn Adjustment + 'a>,
    min_score: Option<f32>,
    boost: f32,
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
        })))
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (self.adjustment.description().into(), vec![&*self.inner])
    }
}

struct AdjustedScorer<'a> {
    inner: BoxScorer<'a>,
    adjust: Adjust<'a>,
    min_score: Option<f32>,
    boost: f32,
    last: (DocId, f32),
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
            self.last = (doc, (self.adjust)(doc, self.inner.score(doc)) * self.boost);
        }
        self.last.1
    }

    fn cost(&self) -> u64 {
        self.inner.cost()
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
        Ok(Box::new(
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
        Ok(Box::new(move |doc, _| {
            let distances = values(self.searcher, column, doc).map(|value| self.distance.to(value));
            (self.pivot / (self.pivot + distances.fold(f64::INFINITY, f64::min))) as f32
        }))
    }

    fn description(&self) -> &'static str {
        "pivot / (pivot + distance), for:"
    }
}

/// A document's values, or none if the search must stop.
fn values<'a>(
    searcher: &Searcher<'_>,
    column: Option<&'a NumericColumn>,
    doc: DocId,
) -> impl Iterator<Item = u64> + use<'a> {
    let values = column.map(|column| column.values(doc));
    values.filter(|values| !searcher.breaker().trips(values.len())).into_iter().flatten()
}

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    plan: &'a FunctionScore,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    if scoring.is_none() && plan.min_score.is_none() {
        return searcher.weight(&plan.plan, None);
    }
    let filter = |function: &'a ScoreFunction| {
        searcher.weight(function.filter.as_ref().unwrap_or(&Plan::MatchAll), None)
    };
    let filters = plan.functions.iter().map(filter).collect::<Result<_>>()?;
    // The boost goes to the query's score, before the functions see it.
    let inner = searcher.weight(&plan.plan, scoring.or(Some(1.0)))?;
    let adjustment = Box::new(Functions { searcher, plan, filters });
    Ok(Box::new(Adjusted { inner, adjustment, min_score: plan.min_score, boost: 1.0 }))
}

struct Functions<'a, 'view> {
    searcher: &'a Searcher<'view>,
    plan: &'a FunctionScore,
    filters: Vec<BoxWeight<'a>>,
}

impl Adjustment for Functions<'_, '_> {
    fn for_segment(&self, ord: usize) -> Result<Adjust<'_>> {
        let (view, failure, plan) = (self.searcher.view(), self.searcher.failure(), self.plan);
        let mut functions = Vec::new();
        for (function, filter) in plan.functions.iter().zip(&self.filters) {
            let column =
                field_of(&function.function).map(|field| self.searcher.any_column(ord, field));
            functions.push((function, filter.scorer(ord)?, column.transpose()?.flatten()));
        }
        Ok(Box::new(move |doc, score| {
            let (mut combined, mut weights) = (None, 0.0);
            for (function, filter, column) in &mut functions {
                let has_first = plan.score_mode == Combine::First && combined.is_some();
                if has_first || !matches(filter, doc) {
                    continue;
                }
                let value = evaluate(
                    self.searcher,
                    &function.function,
                    column.as_deref(),
                    doc,
                    view.base(ord),
                );
                let value = value * f64::from(function.weight);
                let mode = if plan.score_mode == Combine::Average {
                    Combine::Sum
                } else {
                    plan.score_mode
                };
                combined = Some(combined.map_or(value, |combined| mode.of(combined, value)));
                weights += f64::from(function.weight);
            }
            let factor = match (plan.score_mode, combined) {
                (_, None) => 1.0,
                (Combine::Sum | Combine::Average, _) if weights == 0.0 => 1.0,
                (Combine::Average, Some(sum)) => sum / weights,
                (_, Some(combined)) => combined,
            };
            let result = plan.boost_mode.of(score.into(), factor.min(plan.max_boost.into())) as f32;
            if factor.is_nan() || result.is_nan() || result < 0.0 {
                failure
                    .set(Some(format!("function score query returned an invalid score: {result}")));
            }
            result.max(0.0)
        }))
    }

    fn description(&self) -> &'static str {
        "function score, from:"
    }
}

fn field_of(function: &Function) -> Option<&str> {
    match function {
        Function::WeightOnly => None,
        Function::FieldValue { field, .. } => Some(field),
        Function::Random { field, .. } => field.as_deref(),
        Function::Decay(decay) => Some(decay.distance.field()),
    }
}

fn evaluate(
    searcher: &Searcher<'_>,
    function: &Function,
    column: Option<&NumericColumn>,
    doc: DocId,
    base: DocId,
) -> f64 {
    let (mut values, failure) = (values(searcher, column, doc), searcher.failure());
    match function {
        Function::WeightOnly => 1.0,
        Function::FieldValue { field, format, factor, modifier, missing } => {
            let Some(value) = values.next().map(|value| format.to_f64(value)).or(*missing) else {
                failure.set(Some(format!("Missing value for field [{field}]")));
                return 0.0;
            };
            let result = modifier.apply(value * f64::from(*factor));
            if result.is_nan() || result < 0.0 {
                let reason = "field value function must not produce negative scores";
                failure
                    .set(Some(format!("{reason}, but got: [{result}] for field value: [{value}]")));
            }
            result.max(0.0)
        }
        Function::Random { seed, .. } => {
            let value = values.next().unwrap_or((base + doc).into());
            let mixed = fastrand::Rng::with_seed(value).u64(..) ^ seed;
            fastrand::Rng::with_seed(mixed).f32().into()
        }
        Function::Decay(decay) => {
            let beyond = values.map(|value| (decay.distance.to(value) - decay.offset).max(0.0));
            decay.at(select_by_mode(beyond, decay.mode).unwrap_or(0.0))
        }
    }
}
