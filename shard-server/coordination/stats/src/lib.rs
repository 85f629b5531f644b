//! Cluster health, statistics and Prometheus metrics. It reads what the other services have counted,
//! asks every node about its copies, and changes nothing but the advice in the cluster's status.

mod activity;
mod advice;
mod allocation;
mod counters;
mod health;
mod metrics;
mod process;
mod report;
mod survey;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use sakuin_cluster::ShardKey;
use sakuin_cluster_store::ClusterStore;
use sakuin_context::{NodeContext, NodeService};
pub use sakuin_host::{Recovery, SegmentReport};
use sakuin_state::Permit;
use sakuin_transport::{AnswersCalls, CallVisitor, Handlers};

pub use self::activity::Activity;
pub use self::allocation::{Obstacle, obstacles};
pub use self::counters::{
    Counters, DEEP_PAGE, DocumentStats, PhaseCounts, RequestKind, RequestOutcome, SearchStats,
    ShardCounters, Traffic, Visit,
};
pub use self::health::{ActiveCopies, HealthGoal, HealthReport, ShardCounts};
pub use self::process::{Disk, ProcessStats, cpu_millis};
pub use self::report::{CopyReport, CopyStats, Detail, NodeReport};
pub use self::survey::{CopyState, CopyView, IndexStats, Survey};

/// What a node reports about itself that never changes.
pub struct NodeInfo {
    pub data_dir: PathBuf,
    pub api_version: String,
    pub started: Instant,
}

/// The figures of searching that are read when asked for, not counted: open cursors and cache size.
pub trait SearchGauges: Send + Sync {
    fn read(&self, shard: &ShardKey, stats: &mut SearchStats);
}

/// Answers the health, stats and `_cat` APIs, and `/_metrics`.
pub struct StatsService {
    context: NodeContext,
    store: ClusterStore,
    info: Arc<NodeInfo>,
    counters: Arc<Counters>,
    search_gauges: Arc<dyn SearchGauges>,
}

impl StatsService {
    /// Starts answering other nodes, and sampling the load for advice.
    pub fn start(
        context: NodeContext,
        store: ClusterStore,
        info: Arc<NodeInfo>,
        counters: Arc<Counters>,
        search_gauges: Arc<dyn SearchGauges>,
        handlers: &mut Handlers,
    ) -> Arc<Self> {
        let service = Arc::new(Self { context, store, info, counters, search_gauges });
        handlers.add_service(&service);
        service.context.spawn(Arc::clone(&service).observe_traffic());
        service
    }
}

impl NodeService for StatsService {
    fn context(&self) -> &NodeContext {
        &self.context
    }

    fn clone_with_permit(&self, permit: Option<&Permit>) -> Self {
        Self {
            context: self.context.with_permit(permit),
            store: self.store.clone(),
            info: self.info.clone(),
            counters: self.counters.clone(),
            search_gauges: self.search_gauges.clone(),
        }
    }
}

impl AnswersCalls for StatsService {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<activity::ReadActivity>();
        visitor.visit::<advice::Sample>();
        visitor.visit::<report::Describe>();
        visitor.visit::<report::Report>();
    }
}
