//! Hit collection: counts and ranks the matches of one shard, with the cheapest execution strategy
//! that the request allows.

mod collapse;
mod executor;
mod hits;
mod keys;
mod rescore;
mod top_n;

use sakuin_plan::{DocId, MAX_SORT_KEYS, ShardQuery, SortKey, SortSource};

use self::executor::Executor;
use self::hits::RankedHits;
pub use self::hits::ShardHits;
pub use self::keys::SortKeyReader;
pub(super) use self::keys::select_by_mode;
use self::top_n::TopN;
use super::{Result, SearchError, Searcher};

/// Sees every match of a search, as aggregations need to.
pub trait Collector<'a> {
    fn needs_scores(&self) -> bool;

    /// Called before the matches of each segment that may have some, in segment order.
    fn enter_segment(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()>;

    /// Called next if every row of the segment matches. Returns true if that is all that it needs to
    /// know, and otherwise gets the rows as usual.
    fn collect_segment(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Ascending rows of that segment. `scores` is empty unless something needs them.
    fn collect(&mut self, docs: &[DocId], scores: &[f32]) -> Result<()>;
}

/// Keeps the best hits. Keys are as [`SortKeyReader`] gives them: less is better.
trait HitCollector {
    fn enter_segment(&mut self, ord: usize) -> Result<()>;

    fn collect(&mut self, docs: &[DocId], scores: &[f32]);

    /// An upper bound on how many of the hits collected so far it will keep.
    fn buffered_hits(&self) -> usize;

    /// The least and greatest first key that a document of this segment may have to be competitive.
    fn competitive_keys(&mut self) -> (u64, u64);

    /// Whether a document of this segment is known to sort after every hit that will be kept.
    fn is_past_bottom(&mut self, _doc: DocId) -> bool {
        false
    }

    fn finish(self: Box<Self>) -> Result<Box<dyn RankedHits>>;
}

/// How hits are ordered, and what they carry.
#[derive(Clone, Copy)]
struct HitOrder<'a> {
    keys: &'a [SortKey],
    limit: usize,
    has_scores: bool,
    /// A plain search by score reports no sort values.
    has_values: bool,
}

pub(super) fn run<'a>(
    searcher: &Searcher<'a>,
    query: &ShardQuery,
    collector: Option<&mut dyn Collector<'a>>,
) -> Result<ShardHits> {
    let by_score = [SortKey::new(SortSource::Score, true)];
    let keys = if query.sort.is_empty() { &by_score } else { &query.sort[..] };
    let limit = query.rescore.iter().fold(query.limit, |limit, rescore| limit.max(rescore.window));
    let sorts_by_score = keys.iter().any(SortKey::uses_score);
    let has_scores = query.track_scores || limit > 0 && sorts_by_score;
    let order = HitOrder { keys, limit, has_scores, has_values: !query.sort.is_empty() };
    let mut top_hits = hit_collector(searcher, query, order)?;

    let mut executor = Executor::new(searcher, query, order);
    let outcome = executor.run(top_hits.as_deref_mut(), collector);
    let timed_out = match outcome.and_then(|()| searcher.check_intact()) {
        Err(SearchError::TimedOut) => true,
        result => result.map(|()| false)?,
    };
    let top_hits = top_hits.filter(|_| !searcher.breaker().has_wrong_keys());
    let ranking = top_hits.map(|top_hits| top_hits.finish()).transpose()?;
    let mut hits = executor.finish(ranking.unwrap_or_else(|| Box::new(Vec::new())), timed_out);
    if !query.rescore.is_empty() && !timed_out {
        rescore::apply(searcher, query, &mut hits)?;
    }
    hits.reserve_long_values()?;
    searcher.view().check_intact()?;
    Ok(hits)
}

fn hit_collector<'s>(
    searcher: &'s Searcher<'_>,
    query: &'s ShardQuery,
    order: HitOrder<'s>,
) -> Result<Option<Box<dyn HitCollector + 's>>> {
    let after = query.after.as_ref();
    Ok(Some(match (order.keys.len(), &query.collapse) {
        _ if order.limit == 0 => return Ok(None),
        (_, Some(key)) => Box::new(collapse::Collapse::new(searcher, order, key, after)),
        (1, _) => Box::new(TopN::<1>::new(searcher, order, after)),
        (2, _) => Box::new(TopN::<2>::new(searcher, order, after)),
        (..=4, _) => Box::new(TopN::<4>::new(searcher, order, after)),
        (..=MAX_SORT_KEYS, _) => Box::new(TopN::<MAX_SORT_KEYS>::new(searcher, order, after)),
        _ => return Err(SearchError::Invalid(format!("a sort has over {MAX_SORT_KEYS} keys"))),
    }))
}
