//! Snapshots as clients ask for them, list them and delete them.

use std::sync::Arc;

use jiff::Timestamp;
use sakuin_cluster::backup::{SnapshotPhase, SnapshotRequest, SnapshotSpec};
use sakuin_cluster_store::{SnapshotJob, StoreError};
use sakuin_context::NodeService;
use sakuin_dsl::{Error, Result};
use sakuin_snapshot::{
    CompleteSnapshot, Manifest, NameProblem, Totals, ValidationError, check_snapshot_request,
};

use crate::{BackupService, Shelf, store_failure, time_of};

const MAX_UNFINISHED: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnapshotState {
    InProgress,
    Success,
    Partial,
    Failed,
}

/// A snapshot as the repository or its object describes it.
#[derive(Clone, Debug)]
pub struct Listed {
    pub repository: String,
    pub name: String,
    pub id: Option<String>,
    pub state: SnapshotState,
    /// Why it failed.
    pub reason: Option<String>,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub totals: Totals,
    /// Those that were to be saved.
    pub all_shards: u32,
    /// Set if it is complete.
    pub manifest: Option<String>,
    /// Set if it is not, and is this cluster's.
    pub request: Option<SnapshotRequest>,
}

impl Listed {
    fn complete(repository: &str, entry: CompleteSnapshot) -> Self {
        let CompleteSnapshot { name, id, manifest, started_at, finished_at, totals } = entry;
        Self {
            repository: repository.into(),
            name,
            id: Some(id),
            state: if totals.failed_indices == 0 {
                SnapshotState::Success
            } else {
                SnapshotState::Partial
            },
            reason: None,
            started_at,
            finished_at: Some(finished_at),
            totals,
            all_shards: totals.shards.saturating_add(totals.failed_shards),
            manifest: Some(manifest),
            request: None,
        }
    }

    fn incomplete(job: SnapshotJob) -> Self {
        let (progress, has_failed) = (&job.progress, job.progress.phase == SnapshotPhase::Failed);
        let totals = match has_failed {
            true => Totals { failed_shards: progress.shards, ..Totals::default() },
            false => Totals { shards: progress.shards_done, ..Totals::default() },
        };
        Self {
            repository: job.spec.request.repository.clone(),
            id: progress.uuid.clone(),
            state: if has_failed { SnapshotState::Failed } else { SnapshotState::InProgress },
            reason: has_failed.then(|| progress.message.clone()),
            started_at: time_of(progress.started_at.as_ref()).unwrap_or(job.created_at),
            finished_at: time_of(progress.finished_at.as_ref()),
            totals,
            all_shards: progress.shards,
            manifest: None,
            name: job.name,
            request: Some(job.spec.request),
        }
    }
}

impl Shelf {
    /// A complete snapshot's contents. One whose manifest cannot be read becomes a failed one.
    pub async fn contents(&self, snapshot: &mut Listed) -> Result<Option<Manifest>> {
        use sakuin_snapshot::Error::{Damaged, Missing, Newer};
        let Some(name) = &snapshot.manifest else { return Ok(None) };
        match self.repository.manifest(name).await {
            Err(error @ (Damaged { .. } | Missing(_) | Newer { .. })) => {
                (snapshot.state, snapshot.reason) =
                    (SnapshotState::Failed, Some(error.to_string()));
                Ok(None)
            }
            read => read.map(Some).map_err(self.blame()),
        }
    }
}

impl BackupService {
    /// The oldest first. Only what the catalog has is ever listed as complete.
    pub async fn list_snapshots(&self, shelf: &Shelf) -> Result<Vec<Listed>> {
        // Read first, so that one which completes meanwhile is in one list or the other.
        let jobs = self.jobs_of(&shelf.name);
        let catalog = shelf.repository.catalog().await.map_err(shelf.blame())?;
        let is_incomplete = |job: &&SnapshotJob| {
            (!job.progress.phase.is_over() || job.progress.phase == SnapshotPhase::Failed)
                && catalog.named(&job.name).is_none()
        };
        let mut all: Vec<_> =
            jobs.iter().filter(is_incomplete).cloned().map(Listed::incomplete).collect();
        for pending in
            catalog.pending.iter().filter(|it| jobs.iter().all(|job| job.uid != it.holder))
        {
            all.push(Listed {
                repository: shelf.name.clone(),
                name: pending.name.clone(),
                id: Some(pending.id.clone()),
                state: if pending.has_expired() {
                    SnapshotState::Failed
                } else {
                    SnapshotState::InProgress
                },
                reason: pending
                    .has_expired()
                    .then(|| "the cluster that was writing it has gone silent".into()),
                started_at: pending.started_at,
                finished_at: None,
                totals: Totals::default(),
                all_shards: 0,
                manifest: None,
                request: None,
            });
        }
        all.extend(catalog.complete.into_iter().map(|entry| Listed::complete(&shelf.name, entry)));
        all.sort_by(|a, b| (a.started_at, &a.name).cmp(&(b.started_at, &b.name)));
        Ok(all)
    }

    /// This cluster's, in any repository.
    pub fn running_snapshots(&self) -> Vec<Listed> {
        let jobs = self.store.snapshots().into_iter();
        jobs.filter(|job| !job.progress.phase.is_over()).map(Listed::incomplete).collect()
    }

    /// Orders a snapshot. With `wait`, returns it once it is complete, or fails as it did.
    pub async fn create_snapshot(
        self: &Arc<Self>,
        name: &str,
        request: SnapshotRequest,
        wait: bool,
    ) -> Result<Option<Listed>> {
        check_snapshot_request(name, &request).map_err(super::invalid_request)?;
        let shelf = self.shelf(&request.repository).await?;
        shelf.repository.check_writable().map_err(shelf.blame())?;
        crate::writing::select(&self.context.state(), &request)?;
        let taken = || {
            super::invalid_request(ValidationError::snapshot_name(
                &shelf.name,
                name,
                NameProblem::Taken,
            ))
        };
        if self
            .list_snapshots(&shelf)
            .await?
            .iter()
            .any(|it| it.name == name && it.state != SnapshotState::Failed)
        {
            return Err(taken());
        }
        if self.running_snapshots().len() >= MAX_UNFINISHED {
            return Err(Error::rejected(format!("{MAX_UNFINISHED} snapshots are waiting already")));
        }
        // What remains of one that failed, or that the repository no longer has.
        for old in self.jobs_of(&shelf.name).iter().filter(|it| it.name == name && !it.is_declared)
        {
            if old.progress.phase.is_over() {
                self.store.delete_snapshot_object(old).await.map_err(store_failure)?;
            }
        }
        let order = SnapshotSpec { request, delete_after: None, schedule: None };
        let job = match self.store.create_snapshot(name, order).await {
            Err(StoreError::AlreadyExists) => return Err(taken()),
            created => created.map_err(store_failure)?,
        };
        self.give_notice(&shelf.name, Some(name)).await;
        if wait { self.await_snapshot(&shelf, job).await.map(Some) } else { Ok(None) }
    }

    async fn await_snapshot(
        self: &Arc<Self>,
        shelf: &Shelf,
        mut job: SnapshotJob,
    ) -> Result<Listed> {
        let name = job.name.clone();
        let failed = |why: &str| {
            Error::new(500, "snapshot_exception", format!("[{}:{name}] {why}", shelf.name))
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
        self.give_notice(&shelf.name, Some(&name)).await;
        if job.progress.phase == SnapshotPhase::Failed {
            return Err(failed(&job.progress.message));
        }
        let catalog = shelf.repository.catalog().await.map_err(shelf.blame())?;
        let entry =
            catalog.complete.into_iter().find(|it| Some(&it.id) == job.progress.uuid.as_ref());
        Ok(Listed::complete(&shelf.name, entry.ok_or_else(|| failed("the snapshot was deleted"))?))
    }

    /// Deletes snapshots, and calls off any of them that are being written.
    pub async fn delete_snapshots(
        self: &Arc<Self>,
        shelf: Shelf,
        snapshots: Vec<Listed>,
    ) -> Result<()> {
        shelf.repository.check_writable().map_err(shelf.blame())?;
        self.store.read_latest_snapshots().await.map_err(store_failure)?;
        let is_named = move |name: &String| snapshots.iter().any(|it| it.name == *name);
        let mut jobs = self.jobs_of(&shelf.name);
        jobs.retain(|job| is_named(&job.name) && job.progress.phase != SnapshotPhase::Deleted);
        for job in &jobs {
            self.store.check_snapshot_is_undeclared(job).map_err(store_failure)?;
        }
        let mut restoring = self.snapshots_being_restored().into_iter();
        if let Some((_, name)) = restoring.find(|(it, name)| *it == shelf.name && is_named(name)) {
            let reason = format!(
                "[{}:{name}] cannot delete a snapshot while it is being restored",
                shelf.name
            );
            return Err(Error::new(503, "concurrent_snapshot_execution_exception", reason));
        }
        let deletion = self.to_completion(|service| async move {
            // First, or the pod that is writing one would begin it again.
            for job in jobs.iter().filter(|job| !job.progress.phase.is_over()) {
                service.store.delete_snapshot_object(job).await.map_err(store_failure)?;
            }
            let catalog = shelf.repository.catalog().await.map_err(shelf.blame())?;
            let complete = catalog.complete.into_iter().map(|it| (it.name, it.id));
            let all = complete.chain(catalog.pending.into_iter().map(|it| (it.name, it.id)));
            let ids: Vec<_> = all.filter(|(name, _)| is_named(name)).map(|(_, id)| id).collect();
            shelf.repository.remove(&ids).await.map_err(shelf.blame())?;
            for job in &jobs {
                service.store.delete_snapshot_object(job).await.map_err(store_failure)?;
                service.give_notice(&shelf.name, Some(&job.name)).await;
            }
            shelf.tidy().await;
            Ok(())
        });
        deletion.await
    }

    fn jobs_of(&self, repository: &str) -> Vec<SnapshotJob> {
        self.store
            .snapshots()
            .into_iter()
            .filter(|job| job.spec.request.repository == repository)
            .collect()
    }
}

pub fn snapshot_missing(repository: &str, name: &str) -> Error {
    Error::new(404, "snapshot_missing_exception", format!("[{repository}:{name}] is missing"))
}
