//! The query phase on the coordinator: merges pods' answers as they arrive, down to one page.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use sakuin_dsl::settings::SearchPhase;
use sakuin_limits::memory::Shortage;
use sakuin_plan::Statistics;

use super::fan_out::{Phase, scatter};
use super::fetch_phase::{BATCH, Page};
use super::prepare::Program;
use super::replica_selection::Weight;
use super::scope::Scope;
use crate::SearchService;
use crate::merge::{Bracket, Key, Place, Sampling, cut};
use crate::messages::{
    KeysKind, QueryAnswer, QueryCall, Round, ShardError, Source, StatisticsCall, Summary,
};
use crate::slow_log::query_times;

/// Sending a pod more keys than this costs more than the round trip that they save.
const MAX_RIVALS: usize = 128;

pub(crate) type Failures = Vec<(Place, ShardError)>;

#[derive(Default)]
pub(super) struct Found {
    pub(super) page: Page,
    pub(super) summary: Summary,
    /// Why `summary` lacks some shards' results.
    pub(super) shortage: Option<Shortage>,
    pub(super) skipped: usize,
    /// Shards that had no part in the page.
    pub(super) failures: Failures,
}

/// Fails if a shard took part in a deep page's first round and was lost before the second.
pub(super) async fn query(
    service: &Arc<SearchService>,
    scope: &mut Scope,
    program: &Program,
    deadline: Option<Instant>,
) -> Result<Found, Failures> {
    if let (found, true) = find_page(service, scope, program, deadline).await? {
        return Ok(found);
    }
    scope.forget_unpinned_lists();
    Ok(Box::pin(find_page(service, scope, &program.unrationed(), deadline)).await?.0)
}

/// Also says whether the shards' rations were enough.
async fn find_page(
    service: &Arc<SearchService>,
    scope: &mut Scope,
    program: &Program,
    deadline: Option<Instant>,
) -> Result<(Found, bool), Failures> {
    let (keys, horizon, found, tickets) = Default::default();
    let mut first = FirstRound { program, deadline, keys, horizon, found, tickets, is_page: false };
    let failures = scatter(service, scope, &mut first, program.places.clone()).await;
    let FirstRound { mut keys, horizon, mut found, tickets, is_page, .. } = first;
    let mut page = program.rules.page.clone();
    if is_page {
        page = 0..keys.len();
    } else if program.rules.is_deep() {
        let bracket = Sampling::new(page).bracket(&keys, tickets.len());
        let mut places: Vec<_> = tickets.keys().copied().collect();
        places.sort_unstable();
        let mut second = SecondRound { program, tickets, bracket, keys: Vec::new() };
        let lost = scatter(service, scope, &mut second, places).await;
        if !lost.is_empty() {
            return Err(lost);
        }
        (keys, page) = (second.keys, second.bracket.page);
    }
    let keys = cut(keys, page);
    let is_enough = found.summary.timed_out || program.is_exact(&keys, horizon.as_ref());
    found.page.keys = keys.into();
    Ok((Found { failures, ..found }, is_enough))
}

impl Scope {
    /// Lets the query run again on any copy, whichever list it has by now.
    pub(super) fn forget_unpinned_lists(&mut self) {
        for shard in self.shards.iter_mut().filter(|shard| shard.holders.is_empty()) {
            (shard.list, shard.served_by) = (None, None);
        }
    }

    /// Merges a pod's keys into `best`. Later steps may then take each key's place on trust.
    fn absorb(&mut self, program: &Program, best: &mut Vec<Key>, mut keys: Vec<Key>, limit: usize) {
        self.trace.keys += keys.len();
        keys.retain(|key| self.places().contains(&key.place));
        program.rules.order.absorb(best, keys, limit);
    }
}

struct FirstRound<'a> {
    program: &'a Program,
    deadline: Option<Instant>,
    /// The best keys so far, or for a deep page the samples.
    keys: Vec<Key>,
    horizon: Option<Key>,
    /// One pod had every shard, and `keys` are the deep page itself.
    is_page: bool,
    found: Found,
    /// For each sampled shard that has hits, what its pod keeps them under.
    tickets: HashMap<Place, u64>,
}

impl Phase for FirstRound<'_> {
    type Answer = QueryAnswer;
    type Call = QueryCall;
    const NAME: &'static str = "query";

    fn weight(&self) -> Weight {
        let has_aggs = self.program.searches.iter().flatten().any(|search| search.aggs.is_some());
        if has_aggs || self.program.rules.page.end > MAX_RIVALS {
            Weight::Heavy
        } else {
            Weight::Light
        }
    }

    fn gains_by_going_last(&self) -> bool {
        !self.program.rules.page.is_empty() && self.weight() == Weight::Light
    }

    fn call(&self, scope: &Scope, places: &[Place], is_last: bool) -> QueryCall {
        let rules = Arc::clone(&self.program.rules);
        let can_finish = is_last
            && rules.page.len() <= BATCH
            && self.tickets.is_empty()
            && self.keys.len() <= MAX_RIVALS;
        QueryCall {
            shards: scope.describe(places, |target| self.program.searches[target].clone()),
            rules,
            timeout: self
                .deadline
                .map(|deadline| deadline.saturating_duration_since(Instant::now())),
            round: if can_finish {
                Round::Last { rivals: self.keys.clone(), counted: self.found.summary.total.count }
            } else {
                Round::First
            },
        }
    }

    fn accept(&mut self, scope: &mut Scope, answer: QueryAnswer) {
        let QueryAnswer { summary, shards, keys, kind, horizon, rendered } = answer;
        let horizons = self.horizon.take().into_iter().chain(horizon);
        self.horizon = horizons.min_by(|left, right| self.program.rules.order.compare(left, right));
        scope.trace.queried(&shards);
        scope.note_slowness(SearchPhase::Query, query_times(&shards));
        for report in &shards {
            if let Some(shard) = scope.shards.get_mut(report.place as usize) {
                shard.list = Some(report.list);
            }
            self.found.skipped += usize::from(report.source == Source::Skipped);
        }
        self.found.shortage =
            self.found.shortage.or_else(|| self.found.summary.merge(summary).err());
        self.found.page.add(scope, rendered);
        match kind {
            KeysKind::Best => {}
            KeysKind::Page => self.is_page = true,
            KeysKind::Samples { ticket } => {
                let with_hits =
                    shards.iter().filter(|it| it.has_hits && scope.places().contains(&it.place));
                self.tickets.extend(with_hits.map(|report| (report.place, ticket)));
            }
        }
        scope.absorb(self.program, &mut self.keys, keys, self.program.rules.page.end);
    }
}

struct SecondRound<'a> {
    program: &'a Program,
    tickets: HashMap<Place, u64>,
    bracket: Bracket,
    keys: Vec<Key>,
}

impl Phase for SecondRound<'_> {
    type Answer = QueryAnswer;
    type Call = QueryCall;
    const NAME: &'static str = "slices";

    fn weight(&self) -> Weight {
        Weight::Heavy
    }

    fn call(&self, scope: &Scope, places: &[Place], _: bool) -> QueryCall {
        let mut tickets: Vec<_> =
            places.iter().filter_map(|it| self.tickets.get(it).copied()).collect();
        tickets.dedup();
        let ranks = places.iter().map(|place| self.bracket.ranks(*place)).collect();
        QueryCall {
            shards: scope.describe(places, |target| self.program.searches[target].clone()),
            rules: Arc::clone(&self.program.rules),
            timeout: None,
            round: Round::Slices { tickets, ranks, limit: self.bracket.page.end },
        }
    }

    fn accept(&mut self, scope: &mut Scope, answer: QueryAnswer) {
        scope.trace.queried(&answer.shards);
        scope.absorb(self.program, &mut self.keys, answer.keys, self.bracket.page.end);
    }
}

/// Makes every shard score with the statistics of all. Returns those for which no copy gave any.
pub(super) async fn share_statistics(
    service: &Arc<SearchService>,
    scope: &mut Scope,
    program: &mut Program,
) -> Failures {
    let mut round = StatisticsRound { program, statistics: Statistics::default() };
    let lost = scatter(service, scope, &mut round, program.places.clone()).await;
    Arc::make_mut(&mut program.rules).statistics = Some(round.statistics);
    lost
}

struct StatisticsRound<'a> {
    program: &'a Program,
    statistics: Statistics,
}

impl Phase for StatisticsRound<'_> {
    type Answer = Statistics;
    type Call = StatisticsCall;
    const NAME: &'static str = "dfs";

    fn weight(&self) -> Weight {
        Weight::Light
    }

    fn call(&self, scope: &Scope, places: &[Place], _: bool) -> StatisticsCall {
        StatisticsCall(scope.describe(places, |target| self.program.searches[target].clone()))
    }

    fn accept(&mut self, _: &mut Scope, answer: Statistics) {
        self.statistics.merge(answer);
    }
}
