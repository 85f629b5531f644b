//! The simulation's tests: random faults, each safety rule disabled in turn, and scripted failures.

use std::{panic::catch_unwind, thread};

use super::{CheckResult, Event, History, Simulation, Violation, millis};
use crate::{Failure, LogIndex, Rule};

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap())
}

fn simulate(seed: u64, disabled_rule: Option<Rule>) -> CheckResult<History> {
    catch_unwind(|| Simulation::simulate(seed, disabled_rule))
        .unwrap_or_else(|_| Err(Violation::Panicked))
}

fn is_lost_write(violation: &Violation) -> bool {
    matches!(violation, Violation::LostWrite(_))
}

#[test]
fn random_faults_lose_no_write_and_the_shard_serves_again() {
    let all = 0..setting("SAKUIN_SIM_SEEDS").unwrap_or(300);
    let seeds = setting("SAKUIN_SIM_SEED").map_or(all, |seed| seed..seed + 1);
    let threads = thread::available_parallelism().unwrap().get();
    let run = |first: usize| {
        let counts = seeds.clone().skip(first).step_by(threads).map(|seed| {
            let run = simulate(seed, None)
                .unwrap_or_else(|violation| panic!("SAKUIN_SIM_SEED={seed}: {violation}"));
            [run.writes, run.reads, run.faults, run.promotions, run.file_recoveries, run.rollbacks]
        });
        counts.collect::<Vec<_>>()
    };
    let counts: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || run(first))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    for (column, name) in
        ["writes", "reads", "faults", "promotions", "file recoveries", "rollbacks"]
            .iter()
            .enumerate()
    {
        let total: u64 = counts.iter().map(|count| count[column]).sum();
        println!("{total} {name} in {} seeds", counts.len());
        assert!(total > 0 || counts.len() == 1, "the runs had no {name}");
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
        // Only the loss of a committed entry counts, not a shard that merely fails to become
        // quiescent.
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
fn a_reshard_under_faults_gives_the_target_shard_every_write() {
    for seed in 0..setting("SAKUIN_SIM_SEEDS").unwrap_or(300) {
        Simulation::simulate_switch(seed, false).unwrap_or_else(|why| panic!("seed {seed}: {why}"));
    }
    let is_harmed =
        |seed| Simulation::simulate_switch(seed, true).is_err_and(|it| is_lost_write(&it));
    assert!((0..2_000).any(is_harmed), "no seed needs the switch to check the term");
}

#[test]
fn a_seed_replays_exactly() {
    let entries = || simulate(7, None).unwrap().entries;
    assert_eq!(entries(), entries());
}

impl Simulation {
    fn quiescent(pods: usize, copies: usize) -> Self {
        let mut sim = Self::new(1, pods, copies, None);
        sim.run_until_quiescent().unwrap();
        sim
    }

    /// Runs clients for a while, and returns how many writes were acknowledged.
    fn try_writing(&mut self, milliseconds: u64) -> u64 {
        let (before, end) = (self.history.writes, self.now + millis(milliseconds));
        self.start_clients();
        self.run_until(millis(milliseconds + 60_000), "passing", |sim| sim.now >= end).unwrap();
        self.history.writes - before
    }

    /// Two copies, of which pod 1 has missed writes and pod 0 is then lost.
    fn with_only_a_stale_copy() -> (Self, sakuin_cluster::ShardState, LogIndex) {
        let mut sim = Self::quiescent(2, 2);
        let (backup, shared) = (sim.store.state.clone(), sim.history.acknowledged);
        sim.crash(1);
        assert!(sim.try_writing(20_000) > 0);
        sim.clients_running = false;
        sim.run_until(millis(60_000), "resting", |sim| sim.queue.is_empty()).unwrap();
        let pod = &mut sim.pods[0];
        pod.disk.as_mut().unwrap().flushed = pod.process.as_ref().unwrap().machine.list().clone();
        sim.crash(0);
        (sim, backup, shared)
    }
}

#[test]
fn fully_replicated_writes_need_no_store_and_others_wait_for_it() {
    let mut sim = Simulation::quiescent(3, 2);
    sim.faults.cut_from_store.fill(true);
    assert!(sim.try_writing(10_000) > 0);
    sim.crash(1);
    sim.try_writing(100);
    assert_eq!(sim.try_writing(10_000), 0);
    sim.heal();
    assert!(sim.try_writing(10_000) > 0);
}

#[test]
fn a_pod_cut_off_from_its_peers_does_not_become_primary() {
    let mut sim = Simulation::quiescent(3, 3);
    let term = sim.store.state.term;
    for other in [0, 1] {
        (sim.faults.cut[2][other], sim.faults.cut[other][2]) = (true, true);
    }
    sim.schedule_detection();
    assert!(sim.try_writing(10_000) > 0);
    assert_eq!(sim.store.state.term, term);
    assert!(sim.store.state.in_sync_on(&sim.pods[2].name).is_none());
}

#[test]
fn writes_are_refused_rather_than_kept_on_too_few_copies() {
    let mut sim = Simulation::quiescent(3, 3);
    sim.crash(1);
    sim.crash(2);
    assert_eq!(sim.try_writing(10_000), 0);
    let primary = sim.pods[0].machine().unwrap();
    assert!(primary.is_below_min_in_sync() && primary.is_serving());
    sim.start(2);
    assert!(sim.try_writing(10_000) > 0);
}

#[test]
fn a_stale_copy_is_promoted_only_when_a_user_asks() {
    let (mut sim, _, shared) = Simulation::with_only_a_stale_copy();
    sim.start(1);
    assert_eq!(sim.try_writing(30_000), 0);

    sim.history.entries.truncate(shared.0 as usize);
    sim.history.acknowledged = shared;
    sim.store.state.promote_stale = Some(sim.pods[1].name.clone());
    sim.notify_all();
    assert!(sim.try_writing(20_000) > 0);
    assert_eq!(sim.store.state.promote_stale, None);
    sim.schedule(millis(0), Event::Start(0));
    sim.try_writing(1_000);
    sim.run_until_quiescent().unwrap();
}

#[test]
fn a_copy_stops_rather_than_follow_a_restored_store_that_lost_its_writes() {
    let (mut sim, backup, shared) = Simulation::with_only_a_stale_copy();
    let held = sim.history.acknowledged;
    sim.history.entries.truncate(shared.0 as usize);
    sim.history.acknowledged = shared;
    (sim.store.state, sim.store.past) = (backup.clone(), vec![backup]);
    sim.faults.was_restored = true;
    sim.start(1);
    assert_eq!(sim.try_writing(25_000), 0);
    assert!(sim.try_writing(20_000) > 0);

    sim.start(0);
    sim.try_writing(20_000);
    assert_eq!(sim.pods[0].failure, Some(Failure::Diverged));
    assert!(sim.pods[0].disk.as_ref().unwrap().last().index >= held);
}

#[test]
fn the_later_log_wins_whichever_volume_is_rolled_back_and_whichever_pod_starts_first() {
    for (rolled_back, first) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let mut sim = Simulation::quiescent(2, 2);
        sim.take_volume_snapshot(rolled_back);
        assert!(sim.try_writing(5_000) > 0);
        (0..2).for_each(|pod| sim.crash(pod));
        sim.restore_volume_snapshot(rolled_back);
        sim.start(first);
        assert_eq!(sim.try_writing(20_000), 0);
        sim.start(1 - first);
        sim.run_until_quiescent().unwrap();
    }
}

#[test]
fn a_rolled_back_copy_takes_over_only_once_what_it_was_sent_is_on_its_disk() {
    let mut sim = Simulation::quiescent(2, 2);
    sim.take_volume_snapshot(1);
    sim.start_clients();
    sim.run_until(millis(5_000), "writing", |sim| sim.history.writes > 6).unwrap();
    sim.clients_running = false;
    sim.crash(1);
    sim.restore_volume_snapshot(1);
    sim.faults.slow_disks = 100;
    sim.start(1);
    let end = |sim: &Simulation, pod: usize| sim.pods[pod].machine().map(|it| it.log().last());
    sim.run_until(millis(5_000), "catching up", |sim| end(sim, 0) == end(sim, 1)).unwrap();
    sim.crash(0);
    assert!(sim.try_writing(60_000) > 0);
}

#[test]
fn a_copy_that_missed_a_term_waits_longer_for_the_others() {
    let mut sim = Simulation::quiescent(2, 2);
    sim.take_volume_snapshot(0);
    sim.crash_for_a_while(0);
    sim.run_until_quiescent().unwrap();
    (0..2).for_each(|pod| sim.crash(pod));
    sim.restore_volume_snapshot(0);
    sim.start(0);
    assert_eq!(sim.try_writing(280_000), 0);
    sim.start(1);
    sim.run_until_quiescent().unwrap();
}

#[test]
fn a_copy_that_restarts_alone_serves_after_a_wait() {
    for survivor in 0..2 {
        let mut sim = Simulation::quiescent(2, 2);
        (0..2).for_each(|pod| sim.crash(pod));
        sim.start(survivor);
        assert!(sim.try_writing(45_000) > 0);
    }
}

#[test]
fn a_running_primary_repairs_a_store_that_was_rolled_back() {
    let mut sim = Simulation::quiescent(3, 2);
    let backup = sim.store.state.clone();
    sim.crash_for_a_while(0);
    sim.try_writing(5_000);
    sim.run_until_quiescent().unwrap();
    let version = sim.version();
    sim.store.state = backup;
    sim.notify_all();
    sim.run_until_quiescent().unwrap();
    assert!(sim.version() > version);
}
