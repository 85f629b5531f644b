//! Advertises the cluster versions that this pod supports, and follows the cluster's current
//! version, for rolling upgrades.

use std::time::Duration;

use sakuin_cluster::PodName;
use sakuin_crds::{PodVersions, SearchCluster};
use sakuin_store::{Cache, Part, StoreError};
use sakuin_version::{NEWEST, OLDEST};

use crate::ClusterStore;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error(
    "the cluster is at version {0}, and this release supports up to {NEWEST}: run the later release again"
)]
pub struct ReleaseTooOld(u32);

/// The cluster's version, or `None` until it reaches the oldest that this release supports.
pub fn check_cluster_version(cluster: &SearchCluster) -> Result<Option<u32>, ReleaseTooOld> {
    match cluster.status.as_ref().and_then(|status| status.cluster_version) {
        Some(version) if version > NEWEST => Err(ReleaseTooOld(version)),
        version => Ok(version.filter(|version| *version >= OLDEST)),
    }
}

/// Records in the cluster's status which versions the pod with this name and UID supports.
pub async fn advertise_versions(
    clusters: &Cache<SearchCluster>,
    cluster: &str,
    pod: &PodName,
    uid: &str,
) -> Result<(), StoreError> {
    let ours = PodVersions { uid: uid.into(), oldest: OLDEST, newest: NEWEST };
    let is_known = |cluster: &SearchCluster| {
        cluster.status.as_ref().and_then(|it| it.pod_versions.get(pod)) == Some(&ours)
    };
    if clusters.get(cluster).is_some_and(|it| is_known(&it)) {
        return Ok(());
    }
    let update = clusters.update(cluster, Part::Status, |cluster| {
        cluster.status.get_or_insert_default().pod_versions.insert(pod.clone(), ours.clone());
    });
    match is_known(&update.await?.1) {
        true => Ok(()),
        false => Err(StoreError::Invalid("the CRDs are older than this release".into())),
    }
}

impl ClusterStore {
    /// Advertises this pod's versions, and waits until the cluster is at one of them. Nothing on
    /// the volume may be opened before.
    pub async fn join(&self) -> Result<(), ReleaseTooOld> {
        let (mut changed, mut has_waited) = (self.objects.changed.subscribe(), false);
        loop {
            self.advertise().await;
            if self.follow_cluster_version()? {
                return Ok(());
            }
            if !std::mem::replace(&mut has_waited, true) {
                tracing::info!("waiting for the operator to set cluster version {OLDEST} or later");
            }
            // The sender is ours, so it cannot have been dropped.
            let _ = changed.changed().await;
        }
    }

    /// Repeats [`Self::join`] for as long as it is polled, since restoring the objects from a
    /// backup can undo it.
    pub async fn stay_joined(self) {
        let mut changed = self.objects.changed.subscribe();
        loop {
            self.advertise().await;
            // If this release is too old, its peers refuse it, so it is not ready and the operator
            // says why.
            let _ = self.follow_cluster_version();
            let _ = changed.changed().await;
        }
    }

    fn follow_cluster_version(&self) -> Result<bool, ReleaseTooOld> {
        let Some(cluster) = self.objects.clusters.get(&self.objects.cluster) else {
            return Ok(false);
        };
        Ok(check_cluster_version(&cluster)?.map(sakuin_version::advance_to).is_some())
    }

    /// The operator raises the version by compare-and-swap on the same object. So either it sees
    /// this pod's versions, or this pod sees the new cluster version.
    async fn advertise(&self) {
        while let Err(error) = self.try_to_advertise().await {
            tracing::warn!(%error, "cannot advertise the cluster versions that this pod supports");
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn try_to_advertise(&self) -> Result<(), StoreError> {
        let objects = &*self.objects;
        let uid = objects.uid.get_or_init(|| {
            let pod = objects.pods.get(objects.pod.as_str());
            pod.and_then(|pod| pod.metadata.uid.clone()).unwrap_or_default()
        });
        // A process that outlives its pod must leave its successor's entry alone.
        let pod = objects.pods.get(objects.pod.as_str());
        let is_replaced =
            pod.is_none_or(|pod| pod.metadata.uid.as_ref().is_some_and(|it| it != uid));
        if is_replaced || objects.clusters.get(&objects.cluster).is_none() {
            return Ok(());
        }
        advertise_versions(&objects.clusters, &objects.cluster, &objects.pod, uid).await
    }
}
