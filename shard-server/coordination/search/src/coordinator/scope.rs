//! The shards that one search covers, and what is known of each so far.

use std::sync::Arc;
use std::time::Instant;

use sakuin_cluster::{PodName, ShardKey, ShardState};
use sakuin_dsl::search::Slice;
use sakuin_dsl::settings::SlowLogLevel;
use sakuin_engine::shard::ListId;
use sakuin_state::Target;

use super::Preference;
use super::profile::Trace;
use super::replica_selection::Pods;
use crate::cursor::CursorId;
use crate::merge::Place;
use crate::messages::{ShardRef, Shards};
use crate::{SearchService, is_up};

#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// In the order of their names.
    pub(crate) targets: Vec<Target>,
    /// By place.
    pub(crate) shards: Vec<Shard>,
    pub(crate) preference: Preference,
    pub(crate) cursor: Option<CursorId>,
    /// The shards of indices that lie outside the time range, and what `now` was when they did.
    pub(super) left_out: usize,
    pub(super) narrowed_at: Option<i64>,
    /// When to stop waiting for pods, if the request has a `timeout`.
    pub(super) gives_up_at: Option<Instant>,
    pub(super) trace: Trace,
    /// The gravest threshold of the slow log that a shard has reached.
    pub(crate) slowness: Option<SlowLogLevel>,
}

#[derive(Clone)]
pub(crate) struct Shard {
    /// Its index's position among the targets.
    pub(crate) target: usize,
    pub(crate) key: ShardKey,
    /// The list that its hits' addresses refer to.
    pub(crate) list: Option<ListId>,
    /// The pods that have pinned that list, if any have.
    pub(crate) holders: Pods,
    pub(crate) served_by: Option<PodName>,
}

impl Shard {
    pub(crate) fn new(target: usize, key: ShardKey) -> Self {
        Self { target, key, list: None, holders: Pods::new(), served_by: None }
    }
}

impl Scope {
    /// The shards of `targets` that can hold documents with these routing values.
    pub(crate) fn new(
        targets: Vec<Target>,
        routing: Option<&[String]>,
        preference: Preference,
    ) -> Self {
        let mut shards = Vec::new();
        for (number, target) in targets.iter().enumerate() {
            let table = &target.index.meta.table;
            let is_allowed =
                |value: &&String| target.routing.as_ref().is_none_or(|it| it.contains(value));
            let mut ids: Vec<_> = match routing.or(target.routing.as_deref()) {
                Some(values) => {
                    let routed =
                        values.iter().filter(is_allowed).flat_map(|it| table.route_search(it));
                    routed.map(|shard| shard.id).collect()
                }
                None => table.shards.iter().map(|shard| shard.id).collect(),
            };
            ids.sort_unstable();
            ids.dedup();
            ids.retain(|id| preference.includes(*id));
            shards.extend(ids.into_iter().map(|id| Shard::new(number, target.index.meta.key(id))));
        }
        Self { targets, shards, preference, ..Self::default() }
    }

    pub(crate) fn shard(&self, place: Place) -> &Shard {
        &self.shards[place as usize]
    }

    pub(crate) fn shard_mut(&mut self, place: Place) -> &mut Shard {
        &mut self.shards[place as usize]
    }

    pub(crate) fn places(&self) -> std::ops::Range<Place> {
        0..self.shards.len() as Place
    }

    /// The shards that a slice covers, each with the part of it that is the slice's. An index's
    /// shards are dealt out whole while there are enough of them.
    pub(super) fn slice(&self, Slice { id, max }: Slice) -> Vec<(Place, Slice)> {
        let (mut parts, mut first) = (Vec::new(), 0);
        for shards in self.shards.chunk_by(|left, right| left.target == right.target) {
            let count = shards.len() as u32;
            if max <= count {
                let whole = (id..count).step_by(max as usize);
                parts.extend(whole.map(|shard| (first + shard, Slice { id: 0, max: 1 })));
            } else {
                let sharing = max / count + u32::from(id % count < max % count);
                parts.push((first + id % count, Slice { id: id / count, max: sharing }));
            }
            first += count;
        }
        parts
    }

    /// The pods to choose from for a shard, among those that `is_eligible` accepts.
    pub(crate) fn candidates(
        &self,
        service: &SearchService,
        place: Place,
        is_eligible: impl Fn(&PodName) -> bool,
    ) -> Pods {
        let shard = self.shard(place);
        let is_usable = |pod: &&PodName| is_eligible(pod) && is_up(service, pod);
        // It is sure to have the list, and may have kept its hits.
        if let Some(pod) = shard.served_by.as_ref().filter(is_usable) {
            return Pods::from_iter([pod.clone()]);
        }
        let state = service.context.state();
        let now = state.cluster.shard(&shard.key);
        let in_sync = now.iter().flat_map(|now| &now.in_sync).map(|copy| &copy.pod);
        let mut pods: Pods = match shard.holders.is_empty() {
            true => in_sync.filter(is_usable).cloned().collect(),
            false => shard.holders.iter().filter(is_usable).cloned().collect(),
        };
        self.preference.narrow(
            &mut pods,
            service.context.name(),
            now.and_then(ShardState::primary_pod),
        );
        pods
    }

    /// Whether the shard is new, and about to get its first copy.
    pub(crate) fn is_starting(&self, service: &SearchService, place: Place) -> bool {
        let is_new = |now: &ShardState| now.term.0 == 0 && !now.assigned.is_empty();
        service.context.state().cluster.shard(&self.shard(place).key).is_some_and(is_new)
    }

    /// Describes sorted `places` to a pod. `spec` gives what a target's shards run.
    pub(crate) fn describe<T>(
        &self,
        places: &[Place],
        spec: impl Fn(usize) -> Option<Arc<T>>,
    ) -> Shards<T> {
        let mut described = Shards {
            specs: Vec::new(),
            shards: Vec::with_capacity(places.len()),
            cursor: self.cursor,
        };
        for places in
            places.chunk_by(|left, right| self.shard(*left).target == self.shard(*right).target)
        {
            let Some(spec) = spec(self.shard(places[0]).target) else { continue };
            described.shards.extend(places.iter().map(|&place| {
                let Shard { key, list, .. } = self.shard(place);
                ShardRef { place, key: key.clone(), list: *list, spec: described.specs.len() }
            }));
            described.specs.push(spec);
        }
        described
    }
}
