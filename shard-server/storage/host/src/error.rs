//! `HostError`: why a request to a shard copy on this pod failed, and whether to retry it.

use sakuin_pools::PoolError;

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("the primary shard is not active on this node")]
    NotPrimary,
    #[error("the shard has paused while it is being replaced")]
    Paused,
    #[error("this node has no searchable copy of the shard")]
    NoCopy,
    #[error("the segment list is no longer open on this node")]
    ListGone,
    #[error("too few copies of the shard are in sync to acknowledge anything safely")]
    TooFewCopies,
    #[error("the shard's copies did not answer in time")]
    TimedOut,
    #[error("a volume that holds the shard is nearly full; writes resume once it has room")]
    DiskFull,
    /// A pool refused the work, or the work panicked.
    #[error(transparent)]
    Pool(#[from] PoolError),
    #[error("the shard's copy has failed: {0}")]
    Engine(sakuin_engine::Error),
    /// The write is in the log, so it has been applied or may yet be. Any other error of a write
    /// means that this attempt logged nothing.
    #[error("the write may have been applied: {0}")]
    AfterLogging(Box<HostError>),
}

impl HostError {
    /// Whether the same request may succeed in a moment, here or on another pod.
    pub fn is_retryable(&self) -> bool {
        match self {
            Self::AfterLogging(cause) => cause.is_retryable(),
            _ => !matches!(self, Self::DiskFull | Self::Pool(_)),
        }
    }

    pub(crate) fn after_logging(self) -> Self {
        Self::AfterLogging(Box::new(self))
    }
}

impl From<sakuin_engine::Error> for HostError {
    fn from(error: sakuin_engine::Error) -> Self {
        if error.is_disk_full() { Self::DiskFull } else { Self::Engine(error) }
    }
}
