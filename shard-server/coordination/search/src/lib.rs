//! Searches across shards and pods. `docs/scaling.md` explains the design.
//!
//! - `coordinator` runs on the node that took the request: it picks copies, runs the query and
//!   fetch phases, and merges what pods send.
//! - `pod` answers for one node's shards, and merges them before it replies.
//! - `select` is the merging and paging arithmetic that both use.
//! - `cursor` has scrolls and points in time.

mod coordinator;
mod cursor;
mod data_node;
mod describe;
mod explain;
mod merge;
mod messages;
mod slow_log;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

pub use coordinator::{
    Preference, Search, SearchOptions, SearchResponse, Selection, ShardFailure, ShardsSummary,
};
pub use cursor::{
    CursorKind, OpenPointInTime, PointInTime, Scan, ScanRequest, ScannedDoc, read_any_cursor,
};
pub use explain::Explained;
use sakuin_cluster::{PodName, ShardKey};
use sakuin_context::{NodeContext, NodeService};
use sakuin_documents::DocumentService;
use sakuin_state::Permit;
use sakuin_stats::{Counters, SearchGauges, SearchStats};
use sakuin_transport::{AnswersCalls, CallVisitor, Handlers};

/// What a node keeps between searches.
pub struct SearchState {
    ranking: coordinator::Ranking,
    renewals: cursor::Renewals,
    pins: cursor::Pins,
    memory: data_node::Memory,
    cache: data_node::Cache,
    spans: data_node::SpanTables,
    timelines: coordinator::Timelines,
}

impl SearchState {
    pub fn new(paging_memory: usize) -> Self {
        Self {
            ranking: Default::default(),
            renewals: Default::default(),
            pins: Default::default(),
            memory: data_node::Memory::new(paging_memory),
            cache: Default::default(),
            spans: Default::default(),
            timelines: Default::default(),
        }
    }
}

impl SearchGauges for SearchState {
    fn read(&self, shard: &ShardKey, stats: &mut SearchStats) {
        stats.scrolls = self.pins.count(shard, CursorKind::Scroll) as u64;
        stats.points_in_time = self.pins.count(shard, CursorKind::PointInTime) as u64;
        stats.cache_bytes = self.cache.bytes_of(shard) as u64;
    }
}

/// Runs searches, as their coordinator and on this pod's shards.
pub struct SearchService {
    context: NodeContext,
    /// For `terms` queries that look their values up in a document.
    documents: Arc<DocumentService>,
    counters: Arc<Counters>,
    shared: Arc<SearchState>,
}

impl SearchService {
    /// Starts answering other nodes.
    pub fn start(
        context: NodeContext,
        documents: Arc<DocumentService>,
        counters: Arc<Counters>,
        shared: Arc<SearchState>,
        handlers: &mut Handlers,
    ) -> Arc<Self> {
        let service = Arc::new(Self { context, documents, counters, shared });
        handlers.add_service(&service);
        service
    }

    /// Forgets this node's cached aggregations of some shards.
    pub fn clear_cache(&self, is_cleared: impl Fn(&ShardKey) -> bool) {
        self.shared.cache.clear(is_cleared);
    }

    fn count(&self, shard: &ShardKey, change: impl Fn(&mut SearchStats)) {
        self.counters.searches.record(&self.context, shard, change);
    }
}

impl NodeService for SearchService {
    fn context(&self) -> &NodeContext {
        &self.context
    }

    fn clone_with_permit(&self, permit: Option<&Permit>) -> Self {
        Self {
            context: self.context.with_permit(permit),
            documents: self.documents.with_permit(permit),
            counters: self.counters.clone(),
            shared: self.shared.clone(),
        }
    }
}

impl AnswersCalls for SearchService {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<messages::StatisticsCall>();
        visitor.visit::<messages::QueryCall>();
        visitor.visit::<messages::FetchCall>();
        visitor.visit::<data_node::SpansCall>();
        visitor.visit::<explain::ExplainCall>();
        cursor::visit_calls(visitor);
    }
}

fn is_up(service: &SearchService, pod: &PodName) -> bool {
    pod == service.context.name() || service.context.host().is_live(pod)
}

fn now_millis() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
