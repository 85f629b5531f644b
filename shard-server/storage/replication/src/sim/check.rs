//! The invariants that the simulation checks: no acknowledged write is lost, reads are
//! linearizable, and searches see only committed writes.

use sakuin_cluster::CopyRef;

use super::{
    CheckResult, Input, Simulation, Violation,
    disk::{Disk, digest, number},
    pod::{Pod, number_of},
};
use crate::{Entry, LogIndex, PublishedList};

/// Every entry that any primary has committed, and the run's counters.
#[derive(Default)]
pub struct History {
    /// Each entry, with the digest of the log up to it.
    pub entries: Vec<(Entry, u64)>,
    /// The last entry that a client was told is safe.
    pub acknowledged: LogIndex,
    pub writes: u64,
    pub reads: u64,
    pub faults: u64,
    pub promotions: u64,
    pub file_recoveries: u64,
    /// Rollbacks that took committed entries from an in-sync copy.
    pub rollbacks: u64,
}

impl History {
    pub fn end(&self) -> LogIndex {
        LogIndex(self.entries.len() as u64)
    }

    fn get(&self, index: LogIndex) -> Option<&(Entry, u64)> {
        self.entries.get(index.0.checked_sub(1)? as usize)
    }

    fn record(&mut self, entry: &Entry) -> CheckResult {
        match self.get(entry.position.index) {
            Some((known, _)) if known == entry => {}
            Some((known, _)) => {
                return Err(Violation::LostWrite(format!(
                    "{known:?} was committed, and now {entry:?}"
                )));
            }
            None => {
                let before = self.entries.last().map_or(0, |(_, digest)| *digest);
                self.entries.push((entry.clone(), digest(before, entry)));
            }
        }
        Ok(())
    }

    fn agrees_with(&self, list: &PublishedList) -> bool {
        let index = list.version.covers.index;
        index == LogIndex(0) || self.get(index).is_some_and(|(_, it)| *it == number(&list.contents))
    }

    /// Whether a crash now would leave the disk with every committed entry from `from` on.
    pub fn is_durable_on(&self, disk: &Disk, from: LogIndex) -> bool {
        let from = from.max(disk.flushed.version.covers.index);
        let Some(expected) = self.entries.get(from.0 as usize..).filter(|rest| !rest.is_empty())
        else {
            return self.agrees_with(&disk.flushed);
        };
        disk.synced >= self.end()
            && self.agrees_with(&disk.flushed)
            && expected.iter().zip(disk.after(from)).all(|((expected, _), held)| expected == held)
    }
}

impl Simulation {
    /// Runs after each input to a machine.
    pub fn check_pod(&mut self, pod: usize) -> CheckResult {
        self.check_rolled_back_copy(pod)?;
        let end = self.history.end();
        self.check_commits(pod)?;
        if self.history.end() > end {
            self.check_durable_after(end)?;
        }
        self.check_reads(pod)?;
        self.check_list(pod)
    }

    /// Primaries never disagree about a committed entry.
    fn check_commits(&mut self, pod: usize) -> CheckResult {
        let Pod { process: Some(process), disk: Some(disk), .. } = &mut self.pods[pod] else {
            return Ok(());
        };
        let Some(term) = process.machine.primary_term() else { return Ok(()) };
        let committed = process.machine.committed();
        if process.machine.log().at(committed).is_none_or(|last| last.term != term) {
            return Ok(());
        }
        let unchecked = disk.after(process.checked.max(disk.base.index)).iter();
        for entry in unchecked.take_while(|entry| entry.position.index <= committed) {
            self.history.record(entry)?;
        }
        process.checked = committed;
        while let Some((of, index)) =
            process.writes.pop_front_if(|it| it.0 != term || it.1 <= committed)
        {
            if of == term {
                self.history.writes += 1;
                self.history.acknowledged = self.history.acknowledged.max(index);
            }
        }
        Ok(())
    }

    pub fn check_in_sync_copies(&self) -> CheckResult {
        self.check_durable_after(LogIndex(0))
    }

    /// No acknowledged write is lost, whichever in-sync copy is promoted and whenever it crashes.
    fn check_durable_after(&self, from: LogIndex) -> CheckResult {
        if self.faults.was_restored {
            return Ok(());
        }
        let mut disks = self.store.state.in_sync.iter().filter_map(|copy| self.disk_of(copy));
        match disks.find(|disk| !self.history.is_durable_on(disk, from)) {
            Some(disk) => {
                Err(Violation::LostWrite(format!("in-sync {:?} lacks an entry", disk.copy)))
            }
            None => Ok(()),
        }
    }

    /// The copy's disk, unless it has been wiped or rolled back.
    pub fn disk_of(&self, copy: &CopyRef) -> Option<&Disk> {
        self.unwiped_disk_of(copy).filter(|disk| !disk.is_rolled_back)
    }

    fn unwiped_disk_of(&self, copy: &CopyRef) -> Option<&Disk> {
        self.pods[number_of(&copy.pod)].disk.as_ref().filter(|disk| disk.copy == *copy)
    }

    /// A real-time read sees every write that was acknowledged before it.
    fn check_reads(&mut self, pod: usize) -> CheckResult {
        let Some(process) = &mut self.pods[pod].process else { return Ok(()) };
        let machine = &process.machine;
        process.reads.retain(|read| Some(read.term) == machine.primary_term());
        let is_answered = |read: &mut super::pod::PendingRead| {
            machine.committed() >= read.saw && read.at < machine.lease_until()
        };
        for read in process.reads.extract_if(.., is_answered) {
            self.history.reads += 1;
            if read.saw < read.acknowledged {
                return Err(Violation::WrongRead(format!(
                    "pod {pod} read {:?} after {:?}",
                    read.saw, read.acknowledged
                )));
            }
        }
        Ok(())
    }

    /// Searches see only committed writes, and a copy's list never goes back.
    fn check_list(&mut self, pod: usize) -> CheckResult {
        let Some(process) = &mut self.pods[pod].process else { return Ok(()) };
        let list = process.machine.list();
        if list.version == process.last_list || !process.machine.is_serving() {
            return Ok(());
        }
        if list.version < process.last_list || !self.history.agrees_with(list) {
            return Err(Violation::WrongRead(format!(
                "pod {pod} shows {list:?} after {:?}",
                process.last_list
            )));
        }
        process.last_list = list.version;
        if self.rng.u8(..3) == 0 {
            let delay = self.random_delay(200);
            self.schedule_input(pod, delay, Input::Flush);
        }
        Ok(())
    }

    /// The last in-sync copy is never discarded.
    pub fn check_discard(&self, pod: usize) -> CheckResult {
        let mut others = self.store.state.in_sync.iter().filter(|it| number_of(&it.pod) != pod);
        // One that was rolled back may have caught up, and crashed before it could say so.
        let is_complete = |copy: &CopyRef| {
            let disk = self.unwiped_disk_of(copy);
            disk.is_some_and(|it| !it.is_rolled_back || self.history.is_durable_on(it, LogIndex(0)))
        };
        if self.history.entries.is_empty() || others.any(is_complete) {
            return Ok(());
        }
        Err(Violation::LostWrite(format!(
            "pod {pod} discarded the last copy: {:?}",
            self.store.state
        )))
    }

    /// Exactly the assigned pods hold copies, all in sync and searching every committed write.
    pub fn check_quiescent(&self) -> CheckResult {
        self.check_in_sync_copies()?;
        let state = &self.store.state;
        if state.primary_pod() != state.assigned.first()
            || state.in_sync.len() != state.assigned.len()
        {
            return Err(Violation::Stuck(format!("the shard is not where it belongs: {state:?}")));
        }
        for pod in &self.pods {
            let is_right = match pod.machine() {
                None => !state.assigned.contains(&pod.name),
                Some(machine) => {
                    machine.is_serving()
                        && state.in_sync.contains(machine.copy())
                        && crate::StateVersion::of(machine.state()) == self.version()
                        && machine.list().version.covers.index == self.history.end()
                }
            };
            if !is_right {
                return Err(Violation::Stuck(format!(
                    "pod {} is quiescent as {:?} in {state:?}",
                    pod.name,
                    pod.machine()
                )));
            }
        }
        Ok(())
    }
}
