//! The host's part in a reshard: the calls to an old shard's primary, the building of a new shard,
//! and the removal of the shards that are left over.

mod build;
mod decisions;
mod retire;

use std::sync::Arc;

use bytes::Bytes;
use sakuin_cluster::{PodName, ShardId, ShardKey};
use sakuin_dsl::Result;
use sakuin_engine::shard::{ListId, ListedSegment, SegmentList};
use sakuin_replication::Position;
use sakuin_transport::Call;
use serde::{Deserialize, Serialize};

pub(super) use self::decisions::Decision;
pub(crate) use self::decisions::GATHER_PER_HEIR;
use crate::Node;
use crate::calls::Handle;

/// Asks for the next of an heir's segments. The last piece's files may then go.
#[derive(Serialize, Deserialize)]
pub(super) struct Carve {
    pub source: ShardKey,
    pub heir: ShardId,
    pub builder: PodName,
    /// The list and the place in it to go on from.
    pub resume: Option<(ListId, usize)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Piece {
    /// The source's list.
    pub list: SegmentList,
    pub segments: Vec<ListedSegment>,
    /// How many of the list's segments have been dealt with.
    pub next: usize,
}

impl Call for Carve {
    const NAME: &'static str = "host.carve";
    type Reply = Result<Piece>;
}

impl Handle for Carve {
    async fn handle(self, node: Arc<Node>) -> Self::Reply {
        Ok(node.host().primary(&self.source).await?.carve(self).await?)
    }
}

/// Asks for committed entries. There is no answer if they have been trimmed.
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
    async fn handle(self, node: Arc<Node>) -> Self::Reply {
        Ok(node.host().primary(&self.source).await?.read_log(self.after).await?)
    }
}

/// Stops a shard's writes and real-time gets for an attempt to switch.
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
    async fn handle(self, node: Arc<Node>) -> Self::Reply {
        Ok(node.host().primary(&self.source).await?.pause(self.attempt).await?)
    }
}
