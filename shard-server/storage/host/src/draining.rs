//! Drain confirmation: a draining pod reports to the state store once its volume holds no copies,
//! and refuses new ones. The operator deletes the volume only after that report.

use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::ClusterState;
use tokio::time::sleep;

use crate::Host;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

impl Host {
    pub(crate) async fn report_when_empty(self: Arc<Self>) {
        let mut states = self.store.state();
        while states.wait_for(|it| it.rules.draining.contains(&self.name)).await.is_ok() {
            if self.refuse_copies_if_empty()
                && !self.store.is_known_to_be_empty()
                && let Err(error) = self.store.confirm_empty().await
            {
                tracing::warn!(%error, "cannot report that the volume is empty");
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    fn refuse_copies_if_empty(&self) -> bool {
        let mut copy_table = self.copy_table.write();
        copy_table.refuses_copies |=
            copy_table.on_disk.is_empty() && self.cluster().rules.draining.contains(&self.name);
        copy_table.refuses_copies
    }

    /// Accepts copies again if the drain was cancelled, and returns whether that just happened.
    pub(crate) fn accept_copies_if_undrained(&self, cluster: &ClusterState) -> bool {
        let mut copy_table = self.copy_table.write();
        !cluster.rules.draining.contains(&self.name)
            && std::mem::take(&mut copy_table.refuses_copies)
    }
}
