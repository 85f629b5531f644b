//! Orders a schedule's snapshots as they fall due, and picks those that have expired.

use std::sync::Arc;

use jiff::Timestamp;
use sakuin_cluster::backup::{ScheduleProgress, SnapshotPhase, SnapshotSpec};
use sakuin_cluster_store::{ScheduleJob, SnapshotJob, StoreError};
use sakuin_dsl::Result;
use sakuin_snapshot::{CronSchedule, FinishedSnapshot, check_snapshot_request, expired};

use crate::{BackupService, store_failure, time_of};

/// What a schedule calls for now.
pub(crate) struct Review {
    pub progress: ScheduleProgress,
    pub expired: Vec<SnapshotJob>,
}

pub(crate) fn review(job: &ScheduleJob, snapshots: &[SnapshotJob], now: Timestamp) -> Review {
    let own: Vec<_> =
        snapshots.iter().filter(|it| it.spec.schedule.as_ref() == Some(&job.name)).collect();
    try_review(job, &own, now).unwrap_or_else(|problem| Review {
        progress: ScheduleProgress {
            problem: Some(problem),
            next_at: None,
            ..job.progress.clone()
        },
        expired: Vec::new(),
    })
}

fn try_review(job: &ScheduleJob, own: &[&SnapshotJob], now: Timestamp) -> Result<Review, String> {
    let (plan, mut progress) = (&job.spec, job.progress.clone());
    let timetable = CronSchedule::parse(&plan.schedule, plan.time_zone.as_deref())?;
    let name = format!("{}-{}", job.name, now.strftime("%Y%m%d-%H%M%S"));
    check_snapshot_request(&name, &plan.request)
        .map_err(|error| super::invalid_request(error).reason().to_owned())?;

    // Those in a repository that the schedule no longer writes to are left as they are.
    let here = own.iter().filter(|it| it.spec.request.repository == plan.request.repository);
    let ended = |it: &SnapshotJob| {
        Some(FinishedSnapshot {
            phase: it.progress.phase,
            at: time_of(it.progress.finished_at.as_ref())?,
        })
    };
    let (over, finished): (Vec<&SnapshotJob>, Vec<_>) =
        here.filter_map(|it| Some((*it, ended(it)?))).unzip();
    let doomed = expired(&plan.retention, &finished, now)?.into_iter().filter(|_| !plan.suspend);

    let latest = |wanted: fn(SnapshotPhase) -> bool| {
        over.iter().filter(|it| wanted(it.progress.phase)).max_by_key(|it| &it.progress.finished_at)
    };
    if let Some(success) = latest(|phase| phase == SnapshotPhase::Succeeded) {
        progress.last_success = Some(success.name.clone());
        progress.last_success_at.clone_from(&success.progress.started_at);
    }
    let setback = latest(|it| it != SnapshotPhase::Deleted)
        .filter(|it| it.progress.phase != SnapshotPhase::Succeeded);
    progress.problem = setback.map(|it| format!("Snapshot {}: {}", it.name, it.progress.message));

    // However many times were missed, one snapshot makes up for them.
    let mut next = timetable
        .next_after(time_of(progress.last_scheduled_at.as_ref()).unwrap_or(job.created_at));
    let is_busy = progress.owed.is_some() || own.iter().any(|it| !it.progress.phase.is_over());
    if !plan.suspend && !is_busy && next.is_some_and(|due| due <= now) {
        (progress.owed, progress.last_scheduled_at) = (Some(name), Some(super::time_text(now)));
        next = timetable.next_after(now);
    }
    progress.next_at = next.filter(|_| !plan.suspend).map(|next| format!("{next:.0}"));
    Ok(Review { progress, expired: doomed.map(|at| over[at].clone()).collect() })
}

impl BackupService {
    /// A snapshot is owed in the status before it is ordered, so it is neither lost nor taken twice.
    pub(crate) async fn advance_schedule(
        self: Arc<Self>,
        job: ScheduleJob,
        mut next: ScheduleProgress,
    ) -> Result<()> {
        if let Some(name) = &job.progress.owed {
            let order = SnapshotSpec {
                request: job.spec.request.clone(),
                delete_after: None,
                schedule: Some(job.name.clone()),
            };
            match self.store.create_snapshot(name, order).await {
                Ok(_) | Err(StoreError::AlreadyExists) => next.owed = None,
                Err(error) => return Err(store_failure(error)),
            }
        }
        match self.store.advance_schedule(&job, &next).await {
            Ok(()) | Err(StoreError::Conflict | StoreError::NotFound) => Ok(()),
            Err(error) => Err(store_failure(error)),
        }
    }
}
