//! Delays the reply to the first refresh after a reshard, for up to 2 s, so that the live nodes can
//! see the index's new shards. An index's routing epoch starts at 1, and rises each time a reshard
//! switches the index to its target shards.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::IndexUuid;
use sakuin_state::Index;

use crate::MetadataService;
use crate::acknowledge::Change;

const TIMEOUT: Duration = Duration::from_secs(2);

/// The routing epoch of each resharded index that this node has already waited for, even if the
/// wait timed out.
#[derive(Default)]
pub(crate) struct KnownEpochs(Mutex<HashMap<IndexUuid, u64>>);

impl MetadataService {
    /// Tells every live pod the index's routing epoch, and waits until their cluster states have
    /// it, or for `TIMEOUT`. A pod whose state still lags then holds its searches of the index,
    /// since the source shards lack the latest writes. So one call for each epoch is enough.
    pub async fn await_routing_epoch(self: &Arc<Self>, index: &Index) {
        let (uuid, epoch) = (&index.meta.uuid, index.meta.table.routing.epoch);
        // At epoch 1, the index has never been resharded.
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
