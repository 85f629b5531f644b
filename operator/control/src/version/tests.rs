//! Tests of the cluster version through each step of an upgrade, and of a rollback.

use jiff::Timestamp;
use sakuin_crds::{Condition, keys};
use serde_json::{Value, from_value, json};

use crate::{Objects, PodLiveness, disruption};

use super::*;

#[derive(Clone, Copy)]
struct PodState {
    /// The range of versions that the pod has reported.
    versions: Option<(u32, u32)>,
    is_outdated: bool,
    is_ready: bool,
    has_lost_its_node: bool,
}

const THIS: PodState = PodState {
    versions: Some((2, 2)),
    is_outdated: false,
    is_ready: true,
    has_lost_its_node: false,
};
const NEXT: PodState = PodState { versions: Some((2, 3)), ..THIS };
const FIRST: PodState = PodState { versions: None, is_outdated: true, ..THIS };

fn outdated(state: PodState) -> PodState {
    PodState { is_outdated: true, ..state }
}

fn waiting(state: PodState) -> PodState {
    PodState { is_ready: false, ..state }
}

/// The version, the reason of `UpToDate`, and how many pods restart together.
fn decide(version: Option<u32>, spec: Value, state: &[PodState]) -> (Option<u32>, String, usize) {
    let names: Vec<_> = (0..state.len()).map(|number| format!("c-{number}")).collect();
    let mut status = json!({"revision": "new", "volumes": names, "clusterVersion": version});
    let pods = state.iter().zip(&names).map(|(state, name)| {
        let mut annotations = json!({keys::REVISION: if state.is_outdated { "old" } else { "new" }});
        if state.has_lost_its_node {
            annotations[keys::NODE_LOST] = "true".into();
        }
        // A report from an earlier pod of the same name does not count.
        let (uid, (oldest, newest)) = state.versions.map_or(("earlier", (2, 9)), |it| (name, it));
        status["podVersions"][name] = json!({"uid": uid, "oldest": oldest, "newest": newest});
        let metadata = json!({"name": name, "uid": name, "labels": {keys::CLUSTER: "c"}, "annotations": annotations});
        let mut pod: Pod = from_value(json!({"metadata": metadata, "spec": {"nodeName": name}})).unwrap();
        pod.set_ready(state.is_ready);
        pod
    });
    let pods: Vec<_> = pods.collect();
    let cluster: SearchCluster =
        from_value(json!({"metadata": {"name": "c"}, "spec": spec, "status": status})).unwrap();
    let objects = Objects { pods: pods.iter().collect(), ..Objects::default() };
    let liveness = PodLiveness::new(Timestamp::UNIX_EPOCH);
    let (view, mut status) =
        (NamespaceView::new(&objects, &liveness), cluster.status.clone().unwrap());
    let rollout = disruption::decide(&view, &cluster, &[], &mut status);
    let condition = super::decide(&view, &cluster, &mut status, rollout, 3);
    condition.record(&view, Condition::UP_TO_DATE, &cluster.metadata, &mut status.conditions);
    let reason = status.conditions.get(Condition::UP_TO_DATE).unwrap().reason.clone();
    assert_eq!(status.restart.is_some(), reason == "Restarting");
    (status.cluster_version, reason, status.restart_together.len())
}

macro_rules! expect {
    ($version:expr, $spec:tt, $state:expr => $after:expr, $reason:literal, $together:literal) => {
        assert_eq!(decide($version, json!($spec), &$state), ($after, $reason.into(), $together));
    };
}

#[test]
fn a_new_cluster_starts_at_the_newest_version_that_is_allowed() {
    expect!(None, {}, [waiting(NEXT)] => Some(3), "WaitingForPod", 0);
    expect!(None, {"maxClusterVersion": 2}, [waiting(NEXT)] => Some(2), "WaitingForPod", 0);
    expect!(None, {"maxClusterVersion": 1}, [waiting(NEXT)] => None, "VersionHeldBack", 0);
}

#[test]
fn release_0_1_restarts_together_once_a_pod_of_the_new_image_has_started() {
    let broken = PodState { versions: None, ..waiting(THIS) };
    expect!(None, {}, [FIRST; 3] => None, "Restarting", 0);
    expect!(None, {}, [FIRST, FIRST, broken] => None, "WaitingForPod", 0);
    expect!(None, {"paused": true}, [FIRST, FIRST, waiting(THIS)] => None, "Paused", 0);
    expect!(None, {}, [FIRST, FIRST, waiting(THIS)] => None, "RestartingTogether", 2);
    expect!(None, {}, [broken, broken, waiting(THIS)] => Some(2), "WaitingForPod", 0);
    expect!(None, {}, [PodState { is_outdated: false, ..FIRST }; 3] => None, "UpToDate", 0);
}

#[test]
fn the_version_is_raised_only_once_every_pod_runs_the_spec_and_supports_it() {
    let lost = PodState { has_lost_its_node: true, ..waiting(outdated(THIS)) };
    expect!(Some(2), {}, [outdated(THIS), NEXT] => Some(2), "Restarting", 0);
    expect!(Some(2), {}, [waiting(NEXT), NEXT] => Some(2), "WaitingForPod", 0);
    expect!(Some(2), {}, [lost, NEXT] => Some(2), "UpToDate", 0);
    expect!(Some(2), {}, [THIS, NEXT] => Some(2), "UpToDate", 0);
    expect!(Some(2), {"maxClusterVersion": 2}, [NEXT; 2] => Some(2), "UpToDate", 0);
    expect!(Some(2), {"paused": true}, [NEXT; 2] => Some(2), "UpToDate", 0);
    expect!(Some(2), {}, [NEXT; 2] => Some(3), "UpToDate", 0);
    expect!(Some(2), {}, [PodState { versions: Some((2, 4)), ..THIS }] => Some(3), "UpToDate", 0);
    expect!(Some(3), {"maxClusterVersion": 2}, [NEXT; 2] => Some(3), "UpToDate", 0);
}

#[test]
fn a_rollback_goes_on_until_the_version_is_raised_and_then_stops_after_one_pod() {
    expect!(Some(2), {}, [outdated(NEXT); 2] => Some(2), "Restarting", 0);
    expect!(Some(2), {}, [outdated(NEXT), THIS] => Some(2), "Restarting", 0);
    expect!(Some(3), {}, [outdated(NEXT), waiting(THIS)] => Some(3), "ReleaseTooOld", 0);
    let first = PodState { is_outdated: false, ..FIRST };
    expect!(Some(2), {}, [outdated(THIS), first] => Some(2), "ReleaseTooOld", 0);
    expect!(Some(3), {}, [NEXT, waiting(outdated(THIS))] => Some(3), "RestartingTogether", 1);
}

#[test]
fn a_release_that_skips_one_raises_the_version_or_restarts_together() {
    let later = waiting(PodState { versions: Some((3, 4)), ..THIS });
    expect!(Some(2), {}, [outdated(NEXT), later] => Some(3), "WaitingForPod", 0);
    expect!(Some(2), {}, [outdated(THIS), later] => Some(2), "RestartingTogether", 1);
    expect!(Some(2), {"maxClusterVersion": 2}, [outdated(THIS), later] => Some(2), "VersionHeldBack", 0);
}
