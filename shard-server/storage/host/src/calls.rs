//! The calls that hosts make of each other.

use std::sync::Arc;

use bytes::Bytes;
use sakuin_cluster::{PodName, ShardKey};
use sakuin_engine::shard::{FileId, FileInfo};
use sakuin_transport::{AnswersCalls, Call, CallVisitor, Handle};
use serde::{Deserialize, Serialize};

use crate::Host;
use crate::liveness::{Heartbeat, Pulse};
use crate::outbox::Deliver;
use crate::reshard::Carve;

impl AnswersCalls for Host {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<Heartbeat>();
        visitor.visit::<Deliver>();
        visitor.visit::<ReadChunk>();
        visitor.visit::<Chore>();
        visitor.visit::<Carve>();
    }
}

impl Handle for Heartbeat {
    type Service = Host;

    async fn handle(self, host: Arc<Host>) -> Pulse {
        host.answer_heartbeat(self).await
    }
}

impl Handle for Deliver {
    type Service = Host;

    async fn handle(self, host: Arc<Host>) {
        host.deliver(self);
    }
}

/// Asks for the next part of a file. There is none if the copy no longer has the file.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReadChunk {
    pub shard: ShardKey,
    #[cfg(feature = "next-release")]
    pub is_next: sakuin_version::AddedField<{ sakuin_version::NEXT }, bool>,
    pub file: FileId,
    pub offset: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Chunk(#[serde(with = "sakuin_transport::shared_bytes")] pub Bytes);

impl Call for ReadChunk {
    const NAME: &'static str = "host.read_chunk";
    type Reply = Option<Chunk>;
}

impl Handle for ReadChunk {
    type Service = Host;

    async fn handle(self, host: Arc<Host>) -> Self::Reply {
        #[cfg(feature = "next-release")]
        if self.is_next.0 {
            tracing::info!("a call has the next release's field");
        }
        host.copy(&self.shard)?.read_chunk(self.file, self.offset).await.map(Chunk)
    }
}

/// Something that one copy would like another to do. Nothing is lost if it is not done.
#[derive(Serialize, Deserialize)]
pub(crate) struct Chore {
    pub shard: ShardKey,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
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
    type Service = Host;

    async fn handle(self, host: Arc<Host>) {
        let Some(copy) = host.copy(&self.shard) else { return };
        match self.task {
            Task::Prefetch { file, from } => copy.prefetch(file, &from).await,
            Task::Verify(file) => copy.verify(file).await,
            Task::Flush => drop(copy.flush().await),
        }
    }
}
