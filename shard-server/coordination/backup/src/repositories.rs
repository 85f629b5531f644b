//! Registering repositories, and checking that every pod can use them.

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

use crate::{BackupService, blame, store_failure};

const MAX_REPOSITORIES: usize = 256;
const LISTING_WAIT: Duration = Duration::from_secs(10);
const NOTICE_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// An open repository, and what the cluster knows it by.
#[derive(Clone)]
pub struct Shelf {
    pub name: String,
    pub(crate) repository: Arc<Repository>,
    pub(crate) settings: RepositorySettings,
}

/// A [`Shelf`] in a call, so that all pods use one place even if the name is given to another.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Address {
    name: String,
    /// As JSON. The recipient still reaches only what its own configuration allows.
    settings: String,
}

impl Shelf {
    pub(crate) fn blame(&self) -> impl Fn(sakuin_snapshot::Error) -> Error + Copy {
        |error| blame(&self.name, error)
    }

    pub(crate) fn address(&self) -> Result<Address> {
        Ok(Address { name: self.name.clone(), settings: serde_json::to_string(&self.settings)? })
    }

    pub async fn clean_up(&self) -> Result<SweepStats> {
        self.repository.sweep().await.map_err(self.blame())
    }

    /// Files that are left now only take room until the next sweep.
    pub(crate) async fn tidy(&self) {
        if let Err(error) = self.clean_up().await {
            tracing::warn!(%error, "cannot remove the files that no snapshot needs");
        }
    }
}

impl Address {
    pub(crate) async fn open(&self, service: &BackupService) -> Result<Shelf> {
        service.open_shelf(&self.name, serde_json::from_str(&self.settings)?).await
    }
}

/// Has a pod read an object that has just been written, ahead of its watch.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Notice {
    repository: String,
    snapshot: Option<String>,
}

impl Call for Notice {
    const NAME: &'static str = "backup.notice";
    type Reply = ();
}

impl Handle for Notice {
    type Service = BackupService;

    async fn handle(self, service: Arc<BackupService>) {
        match self.snapshot {
            Some(snapshot) => drop(service.store.fetch_snapshot(&self.repository, &snapshot).await),
            None => drop(service.store.fetch_repository(&self.repository).await),
        }
    }
}

/// Has a pod answer a probe, or with none only read the catalog.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Probe {
    address: Address,
    id: Option<String>,
}

impl Call for Probe {
    const NAME: &'static str = "backup.probe";
    type Reply = Result<()>;
}

impl Handle for Probe {
    type Service = BackupService;

    async fn handle(self, service: Arc<BackupService>) -> Result<()> {
        let shelf = self.address.open(&service).await?;
        let answered = match &self.id {
            Some(id) => shelf.repository.answer_probe(id, service.context.name()).await,
            None => shelf.repository.catalog().await.map(drop),
        };
        answered.map_err(shelf.blame())
    }
}

impl BackupService {
    pub async fn repositories(&self) -> Result<Vec<(String, RepositorySettings)>> {
        self.await_backup_objects().await?;
        Ok(self.store.repositories().into_iter().map(|it| (it.name, it.spec)).collect())
    }

    pub async fn shelf(&self, name: &str) -> Result<Shelf> {
        self.await_backup_objects().await?;
        match self.store.fetch_repository(name).await {
            Ok(settings) => self.open_shelf(name, settings).await,
            Err(StoreError::NotFound) => Err(repository_missing(name)),
            Err(error) => Err(store_failure(error)),
        }
    }

    /// One that fails its check is not registered.
    pub async fn put_repository(
        self: &Arc<Self>,
        name: &str,
        settings: RepositorySettings,
        verify: bool,
    ) -> Result<()> {
        sakuin_snapshot::check_repository_name(name).map_err(super::invalid_request)?;
        let known = self.repositories().await?;
        match known.iter().find(|(known, _)| known == name) {
            Some((_, old)) if place(old) != place(&settings) => self.check_not_in_use(name)?,
            None if known.len() >= MAX_REPOSITORIES => {
                let reason = format!("a cluster can have at most {MAX_REPOSITORIES} repositories");
                return Err(Error::illegal_argument(reason));
            }
            _ => {}
        }
        let shelf = self.open_shelf(name, settings).await?;
        if verify {
            self.verify_repository(&shelf).await?;
        }
        self.store.set_repository(name, Some(shelf.settings)).await.map_err(store_failure)?;
        self.give_notice(name, None).await;
        Ok(())
    }

    /// Forgets repositories, and leaves their snapshots where they are.
    pub async fn delete_repositories(self: &Arc<Self>, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| self.check_not_in_use(name))?;
        for name in names {
            self.store.set_repository(name, None).await.map_err(store_failure)?;
            for job in self.store.snapshots() {
                if job.spec.request.repository == *name
                    && !job.is_declared
                    && job.spec.schedule.is_none()
                {
                    self.store.delete_snapshot_object(&job).await.map_err(store_failure)?;
                }
            }
            self.give_notice(name, None).await;
        }
        Ok(())
    }

    /// The pods that have shown that they can use the repository, which is all that are live.
    pub async fn verify_repository(self: &Arc<Self>, shelf: &Shelf) -> Result<Vec<PodName>> {
        let (repository, pods) = (&shelf.repository, self.context.live_pods());
        let checks = async {
            let id = match shelf.settings.read_only {
                true => None,
                false => Some(repository.begin_probe().await.map_err(shelf.blame())?),
            };
            let probe = &Probe { address: shelf.address()?, id: id.clone() };
            let answers = join_all(pods.iter().map(|pod| async move {
                let reply = self
                    .context
                    .while_live(pod, self.call(pod, probe.clone(), PROBE_TIMEOUT))
                    .await;
                let silent = || Err(Error::internal(format!("[{}] no answer", shelf.name)));
                let answer = reply.and_then(Result::ok).unwrap_or_else(silent);
                answer.map_err(|error| Error::internal(format!("{}, on [{pod}]", error.reason())))
            }));
            let answered = answers.await.into_iter().collect::<Result<()>>();
            let Some(id) = id else { return answered };
            answered.and(repository.end_probe(&id, &pods).await.map_err(shelf.blame()))
        };
        match checks.await {
            Ok(()) => Ok(pods),
            Err(error) => Err(Error::new(500, "repository_verification_exception", error.reason())),
        }
    }

    /// Gives a manifest's repository its condition.
    pub(crate) async fn review_repository(self: Arc<Self>, job: RepositoryJob) -> Result<()> {
        let verified = async {
            self.verify_repository(&self.open_shelf(&job.name, job.spec.clone()).await?).await
        };
        let verified = verified.await;
        let problem = verified.as_ref().err().map(Error::reason);
        self.store.report_repository(&job, problem).await.map_err(store_failure)?;
        verified.map(drop)
    }

    pub(crate) async fn give_notice(self: &Arc<Self>, repository: &str, snapshot: Option<&str>) {
        let notice = &Notice { repository: repository.into(), snapshot: snapshot.map(Into::into) };
        let told = self.context.live_pods().into_iter().map(|pod| async move {
            // One that misses it has its watch.
            self.context.while_live(&pod, self.call(&pod, notice.clone(), NOTICE_TIMEOUT)).await;
        });
        join_all(told).await;
    }

    async fn open_shelf(&self, name: &str, settings: RepositorySettings) -> Result<Shelf> {
        let repository = self.access.open(&settings).await;
        Ok(Shelf {
            name: name.into(),
            repository: repository.map_err(|it| blame(name, it))?,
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
        let late = |_| store_failure(StoreError::Unavailable(why.into()));
        timeout(LISTING_WAIT, self.store.backups_listed()).await.map_err(late)
    }
}

fn place(settings: &RepositorySettings) -> [&Option<String>; 3] {
    [&settings.location, &settings.bucket, &settings.base_path]
}

pub fn repository_missing(name: &str) -> Error {
    Error::new(404, "repository_missing_exception", format!("[{name}] missing"))
}
