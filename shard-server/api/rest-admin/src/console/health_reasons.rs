//! Explains for the console why a cluster's health is yellow or red, with one sentence for each
//! cause.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sakuin_cluster::{Health, PodName, ShardState};
use sakuin_state::Index;
use sakuin_stats::{ClusterReport, CopyState};
use serde::Serialize;

const MAX_REASONS: usize = 20;
const MAX_NAMED_INDICES: usize = 5;

/// One cause, and the shards that it affects.
#[derive(Serialize)]
pub(super) struct Reason<'a> {
    cause: String,
    status: Health,
    shards: usize,
    /// The first few of those shards' indices.
    indices: Vec<&'a str>,
    more_indices: usize,
}

/// The causes of red come before those of yellow.
pub(super) fn reasons<'a>(
    cluster_report: &ClusterReport,
    indices: &'a [Arc<Index>],
) -> Vec<Reason<'a>> {
    let mut affected = BTreeMap::<(Health, String), Vec<&str>>::new();
    for index in indices {
        for shard in &index.meta.table.shards {
            let status = cluster_report.shard_health(index, shard).status;
            if status != Health::Green {
                for cause in causes(cluster_report, index, shard) {
                    affected.entry((status, cause)).or_default().push(index.name());
                }
            }
        }
    }
    let reasons = affected.into_iter().take(MAX_REASONS).map(|((status, cause), mut indices)| {
        let shards = indices.len();
        indices.dedup();
        let more_indices = indices.len().saturating_sub(MAX_NAMED_INDICES);
        indices.truncate(MAX_NAMED_INDICES);
        Reason { cause, status, shards, indices, more_indices }
    });
    reasons.collect()
}

fn causes(cluster_report: &ClusterReport, index: &Index, shard: &ShardState) -> BTreeSet<String> {
    let absent = absent_pods(cluster_report, shard).into_iter();
    let mut causes: BTreeSet<_> = absent.map(|pod| format!("{pod} does not answer")).collect();
    if unassigned_copies(index, shard) > 0 {
        let wanted = index.meta.replicas + 1;
        causes.insert(match wanted {
            1 => "No pod has been found for the only copy".into(),
            _ => format!("There are too few usable pods to keep {wanted} copies apart"),
        });
    }
    for copy in cluster_report.copies(index, shard) {
        let (Some(pod), CopyState::Initializing) = (copy.pod, copy.state) else { continue };
        causes.insert(match copy.report.and_then(|report| report.failure) {
            Some(failure) => format!("A copy on {pod} has failed: {failure}"),
            None => format!("{pod} is still recovering"),
        });
    }
    causes
}

/// The pods that have or should have a copy, and did not answer.
pub(super) fn absent_pods<'a>(
    cluster_report: &ClusterReport,
    shard: &'a ShardState,
) -> BTreeSet<&'a PodName> {
    let pods = shard.assigned.iter().chain(shard.in_sync.iter().map(|copy| &copy.pod));
    pods.filter(|pod| !cluster_report.nodes.contains(*pod)).collect()
}

/// How many of a shard's copies are not assigned to any pod.
pub(super) fn unassigned_copies(index: &Index, shard: &ShardState) -> usize {
    (index.meta.replicas as usize + 1).saturating_sub(shard.assigned.len())
}
