//! Fault injection for the simulation: rolls a pod's volume back to an earlier volume snapshot.

use super::{CheckResult, Simulation, pod::Pod};
use crate::LogIndex;

impl Pod {
    pub fn is_rolled_back(&self) -> bool {
        self.disk.as_ref().is_some_and(|disk| disk.is_rolled_back)
    }
}

impl Simulation {
    /// Occasionally replaces each pod's volume snapshot, so that their ages vary.
    pub fn take_volume_snapshots(&mut self) {
        for pod in 0..self.pods.len() {
            if self.pods[pod].volume_snapshot.is_none() || self.chance(20) {
                self.take_volume_snapshot(pod);
            }
        }
    }

    pub fn take_volume_snapshot(&mut self, pod: usize) {
        let pod = &mut self.pods[pod];
        pod.volume_snapshot = pod.disk.clone();
        pod.volume_snapshot.iter_mut().for_each(|disk| disk.crash(&mut self.rng));
    }

    /// Stops the pod, or the whole cluster, and starts it again from the snapshot.
    pub fn roll_back(&mut self, pod: usize) {
        if !self.can_lose_copy(pod) || self.now < self.faults.long_outage_until {
            return;
        }
        let stopped = if self.rng.bool() { 0..self.pods.len() } else { pod..pod + 1 };
        stopped.for_each(|pod| self.crash_for_a_while(pod));
        self.restore_volume_snapshot(pod);
    }

    pub fn restore_volume_snapshot(&mut self, pod: usize) {
        let Some(mut disk) = self.pods[pod].volume_snapshot.clone() else { return };
        let is_in_sync = self.store.state.in_sync.contains(&disk.copy);
        let has_lost = is_in_sync && !self.history.is_durable_on(&disk, LogIndex(0));
        self.history.rollbacks += u64::from(has_lost);
        if self.verbose {
            println!("pod {pod} is rolled back to {:?} in {:?}", disk.last(), self.store.state);
        }
        disk.is_rolled_back = true;
        self.pods[pod].disk = Some(disk);
    }

    /// A rolled-back copy has every committed entry again by the time that it trusts its log.
    pub fn check_rolled_back_copy(&mut self, pod: usize) -> CheckResult {
        let Pod { process: Some(process), disk: Some(disk), .. } = &mut self.pods[pod] else {
            return Ok(());
        };
        if !disk.is_rolled_back || !process.machine.has_checked_log() {
            return Ok(());
        }
        disk.is_rolled_back = false;
        self.check_in_sync_copies()
    }
}
