//! The remote calls between the pods that hold shard copies, and their handlers: heartbeats,
//! replication messages, file chunks and maintenance requests.

use std::sync::Arc;

use bytes::Bytes;
use sakuin_cluster::{PodName, ShardKey};
use sakuin_engine::shard::{FileId, FileInfo};
use sakuin_transport::{AnswersCalls, Call, CallVisitor, Handle};
use serde::{Deserialize, Serialize};

use crate::Host;
use crate::failure_detector::{Heartbeat, HeartbeatReply};
use crate::outbox::DeliverMessages;
use crate::reshard::SplitSegments;

impl AnswersCalls for Host {
    fn visit_calls(visitor: &mut impl CallVisitor<Self>) {
        visitor.visit::<Heartbeat>();
        visitor.visit::<DeliverMessages>();
        visitor.visit::<ReadChunk>();
        visitor.visit::<MaintenanceRequest>();
        visitor.visit::<SplitSegments>();
    }
}

impl Handle for Heartbeat {
    type Service = Host;

    async fn handle(self, host: Arc<Host>) -> HeartbeatReply {
        host.answer_heartbeat(self).await
    }
}

impl Handle for DeliverMessages {
    type Service = Host;

    async fn handle(self, host: Arc<Host>) {
        host.deliver(self);
    }
}

/// Asks for the next chunk of a file. The reply is `None` if the copy no longer has the file.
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

/// Asks another copy of the shard to run a maintenance task. Best effort: no data depends on it.
#[derive(Serialize, Deserialize)]
pub(crate) struct MaintenanceRequest {
    pub shard: ShardKey,
    pub task: MaintenanceTask,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum MaintenanceTask {
    /// Download a merged segment that is about to be published.
    Prefetch {
        file: FileInfo,
        from: PodName,
    },
    /// Verify the checksum of a file that reached the sender of this request damaged.
    Verify(FileInfo),
    Flush,
}

impl Call for MaintenanceRequest {
    const NAME: &'static str = "host.maintenance";
    type Reply = ();
}

impl Handle for MaintenanceRequest {
    type Service = Host;

    async fn handle(self, host: Arc<Host>) {
        let Some(copy) = host.copy(&self.shard) else { return };
        match self.task {
            MaintenanceTask::Prefetch { file, from } => copy.prefetch(file, &from).await,
            MaintenanceTask::Verify(file) => copy.verify(file).await,
            MaintenanceTask::Flush => drop(copy.flush().await),
        }
    }
}
