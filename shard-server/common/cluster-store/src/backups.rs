//! Reads and updates `SearchRepository`, `SearchSnapshot` and `SearchSnapshotSchedule` objects.
//! Their controller runs in the search pods rather than in the operator, which has no access to the
//! snapshot repositories.

use std::sync::Arc;

use jiff::Timestamp;
use sakuin_cluster::backup::{
    RepositorySettings, ScheduleProgress, SnapshotPhase, SnapshotProgress, SnapshotSchedule,
    SnapshotSpec,
};
use sakuin_crds::names::generated_name;
use sakuin_crds::{
    Condition, Conditions, NamePriority, ObjectMeta, SearchRepository, SearchRepositorySpec,
    SearchSnapshot, SearchSnapshotSchedule, SearchSnapshotSpec, is_declared, undeclared,
};
use sakuin_store::{Cache, Object, Part, Result, Store, StoreError};
use tokio::sync::{Notify, watch};

use crate::ClusterStore;
use crate::named::{self, Named, holders};

pub(crate) struct Caches {
    repositories: Cache<SearchRepository>,
    snapshots: Cache<SearchSnapshot>,
    schedules: Cache<SearchSnapshotSchedule>,
}

/// A copy of one backup resource (a repository, snapshot, schedule or restore), as it was when
/// read: a unit of work for the snapshot controller, not a Kubernetes Job. `Progress` is the part
/// of its status that the controller tracks.
#[derive(Clone, Debug, PartialEq)]
pub struct Job<Spec, Progress> {
    /// The name that clients use.
    pub name: String,
    pub uid: String,
    pub created_at: Timestamp,
    pub is_declared: bool,
    /// For a schedule: whether its `Ready` condition reflects the present generation of its spec.
    pub is_reported: bool,
    pub spec: Spec,
    pub progress: Progress,
    pub(crate) object: String,
    pub(crate) generation: i64,
}

/// A repository. Its `progress` is true if it has been verified since its spec last changed.
pub type RepositoryJob = Job<RepositorySettings, bool>;
pub type SnapshotJob = Job<SnapshotSpec, SnapshotProgress>;
pub type ScheduleJob = Job<SnapshotSchedule, ScheduleProgress>;

impl<Spec, Progress> Job<Spec, Progress> {
    pub(crate) fn new(metadata: &ObjectMeta, name: &str, spec: Spec, progress: Progress) -> Self {
        let created_at = metadata.creation_timestamp.as_ref().map(|it| it.0.as_millisecond());
        let created_at = created_at.and_then(|it| Timestamp::from_millisecond(it).ok());
        Self {
            name: name.into(),
            uid: metadata.uid.clone().unwrap_or_default(),
            created_at: created_at.unwrap_or_else(Timestamp::now),
            is_declared: is_declared(metadata),
            is_reported: false,
            spec,
            progress,
            object: metadata.name.clone().unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
        }
    }

    /// Fails if the object has been replaced by another of its name.
    pub(crate) fn check_uid(&self, metadata: &ObjectMeta) -> Result<()> {
        if metadata.uid.as_ref() == Some(&self.uid) { Ok(()) } else { Err(StoreError::NotFound) }
    }
}

impl Caches {
    pub(crate) fn start(store: &Arc<dyn Store>, wake: &Arc<Notify>) -> Self {
        Self {
            repositories: Cache::start(store.clone(), wake.clone()),
            snapshots: Cache::start(store.clone(), wake.clone()),
            schedules: Cache::start(store.clone(), wake.clone()),
        }
    }

    /// Drops the caches' change logs, which nothing reads and which would otherwise grow.
    pub(crate) fn discard_changes(&self) {
        self.repositories.take_changes();
        self.snapshots.take_changes();
        self.schedules.take_changes();
    }
}

impl ClusterStore {
    /// Waits for the first listing of these kinds, which searches and writes do not need.
    pub async fn backups_listed(&self) {
        self.objects.backups.repositories.listed().await;
        self.objects.backups.snapshots.listed().await;
        self.objects.backups.schedules.listed().await;
    }

    /// Notified whenever any object has changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.objects.changed.subscribe()
    }

    pub fn repositories(&self) -> Vec<RepositoryJob> {
        let all = holders(&self.objects.backups.repositories, &self.objects.cluster);
        all.values().map(|it| repository_job(it)).collect()
    }

    /// Reads a repository directly from the state store, and refreshes this pod's cache.
    pub async fn fetch_repository(&self, name: &str) -> Result<RepositorySettings> {
        let (cache, cluster) = (&self.objects.backups.repositories, &self.objects.cluster);
        let known = holders(cache, cluster).remove(name).map(|it| it.object_name().to_owned());
        let made = || generated_name(cluster, &SearchRepository::describe(&name.to_owned()));
        let found = cache.fetch(&known.unwrap_or_else(made)).await?;
        let matches = found.repository_name() == name && found.is_in(cluster);
        matches.then(|| found.spec.settings.clone()).ok_or(StoreError::NotFound)
    }

    /// Registers a repository, or with `None` unregisters it.
    pub async fn set_repository(&self, name: &str, new: Option<RepositorySettings>) -> Result<()> {
        let (cache, cluster) = (&self.objects.backups.repositories, &self.objects.cluster);
        let holder = holders(cache, cluster).remove(name);
        named::update(cache, cluster, holder, name.to_owned(), |_| Ok::<_, StoreError>(new.clone()))
            .await?
            .map(drop)
    }

    pub async fn report_repository(
        &self,
        job: &RepositoryJob,
        problem: Option<&str>,
    ) -> Result<()> {
        let update = self.objects.backups.repositories.update(&job.object, Part::Status, |it| {
            job.check_uid(&it.metadata)?;
            let condition = match problem {
                Some(problem) => (false, "Unusable", problem),
                None => (true, "Verified", "Every pod can use the repository."),
            };
            let conditions = &mut it.status.get_or_insert_default().conditions;
            set_condition(conditions, Condition::READY, job.generation, condition);
            Ok(())
        });
        update.await?.0
    }

    pub fn snapshots(&self) -> Vec<SnapshotJob> {
        let all = self.objects.backups.snapshots.all();
        let ours = all.iter().filter(|it| self.is_this_cluster(cluster_of_snapshot(it)));
        ours.map(|it| snapshot_job(it)).collect()
    }

    /// The same object, as the watch now shows it.
    pub fn watched_snapshot(&self, job: &SnapshotJob) -> Option<SnapshotJob> {
        let found = self.objects.backups.snapshots.get(&job.object)?;
        job.check_uid(&found.metadata).ok().map(|()| snapshot_job(&found))
    }

    /// Reads directly from the state store the object that [`Self::create_snapshot`] would make.
    pub async fn fetch_snapshot(&self, repository: &str, name: &str) -> Result<SnapshotJob> {
        let object = self.snapshot_object(repository, name);
        let found = self.objects.backups.snapshots.fetch(&object).await?;
        let matches =
            found.snapshot_name() == name && found.spec.order.request.repository == repository;
        matches.then(|| snapshot_job(&found)).ok_or(StoreError::NotFound)
    }

    pub async fn create_snapshot(&self, name: &str, order: SnapshotSpec) -> Result<SnapshotJob> {
        let metadata = undeclared(self.snapshot_object(&order.request.repository, name));
        let (cluster, snapshot_name) = (Some(self.objects.cluster.clone()), Some(name.into()));
        let spec = SearchSnapshotSpec { cluster, snapshot_name, order };
        let object = SearchSnapshot { metadata, spec, status: None };
        Ok(snapshot_job(&*self.objects.backups.snapshots.create(&object).await?))
    }

    /// Changes a snapshot's status by compare-and-swap. `change` runs again after each conflict.
    pub async fn update_snapshot<R>(
        &self,
        job: &SnapshotJob,
        mut change: impl FnMut(&mut SnapshotProgress) -> R,
    ) -> Result<R> {
        let update = self.objects.backups.snapshots.update(&job.object, Part::Status, |it| {
            job.check_uid(&it.metadata)?;
            let generation = it.metadata.generation.unwrap_or_default();
            let status = it.status.get_or_insert_default();
            status.cluster = Some(self.objects.cluster.clone());
            let answer = change(&mut status.progress);
            let SnapshotProgress { phase, message, .. } = &status.progress;
            let condition =
                (*phase == SnapshotPhase::Succeeded, &*format!("{phase:?}"), &**message);
            set_condition(&mut status.conditions, Condition::READY, generation, condition);
            Ok(answer)
        });
        update.await?.0
    }

    /// Updates the cache of `SearchSnapshot` objects directly from the state store. A snapshot that
    /// a manifest declares may not be deleted over REST, and the watch may not yet show that
    /// manifest.
    pub async fn read_latest_snapshots(&self) -> Result<()> {
        self.objects.backups.snapshots.refresh_all().await
    }

    /// Fails if a manifest declares the snapshot.
    pub fn check_snapshot_is_undeclared(&self, job: &SnapshotJob) -> Result<()> {
        if job.is_declared {
            let (object, what) = (job.object.clone(), format!("snapshot [{}]", job.name));
            return Err(StoreError::Declared { kind: SearchSnapshot::KIND, object, what });
        }
        Ok(())
    }

    /// Deletes the object even if it has changed since it was read, but not a new object of its
    /// name.
    pub async fn delete_snapshot_object(&self, job: &SnapshotJob) -> Result<()> {
        let cache = &self.objects.backups.snapshots;
        loop {
            let latest = match cache.fetch(&job.object).await {
                Ok(latest) if job.check_uid(&latest.metadata).is_ok() => latest,
                Ok(_) | Err(StoreError::NotFound) => return Ok(()),
                Err(error) => return Err(error),
            };
            match cache.delete(&latest).await {
                Err(StoreError::Conflict) => {}
                result => return result,
            }
        }
    }

    pub fn schedules(&self) -> Vec<ScheduleJob> {
        let all = self.objects.backups.schedules.all();
        let ours = all.iter().filter(|it| self.is_this_cluster(cluster_of_schedule(it)));
        let job = |it: &SearchSnapshotSchedule| {
            let progress = it.status.as_ref().map(|it| it.progress.clone()).unwrap_or_default();
            let ready = it.status.as_ref().and_then(|it| it.conditions.get(Condition::READY));
            let is_reported = ready.map(|it| it.observed_generation) == it.metadata.generation;
            Job {
                is_reported,
                ..Job::new(&it.metadata, it.object_name(), it.spec.plan.clone(), progress)
            }
        };
        ours.map(|it| job(it)).collect()
    }

    /// Writes a schedule's status, unless it or the spec has changed since `job` was read.
    pub async fn advance_schedule(&self, job: &ScheduleJob, new: &ScheduleProgress) -> Result<()> {
        let update = self.objects.backups.schedules.update(&job.object, Part::Status, |it| {
            job.check_uid(&it.metadata)?;
            let old = it.status.as_ref().map(|it| it.progress.clone()).unwrap_or_default();
            if old != job.progress || it.spec.plan != job.spec {
                return Err(StoreError::Conflict);
            }
            let status = it.status.get_or_insert_default();
            (status.cluster, status.progress) = (Some(self.objects.cluster.clone()), new.clone());
            let condition = match &new.problem {
                Some(problem) => (false, "Failing", problem.as_str()),
                None if job.spec.suspend => (true, "Suspended", "No snapshots are being taken."),
                None => (true, "Scheduled", "Snapshots are taken as they fall due."),
            };
            set_condition(&mut status.conditions, Condition::READY, job.generation, condition);
            Ok(())
        });
        update.await?.0
    }

    fn shares_its_namespace(&self) -> bool {
        self.objects.clusters.all().len() > 1
    }

    /// Whether an object that is bound to `cluster`, or names it, is this cluster's.
    pub(crate) fn is_this_cluster(&self, cluster: Option<&String>) -> bool {
        cluster.map_or_else(|| !self.shares_its_namespace(), |it| *it == self.objects.cluster)
    }

    /// The object's name is derived from the snapshot's, so that of two concurrent creations one
    /// fails.
    fn snapshot_object(&self, repository: &str, name: &str) -> String {
        generated_name(&self.objects.cluster, &format!("{repository} {name}"))
    }
}

fn cluster_of_snapshot(it: &SearchSnapshot) -> Option<&String> {
    it.status.as_ref().and_then(|it| it.cluster.as_ref()).or(it.spec.cluster.as_ref())
}

fn cluster_of_schedule(it: &SearchSnapshotSchedule) -> Option<&String> {
    it.spec.cluster.as_ref().or_else(|| it.status.as_ref()?.cluster.as_ref())
}

fn repository_job(it: &SearchRepository) -> RepositoryJob {
    let ready = it.status.as_ref().and_then(|it| it.conditions.get(Condition::READY));
    let is_verified = ready.is_some_and(|ready| {
        ready.holds() && Some(ready.observed_generation) == it.metadata.generation
    });
    Job::new(&it.metadata, it.repository_name(), it.spec.settings.clone(), is_verified)
}

fn snapshot_job(it: &SearchSnapshot) -> SnapshotJob {
    let progress = it.status.as_ref().map(|it| it.progress.clone()).unwrap_or_default();
    Job::new(&it.metadata, it.snapshot_name(), it.spec.order.clone(), progress)
}

pub(crate) fn set_condition(
    conditions: &mut Conditions,
    kind: &str,
    observed_generation: i64,
    (holds, reason, message): (bool, &str, &str),
) {
    conditions.set(Condition {
        kind: kind.into(),
        status: if holds { "True" } else { "False" }.into(),
        reason: reason.into(),
        message: message.into(),
        observed_generation,
        last_transition_time: format!("{:.0}", Timestamp::now()),
    });
}

impl Named for SearchRepository {
    type Key = String;
    type Content = RepositorySettings;

    fn build(metadata: ObjectMeta, cluster: &str, name: String, settings: Self::Content) -> Self {
        let (cluster, repository_name) = (Some(cluster.into()), Some(name));
        let spec = SearchRepositorySpec { cluster, repository_name, settings };
        Self { metadata, spec, status: None }
    }

    fn describe(name: &String) -> String {
        format!("repository [{name}]")
    }

    fn client_key(&self) -> String {
        self.repository_name().into()
    }

    fn cluster(&self) -> Option<&str> {
        self.spec.cluster.as_deref()
    }

    fn content(&self) -> &Self::Content {
        &self.spec.settings
    }

    fn precedence(&self) -> NamePriority {
        NamePriority::of(&self.metadata)
    }
}
