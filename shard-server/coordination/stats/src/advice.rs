//! Detects hot shards and heavy deep paging from the request counters, and reports them as advice
//! in the cluster's status.
//!
//! The live pod whose name sorts first samples every pod's counters. It writes to the state store
//! only when a piece of advice starts or stops applying.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use sakuin_cluster::{Advice, AdviceKind, IndexMeta, PodName, ShardKey};
use sakuin_context::NodeService;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::{DEEP_PAGE, StatsService};

const WINDOW: Duration = Duration::from_secs(10);
/// Advice stays for this long after its cause was last seen, so that it does not flap.
const ADVICE_TTL: Duration = Duration::from_secs(600);
/// A shard is hot if it serves over `HOT_RATIO` times the mean of the index's other shards, and at
/// least `HOT_OPERATIONS` in one window.
const HOT_RATIO: u64 = 3;
const HOT_OPERATIONS: u64 = 500;
const MANY_DEEP_PAGES: u64 = 20;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct ShardLoad {
    operations: u64,
    deep_pages: u64,
}

/// Asks a pod for the load on each of its copies since it started.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ReadShardLoads;

impl Call for ReadShardLoads {
    const NAME: &'static str = "admin.sample";
    type Reply = HashMap<ShardKey, ShardLoad>;
}

impl Handle for ReadShardLoads {
    type Service = StatsService;

    async fn handle(self, service: Arc<StatsService>) -> Self::Reply {
        let mut loads = HashMap::default();
        service.counters.searches.for_each(|shard, it| {
            loads.insert(
                shard.clone(),
                ShardLoad { operations: it.all.queries, deep_pages: it.deep_pages },
            );
        });
        service.counters.documents.for_each(|shard, it| {
            let load: &mut ShardLoad = loads.entry(shard.clone()).or_default();
            load.operations += it.indexed + it.deleted + it.found + it.missing;
        });
        loads
    }
}

type Samples = BTreeMap<PodName, HashMap<ShardKey, ShardLoad>>;

impl StatsService {
    pub fn advice(&self) -> Vec<Advice> {
        self.store.advice()
    }

    pub(crate) async fn run_advisor(self: Arc<Self>) {
        let (mut before, mut active) = (Samples::new(), Vec::new());
        loop {
            if self.context.live_pods().iter().min() != Some(self.context.name()) {
                before.clear();
            } else {
                if before.is_empty() {
                    active = self
                        .store
                        .observations()
                        .into_iter()
                        .map(|it| (it, Instant::now()))
                        .collect();
                }
                let now = self.broadcast(ReadShardLoads).await;
                self.update_advice(&load_between(&before, &now), &mut active).await;
                before = now;
            }
            tokio::time::sleep(WINDOW).await;
        }
    }

    async fn update_advice(
        &self,
        loads: &HashMap<ShardKey, ShardLoad>,
        active: &mut Vec<(Advice, Instant)>,
    ) {
        let state = self.context.state();
        for advice in state
            .cluster
            .indices()
            .filter(|_| !loads.is_empty())
            .flat_map(|it| advice_for(it, loads))
        {
            match active.iter_mut().find(|(old, _)| old.has_same_subject(&advice)) {
                Some((_, seen_at)) => *seen_at = Instant::now(),
                None => active.push((advice, Instant::now())),
            }
        }
        active.retain(|(advice, seen_at)| {
            seen_at.elapsed() < ADVICE_TTL
                && advice.index.iter().all(|it| state.index(it).is_some())
        });
        active.truncate(Advice::MAX_PER_STATUS);
        let observations: Vec<_> = active.iter().map(|(advice, _)| advice.clone()).collect();
        if observations != self.store.observations()
            && let Err(error) = self.store.report_observations(&observations).await
        {
            tracing::debug!(%error, "cannot record advice");
        }
    }
}

/// The load on each shard between two samples, counting only the pods that are in both.
fn load_between(before: &Samples, now: &Samples) -> HashMap<ShardKey, ShardLoad> {
    let mut loads = HashMap::<ShardKey, ShardLoad>::default();
    for (old, new) in now.iter().filter_map(|(pod, new)| Some((before.get(pod)?, new))) {
        for (shard, new) in new {
            let old = old.get(shard).copied().unwrap_or_default();
            if new.operations > old.operations {
                let sum = loads.entry(shard.clone()).or_default();
                sum.operations += new.operations - old.operations;
                sum.deep_pages += new.deep_pages.saturating_sub(old.deep_pages);
            }
        }
    }
    loads
}

fn advice_for(index: &IndexMeta, loads: &HashMap<ShardKey, ShardLoad>) -> Vec<Advice> {
    let each = || {
        let shards = index.table.shards.iter();
        shards.map(|it| (it.id, loads.get(&index.key(it.id)).copied().unwrap_or_default()))
    };
    let advise = |kind, reason, edit: &str| Advice {
        kind,
        index: Some(index.name.to_string()),
        reason,
        edit: edit.into(),
    };
    let (mut found, seconds) = (Vec::new(), WINDOW.as_secs());
    let (total, others): (u64, _) =
        (each().map(|(_, it)| it.operations).sum(), index.table.shards.len() as u64 - 1);
    if let Some((shard, ShardLoad { operations, .. })) = each().max_by_key(|(_, it)| it.operations)
        && operations >= HOT_OPERATIONS
        && operations * others > (total - operations) * HOT_RATIO
    {
        let reason = format!(
            "Shard {shard} served {operations} of the index's {total} operations in {seconds} s."
        );
        let edit = "Spread the busiest routing value or id over several. If it is only searched, raise spec.replicas.";
        found.push(advise(AdviceKind::HotShard, reason, edit));
    }
    let deep_pages = each().map(|(_, it)| it.deep_pages).max().unwrap_or(0);
    if deep_pages >= MANY_DEEP_PAGES {
        let reason =
            format!("{deep_pages} searches in {seconds} s had a `from` of {DEEP_PAGE} or more.");
        let edit =
            "Page with search_after and a point in time, whose cost does not grow with depth.";
        found.push(advise(AdviceKind::DeepPaging, reason, edit));
    }
    found
}
