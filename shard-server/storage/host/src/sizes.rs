//! Reports the approximate size of each primary shard to the state store, for the operator's
//! placement, advice and resharding.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::{IndexUuid, ShardId};
use tokio::time::sleep;

use crate::Host;

const REPORT_INTERVAL: Duration = Duration::from_secs(5);
/// Smaller changes, and those under a quarter, are not reported. So a growing shard is reported
/// only a few dozen times.
const SMALLEST_CHANGE: u64 = 256 << 10;

fn is_worth_reporting(known: u64, bytes: u64) -> bool {
    (known == 0 && bytes > 0) || known.abs_diff(bytes) > SMALLEST_CHANGE.max(known / 4)
}

impl Host {
    pub(crate) async fn report_sizes(self: Arc<Self>) {
        let mut measured = None;
        loop {
            self.report_space().await;
            sleep(REPORT_INTERVAL).await;
            let now = Some((self.list_changes(), self.cluster().version));
            if std::mem::replace(&mut measured, now) == now {
                continue;
            }
            // One at a time, so that a failover never queues behind them.
            for (index, sizes) in self.changed_sizes() {
                let report = self.store.update_shards(&index, |table| {
                    for (id, bytes) in &sizes {
                        table.get_mut(*id).into_iter().for_each(|shard| shard.bytes = *bytes);
                    }
                });
                if report.await.is_err() {
                    measured = None;
                    break;
                }
            }
        }
    }

    fn changed_sizes(&self) -> BTreeMap<IndexUuid, Vec<(ShardId, u64)>> {
        let (cluster, mut changed) = (self.cluster(), BTreeMap::<_, Vec<_>>::new());
        for copy in self.open_copies() {
            let sizes = cluster.shard(&copy.key).map(|it| it.bytes).zip(copy.primary_bytes());
            if let Some((_, bytes)) = sizes.filter(|(known, now)| is_worth_reporting(*known, *now))
            {
                changed.entry(copy.key.index.clone()).or_default().push((copy.key.shard, bytes));
            }
        }
        changed
    }
}
