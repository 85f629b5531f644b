//! The query phase on the coordinator: merges the data nodes' top hits and aggregations as they
//! arrive, and selects the requested page. A deep page takes two rounds.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use sakuin_dsl::settings::SearchPhase;
use sakuin_limits::memory::BudgetError;

use super::fan_out::{Phase, fan_out};
use super::fetch_phase::{FETCH_BATCH_SIZE, Page};
use super::prepare::CompiledSearch;
use super::replica_selection::CostClass;
use super::scope::SearchScope;
use crate::SearchService;
use crate::merge::{HitKey, PageBounds, Sampling, ShardOrdinal, take_range};
use crate::messages::{
    KeysKind, QueryAnswer, QueryCall, QuerySummary, ResultSource, Round, ShardError,
};
use crate::slow_log::query_times;

/// Sending a pod more keys than this costs more than the round trip that they save.
const MAX_TOP_K_SENT: usize = 128;

pub(crate) type Failures = Vec<(ShardOrdinal, ShardError)>;

#[derive(Default)]
pub(super) struct QueryPhaseResult {
    pub(super) page: Page,
    pub(super) summary: QuerySummary,
    /// Set if `summary` lacks some shards' aggregations because they exceeded the memory budget.
    pub(super) memory_error: Option<BudgetError>,
    pub(super) skipped: usize,
    /// Shards that failed, and so contributed nothing to the page.
    pub(super) failures: Failures,
}

/// Runs the query phase, and again without per-shard limits if they truncated the page. Fails if a
/// shard answered a deep page's first round but not its second.
pub(super) async fn run_query_phase(
    service: &Arc<SearchService>,
    scope: &mut SearchScope,
    compiled: &CompiledSearch,
    deadline: Option<Instant>,
) -> Result<QueryPhaseResult, Failures> {
    if let (result, true) = find_page(service, scope, compiled, deadline).await? {
        return Ok(result);
    }
    scope.forget_unpinned_lists();
    Ok(Box::pin(find_page(service, scope, &compiled.without_shard_limits(), deadline)).await?.0)
}

/// Also returns whether the per-shard limits were high enough for the page to be exact.
async fn find_page(
    service: &Arc<SearchService>,
    scope: &mut SearchScope,
    compiled: &CompiledSearch,
    deadline: Option<Instant>,
) -> Result<(QueryPhaseResult, bool), Failures> {
    let (keys, truncation_bound, result, saved_ids) = Default::default();
    let mut first = FirstRound {
        compiled,
        deadline,
        keys,
        truncation_bound,
        result,
        saved_ids,
        is_page: false,
    };
    let failures = fan_out(service, scope, &mut first, compiled.ordinals.clone()).await;
    let FirstRound { mut keys, truncation_bound, mut result, saved_ids, is_page, .. } = first;
    let mut page = compiled.params.page.clone();
    if is_page {
        page = 0..keys.len();
    } else if compiled.params.is_deep() {
        let page_bounds = Sampling::new(page).page_bounds(&keys, saved_ids.len());
        let mut ordinals: Vec<_> = saved_ids.keys().copied().collect();
        ordinals.sort_unstable();
        let mut second = SecondRound { compiled, saved_ids, page_bounds, keys: Vec::new() };
        let failed = fan_out(service, scope, &mut second, ordinals).await;
        if !failed.is_empty() {
            return Err(failed);
        }
        (keys, page) = (second.keys, second.page_bounds.page);
    }
    let keys = take_range(keys, page);
    let is_enough = result.summary.timed_out || compiled.is_exact(&keys, truncation_bound.as_ref());
    result.page.keys = keys.into();
    Ok((QueryPhaseResult { failures, ..result }, is_enough))
}

impl SearchScope {
    /// Lets the query run again on any copy, with that copy's current segment list.
    pub(super) fn forget_unpinned_lists(&mut self) {
        for shard in self.shards.iter_mut().filter(|shard| shard.holders.is_empty()) {
            (shard.list, shard.served_by) = (None, None);
        }
    }

    /// Merges a pod's keys into `best`. Keys with an unknown shard ordinal are dropped, so later
    /// steps can index by ordinal without checking.
    fn merge_keys(
        &mut self,
        compiled: &CompiledSearch,
        best: &mut Vec<HitKey>,
        mut keys: Vec<HitKey>,
        limit: usize,
    ) {
        self.profiler.keys += keys.len();
        keys.retain(|key| self.ordinals().contains(&key.ordinal));
        compiled.params.order.merge_into(best, keys, limit);
    }
}

struct FirstRound<'a> {
    compiled: &'a CompiledSearch,
    deadline: Option<Instant>,
    /// The best keys so far, or for a deep page the samples.
    keys: Vec<HitKey>,
    truncation_bound: Option<HitKey>,
    /// One pod had every shard, and `keys` are the deep page itself.
    is_page: bool,
    result: QueryPhaseResult,
    /// For each sampled shard that has hits, the id under which its pod saved them.
    saved_ids: HashMap<ShardOrdinal, u64>,
}

impl Phase for FirstRound<'_> {
    type Answer = QueryAnswer;
    type Call = QueryCall;
    const NAME: &'static str = "query";

    fn cost_class(&self) -> CostClass {
        let has_aggs = self.compiled.searches.iter().flatten().any(|search| search.aggs.is_some());
        if has_aggs || self.compiled.params.page.end > MAX_TOP_K_SENT {
            CostClass::Heavy
        } else {
            CostClass::Light
        }
    }

    fn can_save_round_trip(&self) -> bool {
        !self.compiled.params.page.is_empty() && self.cost_class() == CostClass::Light
    }

    fn call(&self, scope: &SearchScope, ordinals: &[ShardOrdinal], is_last: bool) -> QueryCall {
        let params = Arc::clone(&self.compiled.params);
        let can_finish = is_last
            && params.page.len() <= FETCH_BATCH_SIZE
            && self.saved_ids.is_empty()
            && self.keys.len() <= MAX_TOP_K_SENT;
        QueryCall {
            shards: scope.shard_requests(ordinals, |target| self.compiled.searches[target].clone()),
            params,
            timeout: self
                .deadline
                .map(|deadline| deadline.saturating_duration_since(Instant::now())),
            round: if can_finish {
                Round::QueryAndFetch {
                    top_k: self.keys.clone(),
                    hit_count: self.result.summary.total.count,
                }
            } else {
                Round::First
            },
        }
    }

    fn accept(&mut self, scope: &mut SearchScope, answer: QueryAnswer) {
        let QueryAnswer { summary, shards, keys, kind, truncation_bound, rendered } = answer;
        let bounds = self.truncation_bound.take().into_iter().chain(truncation_bound);
        self.truncation_bound =
            bounds.min_by(|left, right| self.compiled.params.order.compare(left, right));
        scope.profiler.queried(&shards);
        scope.record_slow_log_level(SearchPhase::Query, query_times(&shards));
        for report in &shards {
            if let Some(shard) = scope.shards.get_mut(report.ordinal as usize) {
                shard.list = Some(report.list);
            }
            self.result.skipped += usize::from(report.source == ResultSource::Skipped);
        }
        self.result.memory_error =
            self.result.memory_error.or_else(|| self.result.summary.merge(summary).err());
        self.result.page.add(scope, rendered);
        match kind {
            KeysKind::TopK => {}
            KeysKind::Page => self.is_page = true,
            KeysKind::Samples { saved_id } => {
                let with_hits = shards
                    .iter()
                    .filter(|it| it.has_hits && scope.ordinals().contains(&it.ordinal));
                self.saved_ids.extend(with_hits.map(|report| (report.ordinal, saved_id)));
            }
        }
        scope.merge_keys(self.compiled, &mut self.keys, keys, self.compiled.params.page.end);
    }
}

struct SecondRound<'a> {
    compiled: &'a CompiledSearch,
    saved_ids: HashMap<ShardOrdinal, u64>,
    page_bounds: PageBounds,
    keys: Vec<HitKey>,
}

impl Phase for SecondRound<'_> {
    type Answer = QueryAnswer;
    type Call = QueryCall;
    const NAME: &'static str = "slices";

    fn cost_class(&self) -> CostClass {
        CostClass::Heavy
    }

    fn call(&self, scope: &SearchScope, ordinals: &[ShardOrdinal], _: bool) -> QueryCall {
        let mut saved_ids: Vec<_> =
            ordinals.iter().filter_map(|it| self.saved_ids.get(it).copied()).collect();
        saved_ids.dedup();
        let ranks = ordinals.iter().map(|ordinal| self.page_bounds.ranks(*ordinal)).collect();
        QueryCall {
            shards: scope.shard_requests(ordinals, |target| self.compiled.searches[target].clone()),
            params: Arc::clone(&self.compiled.params),
            timeout: None,
            round: Round::RankRanges { saved_ids, ranks, limit: self.page_bounds.page.end },
        }
    }

    fn accept(&mut self, scope: &mut SearchScope, answer: QueryAnswer) {
        scope.profiler.queried(&answer.shards);
        scope.merge_keys(self.compiled, &mut self.keys, answer.keys, self.page_bounds.page.end);
    }
}
