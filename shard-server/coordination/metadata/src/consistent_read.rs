//! Consistent reads: brings this node up to date with the state store before a change that must not
//! act on a stale watch.

use sakuin_context::store_error;
use sakuin_dsl::Result;

use crate::MetadataService;

impl MetadataService {
    /// Reads the objects called `name`, and the templates, directly from the state store, and waits
    /// until this node's state shows them. A node that was paused or partitioned may have missed
    /// changes that were acknowledged without it.
    pub(crate) async fn read_latest_for(&self, name: &str) -> Result<()> {
        let version = self.store.read_latest_for(name).await.map_err(|it| store_error(name, it))?;
        // It cannot fail, since the context holds the channel's sender.
        let _ = self.context.watch_state().wait_for(|state| state.cluster.version >= version).await;
        Ok(())
    }

    /// Reads the `SearchIndex` objects directly from the state store. A manifest protects its index
    /// from deletion as soon as it is applied, even if this node's watch lags.
    pub(crate) async fn read_latest_manifests(&self) -> Result<()> {
        self.store.read_latest_indices().await.map_err(|error| store_error("_all", error))
    }
}
