//! Seeded property tests of the placement solver.

use std::collections::HashSet;

use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};

use super::*;

const NAMES: [&str; 12] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];

fn pods(count: usize) -> Vec<Pod<'static>> {
    let pod = |&host| Pod {
        host: Some(host),
        zone: None,
        cordoned: false,
        availability: Availability::Up,
    };
    NAMES[..count].iter().map(pod).collect()
}

fn index(index: usize, shards: usize, copies: usize) -> Vec<Shard> {
    vec![Shard { index, copies, current: Vec::new(), freedom: Freedom::Empty }; shards]
}

fn settled(shards: &[Shard], targets: &[Vec<usize>]) -> Vec<Shard> {
    let placed = |(shard, target): (&Shard, &Vec<usize>)| Shard {
        current: target.clone(),
        freedom: Freedom::Settled,
        ..shard.clone()
    };
    shards.iter().zip(targets).map(placed).collect()
}

fn count_on(pod: usize, targets: &[Vec<usize>]) -> usize {
    targets.iter().flatten().filter(|&&it| it == pod).count()
}

fn any_pods() -> impl Strategy<Value = Vec<Pod<'static>>> {
    let availability = prop_oneof![
        6 => Just(Availability::Up), 1 => Just(Availability::Away), 1 => Just(Availability::Gone),
    ];
    let pod = (0..8_usize, option::of(0..3_usize), prop::bool::weighted(0.1), availability);
    let pod = pod.prop_map(|(host, zone, cordoned, availability)| Pod {
        host: Some(NAMES[host]),
        zone: zone.map(|zone| NAMES[zone]),
        cordoned,
        availability,
    });
    vec(pod, 1..10)
}

fn any_indices() -> impl Strategy<Value = Vec<Shard>> {
    vec((1..8_usize, 1..5_usize), 1..6).prop_map(|sizes| {
        (0..)
            .zip(sizes)
            .flat_map(|(number, (shards, copies))| index(number, shards, copies))
            .collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn keeps_its_rules_and_is_stable_from_any_start(
        pods in any_pods(),
        mut shards in any_indices(),
        starts in vec(vec(0..10_usize, 0..5), 40),
    ) {
        for (shard, start) in shards.iter_mut().zip(starts).filter(|(_, start)| !start.is_empty()) {
            shard.current = start.into_iter().map(|pod| pod % pods.len()).collect();
            shard.freedom = Freedom::Settled;
        }
        let up = pods.iter().filter(|pod| pod.availability == Availability::Up);
        let hosts_up = up.map(|pod| pod.host).collect::<HashSet<_>>().len();

        let targets = solve(&pods, &shards, usize::MAX);

        for (shard, target) in shards.iter().zip(&targets) {
            let hosts: HashSet<_> = target.iter().map(|&pod| pods[pod].host).collect();
            prop_assert_eq!(hosts.len(), target.len(), "two copies share a host");
            prop_assert!((shard.copies.min(hosts_up)..=shard.copies).contains(&target.len()));
            for pod in target.iter().filter(|pod| !shard.current.contains(pod)) {
                prop_assert_eq!(pods[*pod].availability, Availability::Up);
            }
        }
        prop_assert_eq!(solve(&pods, &settled(&shards, &targets), usize::MAX), targets);
    }

    #[test]
    fn spreads_each_index_evenly(count in 1..9_usize, shards in any_indices()) {
        let targets = solve(&pods(count), &shards, 0);
        for number in 0..5 {
            let of_index = shards.iter().zip(&targets).filter(|(shard, _)| shard.index == number);
            let of_index: Vec<_> = of_index.map(|(_, target)| target.clone()).collect();
            let counts = || (0..count).map(|pod| count_on(pod, &of_index));
            prop_assert!(counts().max().unwrap() - counts().min().unwrap() <= 1);
        }
    }

    #[test]
    fn uses_as_many_zones_as_it_can(count in 3..10_usize, shards in any_indices()) {
        let mut pods = pods(count);
        (0..).zip(&mut pods).for_each(|(number, pod)| pod.zone = Some(NAMES[number % 3]));
        for target in solve(&pods, &shards, 0) {
            let zones: HashSet<_> = target.iter().map(|&pod| pods[pod].zone).collect();
            prop_assert_eq!(zones.len(), target.len().min(3));
        }
    }
}

#[test]
fn primaries_are_even() {
    let targets = solve(&pods(3), &index(0, 6, 2), 0);
    let primaries: Vec<_> = targets.iter().map(|target| vec![target[0]]).collect();
    assert_eq!([0, 1, 2].map(|pod| count_on(pod, &primaries)), [2, 2, 2]);
}

#[test]
fn a_pod_that_came_late_gets_primaries_too() {
    let shards = index(0, 4, 2);
    let alone = settled(&shards, &solve(&pods(1), &shards, 0));
    let firsts: Vec<_> = solve(&pods(2), &alone, 0).iter().map(|target| target[0]).collect();
    assert_eq!(firsts, [1, 1, 0, 0]);
}

#[test]
fn a_new_pod_takes_its_share_and_nothing_else_moves() {
    let shards = index(0, 12, 2);
    let before = settled(&shards, &solve(&pods(3), &shards, 0));
    let after = solve(&pods(4), &before, usize::MAX);
    let arrivals = |(old, new): (&Shard, &Vec<usize>)| {
        new.iter().filter(|it| !old.current.contains(it)).count()
    };
    assert_eq!(count_on(3, &after), 6);
    assert_eq!(before.iter().zip(&after).map(arrivals).sum::<usize>(), 6);
    assert_eq!(count_on(3, &solve(&pods(4), &before, 2)), 2, "moves are limited");
}

#[test]
fn only_a_sole_copy_leaves_a_cordoned_pod() {
    let mut pods = pods(3);
    pods[0].cordoned = true;
    let shard =
        |copies, current| Shard { index: copies, copies, current, freedom: Freedom::Settled };
    let targets = solve(&pods, &[shard(1, vec![0]), shard(2, vec![0, 1])], 0);
    assert_eq!(targets, [vec![2], vec![0, 1]]);
}
