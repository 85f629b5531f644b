//! Keeps a node whose cluster state lags from searching shards that a reshard has replaced, which
//! lack the latest writes. A peer reports the index's new routing epoch, and searches of that index
//! wait until this node's own state has it.

use std::time::Duration;

use parking_lot::Mutex;
use sakuin_cluster::IndexUuid;
use sakuin_dsl::{Error, Result};
use sakuin_state::{IndexOptions, State};
use tokio::time::{Instant, timeout_at};

use crate::NodeContext;

const TIMEOUT: Duration = Duration::from_secs(5);

/// The routing epochs that peers have reported, and that the cluster state may not have yet.
#[derive(Default)]
pub(crate) struct ReportedEpochs(Mutex<Vec<(IndexUuid, u64)>>);

impl ReportedEpochs {
    fn report(&self, index: &IndexUuid, epoch: u64) {
        let (mut reported, entry) = (self.0.lock(), (index.clone(), epoch));
        if !reported.contains(&entry) {
            reported.push(entry);
        }
    }

    /// The indices whose routing in `state` is older than a peer's. It forgets the others.
    fn stale_in(&self, state: &State) -> Vec<IndexUuid> {
        let mut reported = self.0.lock();
        reported.retain(|(index, epoch)| {
            state.cluster.index_by_uuid(index).is_some_and(|it| it.table.routing.epoch < *epoch)
        });
        reported.iter().map(|(index, _)| index.clone()).collect()
    }
}

impl NodeContext {
    /// Records that a reshard has switched `index` to the shards of `epoch`.
    pub fn report_routing_epoch(&self, index: &IndexUuid, epoch: u64) {
        let reported = &self.shared.reported_epochs;
        reported.report(index, epoch);
        // Keeps the list short on a node that serves no searches.
        reported.stale_in(&self.shared.state.borrow());
    }

    /// Waits until the cluster state has the reported routing epoch of each index in `expression`.
    /// Fails with a 503 after `TIMEOUT`.
    pub async fn await_current_routing(
        &self,
        expression: &str,
        options: &IndexOptions,
    ) -> Result<()> {
        if self.first_stale(expression, options).is_none() {
            return Ok(());
        }
        let (mut states, deadline) = (self.watch_state(), Instant::now() + TIMEOUT);
        while let Some(index) = self.first_stale(expression, options) {
            // Boxed so that a search's future stays small.
            if Box::pin(timeout_at(deadline, states.changed())).await.is_err() {
                let reason = format!(
                    "[{index}] has been resharded, and node [{}] has not yet read its new shards \
                     from the state store",
                    self.name()
                );
                return Err(Error::new(503, "no_shard_available_action_exception", reason));
            }
        }
        Ok(())
    }

    fn first_stale(&self, expression: &str, options: &IndexOptions) -> Option<String> {
        let stale = self.shared.reported_epochs.stale_in(&self.shared.state.borrow());
        if stale.is_empty() {
            return None;
        }
        // An expression that does not resolve fails the search itself.
        let targets = self.state().resolve(expression, options).ok()?;
        let target = targets.into_iter().find(|it| stale.contains(&it.index.meta.uuid))?;
        Some(target.index.name().to_owned())
    }
}
