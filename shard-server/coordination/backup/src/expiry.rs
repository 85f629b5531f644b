//! Deletes expired snapshots: those whose `deleteAfter` has passed, or that their schedule's
//! retention no longer keeps. The retention rules are in `storage/snapshot/src/retention.rs`.

use std::sync::Arc;

use jiff::Timestamp;
use sakuin_cluster::backup::{SnapshotPhase, SnapshotProgress};
use sakuin_cluster_store::SnapshotJob;
use sakuin_dsl::{Error, Result};
use sakuin_units::parse_duration;

use crate::{BackupService, parse_time, resource_error};

impl BackupService {
    /// Deletes expired snapshots. It goes by UUID, so it never deletes another snapshot of the same
    /// name.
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
            let handle = self.open_repository(&repository).await?;
            handle.repository.remove(&ids).await.map_err(handle.error_mapper())?;
            handle.try_clean_up().await;
        }
        for job in jobs {
            // A declared resource stays, or applying its manifest again would take a new snapshot.
            let forgotten = match job.is_declared {
                true => self.store.update_snapshot(job, mark_deleted).await,
                false => self.store.delete_snapshot_object(job).await,
            };
            forgotten.map_err(resource_error)?;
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
pub(crate) fn expires_at(job: &SnapshotJob) -> Option<Timestamp> {
    let after = parse_duration("deleteAfter", job.spec.delete_after.as_ref()?).ok()?;
    let finished = parse_time(job.progress.finished_at.as_ref());
    finished.filter(|_| job.progress.phase != SnapshotPhase::Deleted)?.checked_add(after).ok()
}
