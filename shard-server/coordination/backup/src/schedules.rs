//! Snapshot schedules (like Elasticsearch's snapshot lifecycle management): creates a snapshot when
//! the cron schedule is due, and finds the snapshots that its retention has expired. The retention
//! rules are in `storage/snapshot/src/retention.rs`, and `expiry` does the deleting.

use std::sync::Arc;

use jiff::Timestamp;
use sakuin_cluster::backup::{ScheduleProgress, SnapshotPhase, SnapshotSpec};
use sakuin_cluster_store::{ScheduleJob, SnapshotJob, StoreError};
use sakuin_dsl::Result;
use sakuin_snapshot::{CronSchedule, FinishedSnapshot, check_snapshot_request, expired};

use crate::{BackupService, parse_time, resource_error};

/// A schedule's next status, and the snapshots to delete.
pub(crate) struct ScheduleEvaluation {
    pub progress: ScheduleProgress,
    pub expired: Vec<SnapshotJob>,
}

pub(crate) fn evaluate(
    job: &ScheduleJob,
    snapshots: &[SnapshotJob],
    now: Timestamp,
) -> ScheduleEvaluation {
    let own: Vec<_> =
        snapshots.iter().filter(|it| it.spec.schedule.as_ref() == Some(&job.name)).collect();
    try_evaluate(job, &own, now).unwrap_or_else(|problem| ScheduleEvaluation {
        progress: ScheduleProgress {
            problem: Some(problem),
            next_at: None,
            ..job.progress.clone()
        },
        expired: Vec::new(),
    })
}

fn try_evaluate(
    job: &ScheduleJob,
    own: &[&SnapshotJob],
    now: Timestamp,
) -> Result<ScheduleEvaluation, String> {
    let (plan, mut progress) = (&job.spec, job.progress.clone());
    let cron = CronSchedule::parse(&plan.schedule, plan.time_zone.as_deref())?;
    let name = format!("{}-{}", job.name, now.strftime("%Y%m%d-%H%M%S"));
    check_snapshot_request(&name, &plan.request)
        .map_err(|error| crate::invalid_request(error).reason().to_owned())?;

    // Those in a repository that the schedule no longer writes to are left as they are.
    let here = own.iter().filter(|it| it.spec.request.repository == plan.request.repository);
    let ended = |it: &SnapshotJob| {
        Some(FinishedSnapshot {
            phase: it.progress.phase,
            at: parse_time(it.progress.finished_at.as_ref())?,
        })
    };
    let (over, finished): (Vec<&SnapshotJob>, Vec<_>) =
        here.filter_map(|it| Some((*it, ended(it)?))).unzip();
    let to_delete = expired(&plan.retention, &finished, now)?.into_iter().filter(|_| !plan.suspend);

    let latest = |wanted: fn(SnapshotPhase) -> bool| {
        over.iter().filter(|it| wanted(it.progress.phase)).max_by_key(|it| &it.progress.finished_at)
    };
    if let Some(success) = latest(|phase| phase == SnapshotPhase::Succeeded) {
        progress.last_success = Some(success.name.clone());
        progress.last_success_at.clone_from(&success.progress.started_at);
    }
    let last_failure = latest(|it| it != SnapshotPhase::Deleted)
        .filter(|it| it.progress.phase != SnapshotPhase::Succeeded);
    progress.problem =
        last_failure.map(|it| format!("Snapshot {}: {}", it.name, it.progress.message));

    // However many times were missed, one snapshot makes up for them.
    let mut next =
        cron.next_after(parse_time(progress.last_scheduled_at.as_ref()).unwrap_or(job.created_at));
    let is_busy = progress.owed.is_some() || own.iter().any(|it| !it.progress.phase.is_over());
    if !plan.suspend && !is_busy && next.is_some_and(|due| due <= now) {
        (progress.owed, progress.last_scheduled_at) = (Some(name), Some(crate::format_time(now)));
        next = cron.next_after(now);
    }
    progress.next_at = next.filter(|_| !plan.suspend).map(|next| format!("{next:.0}"));
    Ok(ScheduleEvaluation { progress, expired: to_delete.map(|at| over[at].clone()).collect() })
}

impl BackupService {
    /// Writes the schedule's next status. A due snapshot is first recorded there as `owed`, and
    /// created on the next pass, so that a crash neither loses it nor takes it twice.
    pub(crate) async fn advance_schedule(
        self: Arc<Self>,
        job: ScheduleJob,
        mut next: ScheduleProgress,
    ) -> Result<()> {
        if let Some(name) = &job.progress.owed {
            let spec = SnapshotSpec {
                request: job.spec.request.clone(),
                delete_after: None,
                schedule: Some(job.name.clone()),
            };
            match self.store.create_snapshot(name, spec).await {
                Ok(_) | Err(StoreError::AlreadyExists) => next.owed = None,
                Err(error) => return Err(resource_error(error)),
            }
        }
        match self.store.advance_schedule(&job, &next).await {
            Ok(()) | Err(StoreError::Conflict | StoreError::NotFound) => Ok(()),
            Err(error) => Err(resource_error(error)),
        }
    }
}
