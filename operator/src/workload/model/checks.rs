//! The model test's checks: the invariants of every step, and the state that the cluster must
//! converge to.

use std::collections::BTreeSet;

use sakuin_cluster::{PodName, ShardState, Term};
use sakuin_crds::{Conditions, ordinal};

use super::{Model, Outcome, kubernetes::pod_name};

fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Outcome {
    holds.then_some(()).ok_or_else(otherwise)
}

fn all_hold(conditions: &Conditions) -> Outcome {
    conditions
        .iter()
        .try_for_each(|it| ensure(it.holds(), || format!("{}: {}", it.kind, it.message)))
}

impl Model {
    /// The shards of existing indices that have had a primary, each with the name of its map.
    fn shards(&self) -> impl Iterator<Item = (&str, &ShardState)> {
        let uuids = self.indices.values().filter_map(|index| Some(index.uuid()?.as_str()));
        let each =
            uuids.flat_map(|uuid| self.maps[uuid].table().unwrap().all().map(move |it| (uuid, it)));
        each.filter(|(_, shard)| shard.term > Term(0))
    }

    pub(super) fn check_copies(&self) -> Outcome {
        self.shards().try_for_each(|(uuid, shard)| {
            let is_kept = shard.in_sync.iter().any(|copy| self.exists(uuid, shard, copy));
            ensure(is_kept, || format!("the last copy is gone: {shard:?}"))
        })
    }

    /// Just after the StatefulSet and the budget have been applied.
    pub(super) fn check_growth(&self) -> Outcome {
        let has_run = |pod: &PodName| self.volumes.get(pod).is_some_and(|it| it.has_run);
        let last = self.volumes.keys().filter(|pod| has_run(pod)).filter_map(ordinal).max();
        let replicas = self.stateful_set.as_ref().map_or(0, |set| set.replicas);
        let new = (last.map_or(0, |last| last + 1)..replicas).map(pod_name);
        let waiting =
            new.filter(|pod| self.pods.get(pod).is_none_or(|it| it.node.is_none())).count();
        ensure(waiting <= 1, || format!("{waiting} new pods wait for a node"))?;
        self.budget.covered.iter().try_for_each(|pod| {
            ensure(has_run(pod), || format!("the budget counts {pod}, which never ran"))
        })?;
        self.status().kept_volumes().try_for_each(|pod| {
            ensure(ordinal(pod) < Some(replicas), || format!("{pod} has run, and is not started"))
        })
    }

    /// Checks that an eviction is safe. It is skipped unless the operator has caught up with every
    /// change.
    pub(super) fn check_eviction(&mut self, pod: &PodName) -> Outcome {
        if self.annotate_with_nodes() || !self.plan().is_empty() || self.build().0 != self.budget {
            return Ok(());
        }
        let status = self.status();
        if status.volumes.difference(&status.draining).all(|other| other == pod) {
            return Ok(());
        }
        self.shards().try_for_each(|(uuid, shard)| {
            let is_last = matches!(&self.live_copies(uuid, shard)[..], [only] if only.pod == *pod);
            ensure(!is_last, || format!("{pod} is evicted with the last live copy: {shard:?}"))
        })
    }

    pub(super) fn check_converged(&mut self, size: usize) -> Outcome {
        let (status, names) =
            (self.status(), (0..size as u32).map(pod_name).collect::<BTreeSet<_>>());
        all_hold(&status.conditions)?;
        for index in self.indices.values() {
            all_hold(&index.status.as_ref().ok_or("an index has no status")?.conditions)?;
        }
        ensure(self.pods.keys().eq(&names), || format!("the pods are {:?}", self.pods.keys()))?;
        ensure(self.volumes.keys().eq(&names), || {
            format!("the claims are {:?}", self.volumes.keys())
        })?;
        ensure(self.budget.covered == names, || {
            format!("the budget has {:?}", self.budget.covered)
        })?;
        ensure(self.maps.len() == self.indices.len(), || "a purge has not ended".into())?;
        let revision = self.build().1.template.revision;
        self.pods.iter().try_for_each(|(name, pod)| {
            ensure(pod.is_ready && pod.template.revision == revision, || {
                format!("{name} is {pod:?}")
            })
        })?;
        let steps = self.plan();
        ensure(steps.is_empty(), || format!("the operator goes on: {steps:?}"))
    }

    pub(super) fn describe(&self) -> String {
        let pods = self.pods.iter().map(|(name, pod)| format!("{name}: {pod:?}"));
        let shards = self.shards().map(|(_, shard)| {
            let in_sync: Vec<_> = shard.in_sync.iter().map(|copy| &copy.pod).collect();
            format!("assigned {:?}, in sync {in_sync:?}", shard.assigned)
        });
        let status = serde_json::to_string(&self.cluster.status).unwrap();
        pods.chain(shards).chain([status]).collect::<Vec<_>>().join("\n")
    }
}
