//! Seeded property tests of the placement solver.

use std::collections::HashSet;

use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};

use sakuin_cluster::VolumeSpace;

use super::*;

const NAMES: [&str; 12] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];

fn pods(count: usize) -> Vec<Pod<'static>> {
    let pod = |&host| Pod {
        host: Some(host),
        zone: None,
        eligibility: Eligibility::Eligible,
        availability: Availability::Up,
        room: None,
    };
    NAMES[..count].iter().map(pod).collect()
}

fn index(index: usize, shards: usize, copies: usize) -> Vec<Shard> {
    vec![
        Shard {
            index,
            copies,
            bytes: 0,
            current: Vec::new(),
            mobility: Mobility::Empty,
            is_reshard_target: false
        };
        shards
    ]
}

fn settled(shards: &[Shard], targets: &[Vec<usize>]) -> Vec<Shard> {
    let placed = |(shard, target): (&Shard, &Vec<usize>)| Shard {
        current: target.clone(),
        mobility: Mobility::Movable,
        ..shard.clone()
    };
    shards.iter().zip(targets).map(placed).collect()
}

fn count_on(pod: usize, targets: &[Vec<usize>]) -> usize {
    targets.iter().flatten().filter(|&&it| it == pod).count()
}

fn any_pods() -> impl Strategy<Value = Vec<Pod<'static>>> {
    let availability = prop_oneof![
        6 => Just(Availability::Up), 1 => Just(Availability::Down), 1 => Just(Availability::Lost),
    ];
    let eligibility = prop_oneof![
        6 => Just(Eligibility::Eligible), 1 => Just(Eligibility::Avoided), 1 => Just(Eligibility::Draining),
    ];
    let pod = (0..8_usize, option::of(0..3_usize), eligibility, availability);
    let pod = pod.prop_map(|(host, zone, eligibility, availability)| Pod {
        host: Some(NAMES[host]),
        zone: zone.map(|zone| NAMES[zone]),
        eligibility,
        availability,
        room: None,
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
        starts in vec((vec(0..10_usize, 0..5), 0..4_u64 << 30), 40),
    ) {
        for (shard, (start, bytes)) in shards.iter_mut().zip(starts).filter(|it| !it.1.0.is_empty()) {
            shard.bytes = bytes;
            shard.current = start.into_iter().map(|pod| pod % pods.len()).collect();
            shard.mobility = Mobility::Movable;
        }
        let up = pods.iter().filter(|pod| pod.availability == Availability::Up);
        let up = up.filter(|pod| pod.eligibility != Eligibility::Draining);
        let hosts_up = up.map(|pod| pod.host).collect::<HashSet<_>>().len();

        let targets = solve(&pods, &shards, usize::MAX);

        for (shard, target) in shards.iter().zip(&targets) {
            let hosts: HashSet<_> = target.iter().map(|&pod| pods[pod].host).collect();
            prop_assert_eq!(hosts.len(), target.len(), "two copies share a host");
            prop_assert!((shard.copies.min(hosts_up)..=shard.copies).contains(&target.len()));
            for pod in target.iter().filter(|pod| !shard.current.contains(pod)) {
                prop_assert_eq!(pods[*pod].availability, Availability::Up);
                prop_assert_ne!(pods[*pod].eligibility, Eligibility::Draining);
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
fn a_new_pod_takes_its_share_of_the_bytes() {
    let sized = |number| Shard {
        bytes: if number < 4 { 8 << 30 } else { 0 },
        ..index(number, 1, 1).remove(0)
    };
    let shards: Vec<_> = (0..12).map(sized).collect();
    let before = settled(&shards, &vec![vec![0]; 12]);
    let after = solve(&pods(2), &before, usize::MAX);
    assert_eq!([count_on(1, &after[..4]), count_on(1, &after[4..]).min(3)], [2, 3]);
}

#[test]
fn copies_leave_avoided_pods_until_those_can_all_be_evicted() {
    let mut pods = pods(4);
    (pods[0].eligibility, pods[1].eligibility) = (Eligibility::Avoided, Eligibility::Avoided);
    let shard = |current: &[usize]| Shard {
        current: current.into(),
        mobility: Mobility::Movable,
        ..index(0, 1, current.len()).remove(0)
    };
    let targets = solve(&pods, &[shard(&[0]), shard(&[0, 2]), shard(&[0, 1])], 0);
    assert_eq!(targets, [vec![3], vec![2, 0], vec![0, 2]]);
}

#[test]
fn a_draining_pod_keeps_only_what_has_nowhere_else_to_go() {
    let mut pods = pods(3);
    pods[0].eligibility = Eligibility::Draining;
    let shards = [index(0, 1, 2), index(1, 1, 3)].concat();
    let targets = solve(&pods, &settled(&shards, &[vec![1, 0], vec![1, 0, 2]]), 0);
    assert_eq!(targets, [vec![1, 2], vec![1, 0, 2]]);
}

const GIB: u64 = 1 << 30;

/// Pods with volumes of 100 GiB, which have these many GiB free beside `shards`.
fn with_room(free: &[u64], shards: &[Shard]) -> Vec<Pod<'static>> {
    let mut pods = pods(free.len());
    for (number, (pod, free)) in pods.iter_mut().zip(free).enumerate() {
        let held = shards.iter().filter(|it| it.current.contains(&number)).map(|it| it.bytes).sum();
        pod.room = Some(AvailableSpace::new(
            VolumeSpace { size: 100 * GIB, capacity: held + free * GIB },
            held,
        ));
    }
    pods
}

fn sized(number: usize, gibibytes: u64, copies: usize, current: &[usize]) -> Shard {
    let mobility = if current.is_empty() { Mobility::Empty } else { Mobility::Movable };
    Shard {
        bytes: gibibytes * GIB,
        current: current.into(),
        mobility,
        ..index(number, 1, copies).remove(0)
    }
}

#[test]
fn a_new_index_avoids_a_full_volume_and_starts_even_if_all_are() {
    let shards = index(0, 3, 2);
    let targets = solve(&with_room(&[50, 0, 50], &[]), &shards, 0);
    assert_eq!([0, 1, 2].map(|pod| count_on(pod, &targets)), [3, 0, 3]);
    assert!(solve(&with_room(&[0, 0], &[]), &shards, 0).iter().all(|target| target.len() == 1));
}

#[test]
fn a_missing_copy_may_use_headroom_and_one_that_is_drained_may_not() {
    let missing = [sized(0, 20, 2, &[0])];
    assert_eq!(solve(&with_room(&[50, 21], &missing), &missing, 0), [[0, 1]]);
    assert_eq!(solve(&with_room(&[50, 19], &missing), &missing, 0), [[0]]);

    let shards = [sized(0, 20, 1, &[0]), sized(1, 20, 1, &[0])];
    let mut pods = with_room(&[50, 45], &shards);
    pods[0].eligibility = Eligibility::Draining;
    assert_eq!(solve(&pods, &shards, 0), [[1], [0]]);
}

#[test]
fn a_full_volume_gives_up_no_more_than_it_must() {
    let shards = [sized(0, 1, 1, &[0]), sized(1, 20, 1, &[0]), sized(2, 60, 1, &[0])];
    assert_eq!(solve(&with_room(&[1, 40], &shards), &shards, 0), [[0], [1], [0]]);
    assert_eq!(solve(&with_room(&[1, 1], &shards), &shards, 9), [[0], [0], [0]]);
}

#[test]
fn a_reshard_goes_where_there_is_room_and_never_has_fewer_copies() {
    let new_shards = vec![Shard { is_reshard_target: true, ..sized(0, 20, 2, &[]) }; 2];
    assert_eq!(count_on(1, &solve(&with_room(&[60, 15, 60], &[]), &new_shards, 0)), 0);
    assert!(
        solve(&with_room(&[60, 15], &[]), &new_shards, 0).iter().all(|target| target.len() == 2)
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_move_overfills_a_volume_and_moves_come_to_an_end(
        free in vec(0..80_u64, 2..6),
        starts in vec((1..30_u64, 1..4_usize, 0..6_usize, 0..3_usize), 1..12),
    ) {
        let start = |&(size, copies, pod, number)| sized(number, size, copies, &[pod % free.len()]);
        let mut shards: Vec<_> = starts.iter().map(start).collect();
        let held = |shards: &[Shard], pod| -> u64 {
            shards.iter().filter(|it| it.current.contains(&pod)).map(|it| it.bytes / GIB).sum()
        };
        let capacity: Vec<_> = (0..free.len()).map(|pod| free[pod] + held(&shards, pod)).collect();
        for round in 0.. {
            let free: Vec<_> = (0..free.len()).map(|pod| capacity[pod] - held(&shards, pod)).collect();
            let targets = solve(&with_room(&free, &shards), &shards, usize::MAX);
            for (pod, free) in free.iter().enumerate() {
                let pairs = shards.iter().zip(&targets);
                let arriving = pairs.filter(|(old, new)| new.contains(&pod) && !old.current.contains(&pod));
                prop_assert!(arriving.map(|(shard, _)| shard.bytes).sum::<u64>() <= free * GIB);
            }
            if shards.iter().map(|shard| &shard.current).eq(&targets) {
                break;
            }
            prop_assert!(round < 20, "copies go on moving");
            shards = settled(&shards, &targets);
        }
    }
}
