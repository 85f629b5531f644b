//! Answers a costly filter from its segments' filter caches, and decides when to add it to them.

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use foldhash::quality::RandomState;
use sakuin_limits::Tracker;
use sakuin_limits::cache::{Cached, Entry};
use sakuin_plan::{DocId, Plan, TermMatcher};

use super::term_set::FEW_TERMS;
use super::{BoxWeight, Setup, Weight};
use crate::search::scorers::{BoxScorer, next_window, set_scorer};
use crate::search::{Result, SearchError, Searcher};
use crate::segment::{CachedFilter, DocIdSetBuilder, FilterKey};

/// Smaller segments are quick to search, and soon merged away.
const MIN_ROWS: DocId = 2048;
/// Caching a filter takes one pass over the segment. It is made once the filter has been asked about
/// this many times the segment's rows, so that it at most adds half to the work.
const PASSES_BEFORE_CACHING: u64 = 2;
/// A search that is nearer its `timeout` than this leaves that pass to another.
const MIN_TIME_LEFT: Duration = Duration::from_secs(10);

/// Whether a filter costs much more than reading its matches from a set.
pub(super) fn is_worth_caching(plan: &Plan) -> bool {
    let is_costly = match plan {
        Plan::Terms { matcher: TermMatcher::AnyOf(terms), .. } => terms.len() > FEW_TERMS,
        Plan::NumberSet { values, .. } => values.len() > 1,
        Plan::Terms { .. } | Plan::ByteValues { matcher: TermMatcher::Automaton(_), .. } => true,
        Plan::Phrase(_) | Plan::Nested(_) | Plan::Interval(_) => true,
        Plan::GeoWithin { .. } | Plan::GeoPolygon { .. } => true,
        _ => false,
    };
    is_costly && plan.depends_only_on_segment()
}

pub(super) fn wrap<'a>(
    searcher: &'a Searcher<'a>,
    plan: &'a Plan,
    inner: BoxWeight<'a>,
) -> BoxWeight<'a> {
    let entries = searcher.view().segments().iter().map(|_| OnceCell::new()).collect();
    Box::new(CachedWeight { searcher, plan, inner, key: OnceCell::new(), entries })
}

type CacheEntry = Arc<Entry<CachedFilter>>;

struct CachedWeight<'a> {
    searcher: &'a Searcher<'a>,
    plan: &'a Plan,
    inner: BoxWeight<'a>,
    key: OnceCell<Option<FilterKey>>,
    entries: Vec<OnceCell<Option<CacheEntry>>>,
}

impl CachedWeight<'_> {
    fn key(&self) -> Option<&FilterKey> {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        let key = || {
            let plan = postcard::to_stdvec(self.plan).ok()?;
            Some(FilterKey { hash: HASHER.hash_one(&plan), plan: plan.into() })
        };
        self.key.get_or_init(key).as_ref()
    }

    fn look_up(&self, ord: usize, candidates: u64) -> Result<Option<CacheEntry>> {
        let segment = self.searcher.view().segment(ord);
        let (cache, rows) = (segment.filter_cache(), u64::from(segment.max_doc()));
        let Some(key) = (segment.max_doc() >= MIN_ROWS).then(|| self.key()).flatten() else {
            return Ok(None);
        };
        let known = cache.get(key);
        self.searcher
            .count_filter_lookup(|it| if known.is_some() { it.hits += 1 } else { it.misses += 1 });
        // Searching a dictionary takes as long for a few candidates as for all.
        let asked =
            if self.inner.setup() == Setup::Dictionary { rows } else { candidates.min(rows) };
        if known.is_some() || cache.note_use(key, asked) < PASSES_BEFORE_CACHING * rows {
            return Ok(known);
        }
        let cancellation = self.searcher.breaker().cancellation();
        if cancellation.time_left().is_some_and(|left| left < MIN_TIME_LEFT) {
            return Ok(None);
        }
        let (slot, build) = (Cached::default(), |tracker: &Tracker| self.build(ord, key, tracker));
        match slot.get_or_build(cancellation, build) {
            Ok(entry) => {
                cache.insert(key, Some(slot));
                self.searcher.count_filter_lookup(|it| it.added += 1);
                Ok(Some(entry))
            }
            Err(SearchError::Memory(_)) => {
                cache.insert(key, None);
                Ok(None)
            }
            // An inline search is cancelled so that it can start again in a thread pool.
            Err(SearchError::Cancelled) => Err(SearchError::Cancelled),
            Err(error) => {
                cache.insert(key, None);
                Err(error)
            }
        }
    }

    fn build(&self, ord: usize, key: &FilterKey, tracker: &Tracker) -> Result<CachedFilter> {
        let max_doc = self.searcher.view().segment(ord).max_doc();
        let (mut rows, mut docs, mut from) = (DocIdSetBuilder::new(max_doc), Vec::new(), 0);
        if let Some(mut scorer) = self.inner.scorer(ord)? {
            while let Some(window) = next_window(&mut *scorer, &mut from, max_doc) {
                docs.clear();
                scorer.fill(window, &mut docs);
                self.searcher.check()?;
                rows.add(&docs);
            }
        }
        self.searcher.check()?;
        tracker.take(size_of::<CachedFilter>() + key.plan.len() + rows.memory_used())?;
        Ok(CachedFilter { key: key.clone(), rows: rows.finish() })
    }
}

impl Weight for CachedWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        self.scorer_for(ord, u64::MAX)
    }

    fn scorer_for(&self, ord: usize, candidates: u64) -> Result<Option<BoxScorer<'_>>> {
        if self.entries[ord].get().is_none() {
            _ = self.entries[ord].set(self.look_up(ord, candidates)?);
        }
        match self.entries[ord].get() {
            Some(Some(entry)) => Ok(set_scorer(&entry.rows)),
            _ => self.inner.scorer_for(ord, candidates),
        }
    }

    fn setup(&self) -> Setup {
        self.inner.setup().max(Setup::Index)
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        self.inner.describe()
    }
}
