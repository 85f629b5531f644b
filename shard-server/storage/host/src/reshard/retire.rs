//! Deletes the copies of retired shards: source shards that a reshard has replaced, and target
//! shards of a cancelled reshard.

use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::{CopyRecord, ShardKey};
use tokio::time::sleep;

use crate::{Host, blocking};

/// Time for the target shards' copies to persist the switch on their own disks.
const GRACE: Duration = Duration::from_secs(5);

impl Host {
    pub(super) fn record_unless_damaged(
        &self,
        key: &ShardKey,
    ) -> sakuin_engine::Result<Option<CopyRecord>> {
        match self.volume.record(key) {
            Err(error) if error.is_corruption() => Ok(None),
            record => record,
        }
    }

    /// Deletes the copy only if the state store itself confirms that the shard has retired, in a
    /// table that is no older than the copy's own record and has no lost shard.
    pub(crate) async fn remove_retired(
        self: &Arc<Self>,
        key: &ShardKey,
    ) -> sakuin_engine::Result<()> {
        sleep(GRACE).await;
        let Ok(((), table)) = self.store.update_shards(&key.index, |_| {}).await else {
            return Ok(());
        };
        let (host, key) = (self.clone(), key.clone());
        blocking(move || {
            let record = host.record_unless_damaged(&key)?;
            let is_newer = record.is_some_and(|it| it.layout.routing.epoch > table.routing.epoch);
            let is_in_doubt = table.shards.iter().any(|shard| shard.in_sync.is_empty());
            if is_newer || is_in_doubt || !table.has_retired(key.shard) {
                return Ok(());
            }
            host.delete_copy(&key)
        })
        .await
    }
}
