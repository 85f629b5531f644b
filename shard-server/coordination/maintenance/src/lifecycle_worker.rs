//! Lifecycle worker: reports index sizes for rollover, and runs the force merges that retention
//! asks for. The operator makes the decisions.
//!
//! The pod that has the primary of an index's first shard does this for the index. A pod has one
//! timer for all its indices, and none if no index is waiting to roll over.

use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::internal_settings;
use sakuin_cluster_store::StoreError;
use sakuin_series::{PolicySource, RolloverTrigger, Templates};
use sakuin_state::{Index, State};
use sakuin_stats::Detail;
use tokio::time::sleep;

use crate::{Maintenance, MaintenanceService};

const MEASURE_EVERY: Duration = Duration::from_secs(1);
/// The least time between checks for a pending merge, however often the cluster state changes.
const MERGE_PAUSE: Duration = Duration::from_millis(250);
const MERGE_RETRY: Duration = Duration::from_secs(30);

impl MaintenanceService {
    /// Reports an index's size to the operator, but only when it crosses a rollover threshold.
    pub(crate) async fn report_index_sizes(self: Arc<Self>) {
        let mut states = self.context.watch_state();
        loop {
            let rollover_candidates = self.rollover_candidates(&states.borrow_and_update().clone());
            loop {
                sleep(MEASURE_EVERY).await;
                if rollover_candidates.is_empty() {
                    break;
                }
                self.measure(&rollover_candidates).await;
                if states.has_changed().unwrap_or(true) {
                    break;
                }
            }
            if states.changed().await.is_err() {
                return;
            }
        }
    }

    /// The write indices that this pod is responsible for, each with its rollover conditions.
    fn rollover_candidates(&self, state: &State) -> Vec<(Arc<Index>, RolloverTrigger)> {
        let templates = Templates::of(&state.cluster);
        let trigger = |index: &Arc<Index>| {
            let (settings, stream) = (&index.meta.definition.settings, state.stream_of(index));
            let is_write_index = match stream {
                Some(stream) => stream.is_write_index_or_newer(index),
                None => {
                    internal_settings::text(settings, internal_settings::ROLLOVER_ALIAS).is_some()
                        && internal_settings::text(settings, internal_settings::RETIRED_AT)
                            .is_none()
                }
            };
            let source = PolicySource::of(settings).filter(|_| is_write_index)?;
            let own = stream.and_then(|it| it.retention());
            let policy = templates.policy(source, own.as_ref()).ok()??;
            Some((Arc::clone(index), policy.rollover.filter(|it| !it.conditions.is_empty())?))
        };
        self.owned_indices(state).filter_map(trigger).collect()
    }

    async fn measure(self: &Arc<Self>, rollover_candidates: &[(Arc<Index>, RolloverTrigger)]) {
        let state = self.context.state();
        let current = rollover_candidates
            .iter()
            .filter_map(|(index, trigger)| Some((state.index_by_uuid(&index.meta.uuid)?, trigger)));
        let (indices, triggers): (Vec<_>, Vec<_>) =
            current.map(|(index, it)| (Arc::clone(index), it)).unzip();
        let (cluster_report, reported) =
            (self.stats.cluster_report(&indices, Detail::Basic).await, self.store.reported_sizes());
        for (index, trigger) in indices.iter().zip(triggers) {
            let known = reported.get(&index.meta.uuid).copied().unwrap_or_default();
            if let Some(size) =
                cluster_report.size(index).filter(|size| trigger.distinguishes(&known, size))
                && let Err(error) = self.store.report_size(&index.meta.uuid, size).await
            {
                tracing::warn!(index = index.name(), %error, "cannot report the size of an index");
            }
        }
    }

    /// Runs the force merges that the operator has requested, one at a time.
    pub(crate) async fn run_requested_merges(self: Arc<Self>) {
        let mut states = self.context.watch_state();
        loop {
            let state = states.borrow_and_update().clone();
            let requested = self.owned_indices(&state).filter_map(|index| {
                Some((
                    Arc::clone(index),
                    internal_settings::pending_merge(&index.meta.definition.settings)?,
                ))
            });
            let requested: Vec<_> = requested.collect();
            drop(state);
            let mut all_done = true;
            for (index, segments) in requested {
                all_done &= self.force_merge(index, segments).await;
            }
            sleep(if all_done { MERGE_PAUSE } else { MERGE_RETRY }).await;
            if all_done && states.changed().await.is_err() {
                return;
            }
        }
    }

    /// Merges each shard down to `segments`, and records that in the index's settings. Returns
    /// false if it must be retried.
    async fn force_merge(self: &Arc<Self>, index: Arc<Index>, segments: usize) -> bool {
        let merge =
            Maintenance::Merge { max_segments: Some(segments), only_expunge_deletes: false };
        let outcome = self.maintain(std::slice::from_ref(&index), merge).await;
        if let Some((_, shard, error)) = outcome.failures.first() {
            tracing::warn!(index = index.name(), %shard, %error, "cannot force-merge an index for its retention yet");
            return false;
        }
        let record = self.store.update_definition(&index.meta.uuid, |definition| {
            internal_settings::set(
                &mut definition.settings,
                internal_settings::MERGED_TO,
                segments,
            );
            Ok::<_, ()>(())
        });
        matches!(record.await, Ok(_) | Err(StoreError::NotFound))
    }

    /// The open indices whose first shard has its primary on this pod.
    fn owned_indices<'a>(&'a self, state: &'a State) -> impl Iterator<Item = &'a Arc<Index>> {
        state.indices().filter(|index| {
            let first = index.meta.table.shards.first();
            !index.is_closed()
                && first.and_then(|shard| shard.primary_pod()) == Some(self.context.name())
        })
    }
}
