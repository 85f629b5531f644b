//! What a node says about itself and its copies.

use std::collections::HashSet;
use std::sync::Arc;

use sakuin_cluster::{IndexUuid, PodName, ShardKey};
use sakuin_transport::Call;
use serde::{Deserialize, Serialize};

use super::process::ProcessStats;
use crate::calls::Handle;
use crate::documents::DocumentStats;
use crate::search::{PhaseCounts, SearchStats};
use crate::{Node, PoolStats};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NodeReport {
    pub release: String,
    pub api_version: String,
    pub uptime_millis: u64,
    pub process: ProcessStats,
    pub pools: Vec<PoolStats>,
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

/// How a copy got, or is getting, its data.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Recovery {
    /// `None` for a copy that started from its own disk.
    pub source: Option<PodName>,
    pub stage: String,
    pub millis: u64,
    pub files: u64,
    pub files_done: u64,
    pub bytes: u64,
    pub bytes_done: u64,
    /// Those of `bytes_done` that were not here already.
    pub bytes_copied: u64,
    pub log_entries: u64,
}

/// One segment of a copy's current list.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SegmentReport {
    pub name: String,
    pub docs: u32,
    pub deleted_docs: u32,
    pub bytes: u64,
    /// Whether it has been flushed. The log covers those that have not.
    pub is_committed: bool,
}

/// A copy's counters, or their sum over several copies.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CopyStats {
    pub docs: u64,
    pub deleted_docs: u64,
    pub segments: u64,
    /// The size of the list that searches use.
    pub list_bytes: u64,
    /// That, and the files that a restart, a cursor, a merge or a snapshot still needs.
    pub store_bytes: u64,
    pub kept_log_bytes: u64,
    /// What a restart would replay.
    pub log_bytes: u64,
    pub log_entries: u64,
    pub refreshes: u64,
    pub flushes: u64,
    pub merges: u64,
    pub current_merges: u64,
    pub search: SearchStats,
    pub documents: DocumentStats,
}

macro_rules! add_fields {
    ($sum:expr, $other:expr; $($field:ident)*) => { $($sum.$field += $other.$field;)* };
}

impl CopyStats {
    pub fn add(&mut self, other: &Self) {
        add_fields!(self, other; docs deleted_docs segments store_bytes log_bytes log_entries);
        add_fields!(self, other; list_bytes kept_log_bytes refreshes flushes merges current_merges);
        add_fields!(self.documents, other.documents; indexed deleted noops failed found missing);
        let (sum, other) = (&mut self.search, &other.search);
        add_fields!(sum, other; scrolls points_in_time cache_hits cache_misses cache_bytes);
        let add_phases = |sum: &mut PhaseCounts, other: &PhaseCounts| {
            add_fields!(sum, other; queries query_nanos fetches fetch_nanos);
        };
        add_phases(&mut sum.all, &other.all);
        for (name, counts) in &other.groups {
            add_phases(sum.groups.entry(name.clone()).or_default(), counts);
        }
    }
}

/// How much a survey asks about each copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Detail {
    /// Its state and its size.
    Basic,
    Searches,
    Segments,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Report {
    pub(super) indices: Vec<IndexUuid>,
    pub(super) detail: Detail,
}

impl Call for Report {
    const NAME: &'static str = "admin.report";
    type Reply = Vec<(ShardKey, CopyReport)>;
}

impl Handle for Report {
    async fn handle(self, node: Arc<Node>) -> Self::Reply {
        let wanted: HashSet<_> = self.indices.into_iter().collect();
        let mut reports = node.host().reports(|index| wanted.contains(index));
        for (shard, report) in &mut reports {
            match self.detail {
                Detail::Basic => {}
                Detail::Searches => {
                    report.stats.search = node.searches().stats(shard);
                    report.stats.documents = node.documents.counters.of(shard);
                }
                Detail::Segments => report.segments = node.host().segments(shard),
            }
        }
        reports
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Describe;

impl Call for Describe {
    const NAME: &'static str = "admin.describe";
    type Reply = NodeReport;
}

impl Handle for Describe {
    async fn handle(self, node: Arc<Node>) -> NodeReport {
        NodeReport {
            release: crate::RELEASE.into(),
            api_version: node.config.api_version.clone(),
            uptime_millis: node.started.elapsed().as_millis() as u64,
            process: ProcessStats::measure(&node.config.data_dir),
            pools: node.pools.stats(),
        }
    }
}
