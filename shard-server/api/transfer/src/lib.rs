//! Data in and out over the REST API: `load`, `dump` and `migrate`.
//!
//! These are clients. They know nothing of a node's insides, and work on any server that speaks
//! the same API.

mod bulk;
mod client;
mod definition;
pub mod dump;
pub mod load;
pub mod migrate;
mod progress;
mod scroll;
mod stream;

pub use client::Connection;
