//! Distributed search: runs the query and fetch phases across shards and pods.
//! `docs/internals/search.md` explains the design.
//!
//! - `coordinator` runs on the node that took the request: it picks copies, runs the phases, and
//!   merges the replies.
//! - `data_node` searches one node's shards, and merges their results before it replies.
//! - `messages` has the calls between the two.
//! - `merge` has the top-k merging and paging that both use.
//! - `cursor` has scrolls and points in time.
//! - `inspect` asks shards about a field, for `_terms_enum` and `_field_caps`.

mod coordinator;
mod cursor;
mod data_node;
mod describe;
mod explain;
mod inspect;
mod merge;
mod messages;
mod slow_log;
mod trial;

use std::sync::Arc;

pub use coordinator::{
    Preference, Search, SearchOptions, SearchResponse, ShardFailure, ShardSelection, ShardsSummary,
};
pub use cursor::{
    CursorKind, OpenPointInTime, PointInTime, Scan, ScanRequest, ScannedDoc, fuzz_cursor_id,
};
pub use explain::ExplainedDoc;
pub use inspect::{DiskUsage, EnumeratedTerms, FieldPresence, FieldUsage, Usage};
use sakuin_cluster::{PodName, ShardKey};
use sakuin_context::{NodeContext, NodeService};
use sakuin_documents::DocumentService;
use sakuin_state::Authorization;
use sakuin_stats::{Counters, SearchGauges, SearchStats};
use sakuin_transport::{AnswersCalls, CallVisitor, Handlers};

/// What a node keeps between searches: latency statistics, open cursors and caches.
pub struct SearchState {
    replica_selector: coordinator::ReplicaSelector,
    renewals: cursor::Renewals,
    pins: cursor::PinnedCursors,
    paging_memory: data_node::PagingMemory,
    request_cache: data_node::RequestCache,
    field_bounds: data_node::FieldBoundsCache,
    index_bounds: coordinator::IndexBoundsCache,
}

impl SearchState {
    pub fn new(paging_memory: usize) -> Self {
        Self {
            replica_selector: Default::default(),
            renewals: Default::default(),
            pins: Default::default(),
            paging_memory: data_node::PagingMemory::new(paging_memory),
            request_cache: Default::default(),
            field_bounds: Default::default(),
            index_bounds: Default::default(),
        }
    }
}

impl SearchGauges for SearchState {
    fn read(&self, shard: &ShardKey, stats: &mut SearchStats) {
        stats.scrolls = self.pins.count(shard, CursorKind::Scroll) as u64;
        stats.points_in_time = self.pins.count(shard, CursorKind::PointInTime) as u64;
        stats.cache_bytes = self.request_cache.bytes_of(shard) as u64;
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

    /// Drops the shards that `is_cleared` accepts from this node's request cache.
    pub fn clear_cache(&self, is_cleared: impl Fn(&ShardKey) -> bool) {
        self.shared.request_cache.clear(is_cleared);
    }

    fn count(&self, shard: &ShardKey, change: impl Fn(&mut SearchStats)) {
        self.counters.searches.record(&self.context, shard, change);
    }
}

impl NodeService for SearchService {
    fn context(&self) -> &NodeContext {
        &self.context
    }

    fn clone_with_authorization(&self, authorization: Option<&Authorization>) -> Self {
        Self {
            context: self.context.with_authorization(authorization),
            documents: self.documents.with_authorization(authorization),
            counters: self.counters.clone(),
            shared: self.shared.clone(),
        }
    }
}

impl AnswersCalls for SearchService {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<messages::DfsCall>();
        visitor.visit::<messages::QueryCall>();
        visitor.visit::<messages::FetchCall>();
        visitor.visit::<messages::SuggestCall>();
        visitor.visit::<data_node::FieldBoundsCall>();
        visitor.visit::<explain::ExplainCall>();
        cursor::visit_calls(visitor);
        inspect::visit_calls(visitor);
    }
}

fn is_up(service: &SearchService, pod: &PodName) -> bool {
    pod == service.context.name() || service.context.host().is_live(pod)
}
