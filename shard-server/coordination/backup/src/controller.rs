//! Snapshot controller: watches the snapshot, schedule, repository and restore resources, and
//! starts the tasks that they need, such as taking or expiring a snapshot.
//!
//! The leader is the live pod whose name sorts first. Two leaders at once do no harm, since every
//! step is a compare-and-swap in the state store or the repository.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use sakuin_backoff::Backoff;
use sakuin_cluster_store::SnapshotJob;
use sakuin_dsl::Result;
use tokio::task::{Id, JoinSet};
use tokio::time::sleep;

use crate::{BackupService, expiry, resource_error, restore, schedules};

/// The resync interval. Time passes and pods fail without any resource changing.
const RESYNC_INTERVAL: Duration = Duration::from_secs(1);
/// The least time between reconciles, however often the resources change.
const DEBOUNCE: Duration = Duration::from_millis(20);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const CONCURRENT_SNAPSHOTS: usize = 4;
const CONCURRENT_TASKS: usize = 64;

/// A task of the controller, with the UID of the resource that it is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum TaskKey {
    TakeSnapshot(String),
    ExpireSnapshots(String),
    AdvanceSchedule(String),
    VerifyRepository(String),
    PlanRestore(String),
    ReportRestore(String),
}

struct SnapshotController {
    service: Arc<BackupService>,
    tasks: JoinSet<bool>,
    running: HashMap<Id, TaskKey>,
    /// When each task that has failed may be tried again, and its back-off.
    failed: HashMap<TaskKey, (tokio::time::Instant, Backoff)>,
}

impl BackupService {
    pub(crate) async fn run_controller(self: Arc<Self>) {
        self.store.backups_listed().await;
        let mut changes = self.store.changes();
        let mut controller = SnapshotController {
            service: self,
            tasks: JoinSet::new(),
            running: HashMap::new(),
            failed: HashMap::new(),
        };
        loop {
            changes.mark_unchanged();
            let needs_resync = controller.reconcile();
            sleep(DEBOUNCE).await;
            tokio::select! {
                _ = changes.changed() => {}
                () = sleep(RESYNC_INTERVAL), if needs_resync => {}
                Some(ended) = controller.tasks.join_next_with_id() => {
                    let (id, succeeded) = ended.unwrap_or_else(|error| (error.id(), false));
                    controller.task_ended(id, succeeded);
                }
            }
        }
    }
}

impl SnapshotController {
    /// Starts the tasks that are due. Returns whether to reconcile again on a timer, because
    /// something is unfinished or may become due.
    fn reconcile(&mut self) -> bool {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            let (id, succeeded) = ended.unwrap_or_else(|error| (error.id(), false));
            self.task_ended(id, succeeded);
        }
        self.failed.retain(|_, (due, _)| due.elapsed() < LONGEST_RETRY);
        let service = self.service.clone();
        let is_leader = service.context.host().has_quorum()
            && service.context.live_pods().iter().min() == Some(service.context.name());
        let snapshots = service.store.snapshots();
        let mut needs_resync = self.take_snapshots(&snapshots, is_leader);
        let mut due: Vec<(TaskKey, BoxFuture<'static, Result<()>>)> = Vec::new();
        let now = Timestamp::now();
        for job in &snapshots {
            let expiry = expiry::expires_at(job);
            needs_resync |= expiry.is_some();
            if expiry.is_some_and(|expiry| expiry <= now) {
                due.push((
                    TaskKey::ExpireSnapshots(job.uid.clone()),
                    service.clone().expire_snapshots(vec![job.clone()]).boxed(),
                ));
            }
        }
        let repositories = service.store.repositories();
        for job in service.store.schedules() {
            needs_resync = true;
            let mut evaluation = schedules::evaluate(&job, &snapshots, now);
            let repository = &job.spec.request.repository;
            if repositories.iter().all(|it| it.name != *repository) {
                let missing = || format!("There is no repository {repository}.");
                evaluation.progress.problem.get_or_insert_with(missing);
            }
            if !evaluation.expired.is_empty() {
                due.push((
                    TaskKey::ExpireSnapshots(job.uid.clone()),
                    service.clone().expire_snapshots(evaluation.expired).boxed(),
                ));
            }
            if evaluation.progress != job.progress
                || job.progress.owed.is_some()
                || !job.is_reported
            {
                due.push((
                    TaskKey::AdvanceSchedule(job.uid.clone()),
                    service.clone().advance_schedule(job, evaluation.progress).boxed(),
                ));
            }
        }
        for job in repositories.into_iter().filter(|it| it.is_declared && !it.progress) {
            due.push((
                TaskKey::VerifyRepository(job.uid.clone()),
                service.clone().update_repository_status(job).boxed(),
            ));
        }
        let state = service.context.state();
        for job in service.store.restores() {
            let uuid = job.progress.uuid.clone();
            // This node's cluster state lags the resources by a moment.
            needs_resync |= uuid
                .as_ref()
                .is_some_and(|it| state.index_by_uuid(it).is_none_or(|it| it.is_restoring()));
            if let Some((uuid, change)) = uuid.zip(restore::restore_state_change(&job, &state)) {
                let store = service.store.clone();
                let report = async move {
                    store.report_restore(&uuid, &change).await.map_err(resource_error)
                };
                due.push((TaskKey::ReportRestore(job.uid), report.boxed()));
            } else if job.progress.uuid.is_none() && !job.progress.is_planned {
                due.push((
                    TaskKey::PlanRestore(job.uid.clone()),
                    service.clone().plan_restore(job).boxed(),
                ));
            }
        }
        needs_resync |= !due.is_empty();
        for (key, work) in due.into_iter().filter(|_| is_leader) {
            self.start(key, work);
        }
        needs_resync
    }

    /// Starts or resumes unfinished snapshots, and returns whether there are any. A pod resumes its
    /// own even if it is not the leader, which takes the new ones and those of dead pods.
    fn take_snapshots(&mut self, snapshots: &[SnapshotJob], is_leader: bool) -> bool {
        let mut unfinished: Vec<_> =
            snapshots.iter().filter(|job| !job.progress.phase.is_over()).collect();
        unfinished.sort_by_key(|job| job.created_at);
        for job in &unfinished {
            let is_mine = match &job.progress.runner {
                Some(runner) if runner == self.service.context.name() => true,
                Some(runner) => is_leader && !self.service.context.host().is_live(runner),
                None => is_leader,
            };
            let running =
                self.running.values().filter(|it| matches!(it, TaskKey::TakeSnapshot(_))).count();
            if is_mine && running < CONCURRENT_SNAPSHOTS {
                self.start(
                    TaskKey::TakeSnapshot(job.uid.clone()),
                    self.service.clone().take_snapshot((*job).clone()).boxed(),
                );
            }
        }
        !unfinished.is_empty()
    }

    fn start(&mut self, key: TaskKey, work: BoxFuture<'static, Result<()>>) {
        let is_backing_off =
            self.failed.get(&key).is_some_and(|(due, _)| *due > tokio::time::Instant::now());
        let is_full =
            self.running.len() >= CONCURRENT_TASKS && !matches!(key, TaskKey::TakeSnapshot(_));
        if is_backing_off || is_full || self.running.values().any(|it| *it == key) {
            return;
        }
        let about = key.clone();
        let task = self.tasks.spawn(async move {
            let result = work.await;
            if let Err(error) = &result {
                tracing::warn!(task = ?about, %error, "a backup task failed, and will be retried");
            }
            result.is_ok()
        });
        self.running.insert(task.id(), key);
    }

    fn task_ended(&mut self, id: Id, succeeded: bool) {
        let Some(key) = self.running.remove(&id) else { return };
        let backoff = self.failed.remove(&key).map(|(_, backoff)| backoff);
        if !succeeded {
            let mut backoff = backoff.unwrap_or(Backoff::new(FIRST_RETRY, LONGEST_RETRY));
            self.failed.insert(key, (tokio::time::Instant::now() + backoff.next_delay(), backoff));
        }
    }
}
