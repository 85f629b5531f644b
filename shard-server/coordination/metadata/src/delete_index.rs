//! The delete index API: checks that indices may be deleted, purges them, and removes them from
//! their aliases.

use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use sakuin_cluster::IndexUuid;
use sakuin_cluster_store::StoreError;
use sakuin_context::{NodeService, store_error};
use sakuin_dsl::{Error, Result};
use sakuin_state::Index;

use crate::acknowledge::Change;
use crate::alias_edits::AliasEdits;
use crate::{CONCURRENT_WRITES, MetadataService};

impl MetadataService {
    /// Deletes indices and their data. Their names are free when this returns.
    pub async fn delete_indices(
        self: &Arc<Self>,
        indices: Vec<Arc<Index>>,
        timeout: Duration,
    ) -> Result<bool> {
        self.read_latest_manifests().await?;
        self.check_deletable(&indices)?;
        let changes = self.run_to_completion(|service| async move { service.purge(indices).await });
        Ok(self.acknowledge(changes.await?, timeout).await)
    }

    /// The error for a delete whose names did not resolve. A declared index that is out of service,
    /// as during a takeover, must not be reported as gone.
    pub fn explain_unresolved_delete(&self, error: Error) -> Error {
        let refusal = error.index().filter(|_| error.status() == 404).and_then(|name| {
            let refused = self.store.check_name_is_undeclared(name, "the index").err();
            refused.map(|it| store_error(name, it))
        });
        refusal.unwrap_or(error)
    }

    /// Fails if any of `indices` is declared or is a write index, so that none of them is deleted.
    pub fn check_deletable(&self, indices: &[Arc<Index>]) -> Result<()> {
        self.check_not_write_index(indices, "deleted")?;
        self.check_undeclared(indices)
    }

    pub(crate) fn check_undeclared(&self, indices: &[Arc<Index>]) -> Result<()> {
        indices.iter().try_for_each(|index| {
            self.store
                .check_undeclared(&index.meta.uuid, "the index")
                .map_err(|error| store_error(index.name(), error))
        })
    }

    /// Fails if one of `indices` is the write index of a data stream.
    pub(crate) fn check_not_write_index(&self, indices: &[Arc<Index>], verb: &str) -> Result<()> {
        let state = self.context.state();
        indices.iter().try_for_each(|index| match state.stream_of(index) {
            Some(stream) if stream.is_write_index_or_newer(index) => {
                Err(Error::illegal_argument(format!(
                    "index [{}] is the write index for data stream [{}] and cannot be {verb}",
                    index.name(),
                    stream.name()
                )))
            }
            _ => Ok(()),
        })
    }

    pub(crate) async fn purge(self: &Arc<Self>, indices: Vec<Arc<Index>>) -> Result<Vec<Change>> {
        let memberships = AliasEdits::removing_indices(self, &indices);
        let named = indices.iter().map(|it| (it.name().to_owned(), it.meta.uuid.clone()));
        let mut changes = self.purge_by_uuid(named.collect()).await?;
        changes.extend(self.remove_from_aliases(&memberships).await);
        Ok(changes)
    }

    /// Removes deleted indices from their aliases. A failure is only logged, since a member with a
    /// deleted index's UUID has no effect.
    pub async fn remove_from_aliases(&self, memberships: &AliasEdits) -> Vec<Change> {
        memberships.apply(self).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot take a deleted index out of its aliases");
            Vec::new()
        })
    }

    /// The names are only for error messages.
    pub(crate) async fn purge_by_uuid(
        &self,
        indices: Vec<(String, IndexUuid)>,
    ) -> Result<Vec<Change>> {
        let deletions = stream::iter(indices).map(|(name, index)| async move {
            match self.store.delete_index(&index).await {
                Ok(()) | Err(StoreError::NotFound) => Ok(Change::Deleted { index }),
                Err(error) => Err(store_error(&name, error)),
            }
        });
        deletions.buffer_unordered(CONCURRENT_WRITES).try_collect().boxed().await
    }
}
