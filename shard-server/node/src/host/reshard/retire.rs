//! Removes the copies of shards that have been replaced, or that were built for nothing.

use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::ShardKey;
use tokio::time::sleep;

use crate::host::{Host, blocking};

/// Time for the new shards' copies to have the switch on their own disks.
const GRACE: Duration = Duration::from_secs(5);

impl Host {
    /// The copy stays unless the Store itself confirms that the shard has
    /// retired, in a table no older than the copy's own record.
    pub(in crate::host) async fn remove_retired(
        self: &Arc<Self>,
        key: &ShardKey,
    ) -> sakuin_engine::Result<()> {
        sleep(GRACE).await;
        let Ok(((), table)) = self.store.update_shards(&key.index, |_| {}).await else {
            return Ok(());
        };
        let (host, key) = (self.clone(), key.clone());
        blocking(move || {
            let record = match host.volume.record(&key) {
                Err(error) if error.is_corruption() => None,
                record => record?,
            };
            let is_newer = record.is_some_and(|it| it.layout.routing.epoch > table.routing.epoch);
            if is_newer || !table.has_retired(key.shard) {
                return Ok(());
            }
            host.retire(&key)
        })
        .await
    }
}
