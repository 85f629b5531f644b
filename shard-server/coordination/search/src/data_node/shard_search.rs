//! The query phase of one shard: skips it if it cannot match, answers from the request cache, or
//! searches it.

use std::borrow::Cow;
use std::time::Instant;

use sakuin_dsl::Result;
use sakuin_engine::aggs::AggCollector;
use sakuin_engine::search::{Collector, SearchControl, SearchError, Searcher, ShardHits};
use sakuin_plan::{Hit, ShardQuery, SortSource, Total};

use super::can_match::can_match;
use super::hit_reader::HitReader;
use super::request_cache::CacheKey;
use super::{ListView, WithMapping, engine_error};
use crate::SearchService;
use crate::merge::{HitKey, RankedHits, ShardOrdinal};
use crate::messages::{
    IndexSearch, QuerySummary, ResultSource, ShardRef, ShardReport, SharedParams,
};

/// One shard's best hits.
pub(super) struct HitList {
    pub(super) ordinal: ShardOrdinal,
    /// The shard reached its per-shard limit, which is below `from + size`, so it may have more
    /// hits that belong on the page.
    pub(super) is_truncated: bool,
    hits: ShardHits,
}

impl RankedHits for HitList {
    fn len(&self) -> usize {
        self.hits.len()
    }

    fn key(&self, rank: usize) -> HitKey {
        HitKey { ordinal: self.ordinal, hit: self.hits.hit(rank) }
    }
}

pub(super) struct ShardSearch<'a> {
    pub(super) service: &'a SearchService,
    pub(super) shard: &'a ShardRef,
    pub(super) list_view: &'a ListView,
    pub(super) search: &'a IndexSearch,
    pub(super) params: &'a SharedParams,
    pub(super) control: &'a SearchControl,
    /// When to interrupt an inline search, so that it can move to a thread pool.
    pub(super) until: Option<Instant>,
    /// Other shards have already filled the page and reached `track_total_hits`.
    pub(super) is_pruned: bool,
}

pub(super) struct ShardOutcome {
    pub(super) report: ShardReport,
    pub(super) summary: QuerySummary,
    /// `None` if there are no hits.
    pub(super) hits: Option<HitList>,
}

impl ShardSearch<'_> {
    pub(super) fn run(&self) -> Result<ShardOutcome> {
        let started = Instant::now();
        let (source, summary, hits) = self.answer()?;
        let nanos = started.elapsed().as_nanos() as u64;
        if source != ResultSource::Skipped {
            self.service.count(&self.shard.key, |stats| {
                stats.count(&self.params.groups, |it| {
                    (it.queries, it.query_nanos) = (it.queries + 1, it.query_nanos + nanos)
                });
                stats.deep_pages += u64::from(self.params.page.start >= sakuin_stats::DEEP_PAGE);
                stats.cache_hits += u64::from(source == ResultSource::Cached);
                stats.cache_misses +=
                    u64::from(source == ResultSource::Searched && self.search.is_cacheable);
            });
        }
        let ordinal = self.shard.ordinal;
        let hits = hits.filter(|hits| !hits.is_empty()).map(|hits| {
            let is_truncated =
                (self.search.query.limit..self.params.page.end).contains(&hits.len());
            HitList { ordinal, is_truncated, hits }
        });
        let report = ShardReport {
            ordinal,
            list: self.list_view.id(),
            has_hits: hits.is_some(),
            source,
            nanos,
        };
        Ok(ShardOutcome { report, summary, hits })
    }

    fn answer(&self) -> Result<(ResultSource, QuerySummary, Option<ShardHits>)> {
        if self.is_pruned {
            let total = Total { count: 0, is_lower_bound: true };
            return Ok((
                ResultSource::Skipped,
                QuerySummary { total, ..QuerySummary::default() },
                None,
            ));
        }
        if self.params.may_skip && !can_match(&self.search.query.plan, self.list_view.view()) {
            return Ok((ResultSource::Skipped, QuerySummary::default(), None));
        }
        let (cache, key) = (&self.service.shared.request_cache, self.cache_key());
        let cached = key.as_ref().and_then(|key| cache.get(key));
        if let Some(summary) = cached.and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
            return Ok((ResultSource::Cached, summary, None));
        }
        let outcome = self.search();
        self.list_view.check_intact()?;
        let (summary, hits) = outcome?;
        if let Some(key) = key.filter(|_| !summary.timed_out)
            && let Ok(bytes) = postcard::to_stdvec(&summary)
        {
            cache.put(key, bytes);
        }
        Ok((ResultSource::Searched, summary, hits))
    }

    /// All that the summary depends on. The mapping's version is there for `top_hits`.
    fn cache_key(&self) -> Option<CacheKey> {
        let state = self.search.is_cacheable.then(|| self.service.context.state())?;
        let version = state.cluster.index_by_uuid(&self.shard.key.index)?.definition.version;
        let request = (
            self.list_view.id(),
            version,
            self.shard.ordinal,
            self.search,
            &self.params.statistics,
        );
        Some((self.shard.key.clone(), postcard::to_stdvec(&request).ok()?))
    }

    fn search(&self) -> Result<(QuerySummary, Option<ShardHits>)> {
        let (query, aggs) = (self.query(), self.search.aggs.as_ref());
        let searcher =
            &Searcher::new(self.list_view.view(), self.control, self.params.statistics.as_ref())
                .with_mapping_of(self.service, &self.shard.key)
                .until(self.until);
        let reader = HitReader { service: self.service, shard: self.shard, searcher };
        let mut collector = aggs.map(|aggs| AggCollector::new(&aggs.plan).with_analyzer(&reader));
        let hits =
            match searcher.query(&query, collector.as_mut().map(|it| it as &mut dyn Collector)) {
                Err(SearchError::TimedOut) => {
                    return Ok((QuerySummary { timed_out: true, ..QuerySummary::default() }, None));
                }
                hits => hits.map_err(engine_error)?,
            };
        let &ShardHits { total, max_score, timed_out, terminated_early, .. } = &hits;
        let mut summary = QuerySummary {
            total,
            max_score,
            timed_out,
            terminated_early,
            ..QuerySummary::default()
        };
        if let Some((aggs, collector)) = aggs.zip(collector) {
            let mut render =
                |number: usize, hit: &Hit, root| reader.top_hit(&aggs.fetch[number], hit, root);
            let finished = collector.finish(searcher).map_err(engine_error);
            match finished.and_then(|mut found| {
                found.fetch_hits(self.shard.ordinal, &mut render).map(|()| found)
            }) {
                Err(_) if matches!(self.control.check(), Err(SearchError::TimedOut)) => {
                    summary.timed_out = true
                }
                found => summary.aggs = found?,
            }
        }
        let lookups = searcher.filter_lookups();
        if lookups.hits + lookups.misses > 0 {
            self.service.count(&self.shard.key, |stats| {
                stats.filter_cache.hits += lookups.hits;
                stats.filter_cache.misses += lookups.misses;
                stats.filter_cache.added += lookups.added;
            });
        }
        Ok((summary, Some(hits)))
    }

    /// The index's query, with what differs from shard to shard.
    fn query(&self) -> Cow<'_, ShardQuery> {
        let (mut query, ordinal) = (Cow::Borrowed(&self.search.query), self.shard.ordinal);
        if let Some(last) = &self.params.resume {
            query.to_mut().after = Some(last.resume(ordinal));
        }
        if let Some(key) =
            self.params.shard_doc.and_then(|number| query.to_mut().sort.get_mut(number))
        {
            key.source = SortSource::Doc { base: i64::from(ordinal) << 32 };
        }
        query
    }
}

/// An upper estimate of the bytes that ranking takes: the engine holds twice `limit` packed hits.
pub(super) fn ranking_bytes(query: &ShardQuery, list_view: &ListView) -> usize {
    let segments = list_view.view().segments().iter();
    let docs: usize = segments.map(|segment| segment.live.live_count() as usize).sum();
    let words = match query.sort.len() {
        _ if query.collapse.is_some() => 32,
        keys @ ..=4 => keys.next_power_of_two(),
        _ => sakuin_plan::MAX_SORT_KEYS,
    };
    query.limit.saturating_mul(2).min(docs) * (words + 1) * size_of::<u64>()
}
