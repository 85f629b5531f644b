//! The shard placement solver: decides which pods hold each shard's copies, and rebalances them.
//!
//! No two copies of a shard share a pod or a host. Within that rule the goals are, in order: to
//! spread a shard's copies over zones, an index's copies over pods, and the total weight over pods.
//! The solver keeps what is placed, adds missing copies, and then makes only moves that improve on
//! those goals. So it terminates, and solving its own result changes nothing.
//!
//! Disk space comes before all that: a copy moves only to a volume that keeps its headroom, and
//! moves off one that is nearly full.

mod free_space;
mod load;
mod primaries;
#[cfg(test)]
mod tests;

use std::{cmp::Reverse, collections::HashMap};

use sakuin_cluster::{AvailableSpace, min_in_sync};

use self::{free_space::FreeSpace, load::Load};

/// A fixed weight added to each copy's bytes, so that small copies are spread by their number.
const COPY_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct Pod<'a> {
    pub host: Option<&'a str>,
    pub zone: Option<&'a str>,
    pub eligibility: Eligibility,
    pub availability: Availability,
    /// The volume's free space, after the current copies of every shard that is not `Empty`.
    pub room: Option<AvailableSpace>,
}

/// Whether a pod may receive and keep copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eligibility {
    Eligible,
    /// It may soon be evicted. It gets copies only as a last resort, and keeps only those that
    /// their shards can do without.
    Avoided,
    /// It is being drained, and keeps only the copies that no other pod can take.
    Draining,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    Up,
    /// Down for less than `rebuildAfterSeconds`. It keeps its copies, and gets no more.
    Down,
    /// Down for longer. It keeps only the copies that no other pod can take.
    Lost,
}

#[derive(Clone, Debug)]
pub struct Shard {
    pub index: usize,
    pub copies: usize,
    pub bytes: u64,
    /// The pods that have a copy now, as positions in the list of pods, the most preferred first.
    pub current: Vec<usize>,
    pub mobility: Mobility,
    /// Whether it is a target shard of a reshard. Such a shard is assigned all its copies even
    /// without disk space, and then waits for space, so that the index never switches to fewer
    /// copies.
    pub is_reshard_target: bool,
}

/// How freely a shard's copies may be moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mobility {
    /// Has no data yet, so it moves at no cost.
    Empty,
    /// May be moved for balance.
    Movable,
    /// Gets the copies that it lacks, but is not moved for balance.
    Busy,
    /// Must stay as it is: the cluster is paused, or there is no in-sync copy to build from and
    /// every stale one may be needed.
    Frozen,
}

impl Shard {
    fn weight(&self) -> u64 {
        COPY_BYTES + self.bytes.min(1 << 44)
    }

    /// How many of its copies can be lost at once while it still takes writes.
    fn spare_copies(&self) -> usize {
        self.copies.saturating_sub(min_in_sync(self.copies.saturating_sub(1) as u32))
    }
}

/// Returns each shard's pods, the preferred primary first. It makes at most `moves` rebalancing
/// moves that copy data.
pub fn solve(pods: &[Pod<'_>], shards: &[Shard], mut moves: usize) -> Vec<Vec<usize>> {
    let mut solver = Solver::new(pods);
    let mut targets: Vec<_> = shards.iter().map(|shard| solver.keep(shard)).collect();
    for (shard, target) in shards.iter().zip(&mut targets) {
        solver.fill(shard, target);
    }
    solver.move_off_full_volumes(shards, &mut targets);
    // Moves that copy no data come first, so that data moves only for what they cannot balance.
    solver.balance(shards, &mut targets, &mut 0);
    solver.balance(shards, &mut targets, &mut moves);
    for (shard, target) in shards.iter().zip(&mut targets) {
        if target.iter().all(|pod| shard.current.contains(pod)) {
            // Reordering the same pods would cause a needless write, and perhaps a change of
            // primary.
            target.sort_by_key(|pod| shard.current.iter().position(|old| old == pod));
        }
    }
    primaries::assign(pods, shards, &mut targets);
    targets
}

struct Solver<'a> {
    pods: &'a [Pod<'a>],
    /// Each pod's host and zone as numbers, since they are compared millions of times.
    topology: Vec<(Option<usize>, Option<usize>)>,
    /// The pods that are up and take copies.
    eligible: Vec<usize>,
    load: Load,
    space: FreeSpace,
}

impl<'a> Solver<'a> {
    fn new(pods: &'a [Pod<'a>]) -> Self {
        let mut numbers = HashMap::new();
        let mut number = |name: &'a str| {
            let next = numbers.len();
            *numbers.entry(name).or_insert(next)
        };
        let topology =
            pods.iter().map(|pod| (pod.host.map(&mut number), pod.zone.map(&mut number)));
        let is_eligible = |&pod: &usize| {
            (pods[pod].availability, pods[pod].eligibility)
                == (Availability::Up, Eligibility::Eligible)
        };
        let eligible = (0..pods.len()).filter(is_eligible).collect();
        Self {
            pods,
            topology: topology.collect(),
            eligible,
            load: Load::new(pods.len()),
            space: FreeSpace::new(pods),
        }
    }

    fn keep(&mut self, shard: &Shard) -> Vec<usize> {
        let mut target: Vec<usize> = Vec::new();
        for &pod in &shard.current {
            let has_data = shard.mobility != Mobility::Empty;
            let avoided =
                target.iter().filter(|&&it| self.pods[it].eligibility == Eligibility::Avoided);
            let is_eligible = match self.pods[pod].eligibility {
                Eligibility::Eligible => true,
                Eligibility::Avoided => has_data && avoided.count() < shard.spare_copies(),
                Eligibility::Draining => false,
            };
            let is_there = match self.pods[pod].availability {
                Availability::Up => true,
                Availability::Down => has_data,
                Availability::Lost => false,
            };
            let fits = target.len() < shard.copies
                && self.is_on_other_host(pod, &target)
                && (has_data || self.space.takes(shard, pod));
            if shard.mobility == Mobility::Frozen || (is_eligible && is_there && fits) {
                self.add(shard, &mut target, pod);
            }
        }
        target
    }

    fn fill(&mut self, shard: &Shard, target: &mut Vec<usize>) {
        while shard.mobility != Mobility::Frozen && target.len() < shard.copies {
            let best = self.best_pod(shard, target).or_else(|| self.last_resort(shard, target));
            let Some(pod) = best else { break };
            self.add(shard, target, pod);
        }
        for &pod in shard.current.iter().filter(|pod| !target.contains(pod)) {
            if shard.mobility != Mobility::Empty {
                self.space.remove(shard, pod);
            }
        }
    }

    fn add(&mut self, shard: &Shard, target: &mut Vec<usize>, pod: usize) {
        target.push(pod);
        self.load.add(shard.index, pod, shard.weight());
        // A copy that does not fit will not be built, so it reserves no space.
        if self.space.fits(shard, pod) {
            self.space.add(shard, pod);
        }
    }

    fn move_copy(&mut self, shard: &Shard, copy: &mut usize, to: usize) {
        let from = std::mem::replace(copy, to);
        self.load.move_copy(shard.index, from, to, shard.weight());
        self.space.remove(shard, from);
        self.space.add(shard, to);
    }

    fn best_pod(&self, shard: &Shard, others: &[usize]) -> Option<usize> {
        let load = self.load.on(shard.index);
        let apart = self.eligible.iter().copied().filter(|&pod| self.is_on_other_host(pod, others));
        let with_space = apart.filter(|&pod| self.space.takes(shard, pod));
        with_space.min_by_key(|&pod| (self.copies_in_zone(pod, others), load(pod)))
    }

    /// When no eligible pod has room, tries in order: a pod that already has the copy, an avoided
    /// pod, and a volume's headroom.
    fn last_resort(&self, shard: &Shard, others: &[usize]) -> Option<usize> {
        let with_data = shard.current.iter().copied().filter(|_| shard.mobility != Mobility::Empty);
        let up = (0..self.pods.len()).filter(|&pod| {
            let Pod { availability, eligibility, .. } = self.pods[pod];
            availability == Availability::Up && eligibility != Eligibility::Draining
        });
        let avoided = up.clone().filter(|&pod| self.space.takes(shard, pod));
        with_data.chain(avoided).find(|&pod| self.is_on_other_host(pod, others)).or_else(|| {
            // A new index starts even on a full volume, so that its writes get an error that says
            // so.
            let is_first =
                shard.mobility == Mobility::Empty && others.is_empty() && shard.bytes == 0;
            let fits = |pod| self.space.fits(shard, pod);
            let possible = up.filter(|&pod| {
                self.is_on_other_host(pod, others)
                    && (fits(pod) || is_first || shard.is_reshard_target)
            });
            possible.min_by_key(|&pod| {
                (!fits(pod), !shard.current.contains(&pod), Reverse(self.space.free(pod)))
            })
        })
    }

    /// Moves copies off each nearly full volume, the largest first, until it has enough space.
    fn move_off_full_volumes(&mut self, shards: &[Shard], targets: &mut [Vec<usize>]) {
        for from in 0..self.pods.len() {
            if self.pods[from].availability != Availability::Up || !self.space.is_low(from) {
                continue;
            }
            let mut movable: Vec<_> = (shards.iter().zip(&mut *targets))
                .filter(|(it, _)| matches!(it.mobility, Mobility::Movable | Mobility::Busy))
                .filter(|(it, _)| !it.is_reshard_target && it.current.contains(&from))
                .collect();
            movable.sort_by_key(|(shard, _)| Reverse(shard.bytes));
            for (shard, target) in movable {
                if self.space.is_low(from)
                    && let Some(to) = self.best_pod(shard, target)
                    && let Some(copy) = target.iter_mut().find(|pod| **pod == from)
                {
                    self.move_copy(shard, copy, to);
                }
            }
        }
    }

    fn is_on_other_host(&self, pod: usize, others: &[usize]) -> bool {
        let (host, _) = self.topology[pod];
        others
            .iter()
            .all(|&other| other != pod && (host.is_none() || self.topology[other].0 != host))
    }

    /// How many of the shard's other copies are in the pod's zone.
    fn copies_in_zone(&self, pod: usize, others: &[usize]) -> usize {
        let (_, zone) = self.topology[pod];
        others.iter().filter(|&&other| zone.is_some() && self.topology[other].1 == zone).count()
    }

    fn balance(&mut self, shards: &[Shard], targets: &mut [Vec<usize>], moves: &mut usize) {
        let mut improved = true;
        while std::mem::take(&mut improved) {
            let mean = self.load.mean(&self.eligible);
            for (shard, target) in shards.iter().zip(&mut *targets) {
                for slot in 0..target.len() {
                    let from = target[slot];
                    let is_free =
                        shard.mobility == Mobility::Empty || !shard.current.contains(&from);
                    if !is_free && (shard.mobility != Mobility::Movable || *moves == 0) {
                        continue;
                    }
                    let Some(to) = self.better_pod(shard, target, from, is_free, mean) else {
                        continue;
                    };
                    self.move_copy(shard, &mut target[slot], to);
                    *moves -= usize::from(!is_free);
                    improved = true;
                }
            }
        }
    }

    fn better_pod(
        &self,
        shard: &Shard,
        target: &[usize],
        from: usize,
        is_free: bool,
        mean: u64,
    ) -> Option<usize> {
        let others: Vec<_> = target.iter().copied().filter(|&pod| pod != from).collect();
        let ((of_index, total), here) =
            (self.load.on(shard.index)(from), self.copies_in_zone(from, &others));
        // A pod that gave up more than its excess would be refilled from the others.
        if here == 0 && of_index <= 1 && total <= mean {
            return None;
        }
        let to = self.best_pod(shard, &others)?;
        // Data moves only for a large imbalance. So deleting a small index reshuffles no others,
        // and a pod that has given up one large copy is not refilled, unless with very small ones.
        let tolerated = (mean / 10).min(shard.bytes.saturating_mul(100));
        let wide = (COPY_BYTES * 3 / 2).max(shard.weight() / 2).max(tolerated);
        let slack = if is_free { 0 } else { wide };
        let gap = if total > mean { shard.weight() + slack } else { u64::MAX };
        let there = self.copies_in_zone(to, &others);
        (there < here || (there == here && self.load.improves_balance(shard.index, from, to, gap)))
            .then_some(to)
    }
}
