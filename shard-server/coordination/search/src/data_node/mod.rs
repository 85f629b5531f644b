//! A pod's part in a search: it searches its own shards, merges them, and renders their hits.

mod can_match;
mod cpu_meter;
mod dfs_phase;
mod fetch_phase;
mod field_bounds;
mod hit_reader;
mod inline_eligibility;
mod paging_memory;
mod query_phase;
mod request_cache;
mod scheduler;
mod shard_search;
mod sort_pruning;

use std::sync::Arc;

pub(crate) use can_match::is_bounded_in_time;
pub(crate) use field_bounds::{Span, SpanTables, Spans, SpansCall};
pub(crate) use paging_memory::Memory;
pub(crate) use request_cache::Cache;
use sakuin_cluster::ShardKey;
use sakuin_context::host_error;
use sakuin_dsl::Error;
use sakuin_engine::search::SearchError;
use sakuin_engine::segment::View;
use sakuin_engine::shard::ListId;
use sakuin_host::HostError;
pub(crate) use scheduler::admit_search;

use crate::SearchService;
use crate::merge::Place;
use crate::messages::{Answered, Recourse, ShardError, ShardRef, Shards};

/// An open segment list. Holding it keeps its files.
#[derive(Clone)]
pub(crate) struct Listed(ListId, Arc<View>);

impl Listed {
    pub(crate) fn id(&self) -> ListId {
        self.0
    }

    pub(crate) fn view(&self) -> &View {
        &self.1
    }
}

/// The named list of this node's copy of a shard, or its current one.
pub(crate) fn open_list(
    service: &SearchService,
    shard: &ShardKey,
    list: Option<ListId>,
) -> Result<Listed, ShardError> {
    let opened = match list {
        Some(list) => service.context.host().view_of(shard, list).map(|view| (list, view)),
        None => service.context.host().view(shard),
    };
    opened.map(|(list, view)| Listed(list, view)).map_err(|error| {
        let recourse =
            if matches!(error, HostError::ListGone) { Recourse::OtherCopy } else { Recourse::Wait };
        ShardError { error: host_error(error), recourse }
    })
}

impl<T> Shards<T> {
    pub(crate) fn open(
        &self,
        service: &SearchService,
        shard: &ShardRef,
    ) -> Result<(Listed, &T), ShardError> {
        let spec = self
            .specs
            .get(shard.spec)
            .ok_or_else(|| Error::internal("a shard came without its search"))?;
        let listed = match self.cursor {
            None => open_list(service, &shard.key, shard.list)?,
            Some(cursor) => {
                let pinned = service.shared.pins.list(cursor, &shard.key);
                pinned.filter(|it| Some(it.id()) == shard.list).ok_or_else(|| cursor.missing())?
            }
        };
        Ok((listed, spec))
    }
}

/// `running` is how many of the node's jobs belong to the search that is answering.
pub(crate) fn answered<A>(
    service: &SearchService,
    answer: A,
    failures: Vec<(Place, ShardError)>,
    running: usize,
) -> Answered<A> {
    let queue =
        service.context.pools().search.depth() + service.context.pools().heavy_search.depth();
    Answered { answer, failures, queue: queue.saturating_sub(running) }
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
        SearchError::Memory(shortage) => shortage.into(),
        error => Error::internal(error.to_string()),
    }
}
