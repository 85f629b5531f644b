//! The `nested` query, a block join like Lucene's `ToParentBlockJoinQuery`. A parent's nested
//! objects are the rows between the previous parent and itself.

use sakuin_plan::{DocId, Nested, NestedScore};

use super::{BoxWeight, Scoring, Weight};
use crate::search::scorers::{BoxScorer, Scorer, each_match};
use crate::search::{Result, Searcher};
use crate::segment::{Bits, NO_MORE_DOCS, View};

pub(super) fn prepare<'a>(
    searcher: &'a Searcher<'_>,
    nested: &'a Nested,
    scoring: Scoring,
) -> Result<BoxWeight<'a>> {
    let scoring = scoring.filter(|_| nested.score != NestedScore::Zero);
    let inner = searcher.weight(&nested.plan, scoring)?;
    Ok(Box::new(NestedWeight {
        view: searcher.view(),
        nested,
        inner,
        is_scored: scoring.is_some(),
    }))
}

struct NestedWeight<'a> {
    view: &'a View,
    nested: &'a Nested,
    inner: BoxWeight<'a>,
    is_scored: bool,
}

impl Weight for NestedWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        let segment = self.view.segment(ord);
        let objects = segment.rows_at(Some(&self.nested.path));
        let Some((objects, parents)) = objects.zip(segment.rows_at(self.nested.parent.as_deref()))
        else {
            return Ok(None);
        };
        let mode = if self.is_scored { self.nested.score } else { NestedScore::Zero };
        let join = |inner| BlockJoinScorer {
            inner,
            objects,
            parents,
            mode,
            next_object: 0,
            joined: (NO_MORE_DOCS, None),
        };
        Ok(self.inner.scorer(ord)?.map(|inner| Box::new(join(inner)) as _))
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        let Nested { path, score, .. } = self.nested;
        (format!("{score:?} over the matching objects at [{path}]"), Vec::new())
    }
}

struct BlockJoinScorer<'a> {
    inner: BoxScorer<'a>,
    objects: &'a Bits,
    parents: &'a Bits,
    mode: NestedScore,
    /// No object matches before this row.
    next_object: DocId,
    /// The last parent looked at, and its score if it matched.
    joined: (DocId, Option<f32>),
}

impl BlockJoinScorer<'_> {
    fn join(&mut self, parent: DocId) -> Option<f32> {
        let (mut count, mut sum, mut min, mut max) = (0u32, 0f64, f32::INFINITY, 0f32);
        let rows = self.parents.gap_before(parent).start.max(self.next_object)..parent;
        each_match(&mut *self.inner, rows, |inner, row| {
            if self.objects.contains(row) {
                let score = inner.score(row);
                (count, sum) = (count + 1, sum + f64::from(score));
                (min, max) = (min.min(score), max.max(score));
            }
        });
        self.next_object = self.next_object.max(self.inner.probe(parent));
        (count > 0).then(|| match self.mode {
            NestedScore::Zero => 0.0,
            NestedScore::Average => (sum / f64::from(count)) as f32,
            NestedScore::Sum => sum as f32,
            NestedScore::Min => min,
            NestedScore::Max => max,
        })
    }
}

impl Scorer for BlockJoinScorer<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        if self.joined.0 != target {
            if self.next_object >= target {
                return self.next_object.saturating_add(1);
            }
            if !self.parents.contains(target) {
                return target + 1;
            }
            self.joined = (target, self.join(target));
        }
        if self.joined.1.is_some() { target } else { self.next_object.saturating_add(1) }
    }

    fn score(&mut self, _: DocId) -> f32 {
        self.joined.1.unwrap_or(0.0)
    }

    fn cost(&self) -> u64 {
        self.inner.cost()
    }
}
