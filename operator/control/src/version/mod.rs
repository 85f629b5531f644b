//! Upgrades: decides when the cluster version is raised, and what happens to pods that do not
//! support it.
//!
//! If the old and new releases support a common version, pods restart one at a time. Otherwise one
//! pod of the new release starts and waits, which shows that its image works, and then the others
//! restart together.

#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, ops::RangeInclusive};

use sakuin_crds::{ObjectEvent, Pod, Restart, SearchCluster, SearchClusterStatus};

use crate::{
    status::ConditionValue,
    view::{NamespaceView, list, name, uid},
};

/// Assumed for a running pod that has reported no range. Every later release reports one before it
/// answers a probe.
const RELEASE_0_1: RangeInclusive<u32> = 1..=1;

struct Member<'a> {
    pod: &'a Pod,
    versions: RangeInclusive<u32>,
    is_outdated: bool,
}

/// Sets the cluster version, and returns the `UpToDate` condition: `rollout`, unless versions block
/// it. The version is not raised past `operator_newest`, since the operator reads what pods write.
pub(crate) fn decide(
    view: &NamespaceView<'_>,
    cluster: &SearchCluster,
    status: &mut SearchClusterStatus,
    rollout: ConditionValue,
    operator_newest: u32,
) -> ConditionValue {
    let pods: BTreeSet<_> = view.pods(name(&cluster.metadata)).map(Pod::name).collect();
    status.pod_versions.retain(|pod, _| pods.contains(pod) || status.volumes.contains(pod));
    status.restart_together.clear();

    let members = members(view, cluster, status);
    let (current, held) = (status.cluster_version, cluster.spec.max_cluster_version);
    let wanted = || members.iter().filter(|it| !it.is_outdated && it.versions != RELEASE_0_1);
    let Some(needed) = wanted().map(|it| *it.versions.start()).chain(current).max() else {
        return rollout;
    };
    let too_old: Vec<_> = members.iter().filter(|it| *it.versions.end() < needed).collect();
    let names = |members: &[&Member<'_>]| list(members.iter().map(|it| it.pod.name()));
    let (outdated, stuck): (Vec<_>, Vec<_>) = too_old.iter().partition(|it| it.is_outdated);

    let condition = if Some(needed) > current && held.is_some_and(|held| held < needed) {
        let why =
            format!("The image needs cluster version {needed}: raise spec.maxClusterVersion.");
        ConditionValue::failed("VersionHeldBack", why)
    } else if !stuck.is_empty() {
        let why = format!(
            "The release on {} does not support cluster version {needed}. Use a later image.",
            names(&stuck)
        );
        ConditionValue::failed("ReleaseTooOld", why)
    } else if !outdated.is_empty() && cluster.spec.paused {
        return rollout;
    } else if !outdated.is_empty() {
        let remaining = outdated.iter().map(|it| it.pod).filter(|pod| !pod.is_terminating());
        let restart = |pod: &Pod| Restart { pod: pod.name(), uid: uid(&pod.metadata).into() };
        status.restart_together = remaining.map(restart).collect();
        let why = format!(
            "Restarting {} together: that release does not support cluster version {needed}.",
            names(&outdated)
        );
        ConditionValue::pending("RestartingTogether", why)
    } else {
        let is_complete = match current {
            // There is no release to go back to.
            None => view.outdated_pods(cluster).next().is_none(),
            Some(_) => rollout.holds() && !cluster.spec.paused && have_all_joined(&members, status),
        };
        let newest = members.iter().map(|it| *it.versions.end()).chain(held);
        let newest = newest.fold(operator_newest, u32::min);
        status.cluster_version = Some(if is_complete { newest.max(needed) } else { needed });
        return rollout;
    };
    if let Some(restart) = status.restart.take() {
        status.evictable.remove(&restart.pod);
    }
    condition
}

/// The event for a version that [`decide`] has raised.
pub(crate) fn event(cluster: &SearchCluster, status: &SearchClusterStatus) -> Option<ObjectEvent> {
    let (old, new) = (cluster.status.as_ref()?.cluster_version?, status.cluster_version?);
    let message = format!("The cluster version is now {new}. Older releases cannot join.");
    (old != new).then(|| ObjectEvent::normal("VersionRaised", message))
}

/// The pods whose release is known. Pods on lost nodes are left out: their release is uncertain,
/// and they cannot be replaced.
fn members<'a>(
    view: &NamespaceView<'a>,
    cluster: &SearchCluster,
    status: &SearchClusterStatus,
) -> Vec<Member<'a>> {
    let member = |pod: &'a Pod| {
        let reported =
            status.pod_versions.get(&pod.name()).filter(|it| it.uid == uid(&pod.metadata));
        let versions = reported.map(|it| it.oldest..=it.newest);
        let versions = versions.or(pod.is_running().then_some(RELEASE_0_1))?;
        let is_outdated = !status.revision.is_empty() && pod.revision() != status.revision;
        Some(Member { pod, versions, is_outdated })
    };
    let pods = view.pods(name(&cluster.metadata));
    pods.filter(|pod| !pod.has_lost_its_node()).filter_map(member).collect()
}

fn have_all_joined(members: &[Member<'_>], status: &SearchClusterStatus) -> bool {
    let ready = members.iter().filter(|it| it.pod.is_ready()).map(|it| it.pod.name());
    let ready: BTreeSet<_> = ready.collect();
    !ready.is_empty() && status.kept_volumes().all(|pod| ready.contains(pod))
}
