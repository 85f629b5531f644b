//! Injects random faults under concurrent clients, and checks that their history is linearizable.

use std::fs;
use std::thread::{scope, sleep};
use std::time::Duration;

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use super::env_number;
use super::inject::{VolumeSnapshot, crash_with, flip_bit, listed_segments, restart};
use super::workload::Workload;
use crate::harness::{Cluster, Frozen, wait_for, wait_until};

const CLIENTS: u64 = 5;
const PAUSE: Duration = Duration::from_millis(10);
/// Long enough for the other nodes to give up on an unresponsive one.
const SILENCE: Duration = Duration::from_millis(3_500);

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill,
    Terminate,
    KillTwo,
    KillAll,
    /// The node is resumed after it has lost its primaries, with requests still in flight.
    Freeze,
    /// The state store is frozen too, so no failover can be recorded for a while.
    KillWithoutStore,
    Wipe,
    Corrupt,
    /// Every node is killed, and one comes back with an older snapshot of its volume.
    RollBack,
}

const FAULTS: [Fault; 9] = {
    use Fault::*;
    [Kill, Terminate, KillTwo, KillAll, Freeze, KillWithoutStore, Wipe, Corrupt, RollBack]
};

pub fn inject(cluster: &Cluster, fault: Fault, node: usize) {
    match fault {
        Fault::Kill => restart(cluster, node, Signal::KILL),
        Fault::Terminate => restart(cluster, node, Signal::TERM),
        Fault::KillTwo => kill_together(cluster, &[node, (node + 1) % 3]),
        Fault::KillAll => kill_together(cluster, &[0, 1, 2]),
        Fault::Freeze => {
            let _frozen = Frozen::new(cluster.pid(node));
            sleep(SILENCE);
        }
        Fault::KillWithoutStore => crash_with(cluster, node, |_| sleep(SILENCE / 3)),
        // Losing a disk is survivable only while another copy is in sync.
        Fault::Wipe => {
            cluster.node(node).wait_for_green("keys,events");
            crash_with(cluster, node, |volume| fs::remove_dir_all(volume).unwrap());
        }
        Fault::Corrupt => corrupt(cluster, node),
        Fault::RollBack => roll_back(cluster, node),
    }
    if matches!(fault, Fault::Wipe | Fault::Corrupt | Fault::RollBack) {
        cluster.node(node).wait_for_green("keys,events");
    }
}

/// Damages every segment that the node would open, and waits until none of the damage is left.
fn corrupt(cluster: &Cluster, node: usize) {
    let (client, mut damaged) = (cluster.node(node), Vec::new());
    client.wait_for_green("keys,events");
    wait_until("a segment to be flushed", || {
        client.post("/keys,events/_flush", Value::Null);
        !listed_segments(&cluster.data_of(node)).is_empty()
    });
    crash_with(cluster, node, |volume| {
        for path in listed_segments(volume) {
            flip_bit(&path, |bytes| bytes.len() / 2);
            damaged.push((fs::read(&path).unwrap(), path));
        }
    });
    assert!(!damaged.is_empty(), "no listed file was damaged");
    wait_until("the damaged files to be repaired or removed", || {
        damaged.iter().all(|(bytes, path)| fs::read(path).ok().as_ref() != Some(bytes))
    });
}

fn roll_back(cluster: &Cluster, node: usize) {
    let (snapshot, client) = (VolumeSnapshot::of(cluster, node), cluster.node(node));
    let events = || {
        client.post("/events/_refresh", Value::Null);
        client.get("/events/_count").json()["count"].as_u64()
    };
    let before = wait_for("a count", events);
    wait_until("writes that the snapshot lacks", || events() > Some(before + 2));
    client.wait_for_green("keys,events");
    let others = [1, 2].map(|step| (node + step) % 3).map(|other| (other, cluster.pid(other)));
    crash_with(cluster, node, |volume| {
        others.iter().for_each(|&(_, pid)| kill_process(pid, Signal::KILL).unwrap());
        snapshot.restore(volume);
    });
    wait_until("the nodes to be restarted", || {
        others.iter().all(|&(other, pid)| cluster.pid(other) != pid)
    });
}

fn kill_together(cluster: &Cluster, nodes: &[usize]) {
    let pids: Vec<_> = nodes.iter().map(|&node| (node, cluster.pid(node))).collect();
    pids.iter().for_each(|&(_, pid)| kill_process(pid, Signal::KILL).unwrap());
    wait_until("the nodes to be restarted", || {
        pids.iter().all(|&(node, pid)| cluster.pid(node) != pid)
    });
}

#[test]
fn no_fault_breaks_linearizability_or_loses_a_write() {
    let seed = env_number("SAKUIN_FAULT_SEED", 1);
    let cluster = Cluster::start(3);
    let nodes: Vec<_> = cluster.nodes().cloned().collect();
    let workload = Workload::create(&nodes[0]);

    let (mut rng, mut remaining) = (fastrand::Rng::with_seed(seed), Vec::new());
    scope(|threads| {
        let _stop = workload.stop_on_drop();
        for _ in 0..CLIENTS {
            let (workload, nodes, rng) = (&workload, &nodes, rng.fork());
            let any_node = |rng: &mut fastrand::Rng| nodes[rng.usize(..nodes.len())].clone();
            threads.spawn(move || workload.run(any_node, PAUSE, rng));
        }
        for number in 1..=env_number("SAKUIN_FAULTS", FAULTS.len() as u64) {
            if remaining.is_empty() {
                remaining.extend(FAULTS);
                rng.shuffle(&mut remaining);
            }
            let (fault, node) = (remaining.pop().unwrap(), rng.usize(..3));
            workload.await_writes(rng.u64(10..60));
            println!("seed {seed}, fault {number}: {fault:?} on node {node}");
            inject(&cluster, fault, node);
        }
    });
    workload.verify(&nodes);
}
