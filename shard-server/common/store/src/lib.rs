//! Compare-and-swap and watch over resources: on Kubernetes, and embedded.
//!
//! [`Store`] is the seam, with JSON objects on both sides. [`Cache`] adds types and a watched
//! copy.

mod api;
mod cache;
mod client;
mod embedded;
mod error;
mod kubernetes;
mod pipe;
pub mod takeover;
#[cfg(test)]
mod tests;

pub use api::{Event, Kind, Object, Part, Request, Store};
pub use cache::{Cache, Stored, pause_after_throttling};
pub use client::{kube_client, watch_config};
pub use embedded::Embedded;
pub use error::{Result, StoreError};
pub use kubernetes::Kubernetes;
pub use pipe::{PipeClient, serve_pipe};
