//! The clear cache API: empties the caches of some indices, on every live node.

use std::collections::BTreeSet;
use std::sync::Arc;

use sakuin_cluster::IndexUuid;
use sakuin_context::NodeService;
use sakuin_state::Index;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::{MaintenanceOutcome, MaintenanceService};

/// Which caches to clear.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Caches {
    pub requests: bool,
    pub filters: bool,
    pub ordinals: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ClearCache(BTreeSet<IndexUuid>, Caches);

impl Call for ClearCache {
    const NAME: &'static str = "admin.clear_cache";
    /// How many copies of those indices the node holds.
    type Reply = usize;
}

impl Handle for ClearCache {
    type Service = MaintenanceService;

    async fn handle(self, service: Arc<MaintenanceService>) -> usize {
        let Caches { requests, filters, ordinals } = self.1;
        service.search.clear_cache(|shard| requests && self.0.contains(&shard.index));
        let views = service.context.host().views().into_iter();
        for (_, view) in views.filter(|(shard, _)| self.0.contains(&shard.index)) {
            if filters {
                view.clear_filter_caches();
            }
            if ordinals {
                view.clear_global_ordinals();
            }
        }
        service.context.host().statuses(|index| self.0.contains(index)).len()
    }
}

impl MaintenanceService {
    /// Clears the caches of `indices` on every live node.
    pub async fn clear_cache(
        self: &Arc<Self>,
        indices: &[Arc<Index>],
        caches: Caches,
    ) -> MaintenanceOutcome {
        let call =
            ClearCache(indices.iter().map(|index| index.meta.uuid.clone()).collect(), caches);
        let total = indices
            .iter()
            .map(|it| it.meta.table.shards.len() * (it.meta.replicas as usize + 1))
            .sum();
        let cleared: usize = self.broadcast(call).await.into_values().sum();
        MaintenanceOutcome { total, successful: cleared.min(total), failures: Vec::new() }
    }
}
