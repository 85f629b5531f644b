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
    let nodes = status.kept_volumes().count();
    let is_full =
        pods().any(|pod| pod.why_unscheduled().is_some() && !status.volumes.contains(&pod.name()));
    let mut advice = status.observations.clone();
    advice.extend(idle_pods(cluster, indices, status));
    for bound in indices.iter().filter(|bound| bound.table.has_started()) {
        advice.extend(replicas(cluster, bound, nodes, is_full));
        advice.extend(shards(cluster, bound, nodes));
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
    nodes: usize,
    is_full: bool,
) -> Option<Advice> {
    let copies = bound.index.replicas() as usize + 1;
    let is_capped = cluster.spec.pods.max.is_some_and(|max| max as usize <= nodes);
    (nodes > 0 && copies > nodes && (is_full || is_capped)).then(|| {
        let reason =
            format!("Each shard's {copies} copies need {copies} nodes, and the pool has {nodes}.");
        let more = if is_full { "add nodes".into() } else { format!("raise pods.max to {copies}") };
        let edit = format!("Set spec.replicas to {}, or {more}.", nodes - 1);
        about(bound, AdviceKind::TooManyReplicas, reason, edit)
    })
}

fn shards(cluster: &SearchCluster, bound: &BoundIndex<'_>, nodes: usize) -> Option<Advice> {
    let (table, count) = (&bound.table, bound.table.shards.len());
    if bound.index.counts().shards == ShardCount::Auto || table.reshard.is_some() {
        return None;
    }
    let (kind, better) = match recommended_shard_count(cluster, table)? as usize {
        better if better > count => (AdviceKind::ShardsTooLarge, better),
        better if count > nodes * SHARDS_PER_POD => (AdviceKind::TooManyShards, better),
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
    // With more copies than pods, a pod is idle only until some have moved to it.
    let is_lasting = (1..cluster.spec.pods.min as usize).contains(&copies) && !busy.is_empty();
    (is_lasting && !idle.is_empty()).then(|| Advice {
        kind: AdviceKind::IdlePods,
        index: None,
        reason: format!("There are only {copies} shard copies, so none is on {idle}."),
        edit: format!("Set spec.pods.min to {copies}, or give an index more shards or replicas."),
    })
}
