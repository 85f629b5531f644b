//! Cluster membership: decides which pods have joined, and how many replicas the StatefulSet gets.
//! It does no I/O.
//!
//! A pod becomes a member when it is first seen running, and its claim is marked as used before it
//! is given any shard copy. Until then it is a candidate: it holds no data, so it and its claim can
//! be deleted at any time. Candidates are requested in order, each once the previous one is
//! scheduled.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use sakuin_cluster::PodName;
use sakuin_crds::{Pod, SearchCluster, SearchClusterStatus, ShardMap, ordinal};

use super::affinity::Affinity;
use crate::nodes::{NodeInfo, Nodes};

/// For this long, an unscheduled member holds back the next candidate. After that the candidate is
/// requested anyway, since an autoscaler adds no node for a pod whose volume is tied to another
/// node.
const MEMBER_PRIORITY_PERIOD: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Debug, Default)]
pub(super) struct Claim {
    /// Its pod has joined, or it was made from a volume or snapshot that existed already.
    pub is_used: bool,
    pub is_bound: bool,
    pub is_terminating: bool,
    /// Its volume was provisioned for the node that the scheduler chose (`WaitForFirstConsumer`),
    /// and a new one would be too.
    pub follows_pod: bool,
    /// Only needed while its pod has no node.
    pub affinity: Affinity,
}

pub(super) struct View<'a> {
    pub cluster: &'a SearchCluster,
    pub status: &'a SearchClusterStatus,
    pub pods: &'a BTreeMap<PodName, Pod>,
    pub claims: &'a BTreeMap<PodName, Claim>,
    pub nodes: &'a Nodes,
    /// The pods that a `ShardMap` says have a copy in sync. Only needed to discard a volume.
    pub in_sync_pods: &'a BTreeSet<PodName>,
    pub now: Timestamp,
}

/// To be carried out in the order of its fields.
#[derive(Debug, Default)]
pub(super) struct Decision {
    /// The members, whose claims must be marked.
    pub volumes: BTreeSet<PodName>,
    pub delete_claims: BTreeSet<PodName>,
    pub delete_pods: BTreeSet<PodName>,
    pub lost: BTreeSet<PodName>,
    pub blocking: BTreeSet<PodName>,
    pub requested_pods: u32,
    /// Some claim is to be deleted once its pod has gone.
    pub has_leftovers: bool,
}

impl Decision {
    /// Whether it deletes a bound volume that was never marked as used. That is first checked
    /// against every `ShardMap`.
    pub fn discards_a_volume(&self, claims: &BTreeMap<PodName, Claim>) -> bool {
        let mut deleted = self.delete_claims.iter().filter_map(|pod| claims.get(pod));
        deleted.any(|claim| claim.is_bound && !claim.is_used)
    }
}

/// The pods that the maps say have a copy in sync.
pub(super) fn in_sync_pods<'a>(maps: impl IntoIterator<Item = &'a ShardMap>) -> BTreeSet<PodName> {
    let tables = maps.into_iter().filter(|map| !map.is_tombstone()).filter_map(ShardMap::table);
    let copies = tables.flat_map(|table| table.all()).flat_map(|shard| &shard.in_sync);
    copies.map(|copy| copy.pod.clone()).collect()
}

impl View<'_> {
    pub fn decide(&self) -> Decision {
        let names: BTreeSet<_> = self.pods.keys().chain(self.claims.keys()).collect();
        let volumes = names.iter().copied().filter(|pod| self.has_joined(pod)).cloned().collect();
        let mut decision = Decision { volumes, ..Decision::default() };
        self.check_members(&mut decision);

        let kept: Vec<_> = decision.volumes.iter().filter(|pod| !self.is_leaving(pod)).collect();
        let waiting = kept.iter().filter(|pod| self.host(pod).is_none());
        let waiting: Vec<_> = waiting
            .filter(|pod| !decision.lost.contains(**pod))
            .map(|pod| (*pod).clone())
            .collect();
        let min_size = kept.iter().copied().filter_map(ordinal).max();
        let min_size = min_size.map_or(0, |last| last.saturating_add(1));
        let member_needs_a_node = kept.iter().any(|pod| self.needs_a_node(pod));

        let is_candidate = |pod: &&PodName| ordinal(pod).is_some() && !self.has_joined(pod);
        let candidates: Vec<_> = names.into_iter().filter(is_candidate).collect();
        for pod in &candidates {
            self.check_candidate(pod, &waiting, &mut decision);
        }

        let target = self.status.pods.max(self.cluster.spec.pods.min);
        let next = (0..target).find(|&number| !self.is_member_or_scheduled(number, &decision));
        let size = next.map_or(target, |next| next + 1).max(min_size);
        // While a member needs a node, request no unscheduled candidate, which would take the first
        // node that becomes free.
        decision.requested_pods =
            next.filter(|_| member_needs_a_node).map_or(size, |it| it.max(min_size));

        for pod in candidates {
            if ordinal(pod) >= Some(size) {
                let claim = self.claims.get(pod).filter(|claim| !claim.is_terminating);
                if claim.is_some() && !self.pods.contains_key(pod) {
                    decision.delete_claims.insert(pod.clone());
                }
                decision.has_leftovers |= claim.is_some();
            } else if self.may_join(pod, &waiting) && !decision.delete_pods.contains(pod) {
                decision.volumes.insert(pod.clone());
            }
        }
        decision.blocking =
            decision.volumes.iter().filter(|pod| self.is_blocking(pod)).cloned().collect();
        decision
    }

    fn has_joined(&self, pod: &PodName) -> bool {
        // Its claim may have been replaced, and filled, while there was no operator to see it.
        let was_member = self.status.volumes.contains(pod) && !self.status.released.contains(pod);
        match self.claims.get(pod) {
            Some(claim) if claim.is_terminating => claim.is_used && self.host(pod).is_some(),
            Some(claim) => {
                claim.is_used || (claim.is_bound && (was_member || self.in_sync_pods.contains(pod)))
            }
            // A claim that was made by hand may lack the cluster's label.
            None => was_member && self.host(pod).is_some(),
        }
    }

    /// A status that was restored from a backup releases nothing.
    fn is_released(&self, pod: &PodName) -> bool {
        self.cluster.uid().is_some_and(|uid| uid == self.status.cluster_uid)
            && self.status.released.contains(pod)
    }

    fn is_leaving(&self, pod: &PodName) -> bool {
        self.is_released(pod) && !self.status.lost_volumes.contains(pod)
    }

    /// Finds the volumes that are lost, and deletes those that have been released.
    fn check_members(&self, decision: &mut Decision) {
        let members = decision.volumes.clone();
        for pod in &members {
            let is_lost = self.host(pod).is_none() && self.is_lost(pod, &members);
            let is_due = match self.status.lost_volumes.contains(pod) {
                true => is_lost,
                false => !self.pods.contains_key(pod),
            };
            if self.is_released(pod) && is_due {
                decision.volumes.remove(pod);
                decision.delete_claims.insert(pod.clone());
                decision.delete_pods.extend(self.pods.contains_key(pod).then(|| pod.clone()));
            } else if is_lost {
                decision.lost.insert(pod.clone());
            }
        }
    }

    /// Whether its volume is tied to nodes that no longer exist, or that other members occupy.
    fn is_lost(&self, pod: &PodName, members: &BTreeSet<PodName>) -> bool {
        let hosts = self.claims.get(pod).and_then(|claim| claim.affinity.hosts());
        let (Some(hosts), Some(nodes)) = (hosts, self.nodes) else { return false };
        let is_taken = |node: &str| members.iter().any(|other| self.host(other) == Some(node));
        !nodes.iter().any(|(name, node)| hosts.allows(name, node) && !is_taken(name))
    }

    /// Whether a member is about to wait for a node, or waits for one that a candidate could take.
    fn needs_a_node(&self, name: &PodName) -> bool {
        let Some(pod) = self.pods.get(name) else { return true };
        if pod.host().is_some() {
            let is_next = self.status.restart.as_ref().is_some_and(|it| it.pod == *name);
            let is_going =
                pod.is_terminating() || (is_next && self.status.evictable.contains(name));
            return is_going && !pod.has_lost_its_node();
        }
        let created = pod.metadata.creation_timestamp.as_ref();
        created.is_some_and(|it| self.now.duration_since(it.0) < MEMBER_PRIORITY_PERIOD)
            && self.free_nodes().all(|node| self.can_use(name, node))
    }

    /// Recreates a candidate that cannot run as it is, or that occupies a node which a member
    /// needs.
    fn check_candidate(&self, name: &PodName, waiting: &[PodName], decision: &mut Decision) {
        let Some(pod) = self.pods.get(name).filter(|pod| !pod.is_terminating()) else { return };
        let claim = self.claims.get(name).cloned().unwrap_or_default();
        let has_no_usable_node = claim.is_bound
            && claim.follows_pod
            && self.nodes.is_some()
            && pod.host().is_none()
            && !self.free_nodes().any(|node| self.can_use(name, node));
        let is_in_the_way = pod.host().is_some_and(|node| {
            waiting.iter().any(|member| self.is_unschedulable(member) && self.can_use(member, node))
        });
        let is_outdated = !self.is_current(pod) && !pod.is_running();
        let is_lost = pod.host().is_none() && self.is_lost(name, &BTreeSet::new());
        if has_no_usable_node || is_in_the_way || is_outdated || is_lost || claim.is_terminating {
            decision.delete_pods.insert(name.clone());
            // Its volume would tie it to the same node again. A claim with immediate binding is
            // kept, since a new one would be no better.
            if (claim.follows_pod || is_lost) && !claim.is_terminating {
                decision.delete_claims.insert(name.clone());
            }
        }
    }

    fn may_join(&self, name: &PodName, waiting: &[PodName]) -> bool {
        let Some(pod) = self.pods.get(name) else { return false };
        let is_contested = |node| waiting.iter().any(|member| self.can_use(member, node));
        pod.is_running() && !pod.is_terminating() && !pod.host().is_some_and(is_contested)
    }

    /// Whether the pod with this ordinal is a member, or is scheduled and staying.
    fn is_member_or_scheduled(&self, number: u32, decision: &Decision) -> bool {
        let name = PodName::from(format!("{}-{number}", self.cluster.name_any()).as_str());
        let stays = |pod: &Pod| {
            (!pod.is_terminating() || pod.has_lost_its_node())
                && !decision.delete_pods.contains(&name)
        };
        decision.volumes.contains(&name)
            || self.pods.get(&name).is_some_and(|pod| pod.host().is_some() && stays(pod))
    }

    fn is_blocking(&self, member: &PodName) -> bool {
        let is_usable = |node: &&str| self.node(node).is_some_and(|it| !it.cordoned && !it.lost);
        self.host(member).filter(is_usable).is_some_and(|node| {
            let mut lower = self.pods.keys().filter(|pod| ordinal(pod) < ordinal(member));
            lower.any(|pod| self.is_unschedulable(pod) && self.can_use(pod, node))
        })
    }

    /// Whether the scheduler has found no node for a pod of the present template.
    fn is_unschedulable(&self, pod: &PodName) -> bool {
        self.pods.get(pod).is_some_and(|it| it.why_unscheduled().is_some() && self.is_current(it))
    }

    fn is_current(&self, pod: &Pod) -> bool {
        self.status.revision.is_empty() || pod.revision() == self.status.revision
    }

    fn host(&self, pod: &PodName) -> Option<&str> {
        self.pods.get(pod)?.host()
    }

    fn node(&self, name: &str) -> Option<&NodeInfo> {
        self.nodes.as_ref()?.get(name)
    }

    /// Whether the pod's volume allows it to run on the node.
    fn can_use(&self, pod: &PodName, node: &str) -> bool {
        let known = self.claims.get(pod).zip(self.node(node));
        known.is_none_or(|(claim, info)| claim.affinity.allows(node, info))
    }

    /// The schedulable nodes that have none of the cluster's pods.
    fn free_nodes(&self) -> impl Iterator<Item = &str> {
        let taken: BTreeSet<_> = self.pods.values().filter_map(Pod::host).collect();
        let open = self.nodes.iter().flatten().filter(|(_, it)| !it.cordoned && !it.lost);
        open.map(|(name, _)| name.as_str()).filter(move |name| !taken.contains(name))
    }
}
