//! The cluster update settings API.

use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::RestSettings;
use sakuin_cluster_store::StoreError;
use sakuin_context::store_error;
use sakuin_dsl::Result;

use crate::MetadataService;
use crate::acknowledge::Change;

impl MetadataService {
    /// Applies `change`, again after each compare-and-swap conflict. Returns whether every live
    /// node saw the result within `timeout`.
    pub async fn put_cluster_settings(
        self: &Arc<Self>,
        change: impl Fn(&mut RestSettings),
        timeout: Duration,
    ) -> Result<bool> {
        let version = self.store.update_settings(change).await.map_err(|error| match error {
            StoreError::NotFound => StoreError::Unavailable("there is no SearchCluster".into()),
            other => other,
        });
        let version = version.map_err(|error| store_error("_cluster", error))?;
        Ok(self.acknowledge(vec![Change::ClusterSettings { version }], timeout).await)
    }
}
