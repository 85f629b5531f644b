//! A simulated state store, whose writes can time out and still be applied, and whose watches can
//! lag and go backwards.

use sakuin_cluster::{HashRange, PodName, ShardId, ShardState};

use super::{CheckResult, Event, Input, Simulation, Violation, millis};
use crate::Proposal;

pub struct SimStore {
    pub state: ShardState,
    pub min_in_sync: usize,
    /// Every state that it has had.
    pub past: Vec<ShardState>,
}

impl SimStore {
    pub fn new(assigned: Vec<PodName>) -> Self {
        let min_in_sync = if assigned.len() > 2 { 2 } else { 1 };
        let new = ShardState::new(ShardId(0), HashRange { start: 0, end: 1 });
        let state = ShardState { assigned, ..new };
        Self { past: vec![state.clone()], state, min_in_sync }
    }
}

impl Simulation {
    pub fn propose(&mut self, pod: usize, proposal: Box<Proposal>) {
        let run = self.pods[pod].run;
        let is_cut_off = self.faults.cut_from_store[pod];
        if !is_cut_off && !self.chance(self.faults.store_timeouts) {
            let delay = self.random_delay(15);
            return self.schedule(delay, Event::Commit { pod, run, proposal, answer: true });
        }
        let timeout = self.random_delay(400);
        self.schedule_input(pod, timeout, Input::ProposalResult(None));
        if !is_cut_off && self.chance(70) {
            let delay = self.random_delay(1_500);
            self.schedule(delay, Event::Commit { pod, run, proposal, answer: false });
        }
    }

    pub fn commit(
        &mut self,
        pod: usize,
        run: u64,
        proposal: &Proposal,
        answer: bool,
    ) -> CheckResult {
        if self.switch.is_done() {
            return Ok(());
        }
        let before = self.store.state.in_sync.len();
        if proposal.apply(&mut self.store.state) {
            self.notify_all();
            let state = &self.store.state;
            if state.in_sync.len() < before.min(self.store.min_in_sync)
                && state.forced_term < state.term
            {
                return Err(Violation::TooFewCopies(format!("{state:?}")));
            }
            self.check_in_sync_copies()?;
        }
        if answer {
            let (delay, input) =
                (self.random_delay(15), Input::ProposalResult(Some(self.store.state.clone())));
            self.schedule(delay, Event::Pod { pod, run: Some(run), input });
        }
        Ok(())
    }

    /// Records a change of the state, and sends it to every pod's watch.
    pub fn notify_all(&mut self) {
        self.store.past.push(self.store.state.clone());
        (0..self.pods.len()).for_each(|pod| self.notify(pod));
    }

    pub fn notify(&mut self, pod: usize) {
        self.send_watch_event(pod, self.store.state.clone());
    }

    /// Queues a state on a pod's watch, which keeps its order.
    pub fn send_watch_event(&mut self, pod: usize, state: ShardState) {
        if self.faults.cut_from_store[pod] {
            return;
        }
        let lag = if self.chance(self.faults.stale_watches) { 2_000 } else { 10 };
        let at = (self.now + self.random_delay(lag)).max(self.pods[pod].watched_until + millis(1));
        self.pods[pod].watched_until = at;
        self.schedule_input(pod, at - self.now, Input::Watch(state));
    }

    /// Restarts the watch from a random earlier state.
    pub fn rewind_watch(&mut self, pod: usize) {
        // A process begins with a consistent read. Only a rolled-back disk depends on that.
        if self.pods[pod].process.is_some() || !self.pods[pod].is_rolled_back() {
            let old = self.store.past[self.rng.usize(..self.store.past.len())].clone();
            self.send_watch_event(pod, old);
        }
        self.notify(pod);
    }
}
