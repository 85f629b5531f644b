//! The model test's fault injection: random spec edits, pod losses and node failures, and the
//! repair at the end.

use jiff::SignedDuration;
use sakuin_control::PodLiveness;
use sakuin_crds::SearchClusterSpec;
use serde_json::{from_value, json};

use super::{
    Model, Outcome,
    kubernetes::{BAD_IMAGE, pod_name},
};

impl Model {
    pub(super) fn edit_or_fail(&mut self) -> Outcome {
        let count = self.rng.choice([1, 2, 3, 4, 5, 20]).unwrap();
        match self.rng.u8(..20) {
            0 | 1 => self.edit_cluster(&format!("pods.min = {count}"), |spec| {
                (spec.pods.min, spec.pods.max) = (count, spec.pods.max.map(|max| max.max(count)));
            }),
            2 => self.edit_cluster(&format!("pods.max = {count}"), |spec| {
                (spec.pods.min, spec.pods.max) = (spec.pods.min.min(count), Some(count));
            }),
            3 | 4 => {
                let index = self.rng.choice(self.indices.keys().cloned().collect::<Vec<_>>());
                index.into_iter().for_each(|index| self.set_replicas(&index, count - 1));
            }
            5 if self.indices.len() < 3 => self.create_index(),
            5 | 6 => self.delete_index(),
            7 => {
                let pods = self.rng.bool().then(|| pod_name(self.rng.u32(..4)));
                let what = format!("excludePods = {pods:?}");
                self.edit_cluster(&what, |spec| spec.exclude_pods = pods.into_iter().collect());
            }
            8 => {
                let paused = self.rng.u8(..3) == 0;
                self.edit_cluster(&format!("paused = {paused}"), |spec| spec.paused = paused);
            }
            9 => self.break_template(),
            10 | 11 => self.upgrade(),
            12 | 13 => self.lose_pods(),
            14 => {
                self.log("the operator restarts, and minutes pass".into());
                self.liveness = PodLiveness::new(self.now);
                self.now += SignedDuration::from_mins(self.rng.i64(0..10));
            }
            _ => return self.disturb_a_node(),
        }
        Ok(())
    }

    pub(super) fn edit_cluster(&mut self, what: &str, edit: impl FnOnce(&mut SearchClusterSpec)) {
        self.log(what.into());
        edit(&mut self.cluster.spec);
        *self.cluster.metadata.generation.get_or_insert_default() += 1;
    }

    pub(super) fn create_index(&mut self) {
        let (uid, shards, replicas) = (self.new_id(), self.rng.u8(1..4), self.rng.u8(..3));
        let name = format!("i{}", self.last_id);
        self.log(format!("{name} is applied, with {shards} shards and {replicas} replicas"));
        let metadata = json!({"name": name, "uid": uid, "generation": 1});
        let spec = json!({"shards": shards, "replicas": replicas, "deletionPolicy": "Delete"});
        self.indices.insert(name, from_value(json!({"metadata": metadata, "spec": spec})).unwrap());
    }

    fn delete_index(&mut self) {
        let doomed = self.maps.values().find_map(|map| Some(map.purge_order()?.owner.clone()));
        if let Some(name) = doomed {
            self.log(format!("{name} is deleted"));
            self.indices.remove(&name);
        }
    }

    fn set_replicas(&mut self, name: &str, replicas: u32) {
        self.log(format!("{name} gets {replicas} replicas"));
        let index = self.indices.get_mut(name).unwrap();
        index.spec.replicas = replicas;
        *index.metadata.generation.get_or_insert_default() += 1;
    }

    fn break_template(&mut self) {
        let flaws = [
            json!({"containers": [{"name": sakuin_crds::Pod::CONTAINER, "image": BAD_IMAGE}]}),
            json!({"nodeSelector": {"no": "such"}}),
            json!({"hostNetwork": true}),
        ];
        let flaw = self.rng.choice(flaws).unwrap();
        self.edit_cluster(&format!("podTemplate = {flaw}"), |spec| {
            spec.pod_template = from_value(json!({"spec": flaw})).unwrap();
        });
    }

    pub(super) fn upgrade(&mut self) {
        let image = self.new_id();
        self.edit_cluster("a good image and template", |spec| {
            (spec.image, spec.pod_template) = (Some(image), Default::default());
        });
    }

    fn lose_pods(&mut self) {
        let most = if self.rng.u8(..4) == 0 { usize::MAX } else { 1 };
        for name in self.some_pods().into_iter().take(most) {
            self.log(format!("{name} is lost"));
            match self.rng.u8(..3) {
                0 => self.pods.get_mut(&name).unwrap().stop(),
                1 => self.delete_pod(&name),
                _ => drop(self.pods.remove(&name)),
            }
        }
    }

    fn disturb_a_node(&mut self) -> Outcome {
        let name = self.rng.choice(self.nodes.keys().cloned().collect::<Vec<_>>()).unwrap();
        let mut here = self.pods.iter().filter(|(_, pod)| pod.node.as_ref() == Some(&name));
        let pod = here.next().map(|(pod, _)| pod.clone());
        let node = self.nodes.get_mut(&name).unwrap();
        match self.rng.u8(..4) {
            _ if node.lost || node.cordoned => {
                (node.lost, node.cordoned) = (false, false);
                self.log(format!("{name} is back"));
            }
            0 | 1 => {
                node.cordoned = true;
                self.log(format!("{name} is drained"));
                for _ in 0..self.rng.u8(..12) {
                    let is_here = |pod: &&_| {
                        self.pods.get(*pod).is_some_and(|it| it.node.as_ref() == Some(&name))
                    };
                    if let Some(pod) = pod.as_ref().filter(is_here) {
                        self.evict(pod)?;
                        self.rounds(1)?;
                    }
                }
            }
            fate => {
                node.lost = true;
                self.log(format!("{name} stops"));
                pod.into_iter().for_each(|pod| self.pods.get_mut(&pod).unwrap().stop());
                if fate == 3 {
                    self.replace_node(&name);
                }
            }
        }
        Ok(())
    }

    /// Replaces a node and destroys the volumes that are tied to it, unless one has a last copy.
    fn replace_node(&mut self, name: &String) {
        let mut destroyed = Vec::new();
        for (pod, volume) in
            self.volumes.iter_mut().filter(|(_, it)| it.node.as_ref() == Some(name))
        {
            destroyed.push((pod.clone(), std::mem::take(&mut volume.copies)));
        }
        if self.check_copies().is_err() {
            for (pod, copies) in destroyed {
                self.volumes.get_mut(&pod).unwrap().copies = copies;
            }
            return;
        }
        self.log(format!("{name} is replaced"));
        self.nodes.remove(name);
        self.add_node();
    }

    /// Brings the nodes back, adding none, and gives a spec that they can hold. Returns its size.
    pub(super) fn repair(&mut self) -> usize {
        self.nodes.values_mut().for_each(|node| (node.lost, node.cordoned) = (false, false));
        let nodes = self.nodes.len() as u32;
        let mut size = self.rng.u32(1..=nodes);
        self.edit_cluster(&format!("all is repaired, with pods.min = {size}"), |spec| {
            (spec.pods.min, spec.pods.max, spec.paused) = (size, None, false);
            (spec.exclude_pods, spec.pod_template) = Default::default();
        });
        for index in self.indices.keys().cloned().collect::<Vec<_>>() {
            let replicas = self.rng.u32(..nodes);
            self.set_replicas(&index, replicas);
            size = size.max(replicas + 1);
        }
        size as usize
    }
}
