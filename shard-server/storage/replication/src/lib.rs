//! Primary-backup replication of one shard, as a pure state machine: messages and ticks go in, and
//! effects come out. It owns no socket, disk or clock.
//!
//! One [`StateMachine`] runs for each shard copy. It decides who is primary, who is in sync, which
//! log entries are committed and which segment list may be searched. Entries and lists are opaque
//! bytes to it.
//!
//! The log has Raft's terms and log matching. As in PacificA and Elasticsearch, a write waits for
//! every in-sync copy rather than a majority, and the term, primary and in-sync set are kept
//! outside the copies, in the state store. One compare-and-swap of those three is called a
//! *decision*. `rule.rs` lists the seven rules that keep acknowledged writes safe.

mod effect;
mod liveness;
mod log;
mod machine;
mod message;
mod proposal;
mod rule;
#[cfg(test)]
mod sim;
mod timing;

pub use effect::{Effect, Failure, LogOp, ReadRequest, SyncBarrier};
pub use liveness::PeerLiveness;
pub use log::{Entry, LogIndex, LogSummary, Position};
pub use machine::{RecoveredState, StateMachine};
pub use message::{ListVersion, Message, PublishedList};
pub use proposal::{Proposal, StateVersion};
use rule::Rule;
pub use timing::Time;
