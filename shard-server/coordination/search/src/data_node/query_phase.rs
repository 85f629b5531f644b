//! The query phase on a data node: searches its shards, and merges their top hits and aggregations
//! into one reply.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use sakuin_dsl::Error;
use sakuin_dsl::settings::SearchPhase;
use sakuin_engine::search::SearchControl;
use sakuin_transport::Handle;
use tokio::runtime;

use super::fetch_phase::Renderer;
use super::inline_eligibility::{MAX_INLINE_HITS, can_run_inline};
use super::paging_memory::{PagingReservation, SavedHits};
use super::scheduler::{self, JobSize, ParallelJob, Step};
use super::shard_search::{HitList, ShardSearch, ranking_bytes};
use super::sort_pruning::SortPruner;
use super::{ListView, pod_answer};
use crate::SearchService;
use crate::merge::{HitKey, RankedHits, Sampling, ShardOrdinal, take_range};
use crate::messages::{
    IndexSearch, KeysKind, PodAnswer, PodReply, QueryAnswer, QueryCall, RenderedHits, Round,
    ShardError, ShardRef,
};
use crate::slow_log::{log_shards, query_times};

/// Ranking more hits than this is worth several threads, and counts toward the memory budget.
const MANY_HITS: usize = 1_000;

/// The inputs of a query phase. They are reused if its job restarts in the heavy pool.
struct QueryTask {
    service: Arc<SearchService>,
    call: QueryCall,
    deadline: Option<Instant>,
    /// The positions in the call of the shards to search, with their segment lists.
    open: Vec<(usize, ListView)>,
    failures: Vec<(ShardOrdinal, ShardError)>,
    /// The hits that a deep page's first round saved for its second.
    saved: Vec<SavedHits>,
    reservation: Option<Arc<PagingReservation>>,
    runtime: runtime::Handle,
}

impl Handle for QueryCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> PodReply<QueryAnswer> {
        scheduler::admit_query(service.context.pools())?;
        let specs = || self.shards.specs.iter();
        let size = if self.params.page.end <= MAX_INLINE_HITS
            && specs().all(|it| can_run_inline(it))
        {
            JobSize::Inline
        } else if specs().any(|search| search.aggs.is_some() || search.query.limit > MANY_HITS) {
            JobSize::Large
        } else {
            JobSize::Small
        };
        let task = Arc::new(QueryTask::new(Arc::clone(&service), self)?);
        let job = || QueryJob {
            task: Arc::clone(&task),
            control: task.control(),
            pruner: OnceLock::new(),
            results: Mutex::default(),
        };
        let reply = scheduler::run(service.context.pools(), size, job).await?;
        let (shards, answer) = (&task.call.shards.shards, &reply.answer);
        log_shards(&service, shards, SearchPhase::Query, query_times(&answer.shards));
        log_shards(&service, shards, SearchPhase::Fetch, answer.rendered.nanos.iter().copied());
        Ok(reply)
    }
}

impl QueryTask {
    fn new(service: Arc<SearchService>, call: QueryCall) -> Result<Self, ShardError> {
        let memory = &service.shared.paging_memory;
        let saved = match &call.round {
            Round::RankRanges { saved_ids, .. } => {
                saved_ids.iter().filter_map(|it| memory.take_saved(*it)).collect()
            }
            _ => Vec::new(),
        };
        let is_saved = |ordinal| {
            saved
                .iter()
                .flat_map(|saved: &SavedHits| &saved.lists)
                .any(|list| list.ordinal == ordinal)
        };
        let (mut open, mut failures, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (number, shard) in
            call.shards.shards.iter().enumerate().filter(|(_, it)| !is_saved(it.ordinal))
        {
            match call.shards.open(&service, shard) {
                Ok((list_view, IndexSearch { query, .. })) => {
                    bytes +=
                        if query.limit > MANY_HITS { ranking_bytes(query, &list_view) } else { 0 };
                    open.push((number, list_view));
                }
                Err(error) => failures.push((shard.ordinal, error)),
            }
        }
        let reservation = (bytes > 0).then(|| memory.reserve(bytes).map(Arc::new)).transpose()?;
        let deadline = call.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Ok(Self {
            service,
            call,
            deadline,
            open,
            failures,
            saved,
            reservation,
            runtime: runtime::Handle::current(),
        })
    }

    /// Seeds the search with the other pods' hit count and top scores, so that it can prune more.
    fn control(&self) -> SearchControl {
        let control = SearchControl::new(self.deadline).sharing(self.call.params.page.end);
        if let Round::QueryAndFetch { top_k, hit_count } = &self.call.round {
            let scores = top_k.iter().filter_map(|key| key.hit.score);
            control.follow(*hit_count, scores);
        }
        control
    }

    fn shard(&self, number: usize) -> (&ShardRef, &IndexSearch) {
        let shard = &self.call.shards.shards[number];
        (shard, &self.call.shards.specs[shard.spec])
    }
}

struct QueryJob {
    task: Arc<QueryTask>,
    control: SearchControl,
    /// Made by the first step, since it may read from the disk.
    pruner: OnceLock<Option<SortPruner>>,
    results: Mutex<ShardResults>,
}

#[derive(Default)]
struct ShardResults {
    answer: QueryAnswer,
    lists: Vec<HitList>,
    failures: Vec<(ShardOrdinal, ShardError)>,
}

impl ParallelJob for QueryJob {
    type Output = PodAnswer<QueryAnswer>;

    fn steps(&self) -> usize {
        self.task.open.len().max(1)
    }

    fn step(&self, number: usize, until: Option<Instant>) -> Step<Self::Output> {
        let QueryTask { service, call, open, .. } = &*self.task;
        let shards = open.iter().map(|(number, list_view)| (self.task.shard(*number).1, list_view));
        let pruner = self.pruner.get_or_init(|| SortPruner::new(call, shards)).as_ref();
        let (number, is_pruned) = pruner.and_then(|it| it.step(number)).unwrap_or((number, false));
        let outcome = open.get(number).map(|(number, list_view)| {
            let (shard, search) = self.task.shard(*number);
            let search = ShardSearch {
                service,
                shard,
                list_view,
                search,
                params: &call.params,
                control: &self.control,
                until,
                is_pruned,
            };
            search.run().map_err(|error| (shard.ordinal, error.into()))
        });
        if matches!(outcome, Some(Err(_))) && until.is_some_and(|until| Instant::now() >= until) {
            return Step::Interrupted;
        }
        if let (Some(pruner), Some(Ok(outcome))) = (pruner, &outcome) {
            pruner.record(outcome);
        }
        let mut results = self.results.lock();
        match outcome {
            Some(Ok(outcome)) => match results.answer.summary.merge(outcome.summary) {
                Ok(()) => {
                    results.answer.shards.push(outcome.report);
                    results.lists.extend(outcome.hits);
                }
                Err(memory_error) => results
                    .failures
                    .push((outcome.report.ordinal, Error::from(memory_error).into())),
            },
            Some(Err(failure)) => results.failures.push(failure),
            None => {}
        }
        let is_last = results.answer.shards.len() + results.failures.len() == open.len();
        if is_last {
            Step::Last(self.finish(std::mem::take(&mut results), until))
        } else {
            Step::Done
        }
    }

    fn cancel(&self) {
        self.control.cancel();
    }
}

impl QueryJob {
    fn finish(
        &self,
        ShardResults { mut answer, lists, mut failures }: ShardResults,
        until: Option<Instant>,
    ) -> PodAnswer<QueryAnswer> {
        let QueryTask { service, call, reservation, runtime, .. } = &*self.task;
        let (order, page) = (&call.params.order, call.params.page.clone());
        failures.extend_from_slice(&self.task.failures);
        let ends =
            lists.iter().filter(|list| list.is_truncated).map(|list| list.key(list.len() - 1));
        answer.truncation_bound = ends.min_by(|left, right| order.compare(left, right));
        match &call.round {
            Round::RankRanges { ranks, limit, .. } => {
                answer.keys = self.keys_in_ranges(&lists, ranks, *limit)
            }
            Round::QueryAndFetch { .. } if call.params.is_deep() && failures.is_empty() => {
                answer.keys = Sampling::new(page).page(order, &lists, |list| list.ordinal);
                answer.kind = KeysKind::Page;
                answer.rendered = self.render(&Vec::from_iter(&answer.keys), until);
            }
            _ if call.params.is_deep() => {
                answer.keys = Sampling::new(page).sample(order, &lists);
                let saved = SavedHits { lists, _reservation: reservation.clone() };
                answer.kind = KeysKind::Samples {
                    saved_id: service.shared.paging_memory.save(saved, runtime),
                };
            }
            round => {
                answer.keys = order.merge(&lists, |_| 0..usize::MAX, page.end);
                if let Round::QueryAndFetch { top_k, .. } = round
                    && !answer.keys.is_empty()
                {
                    let mut all = Vec::from_iter(top_k);
                    order.merge_into(&mut all, answer.keys.iter().collect(), page.end);
                    answer.rendered = self.render(&take_range(all, page), until);
                }
            }
        }
        pod_answer(service, answer, failures, 1)
    }

    fn keys_in_ranges(
        &self,
        searched: &[HitList],
        ranks: &[std::ops::Range<usize>],
        limit: usize,
    ) -> Vec<HitKey> {
        let QueryTask { call, saved, .. } = &*self.task;
        let lists: Vec<_> = saved.iter().flat_map(|saved| &saved.lists).chain(searched).collect();
        let ranks_of = |number: usize| {
            let position = call
                .shards
                .shards
                .binary_search_by_key(&lists[number].ordinal, |shard| shard.ordinal);
            position.ok().and_then(|position| ranks.get(position)).cloned().unwrap_or_default()
        };
        call.params.order.merge(&lists, ranks_of, limit)
    }

    /// Renders this pod's hits on the page. On an error, or at `until`, it returns none, so that the
    /// fetch phase requests them.
    fn render(&self, page: &[&HitKey], until: Option<Instant>) -> RenderedHits {
        let QueryTask { service, call, open, .. } = &*self.task;
        let mut renderer =
            Renderer::new(service, &call.params, &self.control, until, page, open.len());
        for (number, list_view) in open {
            let (shard, search) = self.task.shard(*number);
            if renderer.add(shard, list_view, &search.fetch).is_err() {
                return RenderedHits::default();
            }
        }
        renderer.finish()
    }
}
