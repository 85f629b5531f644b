//! The shard placement solver: decides which pods hold each shard's copies, and rebalances them.
//!
//! No two copies of a shard share a pod or a host. Within that rule the goals are, in order: to
//! spread a shard's copies over zones, an index's copies over pods, and the total weight over pods.
//! The solver keeps what is placed, adds missing copies, and then makes only moves that improve on
//! those goals. So it terminates, and solving its own result changes nothing.
//!
//! Disk space comes before all that: a copy moves only to a volume that keeps its headroom, and
//! moves off one that is nearly full.

mod load;
mod primaries;
mod room;
#[cfg(test)]
mod tests;

use std::{cmp::Reverse, collections::HashMap};

use sakuin_cluster::{Room, min_in_sync};

use self::{load::Load, room::Rooms};

/// A fixed weight added to each copy's bytes, so that small copies are spread by their number.
const COPY_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct Pod<'a> {
    pub host: Option<&'a str>,
    pub zone: Option<&'a str>,
    pub welcome: Welcome,
    pub availability: Availability,
    /// The volume's free space, after the current copies of every shard that is not `Empty`.
    pub room: Option<Room>,
}

/// Whether a pod may receive and keep copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Welcome {
    Open,
    /// It may soon be evicted. It gets copies only as a last resort, and keeps only those that
    /// their shards can do without.
    Shunned,
    /// It is being drained, and keeps only the copies that no other pod can take.
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    Up,
    /// Down for less than `rebuildAfterSeconds`. It keeps its copies, and gets no more.
    Away,
    /// Down for longer. It keeps only the copies that no other pod can take.
    Gone,
}

#[derive(Clone, Debug)]
pub struct Shard {
    pub index: usize,
    pub copies: usize,
    pub bytes: u64,
    /// The pods that have a copy now, as positions in the list of pods, the most preferred first.
    pub current: Vec<usize>,
    pub freedom: Freedom,
    /// Whether it is a target shard of a reshard. Such a shard is assigned all its copies even
    /// without disk space, and then waits for space, so that the index never switches to fewer
    /// copies.
    pub is_heir: bool,
}

/// How freely a shard's copies may be moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freedom {
    /// Has no data yet, so it moves at no cost.
    Empty,
    /// May be moved for balance.
    Settled,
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
    solver.relieve(shards, &mut targets);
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
    primaries::arrange(pods, shards, &mut targets);
    targets
}

struct Solver<'a> {
    pods: &'a [Pod<'a>],
    /// Each pod's host and zone as numbers, since they are compared millions of times.
    places: Vec<(Option<usize>, Option<usize>)>,
    /// The pods that are up and take copies.
    open: Vec<usize>,
    load: Load,
    rooms: Rooms,
}

impl<'a> Solver<'a> {
    fn new(pods: &'a [Pod<'a>]) -> Self {
        let mut numbers = HashMap::new();
        let mut number = |name: &'a str| {
            let next = numbers.len();
            *numbers.entry(name).or_insert(next)
        };
        let places = pods.iter().map(|pod| (pod.host.map(&mut number), pod.zone.map(&mut number)));
        let is_open = |&pod: &usize| {
            (pods[pod].availability, pods[pod].welcome) == (Availability::Up, Welcome::Open)
        };
        let open = (0..pods.len()).filter(is_open).collect();
        Self {
            pods,
            places: places.collect(),
            open,
            load: Load::new(pods.len()),
            rooms: Rooms::new(pods),
        }
    }

    fn keep(&mut self, shard: &Shard) -> Vec<usize> {
        let mut target: Vec<usize> = Vec::new();
        for &pod in &shard.current {
            let has_data = shard.freedom != Freedom::Empty;
            let shunned = target.iter().filter(|&&it| self.pods[it].welcome == Welcome::Shunned);
            let is_welcome = match self.pods[pod].welcome {
                Welcome::Open => true,
                Welcome::Shunned => has_data && shunned.count() < shard.spare_copies(),
                Welcome::Closed => false,
            };
            let is_there = match self.pods[pod].availability {
                Availability::Up => true,
                Availability::Away => has_data,
                Availability::Gone => false,
            };
            let fits = target.len() < shard.copies
                && self.is_apart(pod, &target)
                && (has_data || self.rooms.takes(shard, pod));
            if shard.freedom == Freedom::Frozen || (is_welcome && is_there && fits) {
                self.add(shard, &mut target, pod);
            }
        }
        target
    }

    fn fill(&mut self, shard: &Shard, target: &mut Vec<usize>) {
        while shard.freedom != Freedom::Frozen && target.len() < shard.copies {
            let best = self.best_pod(shard, target).or_else(|| self.last_resort(shard, target));
            let Some(pod) = best else { break };
            self.add(shard, target, pod);
        }
        for &pod in shard.current.iter().filter(|pod| !target.contains(pod)) {
            if shard.freedom != Freedom::Empty {
                self.rooms.remove(shard, pod);
            }
        }
    }

    fn add(&mut self, shard: &Shard, target: &mut Vec<usize>, pod: usize) {
        target.push(pod);
        self.load.add(shard.index, pod, shard.weight());
        // A copy that does not fit will not be built, so it reserves no space.
        if self.rooms.fits(shard, pod) {
            self.rooms.add(shard, pod);
        }
    }

    fn shift(&mut self, shard: &Shard, copy: &mut usize, to: usize) {
        let from = std::mem::replace(copy, to);
        self.load.shift(shard.index, from, to, shard.weight());
        self.rooms.remove(shard, from);
        self.rooms.add(shard, to);
    }

    fn best_pod(&self, shard: &Shard, others: &[usize]) -> Option<usize> {
        let load = self.load.on(shard.index);
        let apart = self.open.iter().copied().filter(|&pod| self.is_apart(pod, others));
        let roomy = apart.filter(|&pod| self.rooms.takes(shard, pod));
        roomy.min_by_key(|&pod| (self.crowding(pod, others), load(pod)))
    }

    /// When no eligible pod has room, tries in order: a pod that already has the copy, an avoided
    /// pod, and a volume's headroom.
    fn last_resort(&self, shard: &Shard, others: &[usize]) -> Option<usize> {
        let with_data = shard.current.iter().copied().filter(|_| shard.freedom != Freedom::Empty);
        let up = (0..self.pods.len()).filter(|&pod| {
            let Pod { availability, welcome, .. } = self.pods[pod];
            availability == Availability::Up && welcome != Welcome::Closed
        });
        let shunned = up.clone().filter(|&pod| self.rooms.takes(shard, pod));
        with_data.chain(shunned).find(|&pod| self.is_apart(pod, others)).or_else(|| {
            // A new index starts even on a full volume, so that its writes get an error that says
            // so.
            let is_first = shard.freedom == Freedom::Empty && others.is_empty() && shard.bytes == 0;
            let fits = |pod| self.rooms.fits(shard, pod);
            let able = up.filter(|&pod| {
                self.is_apart(pod, others) && (fits(pod) || is_first || shard.is_heir)
            });
            able.min_by_key(|&pod| {
                (!fits(pod), !shard.current.contains(&pod), Reverse(self.rooms.free(pod)))
            })
        })
    }

    /// Moves copies off each nearly full volume, the largest first, until it has enough space.
    fn relieve(&mut self, shards: &[Shard], targets: &mut [Vec<usize>]) {
        for from in 0..self.pods.len() {
            if self.pods[from].availability != Availability::Up || !self.rooms.is_low(from) {
                continue;
            }
            let mut movable: Vec<_> = (shards.iter().zip(&mut *targets))
                .filter(|(it, _)| matches!(it.freedom, Freedom::Settled | Freedom::Busy))
                .filter(|(it, _)| !it.is_heir && it.current.contains(&from))
                .collect();
            movable.sort_by_key(|(shard, _)| Reverse(shard.bytes));
            for (shard, target) in movable {
                if self.rooms.is_low(from)
                    && let Some(to) = self.best_pod(shard, target)
                    && let Some(copy) = target.iter_mut().find(|pod| **pod == from)
                {
                    self.shift(shard, copy, to);
                }
            }
        }
    }

    fn is_apart(&self, pod: usize, others: &[usize]) -> bool {
        let (host, _) = self.places[pod];
        others.iter().all(|&other| other != pod && (host.is_none() || self.places[other].0 != host))
    }

    /// How many of the shard's other copies are in the pod's zone.
    fn crowding(&self, pod: usize, others: &[usize]) -> usize {
        let (_, zone) = self.places[pod];
        others.iter().filter(|&&other| zone.is_some() && self.places[other].1 == zone).count()
    }

    fn balance(&mut self, shards: &[Shard], targets: &mut [Vec<usize>], moves: &mut usize) {
        let mut improved = true;
        while std::mem::take(&mut improved) {
            let mean = self.load.mean(&self.open);
            for (shard, target) in shards.iter().zip(&mut *targets) {
                for slot in 0..target.len() {
                    let from = target[slot];
                    let is_free = shard.freedom == Freedom::Empty || !shard.current.contains(&from);
                    if !is_free && (shard.freedom != Freedom::Settled || *moves == 0) {
                        continue;
                    }
                    let Some(to) = self.better_pod(shard, target, from, is_free, mean) else {
                        continue;
                    };
                    self.shift(shard, &mut target[slot], to);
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
            (self.load.on(shard.index)(from), self.crowding(from, &others));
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
        let there = self.crowding(to, &others);
        (there < here || (there == here && self.load.is_evened(shard.index, from, to, gap)))
            .then_some(to)
    }
}
