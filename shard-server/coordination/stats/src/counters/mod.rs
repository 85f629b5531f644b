//! The counters that the REST layer, writes and searches add to, and that stats and metrics read.

mod documents;
mod requests;
mod searches;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_cluster::ShardKey;
use sakuin_context::NodeContext;

pub use self::documents::DocumentStats;
pub use self::requests::{RequestKind, RequestOutcome, Traffic, Visit};
pub use self::searches::{DEEP_PAGE, PhaseCounts, SearchStats};

/// All that a node has counted since it started.
#[derive(Default)]
pub struct Counters {
    pub requests: Traffic,
    pub documents: ShardCounters<DocumentStats>,
    pub searches: ShardCounters<SearchStats>,
}

/// Figures for each of a node's copies, for `_stats`, and their sum, for metrics.
#[derive(Default)]
pub struct ShardCounters<T>(Mutex<Counts<T>>);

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
    pub fn record(&self, context: &NodeContext, shard: &ShardKey, change: impl Fn(&mut T)) {
        let Counts { by_shard, total } = &mut *self.0.lock();
        change(total);
        if let Some(counts) = by_shard.get_mut(shard) {
            return change(counts);
        }
        if by_shard.len() == by_shard.capacity() {
            let state = context.state();
            by_shard.retain(|shard, _| state.cluster.shard(shard).is_some());
        }
        change(by_shard.entry(shard.clone()).or_default());
    }
}
