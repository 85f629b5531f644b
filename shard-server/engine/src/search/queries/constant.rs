//! Queries that read no field, and the wrapper that gives a filter its score.

use sakuin_plan::DocId;

use super::{BoxWeight, Scoring, Weight};
use crate::search::Result;
use crate::search::scorers::{AllRows, BoxScorer, Constant, Scorer};
use crate::segment::View;

pub(super) fn scored(filter: BoxWeight<'_>, scoring: Scoring) -> BoxWeight<'_> {
    match scoring {
        Some(score) => Box::new(ConstantWeight { filter, score }),
        None => filter,
    }
}

struct ConstantWeight<'a> {
    filter: BoxWeight<'a>,
    score: f32,
}

impl Weight for ConstantWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        Ok(self.filter.scorer(ord)?.map(|scorer| Constant::boxed(scorer, self.score)))
    }

    fn least_matches(&self, ord: usize) -> u32 {
        self.filter.least_matches(ord)
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (self.filter.describe().0, Vec::new())
    }
}

pub(super) fn everything(view: &View) -> BoxWeight<'_> {
    Box::new(Everything(view))
}

struct Everything<'a>(&'a View);

impl Weight for Everything<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        Ok(Some(Box::new(AllRows(self.0.segment(ord).max_doc()))))
    }

    fn least_matches(&self, ord: usize) -> u32 {
        self.0.segment(ord).max_doc()
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        ("*:*".into(), Vec::new())
    }
}

pub(super) fn slice(view: &View, id: u32, count: u32) -> BoxWeight<'_> {
    Box::new(Slice { view, id, count: count.max(1), ord: 0 })
}

#[derive(Clone, Copy)]
struct Slice<'a> {
    view: &'a View,
    id: u32,
    count: u32,
    ord: usize,
}

impl Weight for Slice<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        Ok(Some(Box::new(Self { ord, ..*self })))
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (format!("slice {} of {}", self.id, self.count), Vec::new())
    }
}

impl Scorer for Slice<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        let doc = self.view.base(self.ord) + target;
        let ahead = (i64::from(self.id) - i64::from(doc)).rem_euclid(self.count.into());
        target.saturating_add(ahead as DocId)
    }

    fn cost(&self) -> u64 {
        (self.view.segment(self.ord).max_doc() / self.count).into()
    }
}
