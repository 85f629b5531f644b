//! Fault injection for the simulation: crashes, partitions, pauses, wiped disks, stale watches and
//! reassignments.

use sakuin_cluster::CopyRef;

use super::{
    CheckResult, Event, Input, Simulation, millis,
    pod::{Pod, number_of},
};
use crate::{PeerLiveness, Time};

/// The faults in effect. Rates are percentages.
#[derive(Default)]
pub struct Faults {
    pub is_injecting: bool,
    /// Whether messages from one pod to another are dropped.
    pub cut: Vec<Vec<bool>>,
    pub cut_from_store: Vec<bool>,
    pub loss: u8,
    pub duplication: u8,
    pub delay: u8,
    pub slow_disks: u8,
    pub store_timeouts: u8,
    pub stale_watches: u8,
    pub long_outage_until: Time,
    /// Whether the state store was restored from a backup, after which copies may legitimately
    /// diverge.
    pub was_restored: bool,
}

impl Faults {
    pub fn none(pods: usize) -> Self {
        let (cut, cut_from_store) = (vec![vec![false; pods]; pods], vec![false; pods]);
        Self { cut, cut_from_store, ..Self::default() }
    }
}

impl Simulation {
    /// Each seed has its own mix, since some failures need one fault often and others never.
    pub fn start_faults(&mut self) {
        let mut rate = |limit: u8| if self.rng.bool() { self.rng.u8(..=limit) } else { 0 };
        self.faults = Faults {
            is_injecting: true,
            loss: rate(10),
            duplication: rate(10),
            delay: rate(10),
            slow_disks: rate(10),
            store_timeouts: rate(60),
            stale_watches: rate(60),
            ..Faults::none(self.pods.len())
        };
        self.schedule(millis(100), Event::Fault);
    }

    pub fn stop_faults(&mut self) {
        self.faults = Faults::none(self.pods.len());
        self.heal();
    }

    pub fn inject_fault(&mut self) -> CheckResult {
        if !self.faults.is_injecting {
            return Ok(());
        }
        self.history.faults += 1;
        let next = if self.rng.bool() { self.random_delay(150) } else { self.random_delay(2_500) };
        self.schedule(next, Event::Fault);
        let primary = self.store.state.primary_pod().map(number_of).filter(|_| self.rng.bool());
        let pod = primary.unwrap_or_else(|| self.rng.usize(..self.pods.len()));
        self.take_volume_snapshots();
        match self.rng.u8(..16) {
            0..=2 => self.crash_for_a_while(pod),
            3 => (0..self.pods.len()).for_each(|pod| self.crash_for_a_while(pod)),
            4 | 5 => self.partition(pod),
            6 => self.cut_from_store(pod),
            7 | 8 => self.pause(pod),
            9 => self.rewind_watch(pod),
            10 => self.wipe(pod),
            11 => self.reassign(),
            12 | 13 => self.roll_back(pod),
            _ => return self.stop(pod),
        }
        Ok(())
    }

    pub fn crash_for_a_while(&mut self, pod: usize) {
        if self.pods[pod].is_up {
            self.crash(pod);
            let downtime =
                if self.rng.bool() { self.random_delay(20) } else { self.random_delay(3_000) };
            self.schedule(downtime, Event::Start(pod));
        }
    }

    pub fn crash_soon(&mut self, pod: usize, limit: u64) {
        let delay = self.random_delay(limit);
        self.schedule(delay, Event::Crash { pod, run: self.pods[pod].run });
    }

    /// A SIGTERM, or a failed fsync. Either way the copy is opened again later.
    fn stop(&mut self, pod: usize) -> CheckResult {
        let is_disk_failure = self.rng.bool() && self.can_lose_copy(pod);
        let Some(process) = &mut self.pods[pod].process else { return Ok(()) };
        let now = process.clock(self.now);
        if is_disk_failure {
            process.machine.fail(now)
        } else {
            process.machine.begin_shutdown(now)
        }
        self.crash_soon(pod, if is_disk_failure { 3_000 } else { 300 });
        self.process_effects(pod)
    }

    /// Cuts some or all of a pod's links, each in one direction or both.
    fn partition(&mut self, pod: usize) {
        let is_total = self.rng.bool();
        for other in (0..self.pods.len()).filter(|other| *other != pod) {
            self.faults.cut[pod][other] |= is_total || self.rng.bool();
            self.faults.cut[other][pod] |= is_total || self.rng.bool();
        }
        self.schedule_detection();
        self.heal_later();
    }

    fn cut_from_store(&mut self, pod: usize) {
        let is_outage = self.rng.bool();
        for (other, is_cut) in self.faults.cut_from_store.iter_mut().enumerate() {
            *is_cut |= is_outage || other == pod;
        }
        self.heal_later();
    }

    fn heal_later(&mut self) {
        let limit = if self.is_long_outage() { 30_000 } else { 3_000 };
        let duration = self.random_delay(limit);
        self.schedule(duration, Event::Heal);
    }

    /// A rolled-back copy waits only so long for the others, so it never meets a long outage.
    fn is_long_outage(&mut self) -> bool {
        let is_long = self.chance(3) && !self.pods.iter().any(Pod::is_rolled_back);
        if is_long {
            self.faults.long_outage_until = self.now + millis(30_000);
        }
        is_long
    }

    pub fn heal(&mut self) {
        self.faults.cut.iter_mut().for_each(|row| row.fill(false));
        self.faults.cut_from_store.fill(false);
        (0..self.pods.len()).for_each(|pod| self.notify(pod));
        self.schedule_detection();
    }

    fn pause(&mut self, pod: usize) {
        if self.pods[pod].paused_until >= self.now {
            return;
        }
        let limit = if self.is_long_outage() { 25_000 } else { 2_000 };
        let duration = self.random_delay(limit);
        self.pods[pod].paused_until = self.now + duration;
        self.schedule_detection();
        for other in 0..self.pods.len() {
            self.schedule(
                duration + millis(1),
                Event::Pod { pod: other, run: None, input: Input::DetectLiveness },
            );
        }
    }

    fn wipe(&mut self, pod: usize) {
        if self.can_lose_copy(pod) {
            self.crash_for_a_while(pod);
            self.pods[pod].disk = None;
        }
    }

    /// Whether another in-sync copy would be left, whichever of the pending proposals is applied.
    /// No protocol survives the loss of its last copy.
    pub fn can_lose_copy(&self, pod: usize) -> bool {
        let is_intact = |copy: &CopyRef| {
            let other = &self.pods[number_of(&copy.pod)];
            number_of(&copy.pod) != pod
                && self.disk_of(copy).is_some()
                && other.machine().is_none_or(|machine| !machine.has_failed())
        };
        let proposed = self.queue.iter().filter_map(|scheduled| match &*scheduled.event {
            Event::Commit { proposal, .. } => Some(&proposal.next),
            _ => None,
        });
        proposed.chain([&self.store.state]).all(|state| state.in_sync.iter().any(is_intact))
    }

    /// The operator moves a copy, or prefers another primary.
    fn reassign(&mut self) {
        let assigned = &mut self.store.state.assigned;
        let free = self.pods.iter().map(|pod| &pod.name).filter(|name| !assigned.contains(name));
        if let Some(free) = self.rng.choice(free.collect::<Vec<_>>()) {
            let slot = self.rng.usize(..assigned.len());
            assigned[slot] = free.clone();
        }
        self.rng.shuffle(assigned);
        self.notify_all();
    }

    pub fn can_talk(&self, pod: usize, other: usize) -> bool {
        let is_cut = self.faults.cut[pod][other] || self.faults.cut[other][pod];
        let is_paused = self.pods[other].paused_until > self.now;
        pod == other || (self.pods[other].is_up && !is_cut && !is_paused)
    }

    /// What a pod's heartbeats would tell it now.
    pub fn liveness(&self, pod: usize) -> PeerLiveness {
        let answering = (0..self.pods.len()).filter(|other| self.can_talk(pod, *other));
        let live: std::collections::BTreeSet<_> =
            answering.map(|other| self.pods[other].name.clone()).collect();
        let running = self.pods.iter().filter(|pod| pod.is_up).count();
        PeerLiveness { has_quorum: PeerLiveness::is_quorum(live.len(), running), live }
    }

    /// Makes each pod's failure detector notice a change, after a random delay.
    pub fn schedule_detection(&mut self) {
        for pod in 0..self.pods.len() {
            let delay = if self.rng.bool() { self.random_delay(5) } else { self.random_delay(600) };
            self.schedule(delay, Event::Pod { pod, run: None, input: Input::DetectLiveness });
        }
    }
}
