//! Applies the manifests of repositories, snapshots and schedules under `sakuin local`.

use sakuin_crds::{SearchIndex, SearchRepository, SearchSnapshot, SearchSnapshotSchedule};
use sakuin_store::{Cache, Object, Part};

use super::Objects;
use super::manifests::apply;

#[derive(Default)]
pub(super) struct Backups {
    pub repositories: Vec<SearchRepository>,
    pub snapshots: Vec<SearchSnapshot>,
    pub schedules: Vec<SearchSnapshotSchedule>,
}

impl Backups {
    /// Call it before the nodes start, since indices may be restored from the repositories.
    pub async fn apply_repositories(&self, objects: &Objects) -> anyhow::Result<()> {
        let cache = Cache::start(objects.store.clone(), Default::default());
        for new in &self.repositories {
            apply(&cache, new, |old| {
                (old.spec, old.metadata.labels) = (new.spec.clone(), new.metadata.labels.clone())
            })
            .await?;
        }
        // Clear the error of an earlier restore, so that it does not stop this start: it may be
        // fixed.
        objects.indices.listed().await;
        for index in objects.indices.all().iter().filter(|it| it.spec.restore_from.is_some()) {
            let clear_status = |index: &mut SearchIndex| {
                if index.restore_plan().is_some_and(|plan| plan.problem.is_some())
                    && index.uuid().is_none()
                {
                    index.status = Some(Default::default());
                }
            };
            objects.indices.update(index.object_name(), Part::Status, clear_status).await?;
        }
        Ok(())
    }

    /// Call it once the declared indices exist, so that the snapshots include them.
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
