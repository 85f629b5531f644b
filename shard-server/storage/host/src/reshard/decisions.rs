//! Batches changes to a reshard's target shards into few writes to the state store.
//!
//! Every pod reads the whole shard table at each write, and each target shard needs several
//! changes. No client waits for them, so they are collected for a time that grows with the table.
//! That keeps the number of writes about the same for any number of shards.

use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::{IndexUuid, ShardTable};
use sakuin_cluster_store::{Result, StoreError};
use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::Host;

pub const BATCH_DELAY_PER_TARGET: Duration = Duration::from_millis(4);

/// Whether the change was applied, and the table that the state store confirmed.
pub(crate) type Outcome = Result<(bool, Arc<ShardTable>)>;

pub(crate) struct Decision {
    apply: Box<dyn Fn(&mut ShardTable) -> bool + Send + Sync>,
    done: oneshot::Sender<Outcome>,
}

impl Host {
    /// Queues a change at once, whether or not its outcome is awaited. `apply` runs again after
    /// each conflict.
    pub(crate) fn decide_on_target<F>(
        self: &Arc<Self>,
        index: &IndexUuid,
        apply: F,
    ) -> impl Future<Output = Outcome> + use<F>
    where
        F: Fn(&mut ShardTable) -> bool + Send + Sync + 'static,
    {
        let (done, outcome) = oneshot::channel();
        if self.target_decisions.push(index, Decision { apply: Box::new(apply), done }) {
            self.spawn(self.clone().write_decisions(index.clone()));
        }
        async { outcome.await.map_err(|_| StoreError::Unavailable("the node is stopping".into()))? }
    }

    async fn write_decisions(self: Arc<Self>, index: IndexUuid) {
        loop {
            let targets = self
                .cluster()
                .hosted_by_uuid(&index)
                .map_or(0, |it| it.table.target_shards().len());
            sleep(BATCH_DELAY_PER_TARGET * targets as u32).await;
            let Some(batch) = self.target_decisions.take(&index) else { return };
            let write = self.store.update_shards(&index, |table| {
                batch.iter().map(|decision| (decision.apply)(table)).collect::<Vec<_>>()
            });
            let written = write.await.map(|(applied, table)| (applied, Arc::new(table)));
            for (position, Decision { done, .. }) in batch.into_iter().enumerate() {
                let outcome =
                    written.as_ref().map(|(applied, table)| (applied[position], table.clone()));
                // The caller may have dropped the receiver.
                let _ = done.send(outcome.map_err(StoreError::clone));
            }
        }
    }
}
