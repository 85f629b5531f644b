//! Weights for `constant_score`, `match_all` and `slice`.

use std::sync::Arc;

use sakuin_limits::cache::Entry;
use sakuin_plan::DocId;

use super::{BoxWeight, Scoring, Setup, Weight};
use crate::search::scorers::{AllRows, BoxScorer, ConstScorer, Scorer};
use crate::search::{Result, Searcher};
use crate::segment::{NO_MORE_DOCS, View};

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
        self.scorer_for(ord, u64::MAX)
    }

    fn scorer_for(&self, ord: usize, candidates: u64) -> Result<Option<BoxScorer<'_>>> {
        Ok(self.filter.scorer_for(ord, candidates)?.map(|it| ConstScorer::boxed(it, self.score)))
    }

    fn setup(&self) -> Setup {
        self.filter.setup()
    }

    fn knows_matches(&self) -> bool {
        self.filter.knows_matches()
    }

    fn min_matches(&self, ord: usize) -> u32 {
        self.filter.min_matches(ord)
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (self.filter.describe().0, Vec::new())
    }
}

pub(super) fn match_all(view: &View) -> BoxWeight<'_> {
    Box::new(MatchAllWeight(view))
}

struct MatchAllWeight<'a>(&'a View);

impl Weight for MatchAllWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        Ok(Some(Box::new(AllRows(self.0.segment(ord).max_doc()))))
    }

    fn min_matches(&self, ord: usize) -> u32 {
        self.0.segment(ord).max_doc()
    }

    fn knows_matches(&self) -> bool {
        true
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        ("*:*".into(), Vec::new())
    }
}

pub(super) fn slice<'a>(searcher: &'a Searcher<'_>, id: u32, count: u32) -> BoxWeight<'a> {
    Box::new(SliceWeight { searcher, id, count: count.max(1) })
}

struct SliceWeight<'a, 'view> {
    searcher: &'a Searcher<'view>,
    id: u32,
    count: u32,
}

struct SliceScorer {
    id: u32,
    count: u32,
    hashes: Arc<Entry<Vec<u16>>>,
}

impl Weight for SliceWeight<'_, '_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        let &Self { searcher, id, count } = self;
        let hashes = searcher.view().segment(ord).id_hashes(searcher.breaker().cancellation())?;
        Ok(Some(Box::new(SliceScorer { id, count, hashes })))
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (format!("slice {} of {}", self.id, self.count), Vec::new())
    }
}

impl Scorer for SliceScorer {
    fn probe(&mut self, target: DocId) -> DocId {
        let mut rest = self.hashes.get(target as usize..).unwrap_or_default().iter();
        let ahead = rest.position(|hash| u32::from(*hash) % self.count == self.id);
        ahead.map_or(NO_MORE_DOCS, |ahead| target + ahead as DocId)
    }

    fn cost(&self) -> u64 {
        self.hashes.len() as u64 / u64::from(self.count)
    }
}
