//! Reads and writes the status of the `SearchCluster`: advice, volume space, drains and cluster
//! settings.

use sakuin_cluster::{Advice, RestSettings, Settings, VolumeSpace};
use sakuin_crds::SearchClusterStatus;
use sakuin_store::{Kind, Part, Result, StoreError};

use crate::ClusterStore;

impl ClusterStore {
    pub fn advice(&self) -> Vec<Advice> {
        self.read_status(|status| status.advice.clone())
    }

    pub fn observations(&self) -> Vec<Advice> {
        self.read_status(|status| status.observations.clone())
    }

    pub async fn report_observations(&self, observations: &[Advice]) -> Result<()> {
        self.change_status(|status| status.observations = observations.to_vec()).await
    }

    pub async fn report_space(&self, space: VolumeSpace) -> Result<()> {
        self.change_status(|status| status.space.extend([(self.pod().clone(), space)])).await
    }

    pub fn is_known_to_be_empty(&self) -> bool {
        self.read_status(|status| status.emptied.contains(self.pod()))
    }

    /// Confirms that this pod's volume holds no copies, and will take none while it is draining.
    pub async fn confirm_empty(&self) -> Result<()> {
        self.change_status(|status| {
            if status.draining.contains(self.pod()) {
                status.emptied.insert(self.pod().clone());
            }
        })
        .await
    }

    /// Changes the cluster settings by compare-and-swap, and returns their version.
    pub async fn update_settings(&self, change: impl Fn(&mut RestSettings)) -> Result<u64> {
        let name = &self.objects.cluster;
        let update = self.objects.clusters.update(name, Part::Status, |cluster| {
            let old = cluster.status.as_ref().map(|status| status.settings).unwrap_or_default();
            let (mut new, declared) = (old, cluster.spec.settings);
            change(&mut new);
            let overrules =
                |old: Settings, new: Settings| new != old && new.or(declared) != declared.or(new);
            if overrules(old.persistent, new.persistent) || overrules(old.transient, new.transient)
            {
                let what = format!("[{}]", Settings::DESTRUCTIVE_REQUIRES_NAME);
                let (kind, object) = (Kind::SearchCluster, name.clone());
                return Err(StoreError::Declared { kind, object, what });
            }
            if new != old {
                new.version += 1;
                cluster.status.get_or_insert_default().settings = new;
            }
            Ok(new.version)
        });
        update.await?.0
    }

    fn read_status<T: Default>(&self, read: impl FnOnce(&SearchClusterStatus) -> T) -> T {
        let cluster = self.objects.clusters.get(&self.objects.cluster);
        cluster.and_then(|cluster| cluster.status.as_ref().map(read)).unwrap_or_default()
    }

    async fn change_status(&self, change: impl Fn(&mut SearchClusterStatus)) -> Result<()> {
        let update = self.objects.clusters.update(&self.objects.cluster, Part::Status, |cluster| {
            cluster.status.iter_mut().for_each(&change)
        });
        update.await.map(drop)
    }
}
