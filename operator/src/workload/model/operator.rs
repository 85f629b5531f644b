//! The model test's operator: runs the real decision code, and applies its writes to the simulated
//! Kubernetes.

use std::collections::{BTreeMap, BTreeSet};

use sakuin_cluster::PodName;
use sakuin_control::{Objects, Step};
use sakuin_crds::{Restart, ShardMap};

use super::{Budget, Model, Outcome, StatefulSet, kubernetes::RELEASE_0_1};
use crate::{
    objects,
    workload::{
        membership::{Decision, View, in_sync_pods},
        node_annotations,
    },
};

const IMAGE: &str = "sakuin";

impl Model {
    pub(super) fn plan(&mut self) -> Vec<Step> {
        let pods: Vec<_> = self.pods.iter().map(|(name, pod)| pod.object(name)).collect();
        let objects = Objects {
            clusters: vec![&self.cluster],
            indices: self.indices.values().collect(),
            maps: self.maps.values().collect(),
            pods: pods.iter().collect(),
            ..Objects::default()
        };
        self.liveness.observe(&objects.pods, self.now);
        let plan = sakuin_control::plan(&objects, &self.liveness);
        plan.actions.into_iter().map(|action| action.step).collect()
    }

    /// Any of its writes can fail.
    pub(super) fn run_control(&mut self) {
        for step in self.plan() {
            match step {
                _ if self.write_fails() => {}
                Step::SetCluster(_, status) => self.cluster.status = Some(*status),
                Step::SetIndex(name, new) => {
                    self.indices.get_mut(&name).unwrap().status = Some(new)
                }
                Step::SetMap(name, new) => self.maps.get_mut(&name).unwrap().status = Some(*new),
                Step::CreateMap(name, spec) => {
                    let mut map = ShardMap::new(&name, spec);
                    map.metadata.uid = Some(self.new_id());
                    self.maps.insert(name, map);
                }
                Step::Purge(name) => {
                    self.maps.get_mut(&name).unwrap().status.get_or_insert_default().deleted = true;
                }
                Step::DeleteMap(name) => drop(self.maps.remove(&name)),
                other => panic!("the model has no {other:?}"),
            }
        }
    }

    fn write_fails(&mut self) -> bool {
        self.rng.u8(..25) == 0
    }

    /// As `Workload::converge`, which stops at the first write that fails.
    pub(super) fn run_workload(&mut self) -> Outcome {
        self.annotate_with_nodes();
        let decision = self.decide();
        if self.carry_out(decision).is_none() {
            return Ok(());
        }
        let is_applied = self.apply();
        self.check_growth()?;
        let status = self.status();
        for Restart { pod, uid } in status.restart_together.iter().filter(|_| is_applied) {
            if !self.cluster.spec.paused && self.pods.get(pod).is_some_and(|it| it.uid == *uid) {
                self.delete_pod(pod);
            }
        }
        let ready = self.pods.values().filter(|pod| pod.is_ready && !pod.is_terminating).count();
        let may_restart =
            is_applied && !self.cluster.spec.paused && ready >= status.ready_pods as usize;
        match status.restart.filter(|it| may_restart && status.evictable.contains(&it.pod)) {
            Some(it) if self.pods.get(&it.pod).is_some_and(|pod| pod.uid == it.uid) => {
                self.evict(&it.pod)
            }
            _ => Ok(()),
        }
    }

    /// Returns whether any annotation changed.
    pub(super) fn annotate_with_nodes(&mut self) -> bool {
        let mut has_changed = false;
        for pod in self.pods.values_mut() {
            let Some(node) = &pod.node else { continue };
            let wanted = node_annotations(self.nodes.get(node), None).into_iter();
            let wanted = wanted.filter_map(|(key, value)| Some((key, value?))).collect();
            has_changed |= std::mem::replace(&mut pod.annotations, wanted) != pod.annotations;
        }
        has_changed
    }

    fn decide(&self) -> Decision {
        let pods = self.pods.iter().map(|(name, pod)| (name.clone(), pod.object(name))).collect();
        let claims = self.volumes.iter().map(|(name, it)| (name.clone(), it.claim.clone()));
        let (claims, nodes): (BTreeMap<_, _>, _) = (claims.collect(), Some(self.nodes.clone()));
        let decide = |in_sync_pods: &BTreeSet<PodName>| {
            let (cluster, status, now) =
                (&self.cluster, &self.status(), self.now.to_string().parse().unwrap());
            View { cluster, status, pods: &pods, claims: &claims, nodes: &nodes, in_sync_pods, now }
                .decide()
        };
        let decision = decide(&BTreeSet::new());
        match decision.discards_a_volume(&claims) {
            true => decide(&in_sync_pods(self.maps.values())),
            false => decision,
        }
    }

    fn carry_out(&mut self, decision: Decision) -> Option<()> {
        let write = |model: &mut Self| (!model.write_fails()).then_some(());
        for pod in &decision.volumes {
            if !self.volumes[pod].claim.is_used {
                write(self)?;
                self.log(format!("{pod} joins"));
                self.volumes.get_mut(pod)?.claim.is_used = true;
            }
        }
        for pod in &decision.delete_claims {
            write(self).map(|()| self.delete_claim(pod))?;
        }
        for pod in &decision.delete_pods {
            write(self).map(|()| self.delete_pod(pod))?;
        }
        write(self)?;
        let status = self.cluster.status.get_or_insert_default();
        (status.volumes, status.lost_volumes) = (decision.volumes, decision.lost);
        (status.blocking, status.requested_pods) = (decision.blocking, decision.requested_pods);
        write(self)
    }

    pub(super) fn build(&self) -> (Budget, StatefulSet) {
        let built = objects::build(&self.cluster, IMAGE);
        let spec = |kind| &built.iter().find(|(it, _)| it.kind == kind).unwrap().1["spec"];
        (Budget::read(spec("PodDisruptionBudget")), StatefulSet::read(spec("StatefulSet")))
    }

    /// Returns whether the spec had been applied before.
    fn apply(&mut self) -> bool {
        let (budget, set) = self.build();
        let applied = (set.template.revision.clone(), self.cluster.metadata.generation.unwrap());
        (self.budget, self.stateful_set) = (budget, Some(set));
        let status = self.cluster.status.get_or_insert_default();
        let before = (std::mem::take(&mut status.revision), status.applied_generation);
        (status.revision, status.applied_generation) = applied.clone();
        before == applied
    }

    /// That release asked for many pods at once, and marked each that got a node. With too few
    /// nodes, that leaves gaps among the pods that have run.
    pub(super) fn grow_as_release_0_1_did(&mut self) -> Outcome {
        self.edit_cluster("pods.min = 7, under release 0.1", |spec| {
            (spec.pods.min, spec.image) = (7, Some(RELEASE_0_1.into()));
        });
        self.cluster.status.get_or_insert_default().requested_pods = 7;
        self.apply();
        self.run_stateful_set();
        while self.pods.values().filter(|pod| pod.node.is_some()).count() < self.nodes.len() {
            self.run_scheduler();
        }
        while self.pods.values().any(|pod| pod.node.is_some() && !pod.is_running) {
            self.run_kubelets();
        }
        self.volumes.values_mut().for_each(|volume| volume.claim.is_used = volume.has_run);
        self.rounds(6)
    }
}
