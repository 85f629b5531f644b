//! Lists snapshots, for the get snapshot and status APIs: the complete ones from the repository's
//! catalog, and the others from their resources.

use jiff::Timestamp;
use sakuin_cluster::backup::{SnapshotPhase, SnapshotRequest};
use sakuin_cluster_store::SnapshotJob;
use sakuin_dsl::Result;
use sakuin_snapshot::{CompleteSnapshot, Manifest, Totals};

use crate::{BackupService, RepositoryHandle, parse_time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnapshotState {
    InProgress,
    Success,
    Partial,
    Failed,
}

/// A snapshot, as described by the repository's catalog or, until it is complete, by its resource.
#[derive(Clone, Debug)]
pub struct SnapshotInfo {
    pub repository: String,
    pub name: String,
    pub id: Option<String>,
    pub state: SnapshotState,
    /// Why it failed.
    pub reason: Option<String>,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub totals: Totals,
    /// The number of shards that were to be saved, including those that failed.
    pub all_shards: u32,
    /// Set if it is complete.
    pub manifest: Option<String>,
    /// Set if it is incomplete, and this cluster started it.
    pub request: Option<SnapshotRequest>,
}

impl SnapshotInfo {
    pub(crate) fn complete(repository: &str, entry: CompleteSnapshot) -> Self {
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
            started_at: parse_time(progress.started_at.as_ref()).unwrap_or(job.created_at),
            finished_at: parse_time(progress.finished_at.as_ref()),
            totals,
            all_shards: progress.shards,
            manifest: None,
            name: job.name,
            request: Some(job.spec.request),
        }
    }
}

impl RepositoryHandle {
    /// Reads a complete snapshot's manifest. If that is damaged, missing or from a newer release,
    /// marks `snapshot` as failed.
    pub async fn read_manifest(&self, snapshot: &mut SnapshotInfo) -> Result<Option<Manifest>> {
        use sakuin_snapshot::Error::{Damaged, Missing, Newer};
        let Some(name) = &snapshot.manifest else { return Ok(None) };
        match self.repository.manifest(name).await {
            Err(error @ (Damaged { .. } | Missing(_) | Newer { .. })) => {
                (snapshot.state, snapshot.reason) =
                    (SnapshotState::Failed, Some(error.to_string()));
                Ok(None)
            }
            read => read.map(Some).map_err(self.error_mapper()),
        }
    }
}

impl BackupService {
    /// Lists a repository's snapshots, the oldest first. Only those in its catalog count as
    /// complete.
    pub async fn list_snapshots(&self, handle: &RepositoryHandle) -> Result<Vec<SnapshotInfo>> {
        // Read first, so that one which completes meanwhile is in one list or the other.
        let jobs = self.jobs_of(&handle.name);
        let catalog = handle.repository.catalog().await.map_err(handle.error_mapper())?;
        let is_incomplete = |job: &&SnapshotJob| {
            (!job.progress.phase.is_over() || job.progress.phase == SnapshotPhase::Failed)
                && catalog.named(&job.name).is_none()
        };
        let mut all: Vec<_> =
            jobs.iter().filter(is_incomplete).cloned().map(SnapshotInfo::incomplete).collect();
        for pending in
            catalog.pending.iter().filter(|it| jobs.iter().all(|job| job.uid != it.holder))
        {
            all.push(SnapshotInfo {
                repository: handle.name.clone(),
                name: pending.name.clone(),
                id: Some(pending.id.clone()),
                state: if pending.has_expired() {
                    SnapshotState::Failed
                } else {
                    SnapshotState::InProgress
                },
                reason: pending.has_expired().then(|| {
                    "the cluster that was writing it has stopped renewing its lease".into()
                }),
                started_at: pending.started_at,
                finished_at: None,
                totals: Totals::default(),
                all_shards: 0,
                manifest: None,
                request: None,
            });
        }
        all.extend(
            catalog.complete.into_iter().map(|entry| SnapshotInfo::complete(&handle.name, entry)),
        );
        all.sort_by(|a, b| (a.started_at, &a.name).cmp(&(b.started_at, &b.name)));
        Ok(all)
    }

    /// This cluster's unfinished snapshots, in any repository.
    pub fn running_snapshots(&self) -> Vec<SnapshotInfo> {
        let jobs = self.store.snapshots().into_iter();
        jobs.filter(|job| !job.progress.phase.is_over()).map(SnapshotInfo::incomplete).collect()
    }

    pub(crate) fn jobs_of(&self, repository: &str) -> Vec<SnapshotJob> {
        self.store
            .snapshots()
            .into_iter()
            .filter(|job| job.spec.request.repository == repository)
            .collect()
    }
}
