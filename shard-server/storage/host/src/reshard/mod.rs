//! The host's part in a reshard: the calls to an old shard's primary, the building of a new shard,
//! and the removal of the shards that are left over.

mod build;
mod decisions;
mod retire;

use std::sync::Arc;

use bytes::Bytes;
use sakuin_cluster::{PodName, ShardId, ShardKey};
use sakuin_engine::shard::{ListId, ListedSegment, SegmentList};
use sakuin_replication::Position;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

pub(crate) use self::decisions::Decision;
pub use self::decisions::GATHER_PER_HEIR;
use crate::{Host, HostError};

/// Asks for the next of an heir's segments. The last piece's files may then go.
#[derive(Serialize, Deserialize)]
pub(crate) struct Carve {
    pub source: ShardKey,
    pub heir: ShardId,
    pub builder: PodName,
    /// The list and the place in it to go on from.
    pub resume: Option<(ListId, usize)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Piece {
    /// The source's list.
    pub list: SegmentList,
    pub segments: Vec<ListedSegment>,
    /// How many of the list's segments have been dealt with.
    pub next: usize,
}

impl Call for Carve {
    const NAME: &'static str = "host.carve";
    /// Or why there is none.
    type Reply = Result<Piece, String>;
}

impl Handle for Carve {
    type Service = Host;

    async fn handle(self, host: Arc<Host>) -> Self::Reply {
        let piece = async { host.primary(&self.source).await?.carve(self).await };
        piece.await.map_err(|error| error.to_string())
    }
}

impl Host {
    /// The payloads of a source shard's committed entries after `after`, and the last entry that is
    /// committed. `None` if they have been trimmed.
    pub async fn read_log(
        &self,
        source: &ShardKey,
        after: u64,
    ) -> Result<Option<(Vec<Bytes>, u64)>, HostError> {
        self.primary(source).await?.read_log(after).await
    }

    /// Stops a source shard's writes and real-time gets, and gives its last entry once that is committed.
    pub async fn pause(&self, source: &ShardKey, attempt: u64) -> Result<Position, HostError> {
        self.primary(source).await?.pause(attempt).await
    }
}
