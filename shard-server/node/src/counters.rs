//! Figures that a node keeps for each of its copies, for `_stats`.

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::ShardKey;

use crate::Node;

#[derive(Default)]
pub(crate) struct ShardCounters<T>(Mutex<HashMap<ShardKey, T>>);

impl<T: Clone + Default> ShardCounters<T> {
    pub fn of(&self, shard: &ShardKey) -> T {
        self.0.lock().get(shard).cloned().unwrap_or_default()
    }

    /// Forgets deleted shards before it grows.
    pub fn record(&self, node: &Node, shard: &ShardKey, change: impl FnOnce(&mut T)) {
        let mut table = self.0.lock();
        if let Some(counts) = table.get_mut(shard) {
            return change(counts);
        }
        if table.len() == table.capacity() {
            let state = node.state();
            table.retain(|shard, _| state.cluster.shard(shard).is_some());
        }
        change(table.entry(shard.clone()).or_default());
    }
}
