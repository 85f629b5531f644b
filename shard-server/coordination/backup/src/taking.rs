//! Sees one snapshot through, from its object to the repository's catalog and back.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use sakuin_cluster::backup::{SnapshotPhase, SnapshotProgress};
use sakuin_cluster_store::{SnapshotJob, StoreError};
use sakuin_dsl::{Error, Result};
use sakuin_snapshot::{CatalogStatus, CompleteSnapshot};
use sakuin_units::parse_duration;
use tokio::time::{Instant, sleep};

use crate::writing::{Tally, Writing};
use crate::{BackupService, Shelf, store_failure, time_of, time_text};

const MAX_ATTEMPTS: u32 = 5;
const REPORT_EVERY: Duration = Duration::from_secs(1);
/// Well within the hour after which others take a pending snapshot for dead.
const RENEW_EVERY: Duration = Duration::from_secs(300);
/// How long a manifest's snapshot waits for a repository that is applied with it.
const REPOSITORY_WAIT: Duration = Duration::from_secs(60);
const MAX_MESSAGE_BYTES: usize = 1024;

struct Taking {
    service: Arc<BackupService>,
    job: SnapshotJob,
    tally: Tally,
}

impl BackupService {
    /// Takes the snapshot, or goes on with it. After an error it is still to be done.
    pub(crate) async fn take_snapshot(self: Arc<Self>, mut job: SnapshotJob) -> Result<()> {
        let shelf = self.shelf(&job.spec.request.repository).await;
        let is_new =
            Timestamp::now().duration_since(job.created_at).unsigned_abs() < REPOSITORY_WAIT;
        if job.is_declared && is_new && shelf.as_ref().is_err_and(|error| error.status() == 404) {
            return shelf.map(drop);
        }
        let claim = self.store.update_snapshot(&job, |progress| {
            if progress.phase.is_over() || progress.runner != job.progress.runner {
                return None;
            }
            (progress.phase, progress.runner) =
                (SnapshotPhase::Running, Some(self.context.name().clone()));
            progress.attempts += 1;
            progress.message = "The shards are being saved.".into();
            progress.started_at.get_or_insert_with(|| time_text(Timestamp::now()));
            Some(progress.clone())
        });
        let Some(claimed) = claim.await.map_err(store_failure)? else { return Ok(()) };
        job.progress = claimed;
        let taking = Taking { service: self, job, tally: Tally::default() };
        let outcome = match &shelf {
            Ok(shelf) => tokio::select! {
                written = taking.write(shelf).boxed() => written,
                () = taking.report_until_dismissed() => Err(Error::unavailable_shards("it was interrupted")),
            },
            Err(error) => Err(error.clone()),
        };
        let (service, has_failed) = (taking.service.clone(), outcome.is_err());
        let repository = taking.job.spec.request.repository.clone();
        let concluded = taking.conclude(shelf.ok(), outcome).await;
        let mut repositories = service.store.repositories().into_iter();
        if let Some(suspect) =
            repositories.find(|it| has_failed && it.is_declared && it.name == repository)
        {
            // Its condition gets the error, and the steward then checks it until it passes.
            let _ = service.review_repository(suspect).boxed().await;
        }
        concluded
    }

    /// Deletes a snapshot whose time has come, by its UUID and so never another of its name.
    pub(crate) async fn expire_snapshots(self: Arc<Self>, jobs: Vec<SnapshotJob>) -> Result<()> {
        let Some(repository) = jobs.first().map(|job| job.spec.request.repository.clone()) else {
            return Ok(());
        };
        let restoring = self.snapshots_being_restored();
        let is_free =
            |job: &&SnapshotJob| !restoring.contains(&(repository.clone(), job.name.clone()));
        let jobs: Vec<_> = jobs
            .iter()
            .filter(|job| job.spec.request.repository == repository)
            .filter(is_free)
            .collect();
        if jobs.is_empty() {
            return Err(Error::rejected("an expired snapshot is being restored"));
        }
        let ids: Vec<_> = jobs.iter().filter_map(|job| job.progress.uuid.clone()).collect();
        if !ids.is_empty() {
            let shelf = self.shelf(&repository).await?;
            shelf.repository.remove(&ids).await.map_err(shelf.blame())?;
            shelf.tidy().await;
        }
        for job in jobs {
            // A manifest's object stays, or applying the manifest again would take a new snapshot.
            let forgotten = match job.is_declared {
                true => self.store.update_snapshot(job, mark_deleted).await,
                false => self.store.delete_snapshot_object(job).await,
            };
            forgotten.map_err(store_failure)?;
        }
        Ok(())
    }
}

fn mark_deleted(progress: &mut SnapshotProgress) {
    progress.phase = SnapshotPhase::Deleted;
    progress.message =
        "The snapshot has been deleted from the repository, as deleteAfter says.".into();
}

/// When the snapshot's own `deleteAfter` runs out.
pub(crate) fn expiry(job: &SnapshotJob) -> Option<Timestamp> {
    let after = parse_duration("deleteAfter", job.spec.delete_after.as_ref()?).ok()?;
    let finished = time_of(job.progress.finished_at.as_ref());
    finished.filter(|_| job.progress.phase != SnapshotPhase::Deleted)?.checked_add(after).ok()
}

impl Taking {
    async fn write(&self, shelf: &Shelf) -> Result<CompleteSnapshot> {
        let (job, repository) = (&self.job, &shelf.repository);
        sakuin_snapshot::check_snapshot_request(&job.name, &job.spec.request)
            .map_err(super::invalid_request)?;
        job.spec.delete_after.as_ref().map(|it| parse_duration("deleteAfter", it)).transpose()?;
        let standing = match &job.progress.uuid {
            Some(id) => repository.renew(id).await.map_err(shelf.blame())?,
            None => CatalogStatus::Gone,
        };
        let (pending, resumes) = match standing {
            CatalogStatus::Complete(entry) => return Ok(entry),
            _ if job.progress.attempts > MAX_ATTEMPTS => {
                return Err(Error::internal(format!("it was interrupted {MAX_ATTEMPTS} times")));
            }
            CatalogStatus::Pending(pending) => (pending, true),
            CatalogStatus::Gone => {
                let started_at =
                    time_of(job.progress.started_at.as_ref()).unwrap_or_else(Timestamp::now);
                let pending = repository
                    .begin(&job.name, &job.uid, started_at)
                    .await
                    .map_err(shelf.blame())?;
                let noted = self.update(|progress| progress.uuid = Some(pending.id.clone())).await;
                if !noted.map_err(store_failure)? {
                    return Err(Error::unavailable_shards("another pod has taken it over"));
                }
                (pending, false)
            }
        };
        let (service, request, tally) = (&self.service, &job.spec.request, &self.tally);
        let writing = Writing { service, shelf, request, pending: &pending, resumes, tally };
        let renewing = async {
            loop {
                sleep(RENEW_EVERY).await;
                if let Ok(CatalogStatus::Gone) = repository.renew(&pending.id).await {
                    return shelf.blame()(sakuin_snapshot::Error::Cancelled);
                }
            }
        };
        let manifest = tokio::select! {
            manifest = writing.gather() => manifest?,
            error = renewing => return Err(error),
        };
        // Or a cluster that has lost its indices would have its good snapshots aged out by empty ones.
        if job.spec.schedule.is_some() && manifest.indices.is_empty() {
            return Err(Error::internal("there is no index to save"));
        }
        let entry = repository.commit(manifest).await.map_err(shelf.blame())?;
        let is_kept = |catalog: sakuin_snapshot::Catalog| {
            pending.bases.iter().all(|base| catalog.complete.iter().any(|it| it.manifest == *base))
        };
        if resumes || !repository.catalog().await.is_ok_and(is_kept) {
            shelf.tidy().await;
        }
        Ok(entry)
    }

    /// Returns once the object has been deleted, or another pod has taken it over.
    async fn report_until_dismissed(&self) {
        let (mut changes, mut next_report) =
            (self.service.store.changes(), Instant::now() + REPORT_EVERY);
        while let Some(job) = self.service.store.watched_snapshot(&self.job) {
            if job
                .progress
                .runner
                .as_ref()
                .is_some_and(|runner| runner != self.service.context.name())
            {
                return;
            }
            if tokio::time::timeout_at(next_report, changes.changed()).await.is_ok()
                && Instant::now() < next_report
            {
                continue;
            }
            next_report = Instant::now() + REPORT_EVERY;
            let shards = self.tally.shards.load(Relaxed);
            let counts = (shards, self.tally.done.load(Relaxed).min(shards));
            if counts != (job.progress.shards, job.progress.shards_done) {
                // The next report makes up for one that fails.
                let _ = self.update(|it| (it.shards, it.shards_done) = counts).await;
            }
        }
    }

    async fn conclude(
        &self,
        shelf: Option<Shelf>,
        outcome: Result<CompleteSnapshot>,
    ) -> Result<()> {
        let error = match outcome {
            Ok(entry) => return self.finish(&Ok(entry)).await,
            Err(error) => error,
        };
        let me = Some(self.service.context.name());
        let latest = self.service.store.update_snapshot(&self.job, |it| it.clone()).await;
        let id = match latest {
            Ok(latest) if latest.runner.as_ref() != me => return Ok(()),
            Ok(latest) if error.status() == 503 && latest.attempts < MAX_ATTEMPTS => {
                return Err(error);
            }
            Ok(latest) => latest.uuid,
            Err(StoreError::NotFound) => None,
            Err(error) => return Err(store_failure(error)),
        };
        let Some(shelf) = shelf else { return self.finish(&Err(error)).await };
        match shelf.repository.abandon(&self.job.uid, id.as_deref()).await {
            // The commit landed, though its answer was lost.
            Ok(Some(entry)) => return self.finish(&Ok(entry)).await,
            Ok(None) if self.tally.shards.load(Relaxed) > 0 || self.job.progress.attempts > 1 => {
                shelf.tidy().await
            }
            Ok(None) | Err(_) => {}
        }
        self.finish(&Err(error)).await
    }

    async fn finish(&self, outcome: &Result<CompleteSnapshot>) -> Result<()> {
        let written = self.update(|progress| match outcome {
            Ok(CompleteSnapshot { id, totals, finished_at, .. }) => {
                (progress.phase, progress.message) = match totals.failed_indices {
                    0 => (SnapshotPhase::Succeeded, format!("Saved {} indices.", totals.indices)),
                    failed => (
                        SnapshotPhase::Partial,
                        format!("Saved {} indices, and left out {failed}.", totals.indices),
                    ),
                };
                (progress.uuid, progress.finished_at) =
                    (Some(id.clone()), Some(time_text(*finished_at)));
                (progress.shards, progress.shards_done) =
                    (totals.shards + totals.failed_shards, totals.shards);
                (progress.bytes, progress.added_bytes) = (totals.bytes, totals.added_bytes);
            }
            Err(error) => {
                let reason = error.reason();
                progress.phase = SnapshotPhase::Failed;
                progress.message = reason[..reason.floor_char_boundary(MAX_MESSAGE_BYTES)].into();
                progress.finished_at = Some(time_text(Timestamp::now()));
            }
        });
        match (written.await, outcome) {
            (Ok(true), Err(error)) => {
                tracing::error!(snapshot = self.job.name, %error, "the snapshot has failed")
            }
            (Ok(_) | Err(StoreError::NotFound), _) => {}
            (Err(error), _) => return Err(store_failure(error)),
        }
        Ok(())
    }

    /// Changes the status if the snapshot is still this pod's, and says whether it is.
    async fn update(
        &self,
        change: impl Fn(&mut SnapshotProgress),
    ) -> sakuin_cluster_store::Result<bool> {
        let update = self.service.store.update_snapshot(&self.job, |progress| {
            let is_mine = progress.runner.as_ref() == Some(self.service.context.name())
                && !progress.phase.is_over();
            is_mine.then(|| change(progress)).is_some()
        });
        update.await
    }
}
