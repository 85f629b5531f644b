//! Deterministic simulation of one shard: real machines on a model network, disk and Store.
//!
//! Everything follows from the seed. `SAKUIN_SIM_SEEDS=N` runs more of them, and
//! `SAKUIN_SIM_SEED=S` replays one and prints each event.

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
    faults::Weather,
    pod::Pod,
    store::Store,
    switch::{Step, Switch},
};
use crate::{List, Message, Proposal, Rule, Time, Version};

type Verdict<T = ()> = Result<T, Violation>;

/// A broken promise.
#[derive(Debug)]
enum Violation {
    /// A committed entry was replaced, or could be lost to a crash or a promotion.
    LostWrite(String),
    /// A real-time read missed an acknowledged write, or a search saw a wrong list.
    WrongRead(String),
    /// The in-sync set shrank below its minimum.
    TooFewCopies(String),
    /// The shard did not take writes, or did not come to rest. No data was harmed.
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
    Answer(Option<ShardState>),
    DiskDone,
    Saved(Box<ShardState>),
    Fetched {
        list: List,
        from: usize,
        durably: bool,
    },
    /// Its heartbeats have caught up with the network.
    Detect,
    Write,
    Read,
    Refresh,
    Flush,
    /// The watch shows this attempt to switch to new shards.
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
    Mend,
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

struct World {
    rng: Rng,
    now: Time,
    queue: BinaryHeap<Scheduled>,
    scheduled: u64,
    pods: Vec<Pod>,
    store: Store,
    switch: Switch,
    weather: Weather,
    history: History,
    /// Whether clients are sending requests.
    busy: bool,
    broken: Option<Rule>,
    verbose: bool,
}

impl World {
    fn new(seed: u64, pods: usize, copies: usize, broken: Option<Rule>) -> Self {
        let pods: Vec<_> = (0..pods).map(Pod::new).collect();
        let mut world = Self {
            rng: Rng::with_seed(seed),
            now: Time::ZERO,
            queue: BinaryHeap::new(),
            scheduled: 0,
            store: Store::new(pods.iter().take(copies).map(|pod| pod.name.clone()).collect()),
            switch: Switch::new(),
            weather: Weather::calm(pods.len()),
            pods,
            history: History::default(),
            busy: false,
            broken,
            verbose: std::env::var_os("SAKUIN_SIM_SEED").is_some(),
        };
        (0..world.pods.len()).for_each(|pod| world.after(Time::ZERO, Event::Start(pod)));
        world
    }

    fn in_a_storm(seed: u64, broken: Option<Rule>) -> Self {
        let (pods, copies) = [(2, 2), (3, 2), (3, 3), (4, 3), (5, 3), (3, 1)][seed as usize % 6];
        let mut world = Self::new(seed, pods, copies, broken);
        world.start_clients();
        world.start_storm();
        world
    }

    /// One seed: a storm of at least 100 acknowledged writes and 5 faults, then calm.
    fn simulate(seed: u64, broken: Option<Rule>) -> Verdict<History> {
        let mut world = Self::in_a_storm(seed, broken);
        let is_enough = |world: &Self| world.history.writes >= 100 && world.history.faults >= 8;
        world.run_until(millis(3_600_000), "taking 100 writes", is_enough)?;
        world.end_storm();
        world.settle()?;
        Ok(world.history)
    }

    /// Checks that the shard takes a write, and then comes to rest with every copy in place.
    fn settle(&mut self) -> Verdict {
        self.start_clients();
        let writes = self.history.writes;
        self.run_until(millis(60_000), "taking writes again", |w| w.history.writes > writes + 3)?;
        self.busy = false;
        self.run_until(millis(60_000), "coming to rest", |world| world.queue.is_empty())?;
        self.check_at_rest()
    }

    fn start_clients(&mut self) {
        if !std::mem::replace(&mut self.busy, true) {
            self.after(Time::ZERO, Event::Client);
        }
    }

    fn run_until(&mut self, limit: Duration, goal: &str, done: impl Fn(&Self) -> bool) -> Verdict {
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
                return Err(Violation::Stuck(format!("a storm of events, such as {event:?}")));
            }
            self.now = at.0;
            if self.verbose {
                println!("{:?} {event:?}", self.now);
            }
            self.happen(*event)?;
        }
        Ok(())
    }

    fn happen(&mut self, event: Event) -> Verdict {
        match event {
            Event::Pod { pod, run, input } => return self.deliver(pod, run, input),
            Event::Commit { pod, run, proposal, answer } => {
                return self.commit(pod, run, &proposal, answer);
            }
            Event::Start(pod) => self.start(pod),
            Event::Crash { pod, run } if self.pods[pod].run == run => self.crash_for_a_while(pod),
            Event::Crash { .. } => {}
            Event::Mend => self.mend(),
            Event::Fault => return self.inject_fault(),
            Event::Client => self.request(),
            Event::Switch(step) => return self.take_step(step),
        }
        Ok(())
    }

    /// Clients try any pod that believes itself primary, deposed or not.
    fn request(&mut self) {
        if !self.busy {
            return;
        }
        for pod in 0..self.pods.len() {
            if self.pods[pod].machine().is_some_and(|machine| machine.leading().is_some()) {
                let input = if self.rng.u8(..4) == 0 { Input::Read } else { Input::Write };
                self.tell(pod, Time::ZERO, input);
            }
        }
        let pause = if self.rng.u8(..200) == 0 { self.within(5_000) } else { self.within(80) };
        self.after(pause, Event::Client);
    }

    fn after(&mut self, delay: Duration, event: Event) {
        self.scheduled += 1;
        self.queue.push(Scheduled { at: (self.now + delay, self.scheduled), event: event.into() });
    }

    /// Schedules an input for the process that is running now.
    fn tell(&mut self, pod: usize, delay: Duration, input: Input) {
        self.after(delay, Event::Pod { pod, run: Some(self.pods[pod].run), input });
    }

    /// A time of up to `limit` milliseconds.
    fn within(&mut self, limit: u64) -> Duration {
        Duration::from_micros(self.rng.u64(..=limit * 1_000))
    }

    fn chance(&mut self, percent: u8) -> bool {
        percent > 0 && self.rng.u8(..100) < percent
    }

    fn version(&self) -> Version {
        Version::of(&self.store.state)
    }
}
