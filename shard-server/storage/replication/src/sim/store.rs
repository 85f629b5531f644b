//! A model Store: writes that time out yet land, and watches that lag and go backwards.

use sakuin_cluster::{HashRange, PodName, ShardId, ShardState};

use super::{Event, Input, Verdict, Violation, World, millis};
use crate::Proposal;

pub struct Store {
    pub state: ShardState,
    pub min_in_sync: usize,
    /// Every state that it has had.
    pub past: Vec<ShardState>,
}

impl Store {
    pub fn new(assigned: Vec<PodName>) -> Self {
        let min_in_sync = if assigned.len() > 2 { 2 } else { 1 };
        let new = ShardState::new(ShardId(0), HashRange { start: 0, end: 1 });
        let state = ShardState { assigned, ..new };
        Self { past: vec![state.clone()], state, min_in_sync }
    }
}

impl World {
    pub fn propose(&mut self, pod: usize, proposal: Box<Proposal>) {
        let run = self.pods[pod].run;
        let is_cut_off = self.weather.cut_from_store[pod];
        if !is_cut_off && !self.chance(self.weather.store_timeouts) {
            let delay = self.within(15);
            return self.after(delay, Event::Commit { pod, run, proposal, answer: true });
        }
        let timeout = self.within(400);
        self.tell(pod, timeout, Input::Answer(None));
        if !is_cut_off && self.chance(70) {
            let delay = self.within(1_500);
            self.after(delay, Event::Commit { pod, run, proposal, answer: false });
        }
    }

    pub fn commit(&mut self, pod: usize, run: u64, proposal: &Proposal, answer: bool) -> Verdict {
        if self.switch.is_done() {
            return Ok(());
        }
        let before = self.store.state.in_sync.len();
        if proposal.apply(&mut self.store.state) {
            self.announce();
            let state = &self.store.state;
            if state.in_sync.len() < before.min(self.store.min_in_sync)
                && state.forced_term < state.term
            {
                return Err(Violation::TooFewCopies(format!("{state:?}")));
            }
            self.check_in_sync_copies()?;
        }
        if answer {
            let (delay, input) = (self.within(15), Input::Answer(Some(self.store.state.clone())));
            self.after(delay, Event::Pod { pod, run: Some(run), input });
        }
        Ok(())
    }

    /// The state has changed.
    pub fn announce(&mut self) {
        self.store.past.push(self.store.state.clone());
        (0..self.pods.len()).for_each(|pod| self.notify(pod));
    }

    pub fn notify(&mut self, pod: usize) {
        self.show(pod, self.store.state.clone());
    }

    /// Queues a state on a pod's watch, which keeps its order.
    pub fn show(&mut self, pod: usize, state: ShardState) {
        if self.weather.cut_from_store[pod] {
            return;
        }
        let lag = if self.chance(self.weather.stale_watches) { 2_000 } else { 10 };
        let at = (self.now + self.within(lag)).max(self.pods[pod].watched_until + millis(1));
        self.pods[pod].watched_until = at;
        self.tell(pod, at - self.now, Input::Watch(state));
    }

    /// Has the watch start again from some time in the past.
    pub fn rewind_watch(&mut self, pod: usize) {
        // A process begins with a consistent read. Only a rolled-back disk depends on that.
        if self.pods[pod].process.is_some() || !self.pods[pod].is_rolled_back() {
            let old = self.store.past[self.rng.usize(..self.store.past.len())].clone();
            self.show(pod, old);
        }
        self.notify(pod);
    }
}
