//! Hosts shard copies, talks to peers and coordinates requests.

pub mod admin;
pub mod backup;
mod batches;
mod calls;
mod counters;
pub mod documents;
#[cfg(test)]
mod format_tests;
pub mod fuzz;
mod host;
mod inline;
mod node;
mod pools;
mod reshard;
mod rights;
pub mod search;
mod state;
pub mod tasks;
mod traffic;

pub use host::Readiness;
pub use node::{Config, DEFAULT_API_VERSION, Node, NodeParts, RELEASE};
pub use pools::{Pool, PoolStats, Pools};
pub use rights::{Caller, Permit, Right, Role};
pub use state::{
    Access, AliasUse, Destination, Index, IndexOptions, State, Stream, Target, expand_date_math,
};
pub use traffic::{RequestKind, RequestOutcome, Traffic, Visit};
