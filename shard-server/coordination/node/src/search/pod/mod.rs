//! A pod's part in a search: it searches its own shards, merges them, and renders their hits.

mod brevity;
mod cache;
mod counters;
mod fetch;
mod frontier;
mod lanes;
mod memory;
mod meter;
mod query;
mod reader;
mod shard;
mod skip;
mod spans;
mod statistics;

use std::sync::Arc;

pub(super) use cache::Cache;
pub(super) use counters::Counters;
pub(crate) use counters::DEEP_PAGE;
pub use counters::{PhaseCounts, SearchStats};
pub(super) use lanes::admit_search;
pub(super) use memory::Memory;
use sakuin_cluster::ShardKey;
use sakuin_dsl::Error;
use sakuin_engine::search::SearchError;
use sakuin_engine::segment::View;
use sakuin_engine::shard::ListId;
pub(super) use skip::is_bounded_in_time;
pub(super) use spans::{Span, SpanTables, Spans, SpansCall};

use super::messages::{Answered, Recourse, ShardError, ShardRef, Shards};
use super::select::Place;
use crate::Node;
use crate::host::HostError;

/// An open segment list. Holding it keeps its files.
#[derive(Clone)]
pub(super) struct Listed(ListId, Arc<View>);

impl Listed {
    pub(super) fn id(&self) -> ListId {
        self.0
    }

    pub(super) fn view(&self) -> &View {
        &self.1
    }
}

/// The named list of this node's copy of a shard, or its current one.
pub(super) fn open_list(
    node: &Node,
    shard: &ShardKey,
    list: Option<ListId>,
) -> Result<Listed, ShardError> {
    let opened = match list {
        Some(list) => node.host().view_of(shard, list).map(|view| (list, view)),
        None => node.host().view(shard),
    };
    opened.map(|(list, view)| Listed(list, view)).map_err(|error| {
        let recourse =
            if matches!(error, HostError::ListGone) { Recourse::OtherCopy } else { Recourse::Wait };
        ShardError { error: error.into(), recourse }
    })
}

impl<T> Shards<T> {
    pub(super) fn open(&self, node: &Node, shard: &ShardRef) -> Result<(Listed, &T), ShardError> {
        let spec = self
            .specs
            .get(shard.spec)
            .ok_or_else(|| Error::internal("a shard came without its search"))?;
        let listed = match self.cursor {
            None => open_list(node, &shard.key, shard.list)?,
            Some(cursor) => {
                let pinned = node.searches().pins.list(cursor, &shard.key);
                pinned.filter(|it| Some(it.id()) == shard.list).ok_or_else(|| cursor.missing())?
            }
        };
        Ok((listed, spec))
    }
}

/// `running` is how many of the node's jobs belong to the search that is answering.
pub(super) fn answered<A>(
    node: &Node,
    answer: A,
    failures: Vec<(Place, ShardError)>,
    running: usize,
) -> Answered<A> {
    let queue = node.pools.search.depth() + node.pools.heavy_search.depth();
    Answered { answer, failures, queue: queue.saturating_sub(running) }
}

pub(super) fn engine_error(error: impl Into<SearchError>) -> Error {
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
