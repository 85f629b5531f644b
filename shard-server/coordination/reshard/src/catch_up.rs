//! Reshard catch-up: a target shard's primary reads the logs of its source shards, and applies the
//! writes that belong to it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::try_join_all;
use sakuin_cluster::{HashRange, IndexMeta, Routing, ShardId, ShardKey, ShardState};
use sakuin_context::host_error;
use sakuin_documents::CatchUpBatch;
use sakuin_dsl::{Error, Result};
use sakuin_engine::shard::Writer;
use sakuin_host::{AppendToLog, HostError, Refresh};
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::ReshardService;
use crate::source_calls::ReadLog;

const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Asks a target shard's primary to catch up. It replies once every copy of the target has the
/// entries, and has made them searchable.
#[derive(Serialize, Deserialize)]
pub(crate) struct CatchUp {
    pub target: ShardKey,
    /// The entry to reach in each source shard's log. By default, the last that is committed now.
    pub end_offsets: Option<Vec<u64>>,
}

impl Call for CatchUp {
    const NAME: &'static str = "reshard.catch_up";
    /// Whether there were any entries to apply.
    type Reply = Result<bool>;
}

impl Handle for CatchUp {
    type Service = ReshardService;

    async fn handle(self, service: Arc<ReshardService>) -> Result<bool> {
        let index = service
            .context
            .state()
            .cluster
            .index_by_uuid(&self.target.index)
            .cloned()
            .ok_or_else(unknown_reshard)?;
        let found = index.table.reshard.as_ref().zip(index.table.target_shard(self.target.shard));
        let (reshard, target) = found.ok_or_else(unknown_reshard)?;
        let (routing, range) = (reshard.routing, target.shard.range);
        let tailer =
            LogTailer { service: &service, index: &index, target: &self.target, routing, range };
        let sources = index.table.sources_of(&target.shard);
        let tails = sources.map(|(source, _)| tailer.tail(source, self.end_offsets.as_deref()));
        let reached = try_join_all(tails.collect::<Vec<_>>()).await?;
        let has_advanced = reached.iter().any(|(_, entries)| !entries.is_empty());

        // The primary may have been deposed and promoted again meanwhile, and have lost some.
        let confirm = move |writer: &Writer, append: AppendToLog| {
            let guard = writer.begin()?;
            let has = |(source, entries): &(ShardId, Range<u64>)| {
                guard.catch_up_offset(source.0).is_some_and(|it| it.through >= entries.end)
            };
            if !reached.iter().all(has) {
                return Err(HostError::NotPrimary);
            }
            guard.apply(append(Bytes::new())?, 0, &Bytes::new())?.finish();
            Ok(())
        };
        service
            .context
            .host()
            .write(&self.target, Refresh::Now, confirm)
            .await
            .map_err(host_error)?;
        Ok(has_advanced)
    }
}

fn unknown_reshard() -> Error {
    Error::unavailable_shards("this node knows of no such reshard")
}

struct LogTailer<'a> {
    service: &'a Arc<ReshardService>,
    index: &'a IndexMeta,
    target: &'a ShardKey,
    routing: Routing,
    range: HashRange,
}

impl LogTailer<'_> {
    /// Applies one source's log, and returns the offsets in it before and after.
    async fn tail(
        &self,
        source: &ShardState,
        end_offsets: Option<&[u64]>,
    ) -> Result<(ShardId, Range<u64>)> {
        let (host, id) = (self.service.context.host(), source.id);
        let mut end_offset = end_offsets
            .map(|all| all.get(id.number() as usize).copied().ok_or_else(unknown_reshard))
            .transpose()?;
        let position =
            move |writer: &Writer| Ok(writer.begin()?.catch_up_offset(id.0).map(|it| it.through));
        let mut after = host
            .write(self.target, Refresh::No, move |it, _| position(it))
            .await
            .map_err(host_error)?
            .ok_or_else(unknown_reshard)?;
        let before = after;
        while end_offset.is_none_or(|end_offset| after < end_offset) {
            let read = ReadLog { source: self.index.key(id), after };
            let Some((payloads, committed)) =
                self.service.ask_primary(source, read, READ_TIMEOUT).await?
            else {
                return Err(self.fail_reshard(id).await);
            };
            if after >= *end_offset.get_or_insert(committed) {
                break;
            }
            if payloads.is_empty() {
                return Err(Error::unavailable_shards(format!("shard {id} is failing over")));
            }
            let batch = CatchUpBatch {
                source: id,
                routing: self.routing,
                range: self.range,
                after,
                payloads,
            };
            let apply = move |writer: &Writer, append: AppendToLog| {
                batch.apply(writer, append)?;
                position(writer)
            };
            after = host
                .write(self.target, Refresh::No, apply)
                .await
                .map_err(host_error)?
                .ok_or_else(unknown_reshard)?;
        }
        Ok((id, before..after))
    }

    async fn fail_reshard(&self, source: ShardId) -> Error {
        let why = format!("shard {source} could not keep its log until the new shards had read it");
        let recorded = self.service.store.update_shards(&self.target.index, |table| {
            let is_current = table.target_shard(self.target.shard).is_some();
            if let Some(reshard) = table.reshard.as_mut().filter(|_| is_current) {
                reshard.failure = Some(why.clone());
            }
        });
        if let Err(error) = recorded.await {
            tracing::warn!(%error, "cannot record that a reshard has failed");
        }
        Error::unavailable_shards(why)
    }
}
