//! The shard copies on this node. It hosts none so far, and refuses every request.
#![allow(unused)]

use std::sync::Arc;

use bytes::Bytes;
use sakuin_cluster::ShardKey;
use sakuin_engine::log::Position;
use sakuin_engine::segment::View;
use sakuin_engine::shard::{ListId, Writer};

#[derive(Debug, Clone, Copy, serde::Serialize, serde::Deserialize)]
pub enum Refresh {
    No,
    WaitFor,
    Now,
}

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("no copy of the shard is here")]
    NoCopy,
    #[error(transparent)]
    Engine(#[from] sakuin_engine::Error),
}

impl HostError {
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::NoCopy)
    }
}

impl From<HostError> for sakuin_dsl::Error {
    fn from(error: HostError) -> Self {
        Self::unavailable_shards(error.to_string())
    }
}

pub struct Host;

impl crate::Node {
    pub(crate) fn host(&self) -> &Host {
        &Host
    }
}

impl Host {
    pub async fn write<T: Send + 'static>(
        &self,
        shard: &ShardKey,
        refresh: Refresh,
        work: impl FnOnce(
            &Writer,
            &mut dyn FnMut(Bytes) -> Result<Position, HostError>,
        ) -> Result<T, HostError>
        + Send
        + 'static,
    ) -> Result<T, HostError> {
        Err(HostError::NoCopy)
    }

    pub async fn read<T>(
        &self,
        shard: &ShardKey,
        work: impl FnOnce(&Writer) -> (u64, T),
    ) -> Result<T, HostError> {
        Err(HostError::NoCopy)
    }

    pub async fn refresh(&self, shard: &ShardKey) -> Result<(), HostError> {
        Err(HostError::NoCopy)
    }

    pub fn view(&self, shard: &ShardKey) -> Result<(ListId, Arc<View>), HostError> {
        Err(HostError::NoCopy)
    }
}
