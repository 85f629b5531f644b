//! Balances primaries: chooses which of a shard's pods gets its primary. Only primaries index
//! documents, so each pod must get its share.

use super::{Availability, Eligibility, Load, Mobility, Pod, Shard};

pub(super) fn assign(pods: &[Pod<'_>], shards: &[Shard], targets: &mut [Vec<usize>]) {
    let mut primaries = choose(pods, shards, targets);
    while balance(pods, shards, targets, &mut primaries) {}
}

/// For each shard that has lost its preferred pod, picks the pod with the fewest primaries.
fn choose(pods: &[Pod<'_>], shards: &[Shard], targets: &mut [Vec<usize>]) -> Load {
    let mut primaries = Load::new(pods.len());
    let (kept, undecided): (Vec<_>, Vec<_>) = (shards.iter().zip(targets))
        .filter(|(_, target)| !target.is_empty())
        .partition(|(shard, target)| shard.current.first() == target.first());
    for (shard, target) in kept {
        primaries.add(shard.index, target[0], 1);
    }
    for (shard, target) in undecided {
        let best = (0..target.len()).min_by_key(|&slot| {
            (
                pods[target[slot]].eligibility != Eligibility::Eligible,
                primaries.on(shard.index)(target[slot]),
            )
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
        let gap = match shard.mobility {
            Mobility::Empty => 1,
            Mobility::Movable => 2,
            Mobility::Busy | Mobility::Frozen => continue,
        };
        let eligible = (1..target.len()).filter(|&slot| {
            let Pod { availability, eligibility, .. } = pods[target[slot]];
            (availability, eligibility) == (Availability::Up, Eligibility::Eligible)
        });
        let best = eligible.min_by_key(|&slot| primaries.on(shard.index)(target[slot]));
        if let Some(slot) = best
            .filter(|&slot| primaries.improves_balance(shard.index, target[0], target[slot], gap))
        {
            primaries.move_copy(shard.index, target[0], target[slot], 1);
            target.swap(0, slot);
            improved = true;
        }
    }
    improved
}
