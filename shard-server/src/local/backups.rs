//! Applies the manifests of repositories, snapshots and schedules.

use anyhow::anyhow;
use sakuin_crds::{SearchIndex, SearchRepository, SearchSnapshot, SearchSnapshotSchedule};
use sakuin_node::backup::check_snapshot_request;
use sakuin_snapshot::{Timetable, expired};
use sakuin_store::{Cache, Object, Part};

use super::Objects;
use super::manifests::apply;

#[derive(Default)]
pub(super) struct Backups {
    repositories: Vec<SearchRepository>,
    snapshots: Vec<SearchSnapshot>,
    schedules: Vec<SearchSnapshotSchedule>,
}

impl Backups {
    pub fn add_repository(&mut self, mut repository: SearchRepository) {
        repository.spec.cluster = None;
        self.repositories.push(repository);
    }

    pub fn add_snapshot(&mut self, mut snapshot: SearchSnapshot) -> anyhow::Result<()> {
        let checked =
            check_snapshot_request(snapshot.snapshot_name(), &snapshot.spec.order.request);
        checked.map_err(|error| anyhow!("{}", error.reason()))?;
        snapshot.spec.cluster = None;
        self.snapshots.push(snapshot);
        Ok(())
    }

    pub fn add_schedule(&mut self, mut schedule: SearchSnapshotSchedule) -> anyhow::Result<()> {
        let plan = &schedule.spec.plan;
        Timetable::parse(&plan.schedule, plan.time_zone.as_deref())
            .and_then(|_| expired(&plan.retention, &[], Default::default()))
            .map_err(|why| anyhow!("{}: {why}", schedule.object_name()))?;
        schedule.spec.cluster = None;
        self.schedules.push(schedule);
        Ok(())
    }

    /// Before the nodes start, since indices may be restored from them.
    pub async fn apply_repositories(&self, objects: &Objects) -> anyhow::Result<()> {
        let cache = Cache::start(objects.store.clone(), Default::default());
        for new in &self.repositories {
            apply(&cache, new, |old| {
                (old.spec, old.metadata.labels) = (new.spec.clone(), new.metadata.labels.clone())
            })
            .await?;
        }
        // Why a restore failed last time must not stop this start: it may have been put right.
        objects.indices.listed().await;
        for index in objects.indices.all().iter().filter(|it| it.spec.restore_from.is_some()) {
            let forget = |index: &mut SearchIndex| {
                if index.restore_plan().is_some_and(|plan| plan.problem.is_some())
                    && index.uuid().is_none()
                {
                    index.status = Some(Default::default());
                }
            };
            objects.indices.update(index.object_name(), Part::Status, forget).await?;
        }
        Ok(())
    }

    /// Once the declared indices are there to be saved.
    pub async fn apply_snapshots(&self, objects: &Objects) -> anyhow::Result<()> {
        let snapshots = Cache::start(objects.store.clone(), Default::default());
        for new in &self.snapshots {
            apply(&snapshots, new, |old| {
                (old.spec, old.metadata.labels) = (new.spec.clone(), new.metadata.labels.clone())
            })
            .await?;
        }
        let schedules = Cache::start(objects.store.clone(), Default::default());
        for new in &self.schedules {
            apply(&schedules, new, |old| old.spec = new.spec.clone()).await?;
        }
        Ok(())
    }
}
