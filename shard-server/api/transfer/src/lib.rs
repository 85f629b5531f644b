//! The `sakuin load`, `dump` and `migrate` commands, which move data in and out of a cluster.
//!
//! They are REST clients. They use nothing internal to a node, so they work with any server that
//! has the Elasticsearch API.

mod bulk;
mod client;
mod data_stream;
mod definition;
pub mod dump;
pub mod load;
pub mod migrate;
mod progress;
mod scroll;

pub use client::Connection;
