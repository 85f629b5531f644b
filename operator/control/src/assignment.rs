//! Turns the placement solver's answer into each shard's `assigned` list.
//!
//! The first `replicas + 1` pods of the list are where the copies belong. Any after those are
//! leaving, and stay only until the others are in sync.

use std::{borrow::Cow, collections::BTreeMap};

use sakuin_cluster::{PodName, ShardState, ShardTable, Term};
use sakuin_crds::{Note, SearchCluster, SearchIndex};

use crate::{
    Action,
    binding::Placed,
    health::is_stranded,
    placement::{self, Availability, Freedom},
    world::{World, list, name},
};

/// Copies that move for balance at one time, for each pod that is up.
const MOVES_PER_POD: usize = 2;

pub(crate) fn assign(
    world: &World<'_>,
    cluster: &SearchCluster,
    indices: &[&Placed<'_>],
) -> Vec<Action> {
    let pool = Pool::new(world, cluster, indices);
    let mut shards = Vec::new();
    let mut moving = 0;
    for (number, placed) in indices.iter().enumerate() {
        for shard in &placed.table.shards {
            moving += usize::from(shard.assigned.len() > copies(placed.index));
            shards.push(pool.describe(world, number, placed.index, shard));
        }
    }
    let up = pool.pods.iter().filter(|pod| pod.availability == Availability::Up).count();
    let moves = (up * MOVES_PER_POD).saturating_sub(moving);
    let mut targets = placement::solve(&pool.pods, &shards, moves).into_iter();

    let mut actions = Vec::new();
    for placed in indices {
        let mut table = Cow::Borrowed(&*placed.table);
        for (position, (shard, target)) in placed.table.shards.iter().zip(&mut targets).enumerate()
        {
            let target = target.into_iter().map(|pod| pool.names[pod].clone()).collect();
            if let Some(new) = reassign(world, placed.index, shard, target) {
                table.to_mut().shards[position] = new;
            }
        }
        if placed.map.table() != Some(&*table) {
            actions.push(write(placed, table.into_owned()));
        }
    }
    actions
}

fn copies(index: &SearchIndex) -> usize {
    index.spec.replicas as usize + 1
}

/// The cluster's pods, numbered for the solver. It includes those that only a table names.
struct Pool<'a> {
    names: Vec<PodName>,
    pods: Vec<placement::Pod<'a>>,
}

impl<'a> Pool<'a> {
    fn new(world: &World<'a>, cluster: &SearchCluster, indices: &[&Placed<'_>]) -> Self {
        let shards = indices.iter().flat_map(|placed| &placed.table.shards);
        let mut known = BTreeMap::new();
        known.extend(shards.flat_map(|shard| &shard.assigned).map(|pod| (pod.clone(), None)));
        known.extend(world.pods(name(&cluster.metadata)).map(|pod| (pod.name(), Some(pod))));
        let availability = |pod: &PodName| {
            if world.presence.is_up(pod) {
                Availability::Up
            } else if world.presence.has_been_away_for(pod, cluster.spec.rebuild_after_seconds) {
                Availability::Gone
            } else {
                Availability::Away
            }
        };
        let pods = known.iter().map(|(name, pod)| placement::Pod {
            host: pod.and_then(|pod| pod.host()),
            zone: pod.and_then(|pod| pod.zone()),
            cordoned: pod.is_some_and(|pod| pod.is_cordoned()),
            availability: availability(name),
        });
        Self { pods: pods.collect(), names: known.into_keys().collect() }
    }

    fn describe(
        &self,
        world: &World<'_>,
        number: usize,
        index: &SearchIndex,
        shard: &ShardState,
    ) -> placement::Shard {
        let mut current: Vec<_> = shard.assigned.iter().collect();
        let placed_for = index.status.as_ref().map_or(0, |status| status.replicas as usize + 1);
        if placed_for > copies(index) {
            // Of the copies that belonged, those that are least missed are the ones to drop.
            let belonged = placed_for.min(current.len());
            current[..belonged]
                .sort_by_key(|pod| (shard.primary_pod() != Some(pod), !serves(world, shard, pod)));
        }
        let freedom = if shard.term == Term(0) {
            Freedom::Empty
        } else if is_stranded(world, shard) {
            Freedom::Frozen
        } else if current.len() <= copies(index)
            && current.iter().all(|pod| serves(world, shard, pod))
        {
            Freedom::Settled
        } else {
            Freedom::Busy
        };
        let current = current.into_iter().filter_map(|pod| self.names.binary_search(pod).ok());
        placement::Shard {
            index: number,
            copies: copies(index),
            current: current.collect(),
            freedom,
        }
    }
}

fn serves(world: &World<'_>, shard: &ShardState, pod: &PodName) -> bool {
    shard.in_sync_on(pod).is_some() && world.presence.is_up(pod)
}

/// The shard's next state, if it differs.
fn reassign(
    world: &World<'_>,
    index: &SearchIndex,
    shard: &ShardState,
    mut assigned: Vec<PodName>,
) -> Option<ShardState> {
    if !assigned.iter().all(|pod| serves(world, shard, pod)) {
        let leaving = shard.assigned.iter().filter(|pod| shard.in_sync_on(pod).is_some());
        let leaving: Vec<_> = leaving.filter(|pod| !assigned.contains(pod)).cloned().collect();
        assigned.extend(leaving);
    }
    let promote_stale = stale_promotion(world, index, shard);
    if let Some(pod) = &promote_stale {
        assigned.retain(|other| other != pod);
        assigned.insert(0, pod.clone());
    }
    (assigned != shard.assigned || promote_stale != shard.promote_stale).then(|| ShardState {
        assigned,
        promote_stale,
        ..shard.clone()
    })
}

/// The pod that a person has named for this shard and term, while nothing better is to be had.
fn stale_promotion(world: &World<'_>, index: &SearchIndex, shard: &ShardState) -> Option<PodName> {
    if !is_stranded(world, shard) {
        return None;
    }
    let prefix = format!("{}:{}:", shard.id, shard.term);
    let mut words = index.stale_promotions().split(',');
    let pod = words.find_map(|word| word.trim().strip_prefix(&prefix))?.into();
    world.presence.is_up(&pod).then_some(pod)
}

fn write(placed: &Placed<'_>, table: ShardTable) -> Action {
    let pairs = || placed.table.shards.iter().zip(&table.shards);
    let moved = pairs().filter(|(old, new)| old.assigned != new.assigned);
    let moves = list(moved.map(|(old, new)| describe_change(old, new)));
    let mut notes = Vec::new();
    if !moves.is_empty() {
        notes.push(Note::normal("Placed", format!("Placed {moves}.")));
    }
    for (old, new) in pairs() {
        if let Some(pod) = new.promote_stale.as_ref().filter(|_| old.promote_stale.is_none()) {
            let message = format!(
                "Promoting the copy of shard {} on {pod}, as told. Writes may be lost.",
                new.id
            );
            notes.push(Note { warning: true, reason: "PromotingStale".into(), message });
        }
    }
    let action = Action::set_map(placed.map, |status| status.table = Some(table));
    notes.into_iter().fold(action, |action, note| action.noting(placed.index, note))
}

fn describe_change(old: &ShardState, new: &ShardState) -> String {
    let pods = |shard: &ShardState| {
        shard.assigned.iter().map(PodName::as_str).collect::<Vec<_>>().join(" ")
    };
    if old.assigned.is_empty() {
        return format!("shard {} on [{}]", new.id, pods(new));
    }
    format!("shard {} on [{}] (was [{}])", new.id, pods(new), pods(old))
}
