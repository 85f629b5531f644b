//! A seeded model test of scaling, restarts and volumes. The operator's real decision code runs
//! against a simulation of Kubernetes and of the pods, through random edits and faults, and must
//! then converge on a valid spec.
//!
//! `SAKUIN_POOL_SEEDS=N` runs more seeds, and `SAKUIN_POOL_SEED=N` replays one with its history.

mod checks;
mod faults;
mod kubernetes;
mod operator;
mod servers;

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use sakuin_cluster::PodName;
use sakuin_control::PodLiveness;
use sakuin_crds::{SearchCluster, SearchClusterStatus, SearchIndex, ShardMap};
use serde_json::{from_value, json};

use self::kubernetes::{Budget, Pod, StatefulSet, Storage, Volume};
use crate::nodes::NodeInfo;

const FAULTS: usize = 25;
const ROUNDS_TO_CONVERGE: usize = 300;

struct Model {
    rng: Rng,
    now: Timestamp,
    history: Vec<String>,
    last_id: u64,
    storage: Storage,
    cluster: SearchCluster,
    indices: BTreeMap<String, SearchIndex>,
    maps: BTreeMap<String, ShardMap>,
    nodes: BTreeMap<String, NodeInfo>,
    pods: BTreeMap<PodName, Pod>,
    volumes: BTreeMap<PodName, Volume>,
    stateful_set: Option<StatefulSet>,
    budget: Budget,
    liveness: PodLiveness,
}

type Outcome = Result<(), String>;

impl Model {
    fn new(seed: u64) -> Self {
        let (mut rng, now) = (Rng::with_seed(seed), Timestamp::UNIX_EPOCH);
        let metadata = json!({"name": "c", "namespace": "n", "uid": "c", "generation": 1});
        let mut model = Self {
            storage: [Storage::Local, Storage::Network, Storage::Immediate][rng.usize(..3)],
            rng,
            now,
            history: Vec::new(),
            last_id: 0,
            cluster: from_value(json!({"metadata": metadata, "spec": {}})).unwrap(),
            indices: BTreeMap::new(),
            maps: BTreeMap::new(),
            nodes: BTreeMap::new(),
            pods: BTreeMap::new(),
            volumes: BTreeMap::new(),
            stateful_set: None,
            budget: Budget::default(),
            liveness: PodLiveness::new(now),
        };
        (0..model.rng.usize(2..=5)).for_each(|_| model.add_node());
        model
    }

    fn run(&mut self) -> Outcome {
        self.create_index();
        if self.rng.u8(..3) == 0 {
            self.grow_as_release_0_1_did()?;
        }
        self.rounds(12)?;
        for _ in 0..FAULTS {
            self.edit_or_fail()?;
            match self.rng.u8(..4) {
                0 => self.rounds(6)?,
                _ => (0..self.rng.usize(..20)).try_for_each(|_| self.random_step())?,
            }
        }
        let size = self.repair();
        self.converge(size)?;
        self.upgrade();
        self.converge(size)
    }

    fn converge(&mut self, size: usize) -> Outcome {
        for _ in 0..ROUNDS_TO_CONVERGE {
            self.rounds(1)?;
            if self.check_converged(size).is_ok() {
                break;
            }
        }
        self.check_converged(size)
    }

    fn rounds(&mut self, count: usize) -> Outcome {
        (0..count * 10).try_for_each(|_| self.random_step())
    }

    /// One of the things that happen by themselves, in any order.
    fn random_step(&mut self) -> Outcome {
        self.now += SignedDuration::from_secs(2);
        match self.rng.u8(..10) {
            0 | 1 => self.run_control(),
            2 | 3 => self.run_workload()?,
            4 => self.run_stateful_set(),
            5 => self.run_scheduler(),
            6 => self.run_kubelets(),
            _ => self.run_servers(),
        }
        self.check_copies()
    }

    fn status(&self) -> SearchClusterStatus {
        self.cluster.status.clone().unwrap_or_default()
    }

    fn new_id(&mut self) -> String {
        self.last_id += 1;
        format!("{:x<32}", self.last_id)
    }

    fn log(&mut self, event: String) {
        self.history.push(format!("{:>5} {event}", self.now.as_second()));
    }

    /// A random part of the pods, in a random order.
    fn some_pods(&mut self) -> Vec<PodName> {
        let mut names: Vec<_> = self.pods.keys().cloned().collect();
        self.rng.shuffle(&mut names);
        names.retain(|_| self.rng.u8(..4) > 0);
        names
    }
}

#[test]
fn the_pool_always_converges_and_never_gives_up_a_last_copy() {
    let setting = |name| Some(std::env::var(name).ok()?.parse::<u64>().unwrap());
    let replay = setting("SAKUIN_POOL_SEED");
    let seeds = replay.map_or(0..setting("SAKUIN_POOL_SEEDS").unwrap_or(25), |it| it..it + 1);
    let failures = seeds.filter_map(|seed| {
        let mut model = Model::new(seed);
        let why = model.run().err()?;
        if replay.is_some() {
            println!("{:?} volumes\n{}", model.storage, model.history.join("\n"));
            println!("{}", model.describe());
        }
        Some(format!("SAKUIN_POOL_SEED={seed}: {why}"))
    });
    let failures: Vec<_> = failures.take(10).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
