//! Snapshot runner: claims a `SearchSnapshot` for this pod, has its indices saved, commits it to
//! the repository's catalog, and reports progress and the result in its status.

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

use super::indices::{ManifestBuilder, ShardProgress};
use crate::{BackupService, RepositoryHandle, format_time, parse_time, resource_error};

const MAX_ATTEMPTS: u32 = 5;
const REPORT_EVERY: Duration = Duration::from_secs(1);
/// How often the lease on a pending snapshot is renewed. It lapses after an hour.
const RENEW_EVERY: Duration = Duration::from_secs(300);
/// How long a declared snapshot waits for its repository, which may be in the same `kubectl apply`.
const REPOSITORY_WAIT: Duration = Duration::from_secs(60);
const MAX_MESSAGE_BYTES: usize = 1024;

struct SnapshotRunner {
    service: Arc<BackupService>,
    job: SnapshotJob,
    shard_progress: ShardProgress,
}

impl BackupService {
    /// Takes the snapshot, or resumes it. An error means that the controller must try again.
    pub(crate) async fn take_snapshot(self: Arc<Self>, mut job: SnapshotJob) -> Result<()> {
        let handle = self.open_repository(&job.spec.request.repository).await;
        let is_new =
            Timestamp::now().duration_since(job.created_at).unsigned_abs() < REPOSITORY_WAIT;
        if job.is_declared && is_new && handle.as_ref().is_err_and(|error| error.status() == 404) {
            return handle.map(drop);
        }
        let claim = self.store.update_snapshot(&job, |progress| {
            if progress.phase.is_over() || progress.runner != job.progress.runner {
                return None;
            }
            (progress.phase, progress.runner) =
                (SnapshotPhase::Running, Some(self.context.name().clone()));
            progress.attempts += 1;
            progress.message = "The shards are being saved.".into();
            progress.started_at.get_or_insert_with(|| format_time(Timestamp::now()));
            Some(progress.clone())
        });
        let Some(claimed) = claim.await.map_err(resource_error)? else { return Ok(()) };
        job.progress = claimed;
        let runner =
            SnapshotRunner { service: self, job, shard_progress: ShardProgress::default() };
        let outcome = match &handle {
            Ok(handle) => tokio::select! {
                written = runner.write(handle).boxed() => written,
                () = runner.report_progress() => Err(Error::unavailable_shards("it was interrupted")),
            },
            Err(error) => Err(error.clone()),
        };
        let (service, has_failed) = (runner.service.clone(), outcome.is_err());
        let repository = runner.job.spec.request.repository.clone();
        let concluded = runner.conclude(handle.ok(), outcome).await;
        let mut repositories = service.store.repositories().into_iter();
        if let Some(suspect) =
            repositories.find(|it| has_failed && it.is_declared && it.name == repository)
        {
            // The repository's condition gets the error, and the controller verifies it until it
            // passes.
            let _ = service.update_repository_status(suspect).boxed().await;
        }
        concluded
    }
}

impl SnapshotRunner {
    async fn write(&self, handle: &RepositoryHandle) -> Result<CompleteSnapshot> {
        let (job, repository) = (&self.job, &handle.repository);
        sakuin_snapshot::check_snapshot_request(&job.name, &job.spec.request)
            .map_err(crate::invalid_request)?;
        job.spec.delete_after.as_ref().map(|it| parse_duration("deleteAfter", it)).transpose()?;
        let status = match &job.progress.uuid {
            Some(id) => repository.renew(id).await.map_err(handle.error_mapper())?,
            None => CatalogStatus::Gone,
        };
        let (pending, resumes) = match status {
            CatalogStatus::Complete(entry) => return Ok(entry),
            _ if job.progress.attempts > MAX_ATTEMPTS => {
                return Err(Error::internal(format!("it was interrupted {MAX_ATTEMPTS} times")));
            }
            CatalogStatus::Pending(pending) => (pending, true),
            CatalogStatus::Gone => {
                let started_at =
                    parse_time(job.progress.started_at.as_ref()).unwrap_or_else(Timestamp::now);
                let pending = repository
                    .begin(&job.name, &job.uid, started_at)
                    .await
                    .map_err(handle.error_mapper())?;
                let noted = self.update(|progress| progress.uuid = Some(pending.id.clone())).await;
                if !noted.map_err(resource_error)? {
                    return Err(Error::unavailable_shards("another pod has taken it over"));
                }
                (pending, false)
            }
        };
        let (service, request, shard_progress) =
            (&self.service, &job.spec.request, &self.shard_progress);
        let builder = ManifestBuilder {
            service,
            handle,
            request,
            pending: &pending,
            resumes,
            shard_progress,
        };
        let renewing = async {
            loop {
                sleep(RENEW_EVERY).await;
                if let Ok(CatalogStatus::Gone) = repository.renew(&pending.id).await {
                    return handle.error_mapper()(sakuin_snapshot::Error::Cancelled);
                }
            }
        };
        let manifest = tokio::select! {
            manifest = builder.build() => manifest?,
            error = renewing => return Err(error),
        };
        // Otherwise, in a cluster that has lost its indices, empty snapshots would push the good
        // ones out of the schedule's retention.
        if job.spec.schedule.is_some() && manifest.indices.is_empty() {
            return Err(Error::internal("there is no index to save"));
        }
        let entry = repository.commit(manifest).await.map_err(handle.error_mapper())?;
        let is_kept = |catalog: sakuin_snapshot::Catalog| {
            pending.bases.iter().all(|base| catalog.complete.iter().any(|it| it.manifest == *base))
        };
        if resumes || !repository.catalog().await.is_ok_and(is_kept) {
            handle.try_clean_up().await;
        }
        Ok(entry)
    }

    /// Reports progress until the resource is deleted, or another pod takes the snapshot over.
    async fn report_progress(&self) {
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
            let shards = self.shard_progress.shards.load(Relaxed);
            let counts = (shards, self.shard_progress.done.load(Relaxed).min(shards));
            if counts != (job.progress.shards, job.progress.shards_done) {
                // The next report makes up for one that fails.
                let _ = self.update(|it| (it.shards, it.shards_done) = counts).await;
            }
        }
    }

    /// Records the outcome. A transient error is returned for a retry, and any other abandons the
    /// snapshot.
    async fn conclude(
        &self,
        handle: Option<RepositoryHandle>,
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
            Err(error) => return Err(resource_error(error)),
        };
        let Some(handle) = handle else { return self.finish(&Err(error)).await };
        match handle.repository.abandon(&self.job.uid, id.as_deref()).await {
            // The commit succeeded, though its reply was lost.
            Ok(Some(entry)) => return self.finish(&Ok(entry)).await,
            Ok(None)
                if self.shard_progress.shards.load(Relaxed) > 0
                    || self.job.progress.attempts > 1 =>
            {
                handle.try_clean_up().await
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
                    (Some(id.clone()), Some(format_time(*finished_at)));
                (progress.shards, progress.shards_done) =
                    (totals.shards + totals.failed_shards, totals.shards);
                (progress.bytes, progress.added_bytes) = (totals.bytes, totals.added_bytes);
            }
            Err(error) => {
                let reason = error.reason();
                progress.phase = SnapshotPhase::Failed;
                progress.message = reason[..reason.floor_char_boundary(MAX_MESSAGE_BYTES)].into();
                progress.finished_at = Some(format_time(Timestamp::now()));
            }
        });
        match (written.await, outcome) {
            (Ok(true), Err(error)) => {
                tracing::error!(snapshot = self.job.name, %error, "the snapshot has failed")
            }
            (Ok(_) | Err(StoreError::NotFound), _) => {}
            (Err(error), _) => return Err(resource_error(error)),
        }
        Ok(())
    }

    /// Changes the status if this pod still runs the snapshot, and returns whether it does.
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
