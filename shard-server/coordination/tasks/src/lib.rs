//! Jobs that delete, reindex or copy every document that a query finds. Each runs as a task on the
//! node that was asked, and any node can watch, throttle or cancel it.

mod job;
mod registry;
mod run;
mod task;

use std::sync::Arc;

pub use job::{CopyMode, CopyRouting, CopyTo, Job, Rewrite, Slices};
pub(crate) use registry::Tasks;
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
    jobs: Arc<Tasks>,
}

impl TaskService {
    /// Starts answering other nodes.
    pub fn start(
        context: NodeContext,
        search: Arc<SearchService>,
        documents: Arc<DocumentService>,
        maintenance: Arc<MaintenanceService>,
        handlers: &mut Handlers,
    ) -> Arc<Self> {
        let service =
            Arc::new(Self { context, search, documents, maintenance, jobs: Arc::default() });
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
            jobs: self.jobs.clone(),
        }
    }
}

impl AnswersCalls for TaskService {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<registry::TaskCall>();
    }
}
