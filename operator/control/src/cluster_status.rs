//! Computes the status of a `SearchCluster`, from the decisions about scaling, storage, restarts
//! and the cluster version.

use jiff::Timestamp;
use sakuin_crds::{
    Condition, ObjectEvent, RetainedIndex, SearchCluster, SearchClusterStatus, VolumeSurvey, keys,
};

use crate::{
    Action, EventSubject, Step, advice,
    binding::BoundIndex,
    disruption, scaling,
    status::ConditionValue,
    storage, version,
    view::{NamespaceView, list, name, uid},
};

const START_GRACE_SECONDS: i64 = 30;

pub(crate) fn report<'a>(
    view: &NamespaceView<'a>,
    cluster: &SearchCluster,
    indices: &'a [&'a BoundIndex<'a>],
) -> Option<Action> {
    let cluster_name = name(&cluster.metadata);
    let (mut status, mut events) = (cluster.status.clone().unwrap_or_default(), Vec::new());
    if status.cluster_uid != uid(&cluster.metadata) {
        // The status was restored from a backup, and these pods may have been given data since.
        (status.emptied, status.released) = Default::default();
        status.cluster_uid = uid(&cluster.metadata).into();
    }
    status.selector = format!("{}={cluster_name}", keys::CLUSTER);
    advance_survey(view, cluster, &mut status.survey);
    let conditions = [
        (Condition::SCALED, scaling::resize(view, cluster, &mut status)),
        (Condition::STORAGE, storage::decide(view, cluster, &mut status)),
        (Condition::UP_TO_DATE, {
            let rollout = disruption::decide(view, cluster, indices, &mut status);
            // This also keeps the cluster version from rising past a `maxClusterVersion` in the
            // refused spec.
            let refused =
                ConditionValue::pending("Refused", "The pool keeps the last accepted spec.");
            let rollout = if cluster.refusal().is_some() { refused } else { rollout };
            version::decide(view, cluster, &mut status, rollout, sakuin_version::NEWEST)
        }),
    ];
    events.extend(version::event(cluster, &status));
    if !view.pods(cluster_name).any(|pod| view.liveness.is_up(&pod.name())) {
        status.settings.transient = Default::default();
    }
    let ready = ready(view, cluster_name, &status);
    events.extend(ready.record(view, Condition::READY, &cluster.metadata, &mut status.conditions));
    let accepted = accepted(cluster).map(|condition| (Condition::ACCEPTED, condition));
    for (kind, condition) in accepted.into_iter().chain(conditions) {
        let condition = condition.quiet_at_first();
        events.extend(condition.record(view, kind, &cluster.metadata, &mut status.conditions));
    }

    let retained = retained(view, cluster_name);
    let is_new =
        |it: &&RetainedIndex| status.retained_indices.iter().all(|old| old.name != it.name);
    let newly = list(retained.iter().filter(is_new).map(|it| &it.name));
    let kept = format!("Keeping the data of {newly}. Apply a SearchIndex to bring it back.");
    events.extend((!newly.is_empty()).then(|| ObjectEvent::normal("Retained", kept)));
    status.retained_indices = retained;

    let advice = advice::compute(view, cluster, indices, &status);
    for new in
        advice.iter().filter(|new| !status.advice.iter().any(|old| old.has_same_subject(new)))
    {
        let about = new.index.as_ref().map(|index| format!("{index}: ")).unwrap_or_default();
        let message = format!("{about}{} {}", new.reason, new.edit);
        events.push(ObjectEvent { warning: true, reason: format!("{:?}", new.kind), message });
    }
    status.advice = advice;

    (cluster.status.as_ref() != Some(&status)).then(|| Action {
        step: Step::SetCluster(cluster_name.into(), status.into()),
        events: events.into_iter().map(|event| (EventSubject::from(cluster), event)).collect(),
        can_wait: false,
    })
}

/// The `Accepted` condition. It is `None` in local mode, where there are no Kubernetes objects to
/// apply.
fn accepted(cluster: &SearchCluster) -> Option<ConditionValue> {
    let acceptance = cluster.acceptance()?;
    let failure = |reason| Some(ConditionValue::failed(reason, acceptance.failures.get(reason)?));
    let is_reviewed = cluster.metadata.generation == Some(acceptance.generation);
    (cluster.refusal().map(|why| ConditionValue::failed("Refused", why)))
        .or_else(|| failure("ApplyFailed"))
        .or_else(|| failure("SecretsFailed"))
        .or_else(|| is_reviewed.then(crate::definition::in_force))
}

fn advance_survey(view: &NamespaceView<'_>, object: &SearchCluster, survey: &mut VolumeSurvey) {
    let cluster = name(&object.metadata);
    if view.objects.clusters_with_lost_maps.contains(cluster) {
        *survey = VolumeSurvey { round: survey.round + 1, ..VolumeSurvey::default() };
    }
    // Only pods that are up count, so that the first indices are not all placed on the quickest.
    let up = survey.reported.iter().filter(|pod| view.liveness.is_up(pod)).cloned().collect();
    survey.complete |= view.every_volume_in(cluster, &up) && starting_until(view, object).is_none();
}

/// The deadline until which a new cluster's survey waits for the rest of `pods.min`, which may
/// never start.
pub(crate) fn starting_until(
    view: &NamespaceView<'_>,
    cluster: &SearchCluster,
) -> Option<Timestamp> {
    let status = cluster.status.as_ref().filter(|status| !status.survey.complete)?;
    let pods = || view.pods(name(&cluster.metadata));
    let is_growing = status.volumes.len() < cluster.spec.pods.min as usize
        && pods().all(|pod| pod.why_unscheduled().is_none());
    let newest = pods().filter_map(|pod| pod.metadata.creation_timestamp.as_ref()).max()?;
    Timestamp::from_second(newest.0.as_second().saturating_add(START_GRACE_SECONDS))
        .ok()
        .filter(|end| is_growing && *end > view.liveness.now())
}

fn retained(view: &NamespaceView<'_>, cluster: &str) -> Vec<RetainedIndex> {
    let each = view.retained(cluster).map(|map| {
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

fn ready(view: &NamespaceView<'_>, cluster: &str, status: &SearchClusterStatus) -> ConditionValue {
    if status.ready_pods == 0 {
        let why = view.pods(cluster).find_map(|pod| pod.why_unscheduled()).unwrap_or_default();
        return ConditionValue::pending("NoPods", format!("No pod is ready. {why}").trim_end());
    }
    if !status.survey.complete && view.every_volume_in(cluster, &status.survey.reported) {
        return ConditionValue::pending(
            "Surveying",
            "New indices wait for the pods that are starting.",
        );
    }
    if !status.survey.complete {
        let missing = view.volumes_missing_from(cluster, &status.survey.reported);
        let message =
            format!("New indices wait until {missing} has reported what its volume holds.");
        return ConditionValue::pending("Surveying", message);
    }
    ConditionValue::satisfied("Serving", "The cluster takes requests and new indices.")
}
