//! The create snapshot and delete snapshot APIs.

use std::sync::Arc;

use sakuin_cluster::backup::{SnapshotPhase, SnapshotRequest, SnapshotSpec};
use sakuin_cluster_store::{SnapshotJob, StoreError};
use sakuin_context::NodeService;
use sakuin_dsl::{Error, Result};
use sakuin_snapshot::{NameProblem, ValidationError, check_snapshot_request};

use crate::{BackupService, RepositoryHandle, SnapshotInfo, SnapshotState, resource_error};

const MAX_UNFINISHED: usize = 100;

impl BackupService {
    /// Creates the snapshot's resource, for the controller to run. With `wait`, returns the
    /// complete snapshot, or its error.
    pub async fn create_snapshot(
        self: &Arc<Self>,
        name: &str,
        request: SnapshotRequest,
        wait: bool,
    ) -> Result<Option<SnapshotInfo>> {
        check_snapshot_request(name, &request).map_err(crate::invalid_request)?;
        let handle = self.open_repository(&request.repository).await?;
        handle.repository.check_writable().map_err(handle.error_mapper())?;
        crate::create::select_indices(&self.context.state(), &request)?;
        let taken = || {
            crate::invalid_request(ValidationError::snapshot_name(
                &handle.name,
                name,
                NameProblem::Taken,
            ))
        };
        if self
            .list_snapshots(&handle)
            .await?
            .iter()
            .any(|it| it.name == name && it.state != SnapshotState::Failed)
        {
            return Err(taken());
        }
        if self.running_snapshots().len() >= MAX_UNFINISHED {
            return Err(Error::rejected(format!("{MAX_UNFINISHED} snapshots are waiting already")));
        }
        // Remove the old resource of a snapshot that failed, or that the repository no longer has.
        for old in self.jobs_of(&handle.name).iter().filter(|it| it.name == name && !it.is_declared)
        {
            if old.progress.phase.is_over() {
                self.store.delete_snapshot_object(old).await.map_err(resource_error)?;
            }
        }
        let spec = SnapshotSpec { request, delete_after: None, schedule: None };
        let job = match self.store.create_snapshot(name, spec).await {
            Err(StoreError::AlreadyExists) => return Err(taken()),
            created => created.map_err(resource_error)?,
        };
        self.refresh_on_all_pods(&handle.name, Some(name)).await;
        if wait { self.await_snapshot(&handle, job).await.map(Some) } else { Ok(None) }
    }

    async fn await_snapshot(
        self: &Arc<Self>,
        handle: &RepositoryHandle,
        mut job: SnapshotJob,
    ) -> Result<SnapshotInfo> {
        let name = job.name.clone();
        let failed = |why: &str| {
            Error::new(500, "snapshot_exception", format!("[{}:{name}] {why}", handle.name))
        };
        let mut changes = self.store.changes();
        loop {
            job = self
                .store
                .watched_snapshot(&job)
                .ok_or_else(|| failed("the snapshot was deleted"))?;
            if job.progress.phase.is_over() {
                break;
            }
            changes.changed().await.map_err(|_| failed("the node is stopping"))?;
        }
        self.refresh_on_all_pods(&handle.name, Some(&name)).await;
        if job.progress.phase == SnapshotPhase::Failed {
            return Err(failed(&job.progress.message));
        }
        let catalog = handle.repository.catalog().await.map_err(handle.error_mapper())?;
        let entry =
            catalog.complete.into_iter().find(|it| Some(&it.id) == job.progress.uuid.as_ref());
        Ok(SnapshotInfo::complete(
            &handle.name,
            entry.ok_or_else(|| failed("the snapshot was deleted"))?,
        ))
    }

    /// Deletes snapshots, and cancels those of them that are in progress.
    pub async fn delete_snapshots(
        self: &Arc<Self>,
        handle: RepositoryHandle,
        snapshots: Vec<SnapshotInfo>,
    ) -> Result<()> {
        handle.repository.check_writable().map_err(handle.error_mapper())?;
        self.store.read_latest_snapshots().await.map_err(resource_error)?;
        let is_named = move |name: &String| snapshots.iter().any(|it| it.name == *name);
        let mut jobs = self.jobs_of(&handle.name);
        jobs.retain(|job| is_named(&job.name) && job.progress.phase != SnapshotPhase::Deleted);
        for job in &jobs {
            self.store.check_snapshot_is_undeclared(job).map_err(resource_error)?;
        }
        let mut restoring = self.snapshots_being_restored().into_iter();
        if let Some((_, name)) = restoring.find(|(it, name)| *it == handle.name && is_named(name)) {
            let reason = format!(
                "[{}:{name}] cannot delete a snapshot while it is being restored",
                handle.name
            );
            return Err(Error::new(503, "concurrent_snapshot_execution_exception", reason));
        }
        let deletion = self.run_to_completion(|service| async move {
            // The resources go first, or a pod that is running one would start it again.
            for job in jobs.iter().filter(|job| !job.progress.phase.is_over()) {
                service.store.delete_snapshot_object(job).await.map_err(resource_error)?;
            }
            let catalog = handle.repository.catalog().await.map_err(handle.error_mapper())?;
            let complete = catalog.complete.into_iter().map(|it| (it.name, it.id));
            let all = complete.chain(catalog.pending.into_iter().map(|it| (it.name, it.id)));
            let ids: Vec<_> = all.filter(|(name, _)| is_named(name)).map(|(_, id)| id).collect();
            handle.repository.remove(&ids).await.map_err(handle.error_mapper())?;
            for job in &jobs {
                service.store.delete_snapshot_object(job).await.map_err(resource_error)?;
                service.refresh_on_all_pods(&handle.name, Some(&job.name)).await;
            }
            handle.try_clean_up().await;
            Ok(())
        });
        deletion.await
    }
}
