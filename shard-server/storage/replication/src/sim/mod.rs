//! Deterministic simulation testing of one shard: real state machines on a simulated network, disk
//! and state store. This file has the event loop.
//!
//! A run depends only on its seed. `SAKUIN_SIM_SEEDS=N` runs more seeds, and `SAKUIN_SIM_SEED=S`
//! replays one and prints each event.

mod check;
mod disk;
mod faults;
mod pod;
mod rollback;
mod store;
mod switch;
mod tests;

use std::{cmp::Ordering, collections::BinaryHeap, time::Duration};

use fastrand::Rng;
use sakuin_cluster::ShardState;

use self::{
    check::History,
    faults::Faults,
    pod::Pod,
    store::SimStore,
    switch::{Step, Switch},
};
use crate::{Message, Proposal, PublishedList, Rule, StateVersion, Time};

type CheckResult<T = ()> = Result<T, Violation>;

/// A violated invariant.
#[derive(Debug)]
enum Violation {
    /// A committed entry was replaced, or could be lost to a crash or a promotion.
    LostWrite(String),
    /// A real-time read missed an acknowledged write, or a search saw a wrong list.
    WrongRead(String),
    /// The in-sync set shrank below its minimum.
    TooFewCopies(String),
    /// The shard did not take writes, or did not become quiescent. No data was harmed.
    Stuck(String),
    Panicked,
}

impl std::fmt::Display for Violation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::LostWrite(how) => write!(f, "a lost write: {how}"),
            Self::WrongRead(how) => write!(f, "a wrong read: {how}"),
            Self::TooFewCopies(how) => write!(f, "too few in-sync copies: {how}"),
            Self::Stuck(how) => write!(f, "stuck: {how}"),
            Self::Panicked => f.write_str("a panic"),
        }
    }
}

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// What happens to a running process.
#[derive(Debug)]
enum Input {
    Tick,
    Message(Message),
    Watch(ShardState),
    ProposalResult(Option<ShardState>),
    DiskDone,
    StatePersisted(Box<ShardState>),
    Fetched {
        list: PublishedList,
        from: usize,
        durably: bool,
    },
    /// Its failure detector notices the current state of the network.
    DetectLiveness,
    Write,
    Read,
    Refresh,
    Flush,
    /// The watch shows this attempt to switch to a reshard's target shards.
    SwitchAttempt(u64),
}

#[derive(Debug)]
enum Event {
    /// `run` is the run of the process that it is for, or `None` for whichever is there.
    Pod {
        pod: usize,
        run: Option<u64>,
        input: Input,
    },
    Commit {
        pod: usize,
        run: u64,
        proposal: Box<Proposal>,
        answer: bool,
    },
    Start(usize),
    Crash {
        pod: usize,
        run: u64,
    },
    Heal,
    Fault,
    Client,
    Switch(Step),
}

struct Scheduled {
    at: (Time, u64),
    event: Box<Event>,
}

impl Ord for Scheduled {
    fn cmp(&self, other: &Self) -> Ordering {
        other.at.cmp(&self.at)
    }
}

impl PartialOrd for Scheduled {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Scheduled {
    fn eq(&self, other: &Self) -> bool {
        self.at == other.at
    }
}

impl Eq for Scheduled {}

struct Simulation {
    rng: Rng,
    now: Time,
    queue: BinaryHeap<Scheduled>,
    scheduled: u64,
    pods: Vec<Pod>,
    store: SimStore,
    switch: Switch,
    faults: Faults,
    history: History,
    /// Whether clients are sending requests.
    clients_running: bool,
    disabled_rule: Option<Rule>,
    verbose: bool,
}

impl Simulation {
    fn new(seed: u64, pods: usize, copies: usize, disabled_rule: Option<Rule>) -> Self {
        let pods: Vec<_> = (0..pods).map(Pod::new).collect();
        let mut sim = Self {
            rng: Rng::with_seed(seed),
            now: Time::ZERO,
            queue: BinaryHeap::new(),
            scheduled: 0,
            store: SimStore::new(pods.iter().take(copies).map(|pod| pod.name.clone()).collect()),
            switch: Switch::new(),
            faults: Faults::none(pods.len()),
            pods,
            history: History::default(),
            clients_running: false,
            disabled_rule,
            verbose: std::env::var_os("SAKUIN_SIM_SEED").is_some(),
        };
        (0..sim.pods.len()).for_each(|pod| sim.schedule(Time::ZERO, Event::Start(pod)));
        sim
    }

    fn with_faults(seed: u64, disabled_rule: Option<Rule>) -> Self {
        let (pods, copies) = [(2, 2), (3, 2), (3, 3), (4, 3), (5, 3), (3, 1)][seed as usize % 6];
        let mut sim = Self::new(seed, pods, copies, disabled_rule);
        sim.start_clients();
        sim.start_faults();
        sim
    }

    /// Runs one seed: random faults until there have been 100 acknowledged writes and 8 faults,
    /// then none.
    fn simulate(seed: u64, disabled_rule: Option<Rule>) -> CheckResult<History> {
        let mut sim = Self::with_faults(seed, disabled_rule);
        let is_enough = |sim: &Self| sim.history.writes >= 100 && sim.history.faults >= 8;
        sim.run_until(millis(3_600_000), "taking 100 writes", is_enough)?;
        sim.stop_faults();
        sim.run_until_quiescent()?;
        Ok(sim.history)
    }

    /// Checks that the shard takes writes, and then becomes quiescent with every copy in place.
    fn run_until_quiescent(&mut self) -> CheckResult {
        self.start_clients();
        let writes = self.history.writes;
        self.run_until(millis(60_000), "taking writes again", |w| w.history.writes > writes + 3)?;
        self.clients_running = false;
        self.run_until(millis(60_000), "becoming quiescent", |sim| sim.queue.is_empty())?;
        self.check_quiescent()
    }

    fn start_clients(&mut self) {
        if !std::mem::replace(&mut self.clients_running, true) {
            self.schedule(Time::ZERO, Event::Client);
        }
    }

    fn run_until(
        &mut self,
        limit: Duration,
        goal: &str,
        done: impl Fn(&Self) -> bool,
    ) -> CheckResult {
        let deadline = self.now + limit;
        while !done(self) {
            let next = self.queue.pop().filter(|next| next.at.0 <= deadline);
            let Some(Scheduled { at, event }) = next else {
                return Err(Violation::Stuck(format!(
                    "not {goal} after {limit:?}: {:?}",
                    self.store.state
                )));
            };
            if self.queue.len() > 20_000 {
                return Err(Violation::Stuck(format!("flooded with events, such as {event:?}")));
            }
            self.now = at.0;
            if self.verbose {
                println!("{:?} {event:?}", self.now);
            }
            self.handle(*event)?;
        }
        Ok(())
    }

    fn handle(&mut self, event: Event) -> CheckResult {
        match event {
            Event::Pod { pod, run, input } => return self.deliver(pod, run, input),
            Event::Commit { pod, run, proposal, answer } => {
                return self.commit(pod, run, &proposal, answer);
            }
            Event::Start(pod) => self.start(pod),
            Event::Crash { pod, run } if self.pods[pod].run == run => self.crash_for_a_while(pod),
            Event::Crash { .. } => {}
            Event::Heal => self.heal(),
            Event::Fault => return self.inject_fault(),
            Event::Client => self.send_client_requests(),
            Event::Switch(step) => return self.take_step(step),
        }
        Ok(())
    }

    /// Clients try any pod that believes itself primary, deposed or not.
    fn send_client_requests(&mut self) {
        if !self.clients_running {
            return;
        }
        for pod in 0..self.pods.len() {
            if self.pods[pod].machine().is_some_and(|machine| machine.primary_term().is_some()) {
                let input = if self.rng.u8(..4) == 0 { Input::Read } else { Input::Write };
                self.schedule_input(pod, Time::ZERO, input);
            }
        }
        let pause =
            if self.rng.u8(..200) == 0 { self.random_delay(5_000) } else { self.random_delay(80) };
        self.schedule(pause, Event::Client);
    }

    fn schedule(&mut self, delay: Duration, event: Event) {
        self.scheduled += 1;
        self.queue.push(Scheduled { at: (self.now + delay, self.scheduled), event: event.into() });
    }

    /// Schedules an input for the process that is running now.
    fn schedule_input(&mut self, pod: usize, delay: Duration, input: Input) {
        self.schedule(delay, Event::Pod { pod, run: Some(self.pods[pod].run), input });
    }

    /// A random time of up to `limit` milliseconds.
    fn random_delay(&mut self, limit: u64) -> Duration {
        Duration::from_micros(self.rng.u64(..=limit * 1_000))
    }

    fn chance(&mut self, percent: u8) -> bool {
        percent > 0 && self.rng.u8(..100) < percent
    }

    fn version(&self) -> StateVersion {
        StateVersion::of(&self.store.state)
    }
}
