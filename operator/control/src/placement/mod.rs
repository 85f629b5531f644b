//! Decides which pods hold each shard's copies.
//!
//! No two copies of a shard share a pod or a host. Within that rule, and in this order, a shard's
//! copies spread over zones, an index's over pods, and all copies over pods. The solver keeps what
//! is placed, fills the gaps, and then makes only moves that improve on that order, so it ends,
//! and solving its own answer changes nothing.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

/// A copy with data moves to even out all copies only across a gap this wide, so that deleting a
/// small index does not shuffle the others.
const WORTHWHILE_GAP: usize = 3;

#[derive(Clone, Debug)]
pub(crate) struct Pod<'a> {
    pub host: Option<&'a str>,
    pub zone: Option<&'a str>,
    pub cordoned: bool,
    pub availability: Availability,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Availability {
    Up,
    /// Keeps its copies, and gets no more.
    Away,
    /// Keeps only the copies that no other pod can take.
    Gone,
}

#[derive(Clone, Debug)]
pub(crate) struct Shard {
    pub index: usize,
    pub copies: usize,
    /// Positions in the list of pods, the most wanted first.
    pub current: Vec<usize>,
    pub freedom: Freedom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Freedom {
    /// Has no data yet, so it moves at no cost.
    Empty,
    /// May be moved for balance.
    Settled,
    /// Gets the copies that it lacks, but is not moved for balance.
    Busy,
    /// Has no copy to make others from, and every stale one may be needed.
    Frozen,
}

/// Each shard's pods, the preferred primary first. At most `moves` settled shards are moved.
pub(crate) fn solve(pods: &[Pod<'_>], shards: &[Shard], mut moves: usize) -> Vec<Vec<usize>> {
    let mut solver = Solver { pods, load: Load::default() };
    let mut targets: Vec<_> = shards.iter().map(|shard| solver.keep(shard)).collect();
    for (shard, target) in shards.iter().zip(&mut targets) {
        solver.fill(shard, target);
    }
    // Free moves come first, so that no data moves for a balance that they can reach.
    solver.balance(shards, &mut targets, &mut 0);
    solver.balance(shards, &mut targets, &mut moves);
    for (shard, target) in shards.iter().zip(&mut targets) {
        if target.iter().all(|pod| shard.current.contains(pod)) {
            // The same pods in another order would be a write, and perhaps a handover, for nothing.
            target.sort_by_key(|pod| shard.current.iter().position(|old| old == pod));
        }
    }
    let mut primaries = choose_primaries(shards, &mut targets);
    while balance_primaries(pods, shards, &mut targets, &mut primaries) {}
    targets
}

/// Counts copies, or primaries.
#[derive(Default)]
struct Load {
    of_index: HashMap<usize, Vec<usize>>,
    total: Vec<usize>,
}

impl Load {
    /// The pod's count within the index, and over all indices.
    fn on(&self, index: usize) -> impl Fn(usize) -> (usize, usize) {
        let of_index = self.of_index.get(&index).map_or(&[][..], Vec::as_slice);
        move |pod| {
            (of_index.get(pod).copied().unwrap_or(0), self.total.get(pod).copied().unwrap_or(0))
        }
    }

    /// Whether a move evens out the index, or leaves that as it is and closes a gap in the totals.
    fn is_evened(&self, index: usize, from: usize, to: usize, gap: usize) -> bool {
        let load = self.on(index);
        let (of_index, total) = load(to);
        (of_index + 1, total + gap - 1) < load(from)
    }

    fn change(&mut self, index: usize, pod: usize, by: isize) {
        for counts in [self.of_index.entry(index).or_default(), &mut self.total] {
            counts.resize(counts.len().max(pod + 1), 0);
            counts[pod] = counts[pod].saturating_add_signed(by);
        }
    }
}

struct Solver<'a> {
    pods: &'a [Pod<'a>],
    load: Load,
}

impl Solver<'_> {
    fn keep(&mut self, shard: &Shard) -> Vec<usize> {
        let mut target = Vec::new();
        for &pod in &shard.current {
            let may_stay = match self.pods[pod].availability {
                Availability::Up => self.is_open_to(shard, pod),
                Availability::Away => shard.freedom != Freedom::Empty,
                Availability::Gone => false,
            };
            if shard.freedom == Freedom::Frozen
                || (may_stay && target.len() < shard.copies && self.is_apart(pod, &target))
            {
                self.add(shard, &mut target, pod);
            }
        }
        target
    }

    fn fill(&mut self, shard: &Shard, target: &mut Vec<usize>) {
        while shard.freedom != Freedom::Frozen && target.len() < shard.copies {
            let best = self.best_pod(shard, target).or_else(|| self.last_resort(shard, target));
            let Some(pod) = best else { return };
            self.add(shard, target, pod);
        }
    }

    fn add(&mut self, shard: &Shard, target: &mut Vec<usize>, pod: usize) {
        target.push(pod);
        self.load.change(shard.index, pod, 1);
    }

    fn best_pod(&self, shard: &Shard, others: &[usize]) -> Option<usize> {
        let load = self.load.on(shard.index);
        (0..self.pods.len())
            .filter(|&pod| self.is_open_to(shard, pod) && self.is_apart(pod, others))
            .min_by_key(|&pod| (self.crowding(pod, others), load(pod)))
    }

    /// Where the copy already is, or else a cordoned pod, is better than nowhere.
    fn last_resort(&self, shard: &Shard, others: &[usize]) -> Option<usize> {
        let with_data = shard.current.iter().copied().filter(|_| shard.freedom != Freedom::Empty);
        let up =
            (0..self.pods.len()).filter(|&pod| self.pods[pod].availability == Availability::Up);
        with_data.chain(up).find(|&pod| self.is_apart(pod, others))
    }

    /// A sole copy on a cordoned node would block its drain.
    fn is_open_to(&self, shard: &Shard, pod: usize) -> bool {
        let pod = &self.pods[pod];
        pod.availability == Availability::Up && !(pod.cordoned && shard.copies == 1)
    }

    fn is_apart(&self, pod: usize, others: &[usize]) -> bool {
        let host = self.pods[pod].host;
        others
            .iter()
            .all(|&other| other != pod && (host.is_none() || self.pods[other].host != host))
    }

    /// How many of the shard's other copies are in the pod's zone.
    fn crowding(&self, pod: usize, others: &[usize]) -> usize {
        let zone = self.pods[pod].zone;
        others.iter().filter(|&&other| zone.is_some() && self.pods[other].zone == zone).count()
    }

    fn balance(&mut self, shards: &[Shard], targets: &mut [Vec<usize>], moves: &mut usize) {
        let mut improved = true;
        while std::mem::take(&mut improved) {
            for (shard, target) in shards.iter().zip(&mut *targets) {
                for slot in 0..target.len() {
                    let from = target[slot];
                    let is_free = shard.freedom == Freedom::Empty || !shard.current.contains(&from);
                    if !is_free && (shard.freedom != Freedom::Settled || *moves == 0) {
                        continue;
                    }
                    let gap = if is_free { 2 } else { WORTHWHILE_GAP };
                    let Some(to) = self.better_pod(shard, target, from, gap) else { continue };
                    target[slot] = to;
                    self.load.change(shard.index, from, -1);
                    self.load.change(shard.index, to, 1);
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
        gap: usize,
    ) -> Option<usize> {
        let others: Vec<_> = target.iter().copied().filter(|&pod| pod != from).collect();
        let to = self.best_pod(shard, &others)?;
        let (there, here) = (self.crowding(to, &others), self.crowding(from, &others));
        (there < here || (there == here && self.load.is_evened(shard.index, from, to, gap)))
            .then_some(to)
    }
}

/// Gives each shard that has lost its first pod the one with the fewest primaries.
fn choose_primaries(shards: &[Shard], targets: &mut [Vec<usize>]) -> Load {
    let mut primaries = Load::default();
    let (kept, open): (Vec<_>, Vec<_>) = (shards.iter().zip(targets))
        .filter(|(_, target)| !target.is_empty())
        .partition(|(shard, target)| shard.current.first() == target.first());
    for (shard, target) in kept {
        primaries.change(shard.index, target[0], 1);
    }
    for (shard, target) in open {
        let best = (0..target.len()).min_by_key(|&slot| primaries.on(shard.index)(target[slot]));
        target.swap(0, best.unwrap_or(0));
        primaries.change(shard.index, target[0], 1);
    }
    primaries
}

/// Only primaries index, so a pod that came late must get its share. Says whether any changed.
fn balance_primaries(
    pods: &[Pod<'_>],
    shards: &[Shard],
    targets: &mut [Vec<usize>],
    primaries: &mut Load,
) -> bool {
    let mut improved = false;
    for (shard, target) in shards.iter().zip(targets) {
        let gap = match shard.freedom {
            Freedom::Empty => 2,
            Freedom::Settled => WORTHWHILE_GAP,
            Freedom::Busy | Freedom::Frozen => continue,
        };
        let up =
            (1..target.len()).filter(|&slot| pods[target[slot]].availability == Availability::Up);
        let best = up.min_by_key(|&slot| primaries.on(shard.index)(target[slot]));
        if let Some(slot) =
            best.filter(|&slot| primaries.is_evened(shard.index, target[0], target[slot], gap))
        {
            primaries.change(shard.index, target[0], -1);
            primaries.change(shard.index, target[slot], 1);
            target.swap(0, slot);
            improved = true;
        }
    }
    improved
}
