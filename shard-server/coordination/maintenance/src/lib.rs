//! Refresh, flush, force merge and clearing of caches, on request or as an index's lifecycle demands.

mod lifecycle_worker;
mod on_request;

use std::sync::Arc;

use sakuin_cluster_store::ClusterStore;
use sakuin_context::{NodeContext, NodeService};
use sakuin_metadata::MetadataService;
use sakuin_search::SearchService;
use sakuin_state::Permit;
use sakuin_stats::StatsService;
use sakuin_transport::{AnswersCalls, CallVisitor, Handlers};

pub use self::on_request::{Maintenance, MaintenanceOutcome};

/// Has every shard of some indices refresh, flush or merge.
pub struct MaintenanceService {
    context: NodeContext,
    store: ClusterStore,
    stats: Arc<StatsService>,
    metadata: Arc<MetadataService>,
    search: Arc<SearchService>,
}

impl MaintenanceService {
    /// Starts answering other nodes, and the lifecycle worker.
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
        service.context.spawn(Arc::clone(&service).report_growth());
        service.context.spawn(Arc::clone(&service).merge_when_told());
        service
    }
}

impl NodeService for MaintenanceService {
    fn context(&self) -> &NodeContext {
        &self.context
    }

    fn clone_with_permit(&self, permit: Option<&Permit>) -> Self {
        Self {
            context: self.context.with_permit(permit),
            store: self.store.clone(),
            stats: self.stats.with_permit(permit),
            metadata: self.metadata.with_permit(permit),
            search: self.search.with_permit(permit),
        }
    }
}

impl AnswersCalls for MaintenanceService {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<on_request::ClearCache>();
        visitor.visit::<on_request::Maintain>();
    }
}
