//! Computes the status of a `SearchCluster`, from the decisions about scaling, storage, restarts
//! and the cluster version.

use jiff::Timestamp;
use sakuin_crds::{
    Condition, Note, RetainedIndex, SearchCluster, SearchClusterStatus, Survey, keys,
};

use crate::{
    Action, Step, Subject, advice,
    binding::Placed,
    disruption, scaling, space,
    status::Verdict,
    version,
    world::{World, list, name, uid},
};

const START_GRACE_SECONDS: i64 = 30;

pub(crate) fn report<'a>(
    world: &World<'a>,
    cluster: &SearchCluster,
    indices: &'a [&'a Placed<'a>],
) -> Option<Action> {
    let cluster_name = name(&cluster.metadata);
    let (mut status, mut notes) = (cluster.status.clone().unwrap_or_default(), Vec::new());
    if status.cluster_uid != uid(&cluster.metadata) {
        // The status was restored from a backup, and these pods may have been given data since.
        (status.emptied, status.released) = Default::default();
        status.cluster_uid = uid(&cluster.metadata).into();
    }
    status.selector = format!("{}={cluster_name}", keys::CLUSTER);
    advance_survey(world, cluster, &mut status.survey);
    let verdicts = [
        (Condition::SCALED, scaling::resize(world, cluster, &mut status)),
        (Condition::STORAGE, space::review_storage(world, cluster, &mut status)),
        (Condition::UP_TO_DATE, {
            let rollout = disruption::review(world, cluster, indices, &mut status);
            // This also keeps the cluster version from rising past a `maxClusterVersion` in the
            // refused spec.
            let refused = Verdict::not_yet("Refused", "The pool keeps the last accepted spec.");
            let rollout = if cluster.refusal().is_some() { refused } else { rollout };
            version::review(world, cluster, &mut status, rollout, sakuin_version::NEWEST)
        }),
    ];
    notes.extend(version::note(cluster, &status));
    if !world.pods(cluster_name).any(|pod| world.presence.is_up(&pod.name())) {
        status.settings.transient = Default::default();
    }
    let ready = ready(world, cluster_name, &status);
    notes.extend(ready.record(world, Condition::READY, &cluster.metadata, &mut status.conditions));
    let accepted = accepted(cluster).map(|verdict| (Condition::ACCEPTED, verdict));
    for (kind, verdict) in accepted.into_iter().chain(verdicts) {
        let verdict = verdict.quiet_at_first();
        notes.extend(verdict.record(world, kind, &cluster.metadata, &mut status.conditions));
    }

    let retained = retained(world, cluster_name);
    let is_new =
        |it: &&RetainedIndex| status.retained_indices.iter().all(|old| old.name != it.name);
    let newly = list(retained.iter().filter(is_new).map(|it| &it.name));
    let kept = format!("Keeping the data of {newly}. Apply a SearchIndex to bring it back.");
    notes.extend((!newly.is_empty()).then(|| Note::normal("Retained", kept)));
    status.retained_indices = retained;

    let advice = advice::review(world, cluster, indices, &status);
    for new in advice.iter().filter(|new| !status.advice.iter().any(|old| old.is_like(new))) {
        let about = new.index.as_ref().map(|index| format!("{index}: ")).unwrap_or_default();
        let message = format!("{about}{} {}", new.reason, new.edit);
        notes.push(Note { warning: true, reason: format!("{:?}", new.kind), message });
    }
    status.advice = advice;

    (cluster.status.as_ref() != Some(&status)).then(|| Action {
        step: Step::SetCluster(cluster_name.into(), status.into()),
        notes: notes.into_iter().map(|note| (Subject::from(cluster), note)).collect(),
        can_wait: false,
    })
}

/// The `Accepted` condition. It is `None` in local mode, where there are no Kubernetes objects to
/// apply.
fn accepted(cluster: &SearchCluster) -> Option<Verdict> {
    let acceptance = cluster.acceptance()?;
    let failure = |reason| Some(Verdict::no(reason, acceptance.failures.get(reason)?));
    let is_reviewed = cluster.metadata.generation == Some(acceptance.generation);
    (cluster.refusal().map(|why| Verdict::no("Refused", why)))
        .or_else(|| failure("ApplyFailed"))
        .or_else(|| failure("SecretsFailed"))
        .or_else(|| is_reviewed.then(crate::definition::in_force))
}

fn advance_survey(world: &World<'_>, object: &SearchCluster, survey: &mut Survey) {
    let cluster = name(&object.metadata);
    if world.objects.bereaved.contains(cluster) {
        *survey = Survey { round: survey.round + 1, ..Survey::default() };
    }
    // Only pods that are up count, so that the first indices are not all placed on the quickest.
    let up = survey.reported.iter().filter(|pod| world.presence.is_up(pod)).cloned().collect();
    survey.complete |=
        world.every_volume_in(cluster, &up) && starting_until(world, object).is_none();
}

/// The deadline until which a new cluster's survey waits for the rest of `pods.min`, which may
/// never start.
pub(crate) fn starting_until(world: &World<'_>, cluster: &SearchCluster) -> Option<Timestamp> {
    let status = cluster.status.as_ref().filter(|status| !status.survey.complete)?;
    let pods = || world.pods(name(&cluster.metadata));
    let is_growing = status.volumes.len() < cluster.spec.pods.min as usize
        && pods().all(|pod| pod.why_unscheduled().is_none());
    let newest = pods().filter_map(|pod| pod.metadata.creation_timestamp.as_ref()).max()?;
    Timestamp::from_second(newest.0.as_second().saturating_add(START_GRACE_SECONDS))
        .ok()
        .filter(|end| is_growing && *end > world.presence.now())
}

fn retained(world: &World<'_>, cluster: &str) -> Vec<RetainedIndex> {
    let each = world.retained(cluster).map(|map| {
        let shards = match (map.table(), map.recovery()) {
            (Some(table), _) => &table.shards[..],
            (None, recovery) => recovery.map_or(&[][..], |recovery| &recovery.shards),
        };
        let (object, uid) = (name(&map.metadata), uid(&map.metadata));
        RetainedIndex {
            name: map.spec.index_name.clone(),
            bytes: shards
                .iter()
                .map(|it| it.bytes.saturating_mul(it.in_sync.len() as u64))
                .fold(0, u64::saturating_add),
            counts: map.counts(),
            purge: format!("kubectl annotate shardmap {object} {}={uid}", keys::PURGE),
        }
    });
    let mut retained: Vec<_> = each.collect();
    retained.sort_by(|a, b| a.name.cmp(&b.name));
    retained
}

fn ready(world: &World<'_>, cluster: &str, status: &SearchClusterStatus) -> Verdict {
    if status.ready_pods == 0 {
        let why = world.pods(cluster).find_map(|pod| pod.why_unscheduled()).unwrap_or_default();
        return Verdict::not_yet("NoPods", format!("No pod is ready. {why}").trim_end());
    }
    if !status.survey.complete && world.every_volume_in(cluster, &status.survey.reported) {
        return Verdict::not_yet("Surveying", "New indices wait for the pods that are starting.");
    }
    if !status.survey.complete {
        let missing = world.volumes_missing_from(cluster, &status.survey.reported);
        let message =
            format!("New indices wait until {missing} has reported what its volume holds.");
        return Verdict::not_yet("Surveying", message);
    }
    Verdict::yes("Serving", "The cluster takes requests and new indices.")
}
