//! Benchmark of shard placement: places 10,000 shards on 200 pods, and then adds a pod. Run it with
//! `cargo bench --bench placement`.

use std::time::Instant;

use sakuin_control::placement::{Availability, Eligibility, Mobility, Pod, Shard, solve};

const PODS: usize = 200;
const SHARDS: usize = 10_000;

fn main() {
    let names: Vec<_> = (0..=PODS).map(|number| number.to_string()).collect();
    let pods = names.iter().enumerate().map(|(number, name)| Pod {
        host: Some(name),
        zone: Some(&names[number % 3]),
        eligibility: Eligibility::Eligible,
        availability: Availability::Up,
        room: None,
    });
    let pods: Vec<_> = pods.collect();
    for per_index in [1, 10, 1_000] {
        let shards = (0..SHARDS).map(|number| {
            let index = number / per_index;
            let bytes = (index as u64 % 20 + 1) << 30;
            Shard {
                index,
                copies: 2,
                bytes,
                current: Vec::new(),
                mobility: Mobility::Empty,
                is_reshard_target: false,
            }
        });
        let mut shards: Vec<_> = shards.collect();
        let started = Instant::now();
        let placed = solve(&pods[..PODS], &shards, 0);
        let placing = started.elapsed();

        for (shard, current) in shards.iter_mut().zip(placed) {
            (shard.current, shard.mobility) = (current, Mobility::Movable);
        }
        let started = Instant::now();
        let grown = solve(&pods, &shards, usize::MAX);
        let growing = started.elapsed();
        let arrivals = shards.iter().zip(&grown).map(|(shard, new)| {
            shard.bytes * new.iter().filter(|pod| !shard.current.contains(pod)).count() as u64
        });
        let share = shards.iter().map(|shard| shard.bytes * 2).sum::<u64>() / (PODS as u64 + 1);
        println!(
            "{per_index:>5} shards an index: placed in {placing:.0?}; a new pod takes {growing:.0?}, \
             and moves {:.2} times its share of the bytes",
            arrivals.sum::<u64>() as f64 / share as f64
        );
    }
}
