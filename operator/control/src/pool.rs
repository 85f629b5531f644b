//! The status of a cluster: how many pods it needs, and whether it can spare one.

use std::collections::BTreeSet;

use sakuin_cluster::{PodName, Term, min_in_sync};
use sakuin_crds::{Condition, Note, SearchCluster, SearchClusterStatus, Survey};

use crate::{
    Action, Step, Subject,
    binding::Placed,
    health::serving,
    status::Verdict,
    world::{World, list, name},
};

/// The pool grows by this many pods at a time, so that an absurd number of replicas does not fill
/// the namespace with pods and claims that no node has room for.
const GROWTH_STEP: u32 = 4;

pub(crate) fn report(
    world: &World<'_>,
    cluster: &SearchCluster,
    indices: &[&Placed<'_>],
) -> Option<Action> {
    let cluster_name = name(&cluster.metadata);
    let mut status = cluster.status.clone().unwrap_or_default();
    status.pods = size(world, cluster, status.pods_with_volumes());
    let up = world.pods(cluster_name).filter(|pod| world.presence.is_up(&pod.name()));
    status.ready_pods = up.count() as u32;
    advance_survey(world, cluster_name, &mut status.survey);
    status.disruption_allowed =
        status.survey.complete && can_spare_a_pod(world, cluster_name, indices);

    let retained = retained(world, cluster_name);
    let newly = list(retained.difference(&status.retained_indices));
    let kept = format!("Keeping the data of {newly}. Apply a SearchIndex to bring it back.");
    let kept = (!newly.is_empty()).then(|| Note::normal("Retained", kept));
    status.retained_indices = retained;

    let ready = ready(world, cluster_name, &status);
    let changed = ready.record(world, Condition::READY, &cluster.metadata, &mut status.conditions);
    (cluster.status.as_ref() != Some(&status)).then(|| Action {
        step: Step::SetCluster(cluster_name.into(), status),
        notes: kept.into_iter().chain(changed).map(|note| (Subject::from(cluster), note)).collect(),
    })
}

/// Enough pods for every index's copies, within the bounds. A pod that may hold data stays.
fn size(world: &World<'_>, cluster: &SearchCluster, with_volumes: u32) -> u32 {
    let ours = world
        .objects
        .indices
        .iter()
        .filter(|it| world.cluster_of(it) == Some(name(&cluster.metadata)));
    let needed = ours.map(|index| index.spec.replicas.saturating_add(1)).max().unwrap_or(0);
    let most =
        cluster.spec.pods.max.unwrap_or(u32::MAX).min(with_volumes.saturating_add(GROWTH_STEP));
    needed.min(most).max(cluster.spec.pods.min).max(with_volumes)
}

fn advance_survey(world: &World<'_>, cluster: &str, survey: &mut Survey) {
    if world.objects.bereaved.contains(cluster) {
        *survey = Survey { round: survey.round + 1, ..Survey::default() };
    }
    // Only pods that are up count, so that the first indices are not all placed on the quickest.
    let up = survey.reported.iter().filter(|pod| world.presence.is_up(pod)).cloned().collect();
    survey.complete |= world.every_volume_in(cluster, &up);
}

fn retained(world: &World<'_>, cluster: &str) -> BTreeSet<String> {
    let kept = world.objects.maps.iter().filter(|map| {
        map.spec.cluster == cluster
            && !map.is_tombstone()
            && map.purge_order().is_none()
            && world.owner(map).is_none()
            && world.claimants(&map.spec.index_name).all(|claimant| claimant.uuid().is_some())
    });
    kept.map(|map| map.spec.index_name.clone()).collect()
}

/// A budget cannot say which pod may go. While some are cordoned, those are the ones that would.
fn can_spare_a_pod(world: &World<'_>, cluster: &str, indices: &[&Placed<'_>]) -> bool {
    let scheduled: Vec<_> = world.pods(cluster).filter(|pod| pod.host().is_some()).collect();
    if scheduled.len() <= 1 {
        // Its copies have nowhere to go, so waiting would block a drain for ever.
        return true;
    }
    let cordoned: Vec<_> =
        scheduled.iter().filter(|it| it.is_cordoned()).map(|it| it.name()).collect();
    let could_go = |pod: &PodName| cordoned.is_empty() || cordoned.contains(pod);
    indices.iter().all(|placed| {
        let needed = min_in_sync(placed.index.spec.replicas);
        placed.table.shards.iter().filter(|shard| shard.term > Term(0)).all(|shard| {
            serving(world, shard) > needed || !shard.in_sync.iter().any(|copy| could_go(&copy.pod))
        })
    })
}

fn ready(world: &World<'_>, cluster: &str, status: &SearchClusterStatus) -> Verdict {
    if status.ready_pods == 0 {
        let why = world.pods(cluster).find_map(|pod| pod.why_unscheduled()).unwrap_or_default();
        return Verdict::not_yet("NoPods", format!("No pod is ready. {why}").trim_end());
    }
    if !status.survey.complete {
        let missing = world.volumes_missing_from(cluster, &status.survey.reported);
        let message =
            format!("New indices wait until {missing} has reported what its volume holds.");
        return Verdict::not_yet("Surveying", message);
    }
    Verdict::yes("Serving", "The cluster takes requests and new indices.")
}
