//! Counts and ranks the matches of one shard, by the cheapest walk that the request allows.

mod collapse;
mod hits;
mod keys;
mod rescore;
mod top;
mod walk;

use sakuin_plan::{DocId, MAX_SORT_KEYS, ShardQuery, SortKey, SortSource};

use self::hits::Ranking;
pub use self::hits::ShardHits;
pub use self::keys::KeyReader;
pub(super) use self::keys::pick;
use self::top::Top;
use self::walk::Walk;
use super::{Result, SearchError, Searcher};

/// Sees every match of a search, as aggregations need to.
pub trait Collector<'a> {
    fn needs_scores(&self) -> bool;

    /// Called before the matches of each segment that may have some, in segment order.
    fn enter(&mut self, searcher: &Searcher<'a>, ord: usize) -> Result<()>;

    /// Ascending rows of that segment. `scores` is empty unless something needs them.
    fn collect(&mut self, docs: &[DocId], scores: &[f32]) -> Result<()>;
}

/// Keeps the best hits. Keys are as [`KeyReader`] gives them: less is better.
trait Sorter {
    fn enter(&mut self, ord: usize) -> Result<()>;

    fn offer(&mut self, docs: &[DocId], scores: &[f32]);

    /// At least as many hits as it will keep of those offered so far.
    fn held(&self) -> usize;

    /// The least and greatest first key that a document of this segment may have to be of use.
    fn useful_keys(&mut self) -> (u64, u64);

    fn finish(self: Box<Self>) -> Result<Box<dyn Ranking>>;
}

/// How hits are ordered, and what they carry.
#[derive(Clone, Copy)]
struct Order<'a> {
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
    let sorts_by_score = keys.iter().any(|key| key.source == SortSource::Score);
    let has_scores = query.track_scores || limit > 0 && sorts_by_score;
    let order = Order { keys, limit, has_scores, has_values: !query.sort.is_empty() };
    let mut sorter = sorter(searcher, query, order)?;

    let mut walk = Walk::new(searcher, query, order);
    let walked = walk.run(sorter.as_deref_mut(), collector);
    let timed_out = match walked.and_then(|()| searcher.breaker().check_intact()) {
        Err(SearchError::TimedOut) => true,
        result => result.map(|()| false)?,
    };
    let sorter = sorter.filter(|_| !searcher.breaker().has_wrong_keys());
    let ranking = sorter.map(|sorter| sorter.finish()).transpose()?;
    let mut hits = walk.finish(ranking.unwrap_or_else(|| Box::new(Vec::new())), timed_out);
    if !query.rescore.is_empty() && !timed_out {
        rescore::apply(searcher, query, &mut hits)?;
    }
    hits.reserve_long_values()?;
    Ok(hits)
}

fn sorter<'s>(
    searcher: &'s Searcher<'_>,
    query: &'s ShardQuery,
    order: Order<'s>,
) -> Result<Option<Box<dyn Sorter + 's>>> {
    let after = query.after.as_ref();
    Ok(Some(match (order.keys.len(), &query.collapse) {
        _ if order.limit == 0 => return Ok(None),
        (_, Some(key)) => Box::new(collapse::Collapse::new(searcher, order, key, after)),
        (1, _) => Box::new(Top::<1>::new(searcher, order, after)),
        (2, _) => Box::new(Top::<2>::new(searcher, order, after)),
        (..=4, _) => Box::new(Top::<4>::new(searcher, order, after)),
        (..=MAX_SORT_KEYS, _) => Box::new(Top::<MAX_SORT_KEYS>::new(searcher, order, after)),
        _ => return Err(SearchError::Invalid(format!("a sort has over {MAX_SORT_KEYS} keys"))),
    }))
}
