//! The query phase on a pod: searches its shards, and merges them into one answer.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use sakuin_dsl::Error;
use sakuin_dsl::settings::SearchPhase;
use sakuin_engine::search::Control;
use sakuin_transport::Handle;
use tokio::runtime;

use super::fetch_phase::Renderer;
use super::inline_eligibility::{MOST_HITS, is_brief};
use super::paging_memory::{Kept, Reservation};
use super::scheduler::{self, Size, Step, Work};
use super::shard_search::{HitList, ShardSearch, ranking_bytes};
use super::sort_pruning::Frontier;
use super::{Listed, answered};
use crate::SearchService;
use crate::merge::{Key, Place, Ranked, Sampling, cut};
use crate::messages::{
    Answered, IndexSearch, KeysKind, PodReply, QueryAnswer, QueryCall, Rendered, Round, ShardError,
    ShardRef,
};
use crate::slow_log::{log_shards, query_times};

/// Ranking more hits than this is worth several threads, and counts toward the memory budget.
const MANY_HITS: usize = 1_000;

/// What stays the same if the work starts over in the heavy pool.
struct Task {
    service: Arc<SearchService>,
    call: QueryCall,
    deadline: Option<Instant>,
    /// The positions in the call of the shards to search, with their lists.
    open: Vec<(usize, Listed)>,
    failures: Vec<(Place, ShardError)>,
    /// What a deep page's first round left here for its second.
    kept: Vec<Kept>,
    reservation: Option<Arc<Reservation>>,
    runtime: runtime::Handle,
}

impl Handle for QueryCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> PodReply<QueryAnswer> {
        scheduler::admit_query(service.context.pools())?;
        let specs = || self.shards.specs.iter();
        let size = if specs().any(|search| search.aggs.is_some() || search.query.limit > MANY_HITS)
        {
            Size::Large
        } else if self.rules.page.end <= MOST_HITS && specs().all(|search| is_brief(search)) {
            Size::Brief
        } else {
            Size::Small
        };
        let task = Arc::new(Task::new(Arc::clone(&service), self)?);
        let job = || Job {
            task: Arc::clone(&task),
            control: task.control(),
            frontier: OnceLock::new(),
            found: Mutex::default(),
        };
        let reply = scheduler::run(service.context.pools(), size, job).await?;
        let (shards, answer) = (&task.call.shards.shards, &reply.answer);
        log_shards(&service, shards, SearchPhase::Query, query_times(&answer.shards));
        log_shards(&service, shards, SearchPhase::Fetch, answer.rendered.nanos.iter().copied());
        Ok(reply)
    }
}

impl Task {
    fn new(service: Arc<SearchService>, call: QueryCall) -> Result<Self, ShardError> {
        let memory = &service.shared.memory;
        let kept = match &call.round {
            Round::Slices { tickets, .. } => {
                tickets.iter().filter_map(|it| memory.claim(*it)).collect()
            }
            _ => Vec::new(),
        };
        let is_kept =
            |place| kept.iter().flat_map(|kept: &Kept| &kept.lists).any(|list| list.place == place);
        let (mut open, mut failures, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (number, shard) in
            call.shards.shards.iter().enumerate().filter(|(_, it)| !is_kept(it.place))
        {
            match call.shards.open(&service, shard) {
                Ok((listed, IndexSearch { query, .. })) => {
                    bytes +=
                        if query.limit > MANY_HITS { ranking_bytes(query, &listed) } else { 0 };
                    open.push((number, listed));
                }
                Err(error) => failures.push((shard.place, error)),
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
            kept,
            reservation,
            runtime: runtime::Handle::current(),
        })
    }

    /// What other pods have found spares this one some counting and scoring.
    fn control(&self) -> Control {
        let control = Control::new(self.deadline).sharing(self.call.rules.page.end);
        if let Round::Last { rivals, counted } = &self.call.round {
            let scores = rivals.iter().filter_map(|key| key.hit.score);
            control.follow(*counted, scores);
        }
        control
    }

    fn shard(&self, number: usize) -> (&ShardRef, &IndexSearch) {
        let shard = &self.call.shards.shards[number];
        (shard, &self.call.shards.specs[shard.spec])
    }
}

struct Job {
    task: Arc<Task>,
    control: Control,
    /// Made by the first step, since it may read from the disk.
    frontier: OnceLock<Option<Frontier>>,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    answer: QueryAnswer,
    lists: Vec<HitList>,
    failures: Vec<(Place, ShardError)>,
}

impl Work for Job {
    type Output = Answered<QueryAnswer>;

    fn steps(&self) -> usize {
        self.task.open.len().max(1)
    }

    fn step(&self, number: usize, until: Option<Instant>) -> Step<Self::Output> {
        let Task { service, call, open, .. } = &*self.task;
        let shards = open.iter().map(|(number, listed)| (self.task.shard(*number).1, listed));
        let frontier = self.frontier.get_or_init(|| Frontier::new(call, shards)).as_ref();
        let (number, is_needless) =
            frontier.and_then(|it| it.step(number)).unwrap_or((number, false));
        let outcome = open.get(number).map(|(number, listed)| {
            let (shard, search) = self.task.shard(*number);
            let search = ShardSearch {
                service,
                shard,
                listed,
                search,
                rules: &call.rules,
                control: &self.control,
                until,
                is_needless,
            };
            search.run().map_err(|error| (shard.place, error.into()))
        });
        if matches!(outcome, Some(Err(_))) && until.is_some_and(|until| Instant::now() >= until) {
            return Step::GivenUp;
        }
        if let (Some(frontier), Some(Ok(outcome))) = (frontier, &outcome) {
            frontier.note(outcome);
        }
        let mut found = self.found.lock();
        match outcome {
            Some(Ok(outcome)) => match found.answer.summary.merge(outcome.summary) {
                Ok(()) => {
                    found.answer.shards.push(outcome.report);
                    found.lists.extend(outcome.hits);
                }
                Err(shortage) => {
                    found.failures.push((outcome.report.place, Error::from(shortage).into()))
                }
            },
            Some(Err(failure)) => found.failures.push(failure),
            None => {}
        }
        let is_last = found.answer.shards.len() + found.failures.len() == open.len();
        if is_last { Step::Last(self.finish(std::mem::take(&mut found))) } else { Step::Done }
    }

    fn cancel(&self) {
        self.control.cancel();
    }
}

impl Job {
    fn finish(&self, Found { mut answer, lists, mut failures }: Found) -> Answered<QueryAnswer> {
        let Task { service, call, reservation, runtime, .. } = &*self.task;
        let (order, page) = (&call.rules.order, call.rules.page.clone());
        failures.extend_from_slice(&self.task.failures);
        let ends = lists.iter().filter(|list| list.is_cut_off).map(|list| list.key(list.len() - 1));
        answer.horizon = ends.min_by(|left, right| order.compare(left, right));
        match &call.round {
            Round::Slices { ranks, limit, .. } => answer.keys = self.slices(&lists, ranks, *limit),
            Round::Last { .. } if call.rules.is_deep() && failures.is_empty() => {
                answer.keys = Sampling::new(page).page(order, &lists, |list| list.place);
                answer.kind = KeysKind::Page;
                answer.rendered = self.render(&answer.keys);
            }
            _ if call.rules.is_deep() => {
                answer.keys = Sampling::new(page).sample(order, &lists);
                let kept = Kept { lists, _reservation: reservation.clone() };
                answer.kind =
                    KeysKind::Samples { ticket: service.shared.memory.keep(kept, runtime) };
            }
            round => {
                answer.keys = order.merge(&lists, |_| 0..usize::MAX, page.end);
                if let Round::Last { rivals, .. } = round
                    && !answer.keys.is_empty()
                {
                    let mut all = rivals.clone();
                    order.absorb(&mut all, answer.keys.clone(), page.end);
                    answer.rendered = self.render(&cut(all, page));
                }
            }
        }
        answered(service, answer, failures, 1)
    }

    fn slices(
        &self,
        searched: &[HitList],
        ranks: &[std::ops::Range<usize>],
        limit: usize,
    ) -> Vec<Key> {
        let Task { call, kept, .. } = &*self.task;
        let lists: Vec<_> = kept.iter().flat_map(|kept| &kept.lists).chain(searched).collect();
        let ranks_of = |number: usize| {
            let asked =
                call.shards.shards.binary_search_by_key(&lists[number].place, |shard| shard.place);
            asked.ok().and_then(|asked| ranks.get(asked)).cloned().unwrap_or_default()
        };
        call.rules.order.merge(&lists, ranks_of, limit)
    }

    /// This pod's hits on the page. If one fails, the fetch phase will ask for it and be told why.
    fn render(&self, page: &[Key]) -> Rendered {
        let Task { service, call, open, .. } = &*self.task;
        let mut renderer = Renderer::new(service, &call.rules, &self.control, page, open.len());
        for (number, listed) in open {
            let (shard, search) = self.task.shard(*number);
            if renderer.add(shard, listed, &search.fetch).is_err() {
                return Rendered::default();
            }
        }
        renderer.finish()
    }
}
