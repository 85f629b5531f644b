//! The refresh, flush and force merge APIs: sends the operation to each shard's primary, which
//! applies it to all the shard's copies.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{FutureExt, StreamExt, stream};
use sakuin_cluster::{PodName, ShardKey};
use sakuin_context::{NodeService, host_error};
use sakuin_dsl::{Error, Result};
use sakuin_engine::shard::MergeGoal;
use sakuin_state::Index;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::MaintenanceService;

/// How long to retry a shard that is starting or failing over.
const RETRY_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(25);
const CONCURRENT_SHARDS: usize = 16;

/// An operation to run on each shard.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Maintenance {
    Refresh,
    Flush,
    Merge { max_segments: Option<usize>, only_expunge_deletes: bool },
}

impl Maintenance {
    fn timeout(self) -> Duration {
        Duration::from_secs(if matches!(self, Self::Merge { .. }) { 24 * 3600 } else { 300 })
    }
}

/// Counts copies, as Elasticsearch's `_shards` does.
#[derive(Debug, Default)]
pub struct MaintenanceOutcome {
    pub total: usize,
    pub successful: usize,
    pub failures: Vec<(Arc<str>, ShardKey, Error)>,
}

/// Asks a pod to run an operation on shards whose primaries it has.
#[derive(Serialize, Deserialize)]
pub(crate) struct Maintain {
    work: Maintenance,
    shards: Vec<ShardKey>,
}

impl Call for Maintain {
    const NAME: &'static str = "admin.maintain";
    type Reply = Vec<Result<()>>;
}

impl Handle for Maintain {
    type Service = MaintenanceService;

    async fn handle(self, service: Arc<MaintenanceService>) -> Self::Reply {
        let (service, work) = (&service, self.work);
        let each = stream::iter(self.shards)
            .map(|shard| async move { perform(service, &shard, work).await });
        each.buffered(CONCURRENT_SHARDS).collect().boxed().await
    }
}

async fn perform(service: &MaintenanceService, shard: &ShardKey, work: Maintenance) -> Result<()> {
    let goal = match work {
        Maintenance::Refresh => {
            return service.context.host().refresh(shard).await.map_err(host_error);
        }
        Maintenance::Flush => return service.context.host().flush(shard).await.map_err(host_error),
        Maintenance::Merge { only_expunge_deletes: true, .. } => MergeGoal::ExpungeDeletes,
        Maintenance::Merge { max_segments, .. } => {
            max_segments.map_or(MergeGoal::Background, MergeGoal::MaxSegments)
        }
    };
    service.context.host().force_merge(shard, goal).await.map_err(host_error)
}

impl MaintenanceService {
    /// Runs `work` on every shard of `indices`, and again if a reshard replaced the shards
    /// meanwhile.
    pub async fn maintain(
        self: &Arc<Self>,
        indices: &[Arc<Index>],
        work: Maintenance,
    ) -> MaintenanceOutcome {
        let mut indices = indices.to_vec();
        loop {
            let outcome = self.maintain_shards(&indices, work).await;
            let (state, mut is_outdated) = (self.context.state(), false);
            for index in &mut indices {
                let now = state.index_by_uuid(&index.meta.uuid);
                if let Some(now) =
                    now.filter(|it| it.meta.table.routing != index.meta.table.routing)
                {
                    (*index, is_outdated) = (Arc::clone(now), true);
                }
                self.metadata.await_routing_epoch(index).await;
            }
            if !is_outdated {
                return outcome;
            }
        }
    }

    async fn maintain_shards(
        self: &Arc<Self>,
        indices: &[Arc<Index>],
        work: Maintenance,
    ) -> MaintenanceOutcome {
        let all = indices
            .iter()
            .flat_map(|it| it.meta.table.shards.iter().map(|shard| it.meta.key(shard.id)));
        let (mut pending, deadline) = (all.collect::<Vec<_>>(), Instant::now() + RETRY_TIMEOUT);
        let mut outcome = MaintenanceOutcome::default();
        while !pending.is_empty() {
            let results = self.send_to_primaries(std::mem::take(&mut pending), work).await;
            let state = self.context.state();
            for (key, result) in results {
                let Some((index, shard)) =
                    state.index_by_uuid(&key.index).zip(state.cluster.shard(&key))
                else {
                    continue;
                };
                let wanted = index.meta.replicas as usize + 1;
                match result {
                    Ok(()) => outcome.successful += shard.in_sync.len().clamp(1, wanted),
                    Err(error) if error.status() == 503 && Instant::now() < deadline => {
                        pending.push(key);
                        continue;
                    }
                    Err(error) => outcome.failures.push((Arc::clone(&index.meta.name), key, error)),
                }
                outcome.total += wanted;
            }
            if !pending.is_empty() {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
        outcome
    }

    async fn send_to_primaries(
        self: &Arc<Self>,
        shards: Vec<ShardKey>,
        work: Maintenance,
    ) -> Vec<(ShardKey, Result<()>)> {
        let (state, mut by_pod) =
            (self.context.state(), BTreeMap::<Option<&PodName>, Vec<_>>::new());
        for key in shards {
            by_pod
                .entry(state.cluster.shard(&key).and_then(|it| it.primary_pod()))
                .or_default()
                .push(key);
        }
        let calls = by_pod.into_iter().map(|(pod, shards)| async move {
            let mut results = Vec::new();
            if let Some(pod) = pod {
                let reply =
                    self.call(pod, Maintain { work, shards: shards.clone() }, work.timeout());
                results = self
                    .context
                    .while_live(pod, reply)
                    .await
                    .and_then(Result::ok)
                    .unwrap_or_default();
            }
            results.resize_with(shards.len(), || {
                Err(Error::unavailable_shards("primary shard is not active"))
            });
            shards.into_iter().zip(results)
        });
        join_all(calls).await.into_iter().flatten().collect()
    }
}
