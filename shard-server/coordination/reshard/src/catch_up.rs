//! A new shard's primary follows the logs of the shards that it replaces.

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
use sakuin_host::{HostError, Propose, Refresh};
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::ReshardService;
use crate::source_calls::ReadLog;

const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Answered once every copy of the heir has the entries, and shows them to searches.
#[derive(Serialize, Deserialize)]
pub(crate) struct CatchUp {
    pub heir: ShardKey,
    /// The last entry of each of the old shards. By default, what is committed now.
    pub goals: Option<Vec<u64>>,
}

impl Call for CatchUp {
    const NAME: &'static str = "reshard.catch_up";
    /// Whether there were any entries to take.
    type Reply = Result<bool>;
}

impl Handle for CatchUp {
    type Service = ReshardService;

    async fn handle(self, service: Arc<ReshardService>) -> Result<bool> {
        let index = service
            .context
            .state()
            .cluster
            .index_by_uuid(&self.heir.index)
            .cloned()
            .ok_or_else(void)?;
        let found = index.table.reshard.as_ref().zip(index.table.target_shard(self.heir.shard));
        let (reshard, heir) = found.ok_or_else(void)?;
        let (routing, range) = (reshard.routing, heir.shard.range);
        let follower =
            Follower { service: &service, index: &index, heir: &self.heir, routing, range };
        let sources = index.table.sources_of(&heir.shard);
        let followed = sources.map(|(source, _)| follower.follow(source, self.goals.as_deref()));
        let reached = try_join_all(followed.collect::<Vec<_>>()).await?;
        let has_advanced = reached.iter().any(|(_, entries)| !entries.is_empty());

        // The primary may have been deposed and promoted again meanwhile, and have lost some.
        let confirm = move |writer: &Writer, propose: Propose| {
            let turn = writer.begin()?;
            let has = |(source, entries): &(ShardId, Range<u64>)| {
                turn.catch_up_offset(source.0).is_some_and(|it| it.through >= entries.end)
            };
            if !reached.iter().all(has) {
                return Err(HostError::NotPrimary);
            }
            turn.apply(propose(Bytes::new())?, 0, &Bytes::new())?.finish();
            Ok(())
        };
        service
            .context
            .host()
            .write(&self.heir, Refresh::Now, confirm)
            .await
            .map_err(host_error)?;
        Ok(has_advanced)
    }
}

fn void() -> Error {
    Error::unavailable_shards("this node knows of no such reshard")
}

struct Follower<'a> {
    service: &'a Arc<ReshardService>,
    index: &'a IndexMeta,
    heir: &'a ShardKey,
    routing: Routing,
    range: HashRange,
}

impl Follower<'_> {
    /// Says which entry it had reached before, and which now.
    async fn follow(
        &self,
        source: &ShardState,
        goals: Option<&[u64]>,
    ) -> Result<(ShardId, Range<u64>)> {
        let (host, id) = (self.service.context.host(), source.id);
        let mut goal =
            goals.map(|all| all.get(id.number() as usize).copied().ok_or_else(void)).transpose()?;
        let position =
            move |writer: &Writer| Ok(writer.begin()?.catch_up_offset(id.0).map(|it| it.through));
        let mut after = host
            .write(self.heir, Refresh::No, move |it, _| position(it))
            .await
            .map_err(host_error)?
            .ok_or_else(void)?;
        let before = after;
        while goal.is_none_or(|goal| after < goal) {
            let read = ReadLog { source: self.index.key(id), after };
            let Some((payloads, committed)) =
                self.service.ask_primary(source, read, READ_TIMEOUT).await?
            else {
                return Err(self.give_up(id).await);
            };
            if after >= *goal.get_or_insert(committed) {
                break;
            }
            if payloads.is_empty() {
                return Err(Error::unavailable_shards(format!("shard {id} is failing over")));
            }
            let legacy = CatchUpBatch {
                source: id,
                routing: self.routing,
                range: self.range,
                after,
                payloads,
            };
            let apply = move |writer: &Writer, propose: Propose| {
                legacy.apply(writer, propose)?;
                position(writer)
            };
            after = host
                .write(self.heir, Refresh::No, apply)
                .await
                .map_err(host_error)?
                .ok_or_else(void)?;
        }
        Ok((id, before..after))
    }

    async fn give_up(&self, source: ShardId) -> Error {
        let why = format!("shard {source} could not keep its log until the new shards had read it");
        let recorded = self.service.store.update_shards(&self.heir.index, |table| {
            let is_current = table.target_shard(self.heir.shard).is_some();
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
