//! Figures that a node keeps for each of its copies, for `_stats`, and their sum, for metrics.

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::ShardKey;

use crate::Node;

#[derive(Default)]
pub(crate) struct ShardCounters<T>(Mutex<Counts<T>>);

#[derive(Default)]
struct Counts<T> {
    by_shard: HashMap<ShardKey, T>,
    /// Includes the shards that are forgotten, so it never falls.
    total: T,
}

impl<T: Clone + Default> ShardCounters<T> {
    pub fn of(&self, shard: &ShardKey) -> T {
        self.0.lock().by_shard.get(shard).cloned().unwrap_or_default()
    }

    pub fn total(&self) -> T {
        self.0.lock().total.clone()
    }

    pub fn for_each(&self, mut visit: impl FnMut(&ShardKey, &T)) {
        self.0.lock().by_shard.iter().for_each(|(shard, counts)| visit(shard, counts));
    }

    /// Forgets deleted shards before it grows.
    pub fn record(&self, node: &Node, shard: &ShardKey, change: impl Fn(&mut T)) {
        let Counts { by_shard, total } = &mut *self.0.lock();
        change(total);
        if let Some(counts) = by_shard.get_mut(shard) {
            return change(counts);
        }
        if by_shard.len() == by_shard.capacity() {
            let state = node.state();
            by_shard.retain(|shard, _| state.cluster.shard(shard).is_some());
        }
        change(by_shard.entry(shard.clone()).or_default());
    }
}
