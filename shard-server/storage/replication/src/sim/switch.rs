//! Simulates the switch at the end of a reshard, with the real `ShardTable` and a driver that can
//! crash or be late at every step. The target shard is modelled only by how much of the source
//! shard's committed log it has applied.

use sakuin_cluster::{CopyRef, Routing, ShardId, ShardTable};

use super::{CheckResult, Event, Input, Simulation, Violation, millis};
use crate::{LogIndex, Position, Time};

#[derive(Debug)]
pub enum Step {
    Begin,
    Pause {
        attempt: u64,
        pod: usize,
    },
    AwaitCommit {
        attempt: u64,
        pod: usize,
        last: Position,
    },
    Switch {
        attempt: u64,
        last: Position,
    },
    /// A paused primary has timed out.
    Abandon {
        attempt: u64,
    },
}

pub struct Switch {
    table: ShardTable,
    /// The last entry that the target shard had when it took over.
    switched_at: Option<LogIndex>,
    /// Disables the check that the source shard has had no new primary.
    disregards_terms: bool,
}

impl Switch {
    pub fn new() -> Self {
        let mut table = ShardTable::new(Routing::new(1), 1);
        table.begin_reshard(1);
        let target = &mut table.target_shard_mut(ShardId::new(1, 0)).unwrap().shard;
        target.primary = Some(CopyRef { pod: "target".into(), id: "target".into() });
        Self { table, switched_at: None, disregards_terms: false }
    }

    pub fn is_done(&self) -> bool {
        self.switched_at.is_some()
    }
}

impl Simulation {
    /// Runs one seed: attempts to switch under random faults until one succeeds. The source shard
    /// is never told, and must then commit nothing and answer no read.
    pub fn simulate_switch(seed: u64, disregards_terms: bool) -> CheckResult {
        let mut sim = Self::with_faults(seed, None);
        sim.switch.disregards_terms = disregards_terms;
        sim.run_until(millis(3_600_000), "taking writes", |it| it.history.writes >= 20)?;
        sim.schedule(Time::ZERO, Event::Switch(Step::Begin));
        sim.run_until(millis(3_600_000), "switching", |it| it.switch.is_done())?;
        let end = sim.now + millis(8_000);
        sim.run_until(millis(60_000), "passing", |it| it.now >= end)?;
        let written = sim.history.entries.iter().rfind(|(entry, _)| !entry.payload.is_empty());
        match written.map(|(entry, _)| entry.position.index) <= sim.switch.switched_at {
            true => Ok(()),
            false => Err(Violation::LostWrite("the target shard lacks an entry".into())),
        }
    }

    pub fn take_step(&mut self, step: Step) -> CheckResult {
        if self.switch.is_done() {
            return Ok(());
        }
        match step {
            Step::Begin => {
                let attempt = self.switch.table.begin_switch(1).unwrap();
                (0..self.pods.len())
                    .for_each(|pod| self.schedule_step(Step::Pause { attempt, pod }));
                let pause = millis(500) + self.random_delay(6_000);
                self.schedule(pause, Event::Switch(Step::Begin));
            }
            Step::Pause { attempt, pod } => return self.pause_primary(attempt, pod),
            Step::AwaitCommit { attempt, pod, last } => {
                let primary =
                    self.pods[pod].machine().filter(|it| it.primary_term() == Some(last.term));
                match primary.map(|primary| primary.committed() >= last.index) {
                    Some(true) => self.schedule_step(Step::Switch { attempt, last }),
                    Some(false) => self.schedule_step(step),
                    None => {}
                }
                return Ok(());
            }
            Step::Switch { attempt, last } => {
                let Switch { table, switched_at, disregards_terms } = &mut self.switch;
                table.shards[0].term =
                    if *disregards_terms { last.term } else { self.store.state.term };
                if table.switch(attempt, &[last.term]) {
                    *switched_at = Some(last.index);
                    // The target shard takes a write at once, which any later read of the source
                    // misses.
                    self.history.acknowledged = LogIndex(u64::MAX);
                    return Ok(());
                }
            }
            Step::Abandon { attempt } => self.switch.table.abandon_switch(attempt),
        }
        for pod in 0..self.pods.len() {
            let delay = self.step_delay();
            self.schedule_input(pod, delay, Input::SwitchAttempt(self.switch.table.switch_attempt));
        }
        Ok(())
    }

    fn pause_primary(&mut self, attempt: u64, pod: usize) -> CheckResult {
        let Some(process) = &mut self.pods[pod].process else { return Ok(()) };
        if let Some(last) = process.machine.pause(process.clock(self.now), attempt) {
            self.schedule_step(Step::AwaitCommit { attempt, pod, last });
            let timeout = self.random_delay(3_000);
            self.schedule(timeout, Event::Switch(Step::Abandon { attempt }));
        }
        self.process_effects(pod)
    }

    fn schedule_step(&mut self, step: Step) {
        if !self.chance(15) {
            let delay = self.step_delay();
            self.schedule(delay, Event::Switch(step));
        }
    }

    fn step_delay(&mut self) -> Time {
        if self.chance(40) { self.random_delay(2_500) } else { self.random_delay(10) }
    }
}
