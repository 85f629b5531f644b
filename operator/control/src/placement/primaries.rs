//! Balances primaries: chooses which of a shard's pods gets its primary. Only primaries index
//! documents, so each pod must get its share.

use super::{Availability, Freedom, Load, Pod, Shard, Welcome};

pub(super) fn arrange(pods: &[Pod<'_>], shards: &[Shard], targets: &mut [Vec<usize>]) {
    let mut primaries = choose(pods, shards, targets);
    while balance(pods, shards, targets, &mut primaries) {}
}

/// For each shard that has lost its preferred pod, picks the pod with the fewest primaries.
fn choose(pods: &[Pod<'_>], shards: &[Shard], targets: &mut [Vec<usize>]) -> Load {
    let mut primaries = Load::new(pods.len());
    let (kept, open): (Vec<_>, Vec<_>) = (shards.iter().zip(targets))
        .filter(|(_, target)| !target.is_empty())
        .partition(|(shard, target)| shard.current.first() == target.first());
    for (shard, target) in kept {
        primaries.add(shard.index, target[0], 1);
    }
    for (shard, target) in open {
        let best = (0..target.len()).min_by_key(|&slot| {
            (pods[target[slot]].welcome != Welcome::Open, primaries.on(shard.index)(target[slot]))
        });
        target.swap(0, best.unwrap_or(0));
        primaries.add(shard.index, target[0], 1);
    }
    primaries
}

/// One round of balancing. Returns whether any primary moved.
fn balance(
    pods: &[Pod<'_>],
    shards: &[Shard],
    targets: &mut [Vec<usize>],
    primaries: &mut Load,
) -> bool {
    let mut improved = false;
    for (shard, target) in shards.iter().zip(targets) {
        let gap = match shard.freedom {
            Freedom::Empty => 1,
            Freedom::Settled => 2,
            Freedom::Busy | Freedom::Frozen => continue,
        };
        let willing = (1..target.len()).filter(|&slot| {
            let Pod { availability, welcome, .. } = pods[target[slot]];
            (availability, welcome) == (Availability::Up, Welcome::Open)
        });
        let best = willing.min_by_key(|&slot| primaries.on(shard.index)(target[slot]));
        if let Some(slot) =
            best.filter(|&slot| primaries.is_evened(shard.index, target[0], target[slot], gap))
        {
            primaries.shift(shard.index, target[0], target[slot], 1);
            target.swap(0, slot);
            improved = true;
        }
    }
    improved
}
