//! Pod disruption and rolling restarts: decides which pods can be evicted safely, and which pod
//! restarts next.
//!
//! All of it is written to the cluster's status by compare-and-swap, so a decision that was made on
//! a stale view has no effect, and there is never more than one restart.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use sakuin_cluster::{AvailableSpace, PodName, ShardState, Term, min_in_sync};
use sakuin_crds::{Pod, Restart, SearchCluster, SearchClusterStatus, ordinal};

use crate::{
    binding::BoundIndex,
    scaling::refers_to_pod,
    status::ConditionValue,
    storage,
    view::{NamespaceView, list, name, uid},
};

struct DisruptionCheck<'a> {
    indices: &'a [&'a BoundIndex<'a>],
    pods: Vec<&'a Pod>,
    /// The pods that are ready, and so have their copies in sync.
    ready: BTreeSet<PodName>,
    /// The only pod's copies cannot move anywhere, so waiting for that would block a node drain for
    /// ever.
    is_one_pod: bool,
    /// The only pod that is not draining, if there is just one. Its unreplicated copies cannot move
    /// either.
    last_undrained: Option<PodName>,
}

impl DisruptionCheck<'_> {
    /// A shard that would have too few in-sync copies without `pod` and the pods in `gone`.
    fn blocking_shard(
        &self,
        pod: &PodName,
        gone: &BTreeSet<PodName>,
    ) -> Option<(&BoundIndex<'_>, &ShardState)> {
        self.indices.iter().filter(|_| !self.is_one_pod).find_map(|bound| {
            let is_at_risk = |shard: &&ShardState| {
                let others =
                    shard.in_sync.iter().map(|copy| &copy.pod).filter(|other| *other != pod);
                let survivors = others.filter(|it| self.ready.contains(*it) && !gone.contains(*it));
                // Copies that cannot be placed are not waited for.
                let needed =
                    min_in_sync(bound.index.replicas()).min(shard.assigned.len().saturating_sub(1));
                let must_stay =
                    self.last_undrained.as_ref() == Some(pod) && shard.assigned.len() == 1;
                shard.term > Term(0)
                    && shard.in_sync_on(pod).is_some()
                    && !must_stay
                    && survivors.count() < needed.max(1)
            };
            Some((*bound, bound.table.all().find(is_at_risk)?))
        })
    }
}

/// Updates the status's restart and eviction fields, and returns the `UpToDate` condition.
pub(crate) fn decide<'a>(
    view: &NamespaceView<'a>,
    cluster: &SearchCluster,
    indices: &'a [&'a BoundIndex<'a>],
    status: &mut SearchClusterStatus,
) -> ConditionValue {
    let pods: Vec<_> = view.pods(name(&cluster.metadata)).collect();
    let ready = pods.iter().filter(|pod| pod.is_ready() && !pod.is_terminating());
    let ready = ready.map(|pod| pod.name()).collect();
    let is_one_pod = status.kept_volumes().count() <= 1;
    let mut open = status.volumes.difference(&status.draining);
    let last_undrained = open.next().filter(|_| open.next().is_none()).cloned();
    let check = DisruptionCheck { indices, ready, is_one_pod, last_undrained, pods };
    status.ready_pods = check.ready.len() as u32;

    let reserved = status.restart.take();
    let next = next_restart(view, cluster, &check, status, reserved.as_ref());
    status.evictable.clear();
    let condition = match next {
        Ok(pod) => reserve(view, &check, pod, reserved, status),
        Err(condition) => condition,
    };
    let can_spare = |pod: &&Pod| check.blocking_shard(&pod.name(), &BTreeSet::new()).is_none();
    status.disruption_allowed = status.survey.complete
        && status.restart.is_none()
        // A pod that is down has used up the budget, so cordoned pods must be judged one by one.
        && status.kept_volumes().all(|pod| check.ready.contains(pod))
        && check.pods.iter().all(|pod| can_spare(pod) || !status.keeps(&pod.name()));
    // A PodDisruptionBudget cannot say which pod may be evicted, so those that may are left out of
    // it.
    let is_closed = status.survey.complete && !status.disruption_allowed;
    for pod in check.pods.iter().filter(|pod| is_closed && pod.is_cordoned()) {
        if check.blocking_shard(&pod.name(), &status.evictable).is_none() {
            status.evictable.insert(pod.name());
        }
    }
    condition
}

fn reserve(
    view: &NamespaceView<'_>,
    check: &DisruptionCheck<'_>,
    pod: &Pod,
    reserved: Option<Restart>,
    status: &mut SearchClusterStatus,
) -> ConditionValue {
    let restart = Restart { pod: pod.name(), uid: uid(&pod.metadata).into() };
    let blocking_shard =
        check.blocking_shard(&restart.pod, &BTreeSet::new()).filter(|_| pod.is_running());
    // The restart must already be in the status, or placement could still start a new shard on the
    // pod.
    if blocking_shard.is_none() && reserved.as_ref() == Some(&restart) {
        status.evictable.insert(pod.name());
    }
    status.restart = Some(restart);
    match blocking_shard {
        Some((BoundIndex { map, .. }, shard)) => {
            let (pod, id, index) = (pod.name(), shard.id, &map.spec.index_name);
            let wait = format!(
                "{pod} restarts once shard {id} of {index} has enough in-sync copies on other pods."
            );
            let shortage = storage::shortage(
                view,
                &map.spec.cluster,
                shard,
                AvailableSpace::fits_with_headroom,
            );
            match shortage.filter(|_| shard.assigned == [pod]) {
                Some(shortage) => ConditionValue::failed("NoRoom", format!("{wait} {shortage}")),
                None => ConditionValue::pending("WaitingForCopies", wait),
            }
        }
        None => ConditionValue::pending("Restarting", format!("Restarting {}.", pod.name())),
    }
}

/// The pod to restart, or else why there is none.
fn next_restart<'a>(
    view: &NamespaceView<'a>,
    cluster: &SearchCluster,
    check: &DisruptionCheck<'a>,
    status: &SearchClusterStatus,
    reserved: Option<&Restart>,
) -> Result<&'a Pod, ConditionValue> {
    let outdated: Vec<_> = view.outdated_pods(cluster).collect();
    let is_outdated = |name: &PodName| outdated.iter().any(|pod| pod.name() == *name);
    let is_vacated = |pod: &PodName| {
        let mut maps = view.live_maps(name(&cluster.metadata));
        status.draining.contains(pod) && !maps.any(|map| refers_to_pod(map, pod))
    };
    // Waiting for each restarted pod means that a bad image stops the rollout after one pod.
    let is_awaited = |name: &&PodName| match check.pods.iter().find(|pod| pod.name() == **name) {
        Some(pod) if pod.has_lost_its_node() => false,
        Some(pod) if pod.why_unscheduled().is_some() && is_vacated(name) => false,
        Some(pod) => pod.is_terminating() || !(is_outdated(name) || pod.is_ready()),
        None => true,
    };
    let awaited = list(status.kept_volumes().filter(is_awaited));
    let is_reserved =
        |pod: &Pod| reserved.is_some_and(|it| it.uid == uid(&pod.metadata) && it.pod == pod.name());
    // Replacing these pods risks nothing, so a bad edit can be reverted whatever the other pods'
    // state.
    let is_out_of_service = |pod: &Pod| {
        pod.host().is_none()
            || view.liveness.has_been_away_for(&pod.name(), cluster.spec.rebuild_after_seconds)
    };
    let candidates = outdated.iter().filter(|pod| !pod.is_terminating());
    let next = candidates.max_by_key(|pod| {
        let is_under_way = is_reserved(pod) && status.evictable.contains(&pod.name());
        let damage = (is_out_of_service(pod), !pod.is_running(), !pod.is_ready());
        // Cordoned pods go before the reserved one, which takes no copies and so could block their
        // drain.
        (is_under_way, damage, pod.is_cordoned(), is_reserved(pod), ordinal(&pod.name()))
    });
    // Without Kubernetes there is no template, and so no revision.
    let is_applied = status.revision.is_empty()
        || status.applied_generation == cluster.metadata.generation.unwrap_or_default();
    match next {
        Some(_) if cluster.spec.paused => {
            Err(ConditionValue::pending("Paused", "Restarts wait for spec.paused."))
        }
        Some(pod) if is_out_of_service(pod) => Ok(pod),
        _ if !awaited.is_empty() && !status.revision.is_empty() => Err(ConditionValue::pending(
            "WaitingForPod",
            format!("Waiting for {awaited} to be ready. No other pod restarts until then."),
        )),
        Some(pod) => Ok(pod),
        None if !is_applied => Err(ConditionValue::pending(
            "Applying",
            "The spec has yet to be applied. If that lasts, the cluster's events say why.",
        )),
        None if status.volumes.is_empty() => {
            Err(ConditionValue::pending("WaitingForPod", "Waiting for the first pod to start."))
        }
        None => Err(ConditionValue::satisfied("UpToDate", "Every pod runs the spec.")),
    }
}
