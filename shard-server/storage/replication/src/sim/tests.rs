//! The simulation's runs: random storms, each rule broken in turn, and scripted disasters.

use std::{panic::catch_unwind, thread};

use super::{Event, History, Verdict, Violation, World, millis};
use crate::{Failure, LogIndex, Rule};

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap())
}

fn simulate(seed: u64, broken: Option<Rule>) -> Verdict<History> {
    catch_unwind(|| World::simulate(seed, broken)).unwrap_or_else(|_| Err(Violation::Panicked))
}

fn is_lost_write(violation: &Violation) -> bool {
    matches!(violation, Violation::LostWrite(_))
}

#[test]
fn no_storm_loses_a_write_and_the_shard_serves_again() {
    let all = 0..setting("SAKUIN_SIM_SEEDS").unwrap_or(300);
    let seeds = setting("SAKUIN_SIM_SEED").map_or(all, |seed| seed..seed + 1);
    let threads = thread::available_parallelism().unwrap().get();
    let run = |first: usize| {
        let tallies = seeds.clone().skip(first).step_by(threads).map(|seed| {
            let run = simulate(seed, None)
                .unwrap_or_else(|broken| panic!("SAKUIN_SIM_SEED={seed}: {broken}"));
            [run.writes, run.reads, run.faults, run.promotions, run.restores, run.rollbacks]
        });
        tallies.collect::<Vec<_>>()
    };
    let tallies: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || run(first))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    for (column, name) in
        ["writes", "reads", "faults", "promotions", "restores", "rollbacks"].iter().enumerate()
    {
        let total: u64 = tallies.iter().map(|tally| tally[column]).sum();
        println!("{total} {name} in {} seeds", tallies.len());
        assert!(total > 0 || tallies.len() == 1, "the storms had no {name}");
    }
}

#[test]
fn breaking_any_one_rule_is_caught() {
    for rule in [
        Rule::RefuseOldTerms,
        Rule::AwaitEveryInSyncCopy,
        Rule::AwaitBeforeAdding,
        Rule::AwaitUntilFenced,
        Rule::NewTermOnRestart,
        Rule::PromoteOnlyInSync,
        Rule::CompareLogsAfterOpening,
    ] {
        // Only harm to a committed entry counts, not a shard that merely fails to settle.
        let harm = |seed| simulate(seed, Some(rule)).err().filter(is_lost_write);
        let (seed, harm) =
            (0..2_000).find_map(|seed| Some((seed, harm(seed)?))).unwrap_or_else(|| {
                panic!("no seed needs {rule:?}");
            });
        println!("without {rule:?}, seed {seed}: {harm}");
        assert!(simulate(seed, None).is_ok());
    }
}

#[test]
fn a_shard_that_is_replaced_in_a_storm_leaves_its_heir_every_write() {
    for seed in 0..setting("SAKUIN_SIM_SEEDS").unwrap_or(300) {
        World::simulate_switch(seed, false).unwrap_or_else(|why| panic!("seed {seed}: {why}"));
    }
    let is_harmed = |seed| World::simulate_switch(seed, true).is_err_and(|it| is_lost_write(&it));
    assert!((0..2_000).any(is_harmed), "no seed needs the switch to check the term");
}

#[test]
fn a_seed_replays_exactly() {
    let entries = || simulate(7, None).unwrap().entries;
    assert_eq!(entries(), entries());
}

impl World {
    fn at_rest(pods: usize, copies: usize) -> Self {
        let mut world = Self::new(1, pods, copies, None);
        world.settle().unwrap();
        world
    }

    /// Lets clients try for a while, and says how many writes were acknowledged.
    fn try_writing(&mut self, milliseconds: u64) -> u64 {
        let (before, end) = (self.history.writes, self.now + millis(milliseconds));
        self.start_clients();
        self.run_until(millis(milliseconds + 60_000), "passing", |world| world.now >= end).unwrap();
        self.history.writes - before
    }

    /// Two copies, of which pod 1 has missed writes and pod 0 is then lost.
    fn with_only_a_stale_copy() -> (Self, sakuin_cluster::ShardState, LogIndex) {
        let mut world = Self::at_rest(2, 2);
        let (backup, shared) = (world.store.state.clone(), world.history.acknowledged);
        world.crash(1);
        assert!(world.try_writing(20_000) > 0);
        world.busy = false;
        world.run_until(millis(60_000), "resting", |world| world.queue.is_empty()).unwrap();
        let pod = &mut world.pods[0];
        pod.disk.as_mut().unwrap().flushed = pod.process.as_ref().unwrap().machine.list().clone();
        world.crash(0);
        (world, backup, shared)
    }
}

#[test]
fn fully_replicated_writes_need_no_store_and_others_wait_for_it() {
    let mut world = World::at_rest(3, 2);
    world.weather.cut_from_store.fill(true);
    assert!(world.try_writing(10_000) > 0);
    world.crash(1);
    world.try_writing(100);
    assert_eq!(world.try_writing(10_000), 0);
    world.mend();
    assert!(world.try_writing(10_000) > 0);
}

#[test]
fn a_pod_cut_off_from_its_peers_captures_nothing() {
    let mut world = World::at_rest(3, 3);
    let term = world.store.state.term;
    for other in [0, 1] {
        (world.weather.cut[2][other], world.weather.cut[other][2]) = (true, true);
    }
    world.redetect();
    assert!(world.try_writing(10_000) > 0);
    assert_eq!(world.store.state.term, term);
    assert!(world.store.state.in_sync_on(&world.pods[2].name).is_none());
}

#[test]
fn writes_are_refused_rather_than_kept_on_too_few_copies() {
    let mut world = World::at_rest(3, 3);
    world.crash(1);
    world.crash(2);
    assert_eq!(world.try_writing(10_000), 0);
    let primary = world.pods[0].machine().unwrap();
    assert!(primary.is_short_of_copies() && primary.is_serving());
    world.start(2);
    assert!(world.try_writing(10_000) > 0);
}

#[test]
fn a_stale_copy_is_promoted_only_on_a_persons_word() {
    let (mut world, _, shared) = World::with_only_a_stale_copy();
    world.start(1);
    assert_eq!(world.try_writing(30_000), 0);

    world.history.entries.truncate(shared.0 as usize);
    world.history.acknowledged = shared;
    world.store.state.promote_stale = Some(world.pods[1].name.clone());
    world.announce();
    assert!(world.try_writing(20_000) > 0);
    assert_eq!(world.store.state.promote_stale, None);
    world.after(millis(0), Event::Start(0));
    world.try_writing(1_000);
    world.settle().unwrap();
}

#[test]
fn a_copy_stops_rather_than_follow_a_restored_store_that_lost_its_writes() {
    let (mut world, backup, shared) = World::with_only_a_stale_copy();
    let held = world.history.acknowledged;
    world.history.entries.truncate(shared.0 as usize);
    world.history.acknowledged = shared;
    (world.store.state, world.store.past) = (backup.clone(), vec![backup]);
    world.weather.was_restored = true;
    world.start(1);
    assert_eq!(world.try_writing(25_000), 0);
    assert!(world.try_writing(20_000) > 0);

    world.start(0);
    world.try_writing(20_000);
    assert_eq!(world.pods[0].failure, Some(Failure::Diverged));
    assert!(world.pods[0].disk.as_ref().unwrap().last().index >= held);
}

#[test]
fn the_later_log_wins_whichever_volume_is_rolled_back_and_whichever_pod_starts_first() {
    for (rolled_back, first) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let mut world = World::at_rest(2, 2);
        world.take_snapshot(rolled_back);
        assert!(world.try_writing(5_000) > 0);
        (0..2).for_each(|pod| world.crash(pod));
        world.restore_snapshot(rolled_back);
        world.start(first);
        assert_eq!(world.try_writing(20_000), 0);
        world.start(1 - first);
        world.settle().unwrap();
    }
}

#[test]
fn a_rolled_back_copy_takes_over_only_once_what_it_was_sent_is_on_its_disk() {
    let mut world = World::at_rest(2, 2);
    world.take_snapshot(1);
    world.start_clients();
    world.run_until(millis(5_000), "writing", |world| world.history.writes > 6).unwrap();
    world.busy = false;
    world.crash(1);
    world.restore_snapshot(1);
    world.weather.slow_disks = 100;
    world.start(1);
    let end = |world: &World, pod: usize| world.pods[pod].machine().map(|it| it.log().last());
    world.run_until(millis(5_000), "catching up", |world| end(world, 0) == end(world, 1)).unwrap();
    world.crash(0);
    assert!(world.try_writing(60_000) > 0);
}

#[test]
fn a_copy_that_missed_a_term_waits_longer_for_the_others() {
    let mut world = World::at_rest(2, 2);
    world.take_snapshot(0);
    world.crash_for_a_while(0);
    world.settle().unwrap();
    (0..2).for_each(|pod| world.crash(pod));
    world.restore_snapshot(0);
    world.start(0);
    assert_eq!(world.try_writing(280_000), 0);
    world.start(1);
    world.settle().unwrap();
}

#[test]
fn a_copy_that_restarts_alone_serves_after_a_wait() {
    for survivor in 0..2 {
        let mut world = World::at_rest(2, 2);
        (0..2).for_each(|pod| world.crash(pod));
        world.start(survivor);
        assert!(world.try_writing(45_000) > 0);
    }
}

#[test]
fn a_running_primary_repairs_a_store_that_was_rolled_back() {
    let mut world = World::at_rest(3, 2);
    let backup = world.store.state.clone();
    world.crash_for_a_while(0);
    world.try_writing(5_000);
    world.settle().unwrap();
    let version = world.version();
    world.store.state = backup;
    world.announce();
    world.settle().unwrap();
    assert!(world.version() > version);
}
