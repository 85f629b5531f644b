//! What a node says about itself and its copies.

use std::collections::HashSet;
use std::sync::Arc;

use sakuin_cluster::{IndexUuid, ShardKey};
use sakuin_transport::Call;
use serde::{Deserialize, Serialize};

use super::process::ProcessStats;
use crate::calls::Handle;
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
}

/// How a copy got, or is getting, its data.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Recovery {
    /// `None` for a copy that started from its own disk.
    pub source: Option<sakuin_cluster::PodName>,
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

macro_rules! counters {
    ($($name:ident)*) => {
        /// A copy's counters, or their sum over several copies.
        #[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
        pub struct CopyStats { $(pub $name: u64,)* }

        impl std::ops::AddAssign for CopyStats {
            fn add_assign(&mut self, other: Self) { $(self.$name += other.$name;)* }
        }
    };
}

counters! {
    docs deleted_docs segments store_bytes log_bytes log_entries refreshes flushes merges
    current_merges queries query_millis fetches fetch_millis cache_hits cache_misses
}

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub(super) indices: Vec<IndexUuid>,
}

impl Call for Report {
    const NAME: &'static str = "admin.report";
    type Reply = (NodeReport, Vec<(ShardKey, CopyReport)>);
}

impl Handle for Report {
    async fn handle(self, node: Arc<Node>) -> Self::Reply {
        let wanted: HashSet<_> = self.indices.into_iter().collect();
        let report = NodeReport {
            release: crate::RELEASE.into(),
            api_version: node.config.api_version.clone(),
            uptime_millis: node.started.elapsed().as_millis() as u64,
            process: ProcessStats::measure(&node.config.data_dir),
            pools: node.pools.stats(),
        };
        (report, node.host().reports(|index| wanted.contains(index)))
    }
}
