//! The end of a reshard, with the real table's decisions and a driver that can die, or be late, at
//! every step. The shard's heir is modelled by how much of the committed log it has taken.

use sakuin_cluster::{CopyRef, Routing, ShardId, ShardTable};

use super::{Event, Input, Verdict, Violation, World, millis};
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
    /// A paused primary has run out of patience.
    Abandon {
        attempt: u64,
    },
}

pub struct Switch {
    table: ShardTable,
    /// What the heir held when it took over.
    inherited: Option<LogIndex>,
    /// Leaves out the condition that the source has had no new primary.
    disregards_terms: bool,
}

impl Switch {
    pub fn new() -> Self {
        let mut table = ShardTable::new(Routing::new(1), 1);
        table.begin_reshard(1);
        let heir = &mut table.target_shard_mut(ShardId::new(1, 0)).unwrap().shard;
        heir.primary = Some(CopyRef { pod: "heir".into(), id: "heir".into() });
        Self { table, inherited: None, disregards_terms: false }
    }

    pub fn is_done(&self) -> bool {
        self.inherited.is_some()
    }
}

impl World {
    /// One seed: attempts in a storm until one succeeds, after which the old shard, which is never
    /// told, must commit nothing and answer no read.
    pub fn simulate_switch(seed: u64, disregards_terms: bool) -> Verdict {
        let mut world = Self::in_a_storm(seed, None);
        world.switch.disregards_terms = disregards_terms;
        world.run_until(millis(3_600_000), "taking writes", |it| it.history.writes >= 20)?;
        world.after(Time::ZERO, Event::Switch(Step::Begin));
        world.run_until(millis(3_600_000), "switching", |it| it.switch.is_done())?;
        let end = world.now + millis(8_000);
        world.run_until(millis(60_000), "passing", |it| it.now >= end)?;
        let written = world.history.entries.iter().rfind(|(entry, _)| !entry.payload.is_empty());
        match written.map(|(entry, _)| entry.position.index) <= world.switch.inherited {
            true => Ok(()),
            false => Err(Violation::LostWrite("the heir lacks an entry".into())),
        }
    }

    pub fn take_step(&mut self, step: Step) -> Verdict {
        if self.switch.is_done() {
            return Ok(());
        }
        match step {
            Step::Begin => {
                let attempt = self.switch.table.begin_switch(1).unwrap();
                (0..self.pods.len()).for_each(|pod| self.go_on(Step::Pause { attempt, pod }));
                let pause = millis(500) + self.within(6_000);
                self.after(pause, Event::Switch(Step::Begin));
            }
            Step::Pause { attempt, pod } => return self.pause_primary(attempt, pod),
            Step::AwaitCommit { attempt, pod, last } => {
                let leader = self.pods[pod].machine().filter(|it| it.leading() == Some(last.term));
                match leader.map(|leader| leader.committed() >= last.index) {
                    Some(true) => self.go_on(Step::Switch { attempt, last }),
                    Some(false) => self.go_on(step),
                    None => {}
                }
                return Ok(());
            }
            Step::Switch { attempt, last } => {
                let Switch { table, inherited, disregards_terms } = &mut self.switch;
                table.shards[0].term =
                    if *disregards_terms { last.term } else { self.store.state.term };
                if table.switch(attempt, &[last.term]) {
                    *inherited = Some(last.index);
                    // The heir takes a write at once, which any later read of the source misses.
                    self.history.acknowledged = LogIndex(u64::MAX);
                    return Ok(());
                }
            }
            Step::Abandon { attempt } => self.switch.table.abandon_switch(attempt),
        }
        for pod in 0..self.pods.len() {
            let delay = self.lateness();
            self.tell(pod, delay, Input::SwitchAttempt(self.switch.table.switch_attempt));
        }
        Ok(())
    }

    fn pause_primary(&mut self, attempt: u64, pod: usize) -> Verdict {
        let Some(process) = &mut self.pods[pod].process else { return Ok(()) };
        if let Some(last) = process.machine.pause(process.clock(self.now), attempt) {
            self.go_on(Step::AwaitCommit { attempt, pod, last });
            let patience = self.within(3_000);
            self.after(patience, Event::Switch(Step::Abandon { attempt }));
        }
        self.react(pod)
    }

    fn go_on(&mut self, step: Step) {
        if !self.chance(15) {
            let delay = self.lateness();
            self.after(delay, Event::Switch(step));
        }
    }

    fn lateness(&mut self) -> Time {
        if self.chance(40) { self.within(2_500) } else { self.within(10) }
    }
}
