//! Delete by query, update by query and reindex, and the tasks API. A job runs as a task on the
//! node that took the request, and can be inspected, rethrottled or cancelled through any node.

mod job;
mod registry;
mod runner;
mod task;

use std::sync::Arc;

pub use job::{CopyMode, CopyRouting, CopyTo, Job, Rewrite, Slices};
use registry::TaskRegistry;
pub use registry::{Command, TaskReport, TaskRequest};
use sakuin_context::{NodeContext, NodeService};
use sakuin_documents::DocumentService;
use sakuin_maintenance::MaintenanceService;
use sakuin_search::SearchService;
use sakuin_state::Permit;
use sakuin_transport::{AnswersCalls, CallVisitor, Handlers};
pub use task::{Counts, DocumentFailure, Task, TaskId, TaskInfo, TaskKind};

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

    fn clone_with_permit(&self, permit: Option<&Permit>) -> Self {
        Self {
            context: self.context.with_permit(permit),
            search: self.search.with_permit(permit),
            documents: self.documents.with_permit(permit),
            maintenance: self.maintenance.with_permit(permit),
            registry: self.registry.clone(),
        }
    }
}

impl AnswersCalls for TaskService {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<registry::TaskCall>();
    }
}
