//! Shard allocation: builds the placement solver's input from the cluster's objects, and writes its
//! result to each shard's `assigned` list.
//!
//! The first `replicas + 1` pods of the list are where the copies belong. Any after those are being
//! removed, and stay only until the others are in sync.

use std::{borrow::Cow, collections::BTreeMap};

use sakuin_cluster::{PodName, ShardState, ShardTable, Term, min_in_sync};
use sakuin_crds::{ObjectEvent, SearchCluster, SearchIndex, ShardMap};

use crate::{
    Action,
    binding::BoundIndex,
    index_status::lacks_in_sync_copy,
    placement::{self, Availability, Eligibility, Mobility},
    reshard, scaling,
    view::{NamespaceView, list, name},
};

/// The limit on concurrent rebalancing moves, per pod that is up.
const MOVES_PER_POD: usize = 2;

/// An index whose copies are to be placed: one that is in service, or a retained one that is open
/// for a drain.
struct PlacementInput<'a> {
    index: Option<&'a SearchIndex>,
    map: &'a ShardMap,
    table: Cow<'a, ShardTable>,
    copies: usize,
    events: Vec<ObjectEvent>,
}

pub(crate) fn assign(
    view: &NamespaceView<'_>,
    cluster: &SearchCluster,
    indices: &[&BoundIndex<'_>],
) -> Vec<Action> {
    let inputs = inputs(view, cluster, indices);
    let pool = Pool::new(view, cluster, &inputs);
    let (mut shards, mut moving) = (Vec::new(), 0);
    for (number, input) in inputs.iter().enumerate() {
        for shard in input.table.all() {
            moving += usize::from(shard.assigned.len() > input.copies);
            shards.push(pool.describe(view, number, input, shard));
        }
    }
    // No rebalancing during a rolling restart: copies with no replica move off each pod before it
    // restarts, and would be moved back in between.
    let is_upgrading = view.outdated_pods(cluster).next().is_some();
    let up = pool.pods.iter().filter(|pod| pod.availability == Availability::Up).count();
    let moves = if is_upgrading { 0 } else { (up * MOVES_PER_POD).saturating_sub(moving) };
    let mut targets = placement::solve(&pool.pods, &shards, moves).into_iter();

    let dropping = scaling::pod_to_drop_copies(view, cluster);
    let mut actions = Vec::new();
    for input in inputs {
        let mut table = Cow::Borrowed(&*input.table);
        for (shard, target) in input.table.all().zip(&mut targets) {
            let target = target.into_iter().map(|pod| pool.names[pod].clone()).collect();
            if let Some(new) = reassign(view, &input, shard, target, dropping)
                && let Some(old) = table.to_mut().get_mut(shard.id)
            {
                *old = new;
            }
        }
        if input.map.table() != Some(&*table) {
            actions.push(write(&input, table.into_owned()));
        }
    }
    actions
}

fn inputs<'a>(
    view: &NamespaceView<'a>,
    cluster: &SearchCluster,
    indices: &[&'a BoundIndex<'a>],
) -> Vec<PlacementInput<'a>> {
    let serving = indices.iter().map(|bound| {
        let mut table = Cow::Borrowed(&*bound.table);
        let events = Vec::from_iter(reshard::decide(view, cluster, bound.index, &mut table));
        let copies = bound.index.replicas() as usize + 1;
        PlacementInput { index: Some(bound.index), map: bound.map, table, copies, events }
    });
    let dormant = view.retained(name(&cluster.metadata)).filter_map(|map| {
        let (table, copies) = (map.serving_table()?, map.dormant()?.replicas as usize + 1);
        Some(PlacementInput {
            index: None,
            map,
            table: Cow::Borrowed(table),
            copies,
            events: Vec::new(),
        })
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
    fn new(
        view: &NamespaceView<'a>,
        cluster: &SearchCluster,
        inputs: &[PlacementInput<'_>],
    ) -> Self {
        let shards = inputs.iter().flat_map(|input| input.table.all());
        let mut known = BTreeMap::new();
        known.extend(shards.flat_map(|shard| &shard.assigned).map(|pod| (pod.clone(), None)));
        known.extend(view.pods(name(&cluster.metadata)).map(|pod| (pod.name(), Some(pod))));
        let status = cluster.status.as_ref();
        // The claim of a pod that has not joined is assumed to be empty and may be deleted, so it
        // gets no copies.
        let has_joined = |pod: &PodName| status.is_some_and(|it| it.volumes.contains(pod));
        let availability = |pod: &PodName| {
            if view.liveness.is_up(pod) && has_joined(pod) {
                Availability::Up
            } else if view.liveness.has_been_away_for(pod, cluster.spec.rebuild_after_seconds) {
                Availability::Lost
            } else {
                Availability::Down
            }
        };
        let restarting = status.and_then(|status| status.restart.as_ref()).map(|it| &it.pod);
        let pods = known.iter().map(|(name, pod)| placement::Pod {
            host: pod.and_then(|pod| pod.host()),
            zone: pod.and_then(|pod| pod.zone()),
            eligibility: if status.is_some_and(|status| status.draining.contains(name)) {
                Eligibility::Draining
            } else if pod.is_some_and(|pod| pod.is_cordoned()) || restarting == Some(name) {
                Eligibility::Avoided
            } else {
                Eligibility::Eligible
            },
            availability: availability(name),
            room: view.room(name),
        });
        let is_paused = cluster.spec.paused;
        Self { pods: pods.collect(), names: known.into_keys().collect(), is_paused }
    }

    fn describe(
        &self,
        view: &NamespaceView<'_>,
        number: usize,
        input: &PlacementInput<'_>,
        shard: &ShardState,
    ) -> placement::Shard {
        let mut current: Vec<_> = shard.assigned.iter().collect();
        let status = input.index.and_then(|index| index.status.as_ref());
        let placed_for = status.map_or(0, |status| status.replicas as usize + 1);
        if placed_for > input.copies {
            // When replicas are reduced, prefer to keep the primary, and then the copies that
            // serve.
            let belonged = placed_for.min(current.len());
            current[..belonged]
                .sort_by_key(|pod| (shard.primary_pod() != Some(pod), !serves(view, shard, pod)));
        }
        let mobility = self.mobility(view, input, shard);
        let is_worth_keeping = |&pod: &usize| {
            self.pods[pod].eligibility != Eligibility::Draining
                || mobility == Mobility::Frozen
                || shard.in_sync_on(&self.names[pod]).is_some()
        };
        let current = current.into_iter().filter_map(|pod| self.names.binary_search(pod).ok());
        let is_reshard_target = input.table.target_shard(shard.id).is_some();
        placement::Shard {
            // The target shards of a reshard are spread as if they were a separate index.
            index: number * 2 + usize::from(is_reshard_target),
            copies: input.copies,
            bytes: shard.bytes,
            current: current.filter(is_worth_keeping).collect(),
            mobility,
            is_reshard_target,
        }
    }

    fn mobility(
        &self,
        view: &NamespaceView<'_>,
        input: &PlacementInput<'_>,
        shard: &ShardState,
    ) -> Mobility {
        let is_being_built =
            input.table.target_shard(shard.id).is_some_and(|it| it.waiting_for.is_none())
                && shard.assigned.first().is_some_and(|pod| view.liveness.is_up(pod));
        if shard.term == Term(0) {
            if is_being_built { Mobility::Busy } else { Mobility::Empty }
        } else if self.is_paused || lacks_in_sync_copy(view, shard) {
            Mobility::Frozen
        } else if shard.assigned.len() <= input.copies
            && shard.assigned.iter().all(|pod| serves(view, shard, pod))
            && input.table.reshard.is_none()
        {
            Mobility::Movable
        } else {
            Mobility::Busy
        }
    }
}

fn serves(view: &NamespaceView<'_>, shard: &ShardState, pod: &PodName) -> bool {
    shard.in_sync_on(pod).is_some() && view.liveness.is_up(pod)
}

/// The shard's next state, if it differs.
fn reassign(
    view: &NamespaceView<'_>,
    input: &PlacementInput<'_>,
    shard: &ShardState,
    mut assigned: Vec<PodName>,
    dropping: Option<&PodName>,
) -> Option<ShardState> {
    if !assigned.iter().all(|pod| serves(view, shard, pod)) {
        let leaving = shard.assigned.iter().filter(|pod| shard.in_sync_on(pod).is_some());
        let leaving: Vec<_> = leaving.filter(|pod| !assigned.contains(pod)).cloned().collect();
        assigned.extend(leaving);
    }
    if let Some(dropping) = dropping {
        let others = || assigned.iter().filter(|it| *it != dropping && view.liveness.is_up(it));
        let needed = min_in_sync(input.copies.saturating_sub(1) as u32);
        if others().count() >= needed && others().all(|pod| serves(view, shard, pod)) {
            assigned.retain(|pod| pod != dropping);
        }
    }
    let index = input.index.filter(|_| input.table.target_shard(shard.id).is_none());
    let promote_stale = index.and_then(|index| stale_promotion(view, index, shard));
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
fn stale_promotion(
    view: &NamespaceView<'_>,
    index: &SearchIndex,
    shard: &ShardState,
) -> Option<PodName> {
    if !lacks_in_sync_copy(view, shard) {
        return None;
    }
    let prefix = format!("{}:{}:", shard.id, shard.term);
    let mut entries = index.stale_promotions().split(',');
    let pod = entries.find_map(|entry| entry.trim().strip_prefix(&prefix))?.into();
    view.liveness.is_up(&pod).then_some(pod)
}

fn write(input: &PlacementInput<'_>, table: ShardTable) -> Action {
    let pairs = || input.table.shards.iter().zip(&table.shards);
    let moved = pairs().filter(|(old, new)| old.assigned != new.assigned);
    let moves = list(moved.map(|(old, new)| describe_change(old, new)));
    let mut events = input.events.clone();
    if !moves.is_empty() {
        events.push(ObjectEvent::normal("Placed", format!("Placed {moves}.")));
    }
    for (old, new) in pairs() {
        if let Some(pod) = new.promote_stale.as_ref().filter(|_| old.promote_stale.is_none()) {
            let message = format!(
                "Promoting the copy of shard {} on {pod}, as annotated. Writes may be lost.",
                new.id
            );
            events.push(ObjectEvent { warning: true, reason: "PromotingStale".into(), message });
        }
    }
    let action = Action::set_map(input.map, |status| status.table = Some(table));
    let Some(index) = input.index else { return action };
    events.into_iter().fold(action, |action, event| action.with_event(index, event))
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
