//! What the coordinator of a search and its pods say to each other.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use sakuin_cluster::{PodName, ShardKey};
use sakuin_dsl::Error;
use sakuin_dsl::aggs::IndexAggs;
use sakuin_dsl::fetch::FetchSpec;
use sakuin_engine::shard::ListId;
use sakuin_limits::memory::{Reservation, Shortage};
use sakuin_plan::aggs::Partials;
use sakuin_plan::{DocId, ShardQuery, Statistics, Total};
use sakuin_transport::{Call, shared_bytes};
use serde::{Deserialize, Serialize};

use crate::cursor::CursorId;
use crate::merge::{Key, Order, Place};

/// From this depth, a second round costs less than sending every key before the page.
const DEEP_FROM: usize = 1_000;

/// What the shards of one index run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct IndexSearch {
    pub(crate) query: ShardQuery,
    pub(crate) aggs: Option<IndexAggs>,
    pub(crate) fetch: Arc<FetchSpec>,
    /// Whether the aggregations' results may come from the cache, and go into it.
    pub(crate) is_cacheable: bool,
}

/// What holds for every shard of a search.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Rules {
    pub(crate) order: Order,
    /// `from..from + size`.
    pub(crate) page: Range<usize>,
    /// The last key of a scroll's previous page.
    pub(crate) resume: Option<Key>,
    /// Those of all shards together, for `dfs_query_then_fetch`.
    pub(crate) statistics: Option<Statistics>,
    /// Which sort key is `_shard_doc`.
    pub(crate) shard_doc: Option<usize>,
    /// False if aggregations need even a shard where nothing matches.
    pub(crate) may_skip: bool,
    /// The statistics groups that the search counts toward.
    pub(crate) groups: Vec<String>,
}

impl Rules {
    /// Collapsing removes hits across shards, so ranks within a shard would bracket nothing.
    pub(crate) fn is_deep(&self) -> bool {
        self.page.start >= DEEP_FROM && !self.order.collapses
    }
}

/// Some shards of one pod, and what each is to run. The shards of an index share a `T`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Shards<T> {
    pub(crate) specs: Vec<Arc<T>>,
    pub(crate) shards: Vec<ShardRef>,
    /// The cursor that has pinned their lists.
    pub(crate) cursor: Option<CursorId>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ShardRef {
    pub(crate) place: Place,
    pub(crate) key: ShardKey,
    /// `None` takes the copy's current list.
    pub(crate) list: Option<ListId>,
    pub(crate) spec: usize,
}

pub(crate) type PodReply<A> = Result<Answered<A>, ShardError>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Answered<A> {
    /// Covers every shard that was asked for and is not among the failures.
    pub(crate) answer: A,
    pub(crate) failures: Vec<(Place, ShardError)>,
    /// The other searches that the pod has running or waiting.
    pub(crate) queue: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ShardError {
    pub(crate) error: Error,
    pub(crate) recourse: Recourse,
}

/// What the coordinator can do about a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Recourse {
    /// Every copy would say the same.
    None,
    /// The pod did not answer. Ask another copy.
    Unreachable,
    OtherCopy,
    /// Ask another copy, and failing that this one again soon.
    Wait,
}

impl ShardError {
    pub(crate) fn unreachable(pod: &PodName, why: impl Display) -> Self {
        let error = Error::new(503, "node_not_connected_exception", format!("[{pod}] {why}"));
        Self { error, recourse: Recourse::Unreachable }
    }

    pub(crate) fn no_copy() -> Self {
        let reason = "no copy of the shard is available";
        let error = Error::new(503, "no_shard_available_action_exception", reason);
        Self { error, recourse: Recourse::Unreachable }
    }
}

impl From<Error> for ShardError {
    fn from(error: Error) -> Self {
        let is_the_copys = matches!(error.status(), 404 | 429 | 500..=503);
        Self { error, recourse: if is_the_copys { Recourse::OtherCopy } else { Recourse::None } }
    }
}

/// Asks for term statistics, so that every shard scores as one shard would.
#[derive(Serialize, Deserialize)]
pub(crate) struct StatisticsCall(pub(crate) Shards<IndexSearch>);

impl Call for StatisticsCall {
    const NAME: &'static str = "search.statistics";
    type Reply = PodReply<Statistics>;
}

/// The query phase.
#[derive(Serialize, Deserialize)]
pub(crate) struct QueryCall {
    pub(crate) shards: Shards<IndexSearch>,
    pub(crate) rules: Arc<Rules>,
    /// What is left of the request's `timeout`.
    pub(crate) timeout: Option<Duration>,
    pub(crate) round: Round,
}

impl Call for QueryCall {
    const NAME: &'static str = "search.query";
    type Reply = PodReply<QueryAnswer>;
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Round {
    /// The pod's best keys, or for a deep page its samples.
    First,
    /// As `First`, given the other shards' best keys and total. The pod can then tell which of its
    /// hits are on the page, and sends those along. A deep page comes here only with no others.
    Last { rivals: Vec<Key>, counted: u64 },
    /// A deep page's second round: these ranks of each shard, from the lists kept under the tickets.
    Slices { tickets: Vec<u64>, ranks: Vec<Range<usize>>, limit: usize },
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct QueryAnswer {
    pub(crate) summary: Summary,
    pub(crate) shards: Vec<ShardReport>,
    /// Sorted.
    pub(crate) keys: Vec<Key>,
    pub(crate) kind: KeysKind,
    /// The first key past which a shard may have hits that it was not asked to rank.
    pub(crate) horizon: Option<Key>,
    pub(crate) rendered: Rendered,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) enum KeysKind {
    #[default]
    Best,
    Samples {
        ticket: u64,
    },
    /// The deep page itself.
    Page,
}

/// A coordinator reserves so much for the shards' buckets before it asks for them.
pub(crate) const PARTIALS_BYTES: usize = 2 << 20;

/// All that a query phase finds besides hits.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(crate) total: Total,
    pub(crate) max_score: Option<f32>,
    pub(crate) timed_out: bool,
    pub(crate) terminated_early: bool,
    pub(crate) aggs: Partials,
    /// For `aggs`.
    #[serde(skip)]
    pub(crate) memory: Reservation,
}

impl Summary {
    /// Fails, and changes nothing, if the node has no room for the aggregations' results.
    pub(crate) fn merge(&mut self, other: Self) -> Result<(), Shortage> {
        drop(other.memory);
        let both = self.aggs.heap_bytes() + other.aggs.heap_bytes();
        self.memory.cover(both.saturating_sub(PARTIALS_BYTES))?;
        self.total.count += other.total.count;
        self.total.is_lower_bound |= other.total.is_lower_bound;
        self.max_score = self.max_score.into_iter().chain(other.max_score).reduce(f32::max);
        self.timed_out |= other.timed_out;
        self.terminated_early |= other.terminated_early;
        self.aggs.merge(other.aggs);
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ShardReport {
    pub(crate) place: Place,
    pub(crate) list: ListId,
    pub(crate) has_hits: bool,
    pub(crate) source: Source,
    pub(crate) nanos: u64,
}

/// How a shard came by its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Searched,
    Cached,
    /// Its column bounds showed that nothing could match, or reach the page.
    Skipped,
}

/// The fetch phase.
#[derive(Serialize, Deserialize)]
pub(crate) struct FetchCall {
    pub(crate) shards: Shards<FetchSpec>,
    /// In the order of the page.
    pub(crate) keys: Vec<Key>,
    pub(crate) rules: Arc<Rules>,
}

impl Call for FetchCall {
    const NAME: &'static str = "search.fetch";
    type Reply = PodReply<Rendered>;
}

/// Hits as the client will see them. If they are large, only each shard's first few are here.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Rendered {
    #[serde(with = "shared_bytes")]
    pub(crate) json: Bytes,
    /// Each hit's address, and where it lies in `json`.
    pub(crate) hits: Vec<((Place, DocId), Range<usize>)>,
    /// The nanoseconds that each shard took.
    pub(crate) nanos: Vec<(Place, u64)>,
}
