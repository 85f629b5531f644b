//! Injects a fault at each step of a reshard, and checks that the clients' history is linearizable.

use std::thread::{scope, sleep};
use std::time::Duration;

use serde_json::Value;

use super::env_number;
use super::linearizability::{Fault, inject};
use super::workload::Workload;
use crate::harness::{Client, Cluster, wait_until};

#[derive(Clone, Copy, Debug)]
enum Step {
    Building,
    CatchingUp,
    /// A random time after catching up begins: before, during or after the pause in writes.
    Switching,
    Switched,
}

fn await_step(client: &Client, step: Step, rng: &mut fastrand::Rng) {
    let phase = || client.get("/_cat/reshard/keys?format=json").ok()[0]["phase"].clone();
    match step {
        Step::Building => sleep(Duration::from_millis(rng.u64(..60))),
        Step::CatchingUp | Step::Switching => {
            wait_until("the shards to be built", || phase() != "building")
        }
        Step::Switched => wait_until("the switch", || phase() == Value::Null),
    }
    if matches!(step, Step::Switching) {
        sleep(Duration::from_millis(rng.u64(..700)));
    }
}

#[test]
fn a_reshard_ends_and_loses_nothing_whatever_step_a_fault_comes_at() {
    let seed = env_number("SAKUIN_FAULT_SEED", 1);
    let cluster = Cluster::start(3);
    let nodes: Vec<_> = cluster.nodes().cloned().collect();
    let workload = Workload::create(&nodes[0]);
    let steps = [Step::Building, Step::CatchingUp, Step::Switching, Step::Switched];
    // The two lists' lengths have no common factor, so a long run has every pair.
    let faults =
        [Fault::Kill, Fault::KillAll, Fault::Terminate, Fault::KillWithoutStore, Fault::Freeze];
    let rounds = steps
        .into_iter()
        .cycle()
        .zip(faults.into_iter().cycle())
        .zip([5, 2, 4].into_iter().cycle());

    let mut rng = fastrand::Rng::with_seed(seed);
    scope(|threads| {
        let _stop = workload.stop_on_drop();
        for _ in 0..3 {
            let (workload, nodes, rng) = (&workload, &nodes, rng.fork());
            let any_node = |rng: &mut fastrand::Rng| nodes[rng.usize(..nodes.len())].clone();
            threads.spawn(move || workload.run(any_node, Duration::from_millis(20), rng));
        }
        for ((step, fault), shards) in rounds.take(env_number("SAKUIN_FAULTS", 4) as usize) {
            workload.await_writes(20);
            nodes[0].set_shards("keys,events", shards);
            await_step(&nodes[0], step, &mut rng);
            let node = rng.usize(..3);
            println!("seed {seed}: {fault:?} on node {node} at {step:?}, going to {shards} shards");
            inject(&cluster, fault, node);
            for index in ["keys", "events"] {
                nodes[0].wait_for_shards(index, shards);
            }
        }
    });
    workload.verify(&nodes);
}
