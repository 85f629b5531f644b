//! Index maintenance: the refresh, flush, force merge and clear cache APIs, and the lifecycle
//! worker that measures indices for rollover and force-merges old ones.

mod clear_cache;
mod lifecycle_worker;
mod refresh_flush_merge;

use std::sync::Arc;

use sakuin_cluster_store::ClusterStore;
use sakuin_context::{NodeContext, NodeService};
use sakuin_metadata::MetadataService;
use sakuin_search::SearchService;
use sakuin_state::Authorization;
use sakuin_stats::StatsService;
use sakuin_transport::{AnswersCalls, CallVisitor, Handlers};

pub use self::clear_cache::Caches;
pub use self::refresh_flush_merge::{Maintenance, MaintenanceOutcome};

/// Refreshes, flushes or force-merges the shards of indices, wherever they are.
pub struct MaintenanceService {
    context: NodeContext,
    store: ClusterStore,
    stats: Arc<StatsService>,
    metadata: Arc<MetadataService>,
    search: Arc<SearchService>,
}

impl MaintenanceService {
    /// Registers the handlers of calls from other nodes, and starts the lifecycle worker.
    pub fn start(
        context: NodeContext,
        store: ClusterStore,
        stats: Arc<StatsService>,
        metadata: Arc<MetadataService>,
        search: Arc<SearchService>,
        handlers: &mut Handlers,
    ) -> Arc<Self> {
        let service = Arc::new(Self { context, store, stats, metadata, search });
        handlers.add_service(&service);
        service.context.spawn(Arc::clone(&service).report_index_sizes());
        service.context.spawn(Arc::clone(&service).run_requested_merges());
        service
    }
}

impl NodeService for MaintenanceService {
    fn context(&self) -> &NodeContext {
        &self.context
    }

    fn clone_with_authorization(&self, authorization: Option<&Authorization>) -> Self {
        Self {
            context: self.context.with_authorization(authorization),
            store: self.store.clone(),
            stats: self.stats.with_authorization(authorization),
            metadata: self.metadata.with_authorization(authorization),
            search: self.search.with_authorization(authorization),
        }
    }
}

impl AnswersCalls for MaintenanceService {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<clear_cache::ClearCache>();
        visitor.visit::<refresh_flush_merge::Maintain>();
    }
}
