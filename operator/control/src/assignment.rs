//! Shard allocation: builds the placement solver's input from the cluster's objects, and writes its
//! result to each shard's `assigned` list.
//!
//! The first `replicas + 1` pods of the list are where the copies belong. Any after those are being
//! removed, and stay only until the others are in sync.

use std::{borrow::Cow, collections::BTreeMap};

use sakuin_cluster::{PodName, ShardState, ShardTable, Term, min_in_sync};
use sakuin_crds::{Note, SearchCluster, SearchIndex, ShardMap};

use crate::{
    Action,
    binding::Placed,
    health::is_stranded,
    placement::{self, Availability, Freedom, Welcome},
    reshard, scaling,
    world::{World, list, name},
};

/// The limit on concurrent rebalancing moves, per pod that is up.
const MOVES_PER_POD: usize = 2;

/// An index whose copies are to be placed: one that is in service, or a retained one that is open
/// for a drain.
struct Tenant<'a> {
    index: Option<&'a SearchIndex>,
    map: &'a ShardMap,
    table: Cow<'a, ShardTable>,
    copies: usize,
    notes: Vec<Note>,
}

pub(crate) fn assign(
    world: &World<'_>,
    cluster: &SearchCluster,
    indices: &[&Placed<'_>],
) -> Vec<Action> {
    let tenants = tenants(world, cluster, indices);
    let pool = Pool::new(world, cluster, &tenants);
    let (mut shards, mut moving) = (Vec::new(), 0);
    for (number, tenant) in tenants.iter().enumerate() {
        for shard in tenant.table.all() {
            moving += usize::from(shard.assigned.len() > tenant.copies);
            shards.push(pool.describe(world, number, tenant, shard));
        }
    }
    // No rebalancing during a rolling restart: copies with no replica move off each pod before it
    // restarts, and would be moved back in between.
    let is_upgrading = world.outdated_pods(cluster).next().is_some();
    let up = pool.pods.iter().filter(|pod| pod.availability == Availability::Up).count();
    let moves = if is_upgrading { 0 } else { (up * MOVES_PER_POD).saturating_sub(moving) };
    let mut targets = placement::solve(&pool.pods, &shards, moves).into_iter();

    let yielding = scaling::yielding_pod(world, cluster);
    let mut actions = Vec::new();
    for tenant in tenants {
        let mut table = Cow::Borrowed(&*tenant.table);
        for (shard, target) in tenant.table.all().zip(&mut targets) {
            let target = target.into_iter().map(|pod| pool.names[pod].clone()).collect();
            if let Some(new) = reassign(world, &tenant, shard, target, yielding)
                && let Some(old) = table.to_mut().get_mut(shard.id)
            {
                *old = new;
            }
        }
        if tenant.map.table() != Some(&*table) {
            actions.push(write(&tenant, table.into_owned()));
        }
    }
    actions
}

fn tenants<'a>(
    world: &World<'a>,
    cluster: &SearchCluster,
    indices: &[&'a Placed<'a>],
) -> Vec<Tenant<'a>> {
    let serving = indices.iter().map(|placed| {
        let mut table = Cow::Borrowed(&*placed.table);
        let notes = Vec::from_iter(reshard::review(world, cluster, placed.index, &mut table));
        let copies = placed.index.replicas() as usize + 1;
        Tenant { index: Some(placed.index), map: placed.map, table, copies, notes }
    });
    let dormant = world.retained(name(&cluster.metadata)).filter_map(|map| {
        let (table, copies) = (map.serving_table()?, map.dormant()?.replicas as usize + 1);
        Some(Tenant { index: None, map, table: Cow::Borrowed(table), copies, notes: Vec::new() })
    });
    serving.chain(dormant).collect()
}

/// The cluster's pods, numbered for the solver. It includes those that only a table names.
struct Pool<'a> {
    names: Vec<PodName>,
    pods: Vec<placement::Pod<'a>>,
    is_paused: bool,
}

impl<'a> Pool<'a> {
    fn new(world: &World<'a>, cluster: &SearchCluster, tenants: &[Tenant<'_>]) -> Self {
        let shards = tenants.iter().flat_map(|tenant| tenant.table.all());
        let mut known = BTreeMap::new();
        known.extend(shards.flat_map(|shard| &shard.assigned).map(|pod| (pod.clone(), None)));
        known.extend(world.pods(name(&cluster.metadata)).map(|pod| (pod.name(), Some(pod))));
        let status = cluster.status.as_ref();
        // The claim of a pod that has not joined is assumed to be empty and may be deleted, so it
        // gets no copies.
        let has_joined = |pod: &PodName| status.is_some_and(|it| it.volumes.contains(pod));
        let availability = |pod: &PodName| {
            if world.presence.is_up(pod) && has_joined(pod) {
                Availability::Up
            } else if world.presence.has_been_away_for(pod, cluster.spec.rebuild_after_seconds) {
                Availability::Gone
            } else {
                Availability::Away
            }
        };
        let restarting = status.and_then(|status| status.restart.as_ref()).map(|it| &it.pod);
        let pods = known.iter().map(|(name, pod)| placement::Pod {
            host: pod.and_then(|pod| pod.host()),
            zone: pod.and_then(|pod| pod.zone()),
            welcome: if status.is_some_and(|status| status.draining.contains(name)) {
                Welcome::Closed
            } else if pod.is_some_and(|pod| pod.is_cordoned()) || restarting == Some(name) {
                Welcome::Shunned
            } else {
                Welcome::Open
            },
            availability: availability(name),
            room: world.room(name),
        });
        let is_paused = cluster.spec.paused;
        Self { pods: pods.collect(), names: known.into_keys().collect(), is_paused }
    }

    fn describe(
        &self,
        world: &World<'_>,
        number: usize,
        tenant: &Tenant<'_>,
        shard: &ShardState,
    ) -> placement::Shard {
        let mut current: Vec<_> = shard.assigned.iter().collect();
        let status = tenant.index.and_then(|index| index.status.as_ref());
        let placed_for = status.map_or(0, |status| status.replicas as usize + 1);
        if placed_for > tenant.copies {
            // When replicas are reduced, prefer to keep the primary, and then the copies that
            // serve.
            let belonged = placed_for.min(current.len());
            current[..belonged]
                .sort_by_key(|pod| (shard.primary_pod() != Some(pod), !serves(world, shard, pod)));
        }
        let freedom = self.freedom(world, tenant, shard);
        let is_worth_keeping = |&pod: &usize| {
            self.pods[pod].welcome != Welcome::Closed
                || freedom == Freedom::Frozen
                || shard.in_sync_on(&self.names[pod]).is_some()
        };
        let current = current.into_iter().filter_map(|pod| self.names.binary_search(pod).ok());
        let is_heir = tenant.table.heir(shard.id).is_some();
        placement::Shard {
            // The target shards of a reshard are spread as if they were a separate index.
            index: number * 2 + usize::from(is_heir),
            copies: tenant.copies,
            bytes: shard.bytes,
            current: current.filter(is_worth_keeping).collect(),
            freedom,
            is_heir,
        }
    }

    fn freedom(&self, world: &World<'_>, tenant: &Tenant<'_>, shard: &ShardState) -> Freedom {
        let is_being_built = tenant.table.heir(shard.id).is_some_and(|it| it.waiting_for.is_none())
            && shard.assigned.first().is_some_and(|pod| world.presence.is_up(pod));
        if shard.term == Term(0) {
            if is_being_built { Freedom::Busy } else { Freedom::Empty }
        } else if self.is_paused || is_stranded(world, shard) {
            Freedom::Frozen
        } else if shard.assigned.len() <= tenant.copies
            && shard.assigned.iter().all(|pod| serves(world, shard, pod))
            && tenant.table.reshard.is_none()
        {
            Freedom::Settled
        } else {
            Freedom::Busy
        }
    }
}

fn serves(world: &World<'_>, shard: &ShardState, pod: &PodName) -> bool {
    shard.in_sync_on(pod).is_some() && world.presence.is_up(pod)
}

/// The shard's next state, if it differs.
fn reassign(
    world: &World<'_>,
    tenant: &Tenant<'_>,
    shard: &ShardState,
    mut assigned: Vec<PodName>,
    yielding: Option<&PodName>,
) -> Option<ShardState> {
    if !assigned.iter().all(|pod| serves(world, shard, pod)) {
        let leaving = shard.assigned.iter().filter(|pod| shard.in_sync_on(pod).is_some());
        let leaving: Vec<_> = leaving.filter(|pod| !assigned.contains(pod)).cloned().collect();
        assigned.extend(leaving);
    }
    if let Some(yielding) = yielding {
        let others = || assigned.iter().filter(|it| *it != yielding && world.presence.is_up(it));
        let needed = min_in_sync(tenant.copies.saturating_sub(1) as u32);
        if others().count() >= needed && others().all(|pod| serves(world, shard, pod)) {
            assigned.retain(|pod| pod != yielding);
        }
    }
    let index = tenant.index.filter(|_| tenant.table.heir(shard.id).is_none());
    let promote_stale = index.and_then(|index| stale_promotion(world, index, shard));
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

/// The pod that the user's `promote-stale` annotation names for this shard and term, while no
/// in-sync copy is available.
fn stale_promotion(world: &World<'_>, index: &SearchIndex, shard: &ShardState) -> Option<PodName> {
    if !is_stranded(world, shard) {
        return None;
    }
    let prefix = format!("{}:{}:", shard.id, shard.term);
    let mut words = index.stale_promotions().split(',');
    let pod = words.find_map(|word| word.trim().strip_prefix(&prefix))?.into();
    world.presence.is_up(&pod).then_some(pod)
}

fn write(tenant: &Tenant<'_>, table: ShardTable) -> Action {
    let pairs = || tenant.table.shards.iter().zip(&table.shards);
    let moved = pairs().filter(|(old, new)| old.assigned != new.assigned);
    let moves = list(moved.map(|(old, new)| describe_change(old, new)));
    let mut notes = tenant.notes.clone();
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
    let action = Action::set_map(tenant.map, |status| status.table = Some(table));
    let Some(index) = tenant.index else { return action };
    notes.into_iter().fold(action, |action, note| action.noting(index, note))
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
