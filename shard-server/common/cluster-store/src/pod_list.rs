//! Reads the readiness of the cluster's pods, and writes connectivity to `Pod` objects: a pod
//! reports how many peers it can reach, or marks a peer as unreachable.

use std::{collections::BTreeMap, sync::Arc};

use sakuin_cluster::PodName;
use sakuin_crds::Pod;
use sakuin_store::{Part, Result, StoreError, Stored};

use crate::{ClusterStore, Objects};

/// A pod's readiness, as Kubernetes has it.
#[derive(Clone, Debug)]
pub struct PodReadiness {
    pub name: PodName,
    /// Whether the Service sends clients to it.
    pub is_ready: bool,
    pub is_running: bool,
    /// How many pods it can reach, if it has reported that it cannot reach them all.
    pub reaches: Option<usize>,
}

/// The pods at one moment. A write through it fails if its pod has changed since.
pub struct PodList {
    objects: Arc<Objects>,
    pods: BTreeMap<PodName, Arc<Stored<Pod>>>,
}

impl ClusterStore {
    pub fn pod_list(&self) -> PodList {
        let all = self.objects.pods.all().into_iter();
        let ours = all.filter(|pod| pod.cluster() == Some(&self.objects.cluster));
        PodList { objects: self.objects.clone(), pods: ours.map(|pod| (pod.name(), pod)).collect() }
    }
}

impl PodList {
    pub fn readiness(&self) -> impl Iterator<Item = PodReadiness> {
        self.pods.iter().map(|(name, pod)| PodReadiness {
            name: name.clone(),
            is_ready: pod.is_ready() && !pod.is_terminating(),
            is_running: pod.is_running(),
            reaches: pod.reaches(),
        })
    }

    /// Sets this pod's own [`PodReadiness::reaches`].
    pub async fn report(&self, reaches: Option<usize>) -> Result<()> {
        self.write(&self.objects.pod, |pod| pod.set_reaches(reaches)).await
    }

    pub async fn mark_unreachable(&self, name: &PodName) -> Result<()> {
        let now = format!("{:.0}", jiff::Timestamp::now());
        self.write(name, |pod| pod.mark_unreachable(&self.objects.pod, now)).await
    }

    /// Writes the status subresource, which can change annotations too, but not what the pod runs.
    async fn write(&self, name: &PodName, change: impl FnOnce(&mut Pod)) -> Result<()> {
        let old = self.pods.get(name).ok_or(StoreError::NotFound)?;
        let mut new = Pod::clone(old);
        change(&mut new);
        self.objects.pods.replace(old, Part::Status, &new).await.map(drop)
    }
}
