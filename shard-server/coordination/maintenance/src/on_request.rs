//! Refreshing, flushing and merging on request. Each shard's primary does it for all its copies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{FutureExt, StreamExt, stream};
use sakuin_cluster::{IndexUuid, PodName, ShardKey};
use sakuin_context::{NodeService, host_error};
use sakuin_dsl::{Error, Result};
use sakuin_engine::shard::MergeGoal;
use sakuin_state::Index;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::MaintenanceService;

/// How long a shard that is starting or failing over is waited for.
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(25);
const CONCURRENT_SHARDS: usize = 16;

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

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ClearCache(BTreeSet<IndexUuid>);

impl Call for ClearCache {
    const NAME: &'static str = "admin.clear_cache";
    /// How many copies of those indices the node holds.
    type Reply = usize;
}

impl Handle for ClearCache {
    type Service = MaintenanceService;

    async fn handle(self, service: Arc<MaintenanceService>) -> usize {
        service.search.clear_cache(|shard| self.0.contains(&shard.index));
        let views = service.context.host().views().into_iter();
        views
            .filter(|(shard, _)| self.0.contains(&shard.index))
            .for_each(|(_, it)| it.clear_cache());
        service.context.host().statuses(|index| self.0.contains(index)).len()
    }
}

impl MaintenanceService {
    /// Forgets the aggregations that have been cached for `indices`.
    pub async fn clear_cache(self: &Arc<Self>, indices: &[Arc<Index>]) -> MaintenanceOutcome {
        let call = ClearCache(indices.iter().map(|index| index.meta.uuid.clone()).collect());
        let total = indices
            .iter()
            .map(|it| it.meta.table.shards.len() * (it.meta.replicas as usize + 1))
            .sum();
        let cleared: usize = self.broadcast(call).await.into_values().sum();
        MaintenanceOutcome { total, successful: cleared.min(total), failures: Vec::new() }
    }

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
                self.metadata.await_layout_everywhere(index).await;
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
        let (mut pending, deadline) = (all.collect::<Vec<_>>(), Instant::now() + PATIENCE);
        let mut outcome = MaintenanceOutcome::default();
        while !pending.is_empty() {
            let results = self.ask_primaries(std::mem::take(&mut pending), work).await;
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

    async fn ask_primaries(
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
        let asked = by_pod.into_iter().map(|(pod, shards)| async move {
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
        join_all(asked).await.into_iter().flatten().collect()
    }
}
