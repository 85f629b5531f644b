//! A simulated pod: passes inputs to its replication state machine, and performs the effects.

use std::{collections::VecDeque, sync::Arc};

use sakuin_cluster::{CopyRef, PodName, ShardState, Term};

use super::{
    CheckResult, Event, Input, Simulation, Violation,
    disk::{self, Disk},
    millis,
};
use crate::{
    Effect, Failure, ListVersion, LogIndex, LogOp, Message, PublishedList, StateMachine,
    StateVersion, Time,
};

pub struct Pod {
    pub name: PodName,
    pub disk: Option<Disk>,
    pub volume_snapshot: Option<Disk>,
    pub is_up: bool,
    /// Counts the starts of the process, and the reopenings of its copy.
    pub run: u64,
    pub process: Option<Process>,
    pub paused_until: Time,
    pub watched_until: Time,
    pub failure: Option<Failure>,
}

pub struct Process {
    pub machine: StateMachine,
    started: Time,
    /// How many microseconds its clock counts in a millisecond.
    clock_rate: u32,
    disk_queue: VecDeque<LogOp>,
    is_ticking: bool,
    is_refreshing: bool,
    /// Writes awaiting their acknowledgement.
    pub writes: VecDeque<(Term, LogIndex)>,
    pub reads: Vec<PendingRead>,
    pub last_list: ListVersion,
    /// How many of its committed entries have been checked.
    pub checked: LogIndex,
}

pub struct PendingRead {
    pub term: Term,
    pub at: Time,
    pub saw: LogIndex,
    /// What had been acknowledged, by any primary, when the read was made.
    pub acknowledged: LogIndex,
}

impl Pod {
    pub fn new(number: usize) -> Self {
        Self {
            name: number.to_string().as_str().into(),
            disk: None,
            volume_snapshot: None,
            is_up: false,
            run: 0,
            process: None,
            paused_until: Time::ZERO,
            watched_until: Time::ZERO,
            failure: None,
        }
    }

    pub fn machine(&self) -> Option<&StateMachine> {
        self.process.as_ref().map(|process| &process.machine)
    }
}

impl Process {
    pub fn clock(&self, now: Time) -> Time {
        (now - self.started) * self.clock_rate / 1_000
    }
}

pub fn number_of(pod: &PodName) -> usize {
    usize::from(pod.as_str().as_bytes()[0] - b'0')
}

impl Simulation {
    pub fn start(&mut self, pod: usize) {
        if !std::mem::replace(&mut self.pods[pod].is_up, true) {
            self.rewind_watch(pod);
            self.schedule_detection();
        }
    }

    pub fn crash(&mut self, pod: usize) {
        self.close(pod);
        self.pods[pod].is_up = false;
        self.schedule_detection();
    }

    fn close(&mut self, pod: usize) {
        let pod = &mut self.pods[pod];
        (pod.process, pod.run) = (None, pod.run + 1);
        pod.disk.iter_mut().for_each(|disk| disk.crash(&mut self.rng));
    }

    /// Opens the pod's copy, or makes one if the state calls for it.
    fn open(&mut self, pod: usize, state: &ShardState) {
        let liveness = Arc::new(self.liveness(pod));
        let Pod { name, disk, process, run, .. } = &mut self.pods[pod];
        if disk.is_none() && (state.assigned.contains(name) || state.in_sync_on(name).is_some()) {
            let id = format!("{name}.{}", self.scheduled).as_str().into();
            *disk = Some(Disk::new(CopyRef { pod: name.clone(), id }, state.clone()));
        }
        let Some(disk) = disk else { return };
        let mut machine = StateMachine::new(Time::ZERO, disk.recover(*run), liveness);
        machine.disable_rule(self.disabled_rule);
        *process = Some(Process {
            machine,
            started: self.now,
            clock_rate: self.rng.u32(970..=1_030),
            disk_queue: VecDeque::new(),
            is_ticking: false,
            is_refreshing: false,
            writes: VecDeque::new(),
            reads: Vec::new(),
            last_list: ListVersion::default(),
            checked: disk.flushed.version.covers.index,
        });
    }

    pub fn deliver(&mut self, pod: usize, run: Option<u64>, input: Input) -> CheckResult {
        let Pod { is_up, paused_until, run: current, .. } = self.pods[pod];
        if !is_up || run.is_some_and(|run| run != current) {
            return Ok(());
        }
        if paused_until >= self.now && paused_until > Time::ZERO {
            // In their old order, and ahead of whatever comes after the pause.
            let delay = paused_until - self.now + Time::from_nanos(1);
            self.schedule(delay, Event::Pod { pod, run, input });
            return Ok(());
        }
        if let (Input::Watch(state), None) = (&input, &self.pods[pod].process) {
            self.open(pod, state);
        }
        if self.pods[pod].process.is_none() {
            return Ok(());
        }
        self.apply_input(pod, input);
        self.process_effects(pod)
    }

    fn apply_input(&mut self, pod: usize, input: Input) {
        let liveness = matches!(input, Input::DetectLiveness).then(|| Arc::new(self.liveness(pod)));
        let can_fetch = matches!(input, Input::Fetched { from, .. } if self.can_talk(pod, from));
        let Pod { process: Some(process), disk: Some(disk), .. } = &mut self.pods[pod] else {
            return;
        };
        let now = process.clock(self.now);
        let machine = &mut process.machine;
        match input {
            Input::Tick => {
                process.is_ticking = false;
                machine.tick(now);
            }
            Input::Message(message) => machine.receive(now, message),
            Input::Watch(state) => machine.observe_state(now, &state, self.store.min_in_sync),
            Input::ProposalResult(state) => machine.proposal_finished(now, state.as_ref()),
            Input::DetectLiveness => {
                liveness.into_iter().for_each(|liveness| machine.set_liveness(now, liveness))
            }
            Input::StatePersisted(state) => {
                if StateVersion::of(&state) > StateVersion::of(&disk.state) {
                    disk.state = *state;
                }
                machine.state_persisted(now, StateVersion::of(&disk.state));
            }
            Input::DiskDone => self.finish_disk_work(pod, now),
            Input::Fetched { list, durably, .. } if can_fetch => {
                if durably && list.version.covers > disk.flushed.version.covers {
                    disk.flushed = list.clone();
                }
                machine.segments_fetched(now, list);
            }
            Input::Fetched { .. } => machine.fetch_failed(now),
            Input::Write => {
                let index = machine.append(now, disk::bytes(self.rng.u64(..)));
                process.writes.extend(machine.primary_term().zip(index));
            }
            Input::Read => {
                let (saw, acknowledged) = (machine.log().last().index, self.history.acknowledged);
                let read = |term| PendingRead { term, at: now, saw, acknowledged };
                process.reads.extend(machine.primary_term().map(read));
                machine.renew_lease(now);
            }
            Input::Refresh => {
                process.is_refreshing = false;
                refresh(machine, disk, now);
            }
            Input::SwitchAttempt(attempt) => machine.observe_switch_attempt(now, attempt),
            Input::Flush => {
                let list: &PublishedList = machine.list();
                if list.version.covers >= disk.flushed.version.covers {
                    disk.flushed = list.clone();
                    machine.flushed(now, disk.flushed.version.covers.index, self.rng.u8(..4) > 0);
                }
            }
        }
    }

    /// Carries out the queued operations up to the first fsync.
    fn finish_disk_work(&mut self, pod: usize, now: Time) {
        let Pod { process: Some(process), disk: Some(disk), .. } = &mut self.pods[pod] else {
            return;
        };
        while let Some(op) = process.disk_queue.pop_front() {
            match op {
                // Sometimes stop after an append, so that it stays unsynced for a while.
                LogOp::Append(entry) if self.rng.u8(..4) == 0 => {
                    disk.append(entry);
                    break;
                }
                LogOp::Append(entry) => disk.append(entry),
                LogOp::TruncateAfter(index) => disk.truncate_after(index),
                LogOp::TrimThrough(index) => disk.trim_through(index),
                LogOp::Reset(base) => disk.reset(base),
                LogOp::Read(read) => {
                    let entries = disk.after(read.after.index).iter().take(self.rng.usize(1..30));
                    process.machine.entries_read(now, &read, entries.cloned().collect());
                }
                LogOp::Sync(barrier) => {
                    disk.synced = disk.last().index;
                    process.machine.synced(now, barrier);
                    if self.rng.bool() {
                        break;
                    }
                }
            }
        }
        if !process.disk_queue.is_empty() {
            self.schedule_disk(pod);
        }
    }

    fn disk_delay(&mut self) -> Time {
        if self.chance(self.faults.slow_disks) {
            self.random_delay(400)
        } else {
            self.random_delay(4)
        }
    }

    fn schedule_disk(&mut self, pod: usize) {
        let delay = self.disk_delay();
        self.schedule_input(pod, delay, Input::DiskDone);
    }

    /// Checks the invariants, performs the state machine's effects, and schedules a tick if it
    /// needs one.
    pub fn process_effects(&mut self, pod: usize) -> CheckResult {
        self.check_pod(pod)?;
        let effects = self.pods[pod].process.as_mut().map(|it| it.machine.take_effects());
        for effect in effects.into_iter().flatten() {
            if self.verbose {
                println!("    {effect:?}");
            }
            self.perform(pod, effect)?;
        }
        let Some(process) = &mut self.pods[pod].process else { return Ok(()) };
        let machine = &process.machine;
        let is_stale = machine.list().version.covers.index < machine.committed();
        let refresh = is_stale && machine.primary_term().is_some() && !process.is_refreshing;
        let tick = !process.is_ticking && !machine.is_quiescent();
        process.is_refreshing |= refresh;
        process.is_ticking |= tick;
        if refresh {
            let delay = self.random_delay(500);
            self.schedule_input(pod, delay, Input::Refresh);
        }
        if tick {
            self.schedule_input(pod, millis(50), Input::Tick);
        }
        Ok(())
    }

    fn perform(&mut self, pod: usize, effect: Effect) -> CheckResult {
        let Some(process) = &mut self.pods[pod].process else { return Ok(()) };
        match effect {
            Effect::Send(to, message) => self.transmit(pod, number_of(&to), message),
            Effect::Log(op) => {
                process.disk_queue.push_back(op);
                if process.disk_queue.len() == 1 {
                    self.schedule_disk(pod);
                }
            }
            Effect::PersistState(state) => {
                let delay = self.disk_delay();
                self.schedule_input(pod, delay, Input::StatePersisted(state));
            }
            Effect::Propose(proposal) => self.propose(pod, proposal),
            Effect::FetchSegments { list, from, durably } => {
                self.history.file_recoveries += u64::from(durably);
                let delay = self.random_delay(if durably { 600 } else { 30 });
                self.schedule_input(
                    pod,
                    delay,
                    Input::Fetched { list, from: number_of(&from), durably },
                );
            }
            Effect::BecomePrimary(_) => self.history.promotions += 1,
            Effect::StepDown => {}
            Effect::Failed(Failure::Diverged) if !self.faults.was_restored => {
                return Err(Violation::LostWrite(format!("pod {pod} was asked to drop an entry")));
            }
            Effect::Failed(failure) => {
                self.pods[pod].failure = Some(failure);
                if failure == Failure::DiskStalled {
                    self.crash_soon(pod, 3_000);
                }
            }
            Effect::Rebuild | Effect::Delete => {
                self.check_discard(pod)?;
                self.close(pod);
                self.pods[pod].disk = None;
                self.notify(pod);
            }
        }
        Ok(())
    }

    fn transmit(&mut self, from: usize, to: usize, message: Message) {
        if self.faults.cut[from][to] || self.chance(self.faults.loss) {
            return;
        }
        if self.chance(self.faults.duplication) {
            self.schedule_message(to, message.clone());
        }
        self.schedule_message(to, message);
    }

    fn schedule_message(&mut self, pod: usize, message: Message) {
        let limit = if self.chance(self.faults.delay) { 2_000 } else { 2 };
        let delay = self.random_delay(limit);
        self.schedule(delay, Event::Pod { pod, run: None, input: Input::Message(message) });
    }
}

/// Publishes everything that is committed, as the host does some time after each write.
fn refresh(machine: &mut StateMachine, disk: &Disk, now: Time) {
    let Some(covers) = machine.log().at(machine.committed()) else { return };
    if machine.primary_term() == Some(covers.term) {
        let contents = disk::bytes(disk.digest_through(machine.list(), covers.index));
        machine.publish(now, covers, contents);
    }
}
