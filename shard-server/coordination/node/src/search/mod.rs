//! Searches across shards and pods. `docs/scaling.md` explains the design.
//!
//! - `coordinator` runs on the node that took the request: it picks copies, runs the query and
//!   fetch phases, and merges what pods send.
//! - `pod` answers for one node's shards, and merges them before it replies.
//! - `select` is the merging and paging arithmetic that both use.
//! - `cursor` has scrolls and points in time.

mod coordinator;
mod cursor;
mod describe;
mod explain;
mod messages;
mod pod;
mod select;
mod slow_log;

use std::time::{SystemTime, UNIX_EPOCH};

pub use coordinator::{
    Preference, Search, SearchOptions, SearchResponse, Selection, ShardFailure, ShardsSummary,
};
#[cfg(test)]
pub(crate) use cursor::pin_formats;
pub(crate) use cursor::read_any_cursor;
pub use cursor::{CursorKind, OpenPointInTime, PointInTime, Scan, ScanRequest, ScannedDoc};
pub use explain::Explained;
pub(crate) use pod::DEEP_PAGE;
pub use pod::{PhaseCounts, SearchStats};
use sakuin_cluster::{PodName, ShardKey};

use crate::Node;
use crate::calls::Calls;

/// What a node keeps between searches.
pub(crate) struct Searches {
    ranking: coordinator::Ranking,
    renewals: cursor::Renewals,
    pins: cursor::Pins,
    memory: pod::Memory,
    cache: pod::Cache,
    counters: pod::Counters,
    spans: pod::SpanTables,
    timelines: coordinator::Timelines,
}

impl Searches {
    pub(crate) fn new(paging_memory: usize) -> Self {
        Self {
            ranking: Default::default(),
            renewals: Default::default(),
            pins: Default::default(),
            memory: pod::Memory::new(paging_memory),
            cache: Default::default(),
            counters: Default::default(),
            spans: Default::default(),
            timelines: Default::default(),
        }
    }

    pub(crate) fn clear_cache(&self, is_doomed: impl Fn(&ShardKey) -> bool) {
        self.cache.clear(is_doomed);
    }

    /// The figures of every copy that this node has had.
    pub(crate) fn total(&self) -> SearchStats {
        self.counters.total()
    }

    pub(crate) fn counters(&self) -> &crate::counters::ShardCounters<SearchStats> {
        &self.counters
    }

    /// The figures of this node's copy of `shard`.
    pub(crate) fn stats(&self, shard: &ShardKey) -> SearchStats {
        SearchStats {
            scrolls: self.pins.count(shard, CursorKind::Scroll) as u64,
            points_in_time: self.pins.count(shard, CursorKind::PointInTime) as u64,
            cache_bytes: self.cache.bytes_of(shard) as u64,
            ..self.counters.of(shard)
        }
    }
}

pub(crate) fn register(calls: &mut Calls) {
    calls.add::<messages::StatisticsCall>();
    calls.add::<messages::QueryCall>();
    calls.add::<messages::FetchCall>();
    calls.add::<pod::SpansCall>();
    calls.add::<explain::ExplainCall>();
    cursor::register(calls);
}

fn is_up(node: &Node, pod: &PodName) -> bool {
    pod == node.name() || node.host().is_live(pod)
}

fn now_millis() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
