//! The data node's side of a search (Quickwit's "leaf"): searches this node's shards, merges their
//! results, and renders their hits.

mod can_match;
mod cpu_meter;
mod dfs_phase;
mod fetch_phase;
mod field_bounds;
mod hit_reader;
mod inline_eligibility;
mod mapping;
mod paging_memory;
mod query_phase;
mod request_cache;
mod scheduler;
mod shard_search;
mod sort_pruning;
mod suggest_phase;

use std::sync::Arc;

pub(crate) use can_match::{can_match, requires_time_range};
pub(crate) use field_bounds::{FieldBounds, FieldBoundsCache, FieldBoundsCall, MinMax};
pub(crate) use mapping::WithMapping;
pub(crate) use paging_memory::PagingMemory;
pub(crate) use request_cache::RequestCache;
use sakuin_cluster::ShardKey;
use sakuin_context::{host_error, pool_error};
use sakuin_dsl::Error;
use sakuin_engine::search::{SearchControl, SearchError};
use sakuin_engine::segment::View;
use sakuin_engine::shard::ListId;
use sakuin_host::HostError;
pub(crate) use scheduler::admit_search;

use crate::SearchService;
use crate::merge::ShardOrdinal;
use crate::messages::{PodAnswer, RetryPolicy, ShardError, ShardRef, ShardRequests};

/// An open segment list. Holding it keeps its files.
#[derive(Clone)]
pub(crate) struct ListView(ListId, Arc<View>);

impl ListView {
    pub(crate) fn id(&self) -> ListId {
        self.0
    }

    pub(crate) fn view(&self) -> &View {
        &self.1
    }

    /// Whatever was read from columns, even an error, stands only if this succeeds afterwards.
    pub(crate) fn check_intact(&self) -> sakuin_dsl::Result<()> {
        self.1.check_intact().map_err(engine_error)
    }
}

/// Opens the given segment list of this node's copy of a shard, or its current one.
pub(crate) fn open_list(
    service: &SearchService,
    shard: &ShardKey,
    list: Option<ListId>,
) -> Result<ListView, ShardError> {
    let opened = service.context.host().search_view(shard, list);
    opened.map(|(list, view)| ListView(list, view)).map_err(|error| {
        let retry = if matches!(error, HostError::ListGone) {
            RetryPolicy::OtherCopy
        } else {
            RetryPolicy::OtherCopyOrWait
        };
        ShardError { error: host_error(error), retry }
    })
}

impl<T> ShardRequests<T> {
    pub(crate) fn open(
        &self,
        service: &SearchService,
        shard: &ShardRef,
    ) -> Result<(ListView, &T), ShardError> {
        let spec = self
            .specs
            .get(shard.spec)
            .ok_or_else(|| Error::internal("a shard came without its search"))?;
        let list_view = match self.cursor {
            None => open_list(service, &shard.key, shard.list)?,
            Some(cursor) => {
                let pinned = service.shared.pins.list(cursor, &shard.key);
                pinned.filter(|it| Some(it.id()) == shard.list).ok_or_else(|| cursor.missing())?
            }
        };
        Ok((list_view, spec))
    }
}

/// Adds the node's queue size to an answer, for replica selection. `running` is the number of jobs
/// that belong to this search, which are not counted.
pub(crate) fn pod_answer<A>(
    service: &SearchService,
    answer: A,
    failures: Vec<(ShardOrdinal, ShardError)>,
    running: usize,
) -> PodAnswer<A> {
    let queue_size =
        service.context.pools().search.depth() + service.context.pools().heavy_search.depth();
    PodAnswer { answer, failures, queue_size: queue_size.saturating_sub(running) }
}

/// Runs `work` in the `search` pool. Dropping the future cancels it.
pub(crate) async fn run_cancellable<T: Send + 'static>(
    service: &Arc<SearchService>,
    work: impl FnOnce(&SearchService, &SearchControl) -> T + Send + 'static,
) -> Result<T, Error> {
    let (owned, control) = (Arc::clone(service), SearchControl::new(None));
    let _cancel = control.cancellation().on_drop();
    let pool = &service.context.pools().search;
    pool.try_run(move || work(&owned, &control)).await.map_err(pool_error)
}

pub(crate) fn engine_error(error: impl Into<SearchError>) -> Error {
    match error.into() {
        SearchError::Invalid(reason) => Error::illegal_argument(reason),
        error @ SearchError::TimedOut => {
            Error::new(504, "search_timeout_exception", error.to_string())
        }
        error @ SearchError::AggregationMemory { .. } => {
            Error::new(429, "circuit_breaking_exception", error.to_string())
                .with("durability", "PERMANENT")
        }
        SearchError::Script(failure) => {
            sakuin_dsl::script::runtime_error(&failure.script, &failure.error)
        }
        SearchError::Memory(memory_error) => memory_error.into(),
        error => Error::internal(error.to_string()),
    }
}
