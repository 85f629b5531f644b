//! The replication state machine: messages and ticks in, effects out. No socket, disk or clock.
//!
//! One [`Machine`] runs beside each copy of a shard. It decides who is primary, who is in sync,
//! which log entries are committed and which segment list may be searched. It knows nothing of
//! what an entry or a list holds. `rule.rs` names the seven rules that keep acknowledged writes safe.

mod effect;
mod log;
mod machine;
mod message;
mod proposal;
mod reach;
mod rule;
#[cfg(test)]
mod sim;
mod timing;

pub use effect::{Barrier, Effect, Failure, LogOp, Read};
pub use log::{Entry, LogIndex, LogShape, Position};
pub use machine::{Machine, Recovered};
pub use message::{List, ListMark, Message};
pub use proposal::{Proposal, Version};
pub use reach::Reach;
use rule::Rule;
pub use timing::Time;
