//! Search counters of one shard copy, for `_stats`: query and fetch phases, cursors and the request
//! cache.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The `from` at which a search counts as deep paging.
pub const DEEP_PAGE: usize = 5_000;
/// Clients choose the names of stats groups, so their number is bounded. Further ones are ignored.
const MAX_GROUPS: usize = 64;
const MAX_GROUP_NAME: usize = 255;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SearchStats {
    pub all: PhaseCounts,
    /// By stats group, which a search names in its `stats` field.
    pub groups: BTreeMap<String, PhaseCounts>,
    /// The query phases of pages that begin past [`DEEP_PAGE`].
    pub deep_pages: u64,
    pub scrolls: u64,
    pub points_in_time: u64,
    pub cache_hits: u64,
    pub cache_misses: u64,
    pub cache_bytes: u64,
    pub filter_cache: FilterCacheStats,
}

/// A filter counts once for each segment.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FilterCacheStats {
    pub hits: u64,
    pub misses: u64,
    pub added: u64,
    pub filters: u64,
    pub bytes: u64,
}

impl FilterCacheStats {
    /// As in Elasticsearch, it includes the filters of segments that were merged away.
    pub fn evictions(&self) -> u64 {
        self.added.saturating_sub(self.filters)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct PhaseCounts {
    pub queries: u64,
    pub query_nanos: u64,
    pub fetches: u64,
    pub fetch_nanos: u64,
}

impl SearchStats {
    pub fn count(&mut self, groups: &[String], add: impl Fn(&mut PhaseCounts)) {
        add(&mut self.all);
        for name in groups.iter().filter(|name| name.len() <= MAX_GROUP_NAME) {
            if self.groups.len() < MAX_GROUPS || self.groups.contains_key(name) {
                add(self.groups.entry(name.clone()).or_default());
            }
        }
    }
}
