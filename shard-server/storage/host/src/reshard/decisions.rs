//! Takes decisions about new shards to the Store, many in one write.
//!
//! Every pod reads the whole table at each write, and each new shard needs several decisions. No
//! client waits for them, so they gather for a time that grows with the table. That keeps the number
//! of writes about the same for any number of shards.

use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::{IndexUuid, ShardTable};
use sakuin_cluster_store::{Result, StoreError};
use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::Host;

pub const GATHER_PER_HEIR: Duration = Duration::from_millis(4);

/// Whether a decision was taken, and the table that the Store confirmed.
pub(crate) type Outcome = Result<(bool, Arc<ShardTable>)>;

pub(crate) struct Decision {
    take: Box<dyn Fn(&mut ShardTable) -> bool + Send + Sync>,
    done: oneshot::Sender<Outcome>,
}

impl Host {
    /// Queues a decision at once, whether or not its outcome is awaited. `take` runs again after
    /// each conflict.
    pub(crate) fn decide_on_heir<F>(
        self: &Arc<Self>,
        index: &IndexUuid,
        take: F,
    ) -> impl Future<Output = Outcome> + use<F>
    where
        F: Fn(&mut ShardTable) -> bool + Send + Sync + 'static,
    {
        let (done, outcome) = oneshot::channel();
        if self.heir_decisions.push(index, Decision { take: Box::new(take), done }) {
            self.spawn(self.clone().write_decisions(index.clone()));
        }
        async { outcome.await.map_err(|_| StoreError::Unavailable("the node is stopping".into()))? }
    }

    async fn write_decisions(self: Arc<Self>, index: IndexUuid) {
        loop {
            let heirs = self
                .cluster()
                .hosted_by_uuid(&index)
                .map_or(0, |it| it.table.target_shards().len());
            sleep(GATHER_PER_HEIR * heirs as u32).await;
            let Some(batch) = self.heir_decisions.take(&index) else { return };
            let write = self.store.update_shards(&index, |table| {
                batch.iter().map(|decision| (decision.take)(table)).collect::<Vec<_>>()
            });
            let written = write.await.map(|(taken, table)| (taken, Arc::new(table)));
            for (place, Decision { done, .. }) in batch.into_iter().enumerate() {
                let outcome = written.as_ref().map(|(taken, table)| (taken[place], table.clone()));
                // Nobody may be waiting.
                let _ = done.send(outcome.map_err(StoreError::clone));
            }
        }
    }
}
