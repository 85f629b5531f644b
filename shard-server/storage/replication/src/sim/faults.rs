//! The faults that the simulation injects.

use sakuin_cluster::CopyRef;

use super::{
    Event, Input, Verdict, World, millis,
    pod::{Pod, number_of},
};
use crate::{Reach, Time};

/// What is wrong at the moment. Rates are percentages.
#[derive(Default)]
pub struct Weather {
    pub is_stormy: bool,
    /// Whether messages from one pod to another are dropped.
    pub cut: Vec<Vec<bool>>,
    pub cut_from_store: Vec<bool>,
    pub loss: u8,
    pub repeats: u8,
    pub lateness: u8,
    pub slow_disks: u8,
    pub store_timeouts: u8,
    pub stale_watches: u8,
    pub long_outage_until: Time,
    /// Whether the Store has been put back to a backup, after which copies may rightly diverge.
    pub was_restored: bool,
}

impl Weather {
    pub fn calm(pods: usize) -> Self {
        let (cut, cut_from_store) = (vec![vec![false; pods]; pods], vec![false; pods]);
        Self { cut, cut_from_store, ..Self::default() }
    }
}

impl World {
    /// Each seed has its own mix, since some failures need one fault often and others never.
    pub fn start_storm(&mut self) {
        let mut rate = |limit: u8| if self.rng.bool() { self.rng.u8(..=limit) } else { 0 };
        self.weather = Weather {
            is_stormy: true,
            loss: rate(10),
            repeats: rate(10),
            lateness: rate(10),
            slow_disks: rate(10),
            store_timeouts: rate(60),
            stale_watches: rate(60),
            ..Weather::calm(self.pods.len())
        };
        self.after(millis(100), Event::Fault);
    }

    pub fn end_storm(&mut self) {
        self.weather = Weather::calm(self.pods.len());
        self.mend();
    }

    pub fn inject_fault(&mut self) -> Verdict {
        if !self.weather.is_stormy {
            return Ok(());
        }
        self.history.faults += 1;
        let next = if self.rng.bool() { self.within(150) } else { self.within(2_500) };
        self.after(next, Event::Fault);
        let primary = self.store.state.primary_pod().map(number_of).filter(|_| self.rng.bool());
        let pod = primary.unwrap_or_else(|| self.rng.usize(..self.pods.len()));
        self.take_snapshots();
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
            let downtime = if self.rng.bool() { self.within(20) } else { self.within(3_000) };
            self.after(downtime, Event::Start(pod));
        }
    }

    pub fn crash_soon(&mut self, pod: usize, limit: u64) {
        let delay = self.within(limit);
        self.after(delay, Event::Crash { pod, run: self.pods[pod].run });
    }

    /// A SIGTERM, or a failed fsync. Either way the copy is opened again later.
    fn stop(&mut self, pod: usize) -> Verdict {
        let is_disk_failure = self.rng.bool() && self.can_spare(pod);
        let Some(process) = &mut self.pods[pod].process else { return Ok(()) };
        let now = process.clock(self.now);
        if is_disk_failure {
            process.machine.fail(now)
        } else {
            process.machine.leave(now)
        }
        self.crash_soon(pod, if is_disk_failure { 3_000 } else { 300 });
        self.react(pod)
    }

    /// Cuts some or all of a pod's links, each in one direction or both.
    fn partition(&mut self, pod: usize) {
        let is_total = self.rng.bool();
        for other in (0..self.pods.len()).filter(|other| *other != pod) {
            self.weather.cut[pod][other] |= is_total || self.rng.bool();
            self.weather.cut[other][pod] |= is_total || self.rng.bool();
        }
        self.redetect();
        self.mend_later();
    }

    fn cut_from_store(&mut self, pod: usize) {
        let is_outage = self.rng.bool();
        for (other, is_cut) in self.weather.cut_from_store.iter_mut().enumerate() {
            *is_cut |= is_outage || other == pod;
        }
        self.mend_later();
    }

    fn mend_later(&mut self) {
        let limit = if self.is_long_outage() { 30_000 } else { 3_000 };
        let duration = self.within(limit);
        self.after(duration, Event::Mend);
    }

    /// A rolled-back copy waits only so long for the others, so it never meets a long outage.
    fn is_long_outage(&mut self) -> bool {
        let is_long = self.chance(3) && !self.pods.iter().any(Pod::is_rolled_back);
        if is_long {
            self.weather.long_outage_until = self.now + millis(30_000);
        }
        is_long
    }

    pub fn mend(&mut self) {
        self.weather.cut.iter_mut().for_each(|row| row.fill(false));
        self.weather.cut_from_store.fill(false);
        (0..self.pods.len()).for_each(|pod| self.notify(pod));
        self.redetect();
    }

    fn pause(&mut self, pod: usize) {
        if self.pods[pod].paused_until >= self.now {
            return;
        }
        let limit = if self.is_long_outage() { 25_000 } else { 2_000 };
        let duration = self.within(limit);
        self.pods[pod].paused_until = self.now + duration;
        self.redetect();
        for other in 0..self.pods.len() {
            self.after(
                duration + millis(1),
                Event::Pod { pod: other, run: None, input: Input::Detect },
            );
        }
    }

    fn wipe(&mut self, pod: usize) {
        if self.can_spare(pod) {
            self.crash_for_a_while(pod);
            self.pods[pod].disk = None;
        }
    }

    /// Whether another in-sync copy would be left, whichever of the pending proposals lands.
    /// No protocol survives the loss of its last copy.
    pub fn can_spare(&self, pod: usize) -> bool {
        let is_sound = |copy: &CopyRef| {
            let other = &self.pods[number_of(&copy.pod)];
            number_of(&copy.pod) != pod
                && self.disk_of(copy).is_some()
                && other.machine().is_none_or(|machine| !machine.has_failed())
        };
        let proposed = self.queue.iter().filter_map(|scheduled| match &*scheduled.event {
            Event::Commit { proposal, .. } => Some(&proposal.next),
            _ => None,
        });
        proposed.chain([&self.store.state]).all(|state| state.in_sync.iter().any(is_sound))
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
        self.announce();
    }

    pub fn can_talk(&self, pod: usize, other: usize) -> bool {
        let is_cut = self.weather.cut[pod][other] || self.weather.cut[other][pod];
        let is_paused = self.pods[other].paused_until > self.now;
        pod == other || (self.pods[other].is_up && !is_cut && !is_paused)
    }

    /// What a pod's heartbeats would tell it now.
    pub fn reach(&self, pod: usize) -> Reach {
        let answering = (0..self.pods.len()).filter(|other| self.can_talk(pod, *other));
        let live: std::collections::BTreeSet<_> =
            answering.map(|other| self.pods[other].name.clone()).collect();
        let running = self.pods.iter().filter(|pod| pod.is_up).count();
        Reach { quorate: Reach::is_quorum(live.len(), running), live }
    }

    /// Each pod notices a change in its own time.
    pub fn redetect(&mut self) {
        for pod in 0..self.pods.len() {
            let delay = if self.rng.bool() { self.within(5) } else { self.within(600) };
            self.after(delay, Event::Pod { pod, run: None, input: Input::Detect });
        }
    }
}
