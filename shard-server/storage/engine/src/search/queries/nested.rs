//! The `nested` query, a block join like Lucene's `ToParentBlockJoinQuery`. A parent's nested
//! objects are the rows between the previous parent and itself.

use std::ops::Range;

use sakuin_plan::{DocId, Nested, NestedScore};

use super::{BoxWeight, Scoring, Weight};
use crate::search::scorers::{
    BoxScorer, ScoredDocs, Scorer, WINDOW_DOCS, Within, add_scores_by_filling, each_match,
    retain_by_filling,
};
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
            inner: Within::if_costly(inner, objects, segment.max_doc()),
            objects,
            parents,
            mode,
            next_object: 0,
            joined: (NO_MORE_DOCS, None),
            found: ScoredDocs::default(),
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
    found: ScoredDocs,
}

/// The scores of one parent's matching objects.
#[derive(Clone, Copy)]
struct Joined {
    count: u32,
    sum: f64,
    min: f32,
    max: f32,
}

impl Joined {
    const NONE: Self = Self { count: 0, sum: 0.0, min: f32::INFINITY, max: 0.0 };

    fn add(&mut self, score: f32) {
        (self.count, self.sum) = (self.count + 1, self.sum + f64::from(score));
        (self.min, self.max) = (self.min.min(score), self.max.max(score));
    }

    /// `None` if no object matched.
    fn score(self, mode: NestedScore) -> Option<f32> {
        (self.count > 0).then(|| match mode {
            NestedScore::Zero => 0.0,
            NestedScore::Average => (self.sum / f64::from(self.count)) as f32,
            NestedScore::Sum => self.sum as f32,
            NestedScore::Min => self.min,
            NestedScore::Max => self.max,
        })
    }
}

impl BlockJoinScorer<'_> {
    fn join(&mut self, parent: DocId) -> Option<f32> {
        let mut joined = Joined::NONE;
        let rows = self.parents.gap_before(parent).start.max(self.next_object)..parent;
        each_match(&mut *self.inner, rows, |inner, row| {
            if self.objects.contains(row) {
                joined.add(inner.score(row));
            }
        });
        self.next_object = self.next_object.max(self.inner.next_candidate(parent));
        joined.score(self.mode)
    }

    /// Calls `each` with every parent in `range` that matches, and its score.
    fn join_all(&mut self, range: Range<DocId>, mut each: impl FnMut(DocId, f32)) {
        if let (parent, Some(score)) = self.joined
            && range.contains(&parent)
        {
            each(parent, score);
        }
        // The objects after the last parent here are those of a later one.
        let end = self.parents.gap_before(range.end).start;
        let start = self.parents.gap_before(range.start).start.max(self.next_object);
        let (mut parent, mut joined, found) = (0, Joined::NONE, &mut self.found);
        for first in (start..end).step_by(WINDOW_DOCS as usize) {
            let rows = first..end.min(first + WINDOW_DOCS);
            found.clear();
            match self.mode {
                NestedScore::Zero => self.inner.fill(rows, &mut found.docs),
                _ => self.inner.fill_scored(rows, f32::NEG_INFINITY, found),
            }
            for (at, &row) in
                found.docs.iter().enumerate().filter(|(_, row)| self.objects.contains(**row))
            {
                if row >= parent {
                    joined.score(self.mode).into_iter().for_each(|score| each(parent, score));
                    (parent, joined) =
                        (self.parents.next(row).unwrap_or(NO_MORE_DOCS), Joined::NONE);
                }
                joined.add(found.scores.get(at).map_or(0.0, |score| *score as f32));
            }
        }
        joined.score(self.mode).into_iter().for_each(|score| each(parent, score));
        self.next_object = self.next_object.max(end);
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

    fn next_candidate(&mut self, target: DocId) -> DocId {
        if self.joined.0 == target {
            return target;
        }
        let first = self.parents.gap_before(target).start.max(self.next_object);
        if first <= target {
            self.next_object = self.inner.next_candidate(first);
        }
        target.max(self.next_object.saturating_add(1))
    }

    fn score(&mut self, _: DocId) -> f32 {
        self.joined.1.unwrap_or(0.0)
    }

    fn cost(&self) -> u64 {
        self.inner.cost()
    }

    fn fill(&mut self, range: Range<DocId>, docs: &mut Vec<DocId>) {
        self.join_all(range, |parent, _| docs.push(parent));
    }

    fn fill_scored(&mut self, range: Range<DocId>, _: f32, scored: &mut ScoredDocs) {
        self.join_all(range, |parent, score| scored.push(parent, score));
    }

    fn retain(&mut self, docs: &mut Vec<DocId>) {
        retain_by_filling(self, docs);
    }

    fn add_scores(&mut self, scored: &mut ScoredDocs, required: bool) {
        add_scores_by_filling(self, scored, required);
    }
}
