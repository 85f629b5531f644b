//! The query phase of one shard: skipped, answered from the cache, or searched.

use std::borrow::Cow;
use std::time::Instant;

use sakuin_dsl::Result;
use sakuin_engine::aggs::AggCollector;
use sakuin_engine::search::{Collector, Control, SearchError, Searcher, ShardHits};
use sakuin_plan::{Hit, ShardQuery, SortSource, Total};

use super::can_match::can_match;
use super::hit_reader::Reader;
use super::request_cache::CacheKey;
use super::{Listed, engine_error};
use crate::SearchService;
use crate::merge::{Key, Place, Ranked};
use crate::messages::{IndexSearch, Rules, ShardRef, ShardReport, Source, Summary};

/// One shard's best hits.
pub(super) struct HitList {
    pub(super) place: Place,
    /// The shard has filled a ration that is shorter than the page is deep.
    pub(super) is_cut_off: bool,
    hits: ShardHits,
}

impl Ranked for HitList {
    fn len(&self) -> usize {
        self.hits.len()
    }

    fn key(&self, rank: usize) -> Key {
        Key { place: self.place, hit: self.hits.hit(rank) }
    }
}

pub(super) struct ShardSearch<'a> {
    pub(super) service: &'a SearchService,
    pub(super) shard: &'a ShardRef,
    pub(super) listed: &'a Listed,
    pub(super) search: &'a IndexSearch,
    pub(super) rules: &'a Rules,
    pub(super) control: &'a Control,
    /// When to give up, if the search is to be moved to another thread.
    pub(super) until: Option<Instant>,
    /// Other shards have filled the page and the count.
    pub(super) is_needless: bool,
}

pub(super) struct Outcome {
    pub(super) report: ShardReport,
    pub(super) summary: Summary,
    /// `None` if there are no hits.
    pub(super) hits: Option<HitList>,
}

impl ShardSearch<'_> {
    pub(super) fn run(&self) -> Result<Outcome> {
        let started = Instant::now();
        let (source, summary, hits) = self.answer()?;
        let nanos = started.elapsed().as_nanos() as u64;
        if source != Source::Skipped {
            self.service.count(&self.shard.key, |stats| {
                stats.count(&self.rules.groups, |it| {
                    (it.queries, it.query_nanos) = (it.queries + 1, it.query_nanos + nanos)
                });
                stats.deep_pages += u64::from(self.rules.page.start >= sakuin_stats::DEEP_PAGE);
                stats.cache_hits += u64::from(source == Source::Cached);
                stats.cache_misses +=
                    u64::from(source == Source::Searched && self.search.is_cacheable);
            });
        }
        let place = self.shard.place;
        let hits = hits.filter(|hits| !hits.is_empty()).map(|hits| {
            let is_cut_off = (self.search.query.limit..self.rules.page.end).contains(&hits.len());
            HitList { place, is_cut_off, hits }
        });
        let report =
            ShardReport { place, list: self.listed.id(), has_hits: hits.is_some(), source, nanos };
        Ok(Outcome { report, summary, hits })
    }

    fn answer(&self) -> Result<(Source, Summary, Option<ShardHits>)> {
        if self.is_needless {
            let total = Total { count: 0, is_lower_bound: true };
            return Ok((Source::Skipped, Summary { total, ..Summary::default() }, None));
        }
        if self.rules.may_skip && !can_match(&self.search.query.plan, self.listed.view()) {
            return Ok((Source::Skipped, Summary::default(), None));
        }
        let (cache, key) = (&self.service.shared.cache, self.cache_key());
        let cached = key.as_ref().and_then(|key| cache.get(key));
        if let Some(summary) = cached.and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
            return Ok((Source::Cached, summary, None));
        }
        let (summary, hits) = self.search()?;
        if let Some(key) = key.filter(|_| !summary.timed_out)
            && let Ok(bytes) = postcard::to_stdvec(&summary)
        {
            cache.put(key, bytes);
        }
        Ok((Source::Searched, summary, hits))
    }

    /// All that the summary depends on. The mapping's version is there for `top_hits`.
    fn cache_key(&self) -> Option<CacheKey> {
        let state = self.search.is_cacheable.then(|| self.service.context.state())?;
        let version = state.cluster.index_by_uuid(&self.shard.key.index)?.definition.version;
        let request =
            (self.listed.id(), version, self.shard.place, self.search, &self.rules.statistics);
        Some((self.shard.key.clone(), postcard::to_stdvec(&request).ok()?))
    }

    fn search(&self) -> Result<(Summary, Option<ShardHits>)> {
        let (query, aggs) = (self.query(), self.search.aggs.as_ref());
        let searcher =
            &Searcher::new(self.listed.view(), self.control, self.rules.statistics.as_ref())
                .until(self.until);
        let mut collector = aggs.map(|aggs| AggCollector::new(&aggs.plan));
        let hits =
            match searcher.query(&query, collector.as_mut().map(|it| it as &mut dyn Collector)) {
                Err(SearchError::TimedOut) => {
                    return Ok((Summary { timed_out: true, ..Summary::default() }, None));
                }
                hits => hits.map_err(engine_error)?,
            };
        let &ShardHits { total, max_score, timed_out, terminated_early, .. } = &hits;
        let mut summary =
            Summary { total, max_score, timed_out, terminated_early, ..Summary::default() };
        if let Some((aggs, collector)) = aggs.zip(collector) {
            let reader = Reader { service: self.service, shard: self.shard, searcher };
            let mut render =
                |number: usize, hit: &Hit, root| reader.top_hit(&aggs.fetch[number], hit, root);
            let finished = collector.finish(searcher).map_err(engine_error);
            match finished.and_then(|mut found| {
                found.fetch_hits(self.shard.place, &mut render).map(|()| found)
            }) {
                Err(_) if matches!(self.control.check(), Err(SearchError::TimedOut)) => {
                    summary.timed_out = true
                }
                found => summary.aggs = found?,
            }
        }
        Ok((summary, Some(hits)))
    }

    /// The index's query, with what differs from shard to shard.
    fn query(&self) -> Cow<'_, ShardQuery> {
        let (mut query, place) = (Cow::Borrowed(&self.search.query), self.shard.place);
        if let Some(last) = &self.rules.resume {
            query.to_mut().after = Some(last.resume(place));
        }
        if let Some(key) =
            self.rules.shard_doc.and_then(|number| query.to_mut().sort.get_mut(number))
        {
            key.source = SortSource::Doc { base: i64::from(place) << 32 };
        }
        query
    }
}

/// An upper estimate of the bytes that ranking takes: the engine holds twice `limit` packed hits.
pub(super) fn ranking_bytes(query: &ShardQuery, listed: &Listed) -> usize {
    let segments = listed.view().segments().iter();
    let docs: usize = segments.map(|segment| segment.live.live_count() as usize).sum();
    let words = match query.sort.len() {
        _ if query.collapse.is_some() => 32,
        keys @ ..=4 => keys.next_power_of_two(),
        _ => sakuin_plan::MAX_SORT_KEYS,
    };
    query.limit.saturating_mul(2).min(docs) * (words + 1) * size_of::<u64>()
}
