//! The storage side of a reshard, which changes an index's number of shards: the calls that a
//! source shard's primary serves, the building of target shards, and the deletion of retired
//! shards.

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

pub use self::decisions::BATCH_DELAY_PER_TARGET;
pub(crate) use self::decisions::Decision;
use crate::{Host, HostError};

/// Asks a source shard's primary to split off a target shard's next segments. The files of the
/// previous reply may then be deleted.
#[derive(Serialize, Deserialize)]
pub(crate) struct SplitSegments {
    pub source: ShardKey,
    pub target: ShardId,
    pub builder: PodName,
    /// The source's list, and the number of the segment in it to resume from.
    pub resume: Option<(ListId, usize)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SplitReply {
    /// The source's list.
    pub list: SegmentList,
    pub segments: Vec<ListedSegment>,
    /// How many of the list's segments have been split so far.
    pub next: usize,
}

impl Call for SplitSegments {
    const NAME: &'static str = "host.split_segments";
    /// The error is a message for the reshard's status.
    type Reply = Result<SplitReply, String>;
}

impl Handle for SplitSegments {
    type Service = Host;

    async fn handle(self, host: Arc<Host>) -> Self::Reply {
        let split = async { host.primary(&self.source).await?.split_segments(self).await };
        split.await.map_err(|error| error.to_string())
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

    /// Pauses a source shard's writes and real-time gets, and returns its last entry once that is
    /// committed.
    pub async fn pause(&self, source: &ShardKey, attempt: u64) -> Result<Position, HostError> {
        self.primary(source).await?.pause(attempt).await
    }
}
