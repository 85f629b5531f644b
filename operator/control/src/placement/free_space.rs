//! Tracks each volume's free space as the placement solver adds and removes copies.

use sakuin_cluster::AvailableSpace;

use super::{Mobility, Pod, Shard};

/// A pod that has not reported its volume is assumed to have room.
pub(super) struct FreeSpace {
    rooms: Vec<Option<AvailableSpace>>,
    /// The bytes that are to leave each pod. They do not count as free until they have left.
    leaving: Vec<u64>,
}

impl FreeSpace {
    pub fn new(pods: &[Pod<'_>]) -> Self {
        Self { rooms: pods.iter().map(|pod| pod.room).collect(), leaving: vec![0; pods.len()] }
    }

    pub fn takes(&self, shard: &Shard, pod: usize) -> bool {
        self.rooms[pod].is_none_or(|room| room.fits_with_headroom(extra_bytes(shard, pod)))
    }

    pub fn fits(&self, shard: &Shard, pod: usize) -> bool {
        self.rooms[pod].is_none_or(|room| room.fits(extra_bytes(shard, pod)))
    }

    pub fn free(&self, pod: usize) -> u64 {
        self.rooms[pod].map_or(u64::MAX, |room| room.free())
    }

    pub fn is_low(&self, pod: usize) -> bool {
        self.rooms[pod].is_some_and(|room| room.is_low(self.leaving[pod]))
    }

    pub fn add(&mut self, shard: &Shard, pod: usize) {
        self.rooms[pod].iter_mut().for_each(|room| room.reserve(extra_bytes(shard, pod)));
    }

    pub fn remove(&mut self, shard: &Shard, pod: usize) {
        self.rooms[pod].iter_mut().for_each(|room| room.unreserve(extra_bytes(shard, pod)));
        if is_there(shard, pod) {
            self.leaving[pod] = self.leaving[pod].saturating_add(shard.bytes);
        }
    }
}

fn is_there(shard: &Shard, pod: usize) -> bool {
    shard.mobility != Mobility::Empty && shard.current.contains(&pod)
}

fn extra_bytes(shard: &Shard, pod: usize) -> u64 {
    if is_there(shard, pod) { 0 } else { shard.bytes }
}
