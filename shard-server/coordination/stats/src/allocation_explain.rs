//! The rules behind the allocation explain API: why a pod cannot be given a copy of a shard. They
//! cover disk space, another copy on the same pod or machine, a pod that is down, draining or
//! cordoned, and a paused cluster.
//!
//! The operator places the copies, in `operator/control/src/placement`. It also spreads them over
//! zones and balances the pods, which these rules do not explain.

use sakuin_cluster::{AvailableSpace, Member, PodName, ShardState};
use sakuin_units::format_iec_bytes;

use crate::ClusterReport;

/// A placement rule that keeps a copy off a pod.
pub struct AllocationBlocker {
    /// The name of the closest allocation decider in Elasticsearch.
    pub decider: &'static str,
    pub explanation: String,
}

impl AllocationBlocker {
    pub const DISK_THRESHOLD: &str = "disk_threshold";
}

/// The rules that keep a copy of `shard` off `member`. The copy on `moving_from`, which is the one
/// to be moved, is ignored. `space` is the free space on `member`'s volume.
pub fn allocation_blockers(
    cluster_report: &ClusterReport,
    space: Option<&AvailableSpace>,
    shard: &ShardState,
    moving_from: Option<&PodName>,
    member: &Member,
) -> Vec<AllocationBlocker> {
    let (cluster, name) = (&cluster_report.state.cluster, &member.name);
    let others = || shard.assigned.iter().filter(|pod| Some(*pod) != moving_from);
    let mut neighbours = others().filter_map(|pod| cluster.members.get(pod));
    let neighbour = neighbours.find(|other| other.name != *name && other.host == member.host);
    let is_sole = shard.assigned.len() <= 1 && moving_from.is_some();
    let lacks_space = |space: &&AvailableSpace| match moving_from {
        Some(here) if here == name => space.is_low(0),
        _ if shard.assigned.contains(name) => false,
        Some(_) => !space.fits_with_headroom(shard.bytes),
        None => !space.fits(shard.bytes),
    };
    let shortage = space.filter(lacks_space).map(|space| {
        format!("the copy takes {}, and {}", format_iec_bytes(shard.bytes), space.describe(name))
    });
    let rules = [
        (shortage.is_some(), AllocationBlocker::DISK_THRESHOLD, shortage.unwrap_or_default()),
        (
            others().any(|pod| pod == name),
            "same_shard",
            format!("{name} already has a copy of this shard"),
        ),
        (
            neighbour.is_some(),
            "same_shard",
            format!("another copy is on the machine {}", member.host),
        ),
        (
            !cluster_report.nodes.contains(name) || member.terminating,
            "node_shutdown",
            format!("{name} is down, or stopping"),
        ),
        (
            cluster.rules.draining.contains(name),
            "filter",
            format!("{name} is being drained: it is in spec.excludePods, or the pool is shrinking"),
        ),
        (
            member.cordoned && (is_sole || Some(name) != moving_from),
            "node_shutdown",
            format!("the machine {} is cordoned, so it is used only as a last resort", member.host),
        ),
        (
            cluster.rules.paused && Some(name) != moving_from,
            "enable",
            "no copy is moved or added while the cluster has spec.paused".into(),
        ),
    ];
    let broken = rules.into_iter().filter(|(is_broken, ..)| *is_broken);
    broken.map(|(_, decider, explanation)| AllocationBlocker { decider, explanation }).collect()
}
