//! A model pod: it feeds its machine, and carries out the machine's effects.

use std::{collections::VecDeque, sync::Arc};

use sakuin_cluster::{CopyRef, PodName, ShardState, Term};

use super::{
    Event, Input, Verdict, Violation, World,
    disk::{self, Disk},
    millis,
};
use crate::{Effect, Failure, List, ListMark, LogIndex, LogOp, Machine, Message, Time, Version};

pub struct Pod {
    pub name: PodName,
    pub disk: Option<Disk>,
    pub snapshot: Option<Disk>,
    pub is_up: bool,
    /// Counts the starts of the process, and the reopenings of its copy.
    pub run: u64,
    pub process: Option<Process>,
    pub paused_until: Time,
    pub watched_until: Time,
    pub failure: Option<Failure>,
}

pub struct Process {
    pub machine: Machine,
    started: Time,
    /// How many microseconds its clock counts in a millisecond.
    clock_rate: u32,
    disk_queue: VecDeque<LogOp>,
    is_ticking: bool,
    is_refreshing: bool,
    /// Writes awaiting their acknowledgement.
    pub writes: VecDeque<(Term, LogIndex)>,
    pub reads: Vec<PendingRead>,
    pub last_list: ListMark,
    /// How much of what it calls committed has been checked.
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
            snapshot: None,
            is_up: false,
            run: 0,
            process: None,
            paused_until: Time::ZERO,
            watched_until: Time::ZERO,
            failure: None,
        }
    }

    pub fn machine(&self) -> Option<&Machine> {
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

impl World {
    pub fn start(&mut self, pod: usize) {
        if !std::mem::replace(&mut self.pods[pod].is_up, true) {
            self.rewind_watch(pod);
            self.redetect();
        }
    }

    pub fn crash(&mut self, pod: usize) {
        self.close(pod);
        self.pods[pod].is_up = false;
        self.redetect();
    }

    fn close(&mut self, pod: usize) {
        let pod = &mut self.pods[pod];
        (pod.process, pod.run) = (None, pod.run + 1);
        pod.disk.iter_mut().for_each(|disk| disk.crash(&mut self.rng));
    }

    /// Opens the pod's copy, or makes one if the state calls for it.
    fn open(&mut self, pod: usize, state: &ShardState) {
        let reach = Arc::new(self.reach(pod));
        let Pod { name, disk, process, run, .. } = &mut self.pods[pod];
        if disk.is_none() && (state.assigned.contains(name) || state.in_sync_on(name).is_some()) {
            let id = format!("{name}.{}", self.scheduled).as_str().into();
            *disk = Some(Disk::new(CopyRef { pod: name.clone(), id }, state.clone()));
        }
        let Some(disk) = disk else { return };
        let mut machine = Machine::new(Time::ZERO, disk.recover(*run), reach);
        machine.break_rule(self.broken);
        *process = Some(Process {
            machine,
            started: self.now,
            clock_rate: self.rng.u32(970..=1_030),
            disk_queue: VecDeque::new(),
            is_ticking: false,
            is_refreshing: false,
            writes: VecDeque::new(),
            reads: Vec::new(),
            last_list: ListMark::default(),
            checked: disk.flushed.mark.covers.index,
        });
    }

    pub fn deliver(&mut self, pod: usize, run: Option<u64>, input: Input) -> Verdict {
        let Pod { is_up, paused_until, run: current, .. } = self.pods[pod];
        if !is_up || run.is_some_and(|run| run != current) {
            return Ok(());
        }
        if paused_until >= self.now && paused_until > Time::ZERO {
            // In their old order, and ahead of whatever comes after the pause.
            let delay = paused_until - self.now + Time::from_nanos(1);
            self.after(delay, Event::Pod { pod, run, input });
            return Ok(());
        }
        if let (Input::Watch(state), None) = (&input, &self.pods[pod].process) {
            self.open(pod, state);
        }
        if self.pods[pod].process.is_none() {
            return Ok(());
        }
        self.feed(pod, input);
        self.react(pod)
    }

    fn feed(&mut self, pod: usize, input: Input) {
        let reach = matches!(input, Input::Detect).then(|| Arc::new(self.reach(pod)));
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
            Input::Watch(state) => machine.watched(now, &state, self.store.min_in_sync),
            Input::Answer(state) => machine.answered(now, state.as_ref()),
            Input::Detect => reach.into_iter().for_each(|reach| machine.set_reach(now, reach)),
            Input::Saved(state) => {
                if Version::of(&state) > Version::of(&disk.state) {
                    disk.state = *state;
                }
                machine.saved(now, Version::of(&disk.state));
            }
            Input::DiskDone => self.finish_disk_work(pod, now),
            Input::Fetched { list, durably, .. } if can_fetch => {
                if durably && list.mark.covers > disk.flushed.mark.covers {
                    disk.flushed = list.clone();
                }
                machine.fetched(now, list);
            }
            Input::Fetched { .. } => machine.fetch_failed(now),
            Input::Write => {
                let index = machine.append(now, disk::bytes(self.rng.u64(..)));
                process.writes.extend(machine.leading().zip(index));
            }
            Input::Read => {
                let (saw, acknowledged) = (machine.log().last().index, self.history.acknowledged);
                let read = |term| PendingRead { term, at: now, saw, acknowledged };
                process.reads.extend(machine.leading().map(read));
                machine.renew_lease(now);
            }
            Input::Refresh => {
                process.is_refreshing = false;
                refresh(machine, disk, now);
            }
            Input::SwitchAttempt(attempt) => machine.saw_switch_attempt(now, attempt),
            Input::Flush => {
                let list: &List = machine.list();
                if list.mark.covers >= disk.flushed.mark.covers {
                    disk.flushed = list.clone();
                    machine.flushed(now, disk.flushed.mark.covers.index, self.rng.u8(..4) > 0);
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
                // A write that is not yet synced is on its own in the queue for a while.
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
                    process.machine.was_read(now, &read, entries.cloned().collect());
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
        if self.chance(self.weather.slow_disks) { self.within(400) } else { self.within(4) }
    }

    fn schedule_disk(&mut self, pod: usize) {
        let delay = self.disk_delay();
        self.tell(pod, delay, Input::DiskDone);
    }

    /// Does what the machine has asked for, checks it, and wakes it again if it needs that.
    pub fn react(&mut self, pod: usize) -> Verdict {
        self.check_pod(pod)?;
        let effects = self.pods[pod].process.as_mut().map(|it| it.machine.take_effects());
        for effect in effects.into_iter().flatten() {
            if self.verbose {
                println!("    {effect:?}");
            }
            self.carry_out(pod, effect)?;
        }
        let Some(process) = &mut self.pods[pod].process else { return Ok(()) };
        let machine = &process.machine;
        let is_stale = machine.list().mark.covers.index < machine.committed();
        let refresh = is_stale && machine.leading().is_some() && !process.is_refreshing;
        let tick = !process.is_ticking && !machine.is_settled();
        process.is_refreshing |= refresh;
        process.is_ticking |= tick;
        if refresh {
            let delay = self.within(500);
            self.tell(pod, delay, Input::Refresh);
        }
        if tick {
            self.tell(pod, millis(50), Input::Tick);
        }
        Ok(())
    }

    fn carry_out(&mut self, pod: usize, effect: Effect) -> Verdict {
        let Some(process) = &mut self.pods[pod].process else { return Ok(()) };
        match effect {
            Effect::Send(to, message) => self.transmit(pod, number_of(&to), message),
            Effect::Log(op) => {
                process.disk_queue.push_back(op);
                if process.disk_queue.len() == 1 {
                    self.schedule_disk(pod);
                }
            }
            Effect::Save(state) => {
                let delay = self.disk_delay();
                self.tell(pod, delay, Input::Saved(state));
            }
            Effect::Propose(proposal) => self.propose(pod, proposal),
            Effect::Fetch { list, from, durably } => {
                self.history.restores += u64::from(durably);
                let delay = self.within(if durably { 600 } else { 30 });
                self.tell(pod, delay, Input::Fetched { list, from: number_of(&from), durably });
            }
            Effect::Lead(_) => self.history.promotions += 1,
            Effect::StepDown => {}
            Effect::Failed(Failure::Diverged) if !self.weather.was_restored => {
                return Err(Violation::LostWrite(format!("pod {pod} was asked to drop an entry")));
            }
            Effect::Failed(failure) => {
                self.pods[pod].failure = Some(failure);
                if failure == Failure::DiskStalled {
                    self.crash_soon(pod, 3_000);
                }
            }
            Effect::Rebuild | Effect::Retire => {
                self.check_discard(pod)?;
                self.close(pod);
                self.pods[pod].disk = None;
                self.notify(pod);
            }
        }
        Ok(())
    }

    fn transmit(&mut self, from: usize, to: usize, message: Message) {
        if self.weather.cut[from][to] || self.chance(self.weather.loss) {
            return;
        }
        if self.chance(self.weather.repeats) {
            self.post(to, message.clone());
        }
        self.post(to, message);
    }

    fn post(&mut self, pod: usize, message: Message) {
        let limit = if self.chance(self.weather.lateness) { 2_000 } else { 2 };
        let delay = self.within(limit);
        self.after(delay, Event::Pod { pod, run: None, input: Input::Message(message) });
    }
}

/// Publishes everything that is committed, as the host does some time after each write.
fn refresh(machine: &mut Machine, disk: &Disk, now: Time) {
    let Some(covers) = machine.log().at(machine.committed()) else { return };
    if machine.leading() == Some(covers.term) {
        let manifest = disk::bytes(disk.digest_through(machine.list(), covers.index));
        machine.publish(now, covers, manifest);
    }
}
