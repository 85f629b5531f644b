//! Enforces the limits on the number of indices, and of shard copies for each node (like
//! Elasticsearch's `cluster.max_shards_per_node`).

use std::sync::Arc;

use sakuin_cluster::{ClusterState, IndexMeta, NewIndex};
use sakuin_dsl::{Error, Result};
use sakuin_limits::{COPIES_PER_NODE, INDICES};
use sakuin_state::Index;

use crate::MetadataService;

impl MetadataService {
    pub(crate) fn check_limits_for(&self, new: &NewIndex) -> Result<()> {
        let cluster = &self.context.state().cluster;
        if cluster.indices().len() >= INDICES.get() {
            return Err(limit_error(format!(
                "the cluster already has the most indices, {INDICES}"
            )));
        }
        check_added(cluster, copies(cluster, new.shards as usize, new.replicas))
    }

    /// Checks that `indices` may have these numbers of shards and replicas in place of their own.
    pub(crate) fn check_limits_to_grow(
        &self,
        indices: &[Arc<Index>],
        shards: Option<u32>,
        replicas: Option<u32>,
    ) -> Result<()> {
        let cluster = &self.context.state().cluster;
        let growth = |meta: &IndexMeta| {
            let shards = shards.map_or(meta.table.shards.len(), |count| count as usize);
            let wanted = copies(cluster, shards, replicas.unwrap_or(meta.replicas));
            wanted.saturating_sub(copies_of(cluster, meta))
        };
        check_added(cluster, indices.iter().map(|index| growth(&index.meta)).sum())
    }
}

fn nodes(cluster: &ClusterState) -> usize {
    cluster.members.len().max(1)
}

/// No node takes two copies of a shard, however many replicas are asked for.
fn copies(cluster: &ClusterState, shards: usize, replicas: u32) -> usize {
    shards * nodes(cluster).min(replicas as usize + 1)
}

fn copies_of(cluster: &ClusterState, index: &IndexMeta) -> usize {
    copies(cluster, index.table.shards.len(), index.replicas)
}

fn check_added(cluster: &ClusterState, added: usize) -> Result<()> {
    let held: usize = cluster.indices().map(|index| copies_of(cluster, index)).sum();
    let nodes = nodes(cluster);
    if added == 0 || held + added <= nodes * COPIES_PER_NODE.get() {
        return Ok(());
    }
    Err(limit_error(format!(
        "this action would add [{added}] shards to the [{held}] on [{nodes}] nodes, and each node \
         may hold {COPIES_PER_NODE}"
    )))
}

fn limit_error(problem: String) -> Error {
    Error::new(400, "validation_exception", format!("Validation Failed: 1: {problem};"))
}
