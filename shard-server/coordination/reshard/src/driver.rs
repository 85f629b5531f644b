//! The reshard driver: has the target shards catch up with their source shards, and then switches
//! the index over to them. `sakuin_host` builds the targets, and `sakuin_cluster` explains why the
//! switch is safe.
//!
//! The pod that has the primary of an index's first shard is the driver. It keeps no state that
//! matters, so another pod can take over at any step.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures::future::try_join_all;
use sakuin_backoff::Backoff;
use sakuin_cluster::{IndexMeta, IndexUuid, ShardState, Term};
use sakuin_context::NodeService;
use sakuin_dsl::{Error, Result};
use sakuin_host::BATCH_DELAY_PER_TARGET;
use sakuin_state::State;
use sakuin_transport::Handle;
use tokio::time::{sleep, timeout};

use crate::ReshardService;
use crate::catch_up::CatchUp;
use crate::source_calls::Pause;

/// A catch-up round this short leaves little to apply while writes are paused.
const SHORT_ROUND: Duration = Duration::from_millis(150);
/// Under continuous writes, switch after this many rounds, as soon as one would fit in a pause.
const MAX_ROUNDS: u32 = 8;
const ROUND_TIMEOUT: Duration = Duration::from_secs(600);
const STEP_TIMEOUT: Duration = Duration::from_secs(2);
const ROUND_INTERVAL: Duration = Duration::from_millis(250);
/// While target shards are being built, rounds are this many times rarer.
const BUILDING_SLOWDOWN: u32 = 4;
const SWITCH_BACKOFF: Backoff = Backoff::new(ROUND_INTERVAL, Duration::from_secs(30));

fn is_replicated(index: &IndexMeta) -> bool {
    index.table.reshard.as_ref().is_some_and(|reshard| reshard.is_replicated())
}

impl ReshardService {
    pub(crate) async fn drive_reshards(self: Arc<Self>) {
        let (mut states, mut driving) = (self.context.watch_state(), HashMap::default());
        loop {
            let state = states.borrow_and_update().clone();
            let due = state.indices().filter_map(|index| self.to_drive(&state, &index.meta.uuid));
            let mut before = std::mem::take(&mut driving);
            for index in due {
                // Dropping the set ends its task.
                let task = before.remove(&index.uuid).unwrap_or_else(|| {
                    tokio::task::JoinSet::from_iter([self.clone().drive(index.uuid.clone())])
                });
                driving.insert(index.uuid.clone(), task);
            }
            drop((before, state));
            if states.changed().await.is_err() {
                return;
            }
        }
    }

    fn to_drive(&self, state: &State, index: &IndexUuid) -> Option<Arc<IndexMeta>> {
        let index = state.cluster.index_by_uuid(index)?;
        let is_due = index.table.reshard.as_ref().is_some_and(|it| it.failure.is_none())
            && index.table.shards.first()?.primary_pod() == Some(self.context.name());
        (is_due && !state.cluster.rules.paused).then(|| index.clone())
    }

    async fn drive(self: Arc<Self>, uuid: IndexUuid) {
        let (mut rounds, mut backoff) = (0, SWITCH_BACKOFF);
        loop {
            let Some(index) = self.to_drive(&self.context.state(), &uuid) else {
                sleep(ROUND_INTERVAL).await;
                continue;
            };
            let started = Instant::now();
            let caught_up = self.catch_up_targets(&index, None).await;
            // A round costs a write on every target shard, so the more there are, the rarer it is.
            let pause = ROUND_INTERVAL
                .max(BATCH_DELAY_PER_TARGET * index.table.target_shards().len() as u32);
            if !is_replicated(&index) {
                let is_ready = |state: &Arc<State>| {
                    state.cluster.index_by_uuid(&uuid).is_some_and(|it| is_replicated(it))
                };
                let _ = timeout(
                    pause * BUILDING_SLOWDOWN,
                    self.context.watch_state().wait_for(is_ready),
                )
                .await;
                continue;
            }
            let Ok(has_advanced) = caught_up else {
                sleep(pause).await;
                continue;
            };
            rounds += 1;
            let max_round = if rounds < MAX_ROUNDS { SHORT_ROUND } else { STEP_TIMEOUT / 2 };
            // With nothing to catch up on, another round would be no quicker.
            if has_advanced && started.elapsed() > max_round {
                continue;
            }
            match self.switch(&index).await {
                Ok(()) => tracing::info!(index = %index.name, "switched to the new shards"),
                Err(error) => {
                    tracing::warn!(index = %index.name, %error, "cannot switch shards yet")
                }
            }
            // Each attempt that fails has held up writes.
            sleep(backoff.next_delay()).await;
            rounds = 0;
        }
    }

    /// `end_offsets` has the last entry of each source. Without it, only the targets that have been
    /// built catch up, to what is committed now. Returns whether any had entries to apply.
    async fn catch_up_targets(
        self: &Arc<Self>,
        index: &IndexMeta,
        end_offsets: Option<&[u64]>,
    ) -> Result<bool> {
        let targets = index.table.target_shards().iter().map(|target| &target.shard);
        let calls =
            targets.filter(|target| end_offsets.is_some() || target.term > Term(0)).map(|target| {
                let call = CatchUp {
                    target: index.key(target.id),
                    end_offsets: end_offsets.map(<[u64]>::to_vec),
                };
                self.ask_primary(
                    target,
                    call,
                    if end_offsets.is_some() { STEP_TIMEOUT } else { ROUND_TIMEOUT },
                )
            });
        Ok(try_join_all(calls.collect::<Vec<_>>()).await?.contains(&true))
    }

    async fn switch(self: &Arc<Self>, index: &IndexMeta) -> Result<()> {
        let unrecorded =
            |error| Error::unavailable_shards(format!("the state store failed: {error}"));
        let generation = index.table.last_generation;
        let begun = self.store.update_shards(&index.uuid, |table| table.begin_switch(generation));
        let (attempt, table) = begun.await.map_err(unrecorded)?;
        let attempt = attempt.ok_or_else(|| Error::unavailable_shards("it was cancelled"))?;
        let index = &IndexMeta { table, ..index.clone() };

        let terms = self.pause_and_catch_up(index, attempt).await;
        let ended = self.store.update_shards(&index.uuid, |table| match &terms {
            Ok(terms) => table.switch(attempt, terms),
            Err(_) => {
                table.abandon_switch(attempt);
                false
            }
        });
        let (has_switched, _) = ended.await.map_err(unrecorded)?;
        terms?;
        has_switched.then_some(()).ok_or_else(|| Error::unavailable_shards("the shards changed"))
    }

    /// Pauses the sources, and has the targets apply their last writes. Returns the sources' terms.
    async fn pause_and_catch_up(
        self: &Arc<Self>,
        index: &IndexMeta,
        attempt: u64,
    ) -> Result<Vec<Term>> {
        let pauses = index.table.shards.iter().map(|source| {
            self.ask_primary(source, Pause { source: index.key(source.id), attempt }, STEP_TIMEOUT)
        });
        let ends = try_join_all(pauses.collect::<Vec<_>>()).await?;
        let end_offsets: Vec<_> = ends.iter().map(|end| end.index.0).collect();
        self.catch_up_targets(index, Some(&end_offsets)).await?;
        Ok(ends.iter().map(|end| end.term).collect())
    }

    pub(crate) async fn ask_primary<T, C: Handle<Service = Self, Reply = Result<T>>>(
        self: &Arc<Self>,
        shard: &ShardState,
        call: C,
        timeout: Duration,
    ) -> Result<T> {
        let unavailable =
            |why: &str| Error::unavailable_shards(format!("shard {} {why}", shard.id));
        let pod = shard.primary_pod().ok_or_else(|| unavailable("has no primary"))?;
        let reply = self.context.while_live(pod, self.call(pod, call, timeout)).await;
        let reply = reply.ok_or_else(|| unavailable("has lost its primary"))?;
        reply.map_err(|error| unavailable(&format!("did not answer: {error}")))?
    }
}
