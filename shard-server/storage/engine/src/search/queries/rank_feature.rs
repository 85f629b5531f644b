//! The weight and scorer for `rank_feature`: scores by a function of a column's value. The column's
//! zone map bounds the scores, so windows that cannot reach the page are skipped.

use std::ops::Range;

use sakuin_plan::{DocId, FeatureFunction, RankFeature};

use super::{BoxWeight, Scoring, Weight, column};
use crate::search::scorers::{BoxScorer, ScoredDocs, Scorer};
use crate::search::{Result, Searcher};
use crate::segment::{NumericColumn, View};

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    plan: &'a RankFeature,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let (view, field) = (searcher.view(), plan.field.as_str());
    let present = column::range(searcher, field, 0, u64::MAX);
    let Some(boost) = scoring else { return Ok(present) };
    let function = match plan.function {
        FeatureFunction::Saturation { pivot: None } => {
            FeatureFunction::Saturation { pivot: Some(default_pivot(view, field)?) }
        }
        function => function,
    };
    Ok(Box::new(FeatureWeight { view, field, present, function, boost }))
}

/// An encoded value is roughly a logarithm, so their average gives about the geometric mean.
fn default_pivot(view: &View, field: &str) -> Result<f32> {
    let (mut sum, mut count) = (0u64, 0);
    for live in view.segments() {
        if let Some(column) = live.segment.numbers(field)? {
            sum = sum.wrapping_add(column.wrapping_sum());
            count += u64::from(column.value_count());
        }
    }
    let average = (sum as f64 / count as f64) as f32;
    Ok(if count == 0 { 1.0 } else { RankFeature::decode(average as u64) })
}

struct FeatureWeight<'a> {
    view: &'a View,
    field: &'a str,
    present: BoxWeight<'a>,
    function: FeatureFunction,
    boost: f32,
}

impl FeatureWeight<'_> {
    /// Follows Lucene's mix of floats and doubles, so that scores round alike.
    #[inline]
    fn score(&self, encoded: u64) -> f32 {
        let (value, boost) = (RankFeature::decode(encoded), self.boost);
        match self.function {
            FeatureFunction::Saturation { pivot } => {
                let pivot = pivot.unwrap_or(1.0);
                boost * (1.0 - pivot / (value + pivot))
            }
            FeatureFunction::Log { scaling_factor } => {
                (f64::from(boost) * f64::from((scaling_factor + value).min(f32::MAX)).ln()) as f32
            }
            FeatureFunction::Sigmoid { pivot, exponent } => {
                let ratio = (f64::from(value) / f64::from(pivot)).powf(exponent.into());
                (f64::from(boost) * (1.0 - 1.0 / (ratio + 1.0))) as f32
            }
            FeatureFunction::Linear => boost * value,
        }
    }
}

impl Weight for FeatureWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        let column = self.view.segment(ord).numbers(self.field)?;
        let Some((column, present)) = column.zip(self.present.scorer(ord)?) else {
            return Ok(None);
        };
        Ok(Some(Box::new(FeatureScorer { weight: self, column, present })))
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        let function = match self.function {
            FeatureFunction::Saturation { pivot } => {
                format!("S / (S + {})", pivot.unwrap_or(1.0))
            }
            FeatureFunction::Log { scaling_factor } => format!("ln({scaling_factor} + S)"),
            FeatureFunction::Sigmoid { pivot, exponent } => {
                format!("S^{exponent} / (S^{exponent} + {pivot}^{exponent})")
            }
            FeatureFunction::Linear => "S".into(),
        };
        (format!("{} * {function}, where S is the feature {}", self.boost, self.field), Vec::new())
    }
}

struct FeatureScorer<'a> {
    weight: &'a FeatureWeight<'a>,
    column: &'a NumericColumn,
    present: BoxScorer<'a>,
}

impl Scorer for FeatureScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        self.present.probe(target)
    }

    fn next_candidate(&mut self, target: DocId) -> DocId {
        self.present.next_candidate(target)
    }

    fn score(&mut self, doc: DocId) -> f32 {
        self.column.values(doc).next_back().map_or(0.0, |value| self.weight.score(value))
    }

    fn cost(&self) -> u64 {
        self.present.cost()
    }

    fn max_score(&mut self, range: Range<DocId>) -> f32 {
        self.column.bounds_in(range).map_or(0.0, |(_, max)| self.weight.score(max))
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        self.present.fill(range, docs);
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        self.present.retain(docs);
    }

    fn add_scores(&mut self, scored: &mut ScoredDocs, required: bool) {
        let mut own = ScoredDocs::default();
        self.column.each_end(&scored.docs, true, |at, value| {
            own.push(scored.docs[at], self.weight.score(value))
        });
        scored.add(&own, required);
    }

    fn fill_scored(&mut self, range: Range<DocId>, _: f32, scored: &mut ScoredDocs) {
        self.present.fill(range, &mut scored.docs);
        let ScoredDocs { docs, scores } = scored;
        scores.resize(docs.len(), 0.0);
        self.column.each_end(docs, true, |at, value| scores[at] = self.weight.score(value).into());
    }
}
