//! One shard copy on disk: its log, its segments and searches over them.

pub mod aggs;
pub mod disk;
mod error;
pub mod log;
pub mod search;
pub mod segment;
pub mod shard;

pub use error::{Error, Result};
