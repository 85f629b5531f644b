//! The weight of `function_score` and `script_score`. Each function is computed for a window of
//! matches at a time.

use sakuin_plan::number::decode_f64;
use sakuin_plan::{Combine, DocId, Function, FunctionScore, ScoreFunction};

use super::function::{Adjust, Adjusted, Adjustment, Ceilings, DocValues};
use super::{BoxWeight, Scoring, constant, function_bounds};
use crate::search::collect::select_by_mode;
use crate::search::scorers::BoxScorer;
use crate::search::{Evaluator, Result, Searcher};
use crate::segment::AnyColumn;

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    plan: &'a FunctionScore,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    if scoring.is_none() && plan.min_score.is_none() {
        return searcher.weight(&plan.plan, None);
    }
    let filter = |function: &'a ScoreFunction| {
        function.filter.as_ref().map(|it| searcher.weight(it, None)).transpose()
    };
    let filters = plan.functions.iter().map(filter).collect::<Result<_>>()?;
    let given = scoring.unwrap_or(1.0);
    let (before, boost) = if plan.boosts_result { (1.0, given) } else { (given, 1.0) };
    let needs_score = plan.boost_mode != Combine::Last
        || plan.functions.iter().any(|it| it.script.as_ref().is_some_and(|it| it.uses_score()));
    let inner = match needs_score {
        true => searcher.weight(&plan.plan, Some(before))?,
        false => constant::scored(searcher.weight(&plan.plan, None)?, Some(0.0)),
    };
    let adjustment = Box::new(Functions { searcher, plan, filters });
    Ok(Box::new(Adjusted { inner, adjustment, min_score: plan.min_score, boost }))
}

struct Functions<'a, 'view> {
    searcher: &'a Searcher<'view>,
    plan: &'a FunctionScore,
    filters: Vec<Option<BoxWeight<'a>>>,
}

/// One function on one segment.
struct SegmentFunction<'a, 'view> {
    searcher: &'a Searcher<'view>,
    ord: usize,
    nested: Option<&'a str>,
    plan: &'a ScoreFunction,
    filter: Option<BoxScorer<'a>>,
    column: Option<AnyColumn<'view>>,
    evaluator: Option<Evaluator<'view>>,
    /// The script's values for the latest documents, and whose each is.
    computed: (Vec<u32>, Vec<u64>),
}

impl Adjustment for Functions<'_, '_> {
    fn ceilings(&self, ord: usize) -> Result<Ceilings<'_>> {
        let segment = self.searcher.view().segment(ord);
        let column =
            |it: &ScoreFunction| field_of(&it.function).map_or(Ok(None), |it| segment.numbers(it));
        let columns =
            self.plan.functions.iter().map(column).collect::<std::io::Result<Vec<_>>>()?;
        Ok(Box::new(move |docs| function_bounds::ceiling(self.plan, &columns, docs)))
    }

    fn for_segment(&self, ord: usize) -> Result<Adjust<'_>> {
        let (searcher, plan, mut functions) = (self.searcher, self.plan, Vec::new());
        for (plan, filter) in plan.functions.iter().zip(&self.filters) {
            let filter = match filter.as_ref().map(|it| it.scorer(ord)).transpose()? {
                Some(None) => continue,
                filter => filter.flatten(),
            };
            let field = field_of(&plan.function).filter(|_| plan.script.is_none());
            let column = field.map(|field| searcher.any_column(ord, field)).transpose()?.flatten();
            let evaluator =
                plan.script.as_ref().map(|it| Evaluator::new(searcher, it, ord)).transpose()?;
            let computed = Default::default();
            functions.push(SegmentFunction {
                searcher,
                ord,
                nested: self.plan.nested.as_deref(),
                plan,
                filter,
                column,
                evaluator,
                computed,
            });
        }
        let mut factors = Vec::new();
        Ok(Box::new(move |docs, scores| {
            match &mut functions[..] {
                [only] if only.filter.is_none() && plan.score_mode == Combine::First => {
                    only.evaluate(docs, scores, &mut factors)
                }
                all => combine(all, plan.score_mode, docs, scores, &mut factors),
            }
            let most = f64::from(plan.max_boost);
            // The usual modes get loops of their own, which the compiler vectorises.
            let is_valid = match plan.boost_mode {
                Combine::Last => apply(Combine::Last, most, &factors, scores),
                Combine::Multiply => apply(Combine::Multiply, most, &factors, scores),
                mode => apply(mode, most, &factors, scores),
            };
            if is_valid {
                return;
            }
            for ((doc, score), factor) in docs.iter().zip(scores).zip(&factors) {
                if score.is_nan() || *score < 0.0 || factor.is_nan() {
                    let shown = if factor.is_nan() { *factor } else { *score };
                    searcher.reject(ord, *doc, plan.nested.as_deref(), || {
                        format!("function score query returned an invalid score: {shown}")
                    });
                    *score = 0.0;
                }
            }
        }))
    }

    fn description(&self) -> &'static str {
        if self.plan.boosts_result { "script score, from:" } else { "function score, from:" }
    }
}

/// Combines each score with its factor, capped at `most`. Returns whether all are valid.
#[inline(always)]
fn apply(mode: Combine, most: f64, factors: &[f64], scores: &mut [f64]) -> bool {
    scores.iter_mut().zip(factors).fold(true, |is_valid, (score, factor)| {
        let factor = if *factor > most { most } else { *factor };
        *score = (mode.of((*score as f32).into(), factor) as f32).into();
        is_valid & (*score >= 0.0) & !factor.is_nan()
    })
}

/// Sets each document's factor: the functions that apply to it, combined by `mode`.
fn combine(
    functions: &mut [SegmentFunction],
    mode: Combine,
    docs: &[DocId],
    scores: &[f64],
    factors: &mut Vec<f64>,
) {
    let mut combined: Vec<Option<(f64, f64)>> = vec![None; docs.len()];
    let (mut matched, mut at, mut own_scores) = (Vec::new(), Vec::new(), Vec::new());
    let pairwise = if mode == Combine::Average { Combine::Sum } else { mode };
    for function in functions {
        let open =
            docs.iter().zip(&combined).filter(|(_, it)| mode != Combine::First || it.is_none());
        matched.clear();
        matched.extend(open.map(|(doc, _)| *doc));
        function.filter.iter_mut().for_each(|filter| filter.retain(&mut matched));
        let mut remaining = matched.iter().peekable();
        at.clear();
        at.extend((0..docs.len()).filter(|index| remaining.next_if_eq(&&docs[*index]).is_some()));
        own_scores.clear();
        own_scores.extend(at.iter().map(|index| scores[*index]));
        function.evaluate(&matched, &own_scores, factors);
        let weight = f64::from(function.plan.weight);
        for (index, value) in at.iter().zip(&*factors) {
            let next = |(sum, weights)| (pairwise.of(sum, *value), weights + weight);
            combined[*index] = Some(combined[*index].map_or((*value, weight), next));
        }
    }
    factors.clear();
    factors.extend(combined.into_iter().map(|combined| match (mode, combined) {
        (_, None) | (Combine::Sum | Combine::Average, Some((_, 0.0))) => 1.0,
        (Combine::Average, Some((sum, weights))) => sum / weights,
        (_, Some((combined, _))) => combined,
    }));
}

fn field_of(function: &Function) -> Option<&str> {
    match function {
        Function::WeightOnly | Function::Script => None,
        Function::FieldValue { field, .. } => Some(field),
        Function::Random { field, .. } => field.as_deref(),
        Function::Decay(decay) => Some(decay.distance.field()),
    }
}

impl SegmentFunction<'_, '_> {
    /// Replaces `results` with the function's weighted value for each document.
    fn evaluate(&mut self, docs: &[DocId], scores: &[f64], results: &mut Vec<f64>) {
        results.clear();
        match (self.run_script(docs, scores), &self.computed) {
            (None, _) => {
                DocValues::default().for_each(
                    self.searcher,
                    self.column.as_deref(),
                    docs,
                    |at, values| {
                        results.push(self.of(docs[at], values.iter().copied()));
                    },
                );
            }
            (Some(true), (_, values)) if self.plan.function == Function::Script => {
                results.extend(values.iter().map(|value| decode_f64(*value)));
                if results.iter().fold(false, |any, result| any | (*result < 0.0)) {
                    (0..docs.len())
                        .for_each(|at| results[at] = self.of(docs[at], [values[at]].into_iter()));
                }
            }
            (Some(true), (_, values)) => {
                results.extend(
                    docs.iter().zip(values).map(|(doc, value)| self.of(*doc, [*value].into_iter())),
                );
            }
            (Some(false), (owners, values)) => {
                results.extend((0..).zip(docs).map(|(index, doc)| {
                    let own = owners.partition_point(|it| *it < index)
                        ..owners.partition_point(|it| *it <= index);
                    self.of(*doc, values[own].iter().copied())
                }))
            }
        }
        if self.plan.weight != 1.0 {
            let weight = f64::from(self.plan.weight);
            results.iter_mut().for_each(|result| *result *= weight);
        }
    }

    /// Fills `self.computed`, if the function has a script, and says whether each document has exactly
    /// one value.
    fn run_script(&mut self, docs: &[DocId], scores: &[f64]) -> Option<bool> {
        let (evaluator, script) = self.evaluator.as_mut().zip(self.plan.script.as_ref())?;
        let ((owners, values), breaker) = (&mut self.computed, self.searcher.breaker());
        let report = &mut |doc, failure| {
            self.searcher.report(self.ord, doc, script, failure);
            breaker.check_intact()
        };
        let read = breaker
            .check_intact()
            .and_then(|()| evaluator.read((docs, scores), (owners, values), report));
        Some(read.inspect_err(|_| owners.clear()).unwrap_or(false))
    }

    /// The function of one document's values.
    fn of(&self, doc: DocId, mut values: impl Iterator<Item = u64>) -> f64 {
        let reject = |reason: &dyn Fn() -> String| {
            self.searcher.reject(self.ord, doc, self.nested, reason);
            0.0
        };
        match &self.plan.function {
            Function::WeightOnly => 1.0,
            Function::Script => match values.next().map_or(0.0, decode_f64) {
                result if result < 0.0 => reject(&|| {
                    format!(
                        "script score function must not produce negative scores, but got: [{result:?}]"
                    )
                }),
                result => result,
            },
            Function::FieldValue { field, format, factor, modifier, missing } => {
                let Some(value) = values.next().map(|value| format.to_f64(value)).or(*missing)
                else {
                    return reject(&|| format!("Missing value for field [{field}]"));
                };
                match modifier.apply(value * f64::from(*factor)) {
                    result if result >= 0.0 => result,
                    result => reject(&|| {
                        let reason = "field value function must not produce negative scores";
                        format!("{reason}, but got: [{result}] for field value: [{value}]")
                    }),
                }
            }
            Function::Random { seed, .. } => {
                let value =
                    values.next().unwrap_or((self.searcher.view().base(self.ord) + doc).into());
                let mixed = fastrand::Rng::with_seed(value).u64(..) ^ seed;
                fastrand::Rng::with_seed(mixed).f32().into()
            }
            Function::Decay(decay) => {
                let beyond = values.map(|value| (decay.distance.to(value) - decay.offset).max(0.0));
                decay.at(select_by_mode(beyond, decay.mode).unwrap_or(0.0))
            }
        }
    }
}
