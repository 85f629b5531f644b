//! The errors of an RPC, which say whether the recipient may have acted on it.

use std::io;
use std::time::Duration;

use hyper::StatusCode;

use crate::{BodyError, MAX_MESSAGE_BYTES};

/// A call that brought no reply.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the pod has no known address")]
    NoAddress,
    #[error("cannot connect: {0}")]
    Connect(#[source] io::Error),
    #[error("the call takes {0} bytes, over the limit of {MAX_MESSAGE_BYTES}")]
    TooLarge(usize),
    #[error("cannot encode the call: {0}")]
    Encode(#[source] postcard::Error),
    /// The peer answered without running a handler: it is another pod, or another release.
    #[error("refused ({status}): {reason}")]
    Refused { status: StatusCode, reason: String },
    #[error("the handler failed: {0}")]
    Handler(String),
    #[error("connection lost: {0}")]
    Lost(#[source] hyper::Error),
    #[error("cannot read the reply: {0}")]
    Body(#[from] BodyError),
    #[error("cannot decode the reply: {0}")]
    Decode(#[source] postcard::Error),
    #[error("cannot decode the reply: {0}")]
    Version(String),
    #[error("no reply within {0:?}")]
    TimedOut(Duration),
}

impl CallError {
    /// True if the recipient certainly did not act on the call. Otherwise the outcome is unknown.
    pub fn never_sent(&self) -> bool {
        use CallError::*;
        matches!(self, NoAddress | Connect(_) | TooLarge(_) | Encode(_) | Refused { .. })
    }
}
