//! The calls by which a node reports its own statistics and those of its shard copies.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use sakuin_cluster::{IndexUuid, ShardKey};
use sakuin_host::{CopyStatus, Recovery, SegmentReport, StorageStats};
use sakuin_limits::{BODY_BYTES, memory};
use sakuin_pools::PoolStats;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::process::ProcessStats;
use crate::{DocumentStats, MachineStats, PhaseCounts, SearchStats, StatsService};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NodeReport {
    pub release: String,
    pub api_version: String,
    pub uptime_millis: u64,
    /// The node's clock, in milliseconds since 1970.
    pub timestamp_millis: u64,
    pub max_body_bytes: u64,
    pub open_connections: u64,
    pub opened_connections: u64,
    pub process: ProcessStats,
    pub machine: MachineStats,
    pub budget: BudgetStats,
    pub pools: Vec<PoolStats>,
}

/// The node's memory budget, which is its circuit breaker.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct BudgetStats {
    pub limit_bytes: u64,
    pub reserved_bytes: u64,
    pub refusals: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CopyReport {
    pub is_primary: bool,
    pub is_serving: bool,
    /// Why the copy has stopped, if it has.
    pub failure: Option<String>,
    pub stats: CopyStats,
    pub recovery: Recovery,
    pub segments: Vec<SegmentReport>,
}

impl From<CopyStatus> for CopyReport {
    fn from(CopyStatus { is_primary, is_serving, failure, storage, recovery }: CopyStatus) -> Self {
        let stats = CopyStats { storage, ..CopyStats::default() };
        Self { is_primary, is_serving, failure, stats, recovery, segments: Vec::new() }
    }
}

/// A copy's counters, or their sum over several copies.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CopyStats {
    pub storage: StorageStats,
    pub search: SearchStats,
    pub documents: DocumentStats,
    /// The memory of each field's global ordinals and field data.
    pub field_data: BTreeMap<String, u64>,
}

macro_rules! add_fields {
    ($sum:expr, $other:expr; $($field:ident)*) => { $($sum.$field += $other.$field;)* };
}

impl CopyStats {
    pub fn add(&mut self, other: &Self) {
        let (sum, storage) = (&mut self.storage, &other.storage);
        add_fields!(sum, storage; docs deleted_docs segments store_bytes log_bytes log_entries);
        add_fields!(sum, storage; list_bytes kept_log_bytes refreshes flushes merges current_merges);
        add_fields!(sum, storage; merged_bytes merge_nanos refresh_nanos flush_nanos);
        add_fields!(self.documents, other.documents; write_nanos get_nanos);
        add_fields!(self.documents, other.documents; indexed deleted noops failed found missing);
        for (field, bytes) in &other.field_data {
            *self.field_data.entry(field.clone()).or_default() += bytes;
        }
        let (sum, other) = (&mut self.search, &other.search);
        add_fields!(sum, other; scrolls points_in_time cache_hits cache_misses cache_bytes);
        add_fields!(sum.filter_cache, other.filter_cache; hits misses added filters bytes);
        let add_phases = |sum: &mut PhaseCounts, other: &PhaseCounts| {
            add_fields!(sum, other; queries query_nanos fetches fetch_nanos);
        };
        add_phases(&mut sum.all, &other.all);
        for (name, counts) in &other.groups {
            add_phases(sum.groups.entry(name.clone()).or_default(), counts);
        }
    }
}

impl StatsService {
    /// This node's copies of the wanted indices, without the counts of searches and writes.
    pub(crate) fn local_reports(
        &self,
        is_wanted: impl Fn(&IndexUuid) -> bool,
    ) -> Vec<(ShardKey, CopyReport)> {
        let statuses = self.context.host().statuses(is_wanted);
        statuses.into_iter().map(|(shard, status)| (shard, status.into())).collect()
    }

    fn search_stats(&self, shard: &ShardKey) -> SearchStats {
        let mut stats = self.counters.searches.of(shard);
        self.search_gauges.read(shard, &mut stats);
        stats
    }
}

/// What to include in the report on each copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Detail {
    /// Its state and its size.
    Basic,
    /// Also its search and document counters.
    Searches,
    /// Also its segments.
    Segments,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ReadCopyReports {
    pub(crate) indices: Vec<IndexUuid>,
    pub(crate) detail: Detail,
}

impl Call for ReadCopyReports {
    const NAME: &'static str = "admin.report";
    type Reply = Vec<(ShardKey, CopyReport)>;
}

impl Handle for ReadCopyReports {
    type Service = StatsService;

    async fn handle(self, service: Arc<StatsService>) -> Self::Reply {
        let wanted: HashSet<_> = self.indices.into_iter().collect();
        let mut reports = service.local_reports(|index| wanted.contains(index));
        for (shard, report) in &mut reports {
            match self.detail {
                Detail::Basic => {}
                Detail::Searches => {
                    report.stats.search = service.search_stats(shard);
                    report.stats.documents = service.counters.documents.of(shard);
                    if let Ok((_, view)) = service.context.host().view(shard) {
                        let (cache, (filters, bytes)) =
                            (&mut report.stats.search.filter_cache, view.filter_cache_size());
                        (cache.filters, cache.bytes) = (filters as u64, bytes as u64);
                        let sizes = view.field_data_bytes().into_iter();
                        report.stats.field_data =
                            sizes.map(|(field, bytes)| (field, bytes as u64)).collect();
                    }
                }
                Detail::Segments => report.segments = service.context.host().segments(shard),
            }
        }
        reports
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ReadNodeReport;

impl Call for ReadNodeReport {
    const NAME: &'static str = "admin.describe";
    type Reply = NodeReport;
}

impl Handle for ReadNodeReport {
    type Service = StatsService;

    async fn handle(self, service: Arc<StatsService>) -> NodeReport {
        let (open_connections, opened_connections) = service.counters.connections.read();
        NodeReport {
            open_connections,
            opened_connections,
            release: sakuin_version::RELEASE.into(),
            api_version: service.info.api_version.clone(),
            uptime_millis: service.info.started.elapsed().as_millis() as u64,
            process: ProcessStats::measure(&service.info.data_dir),
            timestamp_millis: sakuin_host::now_ms(),
            max_body_bytes: BODY_BYTES.get() as u64,
            machine: MachineStats::measure(&service.info.data_dir, &service.cpu_meter),
            budget: BudgetStats {
                limit_bytes: memory::budget() as u64,
                reserved_bytes: memory::reserved() as u64,

                refusals: memory::refusals(),
            },
            pools: service.context.pools().stats(),
        }
    }
}
