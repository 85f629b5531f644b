//! Waits until every node has seen that a reshard has switched an index to its target shards.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::IndexUuid;
use sakuin_state::Index;

use crate::MetadataService;
use crate::acknowledge::Change;

const TIMEOUT: Duration = Duration::from_secs(2);

/// The routing epoch of each resharded index that every pod is known to have seen.
#[derive(Default)]
pub(crate) struct KnownEpochs(Mutex<HashMap<IndexUuid, u64>>);

impl MetadataService {
    /// A pod that has not seen a reshard's switch still searches the source shards, which lack the
    /// latest writes. So the first refresh after a switch waits for every live pod to see it.
    pub async fn await_routing_epoch(self: &Arc<Self>, index: &Index) {
        let (uuid, epoch) = (&index.meta.uuid, index.meta.table.routing.epoch);
        if epoch == 1 || self.known_epochs.0.lock().get(uuid) == Some(&epoch) {
            return;
        }
        let switched = vec![Change::Switched { index: uuid.clone(), epoch }];
        Box::pin(self.acknowledge(switched, TIMEOUT)).await;
        let (state, mut known) = (self.context.state(), self.known_epochs.0.lock());
        known.retain(|uuid, _| state.cluster.index_by_uuid(uuid).is_some());
        known.insert(uuid.clone(), epoch);
    }
}
