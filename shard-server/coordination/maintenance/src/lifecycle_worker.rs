//! A pod's part in rollover and ageing: it measures and merges, and the operator decides.
//!
//! Each index is looked after by the pod that has the primary of its first shard. A pod has one
//! timer for them all, and none while it has no index that is waiting to fill up.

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
/// Between looks for a merge to do, however often the cluster changes.
const MERGE_PAUSE: Duration = Duration::from_millis(250);
const MERGE_RETRY: Duration = Duration::from_secs(30);

impl MaintenanceService {
    /// Tells the operator when an index passes a threshold of its rollover, and at no other time.
    pub(crate) async fn report_growth(self: Arc<Self>) {
        let mut states = self.context.watch_state();
        loop {
            let filling = self.filling(&states.borrow_and_update().clone());
            loop {
                sleep(MEASURE_EVERY).await;
                if filling.is_empty() {
                    break;
                }
                self.measure(&filling).await;
                if states.has_changed().unwrap_or(true) {
                    break;
                }
            }
            if states.changed().await.is_err() {
                return;
            }
        }
    }

    /// The indices in this pod's care that have yet to roll over.
    fn filling(&self, state: &State) -> Vec<(Arc<Index>, RolloverTrigger)> {
        let templates = Templates::of(&state.cluster);
        let trigger = |index: &Arc<Index>| {
            let (settings, stream) = (&index.meta.definition.settings, state.stream_of(index));
            let is_written = match stream {
                Some(stream) => stream.needs(index),
                None => {
                    internal_settings::text(settings, internal_settings::ROLLOVER_ALIAS).is_some()
                        && internal_settings::text(settings, internal_settings::RETIRED_AT)
                            .is_none()
                }
            };
            let source = PolicySource::of(settings).filter(|_| is_written)?;
            let own = stream.and_then(|it| it.retention());
            let policy = templates.policy(source, own.as_ref()).ok()??;
            Some((Arc::clone(index), policy.rollover.filter(|it| !it.conditions.is_empty())?))
        };
        self.in_my_care(state).filter_map(trigger).collect()
    }

    async fn measure(self: &Arc<Self>, filling: &[(Arc<Index>, RolloverTrigger)]) {
        let state = self.context.state();
        let current = filling
            .iter()
            .filter_map(|(index, trigger)| Some((state.index_by_uuid(&index.meta.uuid)?, trigger)));
        let (indices, triggers): (Vec<_>, Vec<_>) =
            current.map(|(index, it)| (Arc::clone(index), it)).unzip();
        let (survey, reported) =
            (self.stats.survey(&indices, Detail::Basic).await, self.store.reported_sizes());
        for (index, trigger) in indices.iter().zip(triggers) {
            let known = reported.get(&index.meta.uuid).copied().unwrap_or_default();
            if let Some(size) =
                survey.size(index).filter(|size| trigger.distinguishes(&known, size))
                && let Err(error) = self.store.report_size(&index.meta.uuid, size).await
            {
                tracing::warn!(index = index.name(), %error, "cannot report the size of an index");
            }
        }
    }

    /// Carries out the merges that ageing has ordered, one at a time.
    pub(crate) async fn merge_when_told(self: Arc<Self>) {
        let mut states = self.context.watch_state();
        loop {
            let state = states.borrow_and_update().clone();
            let ordered = self.in_my_care(&state).filter_map(|index| {
                Some((
                    Arc::clone(index),
                    internal_settings::pending_merge(&index.meta.definition.settings)?,
                ))
            });
            let ordered: Vec<_> = ordered.collect();
            drop(state);
            let mut all_done = true;
            for (index, segments) in ordered {
                all_done &= self.merge_down(index, segments).await;
            }
            sleep(if all_done { MERGE_PAUSE } else { MERGE_RETRY }).await;
            if all_done && states.changed().await.is_err() {
                return;
            }
        }
    }

    async fn merge_down(self: &Arc<Self>, index: Arc<Index>, segments: usize) -> bool {
        let merge =
            Maintenance::Merge { max_segments: Some(segments), only_expunge_deletes: false };
        let outcome = self.maintain(std::slice::from_ref(&index), merge).await;
        if let Some((_, shard, error)) = outcome.failures.first() {
            tracing::warn!(index = index.name(), %shard, %error, "cannot merge an ageing index yet");
            return false;
        }
        let note = self.store.update_definition(&index.meta.uuid, |definition| {
            internal_settings::set(
                &mut definition.settings,
                internal_settings::MERGED_TO,
                segments,
            );
            Ok::<_, ()>(())
        });
        matches!(note.await, Ok(_) | Err(StoreError::NotFound))
    }

    fn in_my_care<'a>(&'a self, state: &'a State) -> impl Iterator<Item = &'a Arc<Index>> {
        state.indices().filter(|index| {
            let first = index.meta.table.shards.first();
            !index.is_closed()
                && first.and_then(|shard| shard.primary_pod()) == Some(self.context.name())
        })
    }
}
