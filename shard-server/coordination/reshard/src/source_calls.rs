//! The calls that a reshard makes to the primary of a source shard: read its log, and pause it.

use std::sync::Arc;

use bytes::Bytes;
use sakuin_cluster::ShardKey;
use sakuin_context::host_error;
use sakuin_dsl::Result;
use sakuin_replication::Position;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use crate::ReshardService;

/// Asks for committed log entries. The reply is `None` if they have been trimmed.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReadLog {
    pub source: ShardKey,
    pub after: u64,
}

impl Call for ReadLog {
    const NAME: &'static str = "host.read_log";
    /// Their payloads, and the last entry that is committed.
    type Reply = Result<Option<(Vec<Bytes>, u64)>>;
}

impl Handle for ReadLog {
    type Service = ReshardService;

    async fn handle(self, service: Arc<ReshardService>) -> Self::Reply {
        service.context.host().read_log(&self.source, self.after).await.map_err(host_error)
    }
}

/// Pauses a source shard's writes and real-time gets, for an attempt to switch to the target
/// shards.
#[derive(Serialize, Deserialize)]
pub(crate) struct Pause {
    pub source: ShardKey,
    pub attempt: u64,
}

impl Call for Pause {
    const NAME: &'static str = "host.pause";
    /// Its last entry, which is committed.
    type Reply = Result<Position>;
}

impl Handle for Pause {
    type Service = ReshardService;

    async fn handle(self, service: Arc<ReshardService>) -> Self::Reply {
        service.context.host().pause(&self.source, self.attempt).await.map_err(host_error)
    }
}
