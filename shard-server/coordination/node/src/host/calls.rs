//! The calls that hosts make of each other.

use std::sync::Arc;

use bytes::Bytes;
use sakuin_cluster::{PodName, ShardKey};
use sakuin_engine::shard::{FileId, FileInfo};
use sakuin_transport::Call;
use serde::{Deserialize, Serialize};

use super::liveness::{Heartbeat, Pulse};
use super::outbox::Deliver;
use super::reshard::{Carve, Pause, ReadLog};
use crate::Node;
use crate::calls::{Calls, Handle};

pub(crate) fn register(calls: &mut Calls) {
    calls.add::<Heartbeat>();
    calls.add::<Deliver>();
    calls.add::<ReadChunk>();
    calls.add::<Chore>();
    calls.add::<Carve>();
    calls.add::<ReadLog>();
    calls.add::<Pause>();
}

impl Handle for Heartbeat {
    async fn handle(self, node: Arc<Node>) -> Pulse {
        node.host().answer_heartbeat(self).await
    }
}

impl Handle for Deliver {
    async fn handle(self, node: Arc<Node>) {
        node.host().deliver(self);
    }
}

/// Asks for the next part of a file. There is none if the copy no longer has the file.
#[derive(Serialize, Deserialize)]
pub(super) struct ReadChunk {
    pub shard: ShardKey,
    #[cfg(feature = "next-release")]
    pub is_next: sakuin_version::AddedField<{ sakuin_version::NEXT }, bool>,
    pub file: FileId,
    pub offset: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Chunk(#[serde(with = "sakuin_transport::shared_bytes")] pub Bytes);

impl Call for ReadChunk {
    const NAME: &'static str = "host.read_chunk";
    type Reply = Option<Chunk>;
}

impl Handle for ReadChunk {
    async fn handle(self, node: Arc<Node>) -> Self::Reply {
        #[cfg(feature = "next-release")]
        if self.is_next.0 {
            tracing::info!("a call has the next release's field");
        }
        node.host().copy(&self.shard)?.read_chunk(self.file, self.offset).await.map(Chunk)
    }
}

/// Something that one copy would like another to do. Nothing is lost if it is not done.
#[derive(Serialize, Deserialize)]
pub(super) struct Chore {
    pub shard: ShardKey,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Task {
    /// Get a merged segment that is about to be listed.
    Prefetch {
        file: FileInfo,
        from: PodName,
    },
    /// Check a file that arrived damaged.
    Verify(FileInfo),
    Flush,
}

impl Call for Chore {
    const NAME: &'static str = "host.chore";
    type Reply = ();
}

impl Handle for Chore {
    async fn handle(self, node: Arc<Node>) {
        let Some(copy) = node.host().copy(&self.shard) else { return };
        match self.task {
            Task::Prefetch { file, from } => copy.prefetch(file, &from).await,
            Task::Verify(file) => copy.verify(file).await,
            Task::Flush => drop(copy.flush().await),
        }
    }
}
