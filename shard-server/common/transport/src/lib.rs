//! RPC between pods: typed calls over HTTP/1.1 (hyper), on pooled connections with optional mutual
//! TLS.
//!
//! A call is `POST /vVERSION/RECIPIENT/NAME` with a postcard body, laid out for that cluster version.
//! The recipient's name is there so that a pod which has inherited another's address refuses its calls.

mod client;
mod codec;
mod error;
mod listener;
mod request_id;
mod self_wakes;
mod server;
mod service;
#[cfg(test)]
mod tests;
mod tls;

pub use client::Client;
pub use codec::{BodyError, decode, read_body, shared_bytes};
pub use error::CallError;
pub use listener::accept;
pub use request_id::RequestId;
pub use self_wakes::absorb_self_wakes;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use server::{Handlers, serve};
pub use service::{AnswersCalls, CallVisitor, Handle};
pub use tls::{PeerTls, Reloadable, ServerTls, Stream, TlsError, install_default_tls_provider};

/// The cluster version of a reply, if the recipient knew of a later one than the call's.
const VERSION_HEADER: &str = "sakuin-version";

/// Each call in flight has a connection, which keeps its buffer at the largest size it has needed.
const MAX_BUFFER_BYTES: usize = 128 << 10;

/// The largest encoded call or reply.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// A request that one pod makes of another.
pub trait Call: Serialize + DeserializeOwned + Send + 'static {
    /// Unique among calls, and safe in a URL path: `search.query`.
    const NAME: &'static str;
    /// What the recipient answers. A call that can fail makes this a `Result`.
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}
