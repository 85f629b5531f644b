//! Queries that read no field, and the wrapper that gives a filter its score.

use sakuin_plan::DocId;

use super::{BoxWeight, Scoring, Weight};
use crate::search::Result;
use crate::search::scorers::{AllRows, BoxScorer, Constant, Scorer};
use crate::segment::{END, View};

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
    Box::new(Slice { view, id, count: count.max(1), hashes: &[] })
}

#[derive(Clone, Copy)]
struct Slice<'a> {
    view: &'a View,
    id: u32,
    count: u32,
    hashes: &'a [u16],
}

impl Weight for Slice<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        Ok(Some(Box::new(Self { hashes: self.view.segment(ord).id_hashes()?, ..*self })))
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (format!("slice {} of {}", self.id, self.count), Vec::new())
    }
}

impl Scorer for Slice<'_> {
    fn probe(&mut self, target: DocId) -> DocId {
        let mut rest = self.hashes.get(target as usize..).unwrap_or_default().iter();
        let ahead = rest.position(|hash| u32::from(*hash) % self.count == self.id);
        ahead.map_or(END, |ahead| target + ahead as DocId)
    }

    fn cost(&self) -> u64 {
        self.hashes.len() as u64 / u64::from(self.count)
    }
}
