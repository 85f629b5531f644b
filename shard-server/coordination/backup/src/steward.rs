//! Looks at the objects, and starts whatever they call for.
//!
//! The steward is the first of the live pods. Two that disagree on that do no harm, since every
//! step is a compare-and-swap in the Store or the repository.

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

use crate::{BackupService, restore, schedules, store_failure, taking};

/// Time, and which pods are live, change without any object changing.
const TICK: Duration = Duration::from_secs(1);
/// Between looks, however often the objects change.
const REST: Duration = Duration::from_millis(20);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const CONCURRENT_SNAPSHOTS: usize = 4;
const CONCURRENT_CHORES: usize = 64;

/// Each names an object by its UID.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Chore {
    Take(String),
    Expire(String),
    Schedule(String),
    Verify(String),
    Plan(String),
    Report(String),
}

struct Steward {
    service: Arc<BackupService>,
    tasks: JoinSet<bool>,
    running: HashMap<Id, Chore>,
    /// When each chore that has failed may be tried again, and its back-off.
    failed: HashMap<Chore, (tokio::time::Instant, Backoff)>,
}

impl BackupService {
    pub(crate) async fn tend_backups(self: Arc<Self>) {
        self.store.backups_listed().await;
        let mut changes = self.store.changes();
        let mut steward = Steward {
            service: self,
            tasks: JoinSet::new(),
            running: HashMap::new(),
            failed: HashMap::new(),
        };
        loop {
            changes.mark_unchanged();
            let is_waiting = steward.look();
            sleep(REST).await;
            tokio::select! {
                _ = changes.changed() => {}
                () = sleep(TICK), if is_waiting => {}
                Some(ended) = steward.tasks.join_next_with_id() => {
                    let (id, succeeded) = ended.unwrap_or_else(|error| (error.id(), false));
                    steward.note_end(id, succeeded);
                }
            }
        }
    }
}

impl Steward {
    /// Returns whether anything is unfinished, or may fall due.
    fn look(&mut self) -> bool {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            let (id, succeeded) = ended.unwrap_or_else(|error| (error.id(), false));
            self.note_end(id, succeeded);
        }
        self.failed.retain(|_, (due, _)| due.elapsed() < LONGEST_RETRY);
        let service = self.service.clone();
        let is_steward = service.context.host().has_quorum()
            && service.context.live_pods().iter().min() == Some(service.context.name());
        let snapshots = service.store.snapshots();
        let mut is_waiting = self.take_snapshots(&snapshots, is_steward);
        let mut due: Vec<(Chore, BoxFuture<'static, Result<()>>)> = Vec::new();
        let now = Timestamp::now();
        for job in &snapshots {
            let expiry = taking::expiry(job);
            is_waiting |= expiry.is_some();
            if expiry.is_some_and(|expiry| expiry <= now) {
                due.push((
                    Chore::Expire(job.uid.clone()),
                    service.clone().expire_snapshots(vec![job.clone()]).boxed(),
                ));
            }
        }
        let repositories = service.store.repositories();
        for job in service.store.schedules() {
            is_waiting = true;
            let mut review = schedules::review(&job, &snapshots, now);
            let repository = &job.spec.request.repository;
            if repositories.iter().all(|it| it.name != *repository) {
                let absent = || format!("There is no repository {repository}.");
                review.progress.problem.get_or_insert_with(absent);
            }
            if !review.expired.is_empty() {
                due.push((
                    Chore::Expire(job.uid.clone()),
                    service.clone().expire_snapshots(review.expired).boxed(),
                ));
            }
            if review.progress != job.progress || job.progress.owed.is_some() || !job.is_reported {
                due.push((
                    Chore::Schedule(job.uid.clone()),
                    service.clone().advance_schedule(job, review.progress).boxed(),
                ));
            }
        }
        for job in repositories.into_iter().filter(|it| it.is_declared && !it.progress) {
            due.push((
                Chore::Verify(job.uid.clone()),
                service.clone().review_repository(job).boxed(),
            ));
        }
        let state = service.context.state();
        for job in service.store.restores() {
            let uuid = job.progress.uuid.clone();
            // This node's state follows the objects by a moment.
            is_waiting |= uuid
                .as_ref()
                .is_some_and(|it| state.index_by_uuid(it).is_none_or(|it| it.is_restoring()));
            if let Some((uuid, news)) = uuid.zip(restore::news(&job, &state)) {
                let store = service.store.clone();
                let report =
                    async move { store.report_restore(&uuid, &news).await.map_err(store_failure) };
                due.push((Chore::Report(job.uid), report.boxed()));
            } else if job.progress.uuid.is_none() && !job.progress.is_planned {
                due.push((Chore::Plan(job.uid.clone()), service.clone().plan_restore(job).boxed()));
            }
        }
        is_waiting |= !due.is_empty();
        for (chore, work) in due.into_iter().filter(|_| is_steward) {
            self.start(chore, work);
        }
        is_waiting
    }

    /// A pod goes on with its own whether or not it is the steward.
    fn take_snapshots(&mut self, snapshots: &[SnapshotJob], is_steward: bool) -> bool {
        let mut unfinished: Vec<_> =
            snapshots.iter().filter(|job| !job.progress.phase.is_over()).collect();
        unfinished.sort_by_key(|job| job.created_at);
        for job in &unfinished {
            let is_mine = match &job.progress.runner {
                Some(runner) if runner == self.service.context.name() => true,
                Some(runner) => is_steward && !self.service.context.host().is_live(runner),
                None => is_steward,
            };
            let taking = self.running.values().filter(|it| matches!(it, Chore::Take(_))).count();
            if is_mine && taking < CONCURRENT_SNAPSHOTS {
                self.start(
                    Chore::Take(job.uid.clone()),
                    self.service.clone().take_snapshot((*job).clone()).boxed(),
                );
            }
        }
        !unfinished.is_empty()
    }

    fn start(&mut self, chore: Chore, work: BoxFuture<'static, Result<()>>) {
        let is_resting =
            self.failed.get(&chore).is_some_and(|(due, _)| *due > tokio::time::Instant::now());
        let is_full = self.running.len() >= CONCURRENT_CHORES && !matches!(chore, Chore::Take(_));
        if is_resting || is_full || self.running.values().any(|it| *it == chore) {
            return;
        }
        let about = chore.clone();
        let task = self.tasks.spawn(async move {
            work.await
                .inspect_err(|error| tracing::warn!(chore = ?about, %error, "will be tried again"))
                .is_ok()
        });
        self.running.insert(task.id(), chore);
    }

    fn note_end(&mut self, id: Id, succeeded: bool) {
        let Some(chore) = self.running.remove(&id) else { return };
        let backoff = self.failed.remove(&chore).map(|(_, backoff)| backoff);
        if !succeeded {
            let mut backoff = backoff.unwrap_or(Backoff::new(FIRST_RETRY, LONGEST_RETRY));
            self.failed
                .insert(chore, (tokio::time::Instant::now() + backoff.next_delay(), backoff));
        }
    }
}
