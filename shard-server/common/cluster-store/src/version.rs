//! Says which cluster versions this pod supports, and follows the one that the cluster is at.

use std::time::Duration;

use sakuin_crds::{PodVersions, SearchCluster};
use sakuin_version::{NEWEST, OLDEST};

use crate::ClusterStore;
use sakuin_store::{Part, StoreError};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error(
    "the cluster is at version {0}, and this release supports up to {NEWEST}: run the later release again"
)]
pub struct TooOld(u32);

/// The cluster's version, unless it is yet to reach one that this release speaks.
pub fn check_cluster_version(cluster: &SearchCluster) -> Result<Option<u32>, TooOld> {
    match cluster.status.as_ref().and_then(|status| status.cluster_version) {
        Some(version) if version > NEWEST => Err(TooOld(version)),
        version => Ok(version.filter(|version| *version >= OLDEST)),
    }
}

/// What a pod of this release, with this UID, says that it supports.
pub fn own_versions(uid: String) -> PodVersions {
    PodVersions { uid, oldest: OLDEST, newest: NEWEST }
}

impl ClusterStore {
    /// Waits until the cluster is at a version that this pod supports, and knows that it must stay
    /// so. Nothing on the volume may be opened before.
    pub async fn join(&self) -> Result<(), TooOld> {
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

    /// Does the same for as long as it is polled, since a restore from a backup can undo it.
    pub async fn stay_joined(self) {
        let mut changed = self.objects.changed.subscribe();
        loop {
            self.advertise().await;
            // This pod's peers refuse it, so it is not ready, and the operator says why.
            let _ = self.follow_cluster_version();
            let _ = changed.changed().await;
        }
    }

    fn follow_cluster_version(&self) -> Result<bool, TooOld> {
        let Some(cluster) = self.objects.clusters.get(&self.objects.cluster) else {
            return Ok(false);
        };
        Ok(check_cluster_version(&cluster)?.map(sakuin_version::advance_to).is_some())
    }

    /// The operator raises the version by compare-and-swap on the same object. So either it sees
    /// this, or this pod sees the new version.
    async fn advertise(&self) {
        while let Err(error) = self.try_to_advertise().await {
            tracing::warn!(%error, "cannot say which cluster versions this pod supports");
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn try_to_advertise(&self) -> Result<(), StoreError> {
        let objects = &*self.objects;
        let uid = objects.uid.get_or_init(|| {
            let pod = objects.pods.get(objects.pod.as_str());
            pod.and_then(|pod| pod.metadata.uid.clone()).unwrap_or_default()
        });
        let ours = own_versions(uid.clone());
        let is_known = |cluster: &SearchCluster| {
            cluster.status.as_ref().and_then(|it| it.pod_versions.get(&objects.pod)) == Some(&ours)
        };
        // A process that outlives its pod must leave its successor's entry alone.
        let pod = objects.pods.get(objects.pod.as_str());
        let is_replaced =
            pod.is_none_or(|pod| pod.metadata.uid.as_ref().is_some_and(|it| it != uid));
        if is_replaced || objects.clusters.get(&objects.cluster).is_none_or(|it| is_known(&it)) {
            return Ok(());
        }
        let update = objects.clusters.update(&objects.cluster, Part::Status, |cluster| {
            let status = cluster.status.get_or_insert_default();
            status.pod_versions.insert(objects.pod.clone(), ours.clone());
        });
        match is_known(&update.await?.1) {
            true => Ok(()),
            false => Err(StoreError::Invalid("the CRDs are older than this release".into())),
        }
    }
}
