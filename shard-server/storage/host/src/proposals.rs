//! Writes the replication state machines' proposals (changes of term, primary or in-sync set) to
//! the state store, batched into one compare-and-swap for each index.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::{IndexUuid, ShardId, ShardTable};
use sakuin_replication::Proposal;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use crate::{Host, LocalCopy};

/// When a pod is lost, an index's shards all propose within about this long.
const BATCH_DELAY: Duration = Duration::from_millis(1);
const TIMEOUT: Duration = Duration::from_secs(5);

struct Pending {
    copy: Weak<LocalCopy>,
    shard: ShardId,
    proposal: Box<Proposal>,
}

pub(crate) struct Proposals {
    /// An index has an entry for as long as a task is writing for it.
    waiting: Mutex<HashMap<IndexUuid, Vec<Pending>>>,
    /// Limits concurrent writes. Promotions have their own permits, so they never queue behind
    /// other changes.
    promotions: Semaphore,
    others: Semaphore,
}

impl Default for Proposals {
    fn default() -> Self {
        let (promotions, others) = (Semaphore::new(32), Semaphore::new(16));
        Self { waiting: Mutex::default(), promotions, others }
    }
}

impl Proposals {
    /// The semaphore for the index's next write, or `None` if nothing is left to write.
    fn next_semaphore(&self, index: &IndexUuid) -> Option<&Semaphore> {
        let mut waiting = self.waiting.lock();
        match waiting.get(index)?.iter().map(|it| it.proposal.is_promotion()).max() {
            Some(true) => Some(&self.promotions),
            Some(false) => Some(&self.others),
            None => waiting.remove(index).and(None),
        }
    }
}

impl Host {
    pub(crate) fn propose(self: &Arc<Self>, copy: &Arc<LocalCopy>, proposal: Box<Proposal>) {
        let (cluster, key) = (self.cluster(), &copy.key);
        if cluster
            .hosted_by_uuid(&key.index)
            .is_some_and(|it| it.table.target_shard(key.shard).is_some())
        {
            return self.propose_for_target(copy, *proposal);
        }
        let mut waiting = self.proposals.waiting.lock();
        let pending = waiting.entry(copy.key.index.clone()).or_insert_with_key(|index| {
            self.spawn(self.clone().write_proposals(index.clone()));
            Vec::new()
        });
        pending.push(Pending { copy: Arc::downgrade(copy), shard: copy.key.shard, proposal });
    }

    fn propose_for_target(self: &Arc<Self>, copy: &Arc<LocalCopy>, proposal: Proposal) {
        let shard = copy.key.shard;
        let outcome = self.decide_on_target(&copy.key.index, move |table| {
            table.get_mut(shard).map(|state| proposal.apply(state)).is_some()
        });
        let copy = Arc::downgrade(copy);
        self.spawn(async move {
            let failed = |error: &_| tracing::warn!(%error, "cannot record a decision");
            let outcome = outcome.await.inspect_err(failed).ok();
            let confirmed = outcome.as_ref().and_then(|(_, table)| table.get(shard));
            if let Some(copy) = copy.upgrade() {
                copy.drive(|inner, now| inner.machine.proposal_finished(now, confirmed));
            }
        });
    }

    async fn write_proposals(self: Arc<Self>, index: IndexUuid) {
        sleep(BATCH_DELAY).await;
        while let Some(semaphore) = self.proposals.next_semaphore(&index) {
            let _permit = semaphore.acquire().await;
            let batch = self.proposals.waiting.lock().get_mut(&index).map(std::mem::take);
            let batch = batch.unwrap_or_default();
            let table = self.write_batch(&index, &batch).await;
            for Pending { copy, shard, .. } in batch {
                let confirmed = table.as_ref().and_then(|table| table.get(shard));
                if let Some(copy) = copy.upgrade() {
                    copy.drive(|inner, now| inner.machine.proposal_finished(now, confirmed));
                }
            }
        }
    }

    async fn write_batch(&self, index: &IndexUuid, batch: &[Pending]) -> Option<ShardTable> {
        let write = self.store.update_shards(index, |table| {
            for Pending { shard, proposal, .. } in batch {
                table.get_mut(*shard).map(|state| proposal.apply(state));
            }
        });
        match timeout(TIMEOUT, write).await {
            Ok(Ok(((), table))) => return Some(table),
            Ok(Err(error)) => tracing::warn!(%index, %error, "cannot record a decision"),
            Err(_) => tracing::warn!(%index, "the state store did not answer a proposal in time"),
        }
        None
    }
}
