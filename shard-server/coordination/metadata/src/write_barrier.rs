//! Write barrier: after an index is blocked or closed, waits for the writes that its primaries had
//! already accepted.

use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::{IndexUuid, ShardState, Term};
use sakuin_context::dispatch::{
    AttemptError, PrimaryRequest, ShardLocator, Timeouts, send_to_primaries,
};
use sakuin_state::Index;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::MetadataService;

/// A primary replies once it sees the sender's definition, and has committed every earlier write.
#[derive(Serialize, Deserialize)]
pub(crate) struct Barrier(ShardLocator);

impl PrimaryRequest for Barrier {
    const NAME: &'static str = "documents.barrier";
    type Service = MetadataService;
    type Output = ();

    fn locator(&self) -> &ShardLocator {
        &self.0
    }

    async fn run(
        self: Arc<Self>,
        service: &Arc<MetadataService>,
        _: Arc<Index>,
    ) -> Result<(), AttemptError> {
        Ok(service.context.host().commit_all(&self.0.shard).await?)
    }
}

impl MetadataService {
    /// Returns whether writes stopped within `limit`, on those of `indices` that this node sees as
    /// blocked or closed.
    pub(crate) async fn await_writes_stopped(
        self: &Arc<Self>,
        indices: &[IndexUuid],
        limit: Duration,
    ) -> bool {
        let stopped = async {
            loop {
                let timeouts = Timeouts { retry: limit, reply: limit };
                let replies = send_to_primaries(self, &self.barriers(indices), timeouts).await;
                // `None` is a shard that a reshard has replaced. An index that is gone takes no
                // writes.
                if let Some(replies) = replies.into_iter().collect::<Option<Vec<_>>>() {
                    return replies
                        .iter()
                        .all(|it| it.as_ref().err().is_none_or(|it| it.status() == 404));
                }
            }
        };
        timeout(limit, stopped).await.unwrap_or(false)
    }

    fn barriers(&self, indices: &[IndexUuid]) -> Vec<Arc<Barrier>> {
        let (state, live) = (self.context.state(), self.context.live_pods());
        let found = indices.iter().filter_map(|uuid| state.index_by_uuid(uuid));
        let mut barriers = Vec::new();
        for index in found.filter(|index| index.check_takes_writes().is_err()) {
            // A red index must close, since that is the way to restore it from a snapshot.
            let is_awaited = |shard: &&ShardState| match index.is_closed() {
                true => {
                    shard.in_sync.iter().any(|copy| live.contains(&copy.pod))
                        && shard.primary.is_some()
                }
                false => shard.term > Term(0),
            };
            let shards = index.meta.table.shards.iter().filter(is_awaited);
            barriers
                .extend(shards.map(|shard| Arc::new(Barrier(ShardLocator::new(index, shard.id)))));
        }
        barriers
    }
}
