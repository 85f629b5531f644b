//! Several filters that test batches of a segment's rows, for the aggregations that bucket by filter.
//! They run only on the rows that they are given.

use std::rc::Rc;

use sakuin_plan::{DocId, Plan};
use self_cell::self_cell;

use super::queries::BoxWeight;
use super::scorers::{BoxScorer, retain_matches};
use super::{FailedRows, Result, Searcher};
use crate::segment::Bits;
use crate::simd::select::{as_range, ascends, compact};

/// Scorers only go forwards, so rows that go back need new ones. After that has happened this often
/// in a segment, the filters are run on all of it.
const MAX_RESTARTS: usize = 16;
/// Weights keep each segment's matches. Once those take this much, the weights are prepared anew.
const MAX_KEPT_BYTES: usize = 1 << 20;

type WeightList<'a> = Vec<BoxWeight<'a>>;
type ScorerList<'a> = Vec<Option<BoxScorer<'a>>>;

self_cell!(
    struct Weights<'a> {
        owner: (Rc<Searcher<'a>>, &'a [Plan]),
        #[covariant]
        dependent: WeightList,
    }
);

self_cell!(
    struct Scorers<'a> {
        owner: Rc<Weights<'a>>,
        #[not_covariant]
        dependent: ScorerList,
    }
);

enum Source<'a> {
    Unopened,
    /// They can be asked about the rows from `next` on.
    Scorers {
        scorers: Scorers<'a>,
        next: DocId,
    },
    Sets(Vec<Bits>, FailedRows),
}

pub(crate) struct FilterSet<'a> {
    searcher: Rc<Searcher<'a>>,
    plans: &'a [Plan],
    weights: Option<Rc<Weights<'a>>>,
    /// What the weights have counted in the searcher's tracker.
    bytes: usize,
    ord: usize,
    restarts: usize,
    source: Source<'a>,
}

impl<'a> FilterSet<'a> {
    pub fn new(searcher: Rc<Searcher<'a>>, plans: &'a [Plan]) -> Self {
        let source = Source::Unopened;
        Self { searcher, plans, weights: None, bytes: 0, ord: 0, restarts: 0, source }
    }

    pub fn enter_segment(&mut self, ord: usize) {
        (self.ord, self.restarts, self.source) = (ord, 0, Source::Unopened);
        if self.bytes > MAX_KEPT_BYTES {
            let tracker = self.searcher.tracker();
            tracker.release_to(tracker.used().saturating_sub(self.bytes));
            (self.weights, self.bytes) = (None, 0);
        }
    }

    /// Calls `each` with every filter's number, and the indexes in `docs` of the rows that it matches.
    /// `reserve` is told first if it needs memory for the rest of the segment.
    pub fn test(
        &mut self,
        docs: &[DocId],
        reserve: impl FnOnce(usize) -> Result<()>,
        mut each: impl FnMut(usize, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let mut distinct = docs.to_vec();
        let is_ascending = ascends(docs);
        if !is_ascending {
            distinct.sort_unstable();
            distinct.dedup();
        }
        let (Some(&first), Some(&last)) = (distinct.first(), distinct.last()) else {
            return Ok(());
        };
        self.rewind_to(first, reserve)?;
        let (mut matching, mut indexes) = (Vec::new(), Vec::new());
        for number in 0..self.plans.len() {
            self.searcher.tracker().step(docs.len())?;
            matching.clone_from(&distinct);
            self.retain(number, &mut matching, last)?;
            indexes.clear();
            if is_ascending && as_range(docs).is_some() {
                indexes.extend(matching.iter().map(|doc| doc - first));
            } else if !matching.is_empty() {
                indexes.extend(0..docs.len() as u32);
                let mut next = 0;
                compact(&mut indexes, |at, _| match is_ascending {
                    true => {
                        let matches = matching.get(next) == Some(&docs[at]);
                        next += usize::from(matches);
                        matches
                    }
                    false => matching.binary_search(&docs[at]).is_ok(),
                });
            }
            each(number, &indexes)?;
        }
        Ok(())
    }

    fn rewind_to(&mut self, first: DocId, reserve: impl FnOnce(usize) -> Result<()>) -> Result<()> {
        match self.source {
            Source::Sets(..) => return Ok(()),
            Source::Scorers { next, .. } if next <= first => return Ok(()),
            _ => self.source = Source::Unopened,
        }
        self.restarts += 1;
        if self.restarts > MAX_RESTARTS {
            reserve(
                self.plans.len() * self.searcher.view().segment(self.ord).max_doc() as usize / 8,
            )?;
            let each =
                || self.plans.iter().map(|plan| self.searcher.matches(plan, self.ord)).collect();
            let (sets, failed) = self.searcher.deferring_failures(each)?;
            self.source = Source::Sets(sets, failed);
            return Ok(());
        }
        let used = self.searcher.tracker().used();
        let weights = match &mut self.weights {
            Some(weights) => weights,
            unprepared => unprepared.insert(Rc::new(Weights::try_new(
                (self.searcher.clone(), self.plans),
                |(searcher, plans)| plans.iter().map(|plan| searcher.weight(plan, None)).collect(),
            )?)),
        };
        let scorers = Scorers::try_new(weights.clone(), |weights| {
            weights.borrow_dependent().iter().map(|weight| weight.scorer(self.ord)).collect()
        })?;
        self.bytes += self.searcher.tracker().used().saturating_sub(used);
        self.source = Source::Scorers { scorers, next: 0 };
        Ok(())
    }

    /// Fails if a script does for one of `docs`, the last of which is `last`.
    fn retain(&mut self, number: usize, docs: &mut Vec<DocId>, last: DocId) -> Result<()> {
        match &mut self.source {
            Source::Unopened => {}
            Source::Sets(sets, failed) => {
                failed.check(docs)?;
                sets[number].retain(docs);
            }
            Source::Scorers { scorers, next } => {
                *next = last + 1;
                let asked = docs.clone();
                let (_, failed) = self.searcher.deferring_failures(|| {
                    scorers.with_dependent_mut(|_, scorers| match &mut scorers[number] {
                        Some(scorer) => retain_matches(&mut **scorer, docs),
                        None => docs.clear(),
                    });
                    self.searcher.check_intact()
                })?;
                failed.check(&asked)?;
            }
        }
        Ok(())
    }
}
