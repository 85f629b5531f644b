//! Task registry: holds this node's running and finished tasks, and lists, cancels or rethrottles
//! tasks across the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use sakuin_context::NodeService;
use sakuin_dsl::json::matches_pattern;
use sakuin_dsl::{Error, Result};
use sakuin_host::now_ms;
use sakuin_search::Scan;
use sakuin_state::Right;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::runner::JobRunner;
use crate::{Job, SliceStats, Task, TaskId, TaskInfo, TaskService};

const MAX_RUNNING: usize = 64;
const MAX_RESULTS_KEPT: usize = 1000;
/// The most document failures that all kept results may hold. Each takes some hundreds of bytes.
const MAX_FAILURES_KEPT: usize = 20_000;
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct TaskRegistry {
    /// Starts from the clock, so that a restarted node does not reuse a number.
    next_number: AtomicU64,
    by_number: Mutex<BTreeMap<u64, Arc<Task>>>,
}

impl Default for TaskRegistry {
    fn default() -> Self {
        Self { next_number: AtomicU64::new(now_ms() * 1000), by_number: Mutex::default() }
    }
}

impl TaskRegistry {
    fn add(&self, number: u64, task: &Arc<Task>) -> Result<()> {
        let mut tasks = self.by_number.lock();
        let running = tasks.values().filter(|task| task.is_running()).count();
        if running >= MAX_RUNNING {
            return Err(Error::rejected(format!("this node already runs {MAX_RUNNING} tasks")));
        }
        if tasks.len() - running >= MAX_RESULTS_KEPT {
            tasks.extract_if(.., |_, task| !task.is_running()).next();
        }
        let mut failures: usize = tasks.values().map(|task| task.failures()).sum();
        tasks.retain(|_, task| {
            let dropped = if failures > MAX_FAILURES_KEPT { task.failures() } else { 0 };
            failures = failures.saturating_sub(dropped);
            dropped == 0
        });
        tasks.insert(number, task.clone());
        Ok(())
    }
}

/// A command for one task, or for all the running tasks that match `actions`.
#[derive(Clone, Serialize, Deserialize)]
pub struct TaskRequest {
    pub id: Option<TaskId>,
    /// Patterns for [`crate::TaskKind::action`]. An empty list selects every task.
    pub actions: Vec<String>,
    pub command: TaskCommand,
    /// How long to wait, after the command, for the tasks to end.
    pub wait: Option<Duration>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum TaskCommand {
    Inspect,
    /// Takes effect after the batches in flight.
    Cancel,
    Throttle(Option<f64>),
}

#[derive(Default)]
pub struct TaskReport {
    pub tasks: Vec<TaskInfo>,
    /// An error for each node that did not answer.
    pub unanswered: Vec<Error>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TaskCall {
    request: TaskRequest,
    /// Only this caller's tasks.
    owner: Option<String>,
}

impl Call for TaskCall {
    const NAME: &'static str = "tasks";
    type Reply = Vec<TaskInfo>;
}

impl Handle for TaskCall {
    type Service = TaskService;

    async fn handle(self, service: Arc<TaskService>) -> Self::Reply {
        let Self { request, owner } = self;
        let mut tasks = request.select(&service.registry);
        tasks.retain(|task| owner.is_none() || task.owner == owner);
        for task in tasks.iter().filter(|task| task.is_running()) {
            match request.command {
                TaskCommand::Inspect => {}
                TaskCommand::Cancel => task.update(|info| info.cancelled = true),
                TaskCommand::Throttle(rate) => task.update(|info| info.documents_per_second = rate),
            }
        }
        if let Some(wait) = request.wait {
            let finished = join_all(tasks.iter().map(|task| task.finished()));
            let _ = tokio::time::timeout(wait, finished).await;
        }
        tasks.iter().map(|task| task.info()).collect()
    }
}

impl TaskRequest {
    fn select(&self, tasks: &TaskRegistry) -> Vec<Arc<Task>> {
        let tasks = tasks.by_number.lock();
        if let Some(id) = &self.id {
            return tasks.get(&id.number).cloned().into_iter().collect();
        }
        let is_wanted = |task: &&Arc<Task>| {
            let action = task.state.borrow().info.kind.action();
            self.actions.is_empty() || self.actions.iter().any(|it| matches_pattern(it, action))
        };
        tasks.values().filter(|task| task.is_running()).filter(is_wanted).cloned().collect()
    }
}

impl TaskService {
    /// Starts a job as a task, which keeps running if its client disconnects. An invalid search
    /// fails here, before the task exists.
    pub async fn start_task(self: &Arc<Self>, job: Job, keep_result: bool) -> Result<Arc<Task>> {
        let slices = job.check(&self.context.state())?;
        let scan = Scan::open(&self.search, job.source.clone()).await?;
        let (kind, description) = job.describe();
        let number = self.registry.next_number.fetch_add(1, Relaxed);
        let task = Arc::new(Task::new(
            TaskInfo {
                id: TaskId { node: self.context.name().clone(), number },
                kind,
                description,
                started_ms: now_ms(),
                running: Duration::ZERO,
                total: scan.total().min(job.max_docs.unwrap_or(u64::MAX)),
                slices: vec![SliceStats::default(); slices],
                documents_per_second: job.documents_per_second,
                throttled_for: Duration::ZERO,
                cancelled: false,
                outcome: None,
            },
            self.context.authorization().map(|authorization| authorization.caller.name.clone()),
        ));
        self.registry.add(number, &task)?;
        let (service, running) = (self.clone(), task.clone());
        self.context.spawn(sakuin_transport::RequestId::current().scope(async move {
            running.end(JobRunner::new(&service, &running, &job, scan).complete(slices).await);
            if !keep_result {
                service.registry.by_number.lock().remove(&number);
            }
        }));
        Ok(task)
    }

    /// Sends `request` to the nodes whose names pass `on_node`. A caller without the cluster-wide
    /// `manage` right sees only their own tasks.
    pub async fn tasks(
        self: &Arc<Self>,
        request: &TaskRequest,
        on_node: impl Fn(&str) -> bool,
    ) -> TaskReport {
        let mut pods = self.context.live_pods();
        pods.retain(|pod| {
            on_node(pod.as_str()) && request.id.as_ref().is_none_or(|id| id.node == *pod)
        });
        let timeout = CALL_TIMEOUT + request.wait.unwrap_or_default();
        let limited = self
            .context
            .authorization()
            .filter(|_| self.context.require_cluster_wide(Right::Manage).is_err());
        let owner = limited.map(|authorization| authorization.caller.name.clone());
        let call = TaskCall { request: request.clone(), owner };
        let calls = pods.iter().map(|pod| self.call(pod, call.clone(), timeout));
        let mut report = TaskReport::default();
        for (pod, reply) in pods.iter().zip(join_all(calls).await) {
            match reply {
                Ok(tasks) => report.tasks.extend(tasks),
                Err(error) => report.unanswered.push(
                    Error::new(
                        503,
                        "failed_node_exception",
                        format!("Failed node [{pod}]: {error}"),
                    )
                    .with("node_id", pod.as_str()),
                ),
            }
        }
        report
    }
}
