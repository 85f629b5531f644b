//! Seeded property tests of pod eviction, and tests of the order of restarts.

use jiff::Timestamp;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use sakuin_cluster::{CopyRef, Routing, ShardTable};
use sakuin_crds::{SearchIndex, ShardMap, keys};
use serde_json::{from_value, json};

use super::*;
use crate::{Objects, PodLiveness};

#[derive(Clone, Copy, Debug)]
struct PodState {
    is_ready: bool,
    is_outdated: bool,
    is_cordoned: bool,
}

const OLD: PodState = PodState { is_ready: true, is_outdated: true, is_cordoned: false };

fn pod_name(number: usize) -> PodName {
    format!("c-{number}").as_str().into()
}

fn pod((number, state): (usize, &PodState)) -> Pod {
    let mut annotations = json!({keys::REVISION: if state.is_outdated { "old" } else { "new" }});
    if state.is_cordoned {
        annotations[keys::CORDONED] = "true".into();
    }
    let name = pod_name(number);
    let metadata = json!({"name": name, "uid": name, "labels": {keys::CLUSTER: "c"}, "annotations": annotations});
    let mut pod: Pod =
        from_value(json!({"metadata": metadata, "spec": {"nodeName": name}})).unwrap();
    pod.set_ready(state.is_ready);
    pod
}

/// The status once it has stopped changing. Each shard is given by the pods that have it in sync.
fn decide(state: &[PodState], replicas: u32, shards: &[BTreeSet<usize>]) -> SearchClusterStatus {
    let pods: Vec<_> = state.iter().enumerate().map(pod).collect();
    let mut table = ShardTable::new(Routing::new(shards.len() as u32), shards.len() as u32);
    for (shard, holders) in table.shards.iter_mut().zip(shards) {
        shard.term = Term(1);
        shard.assigned = holders.iter().copied().map(pod_name).collect();
        shard.in_sync =
            shard.assigned.iter().map(|pod| CopyRef { pod: pod.clone(), id: "1".into() }).collect();
    }
    let index: SearchIndex =
        from_value(json!({"metadata": {}, "spec": {"replicas": replicas}})).unwrap();
    let spec = json!({"cluster": "c", "indexName": "i", "createdAt": 0});
    let map: ShardMap = from_value(json!({"metadata": {}, "spec": spec})).unwrap();
    let bound = BoundIndex { index: &index, map: &map, table: std::borrow::Cow::Owned(table) };
    let volumes: Vec<_> = (0..state.len()).map(pod_name).collect();
    let status = json!({"revision": "new", "volumes": volumes, "survey": {"complete": true}});
    let cluster: SearchCluster =
        from_value(json!({"metadata": {"name": "c"}, "spec": {}, "status": status})).unwrap();
    let objects = Objects { pods: pods.iter().collect(), ..Objects::default() };
    let (liveness, indices) = (PodLiveness::new(Timestamp::UNIX_EPOCH), [&bound]);
    let (view, mut status) =
        (NamespaceView::new(&objects, &liveness), cluster.status.clone().unwrap());
    for _ in 0..3 {
        super::decide(&view, &cluster, &indices, &mut status);
    }
    status
}

fn any_pod_state() -> impl Strategy<Value = PodState> {
    let odds = (prop::bool::weighted(0.85), any::<bool>(), prop::bool::weighted(0.3));
    odds.prop_map(|(is_ready, is_outdated, is_cordoned)| PodState {
        is_ready,
        is_outdated,
        is_cordoned,
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_shard_loses_its_last_ready_copy_whichever_allowed_pods_go(
        state in vec(any_pod_state(), 2..6),
        replicas in 0..3_u32,
        shards in vec(vec(0..6_usize, 1..4), 1..5),
    ) {
        let holders = |shard: &Vec<usize>| shard.iter().map(|pod| pod % state.len()).collect();
        let shards: Vec<BTreeSet<_>> = shards.iter().map(holders).collect();
        let status = decide(&state, replicas, &shards);

        prop_assert!(!status.disruption_allowed || status.evictable.is_empty());
        let any_one = (0..state.len()).map(|pod| BTreeSet::from([pod_name(pod)]));
        for gone in any_one.filter(|_| status.disruption_allowed).chain([status.evictable.clone()]) {
            for shard in &shards {
                let mut ready = shard.iter().filter(|pod| state[**pod].is_ready).peekable();
                let had_one = ready.peek().is_some();
                prop_assert!(!had_one || ready.any(|pod| !gone.contains(&pod_name(*pod))));
            }
        }
        let has_failed = state.iter().any(|pod| !pod.is_ready && !pod.is_outdated);
        prop_assert!(!has_failed || status.restart.is_none());
    }
}

#[test]
fn broken_pods_restart_first_and_copies_that_cannot_be_placed_hold_up_nothing() {
    let everywhere = [BTreeSet::from([0, 1, 2])];
    let next = |state: &[PodState]| decide(state, 5, &everywhere).evictable;
    assert_eq!(next(&[OLD; 3]), [pod_name(2)].into());
    assert_eq!(next(&[PodState { is_ready: false, ..OLD }, OLD, OLD]), [pod_name(0)].into());
}

#[test]
fn a_sole_copy_holds_up_the_restart_of_its_pod() {
    let status = decide(&[OLD; 2], 0, &[BTreeSet::from([1])]);
    assert_eq!(status.restart.unwrap().pod, pod_name(1));
    assert!(status.evictable.is_empty() && !status.disruption_allowed);
}

#[test]
fn a_pod_that_stays_away_does_not_block_the_drain_of_another() {
    let new = PodState { is_outdated: false, ..OLD };
    let state = [PodState { is_ready: false, ..new }, PodState { is_cordoned: true, ..new }, new];
    assert_eq!(decide(&state, 1, &[BTreeSet::from([1, 2])]).evictable, [pod_name(1)].into());
}
