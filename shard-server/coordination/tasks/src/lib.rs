//! Delete by query, update by query and reindex, and the tasks API. A job runs as a task on the
//! node that took the request, and can be inspected, rethrottled or cancelled through any node.

mod job;
mod registry;
mod runner;
mod task;

use std::sync::Arc;

pub use job::{DocumentAction, Job, ReindexDestination, ReindexMode, ReindexRouting, Slices};
use registry::TaskRegistry;
pub use registry::{TaskCommand, TaskReport, TaskRequest};
use sakuin_context::{NodeContext, NodeService};
use sakuin_documents::DocumentService;
use sakuin_maintenance::MaintenanceService;
use sakuin_search::SearchService;
use sakuin_state::Authorization;
use sakuin_transport::{AnswersCalls, CallVisitor, Handlers};
pub use task::{DocumentFailure, SliceStats, Task, TaskId, TaskInfo, TaskKind};

/// Starts by-query and reindex jobs, and answers the tasks API.
pub struct TaskService {
    context: NodeContext,
    search: Arc<SearchService>,
    documents: Arc<DocumentService>,
    maintenance: Arc<MaintenanceService>,
    registry: Arc<TaskRegistry>,
}

impl TaskService {
    /// Registers the handlers of calls from other nodes.
    pub fn start(
        context: NodeContext,
        search: Arc<SearchService>,
        documents: Arc<DocumentService>,
        maintenance: Arc<MaintenanceService>,
        handlers: &mut Handlers,
    ) -> Arc<Self> {
        let service =
            Arc::new(Self { context, search, documents, maintenance, registry: Arc::default() });
        handlers.add_service(&service);
        service
    }
}

impl NodeService for TaskService {
    fn context(&self) -> &NodeContext {
        &self.context
    }

    fn clone_with_authorization(&self, authorization: Option<&Authorization>) -> Self {
        Self {
            context: self.context.with_authorization(authorization),
            search: self.search.with_authorization(authorization),
            documents: self.documents.with_authorization(authorization),
            maintenance: self.maintenance.with_authorization(authorization),
            registry: self.registry.clone(),
        }
    }
}

impl AnswersCalls for TaskService {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<registry::TaskCall>();
    }
}
