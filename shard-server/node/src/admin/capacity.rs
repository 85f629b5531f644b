//! The limits on how many indices and copies requests may create.

use sakuin_cluster::NewIndex;
use sakuin_dsl::{Error, Result};
use sakuin_limits::{COPIES_PER_NODE, INDICES};

use crate::Node;

impl Node {
    pub(crate) fn check_room_for(&self, new: &NewIndex) -> Result<()> {
        let cluster = &self.state().cluster;
        let refuse = |problem: String| {
            Err(Error::new(
                400,
                "validation_exception",
                format!("Validation Failed: 1: {problem};"),
            ))
        };
        if cluster.indices().len() >= INDICES.get() {
            return refuse(format!("the cluster already has the most indices, {INDICES}"));
        }
        // No node takes two copies of a shard, however many replicas are asked for.
        let nodes = cluster.members.len().max(1);
        let copies = |shards: usize, replicas: u32| shards * nodes.min(replicas as usize + 1);
        let held: usize =
            cluster.indices().map(|it| copies(it.table.shards.len(), it.replicas)).sum();
        let added = copies(new.shards as usize, new.replicas);
        if held + added > nodes * COPIES_PER_NODE.get() {
            return refuse(format!(
                "this action would add [{added}] shards to the [{held}] on [{nodes}] nodes, and \
                 each node may hold {COPIES_PER_NODE}"
            ));
        }
        Ok(())
    }
}
