//! Computes `status.advice`: recommended changes to shards, replicas, pods and analysis. The pods
//! add advice that they derive from requests.

use std::collections::HashSet;

use sakuin_cluster::{Advice, AdviceKind};
use sakuin_crds::{SearchCluster, SearchClusterStatus, ShardCount};
use sakuin_dsl::settings::outdated_analysis;
use sakuin_units::format_iec_bytes;

use crate::{
    binding::BoundIndex,
    reshard::recommended_shard_count,
    view::{NamespaceView, list, name},
};

/// Small shards are no burden until each pod has more than this many of one index.
const SHARDS_PER_POD: usize = 2;

pub(crate) fn compute(
    view: &NamespaceView<'_>,
    cluster: &SearchCluster,
    indices: &[&BoundIndex<'_>],
    status: &SearchClusterStatus,
) -> Vec<Advice> {
    let pods = || view.pods(name(&cluster.metadata));
    // Counted by their volumes, so that a pod that is down for a while still counts.
    let pod_count = status.kept_volumes().count();
    // Whether Kubernetes has no node on which to schedule a new pod.
    let is_out_of_nodes =
        pods().any(|pod| pod.why_unscheduled().is_some() && !status.volumes.contains(&pod.name()));
    // Start with the advice that the pods have written, such as on hot shards.
    let mut advice = status.observations.clone();
    advice.extend(idle_pods(cluster, indices, status));
    // Skip an index until each shard in its shard table has had a primary.
    for bound in indices.iter().filter(|bound| bound.table.has_started()) {
        advice.extend(replicas(cluster, bound, pod_count, is_out_of_nodes));
        advice.extend(shards(cluster, bound, pod_count));
        advice.extend(analysis(bound));
    }
    advice.sort_by_key(|advice| advice.kind);
    advice.truncate(Advice::MAX_PER_STATUS);
    advice
}

fn about(bound: &BoundIndex<'_>, kind: AdviceKind, reason: String, edit: String) -> Advice {
    Advice { kind, index: Some(bound.map.spec.index_name.clone()), reason, edit }
}

fn replicas(
    cluster: &SearchCluster,
    bound: &BoundIndex<'_>,
    pod_count: usize,
    is_out_of_nodes: bool,
) -> Option<Advice> {
    let copies = bound.index.replicas() as usize + 1;
    let is_capped = cluster.spec.pods.max.is_some_and(|max| max as usize <= pod_count);
    (pod_count > 0 && copies > pod_count && (is_out_of_nodes || is_capped)).then(|| {
        let reason = format!(
            "Each shard's {copies} copies need {copies} nodes, and the pool has {pod_count}."
        );
        let more = if is_out_of_nodes {
            "add nodes".into()
        } else {
            format!("raise pods.max to {copies}")
        };
        let edit = format!("Set spec.replicas to {}, or {more}.", pod_count - 1);
        about(bound, AdviceKind::TooManyReplicas, reason, edit)
    })
}

fn shards(cluster: &SearchCluster, bound: &BoundIndex<'_>, pod_count: usize) -> Option<Advice> {
    let (table, count) = (&bound.table, bound.table.shards.len());
    if bound.index.counts().shards == ShardCount::Auto || table.reshard.is_some() {
        return None;
    }
    let (kind, better) = match recommended_shard_count(cluster, table)? as usize {
        better if better > count => (AdviceKind::ShardsTooLarge, better),
        better if count > pod_count * SHARDS_PER_POD => (AdviceKind::TooManyShards, better),
        _ => return None,
    };
    let mean = format_iec_bytes(table.bytes() / count as u64);
    let target = format_iec_bytes(cluster.spec.target_shard_bytes());
    let reason = format!("Its {count} shards hold about {mean} each, and the target is {target}.");
    Some(about(bound, kind, reason, format!("Set spec.shards to {better}, or to auto.")))
}

fn analysis(bound: &BoundIndex<'_>) -> Option<Advice> {
    let definition = bound.index.accepted()?;
    let names = outdated_analysis(&definition.settings, &definition.mappings);
    (!names.is_empty()).then(|| {
        let names = list(names);
        let reason = format!(
            "Release 0.1 made it, so it keeps that release's analysis. There, {names} can give other \
             tokens than Elasticsearch does."
        );
        let edit = "Reindex it into a new index, and give that an alias of this name.".into();
        about(bound, AdviceKind::OldAnalysis, reason, edit)
    })
}

fn idle_pods(
    cluster: &SearchCluster,
    indices: &[&BoundIndex<'_>],
    status: &SearchClusterStatus,
) -> Option<Advice> {
    let copies: usize =
        indices.iter().map(|it| it.table.shards.len() * (it.index.replicas() as usize + 1)).sum();
    let shards = indices.iter().flat_map(|bound| bound.table.all());
    let busy: HashSet<_> = shards.flat_map(|shard| &shard.assigned).collect();
    let idle = list(status.volumes.difference(&status.draining).filter(|pod| !busy.contains(pod)));
    // Pods stay idle only if there are fewer copies than `pods.min`. Otherwise rebalancing will
    // move copies to them.
    let has_too_few_copies =
        (1..cluster.spec.pods.min as usize).contains(&copies) && !busy.is_empty();
    (has_too_few_copies && !idle.is_empty()).then(|| Advice {
        kind: AdviceKind::IdlePods,
        index: None,
        reason: format!("There are only {copies} shard copies, so none is on {idle}."),
        edit: format!("Set spec.pods.min to {copies}, or give an index more shards or replicas."),
    })
}
