//! The word of a pod that is being emptied. Nothing else allows its volume to be deleted.

use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::ClusterState;
use tokio::time::sleep;

use crate::Host;

const LOOK_EVERY: Duration = Duration::from_millis(250);

impl Host {
    pub(crate) async fn report_when_empty(self: Arc<Self>) {
        let mut states = self.store.state();
        while states.wait_for(|it| it.rules.draining.contains(&self.name)).await.is_ok() {
            if self.seal_if_empty()
                && !self.store.is_known_to_be_empty()
                && let Err(error) = self.store.confirm_empty().await
            {
                tracing::warn!(%error, "cannot report that the volume is empty");
            }
            sleep(LOOK_EVERY).await;
        }
    }

    fn seal_if_empty(&self) -> bool {
        let mut slots = self.slots.write();
        slots.is_sealed |=
            slots.on_disk.is_empty() && self.cluster().rules.draining.contains(&self.name);
        slots.is_sealed
    }

    /// Says whether the drain has been called off, so that copies may come here again.
    pub(crate) fn review_seal(&self, cluster: &ClusterState) -> bool {
        let mut slots = self.slots.write();
        !cluster.rules.draining.contains(&self.name) && std::mem::take(&mut slots.is_sealed)
    }
}
