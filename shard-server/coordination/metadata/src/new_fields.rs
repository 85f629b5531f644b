//! Adds the fields that documents bring. A write costs as much as the whole mapping, so a node
//! makes one at a time for an index, with the fields of every batch that is waiting.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use sakuin_cluster::JsonObject;
use sakuin_context::store_error;
use sakuin_dsl::{Error, Result, Schema};
use sakuin_state::Index;
use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::MetadataService;
use crate::acknowledge::Change;
use crate::indices::IMPLICIT_TIMEOUT;

/// After a write for several clients, the next waits as long as that one took, but no longer than
/// this. Otherwise they split into two groups that take turns.
const LONGEST_GATHER: Duration = Duration::from_millis(250);

pub(crate) struct FieldRequest {
    update: JsonObject,
    done: oneshot::Sender<Result<()>>,
}

impl MetadataService {
    /// Where another writer has added a field first, its type stands. Returns the index with the
    /// fields in it.
    pub fn update_mapping<'a>(
        self: &'a Arc<Self>,
        index: &'a Arc<Index>,
        update: &'a JsonObject,
    ) -> BoxFuture<'a, Result<Arc<Index>>> {
        Box::pin(async move {
            let (done, outcome) = oneshot::channel();
            if self.new_fields.push(&index.meta.uuid, FieldRequest { update: update.clone(), done })
            {
                self.context.spawn(Arc::clone(self).write_new_fields(Arc::clone(index)));
            }
            outcome.await.map_err(|_| Error::unavailable_shards("the node is stopping"))??;
            let latest = self.context.state().index_by_uuid(&index.meta.uuid).cloned();
            latest.ok_or_else(|| Error::index_not_found(index.name()))
        })
    }

    async fn write_new_fields(self: Arc<Self>, index: Arc<Index>) {
        while let Some(batch) = self.new_fields.take(&index.meta.uuid) {
            let (started, is_shared) = (Instant::now(), batch.len() > 1);
            let together = self.add_fields(&index, &batch).await;
            // One request that passes a limit must not fail the others.
            let is_refused = is_shared && together.as_ref().is_err_and(|it| it.status() < 500);
            for request in batch {
                let outcome = match is_refused {
                    true => self.add_fields(&index, std::slice::from_ref(&request)).await,
                    false => together.clone(),
                };
                // Its client may have gone.
                let _ = request.done.send(outcome);
            }
            if is_shared {
                sleep(started.elapsed().min(LONGEST_GATHER)).await;
            }
        }
    }

    async fn add_fields(self: &Arc<Self>, index: &Index, batch: &[FieldRequest]) -> Result<()> {
        let uuid = &index.meta.uuid;
        let write = self.store.update_definition(uuid, |definition| {
            let state = self.context.state();
            let known = state.index_by_uuid(uuid);
            let schema = match known.filter(|it| it.meta.definition.version == definition.version) {
                Some(known) => Arc::clone(known.schema()?),
                None => Arc::new(Schema::new(&definition.settings, &definition.mappings)?),
            };
            let updates = batch.iter().map(|request| &request.update);
            definition.mappings = schema.merge_dynamic_all(updates)?.into_mappings();
            Ok::<_, Error>(())
        });
        let version = write.await.map_err(|error| store_error(index.name(), error))??.version;
        self.acknowledge(vec![Change::Defined { index: uuid.clone(), version }], IMPLICIT_TIMEOUT)
            .await;
        Ok(())
    }
}
