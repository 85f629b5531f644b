//! Reads and updates the restore status of `SearchIndex` objects, and lists the indices that a
//! snapshot cannot save because they are out of service.

use sakuin_cluster::backup::{RestorePlan, RestoreSource};
use sakuin_cluster::{IndexUuid, JsonObject, internal_settings};
use sakuin_crds::{Condition, SearchIndex, ShardCount};
use sakuin_store::{Part, Result, StoreError};

use crate::ClusterStore;
use crate::backups::{Job, set_condition};

/// A `SearchIndex` with `restoreFrom`.
pub type RestoreJob = Job<RestoreSpec, RestoreProgress>;

#[derive(Clone, Debug, PartialEq)]
pub struct RestoreSpec {
    pub source: RestoreSource,
    /// `None` for `auto`.
    pub shards: Option<u32>,
    pub settings: JsonObject,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RestoreProgress {
    /// Set once the index exists.
    pub uuid: Option<IndexUuid>,
    /// Whether the operator has what it needs in order to create the index.
    pub is_planned: bool,
    pub state: Option<RestoreState>,
}

/// The `Restored` condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RestoreState {
    Restoring(String),
    /// A shard's restore has failed, and is being retried.
    Failing(String),
    Restored(String),
    /// The index has data from elsewhere.
    NotRestored(String),
}

/// An index that exists, but is not in the cluster's state.
pub struct UnavailableIndex {
    pub name: String,
    pub uuid: IndexUuid,
    pub stream: Option<String>,
}

impl ClusterStore {
    pub fn restores(&self) -> Vec<RestoreJob> {
        let job = |index: &SearchIndex| {
            let (source, status) = (index.spec.restore_from.clone()?, index.status.as_ref());
            let restored = status.and_then(|it| it.conditions.get(Condition::RESTORED));
            let restored =
                restored.filter(|it| Some(it.observed_generation) == index.metadata.generation);
            let progress = RestoreProgress {
                uuid: index.uuid().cloned(),
                is_planned: index.restore_plan().is_some_and(|plan| plan.problem.is_none()),
                state: restored.map(RestoreState::of),
            };
            let shards =
                (index.spec.shards != ShardCount::Auto).then(|| index.spec.shards.initial());
            let settings = index.spec.settings.clone();
            let order = RestoreSpec { source, shards, settings };
            let job = || Job::new(&index.metadata, index.index_name(), order, progress);
            self.is_this_cluster(cluster_of(index)).then(job)
        };
        self.objects.indices.all().iter().filter_map(|index| job(index)).collect()
    }

    /// Records for the operator the definition and shards that the snapshot has for a new index.
    pub async fn plan_restore(&self, job: &RestoreJob, plan: RestorePlan) -> Result<()> {
        let plan = RestorePlan { generation: job.generation, ..plan };
        let update = self.objects.indices.update(&job.object, Part::Status, |index| {
            job.check_uid(&index.metadata)?;
            if index.uuid().is_none() && index.restore_plan().is_none_or(|it| it.problem.is_some())
            {
                index.status.get_or_insert_default().restore = Some(Box::new(plan.clone()));
            }
            Ok(())
        });
        update.await?.0
    }

    pub async fn report_restore(&self, index: &IndexUuid, state: &RestoreState) -> Result<()> {
        let job = self.restores().into_iter().find(|job| job.progress.uuid.as_ref() == Some(index));
        let job = job.ok_or(StoreError::NotFound)?;
        let update = self.objects.indices.update(&job.object, Part::Status, |index| {
            job.check_uid(&index.metadata)?;
            let status = index.status.get_or_insert_default();
            status.restore = None;
            set_condition(
                &mut status.conditions,
                Condition::RESTORED,
                job.generation,
                state.to_condition(),
            );
            Ok(())
        });
        update.await?.0
    }

    /// The indices that are out of service, as while their `ShardMap` is rebuilt.
    pub fn unavailable_indices(&self) -> Vec<UnavailableIndex> {
        let state = self.state.borrow().clone();
        let unavailable = |index: &SearchIndex| {
            let uuid = index.uuid().filter(|uuid| state.index_by_uuid(uuid).is_none())?;
            let is_deleted =
                self.objects.maps.get(uuid.as_str()).is_some_and(|it| it.is_tombstone());
            let stream = index
                .accepted()
                .and_then(|it| internal_settings::text(&it.settings, internal_settings::STREAM));
            (!is_deleted && self.is_this_cluster(cluster_of(index))).then(|| UnavailableIndex {
                name: index.claimed_name().into(),
                uuid: uuid.clone(),
                stream: stream.map(Into::into),
            })
        };
        self.objects.indices.all().iter().filter_map(|index| unavailable(index)).collect()
    }

    /// Whether the index has been deleted, and is not merely out of service.
    pub fn is_deleted(&self, index: &IndexUuid) -> bool {
        self.objects.maps.get(index.as_str()).is_some_and(|map| map.is_tombstone())
            || self.objects.indices.all().iter().all(|it| it.uuid() != Some(index))
    }
}

pub(crate) fn cluster_of(index: &SearchIndex) -> Option<&String> {
    index.status.as_ref().and_then(|it| it.cluster.as_ref()).or(index.spec.cluster.as_ref())
}

impl RestoreState {
    fn of(condition: &Condition) -> Self {
        let message = condition.message.clone();
        match condition.reason.as_str() {
            "RestoreFailing" => Self::Failing(message),
            "Restored" => Self::Restored(message),
            "NotRestored" => Self::NotRestored(message),
            _ => Self::Restoring(message),
        }
    }

    fn to_condition(&self) -> (bool, &str, &str) {
        match self {
            Self::Restoring(message) => (false, "Restoring", message),
            Self::Failing(message) => (false, "RestoreFailing", message),
            Self::Restored(message) => (true, "Restored", message),
            Self::NotRestored(message) => (false, "NotRestored", message),
        }
    }
}
