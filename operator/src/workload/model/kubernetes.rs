//! The model test's simulated Kubernetes: the StatefulSet controller, the scheduler, the kubelets,
//! claims and the eviction API.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use sakuin_cluster::{CopyId, PodName, ShardId};
use sakuin_crds::{PodVersions, keys, ordinal};
use serde_json::{Value, from_value, json};

use super::{Model, Outcome};
use crate::{
    nodes::{HOST_LABEL, NodeInfo},
    workload::{affinity::Affinity, membership::Claim},
};

pub(super) const BAD_IMAGE: &str = "missing";
pub(super) const RELEASE_0_1: &str = "sakuin:0.1";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Storage {
    /// Made on the first node of its pod, and tied to that.
    Local,
    /// Made once its pod has a node, and can be attached to any.
    Network,
    /// The same, but made at once.
    Immediate,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Template {
    pub revision: String,
    is_refused: bool,
    fits_no_node: bool,
    never_starts: bool,
    is_release_0_1: bool,
}

#[derive(Clone)]
pub(super) struct StatefulSet {
    pub replicas: u32,
    pub template: Template,
}

#[derive(Default, PartialEq)]
pub(super) struct Budget {
    pub covered: BTreeSet<PodName>,
    min_available: usize,
}

#[derive(Debug, Default)]
pub(super) struct Pod {
    pub uid: String,
    created: Timestamp,
    pub template: Template,
    pub annotations: BTreeMap<&'static str, String>,
    pub node: Option<String>,
    is_unschedulable: bool,
    pub is_running: bool,
    pub is_ready: bool,
    pub is_terminating: bool,
}

/// A claim, and what is on its volume.
#[derive(Default)]
pub(super) struct Volume {
    pub claim: Claim,
    pub node: Option<String>,
    pub has_run: bool,
    /// By the name of the map.
    pub copies: BTreeMap<(String, ShardId), CopyId>,
}

impl StatefulSet {
    pub fn read(spec: &Value) -> Self {
        let (metadata, pod) = (&spec["template"]["metadata"], &spec["template"]["spec"]);
        let template = Template {
            revision: metadata["annotations"][keys::REVISION].as_str().unwrap().into(),
            is_refused: pod["hostNetwork"] == true,
            fits_no_node: pod["nodeSelector"].is_object(),
            never_starts: pod["containers"][0]["image"] == BAD_IMAGE,
            is_release_0_1: pod["containers"][0]["image"] == RELEASE_0_1,
        };
        Self { replicas: spec["replicas"].as_u64().unwrap() as u32, template }
    }
}

impl Budget {
    pub fn read(spec: &Value) -> Self {
        let names = spec["selector"]["matchExpressions"][0].get("values").cloned();
        Self {
            covered: names.map(|it| from_value(it).unwrap()).unwrap_or_default(),
            min_available: spec["minAvailable"].as_u64().unwrap() as usize,
        }
    }
}

impl Pod {
    pub fn object(&self, name: &PodName) -> sakuin_crds::Pod {
        let mut metadata = json!({
            "name": name,
            "uid": self.uid,
            "creationTimestamp": self.created.to_string(),
            "deletionTimestamp": self.is_terminating.then(|| self.created.to_string()),
            "labels": {keys::CLUSTER: "c"},
            "annotations": self.annotations,
        });
        metadata["annotations"][keys::REVISION] = self.template.revision.as_str().into();
        let condition =
            |kind, holds| json!({"type": kind, "status": if holds { "True" } else { "False" }});
        let container = sakuin_crds::Pod::CONTAINER;
        let status = json!({
            "conditions": [condition("Ready", self.is_ready), condition("PodScheduled", !self.is_unschedulable)],
            "containerStatuses": [{"name": container, "started": self.is_running, "ready": self.is_ready}],
        });
        from_value(json!({"metadata": metadata, "spec": {"nodeName": self.node}, "status": status}))
            .unwrap()
    }

    pub fn stop(&mut self) {
        (self.is_running, self.is_ready) = (false, false);
    }
}

pub(super) fn pod_name(number: u32) -> PodName {
    format!("c-{number}").as_str().into()
}

impl Model {
    pub(super) fn add_node(&mut self) {
        self.last_id += 1;
        let name = format!("node-{}", self.last_id);
        let labels = [(HOST_LABEL.to_owned(), name.clone())].into();
        self.nodes.insert(name, NodeInfo { labels, ..NodeInfo::default() });
    }

    /// With `podManagementPolicy: Parallel`, and `OnDelete` updates.
    pub(super) fn run_stateful_set(&mut self) {
        let Some(StatefulSet { replicas, template }) = self.stateful_set.clone() else { return };
        for name in self.some_pods().iter().filter(|pod| ordinal(pod) >= Some(replicas)) {
            self.delete_pod(name);
        }
        for name in (0..replicas).map(pod_name) {
            let claim = Claim { is_bound: self.storage == Storage::Immediate, ..Claim::default() };
            let new = Volume { claim, ..Volume::default() };
            let is_terminating =
                self.volumes.entry(name.clone()).or_insert(new).claim.is_terminating;
            if !is_terminating && !template.is_refused && !self.pods.contains_key(&name) {
                let (uid, created, template) = (self.new_id(), self.now, template.clone());
                self.log(format!("{name} is created"));
                self.pods.insert(name, Pod { uid, created, template, ..Pod::default() });
            }
        }
    }

    pub(super) fn run_scheduler(&mut self) {
        for name in self.some_pods() {
            let taken: BTreeSet<_> = self.pods.values().filter_map(|it| it.node.clone()).collect();
            let pod = self.pods.get_mut(&name).unwrap();
            let Some(volume) = self.volumes.get_mut(&name).filter(|_| pod.node.is_none()) else {
                continue;
            };
            let fitting = self.nodes.iter().filter(|(node, info)| {
                !(info.cordoned || info.lost || taken.contains(*node) || pod.template.fits_no_node)
                    && volume.node.as_ref().is_none_or(|tied| tied == *node)
            });
            pod.node = self.rng.choice(fitting.map(|(node, _)| node.clone()).collect::<Vec<_>>());
            pod.is_unschedulable = pod.node.is_none();
            let Some(node) = pod.node.clone() else { continue };
            volume.claim.follows_pod = self.storage != Storage::Immediate;
            volume.claim.is_bound = true;
            if self.storage == Storage::Local {
                let rule = json!({"key": HOST_LABEL, "operator": "In", "values": [node]});
                volume.claim.affinity =
                    Affinity(from_value(json!([{"matchExpressions": [rule]}])).unwrap());
                volume.node = Some(node.clone());
            }
            self.log(format!("{name} is scheduled on {node}"));
        }
    }

    pub(super) fn run_kubelets(&mut self) {
        for name in self.some_pods() {
            let pod = self.pods.get_mut(&name).unwrap();
            let Some(node) = &pod.node else { continue };
            match (self.nodes.get(node), self.volumes.get_mut(&name)) {
                (Some(node), _) if node.lost => {}
                (Some(_), Some(volume)) if !pod.is_terminating => {
                    pod.is_running |= !pod.template.never_starts && !volume.claim.is_terminating;
                    volume.has_run |= pod.is_running;
                    if pod.is_running && !pod.template.is_release_0_1 {
                        let ours = PodVersions { uid: pod.uid.clone(), oldest: 2, newest: 2 };
                        self.cluster.status.get_or_insert_default().pod_versions.insert(name, ours);
                    }
                }
                _ => drop(self.pods.remove(&name)),
            }
        }
        self.finish_deleting_claims();
    }

    pub(super) fn delete_pod(&mut self, name: &PodName) {
        match self.pods.get_mut(name) {
            Some(pod) if pod.is_terminating => return,
            Some(pod) if pod.node.is_some() => pod.is_terminating = true,
            _ => drop(self.pods.remove(name)),
        }
        self.log(format!("{name} is deleted"));
    }

    pub(super) fn delete_claim(&mut self, name: &PodName) {
        self.log(format!("the claim of {name} is deleted"));
        self.volumes.get_mut(name).into_iter().for_each(|it| it.claim.is_terminating = true);
        self.finish_deleting_claims();
    }

    /// A claim stays while a pod that has a node uses it.
    fn finish_deleting_claims(&mut self) {
        let is_in_use = |name: &PodName| self.pods.get(name).is_some_and(|pod| pod.node.is_some());
        self.volumes.retain(|name, volume| !volume.claim.is_terminating || is_in_use(name));
    }

    pub(super) fn evict(&mut self, name: &PodName) -> Outcome {
        let is_healthy = |name: &&PodName| {
            self.pods.get(*name).is_some_and(|it| it.is_ready && !it.is_terminating)
        };
        let needed = self.budget.min_available + usize::from(is_healthy(&name));
        let is_guarded = self.budget.covered.contains(name) && self.pods[name].is_running;
        if is_guarded && self.budget.covered.iter().filter(is_healthy).count() < needed {
            return Ok(());
        }
        self.check_eviction(name)?;
        self.delete_pod(name);
        Ok(())
    }
}
