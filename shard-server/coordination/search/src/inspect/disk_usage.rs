//! For `_disk_usage`: adds up where the bytes of one copy of each shard go.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use sakuin_dsl::Result;
pub use sakuin_engine::segment::FieldUsage;
use sakuin_state::{Index, Target};
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::coordinator::{CostClass, Phase, SearchScope, fan_out};
use crate::data_node::{admit_search, engine_error, pod_answer, run_cancellable};
use crate::merge::ShardOrdinal;
use crate::messages::{PodReply, ShardError, ShardRef, ShardRequests};
use crate::{Preference, SearchService, ShardFailure};

#[derive(Default)]
pub struct DiskUsage {
    pub shards: usize,
    /// By name.
    pub indices: BTreeMap<String, Usage>,
    pub failures: Vec<ShardFailure>,
}

/// Of a shard, or of an index.
#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    /// Whole segment files, with their checksums and footers.
    pub store_bytes: u64,
    pub fields: BTreeMap<String, FieldUsage>,
}

impl SearchService {
    pub fn disk_usage(
        self: &Arc<Self>,
        indices: Vec<Arc<Index>>,
    ) -> BoxFuture<'_, Result<DiskUsage>> {
        Box::pin(async move {
            admit_search(self.context.pools())?;
            let targets =
                indices.into_iter().map(|index| Target { index, filter: None, routing: None });
            let mut scope = SearchScope::new(targets.collect(), None, Preference::default());
            let ordinals: Vec<_> = scope.ordinals().collect();
            let mut usage = DiskUsage { shards: ordinals.len(), ..DiskUsage::default() };
            for (ordinal, failure) in fan_out(self, &mut scope, &mut usage, ordinals).await {
                let shard = scope.shard(ordinal);
                usage.failures.push(ShardFailure {
                    index: scope.targets[shard.target].index.name().into(),
                    shard: shard.key.shard.number(),
                    error: failure.error,
                });
            }
            Ok(usage)
        })
    }
}

impl Phase for DiskUsage {
    type Answer = Vec<(ShardOrdinal, Usage)>;
    type Call = DiskUsageCall;
    const NAME: &'static str = "disk_usage";

    fn cost_class(&self) -> CostClass {
        CostClass::Light
    }

    fn call(&self, scope: &SearchScope, ordinals: &[ShardOrdinal], _: bool) -> DiskUsageCall {
        DiskUsageCall(scope.shard_requests(ordinals, |_| Some(Arc::new(()))))
    }

    fn accept(&mut self, scope: &mut SearchScope, answer: Self::Answer) {
        for (ordinal, Usage { store_bytes, fields }) in answer {
            let Some(shard) = scope.shards.get(ordinal as usize) else { continue };
            let name = scope.targets[shard.target].index.name();
            let index = self.indices.entry(name.into()).or_default();
            index.store_bytes += store_bytes;
            fields.into_iter().for_each(|(name, it)| *index.fields.entry(name).or_default() += it);
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DiskUsageCall(ShardRequests<()>);

impl Call for DiskUsageCall {
    const NAME: &'static str = "search.disk_usage";
    type Reply = PodReply<Vec<(ShardOrdinal, Usage)>>;
}

impl Handle for DiskUsageCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> Self::Reply {
        let work = move |service: &SearchService, _: &_| {
            let (mut measured, mut failures) = (Vec::new(), Vec::new());
            for shard in &self.0.shards {
                match self.measure(service, shard) {
                    Ok(usage) => measured.push((shard.ordinal, usage)),
                    Err(error) => failures.push((shard.ordinal, error)),
                }
            }
            (measured, failures)
        };
        let (measured, failures) = run_cancellable(&service, work).await?;
        Ok(pod_answer(&service, measured, failures, 0))
    }
}

impl DiskUsageCall {
    fn measure(&self, service: &SearchService, shard: &ShardRef) -> Result<Usage, ShardError> {
        let (list, mut usage) = (self.0.open(service, shard)?.0, Usage::default());
        for live in list.view().segments() {
            usage.store_bytes += live.segment.size_bytes();
            for (name, field) in live.segment.usage().map_err(engine_error)? {
                *usage.fields.entry(name.into()).or_default() += field;
            }
        }
        Ok(usage)
    }
}
