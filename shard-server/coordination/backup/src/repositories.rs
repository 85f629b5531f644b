//! The snapshot repository APIs: registers, opens and deletes repositories, and verifies that every
//! pod can use one.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use sakuin_cluster::PodName;
use sakuin_cluster::backup::RepositorySettings;
use sakuin_cluster_store::{RepositoryJob, StoreError};
use sakuin_context::NodeService;
use sakuin_dsl::{Error, Result};
use sakuin_snapshot::{Repository, SweepStats};
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::{BackupService, repository_error, repository_missing, resource_error};

const MAX_REPOSITORIES: usize = 256;
const LISTING_WAIT: Duration = Duration::from_secs(10);
const REFRESH_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// An open repository, with the name and settings that it is registered under.
#[derive(Clone)]
pub struct RepositoryHandle {
    pub name: String,
    pub(crate) repository: Arc<Repository>,
    pub(crate) settings: RepositorySettings,
}

/// Identifies a repository in a call to a peer. It carries the settings, so that every pod uses the
/// same location even if the name is registered again meanwhile.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RepositoryRef {
    name: String,
    /// As JSON. The recipient still opens only the locations that its own configuration allows.
    settings: String,
}

impl RepositoryHandle {
    /// A function for `map_err`, which makes this repository's errors into the client's.
    pub(crate) fn error_mapper(&self) -> impl Fn(sakuin_snapshot::Error) -> Error + Copy {
        |error| repository_error(&self.name, error)
    }

    pub(crate) fn to_ref(&self) -> Result<RepositoryRef> {
        Ok(RepositoryRef {
            name: self.name.clone(),
            settings: serde_json::to_string(&self.settings)?,
        })
    }

    /// Deletes the files that no snapshot needs.
    pub async fn clean_up(&self) -> Result<SweepStats> {
        self.repository.sweep().await.map_err(self.error_mapper())
    }

    /// Like [`Self::clean_up`], but only logs a failure: the files just take space until the next
    /// sweep.
    pub(crate) async fn try_clean_up(&self) {
        if let Err(error) = self.clean_up().await {
            tracing::warn!(%error, "cannot remove the files that no snapshot needs");
        }
    }
}

impl RepositoryRef {
    pub(crate) async fn open(&self, service: &BackupService) -> Result<RepositoryHandle> {
        service.open_with_settings(&self.name, serde_json::from_str(&self.settings)?).await
    }
}

/// Asks a pod to read a just-written repository or snapshot resource, without waiting for its
/// watch.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RefreshResource {
    repository: String,
    snapshot: Option<String>,
}

impl Call for RefreshResource {
    const NAME: &'static str = "backup.notice";
    type Reply = ();
}

impl Handle for RefreshResource {
    type Service = BackupService;

    async fn handle(self, service: Arc<BackupService>) {
        match self.snapshot {
            Some(snapshot) => drop(service.store.fetch_snapshot(&self.repository, &snapshot).await),
            None => drop(service.store.fetch_repository(&self.repository).await),
        }
    }
}

/// Asks a pod to verify a repository: to answer the probe `id` in it, or, if the repository is
/// read-only, to read its catalog.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct VerifyRepository {
    repository: RepositoryRef,
    id: Option<String>,
}

impl Call for VerifyRepository {
    const NAME: &'static str = "backup.probe";
    type Reply = Result<()>;
}

impl Handle for VerifyRepository {
    type Service = BackupService;

    async fn handle(self, service: Arc<BackupService>) -> Result<()> {
        let handle = self.repository.open(&service).await?;
        let answered = match &self.id {
            Some(id) => handle.repository.answer_probe(id, service.context.name()).await,
            None => handle.repository.catalog().await.map(drop),
        };
        answered.map_err(handle.error_mapper())
    }
}

impl BackupService {
    pub async fn repositories(&self) -> Result<Vec<(String, RepositorySettings)>> {
        self.await_backup_objects().await?;
        Ok(self.store.repositories().into_iter().map(|it| (it.name, it.spec)).collect())
    }

    pub async fn open_repository(&self, name: &str) -> Result<RepositoryHandle> {
        self.await_backup_objects().await?;
        match self.store.fetch_repository(name).await {
            Ok(settings) => self.open_with_settings(name, settings).await,
            Err(StoreError::NotFound) => Err(repository_missing(name)),
            Err(error) => Err(resource_error(error)),
        }
    }

    /// Registers a repository, unless `verify` is set and the verification fails.
    pub async fn put_repository(
        self: &Arc<Self>,
        name: &str,
        settings: RepositorySettings,
        verify: bool,
    ) -> Result<()> {
        sakuin_snapshot::check_repository_name(name).map_err(crate::invalid_request)?;
        let known = self.repositories().await?;
        match known.iter().find(|(known, _)| known == name) {
            Some((_, old)) if location(old) != location(&settings) => {
                self.check_not_in_use(name)?
            }
            None if known.len() >= MAX_REPOSITORIES => {
                let reason = format!("a cluster can have at most {MAX_REPOSITORIES} repositories");
                return Err(Error::illegal_argument(reason));
            }
            _ => {}
        }
        let handle = self.open_with_settings(name, settings).await?;
        if verify {
            self.verify_repository(&handle).await?;
        }
        self.store.set_repository(name, Some(handle.settings)).await.map_err(resource_error)?;
        self.refresh_on_all_pods(name, None).await;
        Ok(())
    }

    /// Unregisters repositories. The snapshots in them are not deleted.
    pub async fn delete_repositories(self: &Arc<Self>, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| self.check_not_in_use(name))?;
        for name in names {
            self.store.set_repository(name, None).await.map_err(resource_error)?;
            for job in self.store.snapshots() {
                if job.spec.request.repository == *name
                    && !job.is_declared
                    && job.spec.schedule.is_none()
                {
                    self.store.delete_snapshot_object(&job).await.map_err(resource_error)?;
                }
            }
            self.refresh_on_all_pods(name, None).await;
        }
        Ok(())
    }

    /// Fails unless every live pod can use the repository. Returns those pods.
    pub async fn verify_repository(
        self: &Arc<Self>,
        handle: &RepositoryHandle,
    ) -> Result<Vec<PodName>> {
        let (repository, pods) = (&handle.repository, self.context.live_pods());
        let checks = async {
            let id = match handle.settings.read_only {
                true => None,
                false => Some(repository.begin_probe().await.map_err(handle.error_mapper())?),
            };
            let probe = &VerifyRepository { repository: handle.to_ref()?, id: id.clone() };
            let answers = join_all(pods.iter().map(|pod| async move {
                let reply = self
                    .context
                    .while_live(pod, self.call(pod, probe.clone(), PROBE_TIMEOUT))
                    .await;
                let silent = || Err(Error::internal(format!("[{}] no answer", handle.name)));
                let answer = reply.and_then(Result::ok).unwrap_or_else(silent);
                answer.map_err(|error| Error::internal(format!("{}, on [{pod}]", error.reason())))
            }));
            let answered = answers.await.into_iter().collect::<Result<()>>();
            let Some(id) = id else { return answered };
            answered.and(repository.end_probe(&id, &pods).await.map_err(handle.error_mapper()))
        };
        match checks.await {
            Ok(()) => Ok(pods),
            Err(error) => Err(Error::new(500, "repository_verification_exception", error.reason())),
        }
    }

    /// Verifies a declared repository, and writes the result to its status condition.
    pub(crate) async fn update_repository_status(
        self: Arc<Self>,
        job: RepositoryJob,
    ) -> Result<()> {
        let verified = async {
            self.verify_repository(&self.open_with_settings(&job.name, job.spec.clone()).await?)
                .await
        };
        let verified = verified.await;
        let problem = verified.as_ref().err().map(Error::reason);
        self.store.report_repository(&job, problem).await.map_err(resource_error)?;
        verified.map(drop)
    }

    pub(crate) async fn refresh_on_all_pods(
        self: &Arc<Self>,
        repository: &str,
        snapshot: Option<&str>,
    ) {
        let call =
            &RefreshResource { repository: repository.into(), snapshot: snapshot.map(Into::into) };
        let calls = self.context.live_pods().into_iter().map(|pod| async move {
            // A pod that misses the call sees the change through its watch.
            self.context.while_live(&pod, self.call(&pod, call.clone(), REFRESH_TIMEOUT)).await;
        });
        join_all(calls).await;
    }

    async fn open_with_settings(
        &self,
        name: &str,
        settings: RepositorySettings,
    ) -> Result<RepositoryHandle> {
        let repository = self.access.open(&settings).await;
        Ok(RepositoryHandle {
            name: name.into(),
            repository: repository.map_err(|it| repository_error(name, it))?,
            settings,
        })
    }

    fn check_not_in_use(&self, name: &str) -> Result<()> {
        let mut running =
            self.store.snapshots().into_iter().filter(|it| !it.progress.phase.is_over());
        if running.any(|job| job.spec.request.repository == name)
            || self.snapshots_being_restored().iter().any(|(repository, _)| repository == name)
        {
            let reason = format!("[{name}] a snapshot or a restore is using the repository");
            return Err(Error::new(409, "repository_conflict_exception", reason));
        }
        Ok(())
    }

    async fn await_backup_objects(&self) -> Result<()> {
        let why = "repositories cannot be listed; are the CRDs of this release installed?";
        let late = |_| resource_error(StoreError::Unavailable(why.into()));
        timeout(LISTING_WAIT, self.store.backups_listed()).await.map_err(late)
    }
}

fn location(settings: &RepositorySettings) -> [&Option<String>; 3] {
    [&settings.location, &settings.bucket, &settings.base_path]
}
